"""Numbers, counts and users' labels as they are written in messages, listings and reports."""

import unicodedata
from collections.abc import Iterable

_LARGEST_IN_FULL = 1e15  # a float64 holds every whole number of up to 15 digits


def printable(label: object) -> str:
    """A user's label on one line, with control characters escaped, and 3.0 written as 3."""
    text = str(label).removesuffix(".0") if isinstance(label, float) else str(label)
    if text.isprintable():
        return text or '""'
    return "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    is_space = unicodedata.category(character) == "Zs"
    return character if character.isprintable() or is_space else ascii(character)[1:-1]


def number(value: float, digits: int = 5) -> str:
    """A number to `digits` significant digits, but with every digit before the point."""
    if 10 ** (digits - 1) <= abs(value) < _LARGEST_IN_FULL:
        return f"{value:.1f}".removesuffix(".0")
    return f"{value + 0.0:.{digits}g}"  # adding zero turns -0 into 0


def count(amount: float) -> str:
    """A count with thousands separators. A weighted count keeps one decimal: "1,204.5"."""
    return f"{amount:,.1f}".removesuffix(".0")


def plural(amount: float, noun: str, nouns: str = "") -> str:
    """A count with its noun: "1 row", "2,048 rows". `nouns` gives an irregular plural."""
    if amount == 1:
        return f"1 {noun}"
    return f"{count(amount)} {nouns or noun + 's'}"


def first_few(texts: Iterable[str], most: int = 12) -> str:
    """The first few texts on one line, and a count of the rest."""
    listed = list(texts)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def quoted_list(names: Iterable[object], most: int = 6) -> str:
    return first_few((repr(name[:60] if isinstance(name, str) else name) for name in names), most)
