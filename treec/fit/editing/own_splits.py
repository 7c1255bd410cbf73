"""One node's test from the analyst's own cuts of an ordered column, or groups of a nominal one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from treec import ir
from treec.data.text import number_in
from treec.errors import OptionError
from treec.fit.trees.growth.cuts import at_given_values
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.kernels.routing import NodeTests
from treec.inputs.labels import LabelMatcher
from treec.ir import NEXT, Array
from treec.ir.arrays import offsets
from treec.wording import quoted_list

MISSING = "(missing)"  # in a group, as None is, it stands for the missing values
_JOINT = "+"  # between the members of a group that is given as text


def own_test(node: Frontier, column: int, parts: Sequence[Any]) -> NodeTests:
    """The test of `column` at one node. Each of its branches has some of the node's rows."""
    ranked, described = node.data.ranked, node.data.inputs[column]
    levels = ranked.levels[ranked.first_level[column] : ranked.first_level[column + 1]]
    present = levels[np.unique(ranked.codes[column, node.row])]
    is_nominal = described.kind == "nominal"
    if is_nominal:
        cuts, routes, missing = _groups(described, parts, levels, present)
    else:
        cuts = at_given_values(_cuts(described, parts, present), levels[:-1])
        routes, missing = np.arange(len(cuts) + 1), NEXT
    feature, match, first_cut = np.array([column]), np.array([is_nominal]), offsets([len(cuts)])
    return NodeTests(offsets([1]), feature, match, np.array([missing]), first_cut, cuts, routes)


def _cuts(column: ir.Input, parts: Sequence[Any], present: Array) -> Array:
    """Each cut is the top of a branch."""
    values = [_value(column, part) for part in parts]
    if not all(map(math.isfinite, values)):
        wanted = quoted_list(column.categories) if column.categories else "finite numbers"
        raise OptionError(
            f"{column.name!r} cannot be cut at {quoted_list(parts)}; its cuts are among {wanted}"
        )
    cuts, first = np.unique(values, return_index=True)
    sizes = np.bincount(cuts.searchsorted(present[~np.isnan(present)]), minlength=len(cuts) + 1)
    if not sizes.all():
        empty, named = int(sizes.argmin()), [parts[index] for index in first]
        sides = [f"above {named[empty - 1]}"] if empty else []
        sides += [f"up to {named[empty]}"] if empty < len(cuts) else []
        raise OptionError(
            f"none of the node's rows has {column.name!r} {' and '.join(sides)}; move the cut"
        )
    return cuts


def _groups(
    column: ir.Input, parts: Sequence[Any], levels: Array, present: Array
) -> tuple[Array, Array, int]:
    """A match test's values, routes and missing route. Unlisted categories form a last group."""
    branch_of: dict[float | None, int] = {}
    here = [None if math.isnan(value) else value for value in present.tolist()]
    for branch, part in enumerate(parts):
        members = _members(column, part)
        values = [_category(column, member, levels) for member in members]
        for member, value in zip(members, values, strict=True):
            if branch_of.setdefault(value, branch) != branch:
                raise OptionError(f"{member!r} is in two groups of {column.name!r}; keep one")
        if not set(values) & set(here):
            raise OptionError(
                f"none of the node's rows has {column.name!r} in the group {members!r}; "
                "join it to another, or leave it out"
            )
    branch_of |= {value: len(parts) for value in here if value not in (None, *branch_of)}
    if max(branch_of.values()) == 0:
        raise OptionError(f"one group holds every category of {column.name!r}; make two or more")
    missing = branch_of.pop(None, NEXT)
    listed = sorted(value for value in branch_of if value is not None)
    return np.array(listed), np.array([*(branch_of[value] for value in listed), NEXT]), missing


def _members(column: ir.Input, part: Any) -> list[Any]:
    if isinstance(part, str):
        return part.split(_JOINT) if math.isnan(_value(column, part)) else [part]
    return list(part) if isinstance(part, list | tuple | set | np.ndarray) else [part]


def _category(column: ir.Input, member: Any, levels: Array) -> float | None:
    if (value := _value(column, member)) in levels:
        return value
    if member is None or member == MISSING:
        return None
    known = quoted_list(column.categories or levels[:-1].tolist(), 12)
    raise OptionError(f"{column.name!r} has no category {member!r}; choose from {known}")


def _value(column: ir.Input, given: Any) -> float:
    """What a row holds for a label or a number, or NaN if it is neither."""
    if not isinstance(given, ir.Label | np.generic):
        return math.nan
    if column.categories:
        code = LabelMatcher.of_input(column, in_file=True).of(np.array([given], object))[0]
        return float(code) if code < len(column.categories) else math.nan
    number = number_in(given.strip()) if isinstance(given, str) else given
    return math.nan if number is None else float(number)
