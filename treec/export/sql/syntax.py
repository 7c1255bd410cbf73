"""SQL's names, literals and operators, in forms that SQLite, DuckDB and PostgreSQL read alike."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import count

from treec.errors import UnsupportedError
from treec.ir import Label
from treec.templating import render

LONGEST_CHAIN = 200  # terms joined by one operator; SQLite and DuckDB stop at a depth of 1,000
_LARGEST_POWER = 700  # PostgreSQL raises an error where EXP overflows, or underflows
NAME_BYTES = 63  # PostgreSQL ignores the rest of a name

# SQLite reads a text that is no numeral as 0, and PostgreSQL refuses a numeral that overflows.
IS_SQLITE = "CAST('inf' AS DOUBLE PRECISION) = 0"
INFINITY = f"CAST(CASE WHEN {IS_SQLITE} THEN '9e999' ELSE 'inf' END AS DOUBLE PRECISION)"


class ColumnNamer:
    """Gives out column names that every engine can tell apart."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {shortened(name).lower() for name in taken}

    def fresh(self, name: str) -> str:
        """The name itself or, if it is taken, the name with a number."""
        name = candidate = name.replace("\0", "_")
        numbers = count(2)
        while shortened(candidate).lower() in self._taken:
            suffix = f"_{next(numbers)}"
            candidate = shortened(name, NAME_BYTES - len(suffix)) + suffix
        self._taken.add(shortened(candidate).lower())
        return candidate

    def plain(self, name: str) -> str:
        """A short, fresh name of ASCII letters and digits that resembles the given one."""
        return self.fresh(re.sub("[^A-Za-z0-9]+", "_", name)[:40])


def shortened(name: str, size: int = NAME_BYTES) -> str:
    """The first `size` bytes of a name, in whole characters."""
    return name.encode(errors="replace")[:size].decode(errors="ignore")


def identifier(name: str) -> str:
    """A quoted name of a table or column."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: Label) -> str:
    """A string, number or boolean. NaN is NULL."""
    if isinstance(value, float):
        return _float_literal(value)
    if not isinstance(value, str):
        return str(value).upper()
    if "\0" in value:
        raise UnsupportedError(f"SQL cannot hold the NUL character in {value!r}; rename it")
    return "'" + value.replace("'", "''") + "'"


def _float_literal(value: float) -> str:
    """Without an exponent, DuckDB would take the number for a DECIMAL, and round it twice."""
    if math.isnan(value):
        return "NULL"
    if math.isinf(value):
        return INFINITY if value > 0 else f"(-{INFINITY})"
    text = repr(float(value))
    return text if "e" in text else text.removesuffix(".0") + "e0"


def double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def float32(column: str) -> str:
    """A column of doubles rounded to 24 bits, by Veltkamp's splitting: SQLite has no such type."""
    spread = f"{column} * {literal(2.0**29 + 1)}"
    return f"({spread} - ({spread} - {column}))"


def any_float32(value: str) -> str:
    """As `float32`, for a value that may also be beyond that type's range, or denormal."""
    size, shift = f"ABS({value})", literal(1.5 * 2.0**-97)  # whose last bit is the least denormal
    odd = [
        (f"{size} >= {literal(2.0**128 - 2.0**103)}", f"{value} * {literal(math.inf)}"),
        (f"{size} < {literal(2.0**-126)}", f"({value} + {shift}) - {shift}"),
    ]
    return case(odd, float32(value))


def exp(column: str) -> str:
    beyond = [
        (f"{column} < -{_LARGEST_POWER}", "0"),
        (f"{column} > {_LARGEST_POWER}", literal(math.inf)),
    ]
    return case(beyond, f"EXP({column})")


def median(values: Sequence[str], weights: Sequence[float]) -> str:
    """The weighted median, as `Combine` defines it."""
    pairs = [(value, double(literal(x))) for value, x in zip(values, weights, strict=True)]
    return render("export/sql/median.sql.j2", trees=pairs).strip()


def chain(parts: Sequence[str], operator: str) -> str:
    """The parts joined; a long run of them goes in brackets."""
    while len(parts) > LONGEST_CHAIN:
        starts = range(0, len(parts), LONGEST_CHAIN)
        parts = [f"({operator.join(parts[start : start + LONGEST_CHAIN])})" for start in starts]
    return operator.join(parts)


def case(cases: Iterable[tuple[str, str]], otherwise: str = "NULL", *, of: str = "") -> str:
    """The result of the first case that holds or, with `of`, that equals that expression."""
    whens = "".join(f"WHEN {condition} THEN {result} " for condition, result in cases)
    start = f"CASE {of}" if of else "CASE"
    return f"{start} {whens}ELSE {otherwise} END" if whens else otherwise


def one_of(value: str, labels: Iterable[Label]) -> str:
    return f"{value} IN ({', '.join(map(literal, labels))})"


def any_null(values: Sequence[str]) -> str:
    return chain([f"{value} IS NULL" for value in values], " OR ")


def largest(scores: Sequence[str], results: Sequence[str]) -> str:
    """The result for the first of the largest scores; NULL if any score is."""
    beats_later = [
        chain([f"{score} >= {later}" for later in scores[index + 1 :]], " AND ")
        for index, score in enumerate(scores[:-1])
    ]
    return case([(any_null(scores), "NULL"), *zip(beats_later, results, strict=False)], results[-1])
