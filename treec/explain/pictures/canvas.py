"""A picture as plain shapes, for SVG and PNG to draw alike. Lengths are in pixels."""

import colorsys
import unicodedata
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

INK, MUTED, RULE, PANEL, PAPER = "#1f2933", "#616e7c", "#9aa5b1", "#eef1f4", "#ffffff"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
FONTS = ("Arial", "Helvetica", "Liberation Sans")
TEXT_SIZE = 11
_BOLD = 1.15  # how much wider bold text is
_WIDE_LETTERS = "mwMW%@…—æœжшщюыфЖШЩЮЫФМ"
_BREAKS = ("; ", ", ", " ", "、", "_", "-")
_GOLDEN_ANGLE = 0.381966  # in turns: successive hues stay as far apart as they can


class Rectangle(NamedTuple):
    """Its x and y are those of the top left corner."""

    x: float
    y: float
    width: float
    height: float
    fill: str = "none"
    stroke: str = "none"


class Text(NamedTuple):
    x: float
    y: float  # of the baseline
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    size: float = TEXT_SIZE
    colour: str = INK
    bold: bool = False
    whole: str = ""  # the text before it was shortened


@dataclass
class Canvas:
    """Lines are drawn first, then rectangles, then texts."""

    title: str
    width: float = 0
    height: float = 0
    lines: list[tuple[float, float, float, float]] = field(default_factory=list)
    rectangles: list[Rectangle] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def colour(index: int) -> str:
    """The colour of the class or series with this index."""
    if index < len(_PALETTE):
        return _PALETTE[index]
    channels = colorsys.hls_to_rgb(index * _GOLDEN_ANGLE % 1, 0.35 + index % 3 * 0.13, 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def tint(full: str, strength: float) -> str:
    """A colour mixed with white."""
    channels = bytes.fromhex(full[1:])
    return "#" + "".join(f"{round(255 - (255 - c) * strength):02x}" for c in channels)


def text_width(text: str, size: float = TEXT_SIZE, bold: bool = False) -> float:
    """An estimate, on the wide side, as the reader's own fonts will draw it."""
    return size * (_BOLD if bold else 1) * sum(map(_ems, text))


def _ems(character: str) -> float:
    """A character's width as a fraction of the font size, roughly as in DejaVu Sans."""
    if unicodedata.category(character) == "Mn":  # an accent, on top of its letter
        return 0.0
    if character in " .,:;'!|ijlI/":
        return 0.32
    if character in "ftr()[]-":
        return 0.41
    if character in _WIDE_LETTERS or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if unicodedata.category(character) in ("Sm", "So"):
        return 0.85
    return 0.76 if character.isupper() else 0.63 if character.isascii() else 0.66


def wrapped(text: str, width: float, size: float = TEXT_SIZE, bold: bool = False) -> list[str]:
    """The text in lines, broken after a list's item if possible, or else after a word."""
    lines: list[str] = []
    while (end := _fitting(text, width, size, bold)) < len(text):
        breaks = (text.rfind(mark, 0, end + mark.endswith(" ")) + 1 for mark in _BREAKS)
        end = next((index for index in breaks if index > end / 3), end)
        lines.append(text[:end].rstrip())
        text = text[end:].lstrip()
    return [*lines, text] if text else lines


def _fitting(text: str, width: float, size: float, bold: bool) -> int:
    """How many characters fit; at least one."""
    for index, character in enumerate(text):
        width -= text_width(character, size, bold)
        if width < 0:
            return max(1, index)
    return len(text)
