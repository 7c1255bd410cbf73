"""One tree as an SQL expression: a nested CASE or, if the tree blends, a weighted sum."""

from collections.abc import Iterator, Mapping, Sequence

from treec.errors import UnsupportedError, option
from treec.export.sql.syntax import case, chain, double, literal
from treec.ir import BLEND, DECLINE, STOP, Tree

MAX_CHARACTERS = 100_000_000  # of a query

SqlBranches = Sequence[Mapping[int, str]]  # for each node, the condition for each target


def nested_case(
    branches: SqlBranches,
    results: Sequence[str] | Mapping[int, str],
    margin: str = "    ",
    *,
    blend_stops: bool = False,
) -> str:
    """The result for the node at which a row ends; NULL if it is declined or blended.

    With `blend_stops`, a blended row gets the result of the first node that blends it.

    A node's most deeply nested child continues its parent's CASE, so nesting grows only with the
    logarithm of the tree's size. A subtree with one result throughout is not written out.
    """
    same: list[str | None] = [None] * len(branches)  # a subtree's result, if it has only one
    stops = (STOP, BLEND) if blend_stops else (STOP,)
    nesting = [0] * len(branches)

    def settled(node: int, target: int) -> str | None:
        return same[target] if target >= 0 else results[node] if target in stops else "NULL"

    for node in reversed(range(len(branches))):
        if not branches[node]:
            same[node] = results[node]
            continue
        distinct = {settled(node, target) for target in branches[node]}
        same[node] = distinct.pop() if len(distinct) == 1 else None
        if same[node] is None:
            second, first = sorted([0, 0, *(nesting[t] for t in branches[node] if t >= 0)])[-2:]
            nesting[node] = max(first, second + 1)
    if same[0] is not None:
        return same[0]

    lines = ["CASE"]
    stack: list[str | tuple[int, str]] = [f"{margin}END", (0, margin + "  ")]
    while stack:
        if isinstance(item := stack.pop(), str):
            lines.append(item)
            continue
        node, indent = item
        *others, last = sorted(branches[node], key=lambda t: nesting[t] if t >= 0 else 0)
        items: list[str | tuple[int, str]] = []
        for target in others:
            found = settled(node, target)
            items.append(f"{indent}WHEN {branches[node][target]} THEN {found or 'CASE'}")
            items += [] if found else [(target, indent + "  "), f"{indent}END"]
        found = settled(node, last)
        stack += reversed([*items, f"{indent}ELSE {found}" if found else (last, indent)])
    return "\n".join(lines)


def blended_sum(tree: Tree, branches: SqlBranches, score: int) -> str:
    """Each leaf's weight times its value, added in the order that the reference adds them."""
    terms, size = [], 0
    for node, target, factors in _weighted_paths(tree, branches):
        weight = " * ".join(map(double, factors)) or "1"
        if target == DECLINE:
            terms.append(case([(f"{weight} > 0", "NULL")], "0"))
        elif value := float(tree.values[node, score]):
            terms.append(f"{weight} * {literal(value)}")
        size += len(weight)
        check_length(size)
    return double(chain(terms, "\n      + ") or "0")


def _weighted_paths(tree: Tree, branches: SqlBranches) -> Iterator[tuple[int, int, list[str]]]:
    """A branch's factor is 1 if a row takes it, its blend weight if blended, or else 0."""
    assert tree.blend_weights is not None
    children = tree.children()
    stack: list[tuple[int, list[str]]] = [(0, [])]
    while stack:
        node, factors = stack.pop()
        exits = branches[node]
        if not exits:
            yield node, STOP, factors
        for target in (STOP, DECLINE):
            if target in exits:
                yield node, target, [*factors, case([(exits[target], "1")], "0")]
        for child in reversed(children[node]):
            cases = [(exits[child], "1")] if child in exits else []
            if BLEND in exits and (weight := float(tree.blend_weights[child])) > 0:
                cases.append((exits[BLEND], literal(weight)))
            if cases:
                stack.append((child, [*factors, case(cases, "0")]))


def check_length(characters: int) -> None:
    """Refuse a query that has grown too long, before it fills the memory."""
    if characters > MAX_CHARACTERS:
        raise UnsupportedError(
            f"this model's SQL would pass the limit of {MAX_CHARACTERS:,} characters; "
            f"choose one tree with {option('tree')}, or use treec predict"
        )
