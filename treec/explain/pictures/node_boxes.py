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
    TEXT_SIZE,
    Canvas,
    Rectangle,
    Text,
    colour,
    text_width,
    tint,
)
from treec.explain.pictures.captions import Captions
from treec.wording import count, number

MOST_CLASSES = 6  # that a box lists; beyond that, the smallest are summed as "others"
HEADER, _ROW, _BAR = 20, 15, 9  # heights
_PADDING, _SWATCH, _GAP = 7, 13, 8  # widths: at each side, of a class's colour, between columns
_NARROWEST, _WIDEST, _WIDEST_FORMULA = 112, 250, 200
_ROOMY = 180  # the width that long captions get
_LEAF_TINT = 0.22  # how much of its class's colour a leaf's header has


class _Row(NamedTuple):
    """A row of a box's table: a name, and up to two numbers."""

    name: str
    middle: str = ""
    right: str = ""
    swatch: str = ""
    bold: bool = False
    ruled: bool = False  # with a line above it
    muted: bool = False


def _number_width(digits: str) -> float:
    """A number's width in bold, so that it never runs into the next column."""
    return text_width(digits, bold=True)


class NodeBoxes:
    """Measures and draws a tree's boxes. All have one width, and their columns line up."""

    def __init__(self, view: TreeView, captions: Captions) -> None:
        self._view, self._captions = view, captions
        self._rows = {node.index: self._table(node) for node in view.nodes}
        rows = [row for table in self._rows.values() for row in table]
        self._right = max((_number_width(row.right) for row in rows), default=0)
        widths = [self._beside(row) + text_width(row.name, bold=row.bold) for row in rows]
        texts = [x for n in view.nodes for x in (n.split_on, n.branch.bare if n.branch else "")]
        for_captions = min(_ROOMY, max(map(text_width, texts)) / 2)
        widest = max(widths, default=0) + 2 * _PADDING + 2
        self.width = math.ceil(min(_WIDEST, max(_NARROWEST, for_captions, widest)))
        # A class has one room for its name in every box, so that it reads the same in all.
        beside = max((self._beside(row) for row in rows if row.swatch), default=0)
        self._class_room = self.width - 2 * _PADDING - beside
        self._has_long_classes = widest > self.width
        values = [node.value for node in view.nodes if not math.isnan(node.value)]
        self._low, self._high = min([0, *values]), max([0, *values])

    def height(self, node: NodeView) -> float:
        rows = self._rows[node.index]
        has_bar = node.proportions is not None or not math.isnan(node.value)
        return HEADER + (len(rows) * _ROW + 6 if rows else 0) + (_BAR if has_bar else 0)

    def draw(self, canvas: Canvas, node: NodeView, x: float, y: float) -> None:
        """Draw a node's box with its top left corner at x, y."""
        width, height = self.width, self.height(node)
        is_leaf = not (node.children or node.hidden)
        head = tint(colour(max(0, node.chosen)), _LEAF_TINT) if is_leaf else PANEL
        shapes = canvas.rectangles
        shapes += [Rectangle(x, y, width, height, PAPER), Rectangle(x, y, width, HEADER, head)]
        canvas.texts.append(Text(x + width / 2, y + 14, f"Node {node.id}", "middle", bold=True))
        for line, row in enumerate(self._rows[node.index]):
            self._draw_row(canvas, row, x, y + HEADER + 3 + line * _ROW)
        bar_top = y + height - _BAR
        for start, end, fill in self._bar(node):
            shapes.append(Rectangle(x + start * width, bar_top, (end - start) * width, _BAR, fill))
        shapes.append(Rectangle(x, y, width, height, stroke=MUTED if is_leaf else RULE))

    def _table(self, node: NodeView) -> list[_Row]:
        if node.proportions is not None:
            rows = self._class_rows(node)
        elif node.answer and node.answer == number(node.value):
            has_spread = not math.isnan(node.deviation)
            rows = [_Row("Mean" if has_spread else "Value", right=node.answer, bold=True)]
            if has_spread:
                rows.append(_Row("Std. dev.", right=number(node.deviation)))
        else:
            formula = self._captions.fitted(node.answer, _WIDEST_FORMULA, 6, TEXT_SIZE, bold=True)
            rows = [_Row(line.text, bold=True) for line in formula]
        if not math.isnan(node.rows):
            total = self._view.root.rows
            percent = f"{node.rows / total:.1%}" if total > 0 else ""
            rows.append(_Row("Rows", percent, count(node.rows), ruled=bool(rows), muted=bool(rows)))
        if not math.isnan(node.unweighted_rows):
            rows.append(_Row("Unweighted", right=count(node.unweighted_rows), muted=True))
        return rows

    def _class_rows(self, node: NodeView) -> list[_Row]:
        assert node.proportions is not None
        proportions, counts = node.proportions, node.counts

        def row(name: str, classes: list[int], swatch: str) -> _Row:
            percent, is_chosen = f"{proportions[classes].sum():.1%}", classes == [node.chosen]
            if counts is None:
                return _Row(name, "", percent, swatch, is_chosen)
            return _Row(name, percent, count(counts[classes].sum()), swatch, is_chosen)

        shown, rest = list(range(len(proportions))), []
        if len(shown) > MOST_CLASSES:
            by_size = np.argsort(-proportions, kind="stable").tolist()
            ranked = list(dict.fromkeys([node.chosen, *(c for c in by_size if proportions[c] > 0)]))
            cut = MOST_CLASSES - 2 if len(ranked) > MOST_CLASSES - 1 else len(ranked)
            shown, rest = ranked[:cut], ranked[cut:]
        rows = [row(self._view.labels[c], [c], colour(c)) for c in shown]
        return [*rows, row(f"{len(rest)} others", rest, PAPER)] if rest else rows

    def _beside(self, row: _Row) -> float:
        """The width that a row needs besides its name."""
        width = _number_width(row.right) + _GAP if row.right else 0
        if row.middle:
            width = self._right + _number_width(row.middle) + 2 * _GAP
        return width + _SWATCH if row.swatch else width

    def _draw_row(self, canvas: Canvas, row: _Row, x: float, top: float) -> None:
        left, right, baseline = x + _PADDING, x + self.width - _PADDING, top + 11.5
        if row.ruled:
            canvas.rectangles.append(Rectangle(left, top + 0.5, right - left, 0.6, RULE))
            baseline += 1.5
        if row.swatch:
            canvas.rectangles.append(Rectangle(left, top + 3.5, 8, 8, row.swatch))
        name = row.name
        if row.swatch and self._has_long_classes:
            [line] = self._captions.fitted(name, self._class_room, 1, TEXT_SIZE, bold=True)
            name = line.text
        start = left + _SWATCH if row.swatch else left
        first = Text(start, baseline, name, colour=MUTED if row.muted else INK, bold=row.bold)
        canvas.texts.append(first._replace(whole=row.name))
        for digits, end in ((row.middle, right - self._right - _GAP), (row.right, right)):
            if digits:
                canvas.texts.append(first._replace(x=end, text=digits, anchor="end"))

    def _bar(self, node: NodeView) -> list[tuple[float, float, str]]:
        """The bar's segments, within 0 to 1: one for each class, or from zero to the value."""
        if node.proportions is not None:
            proportions = np.clip(node.proportions, 0, 1)
            ends = np.cumsum(proportions) / max(1, proportions.sum())
            starts = np.append(0, ends[:-1])
            visible = np.flatnonzero(proportions * self.width >= 1).tolist()
            return [(0, 1, RULE), *((starts[c], ends[c], colour(c)) for c in visible)]
        if math.isnan(node.value):
            return []
        span = (self._high - self._low) or 1
        start, end = sorted((-self._low / span, (node.value - self._low) / span))
        return [(0, 1, PANEL), (start, end, colour(0 if node.value >= 0 else 1))]
