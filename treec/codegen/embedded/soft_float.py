"""Soft float: the source library's floats, held as their bits, and the routines that work on them.

They round exactly as IEEE hardware does, and are far smaller than a compiler's own, because they
leave out each case that this model cannot meet.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.common.floats import Floats
from treec.codegen.common.literals import c_type
from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.storage import store
from treec.codegen.embedded.traversal import counter_type
from treec.errors import UnsupportedError

_SURELY_FINITE = 1e37  # well below the largest 32-bit float
_OPERATORS = {"add": "+", "multiply": "*", "divide": "/"}


@dataclass(frozen=True)
class SoftFloats(Floats):
    """Builds C expressions on one IEEE format, as calls of the soft-float routines."""

    keys: Keys = field(kw_only=True)

    @property
    def type(self) -> str:
        return f"{self.prefix}__soft{self.bits}"

    @property
    def native_type(self) -> str:
        return c_type(self.dtype)

    @property
    def fraction(self) -> int:
        """How many bits of the mantissa are stored."""
        return int(np.finfo(self.dtype).nmant)

    @property
    def bias(self) -> int:
        return int(np.finfo(self.dtype).maxexp) - 1

    def table(self, stem: str, values: ArrayLike, dtype: DTypeLike | None = None) -> CArray:
        return store(self.prefix, stem, values, dtype)

    def pattern(self, value: float | str) -> str:
        """The bits of a number, or of "inf" or "nan", in hexadecimal."""
        return f"{int(np.array(float(value), self.dtype).view(f'u{self.bits // 8}')):#x}u"

    def literal(self, value: float) -> str:
        return f"{self.pattern(value)} /* {value:g} */"

    def apply(self, operation: str, a: str, b: str) -> str:
        return f"{self.prefix}__{operation}{self.bits}({a}, {b})"

    def is_nan(self, value: str) -> str:
        return f"{self.prefix}__is_nan{self.bits}({value})"

    def narrow(self, wide: str) -> str:
        return f"{self.prefix}__narrow({wide})" if self.bits == 32 else wide

    def widen(self, feature: str) -> str:
        return f"{self.prefix}__widen({self.keys.bits_of(feature)})"

    def is_missing(self, feature: str) -> str | None:
        return self.keys.is_missing(self.keys.bits_of(feature)) if self.keys.is_float else None


def soft_floats(context: Context, keys: Keys) -> SoftFloats:
    """The format in which the source library adds up its trees."""
    model, prefix = context.model, keys.prefix
    bits = 8 * np.dtype(model.combine.score_type).itemsize
    return SoftFloats(prefix, bits, counter_type(context), math_prefix=f"{prefix}__", keys=keys)


@dataclass(frozen=True)
class FormatRoutines:
    """The routines to print for one format."""

    floats: SoftFloats
    software: frozenset[str]
    hardware: dict[str, str]  # those that the processor does, each with its C operator


@dataclass(frozen=True)
class SoftFloatRoutines:
    """The routines that a model needs, and what they may assume."""

    formats: tuple[FormatRoutines, ...]
    hardware_bits: int  # of the widest format that the processor computes in; 0 for none
    is_bounded: bool  # every operand is known to be finite
    is_signed: bool  # an operand may have its sign bit set
    skips_zeros: bool  # adding zero is common enough to test for
    adds_often: bool = False  # a regressor is built for speed, so each routine rounds for itself


def plan_routines(
    context: Context, own: SoftFloats, *, divides_counts: bool, adds_vectors: bool
) -> SoftFloatRoutines:
    """`own` is the format of the sums. The two flags say how the leaves are stored."""
    model, combine, options = context.model, context.model.combine, context.options
    if not np.finfo(own.dtype).tiny <= abs(combine.divisor) <= np.finfo(own.dtype).max:
        raise UnsupportedError(f"the tables back end cannot divide scores by {combine.divisor:g}")
    is_linear, is_median = context.graph.leaves.linear is not None, combine.method == "median"
    blends_votes = model.blends and combine.method == "vote"
    is_wide = is_linear or model.blends  # both work in float64, whatever the sums' type
    api = context.interface
    gives_scores = "scores" in api.functions if model.output_steps else api.needs_scores
    is_rounded = gives_scores and own.bits > api.score_dtype.itemsize * 8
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
    # A classifier leaves the FPU alone, so that an interrupt handler may ask for a class.
    uses_fpu = options.target.has_fpu and own.bits == 32 and not (is_wide or model.is_classifier)
    in_hardware = uses_fpu or not options.on_chip
    formats = []
    for bits in (64, 32):  # narrowing needs the wider format's routines before it
        used = {name for name, own_bits, is_needed in needs if is_needed and own_bits == bits}
        hardware = {name: sign for name, sign in _OPERATORS.items() if in_hardware and name in used}
        if used:
            software = frozenset(used - set(hardware))
            formats.append(FormatRoutines(replace(own, bits=bits), software, hardware))
    is_signed = is_linear or _has_signs(context)
    return SoftFloatRoutines(
        formats=tuple(formats),
        hardware_bits=formats[0].floats.bits if in_hardware else 0,
        is_bounded=_is_bounded(context),
        is_signed=is_signed,
        skips_zeros=adds_vectors and not is_signed,
        adds_often=options.backend == "branches" and not model.is_classifier,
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
    return bool(float(largest) * (len(graph.leaves) + 1) * gain < _SURELY_FINITE)
