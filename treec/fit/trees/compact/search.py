"""Trying each shape of compact model on validation rows, and finishing the best."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from treec.costs.budget import BudgetError
from treec.errors import option
from treec.fit.folds import Fold
from treec.fit.trees.compact.budget import ChipBudget, Cost, Fitted, Trial
from treec.fit.trees.compact.rule_shape import AVERAGED, RULE_SHAPES, RULES, STUMPS, RuleShape
from treec.fit.trees.compact.scores import Scores
from treec.fit.trees.compact.tree_shapes import TreeShapes
from treec.fit.trees.growth.builder import Progress
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array

_LARGE_FLASH = 8192  # from here the curve ends at twice the budget, to save time
_FEW_ROWS = 10_000  # from so few, or from a few recordings, stumps may learn best
_AS_GOOD = 1.003  # a larger model whose loss is within this will gain more from all the rows
_AS_GOOD_AVERAGED = 1.01  # and averaging seldom does harm


class Outcome(NamedTuple):
    fitted: Fitted
    curve: pd.DataFrame


def fit_to_budget(
    data: TrainingSet,
    budget: ChipBudget,
    folds: list[Fold],
    seed: int,
    with_larger: bool,
    progress: Progress,
) -> Outcome:
    """The best model within the budget. The curve goes past the budget only `with_larger`."""
    scores = Scores(data)
    least = TreeShapes(scores, budget, _cheapest_columns(data, budget))
    if not least.smallest_surely_fits() and budget.share(cost := least.smallest().cost) > 1:
        raise _too_small(budget, cost)
    shares = _curve_shares(budget, with_larger)
    trials, weight = list[Trial](), np.zeros(0)
    if folds and data.target.class_count != 1:
        weight = data.weight[np.concatenate([held for _, held in folds])]
        rules = RuleShape(scores, budget, seed)
        with_stumps = len(data.weight) < _FEW_ROWS or bool(budget.features)
        trials = rules.explore(folds, shares, with_stumps, _part(progress, 0, 0.6))
        trees = least
        if budget.features and (best := _choose(trials, budget, 1, weight)):
            # Trees cannot weigh the cost of a computed feature, so they get those of the rules.
            trees = TreeShapes(scores, budget, best.columns)
        with_ensembles = rules.is_time_bound and not budget.features
        trials += trees.explore(folds, with_ensembles, _part(progress, 0.6, 0.7))
    candidates, fitted = trials, None
    while fitted is None and (chosen := _choose(candidates, budget, 1, weight)):
        fitted = chosen.finish(_part(progress, 0.7, 1))
        candidates = [trial for trial in candidates if trial.shape != chosen.shape]
    progress(1.0)
    curve = _curve(trials, budget, shares, weight, scores.classifies)
    return Outcome(fitted or least.smallest(), curve)


def _curve_shares(budget: ChipBudget, with_larger: bool) -> list[float]:
    """The budgets of the curve, as multiples of the given one."""
    if budget.features:  # each needs features of its own, and so a fit of its own
        return [0.5, 1, 2] if with_larger else [1]
    larger = [] if not with_larger else [2, 4] if budget.flash < _LARGE_FLASH else [2]
    return [1 / 8, 1 / 4, 1 / 2, 1, *larger]


def _part(progress: Progress, start: float, end: float) -> Progress:
    return lambda done: progress(start + (end - start) * done)


def _cheapest_columns(data: TrainingSet, budget: ChipBudget) -> Array:
    """All the columns, unless the C computes them."""
    columns = np.arange(len(data.inputs))
    if not budget.features:
        return columns
    shares = np.array([budget.share(budget.feature_cost(columns[[c]])) for c in columns])
    return columns[[np.where(np.array(data.missing_code) > 1, shares, np.inf).argmin()]]


def _choose(trials: list[Trial], budget: ChipBudget, share: float, weight: Array) -> Trial | None:
    """The best that fits a share of the budget.

    Nested rules are usually the best, so stumps and trees must beat them by more than chance.
    Computed features are the exception: their rows are too closely related to measure chance by.
    """
    fitting = [t for t in trials if max(budget.share(t.cost), t.planned_share) <= share * 1.001]
    favoured = RULE_SHAPES if budget.features else (RULES, AVERAGED)
    stumps = [t for t in fitting if t.shape == STUMPS and t.shape not in favoured]
    trees = [t for t in fitting if t.shape not in RULE_SHAPES]
    best = _best_rules([t for t in fitting if t.shape in favoured])
    for rival in (_best_rules(stumps), min(trees, key=lambda t: (t.loss, t.cost), default=None)):
        if best and rival:
            gains = (best.errors - rival.errors) * weight
            best = rival if gains.sum() > math.sqrt(len(gains)) * gains.std() else best
        best = best or rival
    return best


def _best_rules(trials: list[Trial]) -> Trial | None:
    """The last, and so the largest, of those that are about as good as any."""
    if not trials:
        return None
    least = min(trials, key=lambda trial: trial.loss)
    margins = {least.shape: _AS_GOOD, AVERAGED: _AS_GOOD_AVERAGED}
    return [trial for trial in trials if trial.loss <= margins.get(trial.shape, 0) * least.loss][-1]


def _curve(
    trials: list[Trial], budget: ChipBudget, shares: list[float], weight: Array, classifies: bool
) -> pd.DataFrame:
    metric, rows = "accuracy" if classifies else "rmse", []
    for share in shares:
        if trial := _choose(trials, budget, share, weight):
            error = np.average(trial.errors, weights=weight)
            rows.append(
                {
                    "max_flash": round(share * budget.flash),
                    "max_instructions": budget.max_instructions
                    and round(share * budget.instructions),
                    "flash": round(trial.cost.flash),
                    metric: 1 - error if classifies else math.sqrt(error),
                    "shape": trial.shape,
                }
            )
    curve = pd.DataFrame(rows, columns=["max_flash", "max_instructions", "flash", metric, "shape"])
    return curve if budget.max_instructions else curve.drop(columns="max_instructions")


def _too_small(budget: ChipBudget, least: Cost) -> BudgetError:
    needs = [
        (math.ceil(least.flash), budget.flash, "bytes of flash", "max_flash"),
        (least.instructions, budget.instructions, budget.chip.unit, "max_instructions"),
    ]
    over = [(math.ceil(need), unit, name) for need, limit, unit, name in needs if need > limit]
    takes = " and ".join(f"{need:,} {unit}" for need, unit, _ in over)
    remedy = " and ".join(option(name, need) for need, _, name in over)
    how = "is estimated to take" if budget.missing_tool else "takes"
    return BudgetError(
        f"no model fits the budget: the least, a tree of one split, {how} {takes} on "
        f"{budget.chip.name}; give at least {remedy}"
    )
