"""A diagram's trees as flat runs of `if` and `goto`, nested no deeper than log2 of their size."""

from collections import Counter
from collections.abc import Callable

from treec.codegen.common.statements import Statement
from treec.codegen.embedded.branches.conditions import Conditions
from treec.lowering.diagram import BinarySplit, Diagram


def write_tree(
    conditions: Conditions,
    tree: int,
    at_leaf: Callable[[int], list[Statement]],
    returns: bool = False,
) -> list[Statement]:
    """`at_leaf` gives a leaf code's statements. Unless each `returns`, a `goto` leaves the tree."""
    nodes, root, end = conditions.diagram.nodes, conditions.diagram.roots[tree], f"after_{tree}"
    parents = _count_parents(conditions.diagram, root)
    endings = {leaf: at_leaf(~leaf) for leaf in parents if leaf < 0}
    leaving = [] if returns else [Statement("simple", f"goto {end}")]
    # A shared node is written once, under a label. So is a shared leaf that has work to do, which
    # spares the compiler much time.
    labels = {
        target: f"node_{tree}_{target}" if target >= 0 else f"leaf_{tree}_{~target}"
        for target, count in sorted(parents.items(), reverse=True)
        if count > 1 and (target >= 0 or (endings[target] and not returns))
    }
    sizes = dict.fromkeys(parents, 0)  # the nodes that are written where each target is reached
    for node in sorted(node for node in parents if node >= 0 and node not in labels):
        sizes[node] = 1 + sizes[nodes[node].left] + sizes[nodes[node].right]
    lines = conditions.begin_tree(tree)
    for top in [root, *labels]:
        if top != root:
            lines.append(Statement("label", labels[top]))
        pending: list[tuple[int | None, int]] = [(top, 1)]  # None closes a block
        while pending:
            target, depth = pending.pop()
            if target is None:
                lines.append(Statement("end", depth=depth))
            elif target != top and target in labels:
                lines.append(Statement("simple", f"goto {labels[target]}", depth))
            elif target < 0:
                own = endings[target] + leaving
                own[0] = own[0]._replace(note=conditions.legend.leaf(tree, ~target))
                lines += [line._replace(depth=line.depth + depth - 1) for line in own]
            else:
                split, left, right = nodes[target]
                assert isinstance(split, BinarySplit)
                smaller, larger = sorted((left, right), key=sizes.__getitem__)
                note = conditions.note(tree, target, split, smaller == right)
                lines.append(Statement("if", conditions.text(split, smaller == right), depth, note))
                pending += [(larger, depth), (None, depth), (smaller, depth + 1)]
    if returns:
        return lines
    if note := lines.pop().note:  # the last leaf falls through
        lines.append(Statement("comment", note))
    return [*lines, Statement("label", end)] if root >= 0 else lines


def _count_parents(diagram: Diagram, root: int) -> Counter[int]:
    """How many branches lead to each node and leaf of one tree. The root counts as having one."""
    counts, pending = Counter[int](), [root]
    while pending:
        target = pending.pop()
        counts[target] += 1
        if target >= 0 and counts[target] == 1:
            pending += diagram.nodes[target][1:]
    return counts
