"""The condition for each branch of a folded tree's nodes, and for each path from the root."""

import math
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from treec.ir import NEXT, Test, Tree
from treec.lowering.conditions import AllOf, AnyOf, Condition, Range, Within, conditions, within

_ELSEWHERE = 1 << 40  # not a real target: it marks the values for which another feature decides


class PrimarySplit(NamedTuple):
    """A split on one feature, with the surrogate features that decide where it is missing."""

    branches: dict[int, Condition]
    surrogates: list[int]


class BranchConditions:
    """A tree's conditions. `last_codes` maps each categorical feature to its unseen code."""

    def __init__(self, tree: Tree, last_codes: Mapping[int, float]) -> None:
        self._tree, self._last_codes = tree, last_codes

    def exact(self, node: int) -> dict[int, Condition]:
        """For each of a node's targets, the condition under which a row goes there."""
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
        """Like `exact`, but it only names the surrogates for missing and unseen values."""
        tests = self._tests(node)
        if len(tests) > 1:
            merged = _on_first_feature(tests)
            has_unseen = merged.feature in self._last_codes
            known = merged.routes[:-1] if has_unseen else merged.routes
            if len(set(known)) > 1 and _ELSEWHERE not in known:
                targets = {*merged.routes, merged.missing}
                branches = {target: within(merged, [target]) for target in targets - {_ELSEWHERE}}
                others = dict.fromkeys(t.feature for t in tests if t.feature != merged.feature)
                surrogates = list(others) if _ELSEWHERE in targets else []
                return PrimarySplit(_simplified(branches), surrogates)
        return PrimarySplit(self.exact(node), [])

    def _tests(self, node: int) -> list[Test]:
        last, tests = self._last_codes, self._tree.tests(node)
        return [_on_codes(t, last[t.feature]) if t.feature in last else t for t in tests]


class DecisionPath(NamedTuple):
    """The path from the root to a leaf, or to a node that stops, declines or blends rows."""

    node: int
    target: int | None  # None at a leaf
    conditions: list[Condition]  # those on one feature are merged


def decision_paths(branches: Callable[[int], Mapping[int, Condition]]) -> Iterator[DecisionPath]:
    """Every path that a row can take without blending, in preorder."""
    stack: list[tuple[int, list[Condition]]] = [(0, [])]
    while stack:
        node, path = stack.pop()
        exits = branches(node)
        if not exits:
            yield DecisionPath(node, None, path)
        children = []
        for target, condition in exits.items():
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
    """The same test with whole cuts, for codes from 0 to `last` or, if that is infinite, any."""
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
        index = 0
        while (test := tests[index]).feature == feature:
            target = test.missing if math.isnan(x) else test.routes[bisect_left(test.cuts, x)]
            if target > NEXT:
                return int(target)
            index += 1 + NEXT - target
        return _ELSEWHERE

    cuts = sorted({cut for test in tests if test.feature == feature for cut in test.cuts})
    return Test(feature, cuts, [follow(x) for x in (*cuts, math.inf)], follow(math.nan))


def _simplified(branches: Mapping[int, Condition]) -> dict[int, Condition]:
    """Children first, from the lowest values up; a branch that is never taken is dropped."""

    def order(branch: tuple[int, Condition]) -> tuple[bool, float, int]:
        target, condition = branch
        if not isinstance(condition, Within) or not condition.ranges:
            return target < 0, math.inf, target
        top = condition.ranges[0].up_to
        return target < 0, sys.float_info.max if top is None else top, target

    simple = sorted(((target, _simple(branches[target])) for target in branches), key=order)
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
            key = part.feature if isinstance(part, Within) else object()  # a key of its own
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
    """Two conditions on one feature as one. `join` is `all` or `any`."""
    bounds = {bound for r in (*first.ranges, *second.ranges) for bound in (r.above, r.up_to)}
    cuts = sorted(bound for bound in bounds if bound is not None)
    tops = [*cuts, math.inf]
    inside = zip(_contains(first.ranges, tops), _contains(second.ranges, tops), strict=True)
    routes = [int(join(pair)) for pair in inside]
    missing = int(join((first.missing, second.missing)))
    return within(Test(first.feature, cuts, routes, missing), [1])


def _contains(ranges: Sequence[Range], values: Sequence[float]) -> list[bool]:
    tops = [math.inf if r.up_to is None else r.up_to for r in ranges]
    indices = [bisect_left(tops, x) for x in values]
    return [
        index < len(ranges) and ((above := ranges[index].above) is None or above < x)
        for index, x in zip(indices, values, strict=True)
    ]
