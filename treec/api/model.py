"""The model that users hold."""

from functools import cached_property
from typing import Any

from treec import importers, ir
from treec.codegen.sources import describe_model
from treec.errors import DataError, OptionError
from treec.files import PathLike, replacing
from treec.inputs import Encoder
from treec.ir.file import dumps
from treec.ir.floats import default_float_errors
from treec.reference import answer, answers


class Model:
    """A loaded model. Its predictions are the numpy reference; `treec.compile` makes them fast."""

    def __init__(self, form: ir.Model, source: Any = None, **load_options: Any) -> None:
        self._form = form
        self.source = source  # the object or path that it came from, for `verify` to compare with
        self.load_options = load_options
        self._variants: dict[tuple[Any, ...], Model] = {}

    def to_ir(self) -> ir.Model:
        return self._form

    @property
    def feature_names(self) -> list[str]:
        return [column.name for column in self._form.inputs]

    @property
    def classes(self) -> list[ir.Label] | list[list[ir.Label]]:
        """The labels in the order of the probabilities; a list of them for several outputs."""
        labels = [list(output.labels) for output in self._form.outputs]
        return labels[0] if len(labels) == 1 else labels

    @property
    def notes(self) -> tuple[str, ...]:
        return self._form.provenance.notes

    def save(self, path: PathLike) -> None:
        """Write treec's own file, which every later treec can load."""
        with replacing(path) as scratch:
            scratch.write_bytes(dumps(self._form))

    def predict(self, X: Any) -> ir.Array:
        return answers.shape_predictions(self._form, self._answer(X).predictions)

    def predict_proba(self, X: Any) -> Any:
        answers.demand_probabilities(self._form)
        return answers.shape_probabilities(self._form, self._answer(X).probabilities)

    def predict_raw(self, X: Any) -> ir.Array:
        return answers.shape_scores(self._answer(X).scores)

    def predict_leaf(self, X: Any) -> ir.Array:
        """Rows x trees: the node that each tree ends at, numbered as its source numbers it."""
        return self._answer(X, leaves=True).leaves

    def for_table(self, X: Any) -> "Model":
        """The model as its source computes it for X, which differs only for some pipelines.

        scikit-learn scales a frame's float32 columns in float32, whatever its other columns are.
        """
        dtypes = importers.mixed_dtypes(self._form, X)
        if dtypes is None:
            return self
        key = tuple(dtypes.items())
        if key not in self._variants:
            options: dict[str, Any] = {**self.load_options, "dtypes": dtypes}
            variant = load(self.source, **options)
            if importers.mixed_dtypes(variant.to_ir(), X):
                raise DataError(
                    "the frame mixes float32 with other types, which this saved pipeline would "
                    "round in another way; use one type, or save it from treec.load(pipeline, "
                    "dtypes=X.dtypes)"
                )
            self._variants[key] = variant
        return self._variants[key]

    def ir_for_table(self, X: Any) -> ir.Model:
        return self.for_table(X).to_ir()

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._form)

    def _answer(self, X: Any, leaves: bool = False) -> Any:
        return answer(self.ir_for_table(X), self._encoder.rows(X), leaves=leaves)

    def __repr__(self) -> str:
        return f"<treec.Model: {describe_model(self._form)}>"

    def _repr_svg_(self) -> str | None:
        from treec import explain

        return explain.svg(self._form) if len(self._form.trees) == 1 else None


@default_float_errors
def load(
    source: Any,
    *,
    trust_pickle: bool = False,
    all_rounds: bool = False,
    missing: float | None = None,
    dtypes: Any = None,
) -> Model:
    """Load a fitted estimator, Pipeline or Booster, or a model file.

    `trust_pickle` allows pickle and joblib files, which run code as they load. `all_rounds` keeps
    the trees after an early-stopped model's best round. `missing` is the number that an XGBoost
    model takes as missing, which its files do not record. `dtypes` are those of a pipeline's
    frame, where it mixes float32 with other types.
    """
    if isinstance(source, Model):
        if all_rounds or missing is not None or dtypes is not None:
            raise OptionError("this model is already loaded; give the options with its source")
        return source
    options: dict[str, Any] = {
        "trust_pickle": trust_pickle,
        "all_rounds": all_rounds,
        "missing": missing,
        "dtypes": None if dtypes is None else dict(dtypes),
    }
    return Model(importers.load(source, **options), source, **options)
