"""A tree as branches that open and close, with each node's training and test figures in a line."""

import math
from collections import deque
from typing import NamedTuple

from treec.explain.describe.defaults import default_marks, default_notes, missing_group
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.explain.pictures.canvas import colour
from treec.fit.report.node_figures import Figures, training_figures
from treec.wording import count, number, plural

# A deeper branch goes on in a part of its own: indents use up the page, and browsers limit nesting.
_LEVELS_IN_A_PART = 20
_LONGEST_REPEATED = 24  # characters of a column's name; a longer one is given once, at its split
_MOST_IN_LEGEND = 30


class Side(NamedTuple):
    """The training half or the test half of a line."""

    rows: str
    figure: str
    bar: list[tuple[str, str]]  # each class's colour, and its width in percent


class Line(NamedTuple):
    id: int
    condition: str
    answer: str
    sides: list[Side]
    split: str  # if it has a branch to open
    statistics: str
    below: str  # how many nodes that branch has
    is_open: bool
    is_continued: bool  # its branch is in a later part
    closes: int = 0  # how many branches end with this line


class Outline(NamedTuple):
    anchor: str  # the start of its parts' ids in the page
    sides: list[str]
    figure: str  # the heading of each side's figure
    legend: list[tuple[str, str]]
    parts: list[list[Line]]
    notes: list[str]


class Outliner:
    """`focus` is the class whose share is given; without it, that of each node's own class."""

    def __init__(
        self, view: TreeView, focus: int | None, tested: list[Figures] | None, open_depth: int
    ) -> None:
        self._view, self._focus, self._tested, self._open_depth = view, focus, tested, open_depth
        self._below: dict[int, int] = {}
        for node in reversed(view.nodes):
            self._below[node.index] = node.hidden + sum(
                1 + self._below[child.index] for child in node.children
            )

    def outline(self, anchor: str, test_heading: str) -> Outline:
        view, parts = self._view, []
        tops = deque(view.nodes[:1])
        while tops:
            parts.append(self._part(tops.popleft(), tops))
        figure = "Mean" if not view.labels else "Right" if self._focus is None else "Share"
        legend = [(colour(index), label) for index, label in enumerate(view.labels)]
        sides = ["Training"] if self._tested is None else ["Training", test_heading]
        notes = [*view.notes, *default_notes(view.nodes)]
        return Outline(anchor, sides, figure, legend[:_MOST_IN_LEGEND], parts, notes)

    def _part(self, top: NodeView, later: deque[NodeView]) -> list[Line]:
        """The lines of a branch, in preorder. Nodes at which it must break off go into `later`."""
        lines, stack = [], [top]
        while stack:
            node = stack.pop()
            is_continued = bool(node.children) and node.depth - top.depth == _LEVELS_IN_A_PART
            line = self._line(node, node is top or node.depth < self._open_depth, is_continued)
            if is_continued:
                later.append(node)
            elif node.children:
                stack += reversed(node.children)
            if is_continued or not node.children:
                line = line._replace(closes=node.depth - (stack[-1] if stack else top).depth)
            lines.append(line)
        return lines

    def _line(self, node: NodeView, is_open: bool, is_continued: bool) -> Line:
        figures = [training_figures(node)]
        if self._tested is not None:
            figures.append(self._tested[node.index])
        below = self._below[node.index]
        return Line(
            node.id,
            self._condition(node),
            node.answer if self._view.labels or math.isnan(node.mean) else "",
            [self._side(node, own) for own in figures],
            split="" if is_continued else node.split_on,
            statistics="; ".join(filter(None, [", ".join(node.statistics), *node.remarks])),
            below=plural(below, "more node") if below else "",
            is_open=is_open,
            is_continued=is_continued,
        )

    def _condition(self, node: NodeView) -> str:
        if not (node.branch and node.parent):
            return "All rows"
        is_short = len(node.parent.split_on) <= _LONGEST_REPEATED
        said = node.branch.full if is_short else node.branch.bare
        return f"{said}{default_marks(node)} {missing_group(node)}".rstrip()

    def _side(self, node: NodeView, figures: Figures) -> Side:
        rows = "" if math.isnan(figures.rows) else count(figures.rows)
        if figures.proportions is None:
            return Side(rows, "" if math.isnan(figures.mean) else number(figures.mean, 4), [])
        shown = node.chosen if self._focus is None else self._focus
        shares = enumerate(figures.proportions)
        bar = [(colour(index), f"{100 * share:.1f}") for index, share in shares if share >= 0.005]
        return Side(rows, f"{figures.proportions[shown]:.1%}" if shown >= 0 else "", bar)
