"""CHAID (Kass, 1980) and Exhaustive CHAID (Biggs, de Ville and Suen, 1991), as SPSS grows them."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import gammaln

from treec.errors import DataError
from treec.fit.trees.growth.batches import Batch, Survey, make_batches
from treec.fit.trees.growth.categories import log_groupings, pool
from treec.fit.trees.growth.cuts import at_lower_value
from treec.fit.trees.growth.frontier import MEAN, Frontier
from treec.fit.trees.growth.grown import Grown
from treec.fit.trees.growth.levels import Limits, Progress, grow
from treec.fit.trees.growth.splits import Proposals, Splits, first_best, make_tests
from treec.fit.trees.kernels import significance
from treec.fit.trees.kernels.chaid import Rules, merge_categories
from treec.fit.trees.sample import Sample
from treec.fit.trees.weights import effective_share
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

MOST_INTERVALS = 500  # an ordinal predictor with more levels is binned too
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


def choose_test(sample: Sample, statistic: str = "pearson", yates: bool = False) -> tuple[int, str]:
    """The test that the target's kind and the options call for, and its statistic's name."""
    if not sample.target.class_count:
        return significance.ANOVA, "F"
    if sample.target.order is not None:
        return significance.ROW_EFFECTS, "Likelihood ratio"
    if statistic == "likelihood-ratio":
        return significance.LIKELIHOOD_RATIO, "Likelihood ratio"
    return significance.YATES if yates else significance.PEARSON, "Chi-square"


def described_rows(sample: Sample) -> Array:
    """SPSS leaves out a row that lacks every predictor. A lone predictor keeps such rows."""
    described, predictors = np.zeros(len(sample.weight), bool), 0
    for codes, missing_code in zip(sample.cells.codes, sample.missing_code, strict=True):
        described |= (known := codes != missing_code)
        predictors += known.any()
    return np.flatnonzero(described | (predictors < 2))


def grow_chaid(
    sample: Sample, rows: Array, options: ChaidSettings, limits: Limits, progress: Progress
) -> Grown:
    # Unequal sampling weights carry less evidence than as many equal ones. So the tests see the
    # effective sample size, and the size limits shrink with it.
    scale = effective_share(sample.weight[rows]) if sample.counts is None else 1.0
    root = Frontier.root(sample, rows, sample.weight * scale)
    scaled = Limits(
        limits.max_depth, limits.min_samples_split * scale, limits.min_samples_leaf * scale
    )
    tree = grow(root, _Splitter(root, options, scaled), scaled, progress)
    if options.first_split is not None and len(tree) == 1 and sample.target.class_count != 1:
        raise DataError(
            f"the first split cannot be on {sample.inputs[options.first_split].name!r}: it gives "
            f"no two groups of {limits.min_samples_leaf} rows; lower the limits, or force another"
        )
    totals = tree.totals / scale
    if not sample.target.class_count:
        totals[:, MEAN] = tree.totals[:, MEAN]
    return replace(tree, totals=totals)


class _Splitter:
    def __init__(self, root: Frontier, options: ChaidSettings, limits: Limits) -> None:
        self._sample, self._options = root.sample, options
        resplit = np.nan if options.exhaustive else options.alpha_resplit or np.nan
        levels = math.log(options.alpha_merge), math.log(resplit)
        self._rules = Rules(
            options.test, True, bool(options.exhaustive), *levels, limits.smallest_child
        )
        columns = range(len(root.sample.inputs))
        codes, tops = zip(
            *(_bin(root, column, options.intervals) for column in columns), strict=True
        )
        self._batches = make_batches(root.sample, codes, [len(top) - 1 for top in tops])
        self._tops, self._first_top = np.concatenate(tops), offsets([len(top) for top in tops])
        self._first_seen = _first_rows(root.sample)

    def __call__(self, frontier: Frontier, depth: int) -> Splits:
        survey = Survey(self._batches, partial(self._search, frontier))
        column, level = first_best(-survey.figures[..., _LOG_P]), np.log(self._options.alpha_split)
        if depth == 0 and self._options.first_split is not None:
            column, level = np.array([self._options.first_split]), 0.0
        findings = survey.figures[np.arange(len(frontier)), column]
        possible = findings[:, _LOG_P] < np.inf
        findings[:, _LOG_P] = np.minimum(findings[:, _LOG_P], 0.0)
        splits = possible & (findings[:, _LOG_P] <= level)
        node, column = np.flatnonzero(splits), column[splits]
        first, bins, branch = survey.pick(node, column)
        chosen = Proposals(
            first, self._tops[self._first_top[column][run_indices(first)] + bins], branch
        )
        chosen = self._in_spss_order(chosen, column)
        tests = make_tests(self._sample, offsets(splits), column, chosen, at_lower_value)
        return Splits(tests, findings)

    def _search(self, frontier: Frontier, batch: Batch) -> tuple[Array, Proposals]:
        """Each table's findings, with an infinite log p where it has no split, and its grouping."""
        options, target = self._options, self._sample.target
        merged = tables = frontier.tables(batch)
        place: Array | slice = slice(None)
        if batch.nominal:
            merged, place = pool(tables, continuous=not target.class_count)
        sums = merged.sums if target.order is None else merged.sums.take(target.order, axis=1)
        floats = (tables.known < tables.first[1:]) & (not batch.nominal)
        rules = self._rules._replace(ordered=not batch.nominal)
        branch, results = merge_categories(merged.first, sums, floats, rules)
        findings, groups = results[:, :-1], results[:, -1].astype(int)
        split = groups > 1
        if options.bonferroni:
            categories = np.diff(tables.first)[split]
            findings[split, _LOG_P] += log_multiplier(
                categories, groups[split], floats[split], rules
            )
        findings[~split, _LOG_P] = np.inf
        return findings, Proposals(tables.first, tables.code, branch[place])

    def _in_spss_order(self, chosen: Proposals, column: Array) -> Proposals:
        """Order a nominal split's branches by when the table first shows one of their values."""
        test = run_indices(chosen.first)
        level = self._sample.cells.first_level[column][test] + chosen.code
        key = np.where(self._sample.nominal[column][test], self._first_seen[level], chosen.branch)
        slot, earliest = chosen.first[test] + chosen.branch, np.full(len(test), np.inf)
        np.minimum.at(earliest, slot, key)
        rank = np.argsort(np.lexsort((earliest, test)))
        return chosen._replace(branch=rank[slot] - chosen.first[test])


def log_multiplier(categories: Array, groups: Array, floats: Array, rules: Rules) -> Array:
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
    sample = root.sample
    codes, missing_code = sample.cells.codes[column], sample.missing_code[column]
    kind = sample.inputs[column].kind
    if kind == "nominal" or (kind == "ordinal" and missing_code <= MOST_INTERVALS):
        return codes, np.arange(missing_code + 1)
    sizes = np.bincount(codes[root.row], root.weight, missing_code + 1)[:-1]
    ranks = np.cumsum(sizes) - (sizes - 1) / 2
    bins = np.floor((intervals if kind == "number" else MOST_INTERVALS) * ranks / (sizes.sum() + 1))
    tops = np.append(np.flatnonzero(np.diff(bins, append=np.inf)), missing_code)
    bin_of = np.searchsorted(tops, np.arange(missing_code + 1)).astype(np.uint32)
    return bin_of[codes], tops


def _first_rows(sample: Sample) -> Array:
    """Per level of a nominal column: the first row that holds it. Missing values come last."""
    first = np.full(len(sample.cells.levels), len(sample.weight))
    for column in np.flatnonzero(sample.nominal):
        level = sample.cells.first_level[column] + sample.cells.codes[column]
        np.minimum.at(first, level, np.arange(len(level)))
    first[sample.cells.first_level[1:] - 1] = len(sample.weight)
    return first
