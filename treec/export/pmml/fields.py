"""The DataFields, and how names and values are spelled in XML."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape

from treec.errors import UnsupportedError
from treec.export.labels import EXACT_INTEGERS, label_codes
from treec.ir import Input, Label, Output
from treec.wording import printable

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {c: f"&#{ord(c)};" for c in "\t\n\r\x85\u2028\u2029"} | {'"': "&quot;"}


class DataField(NamedTuple):
    """A field. Its texts are not yet escaped."""

    name: str
    title: str
    data_type: str
    optype: str
    values: dict[str, str]  # each valid value, with its display value if it has one
    missing: Sequence[str] = ()


def input_field(column: Input, gaps: Sequence[float]) -> DataField:
    """`gaps` are numbers that must count as missing."""
    title, missing = _title(column.title), list(column.missing_texts)
    if not column.categories:
        missing = list(dict.fromkeys([*missing, *map(spelled, gaps)]))
        return DataField(column.name, title, "double", "continuous", {}, missing)
    data_type, titles = _data_type(column.categories), dict(column.value_titles)
    if data_type == "string":
        missing = label_codes(column).missing
    values = {}
    for label, (own, *others) in zip(column.categories, spellings(column), strict=True):
        values[own] = _title(titles.get(label, ""))
        values |= dict.fromkeys(others, _title(own))
    data_type = "double" if data_type == "integer" else data_type  # so that 1.5 is only unseen
    return DataField(column.name, title, data_type, "categorical", values, missing)


def target_field(output: Output, name: str) -> DataField:
    title, titles = _title(output.title), dict(output.value_titles)
    if not output.labels:
        return DataField(name, title, "double", "continuous", {})
    values = {spelled(label): _title(titles.get(label, "")) for label in output.labels}
    return DataField(name, title, _data_type(output.labels), "categorical", values)


def spellings(column: Input) -> list[list[str]]:
    """For each category, its label and then any other text that stands for it, such as its code."""
    found = [[spelled(label)] for label in column.categories]
    if _data_type(column.categories) == "string":
        texts, numbers, _ = label_codes(column)
        # A scoring engine that is given a number for a text field writes it as 1 or as 1.0.
        for text, code in ({repr(x): code for x, code in numbers.items()} | texts).items():
            if text != found[code][0]:
                found[code].append(text)
    return found


def spelled(value: Label) -> str:
    """A value as XML Schema writes it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and math.isinf(value):
        return "INF" if value > 0 else "-INF"
    return str(value)


def escaped(value: Label) -> str:
    """A value for an attribute in double quotes."""
    text = spelled(value)
    if _NOT_IN_XML.search(text):
        raise UnsupportedError(
            f"PMML cannot hold the control character in {text[:60]!r}; remove it, and fit again"
        )
    return escape(text, _ENTITIES)


def _title(text: str) -> str:
    return printable(text) if _NOT_IN_XML.search(text) else text


def _data_type(labels: Sequence[Label]) -> str:
    if all(isinstance(label, bool) for label in labels):
        return "boolean"
    if any(isinstance(x, str | bool) or abs(x) >= EXACT_INTEGERS for x in labels):
        return "string"
    return "integer" if all(isinstance(x, int) and abs(x) < 2**31 for x in labels) else "double"
