"""Ordering a node's branches as a flat run of `if`s, with the costliest left to fall through."""

from typing import NamedTuple

from treec.ir import Test
from treec.lowering.conditions import AllOf, AnyOf, Condition, Range, Within, conditions, within

_MAX_REORDERED = 12  # ordering takes quadratic time, so more branches keep nearly their own order
# Costs, in ranges. A second bound costs little, so that a few categories beat all that lies
# between them; and a test for NaN is a little simpler than a range.
_SECOND_BOUND_COST, _MISSING_COST = 0.1, 0.85


class Arms(NamedTuple):
    """The target of each `if`, and the target of a row that passes none."""

    guarded: list[tuple[Condition, int]]  # each condition assumes that the earlier ones failed
    otherwise: int


def arrange(tests: list[Test]) -> Arms:
    test = tests[0]
    if len(tests) > 1:
        *guarded, (_, otherwise) = sorted(
            ((condition, target) for target, condition in conditions(tests).items()),
            key=lambda arm: _cost(arm[0]),
        )
        return Arms(guarded, otherwise)
    if len(test.cuts) == 1 and test.missing in test.routes:
        # NaN fails any comparison, so it falls through at no cost.
        cut, (low, high) = test.cuts[0], test.routes
        side, target = (Range(cut, None), high) if test.missing == low else (Range(None, cut), low)
        return Arms([(Within(test.feature, (side,), False), target)], test.missing)
    return _by_elimination(test)


def _by_elimination(test: Test) -> Arms:
    waiting = list(dict.fromkeys([*test.routes, test.missing]))
    guarded: list[tuple[Condition, int]] = []
    settled: set[int] = set()
    while len(waiting) > 1:
        candidates = waiting if len(waiting) <= _MAX_REORDERED else waiting[:2]
        arms = [(within(test, [target], settled), target) for target in candidates]
        guarded.append(min(arms, key=lambda arm: _cost(arm[0])))
        waiting.remove(guarded[-1][1])
        settled.add(guarded[-1][1])
    return Arms(guarded, waiting[0])


def _cost(condition: Condition) -> float:
    if isinstance(condition, AllOf | AnyOf):
        return sum(map(_cost, condition.parts))
    closed = sum(r.above is not None and r.up_to is not None for r in condition.ranges)
    return len(condition.ranges) + _SECOND_BOUND_COST * closed + _MISSING_COST * condition.missing
