"""CART (Breiman, Friedman, Olshen and Stone, 1984): exact binary splits, with surrogates."""

from dataclasses import dataclass

import numpy as np

from treec.ir import Array
from treec.ir.arrays import offsets, owners
from treec.learn.cuts import at_middle
from treec.learn.frontier import Frontier
from treec.learn.grown import Grown
from treec.learn.growth import Limits, Progress, grow
from treec.learn.kernels import cart as search
from treec.learn.kernels.routing import Tests
from treec.learn.kernels.tally import SQUARES
from treec.learn.loss import Loss, Misclassification, class_sizes
from treec.learn.pruning import Pruning, grow_and_prune
from treec.learn.sample import Sample
from treec.learn.splits import (
    Proposals,
    Splits,
    first_best,
    join_tests,
    make_tests,
    pick,
    take_tests,
)

CRITERIA = {"gini": search.GINI, "twoing": search.TWOING, "ordered-twoing": search.ORDERED_TWOING}
_NOISE = 1e-12  # an improvement this small beside its node's size or spread is rounding error


@dataclass(frozen=True)
class Options:
    criterion: str | None  # None for least squares
    min_impurity_decrease: float
    max_surrogates: int
    expect_missing: bool


def grow_cart(
    sample: Sample,
    options: Options,
    limits: Limits,
    loss: Loss,
    pruning: Pruning,
    progress: Progress,
) -> Grown:
    def grow_on(rows: Array, progress: Progress) -> Grown:
        root = Frontier.root(sample, rows)
        splitter = _Splitter(root, options, limits, loss)
        if pruning.cp is None:
            return grow(root, splitter, limits, progress)
        # No subtree can save more than its top's whole risk, so pruning would undo it.
        least = pruning.cp * loss.risks(root.totals())[0]
        return grow(root, splitter, limits, progress, lambda totals: loss.risks(totals) > least)

    return grow_and_prune(sample, grow_on, loss, pruning, progress)


class _Splitter:
    def __init__(self, root: Frontier, options: Options, limits: Limits, loss: Loss) -> None:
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
        searched = [self._search(frontier, column) for column in range(len(sample.inputs))]
        scores = np.stack([score for score, _ in searched])
        column, score = first_best(scores), scores.max(0)
        scale = frontier.sizes if sample.target.class_count else frontier.totals()[:, SQUARES]
        splits = (score > _NOISE * scale) & (score >= options.min_impurity_decrease * self._rows)
        node = np.flatnonzero(splits)
        chosen = pick([found for _, found in searched], node, column[node])
        tests = make_tests(sample, offsets(splits), column[node], chosen, at_middle)
        needy = splits & (options.expect_missing | sample.has_missing[column])
        if options.max_surrogates and needy.any():
            tests = self._add_surrogates(frontier, tests, needy)
        findings = np.full((len(frontier), 4), np.nan)
        findings[:, 0] = score / self._rows
        return Splits(tests, findings)

    def _search(self, frontier: Frontier, column: int) -> tuple[Array, Proposals]:
        missing_code = self._sample.missing_code[column]
        tables = frontier.tables(self._sample.cells.codes[column], missing_code)
        if self._order is not None:
            tables = tables._replace(sums=tables.sums.take(self._order, axis=1))
        if self._sample.nominal[column]:
            score, branch = search.best_subsets(tables, missing_code, self._criterion)
            return score, Proposals(tables.first, tables.code, branch)
        score, sides = search.best_cuts(tables, missing_code, self._criterion)
        return score, Proposals.of_cuts(sides)

    def _add_surrogates(self, frontier: Frontier, primaries: Tests, needy: Array) -> Tests:
        """After each needy node's test, those on other columns that best foretell its branch."""
        own = take_tests(primaries, np.arange(needy.sum() + 1), primaries.first_test[:-1][needy])
        frontier = frontier.of_nodes(needy)
        branch = frontier.branches(own)
        frontier, branch = frontier.of_rows(branch >= 0), branch[branch >= 0].astype(np.uint32)
        columns = range(len(self._sample.inputs))
        searched = [self._search_surrogate(frontier, branch, column) for column in columns]
        agreeing = np.stack([score for score, _ in searched], axis=1)
        agreeing[np.arange(len(frontier)), own.feature] = 0.0
        ranked = np.argsort(-agreeing, axis=1, kind="stable")[:, : self._options.max_surrogates]
        second = np.add.reduceat(frontier.weight * branch, frontier.first[:-1])
        majority = np.maximum(second, frontier.sizes - second)[:, None]
        useful = np.take_along_axis(agreeing, ranked, axis=1) > majority * (1 + _NOISE)
        node, column = np.nonzero(useful)[0], ranked[useful]
        chosen = pick([found for _, found in searched], node, column)
        surrogates = make_tests(self._sample, offsets(useful.sum(1)), column, chosen, at_middle)

        owner = np.append(owners(primaries.first_test), np.flatnonzero(needy)[node])
        first_test = offsets(np.bincount(owner, minlength=len(needy)))
        both = join_tests(first_test, [primaries, surrogates])
        return take_tests(both, first_test, np.argsort(owner, kind="stable"))

    def _search_surrogate(
        self, frontier: Frontier, branch: Array, column: int
    ) -> tuple[Array, Proposals]:
        missing_code = self._sample.missing_code[column]
        tables = frontier.tables(self._sample.cells.codes[column], missing_code, branch)
        if self._sample.nominal[column]:
            score, ways = search.surrogate_subsets(tables, missing_code)
            return score, Proposals(tables.first, tables.code, ways)
        score, sides, ways = search.surrogate_cuts(tables, missing_code)
        return score, Proposals.of_cuts(sides, ways)
