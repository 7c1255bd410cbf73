"""A canvas as SVG or PNG."""

import io
import math
import warnings
from typing import TYPE_CHECKING

from treec.errors import OptionError, import_optional, option
from treec.explain.pictures.canvas import FONTS, INK, RULE, Canvas
from treec.templating import render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGEST_SCALE, _SMALLEST_SCALE = 2.0, 0.7  # of a PNG: sharp on any screen, and still legible
_MOST_PIXELS, _LONGEST_SIDE = 60e6, 32_000  # of a PNG that viewers can open
_DPI = 72  # at which a point is a pixel
_WIDE_FONT, _NARROWING = "DejaVu Sans", 0.88  # matplotlib's own font, shrunk to Arial's width
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Microsoft YaHei", "Arial Unicode MS")
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def svg(canvas: Canvas) -> str:
    """An <svg> element."""
    return render("explain/pictures/tree.svg.j2", canvas=canvas, fonts=FONTS, ink=INK, rule=RULE)


def png(canvas: Canvas) -> bytes:
    """A PNG file, scaled up where that is possible."""
    import_optional("matplotlib", "plot", "a PNG picture")
    scale = min(
        _LARGEST_SCALE,
        math.sqrt(_MOST_PIXELS / (canvas.width * canvas.height)),
        _LONGEST_SIDE / max(canvas.width, canvas.height),
    )
    if scale < _SMALLEST_SCALE:
        raise OptionError(
            f"this tree is too large for a PNG; lower {option('max_depth')}, or choose SVG"
        )
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # of a missing glyph
        _figure(canvas).savefig(file, format="png", dpi=_DPI * scale, metadata={"Software": None})
    return file.getvalue()


def _figure(canvas: Canvas) -> "Figure":
    """A matplotlib figure in which a point is one of the canvas's pixels."""
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    installed = {*get_font_names()}
    fonts = [font for font in (*FONTS, _WIDE_FONT, *_OTHER_SCRIPTS) if font in installed]
    narrowing = _NARROWING if fonts[0] == _WIDE_FONT else 1
    figure = Figure((canvas.width / _DPI, canvas.height / _DPI), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, canvas.width), ylim=(canvas.height, 0))
    axes.set_axis_off()
    segments = [(line[:2], line[2:]) for line in canvas.lines]
    axes.add_collection(LineCollection(segments, colors=RULE, linewidths=1, zorder=0), False)
    boxes = canvas.rectangles
    corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h, *_ in boxes]
    fills, strokes = [box.fill for box in boxes], [box.stroke for box in boxes]
    axes.add_collection(
        PolyCollection(corners, facecolors=fills, edgecolors=strokes, linewidths=1), False
    )
    for label in canvas.texts:
        axes.text(
            label.x,
            label.y,
            label.text,
            family=fonts,
            size=label.size * narrowing,
            weight="bold" if label.bold else "normal",
            color=label.colour,
            horizontalalignment=_ALIGNMENTS[label.anchor],
            parse_math=False,
            usetex=False,
        )
    return figure
