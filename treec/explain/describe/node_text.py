"""A node's answer and training counts in a line of text."""

import math

from treec.explain.describe.tree_view import NodeView, TreeView
from treec.wording import count, number, plural

_RARE = 0.2  # of two classes, one with a smaller proportion of all rows is rare


def summary(node: NodeView) -> str:
    """A node's answer and its rows, such as "benign (98.9% of 373 rows)"."""
    rows = "" if math.isnan(node.rows) else plural(node.rows, "row")
    if node.counts is not None:
        parts = [f"{node.confidence:.1%} of {rows}"]
    elif node.proportions is not None:
        parts = [f"{node.confidence:.1%}", rows]
    else:
        parts = [_deviation(node), rows]
    known = _joined(*parts, _unweighted(node))
    return f"{node.answer} ({known})" if node.answer and known else node.answer or known


def support(view: TreeView, node: NodeView) -> str:
    """The training rows that a node's rule covers, and how often it was right."""
    rows, total = "", view.root.rows
    if not math.isnan(node.rows):
        percent = f" ({node.rows / total:.1%})" if total > 0 else ""
        rows = f"support {plural(node.rows, 'row')}{percent}"
    confidence = "" if node.proportions is None else f"confidence {node.confidence:.1%}"
    return _joined(rows, _unweighted(node), confidence, rare_class(view, node), _deviation(node))


def rare_class(view: TreeView, node: NodeView) -> str:
    """The proportion and lift of a rare class, which tell apart nodes that have one answer."""
    overall = view.root.proportions
    if overall is None or node.proportions is None or node.counts is None or len(overall) != 2:
        return ""
    rare = int(overall.argmin())
    if not 0 < overall[rare] < _RARE:
        return ""
    own = node.proportions[rare]
    return f"{view.labels[rare]} {own:.1%} (lift {own / overall[rare]:.2f})"


def _deviation(node: NodeView) -> str:
    return "" if math.isnan(node.deviation) else f"sd {number(node.deviation, 4)}"


def _unweighted(node: NodeView) -> str:
    return "" if math.isnan(node.unweighted_rows) else f"{count(node.unweighted_rows)} unweighted"


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
