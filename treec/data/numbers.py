"""Numbers from text, to the nearest float, whichever decimal mark and digit groups they use."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treec.data.missing import MISSING_NUMBERS
from treec.data.options import TableOptions
from treec.data.table import OpenTable
from treec.errors import DataError, option, warn

Array = np.ndarray[Any, Any]

_GROUPERS = {".": ",' ’\xa0\u202f", ",": ".' ’\xa0\u202f"}  # noqa: RUF001

_CODES = r"^[1-9]\d?(,[1-9]\d?)?$"  # one or two of a survey question's numbered answers
_COMMON_FRACTIONS = (5, 25, 75)


def _pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_GROUPERS[mark]}]\d{{3}})+)"
    point = re.escape(mark)
    return rf"^[+-]?(({whole}({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$"


class Parsed(NamedTuple):
    values: Array  # NaN where missing or odd
    invalid: Array | None = None  # flags the cells that are neither numbers nor missing, if any are


class _DistinctCells:
    """A column's distinct cells, and which of them are numbers under each decimal mark."""

    def __init__(self, cells: pa.Array) -> None:
        encoded = cells.fill_null("").dictionary_encode()
        self._which = encoded.indices.to_numpy()
        lower = pc.utf8_lower(pc.utf8_trim_whitespace(encoded.dictionary))
        self._texts = pc.replace_substring(lower, "\N{MINUS SIGN}", "-")
        self._missing = to_mask(pc.is_in(self._texts, pa.array(MISSING_NUMBERS)))
        self._fits = {mark: matches(self._texts, _pattern(mark)) for mark in ".,"}

    def mark(self) -> str | None:
        """The mark that makes numbers of more cells, in a column that is mostly numbers."""
        points, commas = self._fits["."].sum(), self._fits[","].sum()
        if points == commas or 2 * max(points, commas) <= (~self._missing).sum():
            return None
        return "." if points > commas else ","

    def ambiguous(self, marks: str) -> str | None:
        """A cell that holds one of these marks and reads both ways, if no cell is plain text."""
        both = self._fits["."] & self._fits[","]
        if not both.any() or not (self._fits["."] | self._fits[","] | self._missing).all():
            return None
        both &= matches(self._texts, f"[{marks}]")
        return str(self._texts[both.argmax()]) if both.any() else None

    def pairs(self) -> list[str]:
        """The cells such as 1,2, if every number in the column could be a list of codes instead."""
        numbers = self._texts.filter(self._fits[","])
        if self.mark() != "," or not matches(numbers, _CODES).all():
            return []
        pairs = [text for text in numbers.to_pylist() if "," in text]
        return pairs if all(len(set(text.split(","))) == 2 for text in pairs) else []

    def are_lists(self) -> bool:
        """Whether the pairs ascend and stand among single codes, as answers to a survey do."""
        pairs = [tuple(map(int, text.split(","))) for text in self.pairs()]
        return (
            len(pairs) < self._fits[","].sum()
            and all(first < second for first, second in pairs)
            and any(second not in _COMMON_FRACTIONS for _, second in pairs)
        )

    def parse(self, mark: str) -> Parsed:
        fits = self._fits[mark]
        plain = pc.replace_substring_regex(self._texts.filter(fits), f"[{_GROUPERS[mark]}]", "")
        values = np.full(len(fits), np.nan)
        values[fits] = pc.replace_substring(plain, ",", ".").cast(pa.float64()).to_numpy()
        invalid = ~(fits | self._missing)
        return Parsed(values[self._which], invalid[self._which] if invalid.any() else None)


class NumberReader:
    """Reads one table's columns, batch after batch.

    A column's own cells settle its decimal mark. Where they read both ways (1,234), the user's
    choice does, or else a text file's other columns. The same goes for cells such as 1,2,
    which may be lists of codes.
    """

    def __init__(self, options: TableOptions, source: OpenTable) -> None:
        self._decimal, self._source = options.decimal, source
        self._marks: dict[str, str] = {}

    def read(self, columns: Mapping[str, pa.Array]) -> dict[str, Parsed]:
        plain = {name: x for name, cells in columns.items() if (x := _plain(cells)) is not None}
        hard = self._find_marks({name: columns[name] for name in columns if name not in plain})
        commas = "," in (self._decimal, *self._marks.values()) or self._source.points_may_group
        paired = {name: s for name, s in hard.items() if name not in self._marks and s.pairs()}
        if commas or paired or any(distinct.ambiguous(",") for distinct in hard.values()):
            dotted = [n for n in plain if self._marks.get(n) != "." and _has_point(columns[n])]
            hard |= self._find_marks({name: columns[name] for name in dotted})
        self._marks |= {name: self._mark_of_pairs(name, s) for name, s in paired.items()}
        parsed = {name: Parsed(values) for name, values in plain.items()}
        return parsed | {name: s.parse(self._mark(name, s)) for name, s in hard.items()}

    def _find_marks(self, columns: Mapping[str, pa.Array]) -> dict[str, _DistinctCells]:
        studied = {name: _DistinctCells(cells) for name, cells in columns.items()}
        for name, distinct in studied.items():
            if name not in self._marks and not distinct.pairs() and (mark := distinct.mark()):
                self._marks[name] = mark
        return studied

    def _mark_of_pairs(self, name: str, distinct: _DistinctCells) -> str:
        """With a point as the mark, cells such as 1,2 are no numbers, and so stay text."""
        if self._decimal:
            return self._decimal
        is_semicolon_file = self._source.points_may_group and self._source.has_one_mark
        shown = set(self._marks.values())
        if "," in shown or (is_semicolon_file and not shown):
            return ","
        doubt = f"{distinct.pairs()[0]!r} in column {name!r} could be a fraction or a list"
        if distinct.are_lists():
            warn(f"{doubt}, and is read as text; pass {option('decimal', 'comma')} for a fraction")
            return "."
        warn(
            f"{doubt}, and is read as a fraction; pass {option('decimal', 'point')} if it is a list"
        )
        return ","

    def _mark(self, name: str, distinct: _DistinctCells) -> str:
        if name in self._marks or not (cell := distinct.ambiguous(".,")):
            return self._marks.get(name, ".")
        shown = set(self._marks.values()) if self._source.has_one_mark else set()
        if self._decimal or len(shown) == 1:
            self._marks[name] = self._decimal or shown.pop()
        elif shown or self._source.points_may_group or distinct.ambiguous(","):
            raise DataError(
                f"{cell!r} in column {name!r} could be a fraction or thousands; "
                f"name the decimal mark with {option('decimal', 'point')} "
                f"or {option('decimal', 'comma')}"
            )
        return self._marks.get(name, ".")


def _has_point(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(cells, ".")).as_py())


def _plain(cells: pa.Array) -> Array | None:
    """The values, if every cell is missing or a number as programs write them."""
    for attempt in (lambda part: part, _without_usual_missing):
        with suppress(pa.ArrowInvalid):
            attempt(cells[:64]).cast(pa.float64())  # a failing cast is slow, so try a few first
            return np.asarray(attempt(cells).cast(pa.float64()))
    return None


def _without_usual_missing(cells: pa.Array) -> pa.Array:
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(["", "NA", "?"])), None, cells)


def to_mask(booleans: pa.Array) -> Array:
    return np.asarray(booleans.fill_null(False))


def matches(texts: pa.Array, pattern: str) -> Array:
    return to_mask(pc.match_substring_regex(texts, pattern))
