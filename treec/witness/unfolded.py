"""Witness rows from a model's own steps and tests, found without the lowering that they check.

The steps only ever run forward. For each tested feature, a search keeps sorted points of its input
slot, between any two of which the feature rises, falls or stays the same. Wherever the next step
or a test changes its behaviour between two points, bisection adds the two floats at that edge.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

from treec.ir import Array, Model, Test, Tree
from treec.ir.floats import from_order_keys, just_below, order_keys
from treec.ir.steps import Function, Lookup, OneHot, Replace, UnaryStep
from treec.reference.steps import Features, apply_unary
from treec.reference.walk import walk

_ROWS_PER_TEST = 8  # on average, where tests are sampled
_LEAST_ROWS = 2_000
# Where a function turns, or its domain begins.
_FUNCTION_EDGES = {"abs": 0.0, "sqrt": 0.0, "log": 0.0, "log10": 0.0, "log1p": -1.0}

_Steps = tuple[tuple[UnaryStep, int], ...]  # from a slot to a feature, each with the output used


def unfolded_rows(
    model: Model, starts: Array, arithmetic: np.dtype, *, missing: bool, max_tests: int | None
) -> Array:
    """Rows that reach each test with its slot at every edge that matters there, and missing.

    Each is one of `starts` with one value changed, and has their type. `arithmetic` is the float
    type in which the steps get a slot. Past `max_tests`, tests are sampled.
    """
    rng, slots = np.random.default_rng(0), model.slots
    changes = []
    for (slot, steps), reached in _reached_tests(model, starts, arithmetic, max_tests, rng).items():
        points = _search(steps, [test for test, _ in reached], arithmetic)
        features = _forward(steps, points)
        may_be_missing = missing and starts.dtype.kind == "f" and not slots[slot].input.encoder
        for test, start in reached:
            routes = _routes(test, features)
            values = _around(points[:-1][routes[:-1] != routes[1:]], starts.dtype)
            changes += [(start, slot, value) for value in values.tolist()]
            if may_be_missing:
                changes.append((start, slot, np.nan))
    most = None if max_tests is None else max(_ROWS_PER_TEST * max_tests, _LEAST_ROWS)
    start_of, slot_of, value_of = rng.permutation(np.reshape(changes, (-1, 3)))[:most].T
    rows = starts[start_of.astype(int)]
    rows[np.arange(len(rows)), slot_of.astype(int)] = value_of
    return rows


def _reached_tests(
    model: Model, starts: Array, arithmetic: np.dtype, most: int | None, rng: np.random.Generator
) -> dict[tuple[int, _Steps], list[tuple[Test, int]]]:
    """The tests of single slots, by slot and steps. Each comes with a row that reaches its node."""
    features, found = Features(model, starts.astype(arithmetic)), []
    for tree in model.trees:
        rows = np.repeat(_row_through_each_node(tree, features), np.diff(tree.first_test))
        found += [(tree, index, row) for index, row in enumerate(rows.tolist()) if row >= 0]
    origins, by_chain = model.origins(), defaultdict(list)
    for chosen in np.sort(rng.permutation(len(found))[:most]).tolist():
        tree, index, row = found[chosen]
        test, steps = tree.test(index), []
        feature = test.feature
        while (origin := origins[feature]) and isinstance(origin[0], UnaryStep):
            steps.append((origin[0], origin[1]))
            [feature] = origin[0].sources(origin[1])
        if origin is None:
            by_chain[feature, tuple(reversed(steps))].append((test, row))
    return by_chain


def _row_through_each_node(tree: Tree, features: Features) -> Array:
    """-1 for a node that no row reaches."""
    rows, tested = np.full(tree.node_count, -1), np.unique(tree.feature)
    if not len(tested):
        return rows
    table = np.stack([features[feature] for feature in tested.tolist()], axis=1, dtype=np.float64)
    endings = walk(tree, table, np.searchsorted(tested, np.arange(tested[-1] + 1)))
    node, row = endings.node, endings.row
    while len(node):
        node, first = np.unique(node, return_index=True)
        node, row = node[node >= 0], row[first][node >= 0]
        fresh = rows[node] < 0
        rows[node[fresh]] = row[fresh]
        node, row = tree.parent[node[fresh]], row[fresh]
    return rows


def _search(steps: _Steps, tests: list[Test], dtype: np.dtype) -> Array:
    """Sorted values of the slot, with the two at every edge of a step or a test among them."""
    points = np.array([-np.inf, np.inf], dtype)
    for done, (step, output) in enumerate(steps):
        points = _bisect(steps[:done], points, _edges(step, output))
    cuts = [_both_sides(test.cuts) if test.match else test.cuts for test in tests]
    return _bisect(steps, points, np.concatenate(cuts))


def _edges(step: UnaryStep, output: int) -> Array:
    """The inputs just after which a step may jump back, turn or stop giving NaN."""
    match step:
        case Replace():
            return np.array([just_below(step.lows[output]), step.highs[output]])
        case Lookup():
            keys = np.append(step.cuts, step.for_type(np.dtype(np.float32)).cuts)
            return _both_sides(keys) if step.match else keys
        case OneHot():
            return _both_sides([output])
        case Function() if step.name in _FUNCTION_EDGES:
            return _both_sides([_FUNCTION_EDGES[step.name]])
    return np.zeros(0)


def _both_sides(keys: ArrayLike) -> Array:
    return np.append(just_below(keys), np.asarray(keys, np.float64))


def _bisect(steps: _Steps, points: Array, edges: Array) -> Array:
    """The points, and the two neighbouring floats wherever the steps' result crosses an edge."""
    edges = np.unique(edges)
    ranks = np.searchsorted(edges, _forward(steps, points))
    counts = np.abs(np.diff(ranks))
    gap = np.repeat(np.arange(len(counts)), counts)
    if not len(gap):
        return points
    within = np.arange(len(gap)) - np.searchsorted(gap, gap)
    crossed = edges[np.minimum(ranks[gap], ranks[gap + 1]) + within]
    starts_below = ranks[gap] < ranks[gap + 1]
    low, high = order_keys(points[gap]), order_keys(points[gap + 1])
    while (low + 1 < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        results = _forward(steps, from_order_keys(middle, points.dtype))
        before = (results <= crossed) == starts_below
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    return np.union1d(points, from_order_keys(np.append(low, high), points.dtype))


def _forward(steps: _Steps, values: Array) -> Array:
    for step, output in steps:
        values = apply_unary(step, output, values)
    return values.astype(np.float64)


def _routes(test: Test, values: Array) -> Array:
    buckets = np.searchsorted(test.cuts, values)
    if test.match:
        buckets[~np.isin(values, test.cuts)] = len(test.cuts)
    return np.where(np.isnan(values), test.missing, np.take(test.routes, buckets))


@np.errstate(over="ignore")
def _around(edges: Array, dtype: np.dtype) -> Array:
    """The value of a row's type that is nearest to each edge, and the next on either side."""
    if dtype.kind == "f":
        nearest = edges.astype(dtype)
        sides = [np.nextafter(nearest, dtype.type(end)) for end in (-np.inf, np.inf)]
        return np.unique([nearest, *sides])
    whole = np.rint(edges.astype(np.float64))[:, None] + np.arange(-1, 2)
    return np.unique(np.clip(whole, np.iinfo(dtype).min, np.iinfo(dtype).max))
