"""Boosted rules as a shape of compact model: finding their size and ridge, and finishing them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, softmax

from treec import ir
from treec.fit.folds import Fold
from treec.fit.trees.compact import kernels
from treec.fit.trees.compact.budget import ChipBudget, Fitted, Trial
from treec.fit.trees.compact.conditions import MOST_CUTS, Conditions, make_conditions
from treec.fit.trees.compact.rule_costs import RuleCosts
from treec.fit.trees.compact.rule_growth import Rule, RuleSet
from treec.fit.trees.compact.scores import Scores
from treec.fit.trees.growth.builder import Progress
from treec.ir import Array

SHAPE = "boosted rules"
_SMALL_FLASH = 2048  # below this, shorter conditions are worth more than finer cuts
_COOLING, _WARMING = 0.8, 1.15  # the steps of the price, down to grow and up to prune
_OVERSHOOT = 1.25  # growing this far and pruning back replaces the weakest rules
_LEAST_PRICE = 2e-3  # of the loss of one typical row; a rule that gains less is not worth having
_FIRST_RIDGE = {kernels.SQUARED: 0.5, kernels.LOGISTIC: 0.03, kernels.SOFTMAX: 0.03}
_PATIENCE, _PROGRESS = 6, 0.997  # growth ends when so many sizes have not cut the loss to this part
_VOTE_BITS, _LARGEST_VOTES = range(2, 7), {1: 127, 2: 1023}  # the latter by a vote's bytes
_MOST_MEASUREMENTS = 8


@dataclass
class RuleShape:
    scores: Scores
    budget: ChipBudget
    seed: int

    @cached_property
    def _conditions(self) -> Conditions:
        most_cuts = MOST_CUTS // 2 if self.budget.flash < _SMALL_FLASH else MOST_CUTS
        return make_conditions(self.scores.data, self.budget.dtype, most_cuts)

    def explore(
        self, folds: list[Fold], shares: Sequence[float], progress: Progress
    ) -> list[Trial]:
        """Grow rules on each fold's training rows, through these shares of the budget."""
        if not len(self._conditions):
            return []
        sets, trials = [self._start(rows) for rows, _ in folds], list[Trial]()
        self._calibrate(sets)
        for share in shares:
            if sets[0].costs.share(more=1) > share:
                continue
            for rules in sets:
                rules.costs.plan_for(share)
                _grow(rules, share)
            errors, loss = self._choose_ridge(sets, folds)
            if sets[0].costs.count:
                cost = max((rules.costs.estimate() for rules in sets), key=self.budget.share)
                finish = partial(self._finish, share, sets[0].ridge, sets[0].costs)
                trials.append(Trial(SHAPE, cost, errors, loss, finish))
            progress(share / shares[-1])
            losses = [trial.loss for trial in trials]
            if len(losses) > _PATIENCE and min(losses[-_PATIENCE:]) >= _PROGRESS * min(
                losses[:-_PATIENCE]
            ):
                break
        self.columns = np.unique(
            [self._conditions.ranges.column[r.condition] for r in sets[0].rules()]
        )
        return trials

    def _start(self, rows: Array) -> RuleSet:
        scores, count = self.scores, len(self.scores.target)
        loss = kernels.SOFTMAX if scores.width > 1 else int(scores.classifies)
        start = np.full((count, scores.width), float(scores.classifies))
        derivatives = np.zeros((count, 2 * scores.width), np.float32)
        fit = kernels.Fit(loss, scores.target, scores.data.weight, start, derivatives)
        costs = RuleCosts(self._conditions, self.budget, scores.width, scores.classifies)
        rules = RuleSet(self._conditions, fit, rows.astype(np.uint32), costs, self.seed)
        rules.ridge = _FIRST_RIDGE[loss]
        for _ in range(10):  # fit the base scores
            rules.sweep()
        return rules

    def _calibrate(self, sets: list[RuleSet]) -> None:
        """Measure a few rules, to learn the size and speed of their code."""
        if self.budget.missing_tool:
            return
        sample = self._start(sets[0].rows[:: 1 + len(sets[0].rows) // 2000])
        sample.costs.plan_for(0.5)
        _grow(sample, sample.costs.share(more=40))
        if sample.costs.count and (fitted := self._measure(sample, _round_votes(sample))):
            sample.costs.learn(fitted.cost)
            for rules in sets:
                rules.costs.copy_code(sample.costs)

    def _choose_ridge(self, sets: list[RuleSet], folds: list[Fold]) -> tuple[Array, float]:
        """Double the ridge for as long as that helps. A larger model wants a larger one."""

        def validate(factor: float) -> tuple[Array, float]:
            for rules in sets:
                rules.ridge *= factor
                rules.sweep()
                rules.sweep()
            found = [rules.scores(held) for rules, (_, held) in zip(sets, folds, strict=True)]
            return self._judge(np.concatenate(found), np.concatenate([held for _, held in folds]))

        best = validate(1)
        while (stronger := validate(2))[1] < 0.9995 * best[1]:
            best = stronger
        for rules in sets:
            rules.ridge /= 2
            rules.sweep()
        return best

    def _judge(self, found: Array, rows: Array) -> tuple[Array, float]:
        """Each row's error, and the mean squared error of the values or the probabilities."""
        errors, target = self.scores.errors(found, rows), self.scores.target[rows]
        losses = errors
        if self.scores.width > 1:
            losses = ((softmax(found, 1) - (target[:, None] == range(found.shape[1]))) ** 2).sum(1)
        elif self.scores.classifies:
            losses = (expit(found[:, 0]) - target) ** 2
        return errors, float(np.average(losses, weights=self.scores.data.weight[rows]))

    def _finish(
        self, share: float, ridge: float, known: RuleCosts, progress: Progress
    ) -> Fitted | None:
        """Fit on all the rows, round the votes, and trim the rules until their C fits."""
        rules = self._start(np.arange(len(self.scores.target)))
        rules.ridge = ridge
        rules.costs.copy_code(known)
        rules.costs.plan_for(share)
        rounds = 4 if known.count < 1000 else 2 if share * self.budget.flash < 8192 else 1
        for done in range(rounds):
            _grow(rules, _OVERSHOOT * share)
            _prune(rules, share)
            progress((done + 1) / (rounds + 1))
        if not rules.costs.count:
            return None
        unit = _round_votes(rules)
        for attempt in range(_MOST_MEASUREMENTS):
            if attempt < 2:  # new rules make up for rounding, and fill any room that is left
                _grow(rules, share)
            _prune(rules, share if attempt < 3 else share * 0.98 ** (attempt - 2))
            rules.sweep()
            if (fitted := self._measure(rules, unit)) is None:
                return None
            taken = self.budget.share(fitted.cost)
            if taken <= 1 and (attempt or share < 1 or taken > 0.99):
                return fitted
            rules.costs.correct(fitted.cost)
        return None

    def _measure(self, rules: RuleSet, unit: float) -> Fitted | None:
        weight = self.scores.data.weight
        sizes = {rule: weight[rows].sum() for rule, rows in rules.walk(rules.rows)}
        sizes[rules.top], trees = weight[rules.rows].sum(), []
        paths = [[rule] for rule in reversed(rules.top.children)]
        while paths:
            path = paths.pop()
            paths += [[*path, child] for child in reversed(path[-1].children)]
            if vote := round(path[-1].vote / unit):
                reached = np.array([sizes[rule] for rule in (rules.top, *path)])
                trees.append(self._as_tree(path, vote, reached))
        if not trees:
            return None
        model = self.scores.model(SHAPE, trees, [base.vote for base in rules.bases], unit)
        return self.budget.measure(model, "tables", rules.costs.estimate())

    def _as_tree(self, path: list[Rule], vote: int, reached: Array) -> ir.Tree:
        """Node 2i tests condition i, and leads to 2i + 2 if that holds, or else to a leaf of 0."""
        count = 2 * len(path) + 1
        tests: list[list[ir.Test]] = [[] for _ in range(count)]
        for node, rule in zip(range(0, count, 2), path, strict=False):
            ways = (node + 1, node + 2) if rule.negated else (node + 2, node + 1)
            tests[node].append(self._conditions.test(rule.condition, *ways))
        rows, values = np.zeros((2, count))
        rows[0::2], rows[1::2] = reached, np.maximum(-np.diff(reached), 0)
        values[0::2] = vote * reached[-1] / np.maximum(reached, 1e-300)
        values[-1] = vote
        parent = np.append(-1, np.arange(count - 1) // 2 * 2)
        fields = {"first_score": path[-1].score, "statistics": ir.Statistics(rows)}
        return ir.tree_from_tests(parent, tests, values, **fields)


def _grow(rules: RuleSet, share: float) -> None:
    """Lower the price until the rules fill this share of the budget, or no more are worth much."""
    fit, costs = rules.fit, rules.costs
    while costs.share(more=2) <= share:
        least = _LEAST_PRICE * fit.weight[rules.rows].mean()
        if fit.loss == kernels.SQUARED:
            least *= np.mean((fit.scores[rules.rows, 0] - fit.target[rules.rows]) ** 2) + 1e-6
        if rules.price < least:
            break
        if math.isinf(rules.price):  # no rule gains more than the whole loss
            rules.price = fit.weight[rules.rows].sum() * math.log(fit.scores.shape[1] + 2)
        promise = max(rule.promise for rule in (rules.top, *rules.rules()))
        rules.price = _COOLING * max(min(rules.price, promise), rules.price / 4)
        rules.sweep(grow_to=share, prune_to=0)


def _prune(rules: RuleSet, share: float) -> None:
    """Raise the price until the rules fit this share of the budget."""
    rules.sweep()
    while rules.costs.count and rules.costs.share() > share:
        rules.price *= _WARMING
        rules.sweep(prune_to=share)


def _round_votes(rules: RuleSet) -> float:
    """Confine the votes to a few levels, and return the power of two that they are multiples of.

    Each vote is rounded in turn, and those that follow it are refitted first.
    """
    costs, found = rules.costs, rules.rules()
    votes, curvatures = np.array([(rule.vote, rule.curvature) for rule in found]).T
    byte_price = rules.price * costs.byte_cost
    choices = []
    for bits in _VOTE_BITS:
        centres = _cluster(votes, curvatures**0.7, 1 << bits)
        for size, largest in _LARGEST_VOTES.items():
            least = max(np.abs(centres).max() / largest, abs(rules.bases[0].vote) / 2**22, 1e-9)
            unit = 2.0 ** math.ceil(math.log2(least))
            levels = unit * np.unique(np.rint(centres / unit))
            # Refitting makes up for about two thirds of the loss that rounding adds.
            lost = curvatures @ ((votes[:, None] - levels) ** 2).min(1) / 6
            price = byte_price * (len(votes) * bits / 8 + (size << bits))
            choices.append((lost + price, bits, size, unit, levels))
    _, costs.vote_bits, costs.vote_bytes, unit, rules.levels = min(choices, key=lambda c: c[:3])
    rules.sweep()
    return unit


def _cluster(values: Array, weights: Array, count: int) -> Array:
    """Lloyd's algorithm, from centres that are closer together near zero, as votes are."""
    roots = np.sign(values) * np.sqrt(np.abs(values))
    centres = np.linspace(roots.min(), roots.max(), 2 * count + 1)[1::2]
    centres *= np.abs(centres)
    for _ in range(30):
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, values)
        totals = np.bincount(nearest, weights, count)
        sums = np.bincount(nearest, weights * values, count)
        centres = np.sort(np.divide(sums, totals, out=centres, where=totals > 0))
    return centres
