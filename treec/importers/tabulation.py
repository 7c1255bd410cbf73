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
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.errors import UnsupportedError
from treec.ir import Array, Model
from treec.ir.arrays import run_indices
from treec.ir.flat import join
from treec.ir.floats import from_order_keys, just_above, just_below, order_keys, round_down
from treec.ir.steps import Cast, Lookup, Step, UnaryStep
from treec.lowering.preimage import carry_back
from treec.reference.steps import apply_unary

SINGLE, DOUBLE = FLOAT_TYPES = np.dtype(np.float32), np.dtype(np.float64)

_POINTS_PER_CALL, _MOST_PARTS = 2048, 64  # a gap is cut in more than two, to save calls
_MOST_EDGES = 1_000_000  # in one table
# Beside a crossing, ever wider windows of this many points are tried, until one has enough values.
_WINDOW, _ENOUGH_VALUES, _WIDENING = 16, 10, 4

Points = Mapping[int, Array]  # for some of a step's outputs, by their index
Search = Generator[Array, Array, tuple[Array, Array]]  # it returns a table's cuts and values


class Functions(NamedTuple):
    """The outputs of a step, each a function of one number."""

    name: str  # of the step, for messages
    evaluate: Callable[[Points], Points]  # in the points' float type; NaN outside a domain
    knots: Points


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
    positions: dict[int, dict[int, int]] = defaultdict(dict)  # by step's functions, and output
    curves = {index: step for index, step in enumerate(model.steps) if isinstance(step, Curve)}
    for position, curve in curves.items():
        positions[id(curve.functions)][curve.output] = position
    # The cuts on a curve may come through a later one, so the last is filled in first.
    for own in sorted(positions.values(), key=lambda own: -max(own.values())):
        functions = curves[min(own.values())].functions
        cuts = partial(_CutFinder(model, functions.name).after_steps, own)
        tables = _filled(functions, {output: curves[at] for output, at in own.items()}, cuts)
        by_position = {own[output]: table for output, table in tables.items()}
        steps = (by_position.get(position, step) for position, step in enumerate(model.steps))
        model = replace(model, steps=tuple(steps))
    return model


class _CutFinder:
    """Carries the trees' cuts back to the features that they are made from."""

    def __init__(self, model: Model, step_name: str) -> None:
        self._steps, self._step_name = model.steps, step_name
        self._firsts = model.slot_count + np.cumsum([0, *(step.width for step in model.steps)])
        tests = join(model.trees)
        test = run_indices(tests.first_cut)
        matched = tests.match[test]
        self._cuts = np.append(tests.cuts, just_below(tests.cuts[matched]))
        self._tested = tests.feature[np.append(test, test[matched])]
        self._linear = {f for t in model.trees if t.linear for f in t.linear.feature.tolist()}
        self._readers: dict[int, list[tuple[Step, int, int]]] = defaultdict(list)
        origins = model.origins()
        for feature in model.with_sources(model.tree_features()):
            if origin := origins[feature]:
                for source in origin[0].sources(origin[1]):
                    self._readers[source].append((*origin, feature))
        self._on = cache(self._find)

    def after_steps(self, positions: Mapping[int, int], output: int, dtype: np.dtype) -> Array:
        """The cuts on the step at `positions[output]`, when that is given this float type."""
        step = self._steps[positions[output]]
        assert isinstance(step, Lookup)
        return self._on(int(self._firsts[positions[output]]), dtype if step.keep_type else DOUBLE)

    def _find(self, feature: int, dtype: np.dtype) -> Array:
        if feature in self._linear:
            raise self._combined()
        found = [self._cuts[self._tested == feature]]
        for step, output, made in self._readers[feature]:
            if not isinstance(step, UnaryStep):
                raise self._combined()
            if isinstance(step, Lookup):
                found.append(step.for_type(dtype).edges)
                continue
            types = {apply_unary(step, output, np.zeros(0, dtype)).dtype}
            if isinstance(step, Cast) and step.to is None:  # a wider column may widen this one
                types.add(DOUBLE)
            cuts = np.concatenate([self._on(made, own) for own in types])
            one_test = np.zeros(len(cuts), int)
            found.append(carry_back(step, np.array([output]), dtype, one_test, cuts)[1])
        return np.unique(np.concatenate(found))

    def _combined(self) -> UnsupportedError:
        return UnsupportedError(
            f"the model computes further with the result of {self._step_name}, which C cannot "
            "reproduce bit for bit; apply that step last, and only ahead of trees"
        )


def _filled(
    functions: Functions,
    blanks: Mapping[int, Lookup],
    cuts_on: Callable[[int, np.dtype], Array | None],
) -> dict[int, Lookup]:
    found = {}
    for dtype in FLOAT_TYPES:
        searches = {
            output: _search(near_knots(functions.knots[output], dtype), cuts_on(output, dtype))
            for output in blanks
        }
        found[dtype] = _run(functions, searches)
    tables = {}
    for output, blank in blanks.items():
        narrow, wide = (
            Lookup(blank.features, *found[dtype][output], False, blank.keep_type)
            for dtype in FLOAT_TYPES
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
        if max(map(len, wanted.values())) > 2 * _WINDOW * _MOST_EDGES:
            raise UnsupportedError(
                f"{functions.name} has too many values to tabulate; apply it before the pipeline"
            )
        for output, values in functions.evaluate(wanted).items():
            try:
                wanted[output] = searches[output].send(values.astype(np.float64))
            except StopIteration as end:
                results[output] = end.value
                del wanted[output]
    return results


def _search(start: Array, cuts: Array | None) -> Search:
    """A table with an edge wherever the function crosses a cut or, with no `cuts`, changes."""
    dtype, values = start.dtype, (yield np.append(start, start.dtype.type(np.nan)))
    samples, missing = _Samples(dtype, cuts, order_keys(start), values[:-1]), values[-1]
    yield from samples.bisect()
    if cuts is not None:
        yield from samples.scan()
        yield from samples.bisect()
    edges = samples.edges()
    values = samples.values[np.append(edges[:1] if len(edges) else 0, edges + 1)]
    tops = from_order_keys(samples.keys[edges], dtype).astype(np.float64)
    return tops, np.append(values, missing)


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
