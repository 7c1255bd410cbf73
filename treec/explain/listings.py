"""A tree as indented text, as if-then rules, and as a Graphviz graph."""

import math
import textwrap

from treec.explain.describe.branches import DecisionPath, decision_paths
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.explain.pictures.canvas import colour, tint
from treec.ir import BLEND, DECLINE, Model
from treec.templating import render
from treec.wording import count, number, plural

_RARE_SHARE = 0.2
_DIGITS = 12  # of a threshold: all but the noise of binary fractions


def text(model: Model, tree: int | None, max_depth: int | None) -> str:
    """A line for each node, and one for each split's statistics."""
    view = TreeView(model, tree, max_depth, _DIGITS)
    lines = []
    margins = {0: ("", "")}  # before a node's own line, and before the lines below it
    for node in view.nodes:
        own, below = margins.pop(node.index)
        answer = ", ".join([summary(node), *_rare_share(view, node)])
        parts = [str(node.branch) if node.branch else "all rows", answer]
        lines.append(f"{own}[{node.id}] {': '.join(filter(None, parts))}")
        details = [", ".join(node.statistics)] if node.statistics else []
        lines += [f"{below}│   {detail}" for detail in details + node.remarks]
        if node.hidden:
            lines.append(f"{below}└── {plural(node.hidden, 'more node')}")
        for child in node.children:
            is_last = child is node.children[-1]
            marks = ("└── ", "    ") if is_last else ("├── ", "│   ")
            margins[child.index] = (below + marks[0], below + marks[1])
    return _page([view.title], lines, view.notes)


def summary(node: NodeView) -> str:
    """Such as "benign (98.9% of 373 rows)"."""
    rows = "" if math.isnan(node.rows) else plural(node.rows, "row")
    if node.probabilities is not None:
        share = f"{node.confidence:.1%}"
        figures = [f"{share} of {rows}"] if node.counts is not None else [share, rows]
    else:
        figures = ["" if math.isnan(node.deviation) else f"sd {number(node.deviation, 4)}", rows]
    known = ", ".join(filter(None, figures + _unweighted(node)))
    return f"{node.answer} ({known})" if node.answer and known else node.answer or known


def rules(model: Model, tree: int | None, max_depth: int | None) -> str:
    """A rule for each leaf, with its support and confidence in training."""
    view = TreeView(model, tree, max_depth, _DIGITS)
    nodes = {node.index: node for node in view.nodes}
    found = [ending for ending in decision_paths(view.branches) if ending.target != BLEND]
    found.sort(key=lambda ending: ending.target is not None)
    blocks = [_rule(view, n, e, nodes[e.node]) for n, e in enumerate(found, 1)]
    return _page([view.title], *blocks, view.notes)


def _rule(view: TreeView, place: int, ending: DecisionPath, node: NodeView) -> list[str]:
    figures = f": {known}" if ending.target is None and (known := support(view, node)) else ""
    tests = [view.phraser.say(condition) for condition in ending.conditions] or ["always"]
    result = f"{view.target} = {node.answer}" if node.answer else "further splits decide"
    return [
        f"Rule {place} (node {node.id}){figures}",
        *(f"  {'AND ' if index else 'IF  '} {test}" for index, test in enumerate(tests)),
        f"  THEN {'no prediction' if ending.target == DECLINE else result}",
    ]


def support(view: TreeView, node: NodeView) -> str:
    """The training rows that a node's rule covers, and how often it was right."""
    figures, total = [], view.nodes[0].rows
    if not math.isnan(node.rows):
        share = f" ({node.rows / total:.1%})" if total > 0 else ""
        figures.append(f"support {plural(node.rows, 'row')}{share}")
    figures += _unweighted(node)
    if node.probabilities is not None:
        figures.append(f"confidence {node.confidence:.1%}")
        figures += _rare_share(view, node)
    if not math.isnan(node.deviation):
        figures.append(f"sd {number(node.deviation, 4)}")
    return ", ".join(figures)


def _unweighted(node: NodeView) -> list[str]:
    return [] if math.isnan(node.unweighted_rows) else [f"{count(node.unweighted_rows)} unweighted"]


def _rare_share(view: TreeView, node: NodeView) -> list[str]:
    """The share and lift of a rare second class, in which nodes with one answer still differ."""
    overall = view.nodes[0].probabilities
    if overall is None or node.probabilities is None or node.counts is None or len(overall) != 2:
        return []
    rare = int(overall.argmin())
    if not 0 < overall[rare] < _RARE_SHARE:
        return []
    lift = node.probabilities[rare] / overall[rare]
    return [f"{view.labels[rare]} {node.probabilities[rare]:.1%} (lift {lift:.2f})"]


def _page(*blocks: list[str]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def dot(model: Model, tree: int | None, max_depth: int | None) -> str:
    """A graph for Graphviz to lay out."""
    view = TreeView(model, tree, max_depth, 6)
    boxes = [(node.index, _quoted(_box(view, node)), _fill(node)) for node in view.nodes]
    edges = [
        (node.index, child.index, _quoted(_edge(child)))
        for node in view.nodes
        for child in node.children
    ]
    caption = _quoted([view.title, *view.notes], 120)
    return render("explain/pictures/tree.dot.j2", caption=caption, boxes=boxes, edges=edges)


def _box(view: TreeView, node: NodeView) -> list[str]:
    lines = [f"Node {node.id}", summary(node)]
    if node.counts is not None and len(node.counts) <= 6:
        lines += [f"{x}: {count(n)}" for x, n in zip(view.labels, node.counts, strict=True)]
    if node.hidden:
        lines.append(plural(node.hidden, "more node"))
    if node.children:
        lines += [f"split on {node.split_on}", ", ".join(node.statistics), *node.remarks]
    return lines


def _edge(node: NodeView) -> list[str]:
    assert node.branch
    return [node.branch.bare, node.branch.also and f"or {node.branch.also}"]


def _fill(node: NodeView) -> str:
    if node.probabilities is None:
        return "#ffffff"
    return tint(colour(node.chosen), 0.45 * min(1, max(0, node.confidence)) ** 2)


def _quoted(lines: list[str], width: int = 40) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label."""
    wrapped = (part for line in lines for part in textwrap.wrap(line, width))
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(part.translate(escapes) for part in wrapped) + '"'
