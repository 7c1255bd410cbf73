"""A tree as a canvas: each node's branch label, box and split, level under level."""

from collections import defaultdict
from typing import NamedTuple

from treec.explain.describe.tree_view import NodeView, TreeView
from treec.explain.pictures.canvas import INK, MUTED, Canvas, Text, text_width, wrapped
from treec.explain.pictures.layout import positions
from treec.explain.pictures.node_boxes import NodeBoxes
from treec.wording import plural

_MARGIN, _GAP, _LEADING, _STEM = 20, 16, 13, 9
_NARROWEST = 420


class _Line(NamedTuple):
    text: str
    whole: str
    size: float
    colour: str
    bold: bool


def _lines(text: str, width: float, most: int, size: float = 11, bold: bool = False) -> list[_Line]:
    colour = INK if size >= 11 else MUTED
    parts = wrapped(text, width * (0.95 if bold else 1), most, size)
    is_cut = bool(parts) and parts[-1].endswith("…")
    return [_Line(part, text if is_cut else "", size, colour, bold) for part in parts]


def _above(node: NodeView, width: float) -> list[_Line]:
    if not node.branch:
        return []
    also = node.branch.also and f"or {node.branch.also}"
    return _lines(node.branch.bare, width, 5) + _lines(also, width, 1, 10)


def _below(node: NodeView, width: float) -> list[_Line]:
    if node.hidden:
        return _lines(plural(node.hidden, "more node"), width, 1, 10)
    lines = _lines(node.split_on, width, 3, 12, bold=True)
    for remark in [*node.statistics[:1], ", ".join(node.statistics[1:]), *node.remarks]:
        lines += _lines(remark, width, 3, 10)
    return lines


def draw(view: TreeView) -> Canvas:
    boxes = NodeBoxes(view)
    pitch = boxes.width + _GAP
    places = positions({n.index: [child.index for child in n.children] for n in view.nodes})
    tree_width = max(places.values()) * pitch + boxes.width
    inner = max(tree_width, min(text_width(view.title, 14), 2 * _NARROWEST), _NARROWEST)
    canvas = Canvas(view.title, inner + 2 * _MARGIN)
    left = (canvas.width - tree_width + boxes.width) / 2
    centres = {index: round(left + place * pitch) + 0.5 for index, place in places.items()}

    y = _caption(canvas, _lines(view.title, inner / 0.95, 3, 13, bold=True), _MARGIN) + 14
    levels = defaultdict(list)
    for node in view.nodes:
        levels[node.depth].append(node)
    for depth in sorted(levels):
        y = _level(canvas, boxes, levels[depth], centres, round(y) + 0.5)
    notes = [line for note in view.notes for line in _lines(note, min(inner, 900), 4, 10)]
    canvas.height = _caption(canvas, notes, y + 10 * bool(notes)) + _MARGIN
    return canvas


def _caption(canvas: Canvas, lines: list[_Line], y: float) -> float:
    for text, whole, size, colour, bold in lines:
        y += size + 4
        canvas.texts.append(Text(_MARGIN, y - 4, text, "start", size, colour, bold, whole))
    return y


def _level(
    canvas: Canvas, boxes: NodeBoxes, nodes: list[NodeView], centres: dict[int, float], y: float
) -> float:
    """Draw a level that hangs from `y`, and return where the next one hangs from."""
    room = boxes.width + _GAP - 4
    above = [_above(node, room) for node in nodes]
    below = [_below(node, room) for node in nodes]
    label_lines = max(map(len, above))
    top = y + (label_lines * _LEADING + 2 * _STEM + 4 if label_lines else 0)
    ends = [
        top + boxes.height(node) + (len(lines) * _LEADING + 2 * _STEM + 4 if lines else 0)
        for node, lines in zip(nodes, below, strict=True)
    ]
    for node, label, split in zip(nodes, above, below, strict=True):
        x = centres[node.index]
        if label:
            start = top - _STEM - 4 - len(label) * _LEADING
            canvas.lines += [(x, y, x, start), (x, _stack(canvas, label, x, start), x, top)]
        boxes.draw(canvas, node, x - boxes.width / 2, top)
        if split:
            bottom = top + boxes.height(node)
            canvas.lines.append((x, bottom, x, bottom + _STEM))
            end = _stack(canvas, split, x, bottom + _STEM)
            if node.children:
                first, last = (centres[node.children[side].index] for side in (0, -1))
                canvas.lines += [(x, end, x, max(ends)), (first, max(ends), last, max(ends))]
    return max(ends) - 0.5


def _stack(canvas: Canvas, lines: list[_Line], x: float, y: float) -> float:
    for text, whole, size, colour, bold in lines:
        y += _LEADING
        canvas.texts.append(Text(x, y - 1, text, "middle", size, colour, bold, whole))
    return y + 4
