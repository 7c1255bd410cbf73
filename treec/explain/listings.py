"""A tree as indented text, and as if-then rules."""

from treec.explain.describe.branches import DecisionPath, decision_paths
from treec.explain.describe.node_text import rare_class, summary, support
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.ir import BLEND, DECLINE
from treec.wording import plural


def text(view: TreeView) -> str:
    """A line for each node, and one for each split's statistics."""
    lines = []
    margins = {
        view.nodes[0].index: ("", "")
    }  # before a node's own line, and before the lines below it
    for node in view.nodes:
        own, below = margins.pop(node.index)
        answer = ", ".join(filter(None, [summary(node), rare_class(view, node)]))
        parts = [str(node.branch) if node.branch else "all rows", answer]
        lines.append(f"{own}[{node.id}] {': '.join(filter(None, parts))}")
        details = [", ".join(node.statistics), *node.remarks]
        lines += [f"{below}│   {detail}" for detail in details if detail]
        if node.hidden:
            lines.append(f"{below}└── {plural(node.hidden, 'more node')}")
        for child in node.children:
            marks = ("└── ", "    ") if child is node.children[-1] else ("├── ", "│   ")
            margins[child.index] = (below + marks[0], below + marks[1])
    return _page([view.title], lines, view.notes)


def rules(view: TreeView) -> str:
    """A rule for each leaf, and then one for each case in which a row takes no branch."""
    nodes = {node.index: node for node in view.nodes}
    paths = [path for path in decision_paths(view.branches) if path.target != BLEND]
    paths.sort(key=lambda path: path.target is not None)
    blocks = [_rule(view, number, path, nodes[path.node]) for number, path in enumerate(paths, 1)]
    return _page([view.title], *blocks, view.notes)


def _rule(view: TreeView, number: int, path: DecisionPath, node: NodeView) -> list[str]:
    counts = f": {known}" if path.target is None and (known := support(view, node)) else ""
    tests = [view.phraser.say(condition) for condition in path.conditions] or ["always"]
    result = f"{view.target} = {node.answer}" if node.answer else "further splits decide"
    return [
        f"Rule {number} (node {node.id}){counts}",
        *(f"  {'AND ' if index else 'IF  '} {test}" for index, test in enumerate(tests)),
        f"  THEN {'no prediction' if path.target == DECLINE else result}",
    ]


def _page(*blocks: list[str]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
