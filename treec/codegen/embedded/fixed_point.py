"""Fixed-point sums of quantized leaves, which stand in for the scores.

A class is certain once its sum leads by more than the error bound. Closer calls go to the exact
fallback. docs/encodings.md has the proof.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.context import Context
from treec.ir import Array
from treec.lowering.diagram import UNSEEN_LEAF_ROWS
from treec.reference.scores import finish_sums, first_sums

_LEAF_BITS = 12  # of a typical tree's largest quantized leaf: an instruction can hold so many
_VALUE_SPAN = 32_000  # of one tree's leaves, where their sum is the answer: two bytes hold it
_SUM_BITS = 28  # a difference of two such sums, with the error bound, still fits an int32_t
_EXACT_SUM = 2**20  # smaller whole sums stay distinct in a 32-bit float, even once it is scaled
_SAFE_FACTORS = (2.0**-36, 2.0**30)  # products of three neither underflow nor overflow a float
_FINAL_ROUNDINGS = 6  # dividing, scaling and adding the base each round, as do their constants
_LINK_ROUNDINGS = 4  # likewise, for an output's own divisor and scale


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
    unit: float = 1.0  # the raw score that 1 stands for
    origin: float = 0.0  # the raw score that 0 stands for
    score_error: float = 0.0  # the most that one sum can differ from its raw score, in units
    error_bound: int = 0  # a lead of more than this is certain
    is_exact: bool = True  # if so the sums decide every row, ties too
    falls_back: bool = False  # whether close calls go to the exact fallback
    majority: int | None = None  # a sum above this has won

    @property
    def is_reversed(self) -> bool:
        """Whether the score falls as the sum rises, as in an isolation forest."""
        return self.unit < 0

    @property
    def cautions(self) -> tuple[str, ...]:
        if self.falls_back or self.is_exact:
            return ()
        return (
            "without the replay, the class can be wrong where the raw scores that decide it lie "
            f"within {self.error_bound * abs(self.unit):.2g} of each other or of the cutoff",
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
def plan_fixed_point(
    context: Context, given: Quantization | None = None, *, for_value: bool = False
) -> FixedPoint | None:
    """None unless plain sums decide one class, at magnitudes for which the error bound holds.

    With `for_value`, the model is a regressor whose one sum goes on to a link.
    """
    model, graph, combine = context.model, context.graph, context.model.combine
    if not (for_value or _is_decided_by_sums(context)):
        return None
    quantization = given or _quantize(context)
    unit, leaves = np.ldexp(1.0, -quantization.shift), quantization.leaves
    largest = largest_sum(context) / unit
    if not (_is_safe(unit, combine.scale, combine.divisor) and largest < 2 ** (_SUM_BITS + 1)):
        return None
    low, high = _quantizing_errors(context, leaves, unit)
    is_margin, true_starts = model.score_count == 1, _starts(context) / unit
    is_exact = not (low.any() or high.any()) and _adds_exactly(context, unit, largest)
    if is_exact and is_margin:
        starts = _exact_margin_start(context, unit)
    else:
        starts = np.rint(true_starts + (low + high) / 2 if is_margin else true_starts)
    low, high = low + true_starts - starts, high + true_starts - starts
    drift = _drift(context, largest, _FINAL_ROUNDINGS)
    score_error = max(high.max(), -low.min()) + drift
    spread = score_error if is_margin else np.ptp([low, high]) + 2 * drift
    error_bound = 0 if is_exact else math.floor(spread) + 1
    total = np.maximum.reduceat(leaves.sum(1), graph.first_leaf[:-1]).sum() + starts.sum()
    only_rises = min(leaves.min(), starts.min()) >= 0
    has_majority = only_rises and not is_margin and graph.widths.min() == len(starts)
    return replace(
        given_leaves(context, leaves),
        starts=starts.astype(np.int64),
        unit=float(unit * combine.scale / combine.divisor),
        origin=model.outputs[0].cutoff if model.outputs[0].is_binary_margin else 0.0,
        score_error=float(score_error),
        error_bound=error_bound,
        is_exact=is_exact,
        falls_back=context.options.replay and not (is_exact or for_value),
        majority=int(total + error_bound) // 2 if has_majority else None,
    )


@np.errstate(all="ignore")
def plan_fixed_value(context: Context) -> tuple[FixedPoint, int, int] | None:
    """A sum that is a regressor's value times `2 ** shift`; that shift; and the greatest error."""
    combine, output = context.model.combine, context.model.outputs[0]
    factors = (combine.scale, combine.divisor, output.scale, output.divisor)
    if not _is_safe(*factors):
        return None
    gain = combine.scale / combine.divisor * output.scale / output.divisor
    values = context.graph.leaves.values.astype(np.float64)
    span = np.ptp(_extremes(context, values), axis=0).max()
    largest = largest_sum(context)
    finest_unit = abs(gain) * max(span / _VALUE_SPAN, largest / 2**_SUM_BITS)
    shift = -math.frexp(finest_unit)[1]
    unit = np.ldexp(1 / gain, -shift)
    if not _is_safe(unit, finest_unit or 1.0):
        return None
    leaves = np.rint(values / unit)
    low, high = (e + _starts(context) / unit for e in _quantizing_errors(context, leaves, unit))
    start = np.rint((low + high) / 2)
    drift = _drift(context, largest / abs(unit), _FINAL_ROUNDINGS + _LINK_ROUNDINGS)
    error = math.floor(max(high[0] - start[0], start[0] - low[0]) + drift) + 1
    return replace(given_leaves(context, leaves), starts=start.astype(np.int64)), shift, error


def given_leaves(context: Context, leaves: Array) -> FixedPoint:
    """Whole numbers that are simply to be added up."""
    leaves = leaves.astype(np.int64)
    return FixedPoint(leaves, np.zeros(1, np.int64), *_extremes(context, leaves))


def sum_ranges(context: Context, fixed_point: FixedPoint) -> tuple[Array, Array]:
    """The least and the greatest that each sum can end at."""
    low, high = (_per_score(context, e) for e in (fixed_point.lowest, fixed_point.highest))
    return low + fixed_point.starts, high + fixed_point.starts


def finest_shift(context: Context) -> int:
    """The largest shift of a `Quantization` whose sums cannot overflow."""
    return _SUM_BITS - math.frexp(largest_sum(context))[1]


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
    is_unusual = model.blends or model.can_decline or combine.float32_scores
    is_plain_sum = combine.method != "median" and not is_unusual
    is_one_class = model.is_classifier and len(model.outputs) == 1 and not model.outputs[0].abstains
    is_margin = model.outputs[0].is_binary_margin
    is_largest = model.score_count > 1 and not model.steps_decide
    keeps_order = is_margin or (is_largest and combine.scale / combine.divisor > 0)
    return is_plain_sum and is_one_class and keeps_order and not context.graph.leaves.linear


def _is_safe(*factors: float) -> bool:
    return all(_SAFE_FACTORS[0] < abs(factor) < _SAFE_FACTORS[1] for factor in factors)


def _quantizing_errors(context: Context, leaves: Array, unit: float) -> tuple[Array, Array]:
    """Per score, the least and the greatest of the true sum less the fixed-point sum."""
    low, high = _extremes(context, context.graph.leaves.values.astype(np.float64) / unit - leaves)
    return _per_score(context, low), _per_score(context, high)


def _drift(context: Context, largest: float, final_roundings: int) -> float:
    """The source library's own error: each of its operations rounds by up to half an ulp."""
    half_ulp = float(np.finfo(context.model.combine.score_type).eps) / 2
    roundings = (context.graph.tree_count + final_roundings) * half_ulp
    return largest * roundings / (1 - roundings)


def _adds_exactly(context: Context, unit: float, largest: float) -> bool:
    """Whether, given leaves of whole units, the sums alone say what the library decides."""
    model, combine = context.model, context.model.combine
    if combine.tie_break or largest >= _EXACT_SUM:
        return False
    if combine.base_last:
        return model.score_count == 1 or not any(combine.base)
    return not (np.array(combine.base, combine.score_type) / unit % 1).any()


def _exact_margin_start(context: Context, unit: float) -> Array:
    """The start that makes a sum positive just where it is past the cutoff."""
    combine, cutoff = context.model.combine, context.model.outputs[0].cutoff
    first = first_sums(combine).astype(np.float64) / unit
    near = np.rint(first - _starts(context) / unit) + np.arange(-2, 3)
    scores = finish_sums(combine, (near[:, None] * unit).astype(combine.score_type))[:, 0]
    is_before = (scores > np.float64(cutoff)) == (combine.scale / combine.divisor < 0)
    return np.asarray(first - near[is_before].max())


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


def largest_sum(context: Context, *, with_cutoff: bool = True) -> float:
    """A bound on every partial sum, and on the base and the cutoff."""
    model, sizes = context.model, np.abs(context.graph.leaves.values.astype(np.float64))
    trees = _per_score(context, _extremes(context, sizes)[1])
    if not with_cutoff:
        return float((trees + np.abs(model.combine.base)).max())
    cutoff = abs(model.outputs[0].cutoff * model.combine.divisor / model.combine.scale)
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
