"""Which float type a model's training table had. The package's docstring says why that matters.

A learner cuts at a training value or midway between two, after any scaling, so the last bits of a
cut tell which arithmetic made it. These are the signs of float32:

- A scaler's constants are float32 values. StandardScaler's never are.
- On a grid of whole numbers or short decimals, float32 arithmetic gives the cuts (`grids.py`).
- Trees that compare in float64 have cuts of few bits.
- Some learners cut at the values themselves. Scaling in float32 can give only some of the floats,
  so if it can give every cut, and few of their neighbours, then it made them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import takewhile
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from treec.ir import Array, Model
from treec.ir.floats import from_order_keys, just_above, last_where, order_keys
from treec.ir.steps import Arithmetic, Cast, Function
from treec.lowering.analysis.column_cuts import ColumnCuts, cuts_by_column
from treec.lowering.analysis.grids import (
    MOST_OF_THE_CUTS,
    Matches,
    find_grid,
    has_short_cuts,
    is_near,
    match_cuts,
)
from treec.lowering.conversion import one_for_each_float, shortest_decimals

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_CUTS_EXAMINED = 256  # in one column, at most
_DEVIATIONS = 3  # standard deviations by which one arithmetic must beat the other in a sign test
_DEVIATIONS_IF_MIXED = 5  # and by which each must win in some column, to show both types
_FEWEST_MISSED = 3  # cuts that one arithmetic must miss, if the other is to win by matching all
_FEWEST_SKIPPED = 8  # floats beside the cuts that must be out of reach, to rule out chance
_NEIGHBOURS = np.arange(-8, 9)  # the floats around a value that are tried as inputs
_ZERO_BAND = 1e-30  # LightGBM cuts just either side of zero, whatever the values
# How many zeros end the bits of a float64 that is:
_MIDPOINT_ZEROS = 20  # midway between two float32 values of like size
_FLOAT32_ZEROS = 29  # a float32 value
_SIMPLE_ZEROS = 34  # a simple fraction, such as 3 / 1024
_MIDPOINT_DIGITS = 10  # are enough for a decimal midway between two that float32 can hold


class Precision(NamedTuple):
    """What the cuts show about the training table. The defaults mean that they show nothing."""

    dtype: np.dtype | None = None  # the table's type, where the model shows it
    binary_slots: frozenset[int] = frozenset()  # those that held float32 values, not decimals
    known: Mapping[int, Array] = MappingProxyType({})  # by slot: long values that cuts lie at
    is_mixed: bool = False  # some columns were scaled in float32, and others in float64
    single_slots: frozenset[int] = frozenset()  # those that a step computed with in float32


@np.errstate(all="ignore")
def fitted_precision(model: Model) -> Precision:
    """Weigh every sign of the training table's float type."""
    if model.conventions.cut_position == "unknown":
        return Precision()
    every = list(cuts_by_column(model))
    columns = [_thinned(column) for column in every]
    wide = [column for column in columns if column.is_compared_in_float64]

    # Which columns held float32 values, whatever type they were then computed in?
    binary = {column.slot for column in wide if not column.computes and _has_binary_cuts(column)}
    evidence = []
    for column in (column for column in columns if column.computes):
        grid = find_grid(column)
        match = match_cuts(column, grid)
        if grid.is_binary or _beats(match.widened, match.decimal, column.at_values):
            binary.add(column.slot)
        if column.computes_in_own_type:
            evidence.append(match)

    # Which types were the scaled columns computed in?
    types, by_group = _types_shown(evidence), _types_by_group(evidence)
    types = types.union(*by_group.values()) if _SINGLE in types else types
    # A group that shows nothing goes with the rest of the table.
    casts = [cast for cast, own in by_group.items() if (own or types) == {_SINGLE}]
    sources = model.with_sources(f for cast in casts for f in (*cast.like, *cast.features))
    single = frozenset(sources) & frozenset(range(model.slot_count))
    if _saw_only_float32(wide):
        types.add(_SINGLE)
        binary |= {column.slot for column in wide if not column.computes}
    if _SINGLE in types and any(not c.computes and _has_long_cuts(c) for c in wide):
        types.add(_DOUBLE)
    if len(types) > 1 or (single and _SINGLE not in types):
        return Precision(None, frozenset(binary), is_mixed=True, single_slots=single)
    if _SINGLE in types:
        return Precision(_SINGLE, frozenset(binary), single_slots=single)
    known = {
        column.slot: values
        for column in every
        if column.slot not in binary and len(values := _long_values(column))
    }
    return Precision(_DOUBLE if types else None, frozenset(binary), known)


def _types_by_group(matches: list[Matches]) -> dict[Cast, set[np.dtype]]:
    """The types shown by each group of columns that a step scaled together, by the group's cast."""
    groups = defaultdict(list)
    for match in matches:
        steps = (step for step, _ in match.column.steps)
        before = takewhile(lambda step: not isinstance(step, Arithmetic | Function), steps)
        if casts := [step for step in before if isinstance(step, Cast) and step.like]:
            groups[casts[-1]].append(match)
    return {cast: _types_shown(members) for cast, members in groups.items()}


def _types_shown(matches: list[Matches]) -> set[np.dtype]:
    """The types that these columns were scaled in, as far as that shows."""
    if not matches:
        return set()
    columns, cuts_at_values = [match.column for match in matches], matches[0].column.at_values
    factor_types = _factor_types(columns)
    leads = [_lead(match.single, match.double) for match in matches]
    if min(max(leads), -min(leads)) > _DEVIATIONS_IF_MIXED:
        return {_SINGLE, _DOUBLE}
    if _SINGLE in factor_types:
        return factor_types
    single = np.concatenate([match.single for match in matches])
    double = np.concatenate([match.double for match in matches])
    if _beats(double, single, cuts_at_values):
        return {_DOUBLE}
    is_single = (
        _beats(single, double, cuts_at_values)
        or _has_float32_divisors(columns)
        or (cuts_at_values and _only_float32_hits_every_cut(columns))
    )
    return {_SINGLE} if is_single else set()


def _thinned(column: ColumnCuts) -> ColumnCuts:
    """An even sample of the column's cuts."""
    cuts = column.cuts[np.abs(column.cuts) > _ZERO_BAND]
    return column._replace(cuts=cuts[:: 1 + len(cuts) // _CUTS_EXAMINED])


def _ends_in_zeros(values: Array, count: int) -> Array:
    """Whether each float64's bits end in `count` zeros, give or take one in the last bit."""
    return np.asarray((np.abs(order_keys(values)) + 1) % 2**count <= 2)


def _is_fraction(cuts: Array) -> Array:
    """Whether each cut is neither a whole number nor midway between two."""
    return ~is_near(np.round(2 * cuts) / 2, cuts)


def _constants(columns: list[ColumnCuts], operation: str) -> Array:
    constants = [
        step.operands[output]
        for column in columns
        for step, output in column.steps
        if isinstance(step, Arithmetic) and step.operation == operation
    ]
    return np.array(constants)


def _has_float32_divisors(columns: list[ColumnCuts]) -> bool:
    """Whether scalers divide only by float32 values, of which some are no short decimal."""
    divisors = _constants(columns, "divide")
    is_decimal = shortest_decimals(divisors.astype(np.float32)) == divisors
    is_telling = ~is_decimal & _is_fraction(divisors) & ~_ends_in_zeros(divisors, _SIMPLE_ZEROS)
    return bool((divisors.astype(np.float32) == divisors).all() and is_telling.any())


def _factor_types(columns: list[ColumnCuts]) -> set[np.dtype]:
    """The types that scalers worked out their factors in. A simple fraction shows neither."""
    factors = _constants(columns, "multiply")
    factors = factors[_is_fraction(factors) & ~_ends_in_zeros(factors, _SIMPLE_ZEROS)]
    return {_SINGLE if short else _DOUBLE for short in _ends_in_zeros(factors, _FLOAT32_ZEROS)}


def _has_binary_cuts(column: ColumnCuts) -> bool:
    """Whether the cuts are binary fractions, of which some are no short decimal."""
    cuts, is_short = column.cuts, _ends_in_zeros(column.cuts, _MIDPOINT_ZEROS)
    is_decimal = is_near(shortest_decimals(cuts.astype(np.float32)), cuts)
    is_telling = is_short & _is_fraction(cuts) & ~is_decimal
    return bool(is_short.sum() >= MOST_OF_THE_CUTS * len(cuts) and is_telling.any())


def _has_long_cuts(column: ColumnCuts) -> bool:
    """Whether the cuts have too many bits to have come from float32 values."""
    is_long = ~_ends_in_zeros(column.cuts, _MIDPOINT_ZEROS)
    return bool(is_long.sum() >= max(_FEWEST_MISSED, len(is_long) / 2))


def _saw_only_float32(columns: list[ColumnCuts]) -> bool:
    """Whether every column's cuts could come from float32 values, and some could from no others."""
    is_shown = False
    for column in columns:
        cuts, is_short = column.cuts, _ends_in_zeros(column.cuts, _MIDPOINT_ZEROS)
        if is_short.sum() < MOST_OF_THE_CUTS * len(cuts) or (np.abs(cuts) > 2**24).any():
            return False
        is_telling = is_short & _is_fraction(cuts) & ~_ends_in_zeros(cuts, _SIMPLE_ZEROS)
        is_shown |= bool(is_telling.any())
    return is_shown


def _only_float32_hits_every_cut(columns: list[ColumnCuts]) -> bool:
    """Whether float32 arithmetic can give each value that was cut at, but not those beside it."""
    skipped = 0
    for column in columns:
        is_missed, is_skipped_below = _out_of_reach(column, lambda values: values)
        if is_missed.any():
            return False
        skipped += int(is_skipped_below.sum())
    decimals_miss = any(_out_of_reach(column, shortest_decimals)[0].any() for column in columns)
    return skipped >= _FEWEST_SKIPPED and decimals_miss


def _out_of_reach(column: ColumnCuts, read: Callable[[Array], Array]) -> tuple[Array, Array]:
    """For each value that was cut at: whether no float32 input gives it, and the same for the
    float below it. `read` turns a float32 input into the number that the steps are given.
    """
    # The outermost cuts may lie beyond all values, to part the missing ones from the rest.
    inner = column._replace(cuts=column.cuts[1:-1])
    below, values = inner.cuts, just_above(inner.cuts, np.float32)
    keys = order_keys(inner.in_own_units()[0].astype(np.float32)) + _NEIGHBOURS[:, None]
    near = inner.transform(read(from_order_keys(keys, np.float32)))
    # Where the floats that were tried do not reach past both, they are too fine to tell.
    is_spanned = (near.min(axis=0) <= below) & (near.max(axis=0) > values)
    return is_spanned & (near != values).all(axis=0), is_spanned & (near != below).all(axis=0)


def _long_values(column: ColumnCuts) -> Array:
    """The training values that the cuts may lie at, where those are no short decimals.

    A ratio such as 16 / 15 recurs in a table, and its shortest decimal may lie across its cut.
    """
    if column.is_compared_in_float64:
        raw, size = column.in_own_units()
        unit = 10 ** (np.floor(np.log10(size)) + 1 - _MIDPOINT_DIGITS)
        cuts = column.cuts[np.abs(raw / unit - np.round(raw / unit)) > 1e-3]
        cuts = cuts[np.abs(cuts) > _ZERO_BAND]
    elif column.at_values and column.computes and _has_long_values(_thinned(column)):
        cuts = column.cuts
    else:
        return np.zeros(0)
    if column.computes and len(cuts):
        edges = last_where(lambda x: ~(column.transform(x) > cuts), len(cuts), np.float64)
        cuts = just_above(edges) if column.at_values else edges
    return one_for_each_float(cuts[np.isfinite(cuts)])


def _has_long_values(column: ColumnCuts) -> bool:
    """Whether a cut lies at a value that no float32's shortest decimal gives."""
    if find_grid(column).is_certain or has_short_cuts(column):  # cuts midway between values
        return False
    is_missed, _ = _out_of_reach(column, shortest_decimals)
    return bool(is_missed.any())


def _lead(these: Array, those: Array) -> float:
    """By how many standard deviations `these` match more cuts than `those`."""
    wins, losses = int((these & ~those).sum()), int((those & ~these).sum())
    return (wins - losses) / math.sqrt(max(1, wins + losses))


def _beats(these: Array, those: Array, cuts_at_values: bool) -> bool:
    """Whether `these` match clearly more cuts, or all of them while `those` miss some."""
    fewest = 1 if cuts_at_values else _FEWEST_MISSED  # a guess between two values may be wrong
    return _lead(these, those) > _DEVIATIONS or bool(these.all() and (~those).sum() >= fewest)
