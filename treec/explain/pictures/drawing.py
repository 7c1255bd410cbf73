"""Drawing a tree, top down or left to right. A box has its branch above, and its split below."""

from collections import defaultdict

from treec.errors import OptionError, option
from treec.explain.describe.defaults import default_notes
from treec.explain.describe.extent import depth_within, levels_below, node_index
from treec.explain.describe.single_tree import single_tree
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.explain.pictures.canvas import Canvas, Text, text_width
from treec.explain.pictures.captions import Captions, lines
from treec.explain.pictures.layout import positions
from treec.explain.pictures.node_boxes import HEADER, NodeBoxes
from treec.ir import Model

MAX_NODES = 5_000
_USUAL_WIDTH, _USUAL_DEPTH = 64, 20  # in nodes: where a picture is cut unless a depth is given
_MARGIN, _BOX_GAP, _COLUMN_GAP, _LINE_HEIGHT = 20, 16, 36, 14
_STEM, _TEXT_GAP = 9, 4  # the line between a box and its text, and the space below a text
_TITLE_SIZE = 13
_NARROWEST, _WIDEST_NOTE = 420, 900


def draw_tree(
    model: Model,
    tree: int | None = None,
    max_depth: int | None = None,
    node: int | None = None,
    left_to_right: bool = False,
) -> Canvas:
    """One tree's picture. Without `max_depth`, a large tree is cut where it grows too wide."""
    [chosen] = single_tree(model, tree or 0).trees
    top = node_index(chosen, node)
    if max_depth is None:
        max_depth = min(depth_within(chosen, _USUAL_WIDTH, top), _USUAL_DEPTH)
    levels = levels_below(chosen, top)
    if (shown := int(((levels >= 0) & (levels <= max_depth)).sum())) > MAX_NODES:
        raise OptionError(
            f"a picture holds up to {MAX_NODES:,} nodes, not {shown:,}; "
            f"lower {option('max_depth')}, or choose a branch with {option('node')}"
        )
    drawing = _LeftToRight if left_to_right else _TopDown
    return drawing(TreeView(model, tree, max_depth, node=node)).draw()


class _Drawing:
    """A title, a tree and notes. A subclass places the tree's nodes."""

    def __init__(self, view: TreeView) -> None:
        self.view, self.canvas, self.captions = view, Canvas(view.title), Captions()
        self.boxes = NodeBoxes(view, self.captions)

    def tree_width(self) -> float:
        raise NotImplementedError

    def draw_nodes(self, y: float) -> float:
        """Draw the tree from `y` down, and return where it ends."""
        raise NotImplementedError

    def draw(self) -> Canvas:
        view, canvas = self.view, self.canvas
        title_width = min(text_width(view.title, _TITLE_SIZE, bold=True) + 1, 2 * _NARROWEST)
        inner = max(self.tree_width(), title_width, _NARROWEST)
        canvas.width = inner + 2 * _MARGIN
        y = self.write(lines(view.title, inner, _TITLE_SIZE, bold=True), _MARGIN, _MARGIN)
        y = self.draw_nodes(y + 14)
        notes = [*view.notes, *default_notes(view.nodes), *self.captions.footnotes]
        below = [line for note in notes for line in lines(note, min(inner, _WIDEST_NOTE))]
        canvas.height = self.write(below, _MARGIN, y + 10 if below else y) + _MARGIN
        return canvas

    def write(self, texts: list[Text], x: float, y: float, centred: bool = False) -> float:
        """Write lines from `y` down, and return where they end."""
        for line in texts:
            y += _line_height(line)
            anchored = line._replace(anchor="middle") if centred else line
            self.canvas.texts.append(anchored._replace(x=x, y=y - 2))
        return y


class _TopDown(_Drawing):
    """Each level is a row, and a parent is centred over its children."""

    def __init__(self, view: TreeView) -> None:
        super().__init__(view)
        self.pitch = self.boxes.width + _BOX_GAP
        self.columns = positions({n.index: [c.index for c in n.children] for n in view.nodes})

    def tree_width(self) -> float:
        return max(self.columns.values()) * self.pitch + self.boxes.width

    def draw_nodes(self, y: float) -> float:
        levels = defaultdict(list)
        for node in self.view.nodes:
            levels[node.depth].append(node)
        for depth in sorted(levels):
            y = self._draw_level(levels[depth], _sharp(y))
        return y

    def _draw_level(self, nodes: list[NodeView], y: float) -> float:
        """Draw a level that hangs from `y`, and return where the next one hangs from."""
        canvas, boxes, room = self.canvas, self.boxes, self.pitch - 2 * _TEXT_GAP
        left = (canvas.width - self.tree_width() + boxes.width) / 2

        def centre(node: NodeView) -> float:
            return _sharp(left + self.columns[node.index] * self.pitch)

        above = [self.captions.branch(node, room) for node in nodes]
        below = [self.captions.split(node, room) for node in nodes]
        top = y + max(map(_with_stems, above))
        bottoms = [top + boxes.height(node) for node in nodes]
        end = max(low + _with_stems(split) for low, split in zip(bottoms, below, strict=True))
        for node, branch, split, bottom in zip(nodes, above, below, bottoms, strict=True):
            x = centre(node)
            if branch:
                start = top - _with_stems(branch) + _STEM
                below_text = self.write(branch, x, start, centred=True) + _TEXT_GAP
                canvas.lines += [(x, y, x, start), (x, below_text, x, top)]
            boxes.draw(canvas, node, x - boxes.width / 2, top)
            if split:
                canvas.lines.append((x, bottom, x, bottom + _STEM))
                below_text = self.write(split, x, bottom + _STEM, centred=True) + _TEXT_GAP
                if node.children:
                    first, last = centre(node.children[0]), centre(node.children[-1])
                    canvas.lines += [(x, below_text, x, end), (first, end, last, end)]
        return end - 0.5


class _LeftToRight(_Drawing):
    """Each level is a column, and a parent is level with its first child, as in an outline."""

    def tree_width(self) -> float:
        levels = max(node.depth for node in self.view.nodes) - self.view.nodes[0].depth
        return levels * (self.boxes.width + _COLUMN_GAP) + self.boxes.width

    def draw_nodes(self, y: float) -> float:
        corners: dict[int, tuple[float, float]] = {}
        row: list[NodeView] = []
        for node in self.view.nodes:  # in preorder, a row is the nodes up to the next leaf
            row.append(node)
            if not node.children:
                y = self._draw_row(row, y, corners)
                row = []
        for node in self.view.nodes:
            if node.children:
                self._connect(corners[node.index], [corners[c.index] for c in node.children])
        return y - _BOX_GAP

    def _draw_row(
        self, row: list[NodeView], y: float, corners: dict[int, tuple[float, float]]
    ) -> float:
        """Draw a row from `y` down, note its boxes' top left corners, and return the next's `y`."""
        width = self.boxes.width
        above = [self.captions.branch(node, width) for node in row]
        top = _sharp(y + max(map(_height, above)) + _TEXT_GAP)
        for node, branch in zip(row, above, strict=True):
            x = _sharp(_MARGIN + (node.depth - self.view.nodes[0].depth) * (width + _COLUMN_GAP))
            corners[node.index] = x, top
            self.write(branch, x, top - _height(branch) - _TEXT_GAP)
            self.boxes.draw(self.canvas, node, x, top)
            bottom = top + self.boxes.height(node) + _TEXT_GAP
            y = max(y, self.write(self.captions.split(node, width), x, bottom))
        return y + _BOX_GAP

    def _connect(self, parent: tuple[float, float], children: list[tuple[float, float]]) -> None:
        start, level = parent[0] + self.boxes.width, HEADER // 2
        fork, first, last = start + _COLUMN_GAP // 2, parent[1] + level, children[-1][1] + level
        self.canvas.lines += [(start, first, fork, first), (fork, first, fork, last)]
        self.canvas.lines += [(fork, y + level, x, y + level) for x, y in children]


def _sharp(position: float) -> float:
    """The middle of a pixel, where a line is sharp."""
    return round(position) + 0.5


def _line_height(line: Text) -> float:
    return max(_LINE_HEIGHT, line.size + _TEXT_GAP - 1)


def _height(texts: list[Text]) -> float:
    return sum(map(_line_height, texts))


def _with_stems(texts: list[Text]) -> float:
    """The height of some lines with a stem above and below them."""
    return _height(texts) + 2 * _STEM + _TEXT_GAP if texts else 0
