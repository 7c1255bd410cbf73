"""Contributions in C, beside any of the host's back ends. docs/contributions.md has the method.

All tests are on ranks. Three kernels share the tables:

- `rows`: path-dependent, with a tile of rows in the vector lanes;
- `row`: the same for one row, with the quadrature's points in the lanes. It takes any graph;
- `background`: interventional, by the pattern of players that a row fails on the way to a leaf.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table
from treec.codegen.common.context import Context
from treec.codegen.common.literals import c_type, number
from treec.codegen.host.contributions import paths
from treec.errors import OptionError, UnsupportedError, option
from treec.ir import Array, Model
from treec.ir.arrays import offsets, run_indices
from treec.lowering.graph import NO_FORK, NO_SET, Graph
from treec.reference import contributions as reference

_TILE_BYTES = 512  # at most, of one number for each of the rows that `rows` takes at once
# The same for `background`: longer blocks share more work, but a wide table's would miss the cache.
_BLOCK_BYTES, _WIDE_BLOCK_BYTES, _WIDE_FROM = 32768, 4096, 100
_SPARE_BYTES = 4096  # for a struct's small fields, and for aligning it
_POINT_LANES = 4  # at most, in `row`
_MOST_TILE_DEPTH = 128  # `rows` recurses, and keeps a tile for each level and point
_MOST_BACKGROUND_DEPTH = 1000  # so does `background`
_PATTERN_BITS = {"float32": 31, "float64": 63}  # a pattern is a signed integer as wide as a real
_COUNTED_BITS = 12  # the background's patterns are merged by counting, where they have no more


@dataclass(frozen=True)
class ByPath:
    function: str  # for one row
    batch_function: str
    is_chained: bool  # see `paths`
    tile_depth: int | None  # the levels that `rows` needs; None where only `row` will do
    most_points: int
    most_positions: int  # in one tree


@dataclass(frozen=True)
class ByBackground:
    function: str
    depth: int
    most_players: int  # on one path
    has_forks: bool
    prunes: bool  # paths can join, so there are too many to follow those that no mixture takes
    swaps: bool  # whether a lone row may change places with the background
    block_bytes: int
    counted_bits: int = _COUNTED_BITS


@dataclass(frozen=True)
class Contributions:
    real: str  # the type of the arithmetic
    real_bits: int
    input_count: int
    player_count: int  # the inputs, and then sets of them
    column_count: int  # of tested features
    width: int  # of a leaf's values
    is_complete: bool  # each tree's scores have a constant sum, so the last follows from the others
    factor: str
    tables: dict[str, CArray]
    by_path: ByPath | None
    by_background: ByBackground | None
    count_constant: str
    workspace_constant: str
    workspace_size: int
    notes: tuple[str, ...]


def plan_contributions(
    model: Model, context: Context, background: bool | None = None
) -> Contributions:
    """`model` is the unfolded one. `background` asks for one mode; None, for all that it has."""
    if context.options.on_chip:
        raise OptionError(f"contributions are for a host; leave out {option('cpu')}")
    reference.require_explainable(model, has_background=background is not False)
    planner, notes = _Planner(model, context), reference.what_follows(model)
    by_path, by_background, shared_tables = None, None, dict(planner.tables)
    try:
        by_path = None if background else planner.by_path()
    except UnsupportedError as error:
        if background is False:
            raise
        planner.tables = shared_tables
        notes.append(f"the C has contributions only against a background: {_cause(error)}")
    try:
        by_background = None if background is False else planner.by_background()
    except UnsupportedError as error:
        if not by_path:
            raise
        notes.append(f"the C has no contributions against a background: {_cause(error)}")
    return Contributions(
        real=c_type(planner.real),
        real_bits=8 * planner.real.itemsize,
        input_count=len(model.inputs),
        player_count=len(planner.players),
        column_count=max(1, len(context.graph.columns)),
        width=planner.values.shape[1],
        is_complete=planner.is_complete(),
        factor=number(reference.finish(model)[0], planner.real),
        tables=planner.tables,
        by_path=by_path,
        by_background=by_background,
        count_constant=context.names.constant("contribution count"),
        workspace_constant=context.names.constant("contributions workspace size"),
        workspace_size=max(planner.workspace_sizes) + _SPARE_BYTES,
        notes=tuple(notes),
    )


def _cause(error: UnsupportedError) -> str:
    """Its message without the remedy."""
    return str(error).partition(";")[0]


class _Planner:
    """Gathers the tables, which the template prints by name."""

    def __init__(self, model: Model, context: Context) -> None:
        self._model, self._context, self._graph = model, context, context.graph
        graph, inputs = context.graph, range(len(model.inputs))
        self.tables: dict[str, CArray] = {}
        self.workspace_sizes: list[int] = []  # at least those of the C's structs, which it checks
        self.players = {reference.Player([index]): index for index in inputs}
        tested = context.row.features[[column.position for column in graph.columns]]
        of_column = self._numbered(context.model, np.asarray(tested, int))
        self._forest = paths.as_forest(graph, np.append(of_column, 0)[graph.column])
        first_tests = [np.append(tree.feature, 0)[tree.first_test[:-1]] for tree in model.trees]
        self._split_players = self._numbered(model, np.concatenate(first_tests)[graph.sources])
        self._is_plain = paths.is_plain(graph, self._forest, self._split_players)
        self._depth = _longest_path(graph, self._forest)
        self._most_players = min(self._depth, len(set(of_column.tolist())))
        is_single = model.combine.score_type == "float32"
        fits_single = is_single and self._most_players <= _PATTERN_BITS["float32"]
        self.real = np.dtype(np.float32 if fits_single else np.float64)
        self.values = self._leaf_values()
        self._add_tests()
        self._add_trees()

    def by_path(self) -> ByPath:
        model, graph, forest = self._model, self._graph, self._forest
        reference.require_explainable(model, has_background=False)
        is_chained = not self._is_plain or model.can_decline
        if is_chained:
            forest = self._add_chains()
        found, local = paths.find_paths(model, graph, forest), forest.local(graph)
        has_tiles = not is_chained and self._depth <= _MOST_TILE_DEPTH
        self._add(ratios=found.ratio.astype(self.real), fractions=found.fraction.astype(self.real))
        self._add(above=local[found.above])
        if has_tiles:
            self._add(above_depths=found.depth[found.above])
        point_counts = np.maximum(1, (found.most_players + 1) // 2)
        self._add_rules(point_counts, has_tiles)
        means = np.add.reduceat(found.leaf_reach[:, None] * self.values, graph.first_leaf[:-1])
        scores = graph.first_score[:, None] + np.arange(means.shape[1])
        sums = np.bincount(scores.ravel(), means.ravel(), model.score_count)[: model.score_count]
        self._add(means=sums.astype(self.real))

        positions = int((np.diff(graph.first_node) + np.diff(graph.first_leaf)).max())
        positions = max(positions, int(local.max()) + 1)
        sums_count, points = (len(self.players) + 1) * model.score_count, int(point_counts.max())
        reals = _POINT_LANES * (3 * positions + sums_count) + 4 * positions + len(graph.columns)
        self.workspace_sizes.append(self.real.itemsize * (reals + sums_count))
        if has_tiles:
            tiles = (self._depth + 2) * (2 + 2 * points) + sums_count + len(graph.columns)
            self.workspace_sizes.append(_TILE_BYTES * tiles)
        names = self._context.names
        return ByPath(
            function=names.symbol("contributions"),
            batch_function=names.symbol("contributions batch"),
            is_chained=is_chained,
            tile_depth=self._depth + 1 if has_tiles else None,
            most_points=points,
            most_positions=positions,
        )

    def by_background(self) -> ByBackground:
        most_bits = _PATTERN_BITS["float64"]
        if self._most_players > most_bits or self._depth > _MOST_BACKGROUND_DEPTH:
            raise UnsupportedError(
                f"a path may test {most_bits} columns in {_MOST_BACKGROUND_DEPTH:,} splits, and "
                f"this model's may test {self._most_players:,} in {self._depth:,}; limit its depth"
            )
        sums = (len(self.players) + 1) * self._model.score_count
        blocks = 2 * (len(self._graph.columns) + self._depth + self._most_players) + sums + 16
        block_bytes = _BLOCK_BYTES if sums < _WIDE_FROM else _WIDE_BLOCK_BYTES
        self.workspace_sizes.append((block_bytes + 64) * blocks + (2 << _COUNTED_BITS) + 16 * sums)
        return ByBackground(
            function=self._context.names.symbol("contributions background"),
            depth=self._depth + 1,
            most_players=max(1, self._most_players),
            has_forks=len(self._graph.fork_weights) > 0,
            prunes=not self._is_plain,
            swaps=not self._model.can_decline,
            block_bytes=block_bytes,
        )

    def is_complete(self) -> bool:
        graph, totals = self._graph, self.values.sum(1)
        if graph.widths.min() < max(2, self._model.score_count):
            return False
        firsts = totals[graph.first_leaf[run_indices(graph.first_leaf)]]
        return bool(np.allclose(totals, firsts, rtol=1e-14, atol=0))

    def _add(self, **tables: Array) -> None:
        self.tables |= {name: bulk_table(values) for name, values in tables.items()}

    def _numbered(self, model: Model, features: Array) -> Array:
        """The number of each feature's player."""
        players, numbers = reference.find_players(model), np.zeros(len(model.origins()), int)
        for feature in np.unique(features).tolist():
            numbers[feature] = self.players.setdefault(players[feature], len(self.players))
        return numbers[features]

    def _leaf_values(self) -> Array:
        """A leaf that declines has its node's own values here, and a flag."""
        graph = self._graph
        values = np.zeros(graph.leaves.values.shape)
        for index, tree in enumerate(self._model.trees):
            own = slice(*graph.first_leaf[index : index + 2])
            found = reference.node_values(self._model, index)
            values[own, : tree.width] = found[graph.leaves.nodes[own]]
        return values

    def _add_tests(self) -> None:
        """A node goes right for the ranks in (low, high], or in its set. NaN has the top rank."""
        graph, cuts = self._graph, [column.cuts for column in self._graph.columns]
        counts = np.array([len(own) for own in cuts], int)
        self._add(
            positions=np.array([column.position for column in graph.columns], int),
            first_cuts=offsets(counts),
            cuts=np.concatenate([[], *cuts]).astype(self._context.row.dtype),
            columns=graph.column,
            lows=graph.rank,
            highs=counts[graph.column] + graph.missing_right,
        )
        if graph.sets:
            masks = [np.append(mask, missing) for mask in graph.sets for missing in (False, True)]
            starts = offsets([len(mask) for mask in masks])
            own = starts[2 * graph.set_number + graph.missing_right]
            self._add(sets=np.concatenate(masks).astype(np.uint8))
            self._add(set_starts=np.where(graph.set_number == NO_SET, -1, own))
        if len(graph.fork_weights):
            self._add(forks=np.where(graph.fork_number == NO_FORK, -1, graph.fork_number))
            self._add(fork_weights=graph.fork_weights.astype(self.real))

    def _add_trees(self) -> None:
        graph, forest, local = self._graph, self._forest, self._forest.local(self._graph)
        self._add(
            lefts=local[forest.left],
            rights=local[forest.right],
            players=forest.player,
            first_nodes=graph.first_node,
            first_leaves=graph.first_leaf,
            first_scores=graph.first_score,
            widths=graph.widths,
            values=self.values.astype(self.real),
            starts=reference.finish(self._model)[1].astype(self.real),
        )
        if self._model.can_decline:
            self._add(declines=(graph.leaves.ids < 0).astype(np.uint8))
        if shared := [sorted(player) for player in self.players][len(self._model.inputs) :]:
            self._add(first_members=offsets(list(map(len, shared))), members=np.concatenate(shared))

    def _add_chains(self) -> paths.Forest:
        graph = self._graph
        for tree in self._model.trees:
            if tree.blend_weights is not None and tree.node_count > 1:
                totals = np.bincount(tree.parent[1:], tree.blend_weights[1:])
                if not np.allclose(totals[totals > 0], 1, rtol=0, atol=1e-9):
                    raise UnsupportedError(
                        "the weights with which a split blends its branches do not add up to 1, so "
                        f"contributions need typical rows; pass some with {option('background')}"
                    )
        chains, exits = paths.as_chains(graph, self._forest, self._split_players)
        local = chains.local(graph)
        self._add(
            are_entries=(np.diff(graph.sources, prepend=-1) != 0).astype(np.uint8),
            exits=np.where(exits < 0, -1, self._forest.local(graph)[exits]),
            chain_lefts=local[chains.left],
            chain_rights=local[chains.right],
            chain_players=chains.player,
            chain_first_nodes=chains.first_node,
        )
        return chains

    def _add_rules(self, point_counts: Array, has_tiles: bool) -> None:
        """Gauss's rules, by their counts of points. `row` rounds a count up to its lanes."""
        rounded = -(-point_counts // _POINT_LANES) * _POINT_LANES
        counts = np.unique([rounded, point_counts if has_tiles else rounded])
        points, weights = np.hstack([reference.gauss_rule(count) for count in counts.tolist()])
        first_points = np.zeros(counts[-1] + 1, int)
        first_points[counts] = offsets(counts)[:-1]
        self._add(points=points.astype(self.real), weights=weights.astype(self.real))
        self._add(point_counts=point_counts, first_points=first_points)


def _longest_path(graph: Graph, forest: paths.Forest) -> int:
    """In nodes."""
    length, nodes = 0, forest.roots
    while len(nodes := nodes[nodes < graph.node_count]):
        length, nodes = length + 1, np.unique([forest.left[nodes], forest.right[nodes]])
    return length
