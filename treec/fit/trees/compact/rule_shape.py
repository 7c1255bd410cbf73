"""Boosted rules as a shape of compact model: trying sizes on validation rows, and finishing one."""

import math
from collections.abc import Iterator, Sequence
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

RULE_SHAPES = RULES, STUMPS, AVERAGED = "boosted rules", "boosted stumps", "averaged rules"
_FIRST_FLASH = 128  # where growth starts
_SMALL_FLASH = 2048  # below this, shorter conditions are worth more than finer cuts
_FEWEST_CUTS, _ROWS_PER_CUT = 63, 60
_FEWEST_TO_STALL = 100  # with fewer rules, a pause in progress may be chance
_MOST_STUMPS = 800  # more than any table has use for
_OVERSHOOT = 1.25  # growing this far and pruning back replaces the weakest rules
_OVERFITTED = 0.7  # a training loss below this part of the validation loss
_PATIENCE, _PROGRESS = 3, 0.985  # growth ends when so many sizes have not cut the loss to this part
_SAMPLE_ROWS, _SAMPLE_RULES = 2000, 40  # of the model whose measurement shows what code takes
_TIME_BOUND = 0.7  # of the rules that there is flash for
_ROOM_BESIDE_FEATURES = Cost(0.6, 0.3)  # roughly, as parts of the limits
_MOST_AVERAGED, _MEMBER_ROWS = 16, 0.9  # sets of rules, and the part of the rows that each sees
_MOST_MEASUREMENTS = 8


class _Size(NamedTuple):
    share: float  # of the budget
    most_rules: float = math.inf


class _Recipe(NamedTuple):
    shape: str
    size: _Size
    ridge: float
    rounds: int = 0  # of growing too far and pruning back
    members: int = 1  # how many sets of rules are averaged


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
        unit = sample.costs.count and round_votes([sample])
        if unit and (fitted := self._measure(RULES, [sample], alone, unit)):
            sample.costs.learn(fitted.cost)
        return sample.costs.encoding

    def _start(self, shape: str, rows: Array, budget: ChipBudget, encoding: Encoding) -> RuleSet:
        costs = RuleCosts(self._conditions, budget, self.scores.width, encoding, shape == RULES)
        return RuleSet(self._conditions, self.scores, rows, costs, self.seed)

    def _follow(
        self, shape: str, sizes: list[_Size], folds: list[Fold], progress: Progress
    ) -> list[Trial]:
        """A trial for each size in turn. Once more rules no longer help, averaging takes over."""
        sets = [self._start(shape, rows, self.budget, self._encoding) for rows, _ in folds]
        trials, recipes, first = list[Trial](), list[_Recipe](), sets[0]
        for done, size in enumerate(sizes, 1):
            for rules in sets:
                rules.costs.plan_for(*size)
                rules.grow(size.share)
            progress(2 ** ((done - len(sizes)) / 2))
            if not first.costs.count:
                continue
            judgement = self._choose_ridge(sets, folds)
            # That ridge also makes up for rules which were chosen under a weaker one.
            ridge = first.ridge / (2 if self.scores.classifies else 1)
            recipes.append(_Recipe(shape, size, ridge, self._rounds(first, judgement)))
            trials.append(self._trial(recipes[-1], sets, judgement))
            losses = [trial.loss for trial in trials]
            has_stalled = min(losses) >= _PROGRESS * min(losses[:-_PATIENCE], default=math.inf)
            has_stalled &= (
                first.costs.count >= _FEWEST_TO_STALL or size.share > 2 * first.costs.share()
            )
            if has_stalled or (shape == STUMPS and first.costs.count > _MOST_STUMPS):
                break
        if trials and shape == RULES and not self.budget.features:
            best = recipes[np.argmin([trial.loss for trial in trials])]
            trials += self._average(best, sizes[-1].share, folds)
        return trials

    def _rounds(self, rules: RuleSet, judgement: Judgement) -> int:
        """A closer fit to the training rows helps only a model that does not overfit them yet."""
        if self.budget.features:  # but there it also replaces the weakest features
            return 4
        rows = rules.rows[:: 1 + len(rules.rows) // _SAMPLE_ROWS]
        if self.scores.judge(rules.scores(rows), rows).loss < _OVERFITTED * judgement.loss:
            return 0
        return 4 if rules.costs.count < 1000 else 2

    def _average(self, best: _Recipe, largest: float, folds: list[Fold]) -> Iterator[Trial]:
        """Trials of the mean of 2, 4, 8... sets of rules, each about as large as the best one."""
        share = 2.0 ** math.floor(math.log2(best.size.share))
        count = int(min(largest / share, _MOST_AVERAGED))
        if count < 2:
            return
        whole = _Recipe(AVERAGED, _Size(count * share), best.ridge / 2, members=count)
        sums, held = 0, np.concatenate([rows for _, rows in folds])
        growing = zip(*(self._members(whole, rows) for rows, _ in folds), strict=True)
        for number, sets in enumerate(growing, 1):
            sums += _validation_scores(sets, folds)
            if number > 1 and number.bit_count() == 1 and sets[0].costs.count:
                recipe = whole._replace(size=_Size(number * share), members=number)
                yield self._trial(recipe, sets, self.scores.judge(sums / number, held))

    def _members(self, recipe: _Recipe, rows: Array) -> Iterator[RuleSet]:
        """Sets of rules that share a budget and a table, but see different rows and columns."""
        costs = RuleCosts(self._conditions, self.budget, self.scores.width, self._encoding, True)
        costs.plan_for(recipe.size.share)
        random, share = np.random.default_rng(self.seed), recipe.size.share / recipe.members
        for number in range(1, recipe.members + 1):
            own = np.sort(random.permutation(rows)[: math.ceil(_MEMBER_ROWS * len(rows))])
            rules = RuleSet(self._conditions, self.scores, own, costs, self.seed + number)
            rules.ridge, rules.is_random = recipe.ridge, True
            rules.grow((number - 1 + _OVERSHOOT) * share)
            rules.prune(number * share)
            yield rules

    def _trial(self, recipe: _Recipe, sets: Sequence[RuleSet], judgement: Judgement) -> Trial:
        """`sets` has the rules of each fold."""
        cost = max((rules.costs.estimate() for rules in sets), key=self.budget.share)
        finish = partial(self._finish, recipe, judgement.sharpness)
        columns = self._conditions.ranges.column[[rule.condition for rule in sets[0].rules()]]
        errors, loss, _ = judgement
        return Trial(
            recipe.shape, cost, errors, loss, finish, np.unique(columns), recipe.size.share
        )

    def _choose_ridge(self, sets: list[RuleSet], folds: list[Fold]) -> Judgement:
        """Double the ridge for as long as that helps. A larger model wants a larger one."""

        def validate(factor: float) -> Judgement:
            for rules in sets:
                rules.ridge *= factor
                rules.sweep()
                rules.sweep()
            held = np.concatenate([rows for _, rows in folds])
            return self.scores.judge(_validation_scores(sets, folds), held)

        best = validate(1)
        while (stronger := validate(2)).loss < 0.9995 * best.loss:
            best = stronger
        for rules in sets:
            rules.ridge /= 2
            rules.sweep()
        return best

    def _finish(self, recipe: _Recipe, sharpness: float, progress: Progress) -> Fitted | None:
        """Fit on all the rows, round the votes, and trim until the C fits."""
        share, sets = recipe.size.share, self._fit_all_rows(recipe, progress)
        if not (costs := sets[0].costs).count:
            return None
        unit = round_votes(sets)
        for attempt in range(_MOST_MEASUREMENTS):
            goal = share * 0.99 ** max(attempt - 1, 0) ** 2
            for done, rules in enumerate(sets):
                own_goal = costs.share() + (goal - costs.share()) / (len(sets) - done)
                if attempt < 2:  # new rules make up for rounding, and fill any room that is left
                    rules.grow(own_goal)
                rules.prune(own_goal)
            if (fitted := self._measure(recipe.shape, sets, self.budget, unit, sharpness)) is None:
                return None
            taken = self.budget.share(fitted.cost)
            if taken <= 1 and (attempt or taken > costs.share() - 0.01):
                return fitted
            costs.correct(fitted.cost)
        return None

    def _fit_all_rows(self, recipe: _Recipe, progress: Progress) -> list[RuleSet]:
        rows = np.arange(len(self.scores.target))
        if recipe.shape == AVERAGED:
            return list(self._members(recipe, rows))
        rules = self._start(recipe.shape, rows, self.budget, self._encoding)
        rules.ridge = recipe.ridge
        rules.costs.plan_for(*recipe.size)
        if not self.budget.features:  # those are chosen while there is still room for rules
            rules.grow(recipe.size.share)
        for done in range(1, recipe.rounds + 1):
            rules.grow(_OVERSHOOT * recipe.size.share)
            rules.prune(recipe.size.share)
            progress(done / (recipe.rounds + 1))
        return [rules]

    def _measure(
        self, shape: str, sets: list[RuleSet], budget: ChipBudget, unit: float, sharpness: float = 1
    ) -> Fitted | None:
        """The mean of these sets of rules, as a model."""
        if not (trees := [tree for rules in sets for tree in as_trees(rules, unit)]):
            return None
        bases = np.mean([[base.vote for base in rules.bases] for rules in sets], 0).tolist()
        model = self.scores.summing_model(shape, trees, bases, unit / len(sets), sharpness)
        return budget.measure(model, sets[0].costs.encoding.backend, sets[0].costs.estimate())


def _validation_scores(sets: Sequence[RuleSet], folds: list[Fold]) -> Array:
    return np.vstack([rules.scores(held) for rules, (_, held) in zip(sets, folds, strict=True)])
