"""PMML's predicates, in three-valued logic.

A predicate is a truth value, a compound, or a test whose routes are truth values. Neighbouring
operands on one feature are merged, so that whatever concerns a single field is a single test.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from treec.importers.expressions import Feature
from treec.importers.pmml.document import array_items, child, contents, deeper, unsupported
from treec.importers.pmml.values import Value
from treec.ir import Test

FALSE, UNKNOWN, TRUE = 0, 1, 2
INVALID = 3  # it read a value that its field forbids, so the row gets no prediction
OTHER = None  # stands for the values that a match test does not list

_JOINS: dict[str, Callable[[int, int], int]] = {
    "and": lambda a, b: FALSE if FALSE in (a, b) else INVALID if INVALID in (a, b) else min(a, b),
    "or": lambda a, b: TRUE if TRUE in (a, b) else max(a, b),
    "xor": lambda a, b: max(a, b) if INVALID in (a, b) else UNKNOWN if UNKNOWN in (a, b) else a ^ b,
    "surrogate": lambda a, b: b if a == UNKNOWN else a,
}
_NEUTRAL = {"and": TRUE, "or": FALSE, "xor": FALSE, "surrogate": UNKNOWN}
_DECISIVE = {"and": FALSE, "or": TRUE, "xor": INVALID}
# Whether a value equal to the constant goes with those above it, and the truth on each side.
_ORDERINGS = {
    "lessThan": (True, (TRUE, FALSE)),
    "lessOrEqual": (False, (TRUE, FALSE)),
    "greaterThan": (False, (FALSE, TRUE)),
    "greaterOrEqual": (True, (FALSE, TRUE)),
}


class Compound(NamedTuple):
    """Predicates joined by "and", "or", "xor" or "surrogate"."""

    operator: str
    operands: tuple["Predicate", ...]


class TestedField(NamedTuple):
    """What a predicate needs of a field."""

    value: Value  # whose operand is a feature
    checks: tuple[Test, ...]  # of the inputs behind it: each is INVALID or UNKNOWN


Predicate = int | Test | Compound
FieldFinder = Callable[[str], TestedField]


def read_predicate(
    element: Element, find: FieldFinder, checked: frozenset[int], depth: int = 0
) -> Predicate:
    """`checked` holds the features whose checks a row must have passed to come here."""
    if element.tag in ("True", "False"):
        return TRUE if element.tag == "True" else FALSE
    if element.tag == "CompoundPredicate":
        parts = [read_predicate(part, find, checked, deeper(depth)) for part in contents(element)]
        return _compound(element.attrib["booleanOperator"], parts)
    if element.tag not in ("SimplePredicate", "SimpleSetPredicate"):
        raise unsupported(f"predicate <{element.tag}>")
    value, checks = find(element.attrib["field"])
    if element.tag == "SimplePredicate":
        test = _simple(value, element.attrib["operator"], element.attrib)
    else:
        inside = {"isIn": TRUE, "isNotIn": FALSE}[element.attrib["booleanOperator"]]
        test = _among(value, array_items(child(element, "Array")), inside)
    due: list[Predicate] = [check for check in checks if check.feature not in checked]
    return _compound("surrogate", [*due, test]) if due else test


def tests_in(predicate: Predicate) -> Iterator[Test]:
    """Every test in a predicate, in order."""
    if isinstance(predicate, Test):
        yield predicate
    elif isinstance(predicate, Compound):
        for operand in predicate.operands:
            yield from tests_in(operand)


def given_value(predicate: Predicate, feature: int, x: float | None) -> Predicate:
    """What remains of a predicate once one feature is known."""
    if isinstance(predicate, Test):
        return _truth(predicate, x) if predicate.feature == feature else predicate
    if isinstance(predicate, Compound):
        operands = (given_value(operand, feature, x) for operand in predicate.operands)
        return _simplify(predicate.operator, operands)
    return predicate


def cells(tests: Sequence[Test]) -> tuple[list[float | None], bool]:
    """A value from each cell in which tests of one feature are constant; and whether all match."""
    if all(test.match for test in tests):
        return [*sorted({cut for test in tests for cut in test.cuts}), OTHER], True
    tops = {math.inf, *(cut for test in tests for cut in test.cuts)}
    tops.update(math.nextafter(cut, -math.inf) for t in tests if t.match for cut in t.cuts)
    return [*sorted(tops)], False


def tidy_test(
    feature: int, values: list[float | None], routes: list[int], missing: int, match: bool
) -> Test:
    """The test with a route for each value from `cells`, and no needless cut."""
    kept = [i for i in range(len(values) - 1) if routes[i] != routes[-1 if match else i + 1]]
    cuts = tuple(value for i in kept if (value := values[i]) is not None)
    return Test(feature, cuts, (*(routes[i] for i in kept), routes[-1]), missing, match)


def _truth(test: Test | int, x: float | None) -> int:
    if isinstance(test, int):
        return test
    if x is None:
        return test.routes[-1]
    if x != x:
        return test.missing
    bucket = bisect_left(test.cuts, x)
    if test.match and bucket < len(test.cuts) and test.cuts[bucket] != x:
        bucket = -1
    return test.routes[bucket]


def _number(value: Value) -> int:
    assert isinstance(value.operand, Feature)
    return value.operand.number


def _simple(value: Value, operator: str, given: dict[str, str]) -> Predicate:
    if operator in _ORDERINGS:
        strict, truths = _ORDERINGS[operator]
        cut = value.parse(given["value"])
        if value.vocabulary and cut >= value.vocabulary.declared:
            raise unsupported(f"{operator} on text with no declared order", "list its values")
        if math.isnan(cut):
            return Test(_number(value), (), (FALSE,), UNKNOWN, True)
        top = math.nextafter(cut, -math.inf) if strict else cut
        return Test(_number(value), (top,), truths, UNKNOWN)
    if operator in ("equal", "notEqual"):
        return _among(value, [given["value"]], TRUE if operator == "equal" else FALSE)
    if_missing = {"isMissing": TRUE, "isNotMissing": FALSE}[operator]
    return Test(_number(value), (), (TRUE - if_missing,), if_missing, True)


def _among(value: Value, texts: list[str], inside: int) -> Test:
    members = tuple(value.parse_set(texts))
    return Test(_number(value), members, (inside,) * len(members) + (TRUE - inside,), UNKNOWN, True)


def _compound(operator: str, operands: list[Predicate]) -> Predicate:
    simple = _simplify(operator, operands)
    if not isinstance(simple, Compound) or simple.operator != operator:
        return simple
    merged: list[Predicate] = []
    run: list[Test | int] = []  # tests of one feature, and perhaps a truth value at the end
    for operand in simple.operands:
        goes_on = isinstance(operand, int) or (run and _feature(operand) == _feature(run[0]))
        if run and not goes_on:
            merged.append(_merge(operator, run))
            run = []
        if isinstance(operand, Compound):
            merged.append(operand)
        else:
            run.append(operand)
    return _simplify(operator, [*merged, _merge(operator, run)] if run else merged)


def _feature(predicate: Predicate) -> int | None:
    return predicate.feature if isinstance(predicate, Test) else None


def _merge(operator: str, run: list[Test | int]) -> Test | int:
    """One test from some on one feature; in pairs, so that a long run is not quadratic."""
    while len(run) > 1:
        pairs = zip(run[::2], run[1::2], strict=False)
        run = [_merge_pair(operator, *pair) for pair in pairs] + run[len(run) // 2 * 2 :]
    return run[0]


def _merge_pair(operator: str, first: Test | int, second: Test | int) -> Test:
    tests = [part for part in (first, second) if isinstance(part, Test)]
    values, match = cells(tests)
    join = _JOINS[operator]
    *truths, missing = (join(_truth(first, x), _truth(second, x)) for x in [*values, math.nan])
    return tidy_test(tests[0].feature, values, truths, missing, match)


def _simplify(operator: str, operands: Iterable[Predicate]) -> Predicate:
    """A compound with its known operands joined into one, at the end."""
    known = neutral = _NEUTRAL[operator]
    open_operands: list[Predicate] = []
    for operand in operands:
        if not isinstance(operand, int):
            open_operands.append(operand)
            continue
        known = _JOINS[operator](known, operand)
        if known == _DECISIVE.get(operator):
            return known
        if operator == "surrogate" and known != UNKNOWN:
            break
    if known != neutral or not open_operands:
        open_operands.append(known)
    return open_operands[0] if len(open_operands) == 1 else Compound(operator, tuple(open_operands))
