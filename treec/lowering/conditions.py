"""A folded node's tests as one Boolean expression for each branch, for people to read."""

from collections.abc import Collection
from dataclasses import dataclass

from treec.errors import UnsupportedError
from treec.ir import NEXT, Test

MAX_TERMS = 20_000
MAX_NESTING = 100


@dataclass(frozen=True)
class Range:
    """`above < x <= up_to`; None is no bound. One value v is (the float below v, v)."""

    above: float | None
    up_to: float | None

    def __contains__(self, x: float) -> bool:
        return (self.above is None or self.above < x) and (self.up_to is None or x <= self.up_to)


@dataclass(frozen=True)
class Within:
    """True where the feature is in one of the ranges or, with `missing`, is NaN."""

    feature: int
    ranges: tuple[Range, ...]
    missing: bool


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


Condition = Within | AllOf | AnyOf
ALWAYS = AllOf(())


def within(test: Test, targets: Collection[int], settled: Collection[int] = ()) -> Within:
    """Where a test leads to one of `targets`.

    Values that lead to a `settled` target are known not to occur, which can spare a bound.
    """
    edges = [None, *test.cuts, None]
    open_buckets = [b for b, target in enumerate(test.routes) if target not in settled]
    ranges: list[Range] = []
    for bucket in open_buckets:
        if test.routes[bucket] in targets:
            above = None if bucket == open_buckets[0] else edges[bucket]
            if ranges and ranges[-1].up_to == above:
                above = ranges.pop().above
            ranges.append(Range(above, None if bucket == open_buckets[-1] else edges[bucket + 1]))
    return Within(test.feature, tuple(ranges), test.missing in targets)


def conditions(tests: list[Test]) -> dict[int, Condition]:
    """For each target that a node's tests can lead to, when they do. Exactly one is true."""
    later: list[dict[int, Condition]] = [{} for _ in tests]
    sizes = [(1, 1)] * len(tests)  # bounds on terms and nesting, from each test on
    for index, test in reversed(list(enumerate(tests))):
        branches = list(dict.fromkeys([*test.routes, test.missing]))
        landings = {branch: index + 1 + NEXT - branch for branch in branches if branch <= NEXT}
        terms = 1 + sum(1 + sizes[landing][0] for landing in landings.values())
        nesting = 1 + max((sizes[landing][1] for landing in landings.values()), default=0)
        if terms > MAX_TERMS or nesting > MAX_NESTING:
            raise UnsupportedError(
                "a split's predicate is too intricate to write as one expression; "
                "the tables and batch back ends can express it"
            )
        sizes[index] = terms, nesting
        onward = {branch: later[landing] for branch, landing in landings.items()}
        exits = [branch for branch in branches if branch > NEXT]
        exits += [target for rest in onward.values() for target in rest]
        later[index] = {
            target: _leading_to(target, test, branches, onward) for target in dict.fromkeys(exits)
        }
    return later[0] if tests else {}


def _leading_to(
    target: int, test: Test, branches: list[int], onward: dict[int, dict[int, Condition]]
) -> Condition:
    rests = {branch: rest[target] for branch, rest in onward.items() if target in rest}
    sure = [branch for branch in branches if branch == target or rests.get(branch) is ALWAYS]
    if len(sure) == len(branches):
        return ALWAYS
    parts: list[Condition] = [within(test, sure)] if sure else []
    for branch, rest in rests.items():
        if len(branches) == 1:
            return rest
        # `a or (not a and b)` is `a or b`.
        if len(sure) == len(branches) - 1 and branch not in sure:
            parts += rest.parts if isinstance(rest, AnyOf) else [rest]
        elif branch not in sure:
            then = rest.parts if isinstance(rest, AllOf) else (rest,)
            parts.append(AllOf((within(test, [branch]), *then)))
    return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))
