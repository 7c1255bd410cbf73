"""Case and accent folding: what each character counts as, for `TextGroups.folds`."""

import unicodedata
from collections.abc import Iterable

from treec.errors import OptionError
from treec.ir.text import BREAK, DROPPED, GAP, UNKNOWN

_ACCENTS = (0x300, 0x36F)  # combining accents, which are written after their letter
# Whole blocks of code points, since C cannot carry Unicode's tables.
_BLOCKS = (
    (0x01, 0x2F, GAP),  # these four: controls and punctuation of ASCII and Latin-1
    (0x3A, 0x40, GAP),
    (0x5B, 0x60, GAP),
    (0x7B, 0xBF, GAP),
    (*_ACCENTS, DROPPED),
    (0x2000, 0x206F, GAP),  # dashes, quotation marks and spaces
    (0x3000, 0x3003, GAP),  # ideographic space and punctuation
    (0xFEFF, 0xFEFF, DROPPED),  # byte order mark
)
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}\N{SOFT HYPHEN}"
_LATIN = range(0xC0, 0x180)
_UNDECOMPOSED = str.maketrans("øłđħŧς", "oldhtσ")  # noqa: RUF001


def character_folds(texts: Iterable[str], separators: str) -> tuple[tuple[int, int, int], ...]:
    """Folds for the Latin letters, and for either case of any other character in `texts`."""
    if odd := [mark for mark in separators if mark.isalnum() or mark == "\0"]:
        raise OptionError(f"{odd[0]!r} cannot be a separator; list words as conjunctions")
    targets = {code: to for first, last, to in _BLOCKS for code in range(first, last + 1)}
    seen = "".join(set().union(*texts))
    characters = {*seen, *seen.upper(), *seen.lower(), *map(chr, _LATIN)}
    for character in characters:
        if not character.isascii() and ord(character) not in targets:
            targets[ord(character)] = _target(character, separators)
    targets |= dict.fromkeys(map(ord, _APOSTROPHES), DROPPED)
    targets |= dict.fromkeys(map(ord, separators), BREAK)
    return _runs({code: to for code, to in targets.items() if code != to or to in (GAP, BREAK)})


def _target(character: str, separators: str) -> int:
    parts = unicodedata.normalize("NFKD", character).lower()
    bare = "".join(part for part in parts if not _ACCENTS[0] <= ord(part) <= _ACCENTS[1])
    plain = unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED)
    plain = plain if len(plain) == 1 else character.lower()[0]
    if plain in separators:
        return BREAK
    if unicodedata.category(plain)[0] not in "LMN":  # a letter, a mark or a number
        return GAP
    return ord(plain) if plain <= "\uffff" else UNKNOWN


def _runs(targets: dict[int, int]) -> tuple[tuple[int, int, int], ...]:
    runs: list[tuple[int, int, int]] = []
    for code, target in sorted(targets.items()):
        if runs and runs[-1][1:] == (code - 1, target):
            runs[-1] = (runs[-1][0], code, target)
        else:
            runs.append((code, code, target))
    return tuple(runs)
