"""Boosted rules, nested as in an alternating decision tree (Freund and Mason, 1999).

A rule adds one condition to those of its parent, and where they all hold, it adds its vote to one
score. The rules minimize the loss, plus `ridge / 2` times each squared vote, plus `price` times
their cost. A sweep visits each rule in turn: it refits the vote, removes the rule if it no longer
earns its price, and adds each child that would. So lowering the price grows the model, raising it
prunes, and every vote is refitted many times, as in a regularized greedy forest (Johnson and
Zhang, 2014).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treec.fit.trees.compact import kernels
from treec.fit.trees.compact.conditions import Conditions
from treec.fit.trees.compact.rule_costs import RuleCosts
from treec.fit.trees.compact.scores import Scores
from treec.ir import Array

_NO_CONDITION = -1
_COOLING, _WARMING = 0.8, 1.15  # the steps of the price, down to grow and up to prune
_LEAST_PRICE = 2e-3  # of one row's loss; a rule that gains less is not worth having
_FIRST_RIDGE = {kernels.SQUARED: 0.5, kernels.LOGISTIC: 0.03, kernels.SOFTMAX: 0.03}
_BASE_RIDGE = 1e-3  # keeps the base score of a class that no row has finite
_LONGEST_FIRST_STEP, _LONGEST_STEP = 3.0, 1.0  # of log-odds, over which Newton's method is safe
_NEGLIGIBLE = 1e-3  # a refit that would gain less than this part of the price is skipped
_HOPE = 1.3  # each sweep, a parent's last best gain is raised by this, until it is searched again
_LARGE_PART = 0.1  # a new rule with this much of its anchor's curvature makes that be refitted
_CLEARLY = 4  # a rule whose worth is about so many times its price is not examined closely
_FEW_RULES, _MOST_COLUMNS = 500, 64  # with more rules, each search sees a sample of the columns


@dataclass(slots=True, eq=False)
class Rule:
    condition: int
    negated: bool
    score: int
    vote: float = 0.0
    children: "list[Rule]" = field(default_factory=list)
    curvature: float = 1.0  # of the objective along its vote, when that was last refitted
    promise: float = math.inf  # the best gain for its cost that a new child was last seen to have


class _Anchor(NamedTuple):
    """The nearest rule above that votes for some score, or else that score's base."""

    rule: Rule
    rows: Array


class RuleSet:
    """The rules, and how well they fit the training `rows`."""

    def __init__(
        self, conditions: Conditions, scores: Scores, rows: Array, costs: RuleCosts, seed: int
    ) -> None:
        self.conditions, self.rows, self.costs = conditions, rows.astype(np.uint32), costs
        loss = kernels.LOGISTIC if scores.classifies else kernels.SQUARED
        loss = kernels.SOFTMAX if scores.width > 1 else loss
        start = np.full((len(scores.target), scores.width), float(scores.classifies))
        derivatives = np.zeros((len(start), 2 * scores.width), np.float32)
        self.fit = fit = kernels.Fit(loss, scores.target, scores.data.weight, start, derivatives)
        self.ridge = _FIRST_RIDGE[loss]
        self.price = fit.weight[rows].sum() * math.log(scores.width + 2)  # more than the whole loss
        self.is_random = False  # whether even a few rules search a sample of the columns
        self.levels: Array | None = None  # the only votes allowed, once they are rounded
        self.top = Rule(_NO_CONDITION, False, 0)
        self.bases = [Rule(_NO_CONDITION, False, k) for k in range(fit.scores.shape[1])]
        self._random, self._columns = np.random.default_rng(seed), conditions.bins.T.copy()
        self._ranges = list(zip(*(part.tolist() for part in conditions.ranges[1:]), strict=True))
        bins = int(conditions.bins.max()) + 3
        self._sums = np.empty((_MOST_COLUMNS, bins, 2 * len(self.bases)), np.float32)
        self._step_scale = 1e6 if fit.loss == kernels.SQUARED else 1.0
        self._grow_to, self._prune_to = 0.0, math.inf
        kernels.add_vote(fit, self.rows, 0, 0.0)  # this finds the derivatives
        for _ in range(10):  # and this fits the base scores
            self.sweep()

    def grow(self, share: float) -> None:
        """Lower the price until the rules fill this share of the budget, or it is negligible."""
        while self.costs.share(more=2) <= share and self.price > _LEAST_PRICE * self._row_loss():
            promise = max(rule.promise for rule in (self.top, *self.rules()))
            self.price = _COOLING * min(self.price, max(promise, self.price / 4))
            self.sweep(grow_to=share, prune_to=0)

    def prune(self, share: float) -> None:
        """Raise the price until the rules fit this share of the budget."""
        self.sweep()
        while self.top.children and self.costs.share() > share:
            self.price *= _WARMING
            self.sweep(prune_to=share)
        self.sweep()

    def sweep(self, grow_to: float = 0.0, prune_to: float = math.inf) -> None:
        """Refit every vote. Add and remove rules too, but not past these shares of the budget."""
        self._grow_to, self._prune_to = grow_to, prune_to
        self.costs.reprice()
        for base in self.bases:
            self._refit(base, self.rows)
        self._visit_children(self.top, self.rows, [_Anchor(b, self.rows) for b in self.bases], 0)

    def walk(self, rows: Array, parent: Rule | None = None) -> Iterator[tuple[Rule, Array]]:
        """Each rule before its children, with those of the rows for which it holds."""
        for rule in (parent or self.top).children:
            yield rule, (own := self._holding(rule, rows))
            yield from self.walk(own, rule)

    def rules(self) -> list[Rule]:
        found = [self.top]
        for rule in found:
            found += rule.children
        return found[1:]

    def scores(self, rows: Array) -> Array:
        scores = np.tile([[base.vote] for base in self.bases], len(self.fit.target))
        for rule, own in self.walk(rows):
            scores[rule.score, own] += rule.vote
        return scores[:, rows].T

    def _row_loss(self) -> float:
        """What one typical row adds to the loss, if it is wrong."""
        fit, rows = self.fit, self.rows
        if fit.loss != kernels.SQUARED:
            return float(fit.weight[rows].mean())
        squares = (fit.scores[rows, 0] - fit.target[rows]) ** 2 + 1e-6
        return float(np.mean(fit.weight[rows] * squares))

    def _holding(self, rule: Rule, rows: Array) -> Array:
        column, low, high = self._ranges[rule.condition]
        return kernels.partition(self._columns[column], rows, low, high)[rule.negated]

    def _refit(self, rule: Rule, rows: Array) -> None:
        """One step of Newton's method."""
        is_base = rule.condition == _NO_CONDITION
        ridge, longest = _BASE_RIDGE if is_base else self.ridge, _LONGEST_STEP * self._step_scale
        gradient, curvature = kernels.sum_derivatives(self.fit, rows, rule.score)
        rule.curvature = curvature + ridge
        step = min(max(-(gradient + ridge * rule.vote) / rule.curvature, -longest), longest)
        vote = rule.vote + step
        if self.levels is not None and not is_base:
            vote = float(self.levels[np.abs(self.levels - vote).argmin()])
        elif not is_base and step * step * rule.curvature < _NEGLIGIBLE * self.price:
            return
        if vote != rule.vote:
            kernels.add_vote(self.fit, rows, rule.score, vote - rule.vote)
            rule.vote = vote

    def _visit_children(
        self, parent: Rule, rows: Array, anchors: list[_Anchor], depth: int
    ) -> float:
        """Returns what the children that are left earn beyond their price."""
        surplus = 0.0
        for rule in list(parent.children):
            own = self._holding(rule, rows)
            earned = self._visit(rule, own, anchors, depth + 1)
            if earned < 0 and self.costs.share() > self._prune_to:
                self._remove(parent, rule, own)
            else:
                surplus += max(earned, 0)
        if self._grow_to and len(rows) > 1 and depth < 1 << self.costs.depth_bits:
            parent.promise *= _HOPE
            while parent.promise > self.price and self.costs.share(more=1) <= self._grow_to:
                if (earned := self._add_child(parent, rows, anchors, depth)) <= 0:
                    break
                surplus += earned
        return surplus

    def _visit(self, rule: Rule, rows: Array, anchors: list[_Anchor], depth: int) -> float:
        """Returns what the rule and those below it earn beyond their price."""
        self._refit(rule, rows)
        inner = anchors.copy()
        inner[rule.score] = _Anchor(rule, rows)
        surplus = self._visit_children(rule, rows, inner, depth)
        if rule.children:
            self._refit(rule, rows)
        price = self.price * self.costs.saving(rule.condition)
        anchor = anchors[rule.score].rule
        rough = rule.vote**2 * rule.curvature * max(1 - rule.curvature / anchor.curvature, 0) / 2
        if surplus > price or rough > _CLEARLY * price or not self._may_change:
            return surplus + rough - price
        lost, gradient, curvature = kernels.try_vote(self.fit, rows, rule.score, -rule.vote)
        # Without the rule, refitting its anchor would make up for some of the loss.
        yielding = max(anchor.curvature - rule.curvature + self.ridge, 0) + curvature + self.ridge
        worth = lost - self.ridge * rule.vote**2 / 2 - gradient**2 / (2 * yielding)
        return surplus + worth - price

    @property
    def _may_change(self) -> bool:
        return bool(self._grow_to) or self._prune_to < math.inf

    def _add_child(self, parent: Rule, rows: Array, anchors: list[_Anchor], depth: int) -> float:
        """Add the best child, with any of its own, unless it earns nothing beyond its price."""
        columns, longest = self._sample_columns(), _LONGEST_FIRST_STEP * self._step_scale
        sums = self._sums[: len(columns)]
        kernels.histogram(self.fit, self.conditions.bins, rows, columns, sums)
        yielding = np.array([1 / anchor.rule.curvature for anchor in anchors], np.float32)
        parent.promise, *choice = kernels.best_rule(
            sums,
            columns,
            self.conditions.ranges,
            self.costs.adding,
            yielding,
            self.ridge,
            longest,
        )
        if parent.promise <= self.price:
            return 0.0
        rule = Rule(*choice)
        own, anchor = self._holding(rule, rows), anchors[rule.score]
        gradient, curvature = kernels.sum_derivatives(self.fit, own, rule.score)
        part = curvature / anchor.rule.curvature
        stiffness = curvature * max(1 - part, kernels.LEAST_STIFFNESS) + self.ridge
        rule.vote = -gradient / max(stiffness, abs(gradient) / longest)
        kernels.add_vote(self.fit, own, rule.score, rule.vote)
        parent.children.append(rule)
        self.costs.change(rule.condition, 1)
        if part > _LARGE_PART:
            self._refit(*anchor)
        earned = self._visit(rule, own, anchors, depth + 1)
        if earned <= 0:
            self._remove(parent, rule, own)
            parent.promise = self.price
            if part > _LARGE_PART:
                self._refit(*anchor)
        return earned

    def _sample_columns(self) -> Array:
        count = len(self.costs.columns)
        is_sampled = self.is_random or self.costs.count >= _FEW_RULES
        wanted = math.ceil(1.7 * math.sqrt(count)) if is_sampled else count
        if (wanted := min(wanted, _MOST_COLUMNS)) >= count:
            return self.costs.columns
        return np.sort(self._random.permutation(self.costs.columns)[:wanted])

    def _remove(self, parent: Rule, rule: Rule, rows: Array) -> None:
        for lost, own in ((rule, rows), *self.walk(rows, rule)):
            kernels.add_vote(self.fit, own, lost.score, -lost.vote)
            self.costs.change(lost.condition, -1)
        parent.children.remove(rule)
        parent.promise = max(parent.promise, self.price)
