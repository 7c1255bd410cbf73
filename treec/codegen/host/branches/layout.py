"""A tree as functions of flat statements, so that neither Jinja nor C nests without bound."""

from typing import NamedTuple

from treec.codegen.common.statements import Statement
from treec.codegen.host.branches.arms import arrange
from treec.codegen.host.branches.expressions import Expressions, bracket
from treec.ir import DECLINE, STOP, Tree

MAX_NESTING = 10  # a deeper subtree gets a function of its own
MAX_CONDITION_WIDTH = 88

Ending = tuple[int, bool]  # the node at which a walk ends, and whether the tree declines there
Results = dict[Ending, tuple[object, str]]  # what to return, and a comment


class TreeFunction(NamedTuple):
    name: str
    statements: list[Statement]


def lay_out(
    name: str, tree: Tree, is_leaf: list[bool], results: Results, expressions: Expressions
) -> list[TreeFunction]:
    """Functions in the order that C needs them. The root's comes last, and has this `name`."""
    functions, roots = [], [0]
    for root in roots:
        statements: list[Statement] = []
        pending: list[Statement | tuple[int, int, int]] = [(root, root, 1)]
        while pending:
            item = pending.pop()
            if isinstance(item, Statement):
                statements.append(item)
                continue
            node, target, depth = item
            if target in (STOP, DECLINE) or is_leaf[target]:
                result, note = results[target if target >= 0 else node, target == DECLINE]
                statements.append(Statement("simple", f"return {result}", depth, note))
            elif depth > MAX_NESTING:
                statements.append(Statement("simple", f"return {name}_below_{target}(x)", depth))
                roots.append(target)
            else:
                arms = arrange(tree.tests(target))
                pending.append((target, arms.otherwise, depth))
                for condition, child in reversed(arms.guarded):
                    opening = Statement("if", _wrap(expressions.terms(condition), depth), depth)
                    pending += [Statement("end", depth=depth), (target, child, depth + 1), opening]
        if len(statements) == 1:  # it only returns
            statements.insert(0, Statement("simple", "(void)x"))
        functions.append(TreeFunction(f"{name}_below_{root}" if root else name, statements))
    return functions[::-1]


def _wrap(terms: list[str], depth: int) -> str:
    """Join a condition's terms, breaking at `||` and indenting by the brackets that are open."""
    whole = " || ".join(map(bracket, terms)) if len(terms) > 1 else terms[0]
    if len(terms) == 1 and len(whole) < MAX_CONDITION_WIDTH:
        return whole
    lines: list[str] = []
    open_brackets = 0
    for piece in whole.split(" || "):
        opened = piece.count("(") - piece.count(")")
        if lines and opened == 0 and len(lines[-1]) + len(piece) < MAX_CONDITION_WIDTH:
            lines[-1] += f" || {piece}"
        else:
            lines.append("  " * open_brackets + piece)
        open_brackets += opened
    return (" ||\n" + "    " * (depth + 1)).join(lines)
