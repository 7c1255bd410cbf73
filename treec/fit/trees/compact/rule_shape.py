"""Boosted rules as a shape of compact model: trying sizes on validation rows, and finishing one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from treec.fit.folds import Fold
from treec.fit.trees.compact.budget import ChipBudget, Cost, Fitted, Trial
from treec.fit.trees.compact.conditions import MOST_CUTS, Conditions, make_conditions
from treec.fit.trees.compact.rule_costs import Encoding, RuleCosts
from treec.fit.trees.compact.rule_export import as_trees, round_votes
from treec.fit.trees.compact.rule_growth import RuleSet
from treec.fit.trees.compact.scores import Judgement, Scores
from treec.fit.trees.growth.builder import Progress, sub_progress
from treec.ir import Array

RULES, STUMPS = "boosted rules", "boosted stumps"
_FIRST_FLASH = 128  # where growth starts
_SMALL_FLASH = 2048  # below this, shorter conditions are worth more than finer cuts
_FEWEST_CUTS, _ROWS_PER_CUT = 63, 60
_MOST_STUMPS = 800  # more than any table has use for
_OVERSHOOT = 1.25  # growing this far and pruning back replaces the weakest rules
_PATIENCE, _PROGRESS = 6, 0.997  # growth ends when so many sizes have not cut the loss to this part
_SAMPLE_ROWS, _SAMPLE_RULES = 2000, 40  # of the model whose measurement shows what code takes
_TIME_BOUND = 0.7  # of the rules that there is flash for
_ROOM_BESIDE_FEATURES = Cost(0.6, 0.3)  # roughly, as parts of the limits
_MOST_MEASUREMENTS = 8


class _Size(NamedTuple):
    share: float  # of the budget
    most_rules: float = math.inf


@dataclass
class RuleShape:
    scores: Scores
    budget: ChipBudget
    seed: int

    def explore(
        self, folds: list[Fold], shares: Sequence[float], with_stumps: bool, progress: Progress
    ) -> list[Trial]:
        """Grow rules on each fold's training rows, up to each of these shares of the budget."""
        if not len(self._conditions):
            return []
        if self.budget.features:  # each budget needs its own choice of them
            paths = [[_Size(s, 24), _Size(s, 80), _Size(s)] for s in shares]
        else:  # one path of growth serves every budget
            first = min(math.floor(2 * math.log2(_FIRST_FLASH / self.budget.flash)), -6)
            steps = range(first, round(2 * math.log2(max(shares))) + 1)
            paths = [[_Size(2 ** (step / 2)) for step in steps]]
        runs = [(s, path) for s in ([STUMPS, RULES] if with_stumps else [RULES]) for path in paths]
        trials = []
        for done, (shape, path) in enumerate(runs):
            found = self._follow(shape, path, folds, sub_progress(progress, done, len(runs)))
            trials += found[-1:] if self.budget.features else found
        return trials

    @property
    def is_time_bound(self) -> bool:
        """Whether there is time for far fewer rules in a table than there is flash for."""
        table, room = Encoding.estimate("tables", self.budget, self.scores), self._room
        return table.most_rules(room) < _TIME_BOUND * table.most_rules(Cost(room.flash, math.inf))

    @property
    def _room(self) -> Cost:
        parts = _ROOM_BESIDE_FEATURES if self.budget.features else 1
        return Cost(*np.multiply((self.budget.flash, self.budget.instructions), parts))

    @cached_property
    def _conditions(self) -> Conditions:
        most = MOST_CUTS // 2 if self.budget.flash < _SMALL_FLASH else MOST_CUTS
        count = min(max(len(self.scores.target) // _ROWS_PER_CUT, _FEWEST_CUTS), most)
        return make_conditions(self.scores.data, self.budget.dtype, count)

    @cached_property
    def _encoding(self) -> Encoding:
        """The one that fits more rules, with its costs learnt from a few that are measured."""
        names = ["tables", "branches"] if self.is_time_bound else ["tables"]
        estimates = [Encoding.estimate(name, self.budget, self.scores) for name in names]
        encoding = max(estimates, key=lambda one: one.most_rules(self._room))
        if self.budget.missing_tool:
            return encoding
        alone, count = replace(self.budget, features=None), len(self.scores.target)
        rows = np.arange(0, count, 1 + count // _SAMPLE_ROWS)
        sample = self._start(RULES, rows, alone, encoding)
        sample.grow(sample.costs.share(more=_SAMPLE_RULES))
        if sample.costs.count and (fitted := self._measure(sample, alone, round_votes(sample))):
            sample.costs.learn(fitted.cost)
        return sample.costs.encoding

    def _start(self, shape: str, rows: Array, budget: ChipBudget, encoding: Encoding) -> RuleSet:
        costs = RuleCosts(self._conditions, budget, self.scores.width, encoding, shape == RULES)
        return RuleSet(self._conditions, self.scores, rows, costs, self.seed)

    def _follow(
        self, shape: str, sizes: list[_Size], folds: list[Fold], progress: Progress
    ) -> list[Trial]:
        """A trial for each size in turn, until more rules no longer help."""
        sets = [self._start(shape, rows, self.budget, self._encoding) for rows, _ in folds]
        trials, first = list[Trial](), sets[0]
        for done, size in enumerate(sizes, 1):
            for rules in sets:
                rules.costs.plan_for(*size)
                rules.grow(size.share)
            progress(2 ** ((done - len(sizes)) / 2))
            if not first.costs.count:
                continue
            errors, loss, sharpness = self._choose_ridge(sets, folds)
            cost = max((rules.costs.estimate() for rules in sets), key=self.budget.share)
            finish = partial(self._finish, shape, size, first.ridge, sharpness, first.costs.count)
            columns = self._conditions.ranges.column[[rule.condition for rule in first.rules()]]
            trials.append(Trial(shape, cost, errors, loss, finish, np.unique(columns), size.share))
            losses = [trial.loss for trial in trials]
            has_stalled = min(losses) >= _PROGRESS * min(losses[:-_PATIENCE], default=math.inf)
            if has_stalled or (shape == STUMPS and first.costs.count > _MOST_STUMPS):
                break
        return trials

    def _choose_ridge(self, sets: list[RuleSet], folds: list[Fold]) -> Judgement:
        """Double the ridge for as long as that helps. A larger model wants a larger one."""

        def validate(factor: float) -> Judgement:
            for rules in sets:
                rules.ridge *= factor
                rules.sweep()
                rules.sweep()
            found = [rules.scores(held) for rules, (_, held) in zip(sets, folds, strict=True)]
            return self.scores.judge(np.vstack(found), np.concatenate([held for _, held in folds]))

        best = validate(1)
        while (stronger := validate(2)).loss < 0.9995 * best.loss:
            best = stronger
        for rules in sets:
            rules.ridge /= 2
            rules.sweep()
        return best

    def _finish(
        self,
        shape: str,
        size: _Size,
        ridge: float,
        sharpness: float,
        count: int,
        progress: Progress,
    ) -> Fitted | None:
        """Fit about `count` rules on all the rows, round the votes, and trim until the C fits."""
        budget, share = self.budget, min(size.share, 1.0)
        rules = self._start(shape, np.arange(len(self.scores.target)), budget, self._encoding)
        rules.ridge = ridge
        rules.costs.plan_for(share, size.most_rules)
        rounds = 4 if count < 1000 else 2 if count < 3000 else 1  # many rules gain less from them
        for done in range(1, rounds + 1):
            rules.grow(_OVERSHOOT * share)
            rules.prune(share)
            progress(done / (rounds + 1))
        if not rules.costs.count:
            return None
        unit = round_votes(rules)
        for attempt in range(_MOST_MEASUREMENTS):
            if attempt < 2:  # new rules make up for rounding, and fill any room that is left
                rules.grow(share)
            rules.prune(share * 0.99 ** max(attempt - 1, 0) ** 2)
            if (fitted := self._measure(rules, budget, unit, sharpness)) is None:
                return None
            taken = budget.share(fitted.cost)
            if taken <= 1 and (attempt or taken > rules.costs.share() - 0.01):
                return fitted
            rules.costs.correct(fitted.cost)
        return None

    def _measure(
        self, rules: RuleSet, budget: ChipBudget, unit: float, sharpness: float = 1.0
    ) -> Fitted | None:
        if not (trees := as_trees(rules, unit)):
            return None
        shape, bases = RULES if rules.costs.is_nested else STUMPS, [b.vote for b in rules.bases]
        model = self.scores.summing_model(shape, trees, bases, unit, sharpness)
        return budget.measure(model, rules.costs.encoding.backend, rules.costs.estimate())
