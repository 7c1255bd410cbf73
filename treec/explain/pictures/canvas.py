"""A picture as plain shapes, for SVG and PNG to draw alike. Lengths are in pixels."""

import colorsys
import unicodedata
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

INK, MUTED, RULE, PANEL, PAPER = "#1f2933", "#616e7c", "#9aa5b1", "#eef1f4", "#ffffff"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
FONTS = ("Arial", "Helvetica", "Liberation Sans")


class Rectangle(NamedTuple):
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
    size: float = 11
    colour: str = INK
    bold: bool = False
    whole: str = ""  # the text before it was shortened


@dataclass
class Canvas:
    """Lines are drawn first, then boxes, then labels."""

    title: str
    width: float = 0
    height: float = 0
    lines: list[tuple[float, float, float, float]] = field(default_factory=list)
    rectangles: list[Rectangle] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def colour(index: int) -> str:
    if index < len(_PALETTE):
        return _PALETTE[index]
    channels = colorsys.hls_to_rgb(index * 0.381966 % 1, 0.35 + index % 3 * 0.13, 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def tint(full: str, strength: float) -> str:
    """A colour mixed with white."""
    channels = bytes.fromhex(full[1:])
    return "#" + "".join(f"{round(255 - (255 - c) * strength):02x}" for c in channels)


def text_width(text: str, size: float = 11) -> float:
    """An estimate, on the wide side, as the reader's own fonts will draw it."""
    return size * sum(map(_ems, text))


def _ems(character: str) -> float:
    if character in " .,:;'!|ijlftrI()[]-/":
        return 0.34
    if character in "mwMW%@…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.74 if character.isupper() else 0.6


def shortened(text: str, width: float, size: float = 11) -> str:
    if text_width(text, size) <= width:
        return text
    return text[: _fitting(text, width - size, size)].rstrip() + "…"


def wrapped(text: str, width: float, most: int, size: float = 11) -> list[str]:
    """At most so many lines, broken after a list's item if possible, or else after a word."""
    lines: list[str] = []
    while text and len(lines) < most - 1 and (end := _fitting(text, width, size)) < len(text):
        breaks = (text.rfind(mark, 0, end + 1) + 1 for mark in ("; ", ", ", " ", "_", "-"))
        end = next((place for place in breaks if place > end / 3), end)
        lines.append(text[:end].rstrip())
        text = text[end:].lstrip()
    return [*lines, shortened(text, width, size)] if text else lines


def _fitting(text: str, width: float, size: float) -> int:
    """How many characters fit; at least one."""
    for place, character in enumerate(text):
        width -= size * _ems(character)
        if width < 0:
            return max(1, place)
    return len(text)
