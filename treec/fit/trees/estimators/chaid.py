"""CHAID (Kass, 1980) and Exhaustive CHAID (Biggs, de Ville and Suen, 1991), as SPSS grows them."""

import math
from functools import partial
from typing import Annotated, Literal

import numpy as np
from scipy.special import gammaln
from sklearn.base import RegressorMixin

from treec.errors import DataError
from treec.fit.trees.columns import find_column_index
from treec.fit.trees.estimators.base import TreeClassifier, TreeEstimator
from treec.fit.trees.growth.blocks import ColumnBlock, SplitSearch, make_blocks
from treec.fit.trees.growth.builder import Progress, build_tree
from treec.fit.trees.growth.categories import log_groupings, pool_categories
from treec.fit.trees.growth.cuts import at_lower_value
from treec.fit.trees.growth.frontier import MEAN, Frontier
from treec.fit.trees.growth.splits import Candidates, LevelSplits, first_best, make_tests
from treec.fit.trees.kernels import significance
from treec.fit.trees.kernels.chaid import MergeRules, merge_categories
from treec.fit.trees.kernels.crosstabs import SQUARES
from treec.fit.trees.kernels.routing import NodeTests
from treec.fit.trees.kernels.significance import LOG_P
from treec.fit.trees.learner import Learner
from treec.fit.trees.loss import Costs, Loss, SquaredError, misclassification
from treec.fit.trees.parameters import Count, UpToOne, estimator, whole
from treec.fit.trees.to_ir import FittedTrees
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

MAX_INTERVALS = 500  # even an ordinal column is binned if it has more levels than this


@estimator
class _CHAID(TreeEstimator):
    exhaustive: bool = False
    max_depth: Count | None = 10
    alpha_merge: UpToOne = 0.05
    alpha_split: UpToOne = 0.05
    alpha_resplit: UpToOne | None = None
    bonferroni: bool = True
    intervals: Annotated[int, whole(2, MAX_INTERVALS)] = 10
    first_split: str | int | None = None

    def _learner_by(self, data: TrainingSet, test: int, loss: Loss) -> Learner:
        # Unequal sampling weights carry less evidence than as many equal ones. So the tests see
        # Kish's effective sample size, and the size limits shrink with it.
        rows = _rows_with_a_predictor(data)
        weight = data.weight[rows]
        scale = float(weight.sum() / (weight**2).sum()) if data.counts is None else 1.0
        root, limits = Frontier.root(data, rows, data.weight * scale), self._limits().scaled(scale)
        splitter = _ChaidSplitter(self, root, test, limits.smallest_child, self._forced(data))
        scales = np.full(data.target.class_count or SQUARES + 1, scale)
        if not data.target.class_count:
            scales[MEAN] = 1.0
        return Learner(data, root, splitter, limits, loss, loss, significance.NAMES[test], scales)

    def _forced(self, data: TrainingSet) -> int | None:
        if self.first_split is None:
            return None
        return find_column_index([c.name for c in data.inputs], self.first_split, "first_split")

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        learner, forced = self._learner(data), self._forced(data)
        tree = build_tree(learner.root, learner.splitter, learner.limits, progress)
        if forced is not None and len(tree) == 1 and data.target.class_count != 1:
            raise DataError(
                f"the first split cannot be on {data.inputs[forced].name!r}: it gives no two "
                f"groups of {self.min_samples_leaf} rows; lower the limits, or force another"
            )
        trees = [learner.to_ir(tree)]
        blank = len(data.weight) - len(tree.rows)
        notes = (f"left out {blank:,} of the rows for having no predictor",) if blank else ()
        return FittedTrees("Exhaustive CHAID" if self.exhaustive else "CHAID", trees, notes=notes)


@estimator
class CHAIDClassifier(_CHAID, TreeClassifier):
    """A tree of multiway splits, chosen by chi-square tests as SPSS chooses them.

    A target given as an ordered pandas Categorical is ordinal, and gets the row-effects test.
    `costs` choose each node's class, not the splits. SPSS's own size limits are `max_depth=3`,
    `min_samples_split=100` and `min_samples_leaf=50`.
    """

    statistic: Literal["pearson", "likelihood-ratio"] = "pearson"
    yates: bool = False
    costs: Costs = None

    def _learner(self, data: TrainingSet) -> Learner:
        if data.target.order is not None:
            test = significance.ROW_EFFECTS
        elif self.statistic == "likelihood-ratio":
            test = significance.LIKELIHOOD_RATIO
        else:
            test = significance.YATES if self.yates else significance.PEARSON
        return self._learner_by(data, test, misclassification(data, self.costs))


@estimator
class CHAIDRegressor(RegressorMixin, _CHAID):
    """A tree of multiway splits for a continuous target, chosen by F tests as SPSS chooses them."""

    def _learner(self, data: TrainingSet) -> Learner:
        return self._learner_by(data, significance.ANOVA, SquaredError())


class _ChaidSplitter:
    """Merges each column's categories, and splits each node on the most significant column."""

    def __init__(
        self, chaid: _CHAID, root: Frontier, test: int, smallest_child: float, forced: int | None
    ) -> None:
        self._chaid, self._data, self._forced = chaid, root.data, forced
        alpha_resplit = np.nan if chaid.exhaustive else chaid.alpha_resplit or np.nan
        log_alphas = math.log(chaid.alpha_merge), math.log(alpha_resplit)
        self._rules = MergeRules(test, True, bool(chaid.exhaustive), *log_alphas, smallest_child)
        binned = [_bin(root, column, chaid.intervals) for column in range(len(root.data.inputs))]
        bins, tops = zip(*binned, strict=True)
        self._blocks = make_blocks(root.data, bins, [len(top) - 1 for top in tops])
        self._tops, self._first_top = np.concatenate(tops), offsets([len(top) for top in tops])
        self._first_seen = _first_rows(root.data)

    def __call__(self, frontier: Frontier, depth: int) -> LevelSplits:
        search = self.search(frontier)
        if depth == 0 and self._forced is not None:
            return self.split_on(frontier, search, np.array([self._forced]))
        column = first_best(-search.scores[..., LOG_P])
        return self.split_on(frontier, search, column, np.log(self._chaid.alpha_split))

    def search(self, frontier: Frontier) -> SplitSearch:
        return SplitSearch(self._blocks, partial(self._search, frontier))

    def score(self, frontier: Frontier, tests: NodeTests) -> Array:
        tables = frontier.branch_crosstabs(tests)
        sums = self._in_class_order(tables.sums[: tables.known[0]])
        unmerged = MergeRules(self._rules.test, True, False, np.inf, np.nan, 0.0)
        _, results = merge_categories(offsets([len(sums)]), sums, np.zeros(1, bool), unmerged)
        return results[:, :-1]

    def adopt(self, frontier: Frontier, test: NodeTests) -> LevelSplits:
        """Missing values that the test does not place get a branch of their own."""
        if (frontier.branches(test) < 0).any():
            test = test._replace(missing=np.array([test.routes.max() + 1]))
        return LevelSplits(test, self.score(frontier, test))

    def split_on(
        self, frontier: Frontier, search: SplitSearch, column: Array, log_alpha: float = 0.0
    ) -> LevelSplits:
        statistics = search.scores[np.arange(len(frontier)), column]
        possible = statistics[:, LOG_P] < np.inf
        statistics[:, LOG_P] = np.minimum(statistics[:, LOG_P], 0.0)
        is_split = possible & (statistics[:, LOG_P] <= log_alpha)
        column = column[is_split]
        first, bins, branch = search.pick(np.flatnonzero(is_split), column)
        codes = self._tops[self._first_top[column][run_indices(first)] + bins]
        best = self._in_spss_order(Candidates(first, codes, branch), column)
        tests = make_tests(self._data, offsets(is_split), column, best, at_lower_value)
        return LevelSplits(tests, statistics)

    def _search(self, frontier: Frontier, block: ColumnBlock) -> tuple[Array, Candidates]:
        """Each table's statistics and grouping. Log p is infinite for a table with no split."""
        target, rules = self._data.target, self._rules._replace(ordered=not block.nominal)
        pooled = tables = frontier.crosstabs(block)
        pool: Array | slice = slice(None)
        if block.nominal:
            pooled, pool = pool_categories(tables, continuous=not target.class_count)
        sums = self._in_class_order(pooled.sums)
        floats = (tables.known < tables.first[1:]) & rules.ordered
        branch, results = merge_categories(pooled.first, sums, floats, rules)
        statistics, groups = results[:, :-1], results[:, -1].astype(int)
        split = groups > 1
        if self._chaid.bonferroni:
            counts = np.diff(tables.first)[split]
            statistics[split, LOG_P] += _log_bonferroni(counts, groups[split], floats[split], rules)
        statistics[~split, LOG_P] = np.inf
        return statistics, Candidates(tables.first, tables.code, branch[pool])

    def _in_class_order(self, sums: Array) -> Array:
        order = self._data.target.order
        return sums if order is None else sums.take(order, axis=1)

    def _in_spss_order(self, best: Candidates, column: Array) -> Candidates:
        """Order a nominal split's branches by the first row that holds one of their categories."""
        test = run_indices(best.first)
        level = self._data.ranked.first_level[column][test] + best.code
        key = np.where(self._data.nominal[column][test], self._first_seen[level], best.branch)
        slot, earliest = best.first[test] + best.branch, np.full(len(test), np.inf)
        np.minimum.at(earliest, slot, key)
        rank = np.argsort(np.lexsort((earliest, test)))
        return best._replace(branch=rank[slot] - best.first[test])


def _rows_with_a_predictor(data: TrainingSet) -> Array:
    """SPSS leaves out a row that lacks every predictor, unless there is only one predictor."""
    known = data.ranked.codes != np.array(data.missing_code, np.uint32)[:, None]
    return np.flatnonzero(known.any(0) | (known.any(1).sum() < 2))


def _log_bonferroni(categories: Array, groups: Array, floats: Array, rules: MergeRules) -> Array:
    """The logarithm of Bonferroni's multiplier: how many groupings merging could have reached."""
    if rules.exhaustive:
        return np.log(categories * (categories ** (1.0 if rules.ordered else 2.0) - 1) / 2)
    if not rules.ordered:
        return log_groupings(categories, groups)
    # A floating category either stands alone or joins one of the groups.
    alone = _log_choose(categories - 2, groups - 2)
    joined = np.log(groups) + _log_choose(categories - 2, groups - 1)
    return np.where(floats, np.logaddexp(alone, joined), _log_choose(categories - 1, groups - 1))


def _log_choose(n: Array, k: Array) -> Array:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _bin(root: Frontier, column: int, intervals: int) -> tuple[Array, Array]:
    """Each row's bin, and each bin's highest code. The last bin is for missing values.

    As in SPSS, a number's bin is floor(intervals * its mean rank / (rows + 1)).
    """
    codes, missing_code = root.data.ranked.codes[column], root.data.missing_code[column]
    kind = root.data.inputs[column].kind
    if kind == "nominal" or (kind == "ordinal" and missing_code <= MAX_INTERVALS):
        return codes, np.arange(missing_code + 1)
    sizes = np.bincount(codes[root.row], root.weight, missing_code + 1)[:-1]
    ranks = np.cumsum(sizes) - (sizes - 1) / 2
    bins = np.floor((intervals if kind == "number" else MAX_INTERVALS) * ranks / (sizes.sum() + 1))
    tops = np.append(np.flatnonzero(np.diff(bins, append=np.inf)), missing_code)
    bin_of_code = np.searchsorted(tops, np.arange(missing_code + 1)).astype(np.uint32)
    return bin_of_code[codes], tops


def _first_rows(data: TrainingSet) -> Array:
    """For each level of a nominal column, the first row that holds it. Missing values come last."""
    first = np.full(len(data.ranked.levels), len(data.weight))
    for column in np.flatnonzero(data.nominal):
        level = data.ranked.first_level[column] + data.ranked.codes[column]
        np.minimum.at(first, level, np.arange(len(level)))
    first[data.ranked.first_level[1:] - 1] = len(data.weight)
    return first
