"""What is inside a node's box: its classes or its mean, as a small table over a bar."""

import math
from typing import NamedTuple

import numpy as np

from treec.explain.describe.tree_view import NodeView, TreeView
from treec.explain.pictures.canvas import (
    INK,
    MUTED,
    PANEL,
    PAPER,
    RULE,
    Canvas,
    Rectangle,
    Text,
    colour,
    shortened,
    text_width,
    tint,
    wrapped,
)
from treec.wording import count, number

_HEAD, _LINE, _BAR, _PAD, _SWATCH = 20, 15, 9, 7, 13
_MOST_CLASSES = 6
_BOLD = 1.17  # how much wider bold digits are, in DejaVu Sans
_NARROWEST, _WIDEST = 112, 230


class _Row(NamedTuple):
    name: str
    middle: str = ""
    right: str = ""
    swatch: str = ""
    bold: bool = False
    ruled: bool = False  # with a line above it
    muted: bool = False


def _figure_width(figure: str) -> float:
    """With room for bold digits, which would else run into the next figure."""
    return _BOLD * text_width(figure)


class NodeBoxes:
    """All of a picture's boxes are one width, and their columns line up."""

    def __init__(self, view: TreeView) -> None:
        self._outline = view
        self._rows = {node.index: self._table(node) for node in view.nodes}
        rows = [row for table in self._rows.values() for row in table]
        self._right = max((_figure_width(row.right) for row in rows), default=0)
        widest = max((self._beside(row) + text_width(row.name) for row in rows), default=0)
        self.width = math.ceil(min(_WIDEST, max(_NARROWEST, widest + 2 * _PAD + 2)))
        values = [node.value for node in view.nodes if not math.isnan(node.value)]
        self._low, self._high = min([0, *values]), max([0, *values])

    def height(self, node: NodeView) -> float:
        rows = self._rows[node.index]
        has_bar = node.probabilities is not None or not math.isnan(node.value)
        return _HEAD + (len(rows) * _LINE + 6 if rows else 0) + (_BAR if has_bar else 0)

    def draw(self, canvas: Canvas, node: NodeView, x: float, y: float) -> None:
        """From the top left corner."""
        width, height = self.width, self.height(node)
        is_leaf = not (node.children or node.hidden)
        head = tint(colour(max(0, node.chosen)), 0.22) if is_leaf else PANEL
        canvas.rectangles += [
            Rectangle(x, y, width, height, PAPER),
            Rectangle(x, y, width, _HEAD, head),
        ]
        canvas.texts.append(Text(x + width / 2, y + 14, f"Node {node.id}", "middle", bold=True))
        for line, row in enumerate(self._rows[node.index]):
            self._draw_row(canvas, row, x, y + _HEAD + 3 + line * _LINE)
        for start, end, fill in self._bar(node):
            canvas.rectangles.append(
                Rectangle(x + start * width, y + height - _BAR, (end - start) * width, _BAR, fill)
            )
        canvas.rectangles.append(Rectangle(x, y, width, height, stroke=MUTED if is_leaf else RULE))

    def _table(self, node: NodeView) -> list[_Row]:
        if node.probabilities is not None:
            rows = self._class_rows(node)
        elif node.answer and node.answer == number(node.value):
            has_spread = not math.isnan(node.deviation)
            rows = [_Row("Mean" if has_spread else "Value", right=node.answer, bold=True)]
            rows += [_Row("Std. dev.", right=number(node.deviation))] * has_spread
        else:
            rows = [_Row(line, bold=True) for line in wrapped(node.answer, 180, 6)]
        if not math.isnan(node.rows):
            total = self._outline.nodes[0].rows
            share = f"{node.rows / total:.1%}" if total > 0 else ""
            rows.append(_Row("Rows", share, count(node.rows), ruled=bool(rows), muted=bool(rows)))
        if not math.isnan(node.unweighted_rows):
            rows.append(_Row("Unweighted", right=count(node.unweighted_rows), muted=True))
        return rows

    def _class_rows(self, node: NodeView) -> list[_Row]:
        assert node.probabilities is not None
        probabilities, counts = node.probabilities, node.counts

        def row(name: str, classes: list[int], swatch: str) -> _Row:
            figures = [f"{probabilities[classes].sum():.1%}"]
            figures = ["", *figures] if counts is None else [*figures, count(counts[classes].sum())]
            return _Row(name, figures[0], figures[1], swatch, classes == [node.chosen])

        shown, rest = list(range(len(probabilities))), []
        if len(shown) > _MOST_CLASSES:
            largest = [
                c
                for c in np.argsort(-probabilities, kind="stable").tolist()
                if probabilities[c] > 0
            ]
            ranked = list(dict.fromkeys([node.chosen, *largest]))
            cut = _MOST_CLASSES - 2 if len(ranked) > _MOST_CLASSES - 1 else len(ranked)
            shown, rest = ranked[:cut], ranked[cut:]
        rows = [row(self._outline.labels[c], [c], colour(c)) for c in shown]
        return [*rows, row(f"{len(rest)} others", rest, PAPER)] if rest else rows

    def _beside(self, row: _Row) -> float:
        """The width that a row needs besides its name."""
        figures = _figure_width(row.right) + 8 if row.right else 0
        if row.middle:
            figures = self._right + _figure_width(row.middle) + 16
        return figures + _SWATCH * bool(row.swatch)

    def _draw_row(self, canvas: Canvas, row: _Row, x: float, top: float) -> None:
        left, right, baseline = x + _PAD, x + self.width - _PAD, top + 11.5
        if row.ruled:
            canvas.rectangles.append(Rectangle(left, top + 0.5, right - left, 0.6, RULE))
            baseline += 1.5
        if row.swatch:
            canvas.rectangles.append(Rectangle(left, top + 3.5, 8, 8, row.swatch))
        name = shortened(row.name, right - left - self._beside(row))
        ink = MUTED if row.muted else INK
        start = left + _SWATCH * bool(row.swatch)
        canvas.texts.append(Text(start, baseline, name, "start", 11, ink, row.bold, row.name))
        for figure, end in ((row.middle, right - self._right - 8), (row.right, right)):
            if figure:
                canvas.texts.append(Text(end, baseline, figure, "end", 11, ink, row.bold))

    def _bar(self, node: NodeView) -> list[tuple[float, float, str]]:
        """Stretches of the bar, from 0 to 1: each class's share, or from zero to the value."""
        if node.probabilities is not None:
            probabilities = np.clip(node.probabilities, 0, 1)
            ends = np.cumsum(probabilities) / max(1, probabilities.sum())
            starts = np.append(0, ends[:-1])
            visible = np.flatnonzero(probabilities * self.width >= 1).tolist()
            return [(0, 1, RULE), *((starts[c], ends[c], colour(c)) for c in visible)]
        if math.isnan(node.value):
            return []
        span = (self._high - self._low) or 1
        start, end = sorted((-self._low / span, (node.value - self._low) / span))
        return [(0, 1, PANEL), (start, end, colour(0 if node.value >= 0 else 1))]
