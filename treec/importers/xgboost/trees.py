"""XGBoost's trees. All of their nodes are converted at once, since most trees are small."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treec.importers.common import derive, fill_inner_values, replacing
from treec.ir import Array, Statistics, StepList, Tree
from treec.ir.arrays import offsets, run_indices
from treec.ir.binary import binary_trees
from treec.ir.floats import just_below
from treec.ir.guards import require
from treec.ir.steps import Cast, Truncate

JsonObject = dict[str, Any]

_CATEGORY_LIMIT = 2**24  # float32 holds every code below this


def build_trees(
    trees: Sequence[JsonObject],
    first_scores: Sequence[int],
    values: Sequence[Array],
    steps: StepList,
    missing: float,
) -> tuple[Tree, ...]:
    """The trees, over the slots of `steps`. `values` has each tree's table from `node_values`."""
    sizes = [len(tree["left_children"]) for tree in trees]

    def column(key: str, dtype: type, absent: float | None = None) -> Array:
        if absent is not None and not any(len(tree.get(key, ())) for tree in trees):
            return np.full(sum(sizes), absent, dtype)
        require([len(tree[key]) for tree in trees] == sizes, f"{key} has the wrong length")
        return np.concatenate([np.asarray(tree[key], dtype) for tree in trees])

    left, right = column("left_children", np.int64), column("right_children", np.int64)
    require(left >= -1, "a split leads out of its tree")
    first = offsets(sizes)
    parents = np.delete(column("parents", np.int64), first[:-1])  # XGBoost itself trusts these
    limits = np.delete(np.repeat(sizes, sizes), first[:-1])
    require((parents >= 0) & (parents < limits), "a node's parent is out of its tree")
    splits = left >= 0
    by_category = splits & (column("split_type", np.int64, absent=0) == 1)
    slots = np.where(splits, column("split_indices", np.int64), 0)
    require((slots >= 0) & (slots < steps.feature_count), "a split's feature is unknown")
    numbers, codes = _features(steps, missing, slots[by_category])
    feature = np.where(by_category, codes[slots], numbers[slots])

    # The members of a category set go right in XGBoost, and left in `binary_trees`.
    require(~splits | (right >= 0), "a split leads out of its tree")
    left, right = np.where(by_category, right, left), np.where(by_category, left, right)
    missing_left = column("default_left", bool) ^ by_category
    thresholds = column("split_conditions", np.float32)
    never_left = splits & ~by_category & (thresholds == -np.inf)
    cover = column("sum_hessian", np.float64, absent=np.nan)
    gain = np.where(splits, column("loss_changes", np.float64, absent=np.nan), np.nan)

    sets = dict.fromkeys(np.flatnonzero(never_left).tolist(), np.zeros(0))
    for index in np.unique(run_indices(first)[by_category]).tolist():
        start, end = first[index : index + 2].tolist()
        own = _category_sets(trees[index], np.flatnonzero(by_category[start:end]).tolist())
        sets.update({start + node: members for node, members in own.items()})
    built = binary_trees(
        sizes,
        first_scores,
        left=left,
        right=right,
        feature=feature,
        cut=just_below(thresholds, np.float32),
        missing_left=missing_left,
        values=np.where(splits[:, None], 0, np.concatenate(values)),
        left_sets=sets,
        statistics=Statistics(cover=cover, criterion="Gain", statistic=gain),
    )
    fill_inner_values(built)
    return tuple(built)


def node_values(tree: JsonObject) -> Array:
    """A float32 table with a row for each node, which means nothing at an inner node."""
    count, parameters = len(tree["left_children"]), tree["tree_param"]
    require(int(parameters["num_nodes"]) == count, "a tree's node count is false")
    width = int(parameters.get("size_leaf_vector", 1))
    if width <= 1:
        return np.asarray(tree["split_conditions"], np.float32).reshape(count, 1)
    if "leaf_weights" not in tree:
        return np.asarray(tree["base_weights"], np.float32).reshape(count, width)
    is_leaf = np.asarray(tree["left_children"], np.int64) < 0
    table = np.asarray(tree["leaf_weights"], np.float32).reshape(-1, width)
    require(len(table) == is_leaf.sum(), "leaf_weights has the wrong length")
    rows = np.where(is_leaf, tree["right_children"], 0)
    require(rows >= 0, "a leaf has no values")
    return table[rows]


def saw_missing_values(trees: Sequence[JsonObject]) -> bool:
    """Whether training seems to have had missing values: if not, all splits default one way."""
    directions: set[bool] = set()
    for tree in trees:
        is_threshold = np.asarray(tree["left_children"]) >= 0
        if len(tree.get("split_type", ())):
            is_threshold &= np.asarray(tree["split_type"]) == 0
        directions.update(np.asarray(tree["default_left"], bool)[is_threshold].tolist())
        if len(directions) > 1:
            return True
    return False


def _features(steps: StepList, missing: float, categorical: Array) -> tuple[Array, Array]:
    """For each slot, the feature that thresholds see and the one that category sets see."""
    numbers = steps.add(Cast(np.arange(steps.feature_count), "float32"))
    if not np.isnan(missing):
        code = float(np.float32(missing))
        numbers = steps.add(replacing(code, code, np.nan)(numbers))
    # No negative number is a category, not even one that would truncate to zero.
    below_zero = float(just_below(0.0, np.float32))
    codes = derive(steps, numbers, categorical, replacing(-1.0, below_zero, -1.0), Truncate)
    return numbers, codes


def _category_sets(tree: JsonObject, nodes: list[int]) -> dict[int, Array]:
    require(set(nodes) <= set(tree["categories_nodes"]), "a categorical split has no categories")
    members = np.asarray(tree["categories"], np.int64)
    first = offsets(np.asarray(tree["categories_sizes"], np.int64))
    require(np.array_equal(first[:-1], tree["categories_segments"]), "category sets overlap")
    require(first[-1] == len(members) and (np.diff(first) >= 0).all(), "a category set is cut off")
    require((members >= 0) & (members < _CATEGORY_LIMIT), "a category is out of range")
    listed = map(int, tree["categories_nodes"])
    sets = dict(zip(listed, np.split(members, first[1:-1]), strict=True))
    return {node: sets[node] for node in nodes}
