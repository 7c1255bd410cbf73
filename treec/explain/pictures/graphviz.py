"""A tree as a graph in Graphviz's DOT language."""

import textwrap

from treec.explain.describe.defaults import default_marks, default_notes, missing_group
from treec.explain.describe.node_text import summary
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.explain.pictures.canvas import PAPER, colour, tint
from treec.explain.pictures.node_boxes import MOST_CLASSES
from treec.templating import render
from treec.wording import count, plural

_STRONGEST_TINT = 0.45  # of a node that has one class only; black text stays legible on it


def dot(view: TreeView, left_to_right: bool = False) -> str:
    """The graph, for Graphviz to lay out."""
    boxes = [(node.index, _quoted(_box(view, node)), _fill(node)) for node in view.nodes]
    edges = [
        (node.index, child.index, _quoted(_branch(child)))
        for node in view.nodes
        for child in node.children
    ]
    caption = _quoted([view.title, *view.notes, *default_notes(view.nodes[1:])], width=120)
    return render(
        "explain/pictures/tree.dot.j2",
        caption=caption,
        boxes=boxes,
        edges=edges,
        left_to_right=left_to_right,
    )


def _branch(node: NodeView) -> list[str]:
    assert node.branch
    return [node.branch.bare + default_marks(node), missing_group(node)]


def _box(view: TreeView, node: NodeView) -> list[str]:
    lines = [f"Node {node.id}", summary(node)]
    if node.counts is not None and len(node.counts) <= MOST_CLASSES:
        lines += [f"{x}: {count(n)}" for x, n in zip(view.labels, node.counts, strict=True)]
    if node.hidden:
        lines.append(plural(node.hidden, "more node"))
    if node.children:
        lines += [f"split on {node.split_on}", ", ".join(node.statistics), *node.remarks]
    return lines


def _fill(node: NodeView) -> str:
    if node.proportions is None:
        return PAPER
    return tint(colour(node.chosen), _STRONGEST_TINT * min(1, max(0, node.confidence)) ** 2)


def _quoted(lines: list[str], width: int = 40) -> str:
    """A label, with the backslashes and HTML entities that Graphviz would read escaped."""
    wrapped = (part for line in lines for part in textwrap.wrap(line, width))
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(part.translate(escapes) for part in wrapped) + '"'
