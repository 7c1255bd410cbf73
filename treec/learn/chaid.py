"""CHAID (Kass, 1980) and Exhaustive CHAID (Biggs, de Ville and Suen, 1991), as SPSS grows them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from treec.errors import DataError
from treec.ir import Array
from treec.ir.arrays import offsets, owners
from treec.learn.categories import log_groupings, pool
from treec.learn.cuts import at_lower_value
from treec.learn.frontier import Frontier
from treec.learn.grown import Grown
from treec.learn.growth import Limits, Progress, grow
from treec.learn.kernels import significance
from treec.learn.kernels.chaid import Rules, merge_categories
from treec.learn.sample import Sample
from treec.learn.splits import Proposals, Splits, first_best, make_tests, pick

MOST_INTERVALS = 500  # an ordinal predictor with more levels is binned too
_STATISTIC, _LOG_P = 0, 3


@dataclass(frozen=True)
class Options:
    test: int  # one of the constants in kernels.significance
    exhaustive: bool
    alpha_merge: float
    alpha_split: float
    alpha_resplit: float | None
    bonferroni: bool
    intervals: int
    first_split: int | None


class _Predictor(NamedTuple):
    codes: Array  # per row: its bin
    tops: Array  # per bin: its highest code in the sample; the last is the missing value's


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
    sample: Sample, rows: Array, options: Options, limits: Limits, progress: Progress
) -> Grown:
    root = Frontier.root(sample, rows)
    tree = grow(root, _Splitter(root, options, limits), limits, progress)
    if options.first_split is not None and len(tree) == 1 and sample.target.class_count != 1:
        raise DataError(
            f"the first split cannot be on {sample.inputs[options.first_split].name!r}: it gives "
            f"no two groups of {limits.min_samples_leaf} rows; lower the limits, or force another"
        )
    return tree


class _Splitter:
    def __init__(self, root: Frontier, options: Options, limits: Limits) -> None:
        self._sample, self._options, self._limits = root.sample, options, limits
        columns = range(len(root.sample.inputs))
        self._predictors = [_bin(root, column, options.intervals) for column in columns]
        self._first_seen = _first_rows(root.sample)

    def __call__(self, frontier: Frontier, depth: int) -> Splits:
        searched = [self._search(frontier, column) for column in range(len(self._predictors))]
        findings = np.stack([found for found, _ in searched])
        forced = self._options.first_split if depth == 0 else None
        column = first_best(-findings[..., _LOG_P]) if forced is None else np.array([forced])
        findings = findings[column, np.arange(len(frontier))]
        level = np.log(self._options.alpha_split) if forced is None else 0.0
        findings[:, _LOG_P] = np.where(
            np.isposinf(log_p := findings[:, _LOG_P]), np.inf, np.minimum(log_p, 0.0)
        )
        splits = findings[:, _LOG_P] <= level
        node, column = np.flatnonzero(splits), column[splits]
        chosen = self._in_spss_order(pick([found for _, found in searched], node, column), column)
        tests = make_tests(self._sample, offsets(splits), column, chosen, at_lower_value)
        return Splits(tests, findings)

    def _search(self, frontier: Frontier, column: int) -> tuple[Array, Proposals]:
        """Each node's findings, with an infinite log p where it has no split, and its grouping."""
        options, target = self._options, self._sample.target
        (codes, tops), ordered = self._predictors[column], not self._sample.nominal[column]
        missing_bin = len(tops) - 1
        merged = tables = frontier.tables(codes, missing_bin)
        place: Array | slice = slice(None)
        if not ordered:
            merged, place = pool(tables, missing_bin, continuous=not target.class_count)
        sums = merged.sums if target.order is None else merged.sums.take(target.order, axis=1)
        floats = ordered & (tables.code[tables.first[1:] - 1] == missing_bin)
        log_merge, smallest = float(np.log(options.alpha_merge)), self._limits.smallest_child
        rules = Rules(options.test, ordered, bool(options.exhaustive), log_merge, smallest)
        log_resplit = None
        if options.alpha_resplit and not options.exhaustive:
            log_resplit = float(np.log(options.alpha_resplit))
        branch, results = merge_categories(merged.first, sums, floats, rules, log_resplit)
        findings, groups = results[:, :-1], results[:, -1].astype(int)
        split = groups > 1
        if options.bonferroni:
            findings[split, _LOG_P] += log_multiplier(
                np.diff(tables.first)[split], groups[split], floats[split], rules
            )
        findings[~split, _LOG_P] = np.inf
        return findings, Proposals(tables.first, tops[tables.code], branch[place])

    def _in_spss_order(self, chosen: Proposals, column: Array) -> Proposals:
        """Order a nominal split's branches by when the table first shows one of their values."""
        test = owners(chosen.first)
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


def _bin(root: Frontier, column: int, intervals: int) -> _Predictor:
    """SPSS's intervals: a value's is floor(intervals * its mean rank / (rows + 1))."""
    sample = root.sample
    codes, missing_code = sample.cells.codes[column], sample.missing_code[column]
    kind = sample.inputs[column].kind
    if kind == "nominal" or (kind == "ordinal" and missing_code <= MOST_INTERVALS):
        return _Predictor(codes, np.arange(missing_code + 1))
    sizes = np.bincount(codes[root.row], root.weight, missing_code + 1)[:-1]
    ranks = np.cumsum(sizes) - (sizes - 1) / 2
    bins = np.floor((intervals if kind == "number" else MOST_INTERVALS) * ranks / (sizes.sum() + 1))
    tops = np.append(np.flatnonzero(np.diff(bins, append=np.inf)), missing_code)
    bin_of = np.searchsorted(tops, np.arange(missing_code + 1)).astype(np.uint32)
    return _Predictor(bin_of[codes], tops)


def _first_rows(sample: Sample) -> Array:
    """Per level of a nominal column: the first row that holds it. Missing values come last."""
    first = np.full(len(sample.cells.levels), len(sample.weight))
    for column in np.flatnonzero(sample.nominal):
        level = sample.cells.first_level[column] + sample.cells.codes[column]
        np.minimum.at(first, level, np.arange(len(level)))
    first[sample.cells.first_level[1:] - 1] = len(sample.weight)
    return first
