"""What a PMML field or expression stands for. Text is held as codes, and truth as 0 and 1."""

import math
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from treec.importers.expressions import ExpressionBuilder, Operand
from treec.importers.pmml.document import unsupported
from treec.ir import FloatType, Label

NUMERIC_TYPES = ("boolean", "integer", "float", "double")  # each holds those before it
_TRUTHS = {"true": 1.0, "false": 0.0}


class TextCodes:
    """The texts that a value can have: those declared for it, then any that the model mentions."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts: list[str] = []
        self._codes: dict[str, int] = {}
        for text in texts:
            self.code(text)
        self.declared = len(self.texts)

    def code(self, text: str) -> float:
        """A text's code, which is new if the text is. PMML ignores trailing spaces."""
        code = self._codes.setdefault(text.rstrip(" "), len(self.texts))
        if code == len(self.texts):
            self.texts.append(text)
        return float(code)


class Value(NamedTuple):
    """A field or expression, with its PMML type."""

    operand: Operand
    data_type: str = "double"
    vocabulary: TextCodes | None = None

    def parse(self, text: str) -> float:
        """A constant that is compared with this value, or stands in for it."""
        if self.vocabulary:
            return self.vocabulary.code(text)
        return parse_number(text, self.data_type)

    def parse_set(self, texts: Iterable[str]) -> list[float]:
        """The sorted constants, less those that this value can never equal."""
        numbers = {self.parse(text) for text in texts if self.vocabulary or is_number(text)}
        return sorted(number for number in numbers if not math.isnan(number))

    def holding(self, operand: Operand) -> "Value":
        """Another value of the same type."""
        return Value(operand, self.data_type, self.vocabulary)

    @property
    def float_type(self) -> FloatType:
        return "float32" if self.data_type == "float" else "float64"


def blank(data_type: str) -> Value:
    """A missing value of some type."""
    if data_type not in (*NUMERIC_TYPES, "string"):
        raise unsupported(f"data type {data_type!r}", "convert such fields to numbers first")
    return Value(math.nan, data_type, TextCodes() if data_type == "string" else None)


def parse_number(text: str, data_type: str = "double") -> float:
    """The number or truth value in a text. Raises ValueError for any other text."""
    try:
        number = float(text)
    except ValueError:
        if (number := _TRUTHS.get(text.strip().lower(), -1.0)) < 0:
            raise
    return float(np.float32(number)) if data_type == "float" else number


def is_number(text: str) -> bool:
    try:
        parse_number(text)
    except ValueError:
        return False
    return True


def parse_label(text: str, data_type: str) -> Label:
    """A class, in the type of its field."""
    if data_type not in NUMERIC_TYPES or not is_number(text):
        return text.rstrip(" ")
    number = parse_number(text)
    if data_type == "boolean":
        return bool(number)
    return int(number) if data_type == "integer" and number.is_integer() else number


def interval_bounds(interval: Element, value: Value) -> tuple[float, float]:
    """The least and the greatest number in an Interval."""
    closure = interval.attrib["closure"]
    low, high = interval.get("leftMargin"), interval.get("rightMargin")
    least = -math.inf if low is None else value.parse(low)
    greatest = math.inf if high is None else value.parse(high)
    if low is not None and closure.startswith("open"):
        least = math.nextafter(least, math.inf)
    if high is not None and closure.endswith("Open"):
        greatest = math.nextafter(greatest, -math.inf)
    return least, greatest


def convert(builder: ExpressionBuilder, value: Value, data_type: str | None) -> Value:
    """A value in a declared type. Numbers declared as text still compare as numbers."""
    if data_type in (None, "string", value.data_type):
        return value
    operand, converted = value.operand, blank(data_type)
    if value.vocabulary:
        if not value.vocabulary.texts:
            raise unsupported("conversion of free text to a number", "declare the field a number")
        texts = enumerate(value.vocabulary.texts)
        numbers = {float(code): parse_number(text) for code, text in texts if is_number(text)}
        operand = builder.look_up(operand, numbers, math.nan, math.nan)
    return converted.holding(builder.cast(operand, "float32") if data_type == "float" else operand)
