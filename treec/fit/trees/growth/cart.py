"""CART (Breiman, Friedman, Olshen and Stone, 1984): exact binary splits, with surrogates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from treec.fit.trees.growth.batches import Batch, Survey, make_batches
from treec.fit.trees.growth.cuts import at_middle
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.grown import Grown
from treec.fit.trees.growth.levels import Limits, Progress, grow
from treec.fit.trees.growth.splits import (
    Proposals,
    Splits,
    first_best,
    join_tests,
    make_tests,
    take_tests,
)
from treec.fit.trees.kernels import cart as search
from treec.fit.trees.kernels.routing import Tests
from treec.fit.trees.kernels.tally import SQUARES
from treec.fit.trees.loss import Loss, Misclassification, class_sizes
from treec.fit.trees.pruning import Pruning, grow_and_prune
from treec.fit.trees.sample import Sample
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

CRITERIA = {"gini": search.GINI, "twoing": search.TWOING, "ordered-twoing": search.ORDERED_TWOING}
_NOISE = 1e-12  # an improvement this small beside its node's size or spread is rounding error


@dataclass(frozen=True)
class CartSettings:
    criterion: str | None  # None for least squares
    min_impurity_decrease: float
    max_surrogates: int
    expect_missing: bool


def grow_cart(
    sample: Sample,
    options: CartSettings,
    limits: Limits,
    loss: Loss,
    pruning: Pruning,
    progress: Progress,
) -> Grown:
    batches = make_batches(sample, sample.cells.codes, sample.missing_code)

    def grow_on(root: Frontier, progress: Progress) -> Grown:
        splitter = _Splitter(root, batches, options, limits, loss)
        if pruning.cp is None:
            return grow(root, splitter, limits, progress)
        # No subtree can save more than its top's whole risk, so pruning would undo it.
        least = pruning.cp * loss.risks(root.totals())[0]
        least = max(least, loss.least_recoverable(limits.min_samples_leaf))
        return grow(root, splitter, limits, progress, lambda totals: loss.risks(totals) > least)

    return grow_and_prune(sample, grow_on, loss, pruning, progress)


class _Splitter:
    def __init__(
        self,
        root: Frontier,
        batches: list[Batch],
        options: CartSettings,
        limits: Limits,
        loss: Loss,
    ) -> None:
        self._batches = batches
        self._sample, self._options, self._rows = root.sample, options, root.weight.sum()
        self._order = root.sample.target.order if options.criterion == "ordered-twoing" else None
        kind, factor = search.LEAST_SQUARES, np.ones(0)
        if isinstance(loss, Misclassification):
            kind = CRITERIA[options.criterion or "gini"]
            factor = loss.altered_factor(class_sizes(root.sample))
        factor = factor if self._order is None else factor[self._order]
        self._criterion = search.Criterion(kind, limits.smallest_child, factor)

    def __call__(self, frontier: Frontier, depth: int) -> Splits:
        sample, options = self._sample, self._options
        survey = Survey(self._batches, partial(self._search, frontier))
        column, score = first_best(survey.figures), survey.figures.max(1)
        scale = frontier.sizes if sample.target.class_count else frontier.totals()[:, SQUARES]
        splits = (score > _NOISE * scale) & (score >= options.min_impurity_decrease * self._rows)
        node = np.flatnonzero(splits)
        chosen = survey.pick(node, column[node])
        tests = make_tests(sample, offsets(splits), column[node], chosen, at_middle)
        needy = splits & (options.expect_missing | sample.has_missing[column])
        if options.max_surrogates and needy.any():
            tests = self._add_surrogates(frontier, tests, needy)
        findings = np.full((len(frontier), 4), np.nan)
        findings[:, 0] = score / self._rows
        return Splits(tests, findings)

    def _search(self, frontier: Frontier, batch: Batch) -> tuple[Array, Proposals]:
        tables = frontier.tables(batch)
        if self._order is not None:
            tables = tables._replace(sums=tables.sums.take(self._order, axis=1))
        if batch.nominal:
            score, branch = search.best_subsets(tables, self._criterion)
            return score, Proposals(tables.first, tables.code, branch)
        score, sides = search.best_cuts(tables, self._criterion)
        return score, Proposals.of_cuts(sides)

    def _add_surrogates(self, frontier: Frontier, primaries: Tests, needy: Array) -> Tests:
        """After each needy node's test, those on other columns that best foretell its branch."""
        own = take_tests(primaries, np.arange(needy.sum() + 1), primaries.first_test[:-1][needy])
        frontier = frontier.of_nodes(needy)
        branch = frontier.branches(own)
        if not (known := branch >= 0).all():
            frontier, branch = frontier.of_rows(known), branch[known]
        survey = Survey(self._batches, partial(_search_surrogates, frontier, branch))
        agreeing = survey.figures
        agreeing[np.arange(len(frontier)), own.feature] = 0.0
        ranked = np.argsort(-agreeing, axis=1, kind="stable")[:, : self._options.max_surrogates]
        majority = frontier.add_up(2 * np.arange(len(frontier) + 1), branch).reshape(-1, 2).max(1)
        useful = np.take_along_axis(agreeing, ranked, axis=1) > majority[:, None] * (1 + _NOISE)
        node, column = np.nonzero(useful)[0], ranked[useful]
        chosen = survey.pick(node, column)
        surrogates = make_tests(self._sample, offsets(useful.sum(1)), column, chosen, at_middle)

        owner = np.append(run_indices(primaries.first_test), np.flatnonzero(needy)[node])
        first_test = offsets(np.bincount(owner, minlength=len(needy)))
        both = join_tests(first_test, [primaries, surrogates])
        return take_tests(both, first_test, np.argsort(owner, kind="stable"))


def _search_surrogates(frontier: Frontier, branch: Array, batch: Batch) -> tuple[Array, Proposals]:
    tables = frontier.tables(batch, branch)
    if batch.nominal:
        score, ways = search.surrogate_subsets(tables)
        return score, Proposals(tables.first, tables.code, ways)
    score, sides, ways = search.surrogate_cuts(tables)
    return score, Proposals.of_cuts(sides, ways)
