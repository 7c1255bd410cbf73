"""Integer sums that stand in for the scores, and a bound on how far they can be out.

A class is certain once its sum leads by more than `slack`. docs/encodings.md has the proof.
"""

import math
from dataclasses import dataclass

import numpy as np

from treec.codegen.common.context import Context
from treec.ir import Array

AMOUNT_BITS = 12  # of a usual tree's largest amount: an instruction can hold so many


@dataclass(frozen=True)
class Rounding:
    """Each leaf's values as whole numbers of `2 ** -shift`."""

    amounts: Array  # leaves x width
    shift: int


@dataclass(frozen=True)
class Estimate:
    amounts: Array
    starts: Array  # per score; a margin's is moved so that its cutoff is zero
    lowest: Array  # trees x width: the least amount of any leaf
    highest: Array
    slack: int
    is_exact: bool  # if so the sums decide every row, ties too
    majority: int | None  # a sum above this has won
    uncertainty: float  # the slack, in raw score


def can_estimate(context: Context) -> bool:
    model = context.model
    is_plain_sum = model.combine.method != "median" and not model.blends and not model.can_decline
    is_one_choice = model.is_classifier and len(model.outputs) == 1
    is_one_choice = is_one_choice and not model.outputs[0].abstains
    gain = model.combine.scale / model.combine.divisor
    return is_plain_sum and is_one_choice and not context.graph.leaves.linear and gain > 0


def round_leaves(context: Context) -> Rounding:
    """The coarsest rounding that is exact, or else one that keeps most amounts short."""
    values = context.graph.leaves.values.astype(np.float64)
    usual = np.median(_extremes(context, np.abs(values))[1].max(1))
    finest = min(finest_shift(context), AMOUNT_BITS - math.frexp(usual)[1])
    is_exact = (s for s in range(min(finest, AMOUNT_BITS)) if not (np.ldexp(values, s) % 1).any())
    shift = next(is_exact, finest)
    return Rounding(np.rint(np.ldexp(values, shift)), shift)


def finest_shift(context: Context) -> int:
    """With it, a difference of two sums still fits 32 bits."""
    return 28 - math.frexp(_largest_sum(context))[1]


@np.errstate(all="ignore")
def estimate(context: Context, rounding: Rounding) -> Estimate | None:
    """None where magnitudes are so extreme that the bound would not hold or the sums not fit."""
    model, graph, combine = context.model, context.graph, context.model.combine
    unit, gain = np.ldexp(1.0, -rounding.shift), combine.scale / combine.divisor
    largest, amounts = _largest_sum(context) / unit, rounding.amounts
    magnitudes = np.abs([unit, combine.scale, combine.divisor])
    if not (largest < 2**29 and magnitudes.min() > 2.0**-36 and magnitudes.max() < 2.0**30):
        return None
    errors = graph.leaves.values.astype(np.float64) / unit - amounts
    low, high = (_per_score(context, extreme) for extreme in _extremes(context, errors))
    # Each addition rounds by half a float; so do the three steps that finish, and their constants.
    roundings = (graph.tree_count + 6) * float(np.finfo(combine.score_type).eps) / 2
    drift = largest * roundings / (1 - roundings)

    is_margin = model.outputs[0].is_binary_margin
    true_starts = _starts(context) / unit
    starts = np.rint(true_starts + (low + high) / 2 if is_margin else true_starts)
    low, high = low + true_starts - starts, high + true_starts - starts
    spread = max(high.max(), -low.min()) + drift if is_margin else np.ptp([low, high]) + 2 * drift
    is_exact = not (errors.any() or starts.any() or is_margin or any(combine.base))
    is_exact = is_exact and largest < 2**20 and not combine.tie_break
    slack = 0 if is_exact else math.floor(spread) + 1
    lowest, highest = _extremes(context, amounts)
    most = np.maximum.reduceat(amounts.sum(1), graph.first_leaf[:-1]).sum()
    has_majority = (
        not is_margin and graph.widths.min() == len(starts) and min(lowest.min(), starts.min()) >= 0
    )
    return Estimate(
        amounts=amounts.astype(np.int64),
        starts=starts.astype(np.int64),
        lowest=lowest.astype(np.int64),
        highest=highest.astype(np.int64),
        slack=slack,
        is_exact=bool(is_exact),
        majority=int(most + starts.sum() + slack) // 2 if has_majority else None,
        uncertainty=float(slack * unit * gain),
    )


def takes_turns(context: Context) -> bool:
    """Whether tree t adds one value to score `t % scores`, as in multiclass boosting."""
    graph, scores = context.graph, context.model.score_count
    in_turn = np.array_equal(graph.first_score, np.arange(graph.tree_count) % scores)
    return in_turn and graph.widths.max() == 1 and 1 < scores <= graph.tree_count


def quickest_first(context: Context, bound: Estimate, steps: list[float]) -> Array:
    """The trees, ordered by how much of the doubt each removes for the work that it takes."""
    graph = context.graph
    if bound.majority is None:
        gains = (bound.highest - bound.lowest).max(1)
    else:
        rows, first = graph.leaves.rows + 1e-9, graph.first_leaf[:-1]
        gains = np.add.reduceat(rows * bound.amounts.max(1), first) / np.add.reduceat(rows, first)
    return np.argsort(-gains / (np.array(steps) + 1), kind="stable")


def still_to_come(per_tree: Array) -> Array:
    """For each tree, the total of those after it."""
    return np.cumsum(per_tree[::-1])[::-1] - per_tree


def _starts(context: Context) -> Array:
    """The base scores, less a margin's cutoff, as they would be before the sums are finished."""
    combine, output = context.model.combine, context.model.outputs[0]
    gain = combine.scale / combine.divisor
    base = np.array(combine.base, combine.score_type).astype(np.float64)
    return (
        base / gain if combine.base_last else base
    ) - output.is_binary_margin * output.cutoff / gain


def _largest_sum(context: Context) -> float:
    """A bound on every partial sum, and on the base and the cutoff."""
    model, sizes = context.model, np.abs(context.graph.leaves.values.astype(np.float64))
    cutoff = abs(model.outputs[0].cutoff * model.combine.divisor / model.combine.scale)
    trees = _per_score(context, _extremes(context, sizes)[1])
    return float((trees + np.abs(_starts(context))).max() + 2 * cutoff)


def _extremes(context: Context, per_leaf: Array) -> tuple[Array, Array]:
    first = context.graph.first_leaf[:-1]
    return np.minimum.reduceat(per_leaf, first), np.maximum.reduceat(per_leaf, first)


def _per_score(context: Context, per_tree: Array) -> Array:
    scores = context.graph.first_score[:, None] + np.arange(per_tree.shape[1])
    return np.bincount(scores.ravel(), per_tree.ravel(), context.model.score_count)[
        : context.model.score_count
    ]
