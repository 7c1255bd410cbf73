"""What one cell's text means. `numbers` reads whole columns, with their decimal marks."""

import datetime
import re
import unicodedata

BOOLEANS = {"true": True, "false": False}
# Whatever could be a number, with either decimal mark and any grouping of its digits.
NUMERAL = r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*"
_NUMERAL = re.compile(NUMERAL)


def is_number(text: str) -> bool:
    return bool(_NUMERAL.fullmatch(text))


def number_in(text: str) -> int | float | None:
    """The number or truth value that a text spells."""
    for parse in (int, float):
        try:
            return None if "_" in text else parse(text)
        except ValueError:
            continue
    return BOOLEANS.get(text.strip().casefold())


def normalized(text: str) -> str:
    """Without the differences that cannot be seen: padding, no-break spaces, an accent's form."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def stored_text(cell: object) -> str:
    """A stored value as a CSV file would spell it."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return f"{cell:.0f}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
