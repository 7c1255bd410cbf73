"""What output steps compute.

`exp` and `log` are fixed sequences of IEEE operations, which the C repeats. So every back end gets
the same bits, and hence the same class. Each is within about a unit in the last place.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from treec.ir import Array
from treec.ir.output_steps import Bucket, Constant, Entry, Median, Operation, OutputSteps

# ln 2 in two parts, the first so short that its multiples are exact (Cody and Waite).
LN2 = (0.6931471803691238, 1.9082149292705877e-10)
EXP_LIMIT = 750.0  # beyond it, exp is 0 or infinity
ROUNDER = 1.5 * 2.0**52  # adding it rounds a number to a whole one
# Series, lowest power first: of (exp(r) - 1 - r) / r², and of (2 atanh(s) - 2s) / s³ in s².
EXP_TERMS = tuple(1 / math.factorial(k) for k in range(2, 14))
LOG_TERMS = tuple(2 / k for k in range(3, 23, 2))
LEAST_NORMAL = float(np.finfo(np.float64).smallest_normal)

Operations = Mapping[str, Callable[..., Array]]


def _series(terms: Sequence[float], x: Array) -> Array:
    """By Horner's rule in x², on pairs of terms: half as many operations wait for each other."""
    pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=True)]
    return functools.reduce(lambda higher, pair: higher * (x * x) + pair, reversed(pairs))


def exp(x: Array) -> Array:
    """2^n exp(r), with r so small that a few terms of its series are enough."""
    x = np.clip(x, -EXP_LIMIT, EXP_LIMIT)
    n = (x * (1 / math.log(2)) + ROUNDER) - ROUNDER
    r = (x - n * LN2[0]) - n * LN2[1]
    power = 1 + (r + r * r * _series(EXP_TERMS, r))
    return np.asarray(np.ldexp(power, np.nan_to_num(n).astype(np.int32)))


def log(x: Array) -> Array:
    """n ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^n m. A denormal counts as zero."""
    fraction, exponent = np.frexp(x)
    is_low = fraction < math.sqrt(0.5)
    m, n = np.where(is_low, 2 * fraction, fraction), (exponent - is_low).astype(np.float64)
    s = (m - 1) / (m + 1)
    series = (s + s) + s * (s * s) * _series(LOG_TERMS, s * s)
    result = n * LN2[0] + (series + n * LN2[1])
    return np.select([x == np.inf, x >= LEAST_NORMAL, x >= 0], [x, result, -np.inf], np.nan)


def _choose(a: Array, b: Array, then: Array, otherwise: Array) -> Array:
    return np.where(a > b, then, otherwise)


OPERATIONS: Operations = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "choose": _choose,
    "float32": lambda x: x.astype(np.float32).astype(np.float64),
    "exp": exp,
    "log": log,
}
_CELLS_AT_ONCE = 1 << 23  # of all values, to bound the memory


def evaluate(
    after: OutputSteps, scores: Array, wanted: Sequence[int], operations: Operations = OPERATIONS
) -> Array:
    """Rows x wanted: some values, from the rows' raw scores."""
    needed, found = after.with_sources(wanted), np.empty((len(scores), len(wanted)))
    step = max(1, _CELLS_AT_ONCE // max(1, len(needed)))
    for start in range(0, len(scores), step):
        values = _values(after, scores[start : start + step], needed, operations)
        for column, value in enumerate(wanted):
            found[start : start + step, column] = values[value]
    return found


@np.errstate(all="ignore")
def _values(
    after: OutputSteps, scores: Array, needed: list[int], operations: Operations
) -> dict[int, Array]:
    values: dict[int, Array] = {}
    for value in needed:
        step = after.step(value)
        sources = [values[source] for source in step.sources] if step else []
        match step:
            case None:
                values[value] = scores[:, value].astype(np.float64)
            case Constant():
                values[value] = np.full(len(scores), step.value)
            case Operation():
                values[value] = operations[step.name](*sources)
            case Bucket():
                values[value] = np.searchsorted(step.cuts, np.fmax(sources[0], -np.inf))
            case Entry():
                values[value] = step.table[sources[0]]
            case Median():
                values[value] = weighted_median(np.stack(sources, axis=1), step.weights)
    return values


def weighted_median(values: Array, weights: Array) -> Array:
    """Of each row, as `Combine` defines it."""
    order = np.argsort(values, axis=1, kind="stable")
    running = np.cumsum(weights[order], axis=1)
    middle = (running >= running[:, -1:] / 2).argmax(1)
    rows = np.arange(len(values))
    return values[rows, order[rows, middle]]
