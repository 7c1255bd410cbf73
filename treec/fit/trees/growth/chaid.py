"""CHAID (Kass, 1980) and Exhaustive CHAID (Biggs, de Ville and Suen, 1991), as SPSS grows them."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import gammaln

from treec.errors import DataError
from treec.fit.trees.growth.blocks import ColumnBlock, SplitSearch, make_blocks
from treec.fit.trees.growth.builder import Progress, SizeLimits, build_tree
from treec.fit.trees.growth.categories import log_groupings, pool
from treec.fit.trees.growth.cuts import at_lower_value
from treec.fit.trees.growth.frontier import MEAN, Frontier
from treec.fit.trees.growth.splits import Candidates, LevelSplits, first_best, make_tests
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels import significance
from treec.fit.trees.kernels.chaid import MergeRules, merge_categories
from treec.fit.trees.training_set import TrainingSet
from treec.fit.trees.weights import effective_fraction
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

MAX_INTERVALS = 500  # an ordinal predictor with more levels is binned too
_LOG_P = 3  # its place among a node's findings


@dataclass(frozen=True)
class ChaidSettings:
    test: int  # one of the constants in kernels.significance
    exhaustive: bool
    alpha_merge: float
    alpha_split: float
    alpha_resplit: float | None
    bonferroni: bool
    intervals: int
    first_split: int | None


def choose_test(
    data: TrainingSet, statistic: str = "pearson", yates: bool = False
) -> tuple[int, str]:
    """The test that the target's kind and the options call for, and its statistic's name."""
    if not data.target.class_count:
        return significance.ANOVA, "F"
    if data.target.order is not None:
        return significance.ROW_EFFECTS, "Likelihood ratio"
    if statistic == "likelihood-ratio":
        return significance.LIKELIHOOD_RATIO, "Likelihood ratio"
    return significance.YATES if yates else significance.PEARSON, "Chi-square"


def described_rows(data: TrainingSet) -> Array:
    """SPSS leaves out a row that lacks every predictor. A lone predictor keeps such rows."""
    described, predictors = np.zeros(len(data.weight), bool), 0
    for codes, missing_code in zip(data.ranked.codes, data.missing_code, strict=True):
        described |= (known := codes != missing_code)
        predictors += known.any()
    return np.flatnonzero(described | (predictors < 2))


def grow_chaid(
    data: TrainingSet, rows: Array, options: ChaidSettings, limits: SizeLimits, progress: Progress
) -> TrainingTree:
    # Unequal sampling weights carry less evidence than as many equal ones. So the tests see the
    # effective sample size, and the size limits shrink with it.
    scale = effective_fraction(data.weight[rows]) if data.counts is None else 1.0
    root = Frontier.root(data, rows, data.weight * scale)
    scaled = SizeLimits(
        limits.max_depth, limits.min_samples_split * scale, limits.min_samples_leaf * scale
    )
    tree = build_tree(root, _ChaidSplitter(root, options, scaled), scaled, progress)
    if options.first_split is not None and len(tree) == 1 and data.target.class_count != 1:
        raise DataError(
            f"the first split cannot be on {data.inputs[options.first_split].name!r}: it gives "
            f"no two groups of {limits.min_samples_leaf} rows; lower the limits, or force another"
        )
    totals = tree.totals / scale
    if not data.target.class_count:
        totals[:, MEAN] = tree.totals[:, MEAN]
    return replace(tree, totals=totals)


class _ChaidSplitter:
    def __init__(self, root: Frontier, options: ChaidSettings, limits: SizeLimits) -> None:
        self._data, self._options = root.data, options
        resplit = np.nan if options.exhaustive else options.alpha_resplit or np.nan
        levels = math.log(options.alpha_merge), math.log(resplit)
        self._rules = MergeRules(
            options.test, True, bool(options.exhaustive), *levels, limits.smallest_child
        )
        columns = range(len(root.data.inputs))
        codes, tops = zip(
            *(_bin(root, column, options.intervals) for column in columns), strict=True
        )
        self._blocks = make_blocks(root.data, codes, [len(top) - 1 for top in tops])
        self._tops, self._first_top = np.concatenate(tops), offsets([len(top) for top in tops])
        self._first_seen = _first_rows(root.data)

    def __call__(self, frontier: Frontier, depth: int) -> LevelSplits:
        searched = SplitSearch(self._blocks, partial(self._search, frontier))
        column, level = first_best(-searched.scores[..., _LOG_P]), np.log(self._options.alpha_split)
        if depth == 0 and self._options.first_split is not None:
            column, level = np.array([self._options.first_split]), 0.0
        statistics = searched.scores[np.arange(len(frontier)), column]
        possible = statistics[:, _LOG_P] < np.inf
        statistics[:, _LOG_P] = np.minimum(statistics[:, _LOG_P], 0.0)
        splits = possible & (statistics[:, _LOG_P] <= level)
        node, column = np.flatnonzero(splits), column[splits]
        first, bins, branch = searched.pick(node, column)
        chosen = Candidates(
            first, self._tops[self._first_top[column][run_indices(first)] + bins], branch
        )
        chosen = self._in_spss_order(chosen, column)
        tests = make_tests(self._data, offsets(splits), column, chosen, at_lower_value)
        return LevelSplits(tests, statistics)

    def _search(self, frontier: Frontier, block: ColumnBlock) -> tuple[Array, Candidates]:
        """Each table's findings, with an infinite log p where it has no split, and its grouping."""
        options, target = self._options, self._data.target
        merged = tables = frontier.tables(block)
        place: Array | slice = slice(None)
        if block.nominal:
            merged, place = pool(tables, continuous=not target.class_count)
        sums = merged.sums if target.order is None else merged.sums.take(target.order, axis=1)
        floats = (tables.known < tables.first[1:]) & (not block.nominal)
        rules = self._rules._replace(ordered=not block.nominal)
        branch, results = merge_categories(merged.first, sums, floats, rules)
        statistics, groups = results[:, :-1], results[:, -1].astype(int)
        split = groups > 1
        if options.bonferroni:
            categories = np.diff(tables.first)[split]
            statistics[split, _LOG_P] += log_multiplier(
                categories, groups[split], floats[split], rules
            )
        statistics[~split, _LOG_P] = np.inf
        return statistics, Candidates(tables.first, tables.code, branch[place])

    def _in_spss_order(self, chosen: Candidates, column: Array) -> Candidates:
        """Order a nominal split's branches by when the table first shows one of their values."""
        test = run_indices(chosen.first)
        level = self._data.ranked.first_level[column][test] + chosen.code
        key = np.where(self._data.nominal[column][test], self._first_seen[level], chosen.branch)
        slot, earliest = chosen.first[test] + chosen.branch, np.full(len(test), np.inf)
        np.minimum.at(earliest, slot, key)
        rank = np.argsort(np.lexsort((earliest, test)))
        return chosen._replace(branch=rank[slot] - chosen.first[test])


def log_multiplier(categories: Array, groups: Array, floats: Array, rules: MergeRules) -> Array:
    """The logarithm of Bonferroni's multiplier: the ways in which merging could have gone."""
    if rules.exhaustive:
        return np.log(categories * (categories ** (1.0 if rules.ordered else 2.0) - 1) / 2)
    if not rules.ordered:
        return log_groupings(categories, groups)
    alone = _log_choose(categories - 2, groups - 2)
    joined = np.log(groups) + _log_choose(categories - 2, groups - 1)
    return np.where(floats, np.logaddexp(alone, joined), _log_choose(categories - 1, groups - 1))


def _log_choose(n: Array, k: Array) -> Array:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _bin(root: Frontier, column: int, intervals: int) -> tuple[Array, Array]:
    """Each row's bin, and each bin's highest code; the last bin is for a missing value.

    As in SPSS, a number's bin is floor(intervals * its mean rank / (rows + 1)).
    """
    data = root.data
    codes, missing_code = data.ranked.codes[column], data.missing_code[column]
    kind = data.inputs[column].kind
    if kind == "nominal" or (kind == "ordinal" and missing_code <= MAX_INTERVALS):
        return codes, np.arange(missing_code + 1)
    sizes = np.bincount(codes[root.row], root.weight, missing_code + 1)[:-1]
    ranks = np.cumsum(sizes) - (sizes - 1) / 2
    bins = np.floor((intervals if kind == "number" else MAX_INTERVALS) * ranks / (sizes.sum() + 1))
    tops = np.append(np.flatnonzero(np.diff(bins, append=np.inf)), missing_code)
    bin_of = np.searchsorted(tops, np.arange(missing_code + 1)).astype(np.uint32)
    return bin_of[codes], tops


def _first_rows(data: TrainingSet) -> Array:
    """Per level of a nominal column: the first row that holds it. Missing values come last."""
    first = np.full(len(data.ranked.levels), len(data.weight))
    for column in np.flatnonzero(data.nominal):
        level = data.ranked.first_level[column] + data.ranked.codes[column]
        np.minimum.at(first, level, np.arange(len(level)))
    first[data.ranked.first_level[1:] - 1] = len(data.weight)
    return first
