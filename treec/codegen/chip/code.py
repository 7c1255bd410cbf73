"""A diagram's trees as flat runs of `if` and `goto`, nested no deeper than log2 of their size."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from treec.codegen.chip.conditions import Conditions
from treec.codegen.freestanding.diagram import Diagram, Split


class Line(NamedTuple):
    kind: Literal["if", "end", "label", "goto", "return", "add", "set"]
    text: str = ""  # the condition, label, result or variable
    number: int = 0  # what is added or set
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
    shared = sorted((node for node, count in ways_in.items() if count > 1), reverse=True)
    sizes: dict[int, int] = {}  # of what is written in place
    for node in sorted(ways_in):
        _, left, right = diagram.nodes[node]
        sizes[node] = 1 + sum(sizes[way] for way in (left, right) if ways_in[way] == 1)
    lines: list[Line] = []
    for top in [root, *shared]:
        lines += [Line("label", f"node_{tree}_{top}")] * (top != root)
        pending: list[tuple[int | None, int]] = [(top, 1)]
        while pending:
            target, depth = pending.pop()
            if target is None:
                lines.append(Line("end", depth=depth))
            elif target < 0:
                own = [*at_leaf(~target), *[Line("goto", end)] * (not returns)]
                lines += [line._replace(depth=line.depth + depth - 1) for line in own]
            elif target != top and ways_in[target] > 1:
                lines.append(Line("goto", f"node_{tree}_{target}", depth=depth))
            else:
                split, left, right = diagram.nodes[target]
                assert isinstance(split, Split)
                inner, outer = sorted(
                    (left, right), key=lambda way: sizes[way] if ways_in[way] == 1 else 0
                )
                lines.append(Line("if", conditions.text(split, inner == right), depth=depth))
                pending += [(outer, depth), (None, depth), (inner, depth + 1)]
    if returns:
        return lines
    return lines[:-1] + [Line("label", end)] * (root >= 0)


def _ways_in(diagram: Diagram, root: int) -> Counter[int]:
    """For each node of one tree."""
    counts, pending = Counter[int](), [root]
    while pending:
        if (node := pending.pop()) >= 0:
            counts[node] += 1
            pending += diagram.nodes[node][1:] if counts[node] == 1 else ()
    return counts
