"""Conditions as C expressions, in the user's own names."""

import functools
import math
from dataclasses import replace

import numpy as np

from treec.codegen.common.arrays import CArray, table
from treec.codegen.common.context import Context
from treec.codegen.common.literals import number
from treec.ir.floats import just_above
from treec.lowering.conditions import AllOf, Condition, Range, Within

MAX_INLINE_RANGES = 12  # beyond this, a test reads its bounds from a table
MAX_NAMED_RANGES = 64  # the same, for categories that have names
_WHOLE_FLOATS = 2**23  # from here up, a float has no fraction


class Expressions:
    """Prints conditions, and collects the helpers and tables that they need."""

    def __init__(self, context: Context) -> None:
        self._context, self._dtype = context, context.row.dtype
        self._prefix = context.names.prefix
        self._two_sided: set[tuple[int, float | None]] = set()
        self.literal = functools.cache(lambda value: number(value, self._dtype))
        self.value = functools.cache(self._value)
        self._next = functools.cache(self._next_value)
        self.helpers: set[str] = set()
        self.tables: dict[tuple[Range, ...], CArray] = {}

    def terms(self, condition: Condition) -> list[str]:
        """Expressions of which any must hold."""
        self._two_sided = set() if isinstance(condition, Within) else _two_sided_cuts(condition)
        return self._terms(condition)

    def _terms(self, condition: Condition) -> list[str]:
        if isinstance(condition, Within):
            return self._within(condition)
        if isinstance(condition, AllOf):
            return [" && ".join(self._factor(part) for part in condition.parts)]
        return [term for part in condition.parts for term in self._terms(part)]

    def _factor(self, condition: Condition) -> str:
        terms = self._terms(condition)
        return terms[0] if len(terms) == 1 else f"({' || '.join(map(bracket, terms))})"

    def _value(self, feature: int) -> str:
        slots = self._context.interface.slots
        if feature < len(slots):
            return f"x[{slots[feature].identifier}]"
        return f"x[{self._context.row.positions(feature)}]"

    def _next_value(self, feature: int, value: float) -> float:
        interface = self._context.interface
        dtype = interface.value_dtype if feature < len(interface.slots) else self._dtype
        return float(just_above(value, dtype))

    def _within(self, test: Within) -> list[str]:
        x, ranges = self.value(test.feature), test.ranges
        if ranges == (Range(None, None),):
            return ["1"] if test.missing or self._dtype.kind != "f" else [f"!isnan({x})"]
        is_named = test.feature in self._context.interface.categories
        if len(ranges) > (MAX_NAMED_RANGES if is_named else MAX_INLINE_RANGES):
            terms = self._by_table(test)
        else:
            terms = [self._range(test.feature, part) for part in ranges]
        if test.missing and self._may_be_missing(test.feature):
            terms.append(f"isnan({x})")
        return terms

    def _may_be_missing(self, feature: int) -> bool:
        interface = self._context.interface
        return interface.takes_missing or feature >= len(interface.slots)

    def _range(self, feature: int, part: Range) -> str:
        x, above, up_to = self.value(feature), part.above, part.up_to
        if above is not None and up_to is not None:
            lowest = self._next(feature, above)
            if lowest == up_to:
                member = self._member(feature, up_to)
                return self._call("is", x, member) if member else f"{x} == {self.literal(up_to)}"
            is_code = lowest.is_integer() and abs(lowest) < _WHOLE_FLOATS
            if is_code and self._next(feature, up_to) == lowest + 1:
                return self._call("has_code", x, self._member(feature, lowest) or int(lowest))
        bounds = []
        if above is not None:
            bounds.append(self._bound(feature, above, ">", ">="))
        if up_to is not None:
            bounds.append(self._bound(feature, up_to, "<=", "<"))
        return " && ".join(bounds)

    def _bound(self, feature: int, cut: float, operator: str, at_next: str) -> str:
        """`x <= 2.9999998f` reads better as `x < 3.0f`, and means the same."""
        x, plain = self.value(feature), self.literal(cut)
        next_value = self._next(feature, cut)
        following = self.literal(next_value)
        if operator == "<=" and (feature, cut) in self._two_sided:
            return self._call("at_most", x, plain)
        if member := self._member(feature, cut):
            return f"{x} {operator} ({self._prefix}__feature){member}"
        is_shorter = len(following) < len(plain) - 2
        if self._dtype.kind == "f" and is_shorter and math.isfinite(next_value):
            return f"{x} {at_next} {following}"
        return f"{x} {operator} {plain}"

    def _member(self, feature: int, code: float) -> str | None:
        """The name of the category that has this code, if there is one."""
        enum = self._context.interface.categories.get(feature)
        if enum and code.is_integer() and 0 <= code < len(enum.members):
            return enum.members[int(code)].identifier
        return None

    def _by_table(self, test: Within) -> list[str]:
        closed = tuple(r for r in test.ranges if r.above is not None and r.up_to is not None)
        if closed not in self.tables:
            bounds = table(np.array([(r.above, r.up_to) for r in closed]), self._dtype)
            self.tables[closed] = replace(bounds, name=f"{self._prefix}__ranges_{len(self.tables)}")
        call = self._call(
            "in_ranges", self.value(test.feature), self.tables[closed].name, len(closed)
        )
        ends = [r for r in (test.ranges[0], test.ranges[-1]) if r.above is None or r.up_to is None]
        return [call, *(self._range(test.feature, end) for end in ends)]

    def _call(self, helper: str, *arguments: object) -> str:
        self.helpers.add(helper)
        return f"{self._prefix}__{helper}({', '.join(map(str, arguments))})"


def _two_sided_cuts(condition: Condition) -> set[tuple[int, float | None]]:
    """The features and cuts that bound one range from below and another from above."""
    parts, lows, highs = [condition], set(), set()
    for part in parts:
        if isinstance(part, Within):
            lows |= {(part.feature, bounds.above) for bounds in part.ranges}
            highs |= {(part.feature, bounds.up_to) for bounds in part.ranges}
        else:
            parts += part.parts
    return lows & highs


def bracket(term: str) -> str:
    """A term as one of several that are joined by `||`."""
    return f"({term})" if " && " in term else term
