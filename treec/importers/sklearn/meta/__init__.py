"""scikit-learn's meta-estimators, and imbalanced-learn's, which inherit their predictions.

Each has a short function that repeats its `predict` and `predict_proba` on symbolic values.
"""

from typing import Any

import sklearn
from msgspec.structs import replace

from treec.importers import estimators
from treec.importers.common import ImportOptions
from treec.importers.estimators import library_class
from treec.importers.sklearn import linear, pipelines
from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.fitted import members_of, require_fitted, unwrap
from treec.importers.sklearn.meta import calibration, ensembles, multiclass, targets
from treec.importers.sklearn.meta.tracing import MemberTracer, Table, Wrapper
from treec.importers.sklearn.transformers import passes_through
from treec.importers.sklearn.trees import TREES
from treec.ir import Model, Provenance
from treec.ir.conventions import SCIKIT_LEARN

_WRAPPERS: dict[str, Wrapper] = {
    "AdaBoostClassifier": ensembles.adaboost_classifier,
    "AdaBoostRegressor": ensembles.adaboost_regressor,
    "BaggingClassifier": ensembles.bagging,
    "BaggingRegressor": ensembles.bagging,
    "CalibratedClassifierCV": calibration.calibrated,
    "ClassifierChain": targets.chain,
    "FixedThresholdClassifier": calibration.fixed_threshold,
    "GradientBoostingClassifier": ensembles.boosting_from_model,
    "GradientBoostingRegressor": ensembles.boosting_from_model,
    "MultiOutputClassifier": targets.per_target,
    "MultiOutputRegressor": targets.per_target,
    "OneVsOneClassifier": multiclass.one_against_one,
    "OneVsRestClassifier": multiclass.one_against_rest,
    "OutputCodeClassifier": multiclass.output_code,
    "RANSACRegressor": targets.refitted,
    "RegressorChain": targets.chain,
    "SelfTrainingClassifier": targets.refitted,
    "StackingClassifier": ensembles.stacking,
    "StackingRegressor": ensembles.stacking,
    "TransformedTargetRegressor": targets.transformed_target,
    "TunedThresholdClassifierCV": calibration.tuned_threshold,
    "VotingClassifier": ensembles.voting_classifier,
    "VotingRegressor": ensembles.voting_regressor,
}
# How the names start of those that give their members the user's table as it is.
_HAND_ON_THE_TABLE = (
    "Calibrated",
    "Fixed",
    "Multi",
    "OneVsRest",
    "Stacking",
    "Transformed",
    "Tuned",
    "Voting",
)


def wrapper_of(estimator: Any) -> Wrapper | None:
    """The function for a meta-estimator. None for an ensemble that is a plain sum of its trees."""
    library, name = library_class(estimator)
    if library != "sklearn" or name not in _WRAPPERS:
        return None
    if name != "FixedThresholdClassifier":  # which needs only its member to be fitted
        require_fitted(estimator)
    if name.startswith(("AdaBoost", "Bagging")):
        is_plain = all(_is_bare_tree(member) for member in estimator.estimators_)
    else:
        is_plain = name.startswith("GradientBoosting") and ensembles.starts_level(estimator)
    return None if is_plain else _WRAPPERS[name]


def _is_bare_tree(member: Any) -> bool:
    front, final = unwrap(member)
    return not front and library_class(final)[1] in TREES


def convert_wrapper(estimator: Any, options: ImportOptions) -> Model:
    """A meta-estimator, with any pipeline or search around it. All members share one builder."""
    front, final = unwrap(estimator)
    builder, named = _start(estimator, options)
    converted: dict[int, Model] = {}
    tracer = MemberTracer(builder, named, options, wrapper_of, converted)
    responses = tracer.respond(estimator, Table(builder.raw_columns()), "")
    if builder.none_columns:  # trace again, so that earlier steps also take None as missing
        builder = StepBuilder(builder.names, builder.none_columns)
        tracer = MemberTracer(builder, named, options, wrapper_of, converted)
        responses = tracer.respond(estimator, Table(builder.raw_columns()), "")
    members = tracer.composite.models
    assembly = tracer.composite.finish(responses, tracer.description)
    model = assembly.complete(builder.finish(members[0], assembly.trees, named))
    is_narrow = all(member.value_type == "float32" for member in members)
    narrows_integers = all(member.integers_as == "float32" for member in members)
    conventions = {member.conventions for member in members}
    positions = {own.cut_position for own in conventions}
    position = positions.pop() if len(positions) == 1 else "unknown"
    is_direct = len(conventions) == 1 and not tracer.transforms
    return replace(
        model,
        value_type="float32" if is_narrow and not builder.computes_with_numbers else "float64",
        integers_as="float32" if narrows_integers and not tracer.transforms else "float64",
        conventions=conventions.pop()
        if is_direct
        else replace(SCIKIT_LEARN, cut_position=position),
        provenance=_provenance(
            final, [member.provenance for member in members], not all(map(passes_through, front))
        ),
    )


def _start(estimator: Any, options: ImportOptions) -> tuple[StepBuilder, bool]:
    """A builder over the user's columns, and whether they have names.

    Members that were fitted apart may each know only some, and CatBoost tells no wrapper its own.
    """
    front, final = unwrap(estimator)
    first = next((step for step in front if not passes_through(step)), final)
    library, name = library_class(first)
    if library == "catboost":
        model = estimators.convert(first, options)
        return StepBuilder([column.name for column in model.inputs]), model.named_inputs
    is_told = hasattr(first, "feature_names_in_") and not name.startswith("Voting")
    if is_told or not (name.startswith(_HAND_ON_THE_TABLE) and wrapper_of(first)):
        return pipelines.start(first, final, options)
    members = members_of(first)[: -1 if name.startswith("Stacking") else None]
    starts = [_start(member, options) for member in members if not linear.is_constant(member)]
    if names := [column for builder, named in starts if named for column in builder.names]:
        return StepBuilder(list(dict.fromkeys(names))), True
    return starts[0] if starts else pipelines.start(first, final, options)


def _provenance(wrapper: Any, members: list[Provenance], has_front: bool) -> Provenance:
    methods = dict.fromkeys(map(pipelines.qualified_method, members))
    method = f"{'Pipeline ending in ' if has_front else ''}{type(wrapper).__name__} of "
    settings = {key: value for member in members for key, value in member.settings.items()}
    notes = tuple(dict.fromkeys(note for member in members for note in member.notes))
    return Provenance(
        "scikit-learn", sklearn.__version__, method + ", ".join(methods), settings, notes
    )
