"""scikit-learn's decision trees, and the ensembles that average them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.importers.common import as_labels
from treec.importers.sklearn.fitted import plain_model, unwrap
from treec.ir import Array, Combine, Model, Output, Statistics
from treec.ir.binary import binary_trees
from treec.ir.floats import round_down
from treec.ir.guards import require
from treec.ir.steps import Cast

TREES = {
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
}


class Member(NamedTuple):
    """One tree of an estimator."""

    estimator: Any
    values: Array  # what each node adds to the scores
    columns: Array | None = None  # those of its ensemble that it was fitted on, if not all
    first_score: int = 0


def convert_forest(forest: Any) -> Model:
    """A forest, or a single tree."""
    outputs = _outputs(forest)
    widths = [output.width for output in outputs]
    members = [
        Member(tree, np.hstack([tree.tree_.value[:, k, :width] for k, width in enumerate(widths)]))
        for tree in getattr(forest, "estimators_", [forest])
    ]
    combine = Combine((0.0,) * sum(widths), divisor=len(members))
    return ensemble_model(forest, members, combine, outputs)


def convert_bagging(bagging: Any) -> Model:
    [output], members = _outputs(bagging), []
    pairs = zip(tree_members(bagging), bagging.estimators_features_, strict=True)
    for tree, columns in list(pairs)[: bagging.n_estimators]:  # which may be set after the fit
        values = tree.tree_.value[:, 0]
        if output.labels:  # a tree knows only the classes that its sample held
            values = np.zeros((len(values), output.width))
            values[:, tree.classes_] = tree.tree_.value[:, 0]
        members.append(Member(tree, values, columns))
    combine = Combine((0.0,) * output.width, divisor=bagging.n_estimators)
    return ensemble_model(bagging, members, combine, [output])


def tree_members(ensemble: Any) -> list[Any]:
    """The members of an ensemble of single trees, without any samplers in front of them."""
    return [unwrap(member)[1] for member in ensemble.estimators_]


def ensemble_model(
    ensemble: Any, members: Sequence[Member], combine: Combine, outputs: Sequence[Output]
) -> Model:
    """The model of these trees, which compare their inputs as float32."""
    arrays, count = [member.estimator.tree_ for member in members], ensemble.n_features_in_

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in arrays])

    left, rows = joined("children_left"), joined("weighted_n_node_samples")
    slots = np.concatenate(
        [
            tree.feature if member.columns is None else member.columns[tree.feature.clip(0)]
            for tree, member in zip(arrays, members, strict=True)
        ]
    )
    require((left < 0) | ((slots >= 0) & (slots < count)), "a split's feature is unknown")
    values = np.concatenate([member.values for member in members])
    are_proportions = len(outputs) == 1 and outputs[0].labels and outputs[0].link == "identity"
    class_counts = values * rows[:, None] if are_proportions else None
    trees = binary_trees(
        [tree.node_count for tree in arrays],
        [member.first_score for member in members],
        left=left,
        right=joined("children_right"),
        feature=count + slots,
        cut=round_down(joined("threshold"), np.float32),
        missing_left=joined("missing_go_to_left").astype(bool),
        values=values,
        statistics=Statistics(rows=rows, class_counts=class_counts),
    )
    model = plain_model(ensemble, trees, combine, outputs)
    cast = Cast(np.arange(count), "float32")
    return replace(model, steps=(cast,), value_type="float32", integers_as="float32")


def _outputs(estimator: Any) -> list[Output]:
    count = getattr(estimator, "n_outputs_", 1)
    if not hasattr(estimator, "classes_"):
        return [Output()] * count
    targets = [estimator.classes_] if count == 1 else estimator.classes_
    return [Output(labels=as_labels(classes), width=len(classes)) for classes in targets]
