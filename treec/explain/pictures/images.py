"""A tree's picture, as SVG or PNG."""

import io
import math
import warnings
from typing import Any

import numpy as np

from treec.errors import OptionError, import_optional
from treec.explain.describe.single_tree import single_tree
from treec.explain.describe.tree_view import TreeView
from treec.explain.pictures.canvas import FONTS, INK, RULE, Canvas
from treec.explain.pictures.drawing import draw
from treec.ir import Model
from treec.templating import render

MAX_NODES = 5_000
_USUAL_LEAVES, _USUAL_DEPTH = 64, 20
_MOST_PIXELS, _LONGEST_SIDE = 60e6, 32_000
_WIDE_FONT = "DejaVu Sans"  # matplotlib's own
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Microsoft YaHei", "Arial Unicode MS")
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def svg(model: Model, tree: int | None, max_depth: int | None) -> str:
    """An <svg> element. Unless a depth is given, a large tree is cut where it grows too wide."""
    canvas = _canvas(model, tree, max_depth)
    return render("explain/pictures/tree.svg.j2", canvas=canvas, fonts=FONTS, ink=INK, rule=RULE)


def png(model: Model, tree: int | None, max_depth: int | None) -> bytes:
    """The same picture, at up to twice the size so that it is sharp."""
    import_optional("matplotlib", "plot", "a PNG picture")
    canvas = _canvas(model, tree, max_depth)
    scale = min(
        2.0,
        math.sqrt(_MOST_PIXELS / (canvas.width * canvas.height)),
        _LONGEST_SIDE / max(canvas.width, canvas.height),
    )
    if scale < 0.7:
        raise OptionError("this tree is too large for a PNG; lower --max-depth, or choose SVG")
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # it draws an empty box
        _figure(canvas).savefig(file, format="png", dpi=72 * scale, metadata={"Software": None})
    return file.getvalue()


def _canvas(model: Model, tree: int | None, max_depth: int | None) -> Canvas:
    [chosen] = single_tree(model, tree or 0).trees
    depths = chosen.depths()
    if max_depth is None:
        ended = np.cumsum(np.bincount(depths, chosen.is_leaf))
        widths = ended + np.bincount(depths, ~chosen.is_leaf)
        max_depth = int(np.clip((widths <= _USUAL_LEAVES).sum() - 1, 1, _USUAL_DEPTH))
    if (shown := int((depths <= max_depth).sum())) > MAX_NODES:
        raise OptionError(
            f"a picture holds up to {MAX_NODES:,} nodes, not {shown:,}; "
            "lower --max-depth, or choose text"
        )
    return draw(TreeView(model, tree, max_depth, 6))


def _figure(canvas: Canvas) -> Any:
    """A matplotlib figure in which a point is one of the canvas's pixels."""
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    installed = {*get_font_names()}
    fonts = [font for font in (*FONTS, _WIDE_FONT, *_OTHER_SCRIPTS) if font in installed]
    narrowing = 0.88 if fonts[0] == _WIDE_FONT else 1
    figure = Figure((canvas.width / 72, canvas.height / 72), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, canvas.width), ylim=(canvas.height, 0))
    axes.set_axis_off()
    segments = [(line[:2], line[2:]) for line in canvas.lines]
    axes.add_collection(LineCollection(segments, colors=RULE, linewidths=1, zorder=0), False)
    corners = [
        [(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h, *_ in canvas.rectangles
    ]
    fills, strokes = [b.fill for b in canvas.rectangles], [b.stroke for b in canvas.rectangles]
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
