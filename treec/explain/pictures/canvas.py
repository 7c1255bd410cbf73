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


def text_width(text: str, size: float = TEXT_SIZE) -> float:
    """An estimate, on the wide side, as the reader's own fonts will draw it."""
    return size * sum(map(_ems, text))


def _ems(character: str) -> float:
    """A character's width as a fraction of the font size, roughly as in Arial."""
    if character in " .,:;'!|ijlftrI()[]-/":
        return 0.34
    if character in "mwMW%@…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.74 if character.isupper() else 0.6


def shortened(text: str, width: float, size: float = TEXT_SIZE) -> str:
    """The text, cut to a width with an ellipsis if it does not fit."""
    if text_width(text, size) <= width:
        return text
    return text[: _fitting(text, width - size, size)].rstrip() + "…"


def wrapped(text: str, width: float, most: int, size: float = TEXT_SIZE) -> list[str]:
    """At most `most` lines, broken after a list's item if possible, or else after a word."""
    lines: list[str] = []
    while text and len(lines) < most - 1 and (end := _fitting(text, width, size)) < len(text):
        breaks = (text.rfind(mark, 0, end + 1) + 1 for mark in ("; ", ", ", " ", "_", "-"))
        end = next((index for index in breaks if index > end / 3), end)
        lines.append(text[:end].rstrip())
        text = text[end:].lstrip()
    return [*lines, shortened(text, width, size)] if text else lines


def _fitting(text: str, width: float, size: float) -> int:
    """How many characters fit; at least one."""
    for index, character in enumerate(text):
        width -= size * _ems(character)
        if width < 0:
            return max(1, index)
    return len(text)
