"""scikit-learn's decision trees, and the ensembles that average them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn

from treec.errors import UnsupportedError
from treec.importers.common import as_labels, numeric_inputs
from treec.importers.live import library_class
from treec.ir import Array, Combine, Model, Output, Provenance, Statistics, Tree, binary_tree
from treec.ir.arrays import demand
from treec.ir.floats import round_down
from treec.ir.steps import Cast

TREES = {
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
}


def convert_forest(forest: Any) -> Model:
    """A forest, or a single tree."""
    members = getattr(forest, "estimators_", [forest])
    outputs = _outputs(forest)
    widths = [output.width for output in outputs]
    trees = []
    for member in members:
        value = member.tree_.value
        values = np.hstack([value[:, target, :width] for target, width in enumerate(widths)])
        trees.append(convert_tree(forest, member, values, shares=_has_one_class_target(outputs)))
    return float32_model(forest, trees, Combine((0.0,) * sum(widths), divisor=len(trees)), outputs)


def convert_bagging(bagging: Any) -> Model:
    outputs = _outputs(bagging)
    trees = []
    for member, columns in zip(tree_members(bagging), bagging.estimators_features_, strict=True):
        values = member.tree_.value[:, 0, :]
        if outputs[0].labels:  # a member knows only the classes that its sample held
            values = np.zeros((len(values), outputs[0].width))
            values[:, member.classes_] = member.tree_.value[:, 0, :]
        trees.append(convert_tree(bagging, member, values, columns, shares=bool(outputs[0].labels)))
    combine = Combine((0.0,) * outputs[0].width, divisor=bagging.n_estimators)
    return float32_model(bagging, trees, combine, outputs)


def tree_members(ensemble: Any) -> list[Any]:
    """The members of an ensemble that can hold any estimator, if they are single trees."""
    for member in ensemble.estimators_:
        if library_class(member)[1] not in TREES or member.n_outputs_ != 1:
            raise UnsupportedError(
                f"{type(ensemble).__name__} of {type(member).__name__} is not supported; "
                "fit it with a scikit-learn decision tree and one target"
            )
    return list(ensemble.estimators_)


def convert_tree(
    owner: Any,
    member: Any,
    values: Array,
    columns: Array | None = None,
    *,
    shares: bool = False,
    first_score: int = 0,
) -> Tree:
    """One tree of `owner`, with the given node values; `shares` if they are its classes' shares.

    `columns` are those of its owner that the tree was fitted on.
    """
    tree, count = member.tree_, owner.n_features_in_
    left, rows = tree.children_left, tree.weighted_n_node_samples
    slots = np.where(left >= 0, tree.feature, 0)
    demand((slots >= 0) & (slots < count), "a split's feature is unknown")
    return binary_tree(
        left=left,
        right=tree.children_right,
        feature=count + (slots if columns is None else columns[slots]),
        cut=round_down(tree.threshold, np.float32),
        missing_left=tree.missing_go_to_left.astype(bool),
        values=values,
        first_score=first_score,
        statistics=Statistics(rows=rows, class_counts=values * rows[:, None] if shares else None),
    )


def float32_model(
    estimator: Any, trees: Sequence[Tree], combine: Combine, outputs: Sequence[Output]
) -> Model:
    """The model around trees from `convert_tree`, which compare their inputs as float32."""
    inputs = numeric_inputs(estimator)
    return Model(
        inputs=inputs,
        steps=(Cast(np.arange(len(inputs)), "float32"),),
        trees=tuple(trees),
        combine=combine,
        outputs=tuple(outputs),
        value_type="float32",
        integers_as="float32",
        named_inputs=hasattr(estimator, "feature_names_in_"),
        provenance=provenance(estimator),
    )


def provenance(estimator: Any) -> Provenance:
    return Provenance("scikit-learn", sklearn.__version__, library_class(estimator)[1])


def _outputs(estimator: Any) -> list[Output]:
    count = getattr(estimator, "n_outputs_", 1)
    if not hasattr(estimator, "classes_"):
        return [Output()] * count
    targets = [estimator.classes_] if count == 1 else estimator.classes_
    return [Output(labels=as_labels(classes), width=len(classes)) for classes in targets]


def _has_one_class_target(outputs: Sequence[Output]) -> bool:
    return len(outputs) == 1 and bool(outputs[0].labels)
