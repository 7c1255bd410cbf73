"""CHAID's tests of whether some groups differ. p-values are logarithms, which cannot underflow."""

import math

import numpy as np

from treec.fit.trees.kernels.crosstabs import SQUARES, SUM, WEIGHT
from treec.fit.trees.kernels.jit import inline_early, subroutine
from treec.ir import Array

PEARSON, YATES, LIKELIHOOD_RATIO, ROW_EFFECTS, ANOVA = range(5)
NAMES = ("Chi-square", "Chi-square", "Likelihood ratio", "Likelihood ratio", "F")  # of each test
LOG_P = 3  # its index in what `compare` returns
_PRECISION, _MAX_TERMS = 1e-15, 100_000  # where series and continued fractions stop
_MAX_ROUNDS, _MAX_SLOPE = 500, 300  # in fitting the row-effects model
_ERFC_LIMIT = 500  # erfc(sqrt(x)) underflows not far above this x
_NOISE = 1e-13  # a sum of squares below this fraction of its terms is rounding error


@subroutine
def compare(table: Array, groups: Array, test: int, work: Array) -> tuple[float, ...]:
    """The statistic, its two degrees of freedom and log p, for the rows `groups` of a table.

    `work` is scratch space: five rows, each as long as the table's longer side.
    """
    if test == ANOVA:
        return _anova(table, groups)
    total, classes = _find_margins(table, groups, work)
    freedom = (len(groups) - 1.0) * (min(classes - 1, 1) if test == ROW_EFFECTS else classes - 1)
    if freedom == 0:
        return 0.0, 0.0, np.nan, 0.0
    if test == ROW_EFFECTS:
        statistic = _row_effects(table, groups, total, work)
    else:
        statistic, correction = 0.0, 0.5 if test == YATES and freedom == 1 else 0.0
        for i in range(len(groups)):
            for k in range(table.shape[1]):
                seen, expected = table[groups[i], k], work[0, i] * work[1, k] / total
                if test == LIKELIHOOD_RATIO and seen > 0:
                    statistic += 2 * seen * math.log(seen / expected)
                elif test != LIKELIHOOD_RATIO and abs(seen - expected) > correction:
                    statistic += (abs(seen - expected) - correction) ** 2.0 / expected
    return statistic, freedom, np.nan, log_chi_square_tail(statistic, freedom)


@inline_early
def _find_margins(table: Array, groups: Array, work: Array) -> tuple[float, int]:
    """Put the groups' sizes in work[0] and the classes' in work[1]; count rows and classes."""
    total, classes = 0.0, 0
    for i in range(len(groups)):
        work[0, i] = 0.0
    for k in range(table.shape[1]):
        work[1, k] = 0.0
        for i in range(len(groups)):
            work[0, i] += table[groups[i], k]
            work[1, k] += table[groups[i], k]
        total += work[1, k]
        classes += work[1, k] > 0
    return total, classes


@inline_early
def _anova(table: Array, groups: Array) -> tuple[float, ...]:
    rows = total = squares = between = within = 0.0
    for group in groups:
        rows += table[group, WEIGHT]
        total += table[group, SUM]
        squares += table[group, SQUARES]
    for group in groups:
        mean = table[group, SUM] / table[group, WEIGHT]
        between += table[group, WEIGHT] * (mean - total / rows) ** 2.0
        within += table[group, SQUARES] - mean * table[group, SUM]
    freedom, residual = len(groups) - 1.0, rows - len(groups)
    if between <= _NOISE * squares:
        return 0.0, freedom, residual, 0.0
    if within <= _NOISE * squares:  # SPSS takes groups with no spread to differ for certain
        return np.inf, freedom, residual, -np.inf
    if residual <= 0:
        return 0.0, freedom, residual, 0.0
    ratio = between / freedom / (within / residual)
    return ratio, freedom, residual, log_f_tail(ratio, freedom, residual)


@inline_early
def _row_effects(table: Array, groups: Array, total: float, work: Array) -> float:
    """Twice the log-likelihood that Goodman's row-effects model gains over independence.

    In group i, class k has odds base[k] * exp(slope[i] * k). The two are fitted in turn.
    """
    classes = table.shape[1]
    sizes, counts, base, slope, fitted = work[0], work[1], work[2], work[3], work[4]
    for k in range(classes):
        base[k], fitted[k] = counts[k] / total, 0.0
    for i in range(len(groups)):
        slope[i] = 0.0
    gain = 0.0
    for round_ in range(_MAX_ROUNDS):
        before, gain = gain, 0.0
        for i in range(len(groups)):
            gain += _fit_slope(table[groups[i]], sizes[i], base, slope[i:], fitted)
        for k in range(classes):
            if counts[k] > 0:
                gain -= counts[k] * math.log(counts[k] / total)
                base[k] *= counts[k] / fitted[k]
                fitted[k] = 0.0
        if round_ and abs(gain - before) <= 1e-10 * (1 + gain):
            break
    return 2 * gain


@subroutine
def _fit_slope(counts: Array, size: float, base: Array, slope: Array, fitted: Array) -> float:
    """Take a Newton step on slope[0], add the group's fit to `fitted`, and give its likelihood."""
    middle, scale, mass, first, second, seen = len(counts) / 2, 1 / len(counts), 0.0, 0.0, 0.0, 0.0
    for k in range(len(counts)):
        score = (k - middle) * scale
        odds = base[k] * math.exp(slope[0] * score)
        mass, first, second = mass + odds, first + odds * score, second + odds * score * score
        seen += counts[k] * score
    step = (seen / size - first / mass) / (second / mass - (first / mass) ** 2.0 + 1e-14)
    slope[0] += step / (1 + abs(step) / 4)  # a full step can overshoot
    slope[0] /= max(abs(slope[0]) / _MAX_SLOPE, 1.0)  # separated groups have no finite slope
    mass = likelihood = 0.0
    for k in range(len(counts)):
        mass += base[k] * math.exp(slope[0] * (k - middle) * scale)
    for k in range(len(counts)):
        probability = base[k] * math.exp(slope[0] * (k - middle) * scale) / mass
        fitted[k] += size * probability
        if counts[k] > 0:
            likelihood += counts[k] * math.log(probability)
    return likelihood


@subroutine
def log_chi_square_tail(statistic: float, freedom: float) -> float:
    """Log p of chi-square, by the incomplete gamma function's series or continued fraction."""
    a, x = freedom / 2, statistic / 2
    if x <= 0:
        return 0.0
    if freedom == 1 and x < _ERFC_LIMIT:
        return math.log(math.erfc(math.sqrt(x)))
    front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:
        term = total = 1 / a
        while term > total * _PRECISION:
            a += 1
            term *= x / a
            total += term
        return math.log1p(-math.exp(front) * total)
    b = x + 1 - a
    c, d, fraction = np.inf, 1 / b, 1 / b
    for n in range(1, _MAX_TERMS):
        b += 2
        c, d = b + n * (a - n) / c, 1 / (b + n * (a - n) * d)
        fraction *= c * d
        if abs(c * d - 1) < _PRECISION:
            break
    return front + math.log(fraction)


@subroutine
def log_f_tail(ratio: float, freedom: float, residual: float) -> float:
    """Log p of F, by the incomplete beta function's continued fraction, on its convergent side."""
    a, b, odds = residual / 2, freedom / 2, ratio * freedom / residual
    x = 1 / (1 + odds)
    front = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    front += b * math.log(odds) - (a + b) * math.log1p(odds)
    flipped = x > (a + 1) / (a + b + 2)
    if flipped:
        a, b, x = b, a, odds * x
    c, d, fraction = np.inf, 1.0, 1.0
    for n in range(1, _MAX_TERMS):
        m = n >> 1
        term = (-(a + m) * (a + b + m) if n & 1 else m * (b - m)) * x / ((a + n - 1) * (a + n))
        c, d = 1 + term / c, 1 / (1 + term * d)
        fraction *= c * d
        if n & 1 and abs(c * d - 1) < _PRECISION:
            break
    tail = front + math.log(fraction / a)
    return math.log1p(-math.exp(tail)) if flipped else tail
