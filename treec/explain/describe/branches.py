"""The branches out of each node of a folded tree, and the condition for each."""

import math
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from treec.ir import NEXT, Test, Tree
from treec.lowering.conditions import AllOf, AnyOf, Condition, Range, Within, conditions, within

_ELSEWHERE = 1 << 40  # in place of a target: another feature decides


class PrimarySplit(NamedTuple):
    """A node as people think of it: one feature decides, and others stand in for it."""

    branches: dict[int, Condition]
    surrogates: list[int]


class BranchConditions:
    """`last_codes` has the features that hold codes, each with its last: the unseen category's."""

    def __init__(self, tree: Tree, last_codes: Mapping[int, float]) -> None:
        self._tree, self._last_codes = tree, last_codes

    def exact(self, node: int) -> dict[int, Condition]:
        """For each target, when a row goes there."""
        tests = self._tests(node)
        if not tests:
            return {}
        merged = _on_first_feature(tests)
        if _ELSEWHERE not in (*merged.routes, merged.missing):
            tests = [merged]
        return _simplified(conditions(tests))

    def binary_splits(self) -> Iterator[tuple[int, int, float, int, int, int]]:
        """The nodes that one cut of a number divides in two, as nearly all of an ensemble's are.

        Each is its node, feature and cut, then the targets of low, high and missing values.
        """
        tree = self._tree
        node = np.flatnonzero(np.diff(tree.first_test) == 1)
        node = node[np.diff(tree.first_cut)[tree.first_test[node]] == 1]
        test = tree.first_test[node]
        feature, missing, route = tree.feature[test], tree.missing[test], tree.first_route[test]
        low, high = tree.routes[route], tree.routes[route + 1]
        is_binary = ((missing == low) | (missing == high)) & ~np.isin(feature, [*self._last_codes])
        fields = (node, feature, tree.cuts[tree.first_cut[test]], low, high, missing)
        return zip(*(field[is_binary].tolist() for field in fields), strict=True)

    def primary(self, node: int) -> PrimarySplit:
        """The same, but without the surrogates that take over for a missing or unseen value."""
        tests = self._tests(node)
        if len(tests) > 1:
            merged = _on_first_feature(tests)
            has_unseen = merged.feature in self._last_codes
            known = merged.routes[:-1] if has_unseen else merged.routes
            if len(set(known)) > 1 and _ELSEWHERE not in known:
                targets = {*merged.routes, merged.missing}
                branches = {target: within(merged, [target]) for target in targets - {_ELSEWHERE}}
                others = dict.fromkeys(t.feature for t in tests if t.feature != merged.feature)
                return PrimarySplit(
                    _simplified(branches), list(others) if _ELSEWHERE in targets else []
                )
        return PrimarySplit(self.exact(node), [])

    def _tests(self, node: int) -> list[Test]:
        return [
            _on_codes(test, self._last_codes[test.feature])
            if test.feature in self._last_codes
            else test
            for test in self._tree.tests(node)
        ]


class DecisionPath(NamedTuple):
    """A place where rows end: a leaf, or a node that stops, declines or blends them."""

    node: int
    target: int | None  # None at a leaf
    conditions: list[Condition]  # the path's, with each feature's merged into one


def decision_paths(branches: Callable[[int], Mapping[int, Condition]]) -> Iterator[DecisionPath]:
    """Every ending that a row can reach without blending, in preorder."""
    stack: list[tuple[int, list[Condition]]] = [(0, [])]
    while stack:
        node, path = stack.pop()
        onward = branches(node)
        if not onward:
            yield DecisionPath(node, None, path)
        children = []
        for target, condition in onward.items():
            merged = _joined(AllOf, [*path, condition])
            if merged == AnyOf(()):
                continue
            parts: list[Condition] = list(merged.parts) if isinstance(merged, AllOf) else [merged]
            if target < 0:
                yield DecisionPath(node, target, parts)
            else:
                children.append((target, parts))
        stack += reversed(children)


def _on_codes(test: Test, last: float) -> Test:
    """The same test for a feature that holds whole numbers, up to `last`, and no fewer than 0."""
    first = 0 if math.isfinite(last) else -math.inf
    cuts = sorted({math.floor(cut) for cut in test.cuts if first <= cut < last and cut > -math.inf})
    if math.isfinite(last) and last - 1 not in cuts:
        cuts.append(int(last) - 1)
    probes = [*cuts, cuts[-1] + 1 if cuts else 0]
    return test._replace(cuts=cuts, routes=[test.routes[bisect_left(test.cuts, x)] for x in probes])


def _on_first_feature(tests: Sequence[Test]) -> Test:
    """One test that does all that the node's tests do without reading another feature."""
    feature = tests[0].feature

    def follow(x: float) -> int:
        place = 0
        while (test := tests[place]).feature == feature:
            target = test.missing if math.isnan(x) else test.routes[bisect_left(test.cuts, x)]
            if target > NEXT:
                return int(target)
            place += 1 + NEXT - target
        return _ELSEWHERE

    cuts = sorted({cut for test in tests if test.feature == feature for cut in test.cuts})
    return Test(feature, cuts, [follow(x) for x in (*cuts, math.inf)], follow(math.nan))


def _simplified(branches: Mapping[int, Condition]) -> dict[int, Condition]:
    """Children first, from the lowest values up; a way that is never taken is dropped."""

    def place(way: tuple[int, Condition]) -> tuple[bool, float, int]:
        target, condition = way
        if not isinstance(condition, Within) or not condition.ranges:
            return target < 0, math.inf, target
        top = condition.ranges[0].up_to
        return target < 0, sys.float_info.max if top is None else top, target

    simple = sorted(((target, _simple(branches[target])) for target in branches), key=place)
    return {target: condition for target, condition in simple if condition != AnyOf(())}


def _simple(condition: Condition) -> Condition:
    if isinstance(condition, Within):
        return condition
    return _joined(type(condition), map(_simple, condition.parts))


def _joined(kind: type[AllOf] | type[AnyOf], parts: Iterable[Condition]) -> Condition:
    """The parts joined, with those on one feature merged. `AnyOf(())` is never true."""
    merged: dict[object, Condition] = {}
    for group in parts:
        for part in group.parts if isinstance(group, kind) else [group]:
            key = part.feature if isinstance(part, Within) else len(merged) + 0.5
            earlier = merged.get(key)
            if isinstance(part, Within) and isinstance(earlier, Within):
                part = _merged(earlier, part, all if kind is AllOf else any)
            is_never = isinstance(part, Within) and not (part.ranges or part.missing)
            if kind is AllOf and (is_never or part == AnyOf(())):
                return AnyOf(())
            merged[key] = part
    kept = tuple(merged.values())
    return kept[0] if len(kept) == 1 else kind(kept)


def _merged(first: Within, second: Within, join: Callable[[Iterable[bool]], bool]) -> Within:
    bounds = {bound for r in (*first.ranges, *second.ranges) for bound in (r.above, r.up_to)}
    cuts = sorted(bound for bound in bounds if bound is not None)
    tops = [*cuts, math.inf]
    inside = zip(_contains(first.ranges, tops), _contains(second.ranges, tops), strict=True)
    routes = [int(join(pair)) for pair in inside]
    missing = int(join((first.missing, second.missing)))
    return within(Test(first.feature, cuts, routes, missing), [1])


def _contains(ranges: Sequence[Range], values: Sequence[float]) -> list[bool]:
    tops = [math.inf if r.up_to is None else r.up_to for r in ranges]
    places = [bisect_left(tops, x) for x in values]
    return [
        place < len(ranges) and ((above := ranges[place].above) is None or above < x)
        for place, x in zip(places, values, strict=True)
    ]
