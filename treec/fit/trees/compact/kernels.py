"""The inner loops of rule growth. They are compiled by numba."""

from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.jit import inline, kernel, signed, unsigned
from treec.ir import Array

SQUARED, LOGISTIC, SOFTMAX = range(3)  # the losses
_SETTLED = 2e-4  # a row whose class is this nearly certain is left out of histograms
# Refitting the vote above a rule lets the rule take a longer step. Curvature is never taken to
# fall below this part of its own, as a step of twice Newton's length would gain nothing.
LEAST_STIFFNESS = 0.6


class Fit(NamedTuple):
    """How well some rows are fitted. Classifiers keep each score as its exponential."""

    loss: int
    target: Array  # per row: a number, or a class's index
    weight: Array
    scores: Array  # rows x scores
    derivatives: Array  # rows x 2 scores: the loss's gradients, and then its curvatures


class Ranges(NamedTuple):
    """Conditions, in the order of their columns. Each holds for the bins `low <= bin < high`."""

    first: Array  # per column, and the end
    column: Array
    low: Array
    high: Array


@inline
def _differentiate(fit: Fit, row: int) -> None:
    scores, found, weight = fit.scores, fit.derivatives, fit.weight[row]
    width = unsigned(scores.shape[1])
    if fit.loss == SQUARED:
        found[row, 0], found[row, 1] = weight * (scores[row, 0] - fit.target[row]), weight
    elif fit.loss == LOGISTIC:
        p = scores[row, 0] / (1 + scores[row, 0])
        found[row, 0], found[row, 1] = weight * (p - fit.target[row]), weight * p * (1 - p)
    else:
        total = 0.0
        for k in range(width):
            total += scores[row, k]
        scale = 1 / total
        for k in range(width):
            p = scores[row, k] * scale
            found[row, k], found[row, width + k] = weight * p, weight * p * (1 - p)
        found[row, unsigned(fit.target[row])] -= weight


@kernel
def add_vote(fit: Fit, rows: Array, score: int, vote: float) -> None:
    """Add to one score of these rows."""
    factor = np.exp(vote)
    for row in rows:
        if fit.loss == SQUARED:
            fit.scores[row, score] += vote
        else:
            fit.scores[row, score] *= factor
        _differentiate(fit, row)


@kernel
def sum_derivatives(fit: Fit, rows: Array, score: int) -> tuple[float, float]:
    gradient, curvature, width = 0.0, 0.0, fit.scores.shape[1]
    for row in rows:
        gradient += fit.derivatives[row, unsigned(score)]
        curvature += fit.derivatives[row, unsigned(width + score)]
    return gradient, curvature


@kernel
def try_vote(fit: Fit, rows: Array, score: int, vote: float) -> tuple[float, float, float]:
    """What a vote would add to the loss, and the gradient and curvature that it would leave."""
    change, gradient, curvature, rise = 0.0, 0.0, 0.0, np.expm1(vote)
    for row in rows:
        weight, slope = fit.weight[row], fit.derivatives[row, unsigned(score)]
        if fit.loss == SQUARED:
            change += vote * (slope + weight * vote / 2)
            gradient += slope + weight * vote
            curvature += weight
        else:
            is_class = fit.target[row] == (score if fit.loss == SOFTMAX else 1)
            before = min(max(slope / weight + is_class, 0.0), 1.0)
            after = before * (1 + rise) / (1 + before * rise)
            change += weight * (np.log(np.float32(1 + before * rise)) - is_class * vote)
            gradient += weight * (after - is_class)
            curvature += weight * after * (1 - after)
    return change, gradient, curvature


@kernel
def partition(bins: Array, rows: Array, low: int, high: int) -> tuple[Array, Array]:
    """The rows whose bin in one column lies in a range, and the others."""
    inside, outside, count = np.empty_like(rows), np.empty_like(rows), 0
    for index, row in enumerate(rows):
        inside[unsigned(count)] = outside[unsigned(index - count)] = row
        count += unsigned(bins[row] - low) < unsigned(high - low)
    return inside[:count], outside[: len(rows) - count]


@kernel
def histogram(fit: Fit, bins: Array, rows: Array, columns: Array, sums: Array) -> None:
    """Fill `sums[i, b]` with the derivatives of the rows whose bin in `columns[i]` is below b."""
    found, width = fit.derivatives, unsigned(sums.shape[2])
    sums[:] = 0
    for row in rows:
        if fit.loss != SQUARED:
            own = unsigned(fit.target[row] if fit.loss == SOFTMAX else 0)
            if abs(found[row, own]) < _SETTLED * fit.weight[row]:
                continue
        if width == 2:  # a loop over so few would cost more than its work
            gradient, curvature = found[row, 0], found[row, 1]
            for i, column in enumerate(columns):
                above = unsigned(bins[row, column] + 1)
                sums[unsigned(i), above, 0] += gradient
                sums[unsigned(i), above, 1] += curvature
        else:
            for i, column in enumerate(columns):
                above = unsigned(bins[row, column] + 1)
                for k in range(width):
                    sums[unsigned(i), above, k] += found[row, k]
    for i in range(len(columns)):
        run = sums[i].reshape(-1)
        for at in range(width, unsigned(len(run))):
            run[at] += run[at - width]


@kernel
def best_rule(
    sums: Array,
    columns: Array,
    ranges: Ranges,
    costs: Array,
    yielding: Array,
    ridge: float,
    longest_step: float,
) -> tuple[float, int, bool, int]:
    """The best gain for its cost, with its condition, whether that is negated, and its score.

    `yielding` has, for each score, the inverse curvature of the vote above the new one. That vote
    can be refitted too, which lets the new one take a longer step.
    """
    width = unsigned(len(yielding))
    penalty, bound = np.float32(ridge), np.float32(1 / longest_step)
    least = np.float32(LEAST_STIFFNESS)
    best, choice = np.float32(0), (-1, False, 0)
    for i, column in enumerate(columns):
        last = unsigned(sums.shape[1] - 1)
        for condition in range(ranges.first[column], ranges.first[column + 1]):
            low, high, cost = ranges.low[condition], ranges.high[condition], costs[condition]
            for k in range(width):
                slope = sums[i, high, k] - sums[i, low, k]
                curve = sums[i, high, width + k] - sums[i, low, width + k]
                for negated in (False, True):
                    if negated:
                        slope, curve = sums[i, last, k] - slope, sums[i, last, width + k] - curve
                    stiffness = curve * max(1 - curve * yielding[k], least) + penalty
                    stiffness = max(stiffness, abs(slope) * bound, penalty)
                    if slope * slope > best * stiffness * cost:
                        best = slope * slope / (stiffness * cost)
                        choice = (condition, negated, signed(k))
    return float(best) / 2, choice[0], choice[1], choice[2]
