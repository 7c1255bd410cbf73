"""Drawing a tree, level by level: above each node's box its branch, and below it its split."""

from collections import defaultdict

import numpy as np

from treec.errors import OptionError, option
from treec.explain.describe.single_tree import single_tree
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.explain.pictures.canvas import INK, MUTED, TEXT_SIZE, Canvas, Text, text_width, wrapped
from treec.explain.pictures.layout import positions
from treec.explain.pictures.node_boxes import NodeBoxes
from treec.ir import Model, Tree
from treec.wording import plural

MAX_NODES = 5_000
_USUAL_WIDTH, _USUAL_DEPTH = 64, 20  # in nodes: where a picture is cut unless a depth is given
_MARGIN, _BOX_GAP, _LINE_HEIGHT = 20, 16, 13
_STEM, _TEXT_GAP = 9, 4  # the line between a box and its text, and the space below a text
_TITLE_SIZE, _SPLIT_SIZE, _NOTE_SIZE = 13, 12, 10
_NARROWEST, _WIDEST_NOTE = 420, 900
_BOLD_FIT = 0.95  # bold text fits this fraction of the characters


def draw_tree(model: Model, tree: int | None = None, max_depth: int | None = None) -> Canvas:
    """One tree's picture. Without `max_depth`, a large tree is cut where it grows too wide."""
    [chosen] = single_tree(model, tree or 0).trees
    if max_depth is None:
        max_depth = min(depth_within(chosen, _USUAL_WIDTH), _USUAL_DEPTH)
    if (shown := int((chosen.depths() <= max_depth).sum())) > MAX_NODES:
        raise OptionError(
            f"a picture holds up to {MAX_NODES:,} nodes, not {shown:,}; "
            f"lower {option('max_depth')}, or choose text"
        )
    return _draw(TreeView(model, tree, max_depth))


def depth_within(tree: Tree, leaves: int) -> int:
    """The greatest depth at which a tree can be cut off with at most this many leaves."""
    depths = tree.depths()
    ends = np.cumsum(np.bincount(depths, tree.is_leaf)) + np.bincount(depths, ~tree.is_leaf)
    return max(1, int((ends <= leaves).sum()) - 1)


def _draw(view: TreeView) -> Canvas:
    boxes = NodeBoxes(view)
    pitch = boxes.width + _BOX_GAP
    columns = positions({n.index: [child.index for child in n.children] for n in view.nodes})
    tree_width = max(columns.values()) * pitch + boxes.width
    title_width = min(text_width(view.title, _TITLE_SIZE + 1), 2 * _NARROWEST)
    inner = max(tree_width, title_width, _NARROWEST)
    canvas = Canvas(view.title, inner + 2 * _MARGIN)
    left = (canvas.width - tree_width + boxes.width) / 2
    # A line through the middle of a pixel is sharp.
    centres = {index: round(left + column * pitch) + 0.5 for index, column in columns.items()}

    title = _lines(view.title, inner / _BOLD_FIT, 3, _TITLE_SIZE, bold=True)
    y = _draw_caption(canvas, title, _MARGIN) + 14
    levels = defaultdict(list)
    for node in view.nodes:
        levels[node.depth].append(node)
    for depth in sorted(levels):
        y = _draw_level(canvas, boxes, levels[depth], centres, round(y) + 0.5)
    notes = [x for note in view.notes for x in _lines(note, min(inner, _WIDEST_NOTE), 4)]
    canvas.height = _draw_caption(canvas, notes, y + 10 if notes else y) + _MARGIN
    return canvas


def _draw_level(
    canvas: Canvas, boxes: NodeBoxes, nodes: list[NodeView], centres: dict[int, float], y: float
) -> float:
    """Draw a level that hangs from `y`, and return where the next one hangs from."""
    room = boxes.width + _BOX_GAP - _TEXT_GAP
    above = [_branch_lines(node, room) for node in nodes]
    below = [_split_lines(node, room) for node in nodes]
    top = y + max(map(_height, above))
    bottoms = [top + boxes.height(node) for node in nodes]
    end = max(bottom + _height(lines) for bottom, lines in zip(bottoms, below, strict=True))
    for node, branch, split, bottom in zip(nodes, above, below, bottoms, strict=True):
        x = centres[node.index]
        if branch:
            start = top - _height(branch) + _STEM
            canvas.lines += [(x, y, x, start), (x, _draw_centred(canvas, branch, x, start), x, top)]
        boxes.draw(canvas, node, x - boxes.width / 2, top)
        if split:
            canvas.lines.append((x, bottom, x, bottom + _STEM))
            below_text = _draw_centred(canvas, split, x, bottom + _STEM)
            if node.children:
                first, last = (centres[node.children[side].index] for side in (0, -1))
                canvas.lines += [(x, below_text, x, end), (first, end, last, end)]
    return end - 0.5


def _branch_lines(node: NodeView, width: float) -> list[Text]:
    if not node.branch:
        return []
    also = node.branch.also and f"or {node.branch.also}"
    return _lines(node.branch.bare, width, 5, TEXT_SIZE) + _lines(also, width, 1)


def _split_lines(node: NodeView, width: float) -> list[Text]:
    if node.hidden:
        return _lines(plural(node.hidden, "more node"), width, 1)
    lines = _lines(node.split_on, width, 3, _SPLIT_SIZE, bold=True)
    for remark in [*node.statistics[:1], ", ".join(node.statistics[1:]), *node.remarks]:
        lines += _lines(remark, width, 3)
    return lines


def _lines(
    text: str, width: float, most: int, size: float = _NOTE_SIZE, bold: bool = False
) -> list[Text]:
    """Text wrapped into at most `most` lines, which have no position yet."""
    parts = wrapped(text, width * _BOLD_FIT if bold else width, most, size)
    whole = text if parts and parts[-1].endswith("…") else ""
    colour = MUTED if size == _NOTE_SIZE else INK
    return [Text(0, 0, part, "start", size, colour, bold, whole) for part in parts]


def _height(lines: list[Text]) -> float:
    """The height of some lines with a stem above and below them."""
    return len(lines) * _LINE_HEIGHT + 2 * _STEM + _TEXT_GAP if lines else 0


def _draw_caption(canvas: Canvas, lines: list[Text], y: float) -> float:
    for line in lines:
        y += line.size + _TEXT_GAP
        canvas.texts.append(line._replace(x=_MARGIN, y=y - _TEXT_GAP))
    return y


def _draw_centred(canvas: Canvas, lines: list[Text], x: float, y: float) -> float:
    for line in lines:
        y += _LINE_HEIGHT
        canvas.texts.append(line._replace(x=x, y=y - 1, anchor="middle"))
    return y + _TEXT_GAP
