"""From training trees to an IR model."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from treec import __version__, ir
from treec.fit.trees.growth.cuts import float32_copy
from treec.fit.trees.growth.frontier import MEAN, Frontier
from treec.fit.trees.growth.splits import STATISTICS
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels.crosstabs import SQUARES, WEIGHT
from treec.fit.trees.kernels.routing import NodeTests
from treec.fit.trees.loss import Loss, Misclassification
from treec.fit.trees.training_set import TrainingSet
from treec.ir import BLEND, NEXT, Array
from treec.ir.arrays import offsets, run_indices

CLASS_ORDER = "class_order"  # the setting that lists an ordinal target's classes, by their indices


class FittedTrees(NamedTuple):
    """What a learner hands back to `fit`."""

    method: str  # its name, for the model's provenance
    trees: list[ir.Tree]
    votes: Sequence[float] = ()  # per tree, if they are boosted
    notes: tuple[str, ...] = ()  # warnings for the user


def make_model(data: TrainingSet, fitted: FittedTrees) -> ir.Model:
    """A model of a single tree, or of several that vote."""
    trees, notes = tuple(fitted.trees), data.notes + fitted.notes
    width = max(data.target.class_count, 1)
    settings: dict[str, ir.Label] = {}
    if data.target.order is not None:
        settings[CLASS_ORDER] = str(data.target.order.tolist())
    link: ir.Link = "identity"
    combine = ir.Combine((0.0,) * width)
    if len(trees) > 1:
        link = "normalize"
        combine = ir.Combine(combine.base, method="vote", weights=tuple(fitted.votes))
    return ir.Model(
        inputs=data.inputs,
        trees=trees,
        combine=combine,
        outputs=(ir.Output(data.target.name, data.target.labels, width, link),),
        value_type=value_type(data, trees),
        provenance=ir.Provenance("treec", __version__, fitted.method, settings, notes),
    )


def make_tree(data: TrainingSet, tree: TrainingTree, loss: Loss, criterion: str) -> ir.Tree:
    """A tree in the IR's layout. `criterion` names the statistic that chose its splits."""
    classes = None
    if isinstance(loss, Misclassification) and loss.has_costs:
        classes = loss.predictions(tree.totals)
    # A blend predicts its likeliest class, so a tree whose classes follow costs cannot blend.
    fallback = _fallbacks(tree, may_blend=classes is None)
    tests = _with_float32_matches(_with_unseen_levels(data, tree.tests))
    node = run_indices(tests.first_test)
    is_last = np.diff(node, append=len(tree)) > 0

    def targets(branch: Array, test: Array) -> Array:
        undecided = np.where(is_last[test], fallback[node[test]], NEXT)
        return np.where(branch == NEXT, undecided, tree.first_child[node[test]] + branch)

    every_test = np.arange(len(node))
    return ir.Tree(
        parent=tree.parent,
        values=loss.values(tree.totals),
        first_test=tests.first_test,
        feature=tests.feature,
        match=tests.match,
        missing=targets(tests.missing, every_test),
        first_cut=tests.first_cut,
        cuts=tests.cuts,
        routes=targets(tests.routes, np.repeat(every_test, np.diff(tests.first_cut) + 1)),
        classes=classes,
        blend_weights=tree.fraction if (fallback == BLEND).any() else None,
        statistics=_statistics(data, tree, criterion),
    )


def feature_importances(model: ir.Model) -> Array:
    """Each input's fraction of the Gini impurity, or squared error, that the splits remove."""
    found = np.zeros(len(model.inputs))
    for tree, vote in zip(model.trees, model.combine.weights or repeat(1.0), strict=False):
        assert tree.statistics and tree.statistics.rows is not None
        parent = tree.parent[1:]
        removed = tree.statistics.rows[1:] * ((tree.values[1:] - tree.values[parent]) ** 2).sum(1)
        found += vote * np.bincount(tree.feature[tree.first_test[parent]], removed, len(found))
    return found / (found.sum() or 1.0)


def _fallbacks(tree: TrainingTree, may_blend: bool) -> Array:
    """Per node: where a row goes that none of its tests decides."""
    by_size = 1 + np.lexsort((-tree.fraction[1:], tree.parent[1:]))
    largest = by_size[tree.first_child[:-1][tree.is_split] - 1]
    fallback = np.zeros(len(tree), np.int64)
    fallback[tree.is_split] = np.where(may_blend & (tree.fraction[largest] < 1), BLEND, largest)
    return fallback


def _with_unseen_levels(data: TrainingSet, tests: NodeTests) -> NodeTests:
    """Give each ordinal test a last cut, above which lies the code of an unseen label."""
    counts = np.array([len(column.categories) for column in data.inputs])[tests.feature]
    is_ordinal = ~tests.match & (counts > 0)
    which = np.flatnonzero(is_ordinal)
    ends = tests.first_cut[which + 1]
    return tests._replace(
        first_cut=offsets(np.diff(tests.first_cut) + is_ordinal),
        cuts=np.insert(tests.cuts, ends, counts[which] - 1),
        routes=np.insert(tests.routes, ends + which + 1, NEXT),
    )


def _with_float32_matches(tests: NodeTests) -> NodeTests:
    """Let the float32 copy of a nominal value such as 0.1 match too, unless two values share it."""
    test, copies = run_indices(tests.first_cut), float32_copy(tests.cuts)
    distinct = (np.diff(test) > 0) | (copies[1:] != copies[:-1])
    alone = np.append(distinct, True) & np.append(True, distinct)
    # The other way round: a value that was fitted as a float32 matches the decimal it prints as.
    narrow = tests.match[test] & (copies == tests.cuts) & (copies != np.round(copies))
    copies[narrow] = copies[narrow].astype(np.float32).astype(str).astype(np.float64)
    which = np.flatnonzero(tests.match[test] & alone & (copies != tests.cuts) & np.isfinite(copies))
    index = which + (copies > tests.cuts)[which]
    return tests._replace(
        first_cut=tests.first_cut + offsets(np.bincount(test[which], minlength=len(tests.match))),
        cuts=np.insert(tests.cuts, index, copies[which]),
        routes=np.insert(tests.routes, index + test[which], tests.routes[which + test[which]]),
    )


def value_type(data: TrainingSet, trees: Sequence[ir.Tree]) -> ir.FloatType:
    """float32, unless a tested column holds two values that it cannot tell apart."""
    for column in np.unique(np.concatenate([tree.feature for tree in trees])):
        start = data.ranked.first_level[column]
        levels = data.ranked.levels[start : start + data.missing_code[column]]
        copies = float32_copy(levels)
        if (copies[1:] == copies[:-1]).any() or (np.isinf(copies) != np.isinf(levels)).any():
            return "float64"
    return "float32"


def _statistics(data: TrainingSet, tree: TrainingTree, criterion: str) -> ir.Statistics:
    columns = zip(STATISTICS, tree.statistics.T, strict=True)
    found = {name: values for name, values in columns if not np.isnan(values).all()}
    if data.sources is not None:
        found["unweighted_rows"] = _unweighted_rows(data, tree, data.sources)
    if data.has_missing[tree.tests.feature].any():
        found["missing_rows"] = _missing_rows(data, tree)
    totals = tree.totals
    if data.target.class_count:
        return ir.Statistics(rows=totals.sum(1), class_counts=totals, criterion=criterion, **found)
    rows = totals[:, WEIGHT]
    deviation = np.sqrt(totals[:, SQUARES] / np.where(rows > 1, rows - 1, np.nan))
    found |= {"mean": totals[:, MEAN], "deviation": deviation}
    return ir.Statistics(rows, criterion=criterion, **found)


def _missing_rows(data: TrainingSet, tree: TrainingTree) -> Array:
    """Each node's rows that lack the value of the column that it splits on."""
    columns = np.append(tree.tests.feature, 0)[tree.tests.first_test[:-1]]
    missing_code, found = np.array(data.missing_code), []
    for level, rows in tree.descend(Frontier.root(data, tree.rows)):
        column = columns[level][rows.node]
        is_missing = data.ranked.codes[column, rows.row] == missing_code[column]
        found.append(np.bincount(rows.node, rows.weight * is_missing, len(rows)))
    return np.concatenate(found) * tree.is_split


def _unweighted_rows(data: TrainingSet, tree: TrainingTree, sources: Array) -> Array:
    """Each node's rows. The copies of a row count once, and a divided row counts in fractions."""
    _, first_copies = np.unique(sources[tree.rows], return_index=True)
    root = Frontier.root(data, tree.rows[first_copies], np.ones(len(data.weight)))
    levels = (frontier for _, frontier in tree.descend(root))
    return np.concatenate([np.bincount(level.node, level.weight, len(level)) for level in levels])
