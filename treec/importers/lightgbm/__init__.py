"""LightGBM models, read from the library's text format without the library."""

from typing import Any

from msgspec import structs

from treec.errors import UnsupportedError
from treec.importers import common
from treec.importers.common import ImportOptions, as_labels, refusing_damage
from treec.importers.lightgbm import objectives, text
from treec.importers.lightgbm.inputs import read_inputs
from treec.importers.lightgbm.trees import build_trees
from treec.ir import Combine, Label, Model, Provenance
from treec.ir.conventions import LIGHTGBM
from treec.ir.guards import MAX_SCORES, require

# The objectives for which LightGBM heeds pred_early_stop.
_STOPPING_EARLY = {"binary", "multiclass", "multiclassova", "lambdarank", "rank_xendcg"}
_NOTE_ON_LABELS = (
    "a LightGBM file keeps no class labels, so classes are numbered from 0; if it came from an "
    "LGBMClassifier, class k is its classes_[k]"
)


def read(data: bytes) -> Model:
    with refusing_damage("the LightGBM file"):
        model = _build(text.parse(data.decode()), labels=None, dense=True)
    notes = (_NOTE_ON_LABELS,) if model.is_classifier else ()
    return structs.replace(model, provenance=structs.replace(model.provenance, notes=notes))


def convert(source: Any, options: ImportOptions) -> Model:
    """A fitted Booster or scikit-learn wrapper, as its own `predict` treats it."""
    if hasattr(source, "boosters") or not hasattr(source, "predict"):
        raise UnsupportedError(f"{type(source).__name__} is not one model; give a fitted Booster")
    booster, labels = source, None
    if hasattr(source, "fit"):
        if not source.__sklearn_is_fitted__():
            raise common.unfitted(source)
        booster, labels = source.booster_, as_labels(getattr(source, "classes_", ()))
    saved = booster.model_to_string(num_iteration=-1 if options.all_rounds else None)
    document = text.parse(saved)
    if booster is not source:
        _check_wrapper(source, document.header.get("objective", "custom").split()[0])
    return _build(document, labels, not options.sparse)


def _check_wrapper(wrapper: Any, objective: str) -> None:
    """Refuse a wrapper whose `predict` differs from its Booster's in a way that treec lacks.

    A wrapper passes its parameters to each prediction. A Booster, and so a file, ignores them.
    """
    stops_early = str(wrapper.get_params().get("pred_early_stop")).lower() in ("true", "+")
    if stops_early and objective in _STOPPING_EARLY:
        raise UnsupportedError(
            "LightGBM's pred_early_stop, which skips trees for some rows, is not supported; "
            "call set_params(pred_early_stop=False) on the fitted model"
        )
    if objective.startswith("multiclass") and not hasattr(wrapper, "classes_"):
        raise common.multiclass_regressor(wrapper, objective, "booster_")


def _build(document: text.ModelText, labels: tuple[Label, ...] | None, dense: bool) -> Model:
    header = document.header
    score_count = int(header["num_tree_per_iteration"])
    require(0 < score_count <= MAX_SCORES, f"it claims {score_count:,} scores")
    rounds, spare = divmod(len(document.trees), score_count)
    if not document.trees:
        raise common.no_trees()
    require(not spare, "its last round lacks some trees")
    averages, objective = "average_output" in header, header.get("objective", "custom")
    divisor = rounds if averages else 1
    outputs = objectives.outputs(objective, score_count, divisor, labels)
    inputs, named = read_inputs(document)
    steps, trees = build_trees(document.trees, score_count, inputs, dense)
    method = f"{'rf' if averages else 'gbdt'} {objective.split()[0]}"
    return Model(
        inputs=inputs,
        steps=steps,
        trees=trees,
        combine=Combine((0.0,) * score_count),
        outputs=outputs,
        integers_as="float32",
        named_inputs=named,
        conventions=LIGHTGBM,
        provenance=Provenance("LightGBM", header["version"], method),
    )
