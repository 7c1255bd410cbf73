"""The source library's floats, held as their bits, and the arithmetic that a model needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.common.literals import c_type, number
from treec.errors import UnsupportedError


@dataclass(frozen=True)
class Format:
    """An IEEE binary format."""

    bits: int

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"f{self.bits // 8}")

    @property
    def native_type(self) -> str:
        return c_type(self.dtype)

    @property
    def fraction(self) -> int:
        return int(np.finfo(self.dtype).nmant)

    @property
    def bias(self) -> int:
        return int(np.finfo(self.dtype).maxexp) - 1

    def literal(self, value: Any) -> str:
        return f"0x{int(np.array(float(value), self.dtype).view(f'u{self.bits // 8}')):x}u"


@dataclass(frozen=True)
class Reals:
    own: Format  # of the sums
    formats: tuple[Format, ...]
    operations: frozenset[tuple[str, int]]  # each with a format's bits
    is_native: bool  # whether the processor adds, multiplies and divides
    is_bounded: bool  # whether every operand is known to be finite
    is_signed: bool  # whether any may have its sign bit set


def plan_reals(context: Context, divides_counts: bool) -> Reals:
    model, combine = context.model, context.model.combine
    own = Format(8 * np.dtype(combine.score_type).itemsize)
    if not np.finfo(own.dtype).tiny <= abs(combine.divisor) <= np.finfo(own.dtype).max:
        raise UnsupportedError(f"the tables back end cannot divide scores by {combine.divisor:g}")
    is_linear, is_median = context.graph.leaves.linear is not None, combine.method == "median"
    blends_votes = model.blends and combine.method == "vote"
    is_wide = is_linear or model.blends  # both work in float64, whatever the sums' type
    is_rounded = own.bits > 8 * context.interface.score_dtype.itemsize
    needs = [
        ("add", own.bits, True),
        ("multiply", own.bits, combine.scale != 1),
        ("divide", own.bits, combine.divisor != 1 or is_median),
        ("ratio", own.bits, divides_counts),
        ("greater", own.bits, model.is_classifier or is_median),
        ("add", 64, is_wide),
        ("multiply", 64, is_wide),
        ("widen", 64, is_linear),
        ("greater", 64, blends_votes),
        ("narrow", 32, is_rounded or (own.bits == 32 and is_wide and not blends_votes)),
    ]
    operations = {(operation, bits) for operation, bits, is_needed in needs if is_needed}
    # A class needs no FPU, so that an interrupt handler may ask for it.
    has_fpu = context.options.target.has_fpu and own.bits == 32 and not is_wide
    return Reals(
        own=own,
        formats=tuple(Format(bits) for bits in sorted({bits for _, bits in operations})),
        operations=frozenset(operations),
        is_native=not context.options.on_chip or (has_fpu and not model.is_classifier),
        is_bounded=_is_bounded(context),
        is_signed=is_linear or _has_signs(context),
    )


def _has_signs(context: Context) -> bool:
    combine = context.model.combine
    cutoffs = [output.cutoff for output in context.model.outputs]
    constants = [*combine.base, *combine.weights, combine.divisor, combine.scale, *cutoffs]
    parts = (constants, context.graph.leaves.values, context.graph.fork_weights)
    return any(np.signbit(part).any() for part in parts)


@np.errstate(all="ignore")
def _is_bounded(context: Context) -> bool:
    graph, combine = context.graph, context.model.combine
    if graph.leaves.linear or (graph.fork_weights > 1).any():
        return False
    constants = np.abs([*combine.base, *combine.weights])
    largest = np.nan_to_num(np.abs(graph.leaves.values), posinf=np.inf).max() + constants.max()
    gain = max(1, 1 / abs(combine.divisor)) * max(1, abs(combine.scale))
    return bool(float(largest) * (len(graph.leaves) + 1) * gain < 1e37)


@dataclass(frozen=True)
class Series:
    """Constants for `exp` and `softplus` in the type of the C's scores."""

    format: Format
    exp_terms: tuple[str, ...]  # highest power first
    log_terms: tuple[str, ...]
    ln2_high: str
    ln2_low: str
    exp_limit: str  # beyond it, the result is 0 or infinity
    softplus_limit: str  # where the source library's exp overflows


def plan_series(context: Context) -> Series:
    dtype = context.interface.score_dtype
    degree, log_degree, limit = (7, 6, 110) if dtype == np.float32 else (13, 15, 750)
    # ln 2 in two parts, the first so short that its multiples are exact.
    high = 0.693359375
    low = -2.121944400546905827679e-4
    return Series(
        format=Format(8 * dtype.itemsize),
        exp_terms=tuple(number(1 / math.factorial(k), dtype) for k in range(degree, -1, -1)),
        log_terms=tuple(number(2 / (2 * k + 1), dtype) for k in range(log_degree, -1, -1)),
        ln2_high=number(high, dtype),
        ln2_low=number(low, dtype),
        exp_limit=number(limit, dtype),
        softplus_limit=number(math.log(np.finfo(context.model.combine.score_type).max), dtype),
    )
