"""Tables for functions of one number that treec can only ask a library to compute.

Such a function must rise, fall or stay level between its *knots*. If it has few values, as binning
has, bisection finds every edge between them. Otherwise it is a *curve*, such as a quantile
transform. The trees then only ever learn on which side of their cuts its value lies, so a table
with an edge wherever it crosses a cut stands in for it exactly.

Each call of a library costs far more than each number in it. A search is therefore a generator,
which yields the points that it wants and is sent their values, and all of a step's searches share
each call.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.errors import UnsupportedError
from treec.ir import Array, Model
from treec.ir.arrays import offsets, run_indices
from treec.ir.flat import join
from treec.ir.floats import from_order_keys, just_above, just_below, order_keys, round_down
from treec.ir.steps import Cast, JointStep, Lookup, Step, UnaryStep
from treec.lowering.preimage import carry_back
from treec.reference.steps import apply_unary

SINGLE, DOUBLE = FLOAT_TYPES = np.dtype(np.float32), np.dtype(np.float64)

_POINTS_PER_CALL, _MOST_PARTS = 2048, 64  # a gap is cut in more than two, to save calls
_MOST_EDGES = 100_000  # in a complete table
# Beside a crossing, ever wider windows of this many points are tried, until one has enough values.
_WINDOW, _ENOUGH_VALUES, _WIDENING = 16, 10, 4

Points = Mapping[int, Array]  # for some of a step's outputs, by their index
Search = Generator[Array, Array, tuple[Array, Array]]  # it returns a table's cuts and values


class Functions(NamedTuple):
    """The outputs of a step, each a function of one number."""

    name: str  # of the step, for messages
    evaluate: Callable[[Points], Points]  # in the points' float type; NaN outside a domain
    knots: Points
    types: tuple[np.dtype, ...] = FLOAT_TYPES  # that it may be given, the narrowest first
    dips: bool = True  # whether rounding may turn it back for a moment, as in exp and pow


class Curve(Lookup, frozen=True, kw_only=True):
    """Stands for one output of a step, until `with_curves_tabulated` fills it in."""

    functions: Any  # a Functions
    output: int


def near_knots(knots: Array, dtype: np.dtype) -> Array:
    """The knots, zero and the ends of a float type, each with its neighbours, in order."""
    with np.errstate(over="ignore"):
        points = np.append(knots[~np.isnan(knots)], [-np.inf, 0, np.inf]).astype(dtype)
    around = [just_below(points, dtype), points, just_above(points, dtype)]
    return np.unique(around).astype(dtype)


def complete_tables(functions: Functions, blanks: Mapping[int, Lookup]) -> dict[int, Lookup]:
    """The blank steps of some outputs that have few values, with every edge filled in."""
    return _filled(functions, blanks, lambda output, dtype: None)


def with_curves_tabulated(model: Model) -> Model:
    """The model with a table in place of each `Curve`."""
    curves: dict[int, dict[int, Curve]] = defaultdict(dict)  # by their functions, and position
    for position, step in enumerate(model.steps):
        if isinstance(step, Curve):
            curves[id(step.functions)][position] = step
    if not curves:
        return model
    tabulator = _Tabulator(model)
    # The cuts on a curve may come through a later one, so the last is filled in first.
    for own in sorted(curves.values(), key=max, reverse=True):
        tabulator.fill_in(own)
    return replace(model, steps=tuple(tabulator.steps))


def with_crossings(function: Callable[[Array], Array], x: Array, y: Array, cuts: Array) -> Array:
    """The sorted points x, at which the function is y, and the two beside each of its crossings."""
    samples = _Samples(x.dtype, cuts, order_keys(x), y.astype(np.float64))
    search = samples.bisect()
    with suppress(StopIteration):
        points = next(search)
        while True:
            points = search.send(function(points))
    return np.union1d(x, from_order_keys(samples.keys, x.dtype))


class _Tabulator:
    """Carries the trees' cuts back to the curves, and so fills those in."""

    def __init__(self, model: Model) -> None:
        self.steps = list(model.steps)
        self._firsts = model.slot_count + offsets([step.width for step in model.steps])
        tests = join(model.trees)
        test = run_indices(tests.first_cut)
        matched = tests.match[test]
        self._cuts = np.append(tests.cuts, just_below(tests.cuts[matched]))
        self._tested = tests.feature[np.append(test, test[matched])]
        self._linear = {f for t in model.trees if t.linear for f in t.linear.feature.tolist()}
        self._readers: dict[int, list[int]] = defaultdict(list)  # the features made from each
        for feature in model.with_sources(model.tree_features()):
            if feature >= model.slot_count:
                step, output = self._origin(feature)
                for source in step.sources(output):
                    self._readers[source].append(feature)

    def fill_in(self, curves: Mapping[int, Curve]) -> None:
        """Put tables in place of the curves of one step, which are given by their positions."""
        positions = {curve.output: position for position, curve in curves.items()}
        functions = next(iter(curves.values())).functions

        def cuts_on(output: int, dtype: np.dtype) -> Array:
            position = positions[output]
            dtype = dtype if curves[position].keep_type else DOUBLE
            return self._cuts_on(int(self._firsts[position]), dtype, functions.name)

        blanks = {curve.output: curve for curve in curves.values()}
        for output, table in _filled(functions, blanks, cuts_on).items():
            self.steps[positions[output]] = table

    def _origin(self, feature: int) -> tuple[Step, int]:
        position = int(np.searchsorted(self._firsts, feature, "right")) - 1
        return self.steps[position], int(feature - self._firsts[position])

    def _cuts_on(self, feature: int, dtype: np.dtype, step_name: str) -> Array:
        readers = [(made, *self._origin(made)) for made in self._readers[feature]]
        if feature in self._linear or any(isinstance(step, JointStep) for _, step, _ in readers):
            raise UnsupportedError(
                f"the model combines the result of {step_name} with other values, which C cannot "
                "do bit for bit; use that step only just ahead of trees, which do not need it"
            )
        found = [self._cuts[self._tested == feature]]
        for made, step, output in readers:
            assert isinstance(step, UnaryStep)
            if isinstance(step, Lookup):
                found.append(step.for_type(dtype).edges)
                continue
            types = {apply_unary(step, output, np.zeros(0, dtype)).dtype}
            if isinstance(step, Cast) and step.to is None:  # a wider column may widen this one
                types.add(DOUBLE)
            cuts = np.concatenate([self._cuts_on(made, own, step_name) for own in types])
            one_test = np.zeros(len(cuts), int)
            found.append(carry_back(step, np.array([output]), dtype, one_test, cuts)[1])
        return np.unique(np.concatenate(found))


def _filled(
    functions: Functions,
    blanks: Mapping[int, Lookup],
    cuts_on: Callable[[int, np.dtype], Array | None],
) -> dict[int, Lookup]:
    found = []
    for dtype in functions.types:
        starts = {output: near_knots(functions.knots[output], dtype) for output in blanks}
        searches = {k: _search(x, cuts_on(k, dtype), functions.dips) for k, x in starts.items()}
        found.append(_run(functions, searches))
    tables = {}
    for output, blank in blanks.items():
        narrow, wide = (
            Lookup(blank.features, *own[output], False, blank.keep_type)
            for own in (found[0], found[-1])
        )
        edges = round_down(np.append(narrow.cuts, wide.cuts), SINGLE)
        x = np.concatenate([edges, just_above(edges, SINGLE), [0, np.nan]]).astype(SINGLE)
        if not np.array_equal(apply_unary(narrow, 0, x), apply_unary(wide, 0, x), equal_nan=True):
            wide = replace(wide, float32_cuts=narrow.cuts, float32_values=narrow.values)
        tables[output] = wide
    return tables


def _run(functions: Functions, searches: Mapping[int, Search]) -> dict[int, tuple[Array, Array]]:
    wanted, results = {output: next(search) for output, search in searches.items()}, {}
    while wanted:
        for output, values in functions.evaluate(wanted).items():
            try:
                wanted[output] = searches[output].send(values.astype(np.float64))
            except StopIteration as end:
                results[output] = end.value
                del wanted[output]
            except _TooManyEdgesError:
                raise UnsupportedError(
                    f"{functions.name} has too many values to list; apply it before the pipeline"
                ) from None
    return results


def _search(start: Array, cuts: Array | None, dips: bool) -> Search:
    """A table with an edge wherever the function crosses a cut or, with no `cuts`, changes."""
    dtype, values = start.dtype, (yield np.append(start, start.dtype.type(np.nan)))
    samples, missing = _Samples(dtype, cuts, order_keys(start), values[:-1]), values[-1]
    yield from samples.bisect()
    if dips and cuts is not None:
        yield from samples.scan()
        yield from samples.bisect()
    edges = samples.edges()
    values = samples.values[np.append(edges[:1] if len(edges) else 0, edges + 1)]
    tops = from_order_keys(samples.keys[edges], dtype).astype(np.float64)
    return tops, np.append(values, missing)


class _TooManyEdgesError(Exception):
    """A function that seemed to have few values has too many for a complete table."""


class _Samples:
    """Points of a function, by their order among the floats, and its values there."""

    def __init__(self, dtype: np.dtype, cuts: Array | None, keys: Array, values: Array) -> None:
        self._dtype, self._cuts, self.keys, self.values = dtype, cuts, keys, values

    def edges(self) -> Array:
        """The indices of the points that the next one differs from, in a way that matters."""
        is_nan = np.isnan(self.values)
        sides = self.values if self._cuts is None else np.searchsorted(self._cuts, self.values)
        differs = (sides[1:] != sides[:-1]) & ~is_nan[1:]
        return np.flatnonzero(differs | (is_nan[1:] != is_nan[:-1]))

    def bisect(self) -> Generator[Array, Array, None]:
        """Close in on every edge, until it lies between two neighbouring floats."""
        while True:
            edges = self.edges()
            if self._cuts is None and len(edges) > _MOST_EDGES:
                raise _TooManyEdgesError
            low, high = self.keys[edges], self.keys[edges + 1]
            low, high = low[low + 1 < high, None], high[low + 1 < high, None]
            if not len(low):
                return
            parts = min(max(_POINTS_PER_CALL // len(low), 2), _MOST_PARTS)
            keys = low + np.maximum((high - low) // parts, 1) * np.arange(1, parts)
            keys = keys[keys < high]
            self._add(keys, (yield from_order_keys(keys, self._dtype)))

    def scan(self) -> Generator[Array, Array, None]:
        """Look on both sides of each edge for further crossings.

        Rounding makes a curve dip now and then, by a few of its own last bits. Where it is nearly
        level, one such bit spans many floats.
        """
        edges = self.edges()
        starts = np.append(self.keys[edges], self.keys[edges + 1])
        strides = np.repeat([-1, 1], len(edges))
        infinity = order_keys(np.array([np.inf], self._dtype))[0]
        room = np.iinfo(np.int64).max - order_keys(np.array([np.inf]))[0]  # to add without overflow
        while len(starts):
            keys = starts[:, None] + strides[:, None] * np.arange(1, _WINDOW + 1)
            keys = np.clip(keys, -infinity, infinity).ravel()
            values = yield from_order_keys(keys, self._dtype)
            self._add(keys, values)
            windows = values.reshape(-1, _WINDOW)
            is_level = (windows[:, 1:] != windows[:, :-1]).sum(axis=1) < _ENOUGH_VALUES
            strides = strides * _WIDENING
            goes_on = is_level & (np.abs(strides) * _WINDOW <= min(room, infinity))
            starts, strides = starts[goes_on], strides[goes_on]

    def _add(self, keys: Array, values: Array) -> None:
        """Add points, and then keep only the outermost and those beside an edge."""
        self.keys, first = np.unique(np.append(self.keys, keys), return_index=True)
        self.values = np.append(self.values, values)[first]
        edges = self.edges()
        kept = np.unique(np.concatenate([[0, len(first) - 1], edges, edges + 1]))
        self.keys, self.values = self.keys[kept], self.values[kept]
