"""The texts and numbers that stand for each category, for the programs that must match them."""

import re
from typing import NamedTuple

import numpy as np

from treec.data.missing import MISSING_WORDS, PANDAS_MISSING
from treec.inputs.labels import label_texts
from treec.ir import Input

PADDING = " \t\r\n\N{NO-BREAK SPACE}"  # what is trimmed from a cell
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d( 00:00:00)?")
_TRUTHS = {"true": 1.0, "false": 0.0}
EXACT_INTEGERS = 2**53  # from here on, several integers have the same double


class LabelCodes(NamedTuple):
    """Each category's code by a cell's text or, if no text matches, by its value as a number."""

    texts: dict[str, int]
    numbers: dict[float, int]
    missing: list[str]  # texts that stand for a missing value


def label_codes(column: Input) -> LabelCodes:
    """Every cell that an input knows, however a database or a person writes it."""
    if not column.categories:
        return LabelCodes({}, {}, list(column.missing_texts))
    known = label_texts(column)
    texts = {text: code for text, code in known.items() if code is not None}
    for text, code in list(texts.items()):
        if _MIDNIGHT.fullmatch(text):  # A DATE has no time of day, and a TIMESTAMP always has.
            texts.setdefault(text[:10], code)
            texts.setdefault(f"{text[:10]} 00:00:00", code)
    missing = [text for text, code in known.items() if code is None]
    missing += [f"{text}.0" for text in missing if text.removeprefix("-").isdecimal()]
    if column.trimmed:
        are_numbers = not any(isinstance(label, str) for label in column.categories)
        missing += sorted({*PANDAS_MISSING, *MISSING_WORDS}) if are_numbers else [""]
    numbers: dict[float, int] = {}
    for code, label in [*enumerate(column.categories), *enumerate(column.codes)]:
        if isinstance(label, str):
            continue
        if isinstance(label, int) and abs(label) >= EXACT_INTEGERS:
            texts.setdefault(str(label), code)
        else:
            numbers.setdefault(float(label), code)
    with np.errstate(over="ignore"):
        for number, code in list(numbers.items()):
            if float(np.float32(number)) == number and not number.is_integer():
                numbers.setdefault(float(str(np.float32(number))), code)  # as a REAL is printed
    missing = [text for text in dict.fromkeys(missing) if text not in texts]
    return LabelCodes(texts, _spelled_numbers(texts) | numbers, missing)


def _spelled_numbers(texts: dict[str, int]) -> dict[float, int]:
    """The values of labels such as "1" and "True", where every label is one of those."""
    numbers: dict[float, int] = {}
    for text, code in texts.items():
        if text.lower() in _TRUTHS:
            numbers.setdefault(_TRUTHS[text.lower()], code)
        elif not _NUMERAL.fullmatch(text):
            return {}
        elif abs(float(text)) < EXACT_INTEGERS:
            numbers.setdefault(float(text), code)
    return numbers
