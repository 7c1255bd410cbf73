"""The functions that the links would otherwise take from the C library."""

import math
from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.common.literals import number
from treec.codegen.embedded.soft_float import SoftFloats

# ln 2 in two parts, the first so short that its multiples are exact (Cody and Waite).
_LN2 = (0.693359375, -2.121944400546905827679e-4)
# By a format's bits: the degrees at which the series for exp and atanh reach its precision, and
# the argument beyond which exp is 0 or infinity.
_SERIES = {32: (7, 6, 110), 64: (13, 15, 750)}


@dataclass(frozen=True)
class MathRoutines:
    """Which functions to print, and their constants in the type of the C's scores."""

    floats: SoftFloats
    suffix: str  # of a literal or a function on scores
    has_isnan: bool
    has_exp: bool
    exp_terms: list[str]  # highest power first
    log_terms: list[str]
    ln2: list[str]
    exp_limit: str
    softplus_limit: str  # where the source library's exp overflows


def plan_math(context: Context, sums: SoftFloats, links: frozenset[str]) -> MathRoutines:
    dtype = context.interface.score_dtype
    floats = replace(sums, bits=8 * dtype.itemsize)
    exp_degree, log_degree, exp_limit = _SERIES[floats.bits]
    has_exp = bool(links & {"sigmoid", "softmax", "exp", "softplus"})
    return MathRoutines(
        floats=floats,
        suffix="f" if floats.bits == 32 else "",
        has_isnan=has_exp or "step" in links,
        has_exp=has_exp,
        exp_terms=[number(1 / math.factorial(k), dtype) for k in range(exp_degree, -1, -1)],
        log_terms=[number(2 / (2 * k + 1), dtype) for k in range(log_degree, -1, -1)],
        ln2=[number(part, dtype) for part in _LN2],
        exp_limit=number(exp_limit, dtype),
        softplus_limit=number(math.log(np.finfo(sums.dtype).max), dtype),
    )
