"""Tests on CatBoost's category statistics, which a block looks up without computing the statistic.

A statistic depends on a few *axes*: a column's category, or whether a condition holds. So does
each test on it. A *test table* has a cell for each combination of some axes, and the cell's byte
has a bit for each of up to eight tests. Those bytes stand where a column's ranks would.
"""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table, table
from treec.codegen.common.category_tables import Axis, Statistic
from treec.codegen.common.computed_features import Local
from treec.ir import Array
from treec.ir.arrays import offsets
from treec.lowering import Graph
from treec.lowering.graph import NO_SET

TABLE_TESTS = 8
_MOST_CELLS = 1 << 16  # an index has 16 bits
_MOST_SHARED_CELLS = 1 << 12  # in a table that several statistics share; more would crowd the cache
# A column with more often meets unknown ones. Unless a statistic's table holds those too, their
# rows go a slower way.
_MOST_CATEGORIES = 255


class Test(NamedTuple):
    position: int  # of the statistic, in the row
    cut: float


@dataclass
class _Table:
    axes: set[Axis]
    tests: list[Test] = field(default_factory=list)


@dataclass(frozen=True)
class Statistics:
    locals: tuple[Local, ...]  # those of `derive` that a block still needs
    sources: tuple[str, ...]  # the locals that axes read: categories first
    category_count: int
    condition_count: int
    is_known: str  # the C for whether the tables hold the row's categories
    condition_sources: CArray  # the axes after the categories: `source > cut`
    condition_cuts: CArray
    missing_passes: CArray
    first_cells: CArray  # per table
    axis_counts: CArray
    axes: CArray  # those of each table in turn, each followed by its stride
    cells: CArray
    tests: tuple[Test, ...]  # eight for each table

    @property
    def table_count(self) -> int:
        return len(self.tests) // TABLE_TESTS

    @property
    def axis_count(self) -> int:
        return self.category_count + self.condition_count

    @property
    def size(self) -> int:
        """The bytes that it needs in the workspace."""
        return 64 * (4 * len(self.sources) + 2 * self.axis_count + 8 * self.table_count)


def plan_statistics(
    graph: Graph, statistics: dict[int, Statistic], derivation: Sequence[Local]
) -> tuple[Statistics | None, Array]:
    """The plan, and for each of the graph's nodes its index in `tests`, or -1."""
    positions = np.array([column.position for column in graph.columns], np.int64)[graph.column]
    has_sets = set(positions[graph.set_number != NO_SET].tolist())
    usable = {
        position: statistic
        for position, statistic in statistics.items()
        if position not in has_sets
        and statistic.values.size <= _MOST_CELLS
        and (statistic.knows_others or max(x.size for x in statistic.axes) <= _MOST_CATEGORIES + 1)
    }
    nodes = np.flatnonzero(np.isin(positions, list(usable)))
    node_tests = np.full(graph.node_count, -1)
    if not len(nodes):
        return None, node_tests
    own_tests = list(map(Test, positions[nodes].tolist(), graph.thresholds()[nodes].tolist()))
    tables = _share_tables(sorted(set(own_tests)), usable)
    spare = [Test(0, math.inf)] * TABLE_TESTS
    tests = [test for own in tables for test in (own.tests + spare)[:TABLE_TESTS]]
    numbers = {test: number for number, test in enumerate(tests)}
    node_tests[nodes] = [numbers[test] for test in own_tests]
    used = {test.position: usable[test.position] for test in own_tests}
    return _lay_out(tables, tests, used, derivation), node_tests


def _cell_count(axes: set[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def _share_tables(tests: list[Test], statistics: dict[int, Statistic]) -> list[_Table]:
    """The largest statistics come first, and each test joins the table that it enlarges least."""
    tables: list[_Table] = []
    with_room: list[_Table] = []
    tests = sorted(tests, key=lambda test: -statistics[test.position].values.size)
    for test in tests:
        axes = set(statistics[test.position].axes)
        fitting = [
            (growth, number)
            for number, own in enumerate(with_room)
            if (growth := _cell_count(axes - own.axes)) == 1
            or growth * _cell_count(own.axes) <= _MOST_SHARED_CELLS
        ]
        if not fitting:
            tables.append(_Table(axes))
            with_room.append(tables[-1])
        chosen = min(fitting)[1] if fitting else -1
        with_room[chosen].axes |= axes
        with_room[chosen].tests.append(test)
        if len(with_room[chosen].tests) == TABLE_TESTS:
            del with_room[chosen]
    return tables


def _lay_out(
    tables: list[_Table], tests: list[Test], used: dict[int, Statistic], derivation: Sequence[Local]
) -> Statistics:
    every = sorted({axis for own in tables for axis in own.axes})
    categories = [axis for axis in every if axis.is_category]
    conditions = [axis for axis in every if not axis.is_category]
    numbers = {axis: number for number, axis in enumerate(categories + conditions)}
    sources = list(dict.fromkeys(axis.local for axis in numbers))
    checked = {axis for own in used.values() if not own.knows_others for axis in own.axes}
    are_known = [f"({axis.local} < {axis.size - 1}u)" for axis in categories if axis in checked]
    cells, axes = [], list[tuple[int, int]]()
    for own in tables:
        ordered = sorted(own.axes)
        cells.append(_cells(ordered, own.tests, used))
        axes += zip([numbers[axis] for axis in ordered], cells[-1].strides, strict=True)
    rest = [x.name for x in derivation if x.position is not None and x.position not in used]
    return Statistics(
        locals=_needed_locals(derivation, {*sources, *rest}),
        sources=tuple(sources),
        category_count=len(categories),
        condition_count=len(conditions),
        is_known=" && ".join(are_known) or "1",
        condition_sources=table([sources.index(axis.local) for axis in conditions]),
        condition_cuts=table([axis.cut for axis in conditions], np.float32),
        missing_passes=table([int(axis.missing_passes) for axis in conditions], np.uint8),
        first_cells=table(offsets([own.size for own in cells])[:-1]),
        axis_counts=table([len(own.axes) for own in tables]),
        axes=table(list(itertools.chain(*axes)), np.uint16),
        cells=bulk_table(np.concatenate([own.ravel() for own in cells])),
        tests=tuple(tests),
    )


def _cells(axes: list[Axis], tests: list[Test], statistics: dict[int, Statistic]) -> Array:
    cells = np.zeros([axis.size for axis in axes], np.uint8)
    grid: dict[Axis, Array] = dict(zip(axes, np.indices(cells.shape, sparse=True), strict=True))
    for bit, test in enumerate(tests):
        statistic = statistics[test.position]
        values = statistic.values[tuple(grid[axis] for axis in statistic.axes)]
        cells |= (values > test.cut).astype(np.uint8) << bit
    return cells


def _needed_locals(every: Sequence[Local], wanted: set[str]) -> tuple[Local, ...]:
    kept = []
    for local in reversed(every):
        if local.name.partition("[")[0] in wanted:
            wanted |= set(re.findall(r"\w+", local.expression))
            kept.append(local)
    return tuple(reversed(kept))
