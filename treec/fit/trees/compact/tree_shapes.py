"""The shapes of compact model that CART grows: one tree, boosted trees and voting trees.

A row meets only a few of a tree's splits, so these take far fewer instructions than rules do.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from msgspec import structs
from scipy.special import expit

from treec import ir
from treec.fit.folds import Fold
from treec.fit.trees.compact.budget import ChipBudget, Cost, Fitted, Trial
from treec.fit.trees.compact.scores import Scores
from treec.fit.trees.estimators.cart import CARTClassifier, CARTRegressor
from treec.fit.trees.growth.builder import Progress, SizeLimits, build_tree
from treec.fit.trees.growth.frontier import MEAN, Frontier
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels.routing import RankedTable
from treec.fit.trees.learner import Learner
from treec.fit.trees.pruning import PruningPath
from treec.fit.trees.training_set import EncodedTarget, TrainingSet
from treec.ir import Array
from treec.ir.arrays import offsets
from treec.ir.build import renumber_tree

ONE_TREE, BOOSTED, VOTING = "tree", "boosted trees", "voting trees"
_DEEPEST, _MOST_TREES = 30, 150
_ENSEMBLE_DEPTHS = {BOOSTED: (3, 6), VOTING: (5, 8, 12)}
_UNIT = 1 / 64  # of a leaf, in log-odds or in the target's spread
_CERTAIN = 255  # a single tree's leaf holds each probability as a part of this
_TYPICAL = 0.6  # the part of an estimate that a measurement usually shows
_MOST_MEASUREMENTS = 6


class _Encoding(NamedTuple):
    """A Cortex-M0's bytes and instructions for one back end, erring high."""

    code: int  # bytes of code
    edge: float  # bytes for each cut of a split, apart from the cut itself
    leaf: float
    is_code: bool  # whether splits and leaves are code too
    step: int  # instructions for each cut that a row meets
    tree: int  # instructions for each tree


_ENCODINGS = {
    "tables": _Encoding(code=260, edge=4, leaf=2, is_code=False, step=34, tree=45),
    "branches": _Encoding(code=30, edge=12, leaf=6, is_code=True, step=11, tree=14),
}
_SUMS = Cost(160, 60)  # more for an ensemble's code, and for each of its scores' time
_FLOAT_SUMS = Cost(900, 260)  # more again for a regressor's, and for each of its trees' time


class _Series(NamedTuple):
    """Models that grow with a length, from 1 to `longest`."""

    longest: int
    model: Callable[[int], ir.Model]
    scores: Callable[[int], Array]  # of the validation rows


@dataclass
class TreeShapes:
    scores: Scores
    budget: ChipBudget
    columns: Array  # those that the trees may test

    @cached_property
    def _stump(self) -> ir.Model:
        return self._one_tree(1, self._all, self._all[:0]).model(1)

    def smallest(self) -> Fitted:
        """A tree of one split, as code."""
        return self._measure(self._stump, "branches")

    def smallest_surely_fits(self) -> bool:
        return self.budget.share(self._estimate(self._stump, "branches")) < 0.5

    def explore(self, folds: list[Fold], with_ensembles: bool, progress: Progress) -> list[Trial]:
        recipes: list[tuple[str, str, Callable]] = [
            (ONE_TREE, name, partial(self._one_tree, self._depth(name))) for name in _ENCODINGS
        ]
        if with_ensembles:
            recipes += self._ensembles()
        trials, held = [], np.concatenate([rows for _, rows in folds])
        for done, (shape, backend, grow) in enumerate(recipes, 1):
            series = [grow(*fold) for fold in folds]
            for length in _lengths(series[0].longest):
                cost = self._typical_cost(series[0].model(length), backend)
                if self.budget.share(cost) > 4:
                    break
                found = np.concatenate([one.scores(min(length, one.longest)) for one in series])
                errors = self.scores.errors(found, held)
                loss = float(np.average(errors, weights=self.scores.data.weight[held]))
                is_limited = self.budget.share(cost) > 0.75
                finish = partial(self._finish, grow, backend, length, is_limited)
                trials.append(Trial(shape, cost, errors, loss, finish, self.columns))
            progress(done / len(recipes))
        return trials

    def _finish(
        self, grow: Callable, backend: str, length: int, is_limited: bool, progress: Progress
    ) -> Fitted | None:
        """Grow it on all the rows. If the budget limited its length, take the longest that fits."""
        series, best = grow(self._all, self._all[:0]), None
        low, high = 0, series.longest if is_limited else min(length, series.longest)
        for attempt in range(_MOST_MEASUREMENTS):
            if low >= high:
                break
            length = min(max(length, low + 1), high)
            fitted = self._measure(series.model(length), backend)
            if (taken := self.budget.share(fitted.cost)) <= 1:
                best, low = fitted, length
            else:
                high = length - 1
            if 0.97 < taken <= 1:
                break
            length = int(length / max(taken, 0.5) * (0.99 if best else 0.95**attempt))
        return best

    @cached_property
    def _all(self) -> Array:
        return np.arange(len(self.scores.target))

    @cached_property
    def _factors(self) -> Cost:
        return self.budget.on_this_chip(Cost(1, 1))

    @cached_property
    def _room(self) -> Cost:
        """What the budget leaves for the trees."""
        taken = self.budget.feature_cost(self.columns)
        return Cost(self.budget.flash - taken.flash, self.budget.instructions - taken.instructions)

    def _depth(self, backend: str) -> int:
        encoding = _ENCODINGS[backend]
        steps = self._room.instructions / self._factors.instructions / _TYPICAL - encoding.tree
        return int(np.clip(steps / encoding.step, 1, _DEEPEST))

    def _ensembles(self) -> Iterator[tuple[str, str, Callable]]:
        """For each depth, as many trees as there is time for, with the leaves that will fit."""
        shape = VOTING if self.scores.width > 1 else BOOSTED
        for depth in _ENSEMBLE_DEPTHS[shape]:
            plans = []
            for backend, encoding in _ENCODINGS.items():
                steps = (encoding.tree + depth * encoding.step) * self._factors.instructions
                splits = self._room.flash / _TYPICAL / self._split_bytes(encoding)
                count = min(self._room.instructions / _TYPICAL / steps, splits / 1.5**depth)
                count = int(min(count, _MOST_TREES))
                plans.append((count, backend, int(splits / max(count, 1))))
            count, backend, splits = max(plans)
            if count > 2:
                grow = self._voting_trees if shape == VOTING else self._boosted_trees
                yield shape, backend, partial(grow, depth, splits, count)

    def _learner(self, target: EncodedTarget) -> Learner:
        """CART, on a table of just the columns that the trees may test."""
        data = self.scores.data
        if len(self.columns) < len(data.inputs):
            every = np.split(data.ranked.levels, data.ranked.first_level[1:-1])
            levels = [every[column] for column in self.columns]
            first = offsets([len(own) for own in levels])
            ranked = RankedTable(data.ranked.codes[self.columns], first, np.concatenate(levels))
            data = replace(data, inputs=tuple(data.inputs[c] for c in self.columns), ranked=ranked)
        cart = CARTRegressor if target.classes is None else CARTClassifier
        return cart(max_surrogates=0, min_samples_leaf=1)._learner(replace(data, target=target))

    def _to_ir(self, learner: Learner, tree: TrainingTree, leaves: Array) -> ir.Tree:
        """Only the counts of rows are kept, as the other statistics are of residuals or weights."""
        made = renumber_tree(learner.to_ir(tree), self.columns)
        assert made.statistics
        statistics = ir.Statistics(made.statistics.rows)
        return structs.replace(made, values=leaves.reshape(len(leaves), -1), statistics=statistics)

    def _grow(self, learner: Learner, root: Frontier, depth: int) -> tuple[TrainingTree, Array]:
        """A tree, and each node's place in the order in which its splits are worth keeping."""
        tree = build_tree(root, learner.splitter, SizeLimits(depth, 2, 1), lambda done: None)
        worth = PruningPath(tree, learner.loss).collapse_alpha
        places = np.argsort(np.argsort(np.where(tree.is_split, -worth, np.inf), kind="stable"))
        return tree, places

    def _one_tree(self, depth: int, rows: Array, held: Array) -> _Series:
        """Its length is its number of splits."""
        learner = self._learner(replace(self.scores.data.target, values=self._values))
        tree, places = self._grow(learner, Frontier.root(learner.data, rows), depth)
        base = 0.0 if self.scores.classifies else round(tree.totals[0, MEAN] / _UNIT) * _UNIT

        def leaves(pruned: TrainingTree) -> Array:
            values = learner.loss.values(pruned.totals)
            return np.rint(values * _CERTAIN if self.scores.classifies else (values - base) / _UNIT)

        def model(length: int) -> ir.Model:
            pruned = tree.pruned(places < length)
            trees = [self._to_ir(learner, pruned, leaves(pruned))]
            if not self.scores.classifies:
                return self.scores.summing_model(ONE_TREE, trees, [base], _UNIT)
            return self.scores.voting_model(ONE_TREE, trees)

        def scores(length: int) -> Array:
            pruned = tree.pruned(places < length)
            found = leaves(pruned)[_reached(pruned, learner.data)[held]]
            return found if self.scores.classifies else base + found * _UNIT

        return _Series(max(int(tree.is_split.sum()), 1), model, scores)

    @property
    def _values(self) -> Array:
        return self.scores.data.target.values if self.scores.classifies else self.scores.target

    def _boosted_trees(
        self, depth: int, splits: int, count: int, rows: Array, held: Array
    ) -> _Series:
        """Newton boosting, in which each tree is fitted to what the rounded ones leave."""
        target, weight = self.scores.target, self.scores.data.weight
        learner, rate = self._learner(EncodedTarget("", target)), min(max(10 / count, 0.15), 0.9)
        mean = np.average(target[rows], weights=weight[rows])
        if self.scores.classifies:
            mean = math.log((mean + 1e-6) / (1 - mean + 1e-6))
        base = round(mean / _UNIT) * _UNIT
        sums, trees, history = np.full(len(target), base), [], []
        for _ in range(count):
            fitted, curvature = sums, np.ones(len(sums))
            if self.scores.classifies:
                fitted = expit(sums)
                curvature = np.maximum(fitted * (1 - fitted), 0.02)
            data = replace(learner.data, target=EncodedTarget("", (target - fitted) / curvature))
            root = Frontier.root(data, rows, weight * curvature / curvature[rows].mean())
            tree, places = self._grow(learner, root, depth)
            tree = tree.pruned(places < splits)
            size = tree.totals[:, 0]  # a leaf of few rows is shrunk
            leaves = np.rint(
                np.clip(rate * tree.totals[:, MEAN] * size / (size + 3), -2, 2) / _UNIT
            )
            sums = sums + _UNIT * leaves[_reached(tree, data)]
            trees.append(self._to_ir(learner, tree, leaves))
            history.append(sums[held, None])
        model = lambda length: self.scores.summing_model(BOOSTED, trees[:length], [base], _UNIT)  # noqa: E731
        return _Series(count, model, lambda length: history[length - 1])

    def _voting_trees(
        self, depth: int, splits: int, count: int, rows: Array, held: Array
    ) -> _Series:
        """Breiman's arc-x4 (1998): equal votes, with more weight on rows that were often wrong."""
        data = self.scores.data
        learner, one_hot = self._learner(data.target), np.eye(self.scores.width)
        mistakes, trees, answers = np.zeros(len(data.weight)), [], []
        for _ in range(count):
            emphasis = 1 + mistakes**4
            root = Frontier.root(learner.data, rows, data.weight * emphasis / emphasis[rows].mean())
            tree, places = self._grow(learner, root, depth)
            tree = tree.pruned(places < splits)
            classes = tree.totals.argmax(1)
            found = classes[_reached(tree, learner.data)]
            mistakes += found != data.target.values
            trees.append(self._to_ir(learner, tree, one_hot[classes]))
            answers.append(found[held])
        return _Series(
            count,
            lambda length: self.scores.voting_model(VOTING, trees[:length]),
            lambda length: one_hot[np.array(answers[:length])].sum(0),
        )

    def _measure(self, model: ir.Model, backend: str) -> Fitted:
        return self.budget.measure(model, backend, self._estimate(model, backend))

    def _typical_cost(self, model: ir.Model, backend: str) -> Cost:
        return self._estimate(model, backend, 1.0 if self.budget.missing_tool else _TYPICAL)

    def _split_bytes(self, encoding: _Encoding) -> float:
        factor = self._factors.flash if encoding.is_code else 1
        return factor * (encoding.edge + encoding.leaf + self.budget.dtype.itemsize)

    def _estimate(self, model: ir.Model, backend: str, factor: float = 1.0) -> Cost:
        encoding, budget = _ENCODINGS[backend], self.budget
        code, edges, steps = float(encoding.code), 0, 0.0
        for tree in model.trees:
            # Each category that a split names lies between two cuts.
            own = np.zeros(tree.node_count)
            own[~tree.is_leaf] = np.diff(tree.first_cut) * (1 + tree.match)
            path = np.ceil(np.log2(1 + own)) if not encoding.is_code else own.copy()
            for node, parent in enumerate(tree.parent[1:].tolist(), 1):
                path[node] += path[parent]
            edges += own.sum() + 1
            steps += encoding.tree + encoding.step * path.max() * (1 + (budget.dtype.itemsize > 4))
        data = edges * self._split_bytes(encoding)
        if len(model.trees) > 1:
            code, steps = code + _SUMS.flash, steps + _SUMS.instructions * model.score_count
        if not self.scores.classifies:
            data += 4 * edges
            if len(model.trees) > 1:
                code += _FLOAT_SUMS.flash
                steps += _FLOAT_SUMS.instructions * len(model.trees)
        features = budget.feature_cost(model.tree_features())
        return Cost(
            features.flash + factor * (code * self._factors.flash + data),
            features.instructions + factor * steps * self._factors.instructions,
        )


def _lengths(longest: int) -> Sequence[int]:
    """From 1 to `longest`, each about a fifth more than the last."""
    count = 2 + int(math.log(longest) / math.log(1.2))
    return np.unique(np.geomspace(1, longest, count).round().astype(int)).tolist()


def _reached(tree: TrainingTree, data: TrainingSet) -> Array:
    """Each row's leaf."""
    reached = np.zeros(len(data.weight), int)
    for level, frontier in tree.descend(Frontier.root(data, np.arange(len(reached)))):
        reached[frontier.row] = level.start + frontier.node
    return reached
