"""Trees as if/else. The `statements` macro of c/common/macros.c.j2 prints them.

The statements are a flat list with depths, as a recursive Jinja macro fails on a deep tree.
"""

from typing import Literal, NamedTuple


class Statement(NamedTuple):
    """One line of a function. An "if" opens a block, which an "end" closes."""

    kind: Literal["simple", "if", "end", "label", "comment"]
    text: str = ""  # the statement without its semicolon, or the condition, label or comment
    depth: int = 1
    note: str = ""  # a comment after a simple statement or a condition


def guarded(condition: str, statement: str) -> list[Statement]:
    """`if (condition) { statement; }`"""
    return [Statement("if", condition), Statement("simple", statement, 2), Statement("end")]
