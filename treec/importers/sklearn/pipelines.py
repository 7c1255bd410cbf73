"""A model behind transformers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from msgspec import structs

from treec.importers import estimators
from treec.importers.common import ImportOptions, input_names, unfitted
from treec.importers.sklearn import asked
from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import Columns, TracedColumn
from treec.importers.sklearn.transformers import TracedTable, Tracer, passes_through
from treec.importers.windows import with_window
from treec.ir import Input, Model, Provenance, Tree
from treec.ir.build import renumber_step, renumber_tree
from treec.ir.conventions import SCIKIT_LEARN
from treec.ir.guards import require
from treec.ir.steps import Affine

_PROJECTION_ROUNDING = 1e-11  # relative to a projected column's largest value


def convert_pipeline(front: Sequence[Any], final: Any, options: ImportOptions) -> Model:
    """The model `final`, behind the transformers in `front`."""
    front = [step for step in front if not passes_through(step)]
    if not front:
        return estimators.convert(final, options)
    if hasattr(front[0], "to_window"):
        return with_window(convert_pipeline(front[1:], final, options), front[0].to_window())
    builder, named = start(front[0], final, options)
    table = _trace(builder, front, final)
    if builder.none_columns:  # trace again, so that earlier steps also take None as missing
        builder = StepBuilder(builder.names, builder.none_columns)
        table = _trace(builder, front, final)
    has_steps = bool(builder.steps.steps)
    inner = estimators.convert(final, options._replace(sparse=table.sparse))
    model = builder.finish(inner, graft(builder, table.columns, inner), named)
    return structs.replace(
        model,
        value_type="float64" if builder.computes_with_numbers else inner.value_type,
        integers_as="float64" if has_steps else inner.integers_as,
        conventions=structs.replace(SCIKIT_LEARN, cut_position=inner.conventions.cut_position),
        provenance=_provenance(inner.provenance),
    )


def _trace(builder: StepBuilder, front: Sequence[Any], final: Any) -> TracedTable:
    tracer = Tracer(builder, tracks_absence=estimators.library_class(final)[0] == "xgboost")
    table = TracedTable(builder.raw_columns())
    for step in front:
        table = tracer.through(step, table)
    return table


def qualified_method(inner: Provenance) -> str:
    """What fitted a model within one of scikit-learn's, as in "XGBoost gbtree reg:gamma"."""
    is_own = inner.library in ("scikit-learn", "treec")
    return inner.method if is_own else f"{inner.library} {inner.method}"


def _provenance(final: Provenance) -> Provenance:
    method = f"Pipeline ending in {qualified_method(final)}"
    return Provenance("scikit-learn", sklearn.__version__, method, final.settings, final.notes)


def start(first: Any, final: Any, options: ImportOptions) -> tuple[StepBuilder, bool]:
    """A builder over the columns that the first step was fitted on, and whether they have names."""
    if estimators.library_class(first, asked.PACKAGES)[0]:
        labels = asked.fitted_columns(first)  # for an array, these packages make up names
        named = all(isinstance(x, str) for x in labels) and labels != input_names(None, len(labels))
        return StepBuilder(input_names(labels if named else None, len(labels))), named
    if not hasattr(first, "n_features_in_"):
        estimators.convert(final, options)  # if this is unfitted too, it is the better one to name
        Tracer(StepBuilder([]), False).through(first, TracedTable([]))  # refuses an unknown step
        raise unfitted(first)
    names = getattr(first, "feature_names_in_", None)
    return StepBuilder(input_names(names, first.n_features_in_)), names is not None


def graft(builder: StepBuilder, columns: Columns, inner: Model) -> list[Tree]:
    """Add a model's steps behind the builder's, reading `columns`. Returns its trees."""
    require(len(columns) == len(inner.inputs), "its steps were not fitted together")
    numbers = [
        slot.feature if slot.sparse_feature is None else slot.sparse_feature
        for column, wanted in zip(columns, inner.inputs, strict=True)
        for slot in _slots(builder, column, wanted)
    ]
    made = sum(step.width for step in inner.steps)
    features = np.append(numbers, builder.steps.feature_count + np.arange(made))
    for step in inner.steps:
        builder.steps.add(renumber_step(step, features))
    trees = inner.trees
    projects = any(isinstance(step, Affine) for step in builder.steps.steps)
    if projects and inner.provenance.library == "treec" and not inner.steps:
        trees = tuple(_clear_of_training_values(tree, inner) for tree in trees)
    return [renumber_tree(tree, features) for tree in trees]


def _clear_of_training_values(tree: Tree, inner: Model) -> Tree:
    """CHAID and C4.5 cut at a training value, which a projection reproduces only to rounding.

    Raising each cut by a little more than that rounding keeps the training row on its own side.
    """
    sizes = [max(map(abs, c.seen)) if c.seen and not c.whole else 0.0 for c in inner.inputs]
    margins = np.where(tree.match, 0.0, _PROJECTION_ROUNDING * np.array(sizes)[tree.feature])
    return structs.replace(tree, cuts=tree.cuts + margins.repeat(np.diff(tree.first_cut)))


def _slots(builder: StepBuilder, column: TracedColumn, wanted: Input) -> list[TracedColumn]:
    """A column in the form that a model's input takes."""
    if wanted.encoder:
        return builder.text(column, wanted.encoder)
    if wanted.categories:
        column = builder.codes(column, wanted)
    else:
        if builder.is_undecided(column):
            builder.declare(column, structs.replace(wanted, refuses_missing=False))
        column = builder.number(column)
    builder.refuse_as(column, wanted)
    return [column]
