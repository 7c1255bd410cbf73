"""Rules that clean one column, as IR steps: what Python applies is what the C folds in."""

from collections.abc import Sequence

import numpy as np

from treec.ir import Array
from treec.ir.floats import just_above, just_below
from treec.ir.steps import Cast, Impute, Lookup, Replace, UnaryStep
from treec.reference.steps import apply_unary

_ONE = np.array([0])


def apply_steps(steps: Sequence[UnaryStep], column: Array) -> Array:
    for step in steps:
        column = apply_unary(step, 0, column)
    return column


def number_steps(
    column: Array, outliers: float | None, impute: bool, bins: int | Sequence[float] | None
) -> list[UnaryStep]:
    """Outliers become missing, missing values the mean, and values their bin, in that order."""
    steps: list[UnaryStep] = []
    known = column[np.isfinite(column)]
    # The rarer value of a yes-or-no column is no outlier, however rare.
    if outliers is not None and len(np.unique(known)) > 2:
        low, high = known.mean() + np.array([-outliers, outliers]) * known.std()
        low, high = min(low, np.median(known)), max(high, np.median(known))
        for band in ([-np.inf], just_below([low])), (just_above([high]), [np.inf]):
            steps.append(Replace(_ONE, *map(np.array, (*band, [np.nan]))))
        known = known[(known >= low) & (known <= high)]
    if impute and len(known):
        steps.append(Impute(_ONE, np.array([known.mean()])))
    if len(cuts := _cuts(known, bins)):
        steps.append(Lookup(_ONE, cuts, np.append(np.arange(len(cuts) + 1), np.nan), match=False))
    return [Cast(_ONE, "float64"), *steps] if steps else []


def _cuts(known: Array, bins: int | Sequence[float] | None) -> Array:
    """The top of each bin but the last. A column of few enough values is left as it is."""
    if not isinstance(bins, int | np.integer):
        return np.unique(np.array([] if bins is None else bins, np.float64))
    if len(np.unique(known)) <= bins:
        return np.zeros(0)
    cuts = np.quantile(known, np.arange(1, bins) / bins, method="inverted_cdf")
    return np.unique(np.minimum(cuts, known[known < known.max()].max()))


def category_steps(codes: Array, rare: float | None, impute: bool) -> list[UnaryStep]:
    """Rare and unseen categories become missing, and missing values the commonest category."""
    seen, rows = np.unique(codes[~np.isnan(codes)], return_counts=True)
    kept = seen[rows >= min((rare or 0) * rows.sum(), rows.max())]
    missing = seen[rows.argmax()] if impute else np.nan
    return [Lookup(_ONE, kept, np.append(kept, [missing, missing]), match=True)]
