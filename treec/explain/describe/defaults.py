"""Telling a group of missing values that training had from a branch that is only their default.

Nearly every split sends missing values and unseen categories somewhere. A picture spells that out
only where training rows went that way, and otherwise puts a mark on the branch.
"""

from collections.abc import Iterable

from treec.explain.describe.tree_view import NodeView, TreeView
from treec.lowering.conditions import Within
from treec.wording import plural

_MARKS = {"missing": "*", "unseen": "†"}
_MEANINGS = {
    "*": "* A missing value would take this branch.",
    "†": "† A category that training did not have would take this branch.",
}


def default_marks(node: NodeView) -> str:
    """The marks for what takes a node's branch by default."""
    return _marks(node.branch.also, bool(missing_group(node))) if node.branch else ""


def missing_group(node: NodeView) -> str:
    """The training rows that took a node's branch for want of a value: "or missing (12 rows)"."""
    if node.branch and "missing" in node.branch.also and node.missing_rows > 0:
        return f"or missing ({plural(node.missing_rows, 'row')})"
    return ""


def default_notes(nodes: Iterable[NodeView]) -> list[str]:
    """What the marks on these nodes mean."""
    used = "".join(map(default_marks, nodes))
    return [meaning for mark, meaning in _MEANINGS.items() if mark in used]


def marked_conditions(view: TreeView, node: NodeView) -> list[str]:
    """The conditions that lead to a node, one for each column, with marks for the defaults."""
    with_group = {
        step.parent.split_on for step in node.lineage() if step.parent and missing_group(step)
    }
    said = []
    for condition in view.conditions_to(node) or ():
        if not isinstance(condition, Within):
            said.append(view.phraser.say(condition))
            continue
        phrase = view.phraser.phrase(condition)
        is_group = "missing" in phrase.also and view.phraser.name(condition.feature) in with_group
        said.append(phrase.full + _marks(phrase.also, is_group) + " or missing" * is_group)
    return said


def _marks(also: str, is_missing_group: bool) -> str:
    cases = ["unseen"] if is_missing_group else ["missing", "unseen"]
    return "".join(_MARKS[case] for case in cases if case in also)
