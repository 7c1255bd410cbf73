"""A diagram's trees as flat runs of `if` and `goto`, nested no deeper than log2 of their size."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from treec.codegen.embedded.branches.conditions import Conditions
from treec.lowering.diagram import Diagram, Split


class Line(NamedTuple):
    kind: Literal["tree", "if", "end", "label", "goto", "return", "add", "set"]
    text: str = ""  # the condition, label, result or variable
    number: int = 0  # the tree that begins, or what is added or set
    depth: int = 1


def guarded(condition: str, line: Line) -> list[Line]:
    return [Line("if", condition), line._replace(depth=2), Line("end")]


def write_tree(
    diagram: Diagram,
    tree: int,
    conditions: Conditions,
    at_leaf: Callable[[int], Sequence[Line]],
    returns: bool = False,
) -> list[Line]:
    """`at_leaf` gives a leaf code's lines. Unless each `returns`, the walk then leaves the tree."""
    root, end = diagram.roots[tree], f"after_{tree}"
    ways_in = _ways_in(diagram, root)
    endings = {leaf: [*at_leaf(~leaf)] for leaf in ways_in if leaf < 0}
    # Sharing a leaf that has work to do spares the compiler much time.
    labels = {
        target: f"node_{tree}_{target}" if target >= 0 else f"leaf_{tree}_{~target}"
        for target, count in sorted(ways_in.items(), reverse=True)
        if count > 1 and (target >= 0 or (endings[target] and not returns))
    }
    sizes = dict.fromkeys(ways_in, 0)  # of what is written in place
    for node in sorted(node for node in ways_in if node >= 0):
        sizes[node] = 1 + sum(sizes[way] for way in diagram.nodes[node][1:] if way not in labels)
    lines = [Line("tree", number=tree)] * (len(diagram.roots) > 1)
    for top in [root, *labels]:
        lines += [Line("label", labels[top])] if top != root else []
        pending: list[tuple[int | None, int]] = [(top, 1)]
        while pending:
            target, depth = pending.pop()
            if target is None:
                lines.append(Line("end", depth=depth))
            elif target != top and target in labels:
                lines.append(Line("goto", labels[target], depth=depth))
            elif target < 0:
                own = endings[target] + [Line("goto", end)] * (not returns)
                lines += [line._replace(depth=line.depth + depth - 1) for line in own]
            else:
                split, left, right = diagram.nodes[target]
                assert isinstance(split, Split)
                inner, outer = sorted((left, right), key=lambda w: 0 if w in labels else sizes[w])
                lines.append(Line("if", conditions.text(split, inner == right), depth=depth))
                pending += [(outer, depth), (None, depth), (inner, depth + 1)]
    return lines if returns else lines[:-1] + [Line("label", end)] * (root >= 0)


def _ways_in(diagram: Diagram, root: int) -> Counter[int]:
    """For each node and leaf of one tree."""
    counts, pending = Counter[int](), [root]
    while pending:
        target = pending.pop()
        counts[target] += 1
        if target >= 0 and counts[target] == 1:
            pending += diagram.nodes[target][1:]
    return counts
