"""Telling a group of missing values that training had from a branch that is only their default.

Nearly every split sends missing values and unseen categories somewhere. A picture spells that out
only where training rows went that way, and otherwise puts a mark on the branch.
"""

from collections.abc import Iterable

from treec.explain.describe.tree_view import NodeView
from treec.wording import plural

_MARKS = {"missing": "*", "unseen": "†"}
_MEANINGS = {
    "*": "* A missing value would take this branch.",
    "†": "† A category that training did not have would take this branch.",
}


def default_marks(node: NodeView) -> str:
    """The marks for what takes a node's branch by default."""
    also = node.branch.also if node.branch else ""
    cases = ["unseen"] if missing_group(node) else ["missing", "unseen"]
    return "".join(_MARKS[case] for case in cases if case in also)


def missing_group(node: NodeView) -> str:
    """The training rows that took a node's branch for want of a value: "or missing (12 rows)"."""
    if node.branch and "missing" in node.branch.also and node.missing_rows > 0:
        return f"or missing ({plural(node.missing_rows, 'row')})"
    return ""


def default_notes(nodes: Iterable[NodeView]) -> list[str]:
    """What the marks on these nodes mean."""
    used = "".join(map(default_marks, nodes))
    return [meaning for mark, meaning in _MEANINGS.items() if mark in used]
