"""Fixed-point sums of quantized leaves, which stand in for the scores when only a class is wanted.

A class is certain once its sum leads by more than the error bound. Closer calls go to the exact
fallback. docs/encodings.md has the proof.
"""

import math
from dataclasses import dataclass

import numpy as np

from treec.codegen.common.context import Context
from treec.ir import Array
from treec.lowering.diagram import UNSEEN_LEAF_ROWS

_LEAF_BITS = 12  # of a typical tree's largest quantized leaf: an instruction can hold so many
_SUM_BITS = 28  # a difference of two such sums, with the error bound, still fits an int32_t
_EXACT_SUM = 2**20  # smaller whole sums stay distinct in a 32-bit float, even once it is scaled
_SAFE_FACTORS = (2.0**-36, 2.0**30)  # products of three neither underflow nor overflow a float
_FINAL_ROUNDINGS = 6  # dividing, scaling and adding the base each round, as do their constants


@dataclass(frozen=True)
class Quantization:
    """Each leaf's values as whole numbers of `2 ** -shift`."""

    leaves: Array  # leaves x width
    shift: int


@dataclass(frozen=True)
class FixedPoint:
    """The quantized leaves, and what is known of their sums."""

    leaves: Array  # leaves x width
    starts: Array  # per score; a margin's is moved so that its cutoff is zero
    lowest: Array  # trees x width: the least value of any leaf
    highest: Array
    unit: float  # the raw score that 1 stands for
    error_bound: int
    is_exact: bool  # if so the sums decide every row, ties too
    falls_back: bool  # whether close calls go to the exact fallback
    majority: int | None  # a sum above this has won

    @property
    def cautions(self) -> tuple[str, ...]:
        if self.falls_back or self.is_exact:
            return ()
        return (
            "without the replay, the class can be wrong where the raw scores that decide it lie "
            f"within {self.error_bound * self.unit:.2g} of each other or of the cutoff",
        )

    def margin_limits(self, order: Array, offsets: Array | int = 0) -> tuple[Array, Array]:
        """After each tree, a margin above the first limit or below the second keeps its sign.

        The trees are added in this `order`, each less its offset.
        """
        lowest, highest = self.lowest[order, 0] - offsets, self.highest[order, 0] - offsets
        above = self.error_bound - (_suffix_sums(lowest) - lowest)
        below = self.is_exact - self.error_bound - (_suffix_sums(highest) - highest)
        return above, below

    def most_gain(self, trees: Array) -> Array:
        """Before each of one class's `trees`, the most that its sum can still gain on another."""
        return np.maximum(_suffix_sums(self.highest[trees, 0]), 0) + self.error_bound


@np.errstate(all="ignore")
def plan_fixed_point(context: Context, given: Quantization | None = None) -> FixedPoint | None:
    """None unless plain sums decide one class, at magnitudes for which the error bound holds."""
    model, graph, combine = context.model, context.graph, context.model.combine
    if not _is_decided_by_sums(context):
        return None
    quantization = given or _quantize(context)
    unit, leaves = np.ldexp(1.0, -quantization.shift), quantization.leaves
    largest, factors = _largest_sum(context) / unit, np.abs([unit, combine.scale, combine.divisor])
    is_safe = _SAFE_FACTORS[0] < factors.min() and factors.max() < _SAFE_FACTORS[1]
    if not (is_safe and largest < 2 ** (_SUM_BITS + 1)):
        return None
    # The first part of the error comes from quantizing, and lies between `low` and `high`.
    errors = graph.leaves.values.astype(np.float64) / unit - leaves
    low, high = (_per_score(context, extreme) for extreme in _extremes(context, errors))
    is_margin, true_starts = model.outputs[0].is_binary_margin, _starts(context) / unit
    starts = np.rint(true_starts + (low + high) / 2 if is_margin else true_starts)
    low, high = low + true_starts - starts, high + true_starts - starts
    # The second is the source library's own: each of its operations rounds by up to half an ulp.
    roundings = (graph.tree_count + _FINAL_ROUNDINGS) * float(np.finfo(combine.score_type).eps) / 2
    drift = largest * roundings / (1 - roundings)
    spread = max(high.max(), -low.min()) + drift if is_margin else np.ptp([low, high]) + 2 * drift

    is_whole = not (errors.any() or starts.any() or any(combine.base) or combine.tie_break)
    is_exact = bool(is_whole and not is_margin and largest < _EXACT_SUM)
    error_bound = 0 if is_exact else math.floor(spread) + 1
    lowest, highest = _extremes(context, leaves)
    total = np.maximum.reduceat(leaves.sum(1), graph.first_leaf[:-1]).sum() + starts.sum()
    only_rises = min(lowest.min(), starts.min()) >= 0
    has_majority = only_rises and not is_margin and graph.widths.min() == len(starts)
    return FixedPoint(
        leaves=leaves.astype(np.int64),
        starts=starts.astype(np.int64),
        lowest=lowest.astype(np.int64),
        highest=highest.astype(np.int64),
        unit=float(unit * combine.scale / combine.divisor),
        error_bound=error_bound,
        is_exact=is_exact,
        falls_back=context.options.replay and not is_exact,
        majority=int(total + error_bound) // 2 if has_majority else None,
    )


def finest_shift(context: Context) -> int:
    """The largest shift of a `Quantization` whose sums cannot overflow."""
    return _SUM_BITS - math.frexp(_largest_sum(context))[1]


def quickest_first(context: Context, fixed_point: FixedPoint, steps: list[float]) -> Array:
    """The trees, ordered by how much of the doubt each removes for the `steps` that it takes."""
    graph = context.graph
    if fixed_point.majority is None:
        gains = (fixed_point.highest - fixed_point.lowest).max(1)
    else:
        rows, first = graph.leaves.rows + UNSEEN_LEAF_ROWS, graph.first_leaf[:-1]
        votes = np.add.reduceat(rows * fixed_point.leaves.max(1), first)
        gains = votes / np.add.reduceat(rows, first)
    return np.argsort(-gains / (np.array(steps) + 1), kind="stable")


def _is_decided_by_sums(context: Context) -> bool:
    model, combine = context.model, context.model.combine
    is_plain_sum = combine.method != "median" and not (model.blends or model.can_decline)
    is_one_class = model.is_classifier and len(model.outputs) == 1 and not model.outputs[0].abstains
    keeps_order = combine.scale / combine.divisor > 0
    return is_plain_sum and is_one_class and keeps_order and not context.graph.leaves.linear


def _quantize(context: Context) -> Quantization:
    """The coarsest quantization that is exact, or else one that keeps most leaves short."""
    values = context.graph.leaves.values.astype(np.float64)
    typical = np.median(_extremes(context, np.abs(values))[1].max(1))
    finest = min(finest_shift(context), _LEAF_BITS - math.frexp(typical)[1])
    exact = (s for s in range(min(finest, _LEAF_BITS)) if not (np.ldexp(values, s) % 1).any())
    shift = next(exact, finest)
    return Quantization(np.rint(np.ldexp(values, shift)), shift)


def _suffix_sums(values: Array) -> Array:
    return np.cumsum(values[::-1])[::-1]


def _starts(context: Context) -> Array:
    """The base scores, less a margin's cutoff, as they would be before the sums are finished."""
    combine, output = context.model.combine, context.model.outputs[0]
    gain = combine.scale / combine.divisor
    base = np.array(combine.base, combine.score_type).astype(np.float64)
    starts = base / gain if combine.base_last else base
    return starts - output.cutoff / gain if output.is_binary_margin else starts


def _largest_sum(context: Context) -> float:
    """A bound on every partial sum, and on the base and the cutoff."""
    model, sizes = context.model, np.abs(context.graph.leaves.values.astype(np.float64))
    cutoff = abs(model.outputs[0].cutoff * model.combine.divisor / model.combine.scale)
    trees = _per_score(context, _extremes(context, sizes)[1])
    return float((trees + np.abs(_starts(context))).max() + 2 * cutoff)


def _extremes(context: Context, per_leaf: Array) -> tuple[Array, Array]:
    """Each tree's least and greatest."""
    first = context.graph.first_leaf[:-1]
    return np.minimum.reduceat(per_leaf, first), np.maximum.reduceat(per_leaf, first)


def _per_score(context: Context, per_tree: Array) -> Array:
    """The total over the trees that add to each score."""
    count = context.model.score_count
    scores = context.graph.first_score[:, None] + np.arange(per_tree.shape[1])
    return np.bincount(scores.ravel(), per_tree.ravel(), count)[:count]
