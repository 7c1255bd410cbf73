"""The names that SPSS allows for variables, and its limits on names and labels."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, count

LONGEST_NAME, LONGEST_TITLE, LONGEST_VALUE_LABEL = 64, 255, 120  # in bytes

_RESERVED = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}


class VariableNamer:
    """Gives out names that SPSS takes, which must differ in more than letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}

    def fresh(self, text: str, prefix: str = "") -> str:
        """A name that resembles the text, and is the text itself if it can be."""
        stem = prefix + _legal_stem(text)
        endings = chain([""], (f"_{number}" for number in count(2)))
        choices = (cut(stem, LONGEST_NAME - len(end)).rstrip(".") + end for end in endings)
        name = next(choice for choice in choices if choice.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name

    def fresh_names(self, texts: Sequence[str]) -> list[str]:
        """A name for each text. Those that are names already have the first choice."""
        order = sorted(range(len(texts)), key=lambda index: not is_name(texts[index]))
        chosen = {index: self.fresh(texts[index]) for index in order}
        return [chosen[index] for index in range(len(texts))]


def is_name(text: str) -> bool:
    """Whether a variable in a data file can have this name."""
    return cut(_legal_stem(text), LONGEST_NAME) == text


def cut(text: str, most_bytes: int) -> str:
    """The start of a text, without half a character."""
    return text.encode()[:most_bytes].decode(errors="ignore")


def _legal_stem(name: str) -> str:
    stem = "".join(c if _may_follow(c) else "_" for c in name).rstrip(".")
    is_sound = (stem[:1].isalpha() or stem[:1] == "@") and stem.casefold() not in _RESERVED
    return stem if is_sound else f"v_{stem}"


def _may_follow(character: str) -> bool:
    return character in "0123456789._$#@" or unicodedata.category(character)[0] in "LM"
