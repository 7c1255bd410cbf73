"""From the predicates of a node's children to the node's run of tests.

The first feature still in question is tested once for all the neighbouring children that mention
it, and what remains of their predicates says where each value goes on to. So siblings on one field
make one multiway test, and surrogates make a chain.
"""

import math
from typing import NamedTuple

from treec.importers.pmml.document import unsupported
from treec.importers.pmml.predicates import (
    FALSE,
    INVALID,
    TRUE,
    Compound,
    Predicate,
    cells,
    given_value,
    tests_in,
    tidy_test,
)
from treec.ir import BLEND, DECLINE, NEXT, Test

MAX_SIBLINGS_IN_A_TEST = 256  # wider splits become a chain, which keeps the time linear
MAX_PASSES = 600  # how many times over a node's predicates may be gone through


class Fallbacks(NamedTuple):
    """Where a row goes when a predicate is unknown, or none is true."""

    if_unknown: int | None  # None: an unknown predicate counts as false
    if_no_child: int
    blend_stops_at_true: bool = False


class _State(NamedTuple):
    first: int  # the first child not yet ruled out
    remains: tuple[Predicate, ...]  # of the predicates from there on, where they have changed
    blended: tuple[int, ...] = ()


class _Question(NamedTuple):
    feature: int
    values: list[float | None]
    match: bool
    branches: list[_State | int]  # for each value, then for a missing one


_Questions = dict[_State, _Question]


class ChildRouter:
    """Makes one node's tests. `targets` has each child's number, or DECLINE if it has no score."""

    def __init__(self, predicates: list[Predicate], targets: list[int], rules: Fallbacks) -> None:
        self._predicates, self._targets, self._rules = predicates, targets, rules
        self.blends: set[tuple[int, ...]] = set()  # each group of children that a row can blend

    @property
    def starts_with_check(self) -> bool:
        """Whether every row with an invalid value of the first feature is turned away."""
        first = self._predicates[0]
        while isinstance(first, Compound) and first.operator == "surrogate":
            first = first.operands[0]
        return isinstance(first, Test) and INVALID in (*first.routes, first.missing)

    def tests(self) -> list[Test]:
        start = self._settle(_State(0, ()))
        if isinstance(start, int):
            return [Test(0, (), (start,), start)]
        tests = [test for predicate in self._predicates for test in tests_in(predicate)]
        work = MAX_PASSES * sum(3 + len(test.cuts) for test in tests)
        # Testing for several siblings at once can multiply the tests; one at a time rarely does.
        for siblings, most in ((MAX_SIBLINGS_IN_A_TEST, 2 * len(tests)), (1, work)):
            if (found := self._explore(start, siblings, most, work)) is not None:
                return self._lay_out(found)
        raise unsupported("node with so intricate a predicate", "split it over several nodes")

    def _explore(self, start: _State, siblings: int, most: int, work: int) -> _Questions | None:
        found: _Questions = {}
        pending = [start]
        while pending:
            state = pending.pop()
            if state not in found:
                feature, run, tests = self._question(state, siblings)
                values, match = cells([test for test in tests if test.feature == feature])
                work -= (len(values) + 1) * max(len(tests), len(run))
                if len(found) >= most or work < 0:
                    return None
                branches = [self._answer(state, run, feature, x) for x in [*values, math.nan]]
                found[state] = _Question(feature, values, match, branches)
                pending += [branch for branch in branches if isinstance(branch, _State)]
        return found

    def _predicate(self, state: _State, child: int) -> Predicate:
        index = child - state.first
        return state.remains[index] if index < len(state.remains) else self._predicates[child]

    def _question(self, state: _State, siblings: int) -> tuple[int, list[Predicate], list[Test]]:
        """The next feature to test, the predicates that it bears on, and their tests."""
        run = [self._predicate(state, state.first)]
        tests = list(tests_in(run[0]))
        feature = tests[0].feature
        for child in range(state.first + 1, min(state.first + siblings, len(self._predicates))):
            own = list(tests_in(predicate := self._predicate(state, child)))
            if own and all(test.feature != feature for test in own):
                break
            run.append(predicate)
            tests += own
        return feature, run, tests

    def _answer(
        self, state: _State, run: list[Predicate], feature: int, x: float | None
    ) -> _State | int:
        remains = [given_value(predicate, feature, x) for predicate in run]
        return self._settle(
            _State(state.first, (*remains, *state.remains[len(run) :]), state.blended)
        )

    def _settle(self, state: _State) -> _State | int:
        """Pass over the children whose truth is known, to a target or the next open question."""
        rules, blended = self._rules, state.blended
        for child in range(state.first, len(self._predicates)):
            truth = self._predicate(state, child)
            if not isinstance(truth, int):
                return _State(child, state.remains[child - state.first :], blended)
            if truth == INVALID:
                return DECLINE
            if truth == TRUE and not blended:
                return self._targets[child]
            if truth == FALSE or rules.if_unknown is None:
                continue
            if rules.if_unknown != BLEND:
                return rules.if_unknown
            blended += (child,)
            if truth == TRUE and rules.blend_stops_at_true:
                break
        if len(blended) > 1:
            self.blends.add(blended)
            return BLEND
        return self._targets[blended[0]] if blended else rules.if_no_child

    def _lay_out(self, found: _Questions) -> list[Test]:
        def progress(state: _State) -> tuple[int, int]:
            return state.first, -sum(1 for _ in tests_in(self._predicate(state, state.first)))

        order = sorted(found, key=progress) if len(found) > 1 else found
        indices = {state: index for index, state in enumerate(order)}
        tests = []
        for state, index in indices.items():
            feature, values, match, branches = found[state]
            *routes, missing = (
                branch if isinstance(branch, int) else NEXT - (indices[branch] - index - 1)
                for branch in branches
            )
            tests.append(tidy_test(feature, values, routes, missing, match))
        return tests
