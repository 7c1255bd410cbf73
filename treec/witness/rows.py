"""Witness rows: one for each leaf, several at each split's threshold, and awkward values."""

from dataclasses import dataclass

import numpy as np

from treec.ir import Array, Model
from treec.ir.floats import just_above, just_below, round_down
from treec.ir.steps import Affine, Calculate, HashLookup
from treec.lowering import binarize, fold
from treec.lowering.conversion import Conversion
from treec.lowering.graph import NO_SET
from treec.lowering.row import Row, lay_out_row
from treec.reference.steps import Features
from treec.witness.computed import meet_goals
from treec.witness.hashes import table_rows
from treec.witness.paths import FREE, PathFinder, bits
from treec.witness.values import ORDINARY_LIMIT, awkward_values, ordinary_values, rank_values

MAX_SPLITS = 20_000
# Fewer splits are sampled in a wide model, to bound the cells in the rows and in their answers.
_MAX_SPLITS_BY_WIDTH, _LEAST_SPLITS = 2_000_000, 100
_RANDOM_ROWS, _AWKWARD_ROWS = 256, 2000  # and a few more for each sampled split
_EDGES_PER_SPLIT, _LEAST_EDGES = 12, 20_000  # a split on a set of categories can have many


@dataclass(frozen=True)
class Witnesses:
    """Witness rows, with how many of the model's splits they were built for."""

    rows: Array
    ordinary_rows: int  # this many at the start stay clear of thresholds and extremes
    splits: int  # two-way splits in the lowered model
    sampled_splits: int


def find_witnesses(
    model: Model,
    dtype: np.dtype | None = None,
    arithmetic: np.dtype | None = None,
    *,
    missing: bool = True,
    max_splits: int | None = MAX_SPLITS,
) -> Witnesses:
    """Rows of one type, the same on every run. Past `max_splits`, splits are sampled.

    `arithmetic` is the float type of the values that the rows stand for.
    """
    dtype = np.dtype(dtype or str(model.value_type))
    folded = fold(model, Conversion(dtype, arithmetic) if arithmetic else dtype, missing=missing)
    builder = _WitnessBuilder(folded, lay_out_row(folded, dtype, arithmetic), dtype, missing)
    splits = sampled = builder.graph.node_count
    if max_splits is not None:
        width = max(model.slot_count, len(model.trees) // 3)
        sampled = min(splits, max_splits, max(_LEAST_SPLITS, _MAX_SPLITS_BY_WIDTH // width))
    at_leaves, at_splits = builder.along_paths(sampled)
    drawn = builder.drawn(_RANDOM_ROWS + (4 * sampled if builder.has_tables else 0))
    awkward = builder.awkward(None if max_splits is None else _AWKWARD_ROWS + 2 * sampled)
    rows = np.concatenate([at_leaves, drawn, at_splits, awkward])
    if dtype.kind != "f":
        rows = np.maximum(round_down(rows, dtype), np.iinfo(dtype).min)
    with np.errstate(over="ignore"):
        rows = rows.astype(dtype)
    return Witnesses(rows, len(at_leaves) + len(drawn), splits, sampled)


class _WitnessBuilder:
    """Builds rows for a folded model. A value's rank is how many of its column's cuts are below."""

    def __init__(self, model: Model, row: Row, dtype: np.dtype, missing: bool) -> None:
        self.dtype, self._missing = dtype, missing and dtype.kind == "f"
        self._model, self._rng = model, np.random.default_rng(0)
        self.has_tables = any(isinstance(step, HashLookup) for step in model.steps)
        self._inputs = [slot.input for slot in model.slots]
        self.graph = binarize(model, row)
        self._features = [int(row.features[column.position]) for column in self.graph.columns]
        inputs = [self._inputs[f] if f < row.slot_count else None for f in self._features]
        self._types = [dtype if column else row.dtype for column in inputs]
        self._ranked = [
            rank_values(column.cuts, given, own_type)
            for column, given, own_type in zip(self.graph.columns, inputs, self._types, strict=True)
        ]
        self._may_be_missing = [bool(self._missing and c and not c.encoder) for c in inputs]

    def along_paths(self, sampled: int) -> tuple[Array, Array]:
        """Rows that end in each leaf, and rows that meet each split at its edge."""
        graph = self.graph
        wanted = self._rng.permutation(graph.node_count) < sampled
        possible = [  # a bit for each rank, and one more for a missing value
            (1 << (len(ranked.ordinary) + missing)) - 1
            for ranked, missing in zip(self._ranked, self._may_be_missing, strict=True)
        ]
        finder = PathFinder(graph, possible, [bits(ranked.ordinary) for ranked in self._ranked])
        arrivals = dict(finder.arrivals(wanted))
        references = np.array(list(arrivals), np.int64)
        ranks = np.array(list(arrivals.values())).reshape(len(arrivals), len(graph.columns))
        nodes = references[references >= 0]
        source, edges = self._edges(nodes)
        return (
            self._fill(ranks[references < 0]),
            self._fill(ranks[references >= 0][source], graph.column[nodes[source]], edges),
        )

    def _edges(self, nodes: Array) -> tuple[Array, Array]:
        """The values to try at these nodes, and for each value its node's index among them."""
        graph, thresholds = self.graph, self.graph.thresholds()
        sources, values = [np.zeros(0, np.int64)], [np.zeros(0)]
        for index, column in enumerate(graph.columns):
            source = np.flatnonzero(graph.column[nodes] == index)
            sets = graph.set_number[nodes[source]]
            at = [(source[sets == NO_SET], thresholds[nodes[source[sets == NO_SET]]])]
            for node, number in zip(source[sets != NO_SET], sets[sets != NO_SET], strict=True):
                mask = graph.sets[number]
                cuts = column.cuts[mask[1:] != mask[:-1]]
                at.append((np.full(len(cuts), node), cuts))
            owner, cuts = map(np.concatenate, zip(*at, strict=True))
            dtype = self._types[index]
            sources += [owner, owner, owner]
            values += [just_below(cuts, dtype), cuts, just_above(cuts, dtype)]
            if self._may_be_missing[index]:
                sources.append(source)
                values.append(np.full(len(source), np.nan))
        source, edges = np.concatenate(sources), np.concatenate(values)
        kept = self._rng.permutation(len(source)) < max(_EDGES_PER_SPLIT * len(nodes), _LEAST_EDGES)
        return source[kept], edges[kept]

    def _fill(
        self, ranks: Array, columns: Array | None = None, edges: Array | None = None
    ) -> Array:
        """Rows with these ranks, and with `edges` in `columns`; the rest is drawn at random."""
        rows, origins = self._background(len(ranks)), self._model.origins()
        goals, calculated = {}, {}
        for index, (feature, ranked) in enumerate(zip(self._features, self._ranked, strict=True)):
            origin = origins[feature]
            if origin and isinstance(origin[0], Calculate):
                values = calculated[index] = np.full(len(ranks), np.nan)
            elif origin and not isinstance(origin[0], Affine):
                continue
            elif origin:
                values = self._rng.choice(ranked.values[:-1], len(ranks))
                goals[feature] = values
            else:
                values = rows[:, feature]
            np.copyto(values, ranked.values[ranks[:, index]], where=ranks[:, index] != FREE)
            if edges is not None:
                np.copyto(values, edges, where=columns == index)
        if goals and len(rows):
            is_free = [not (c.categories or c.encoder) for c in self._inputs]
            free = np.setdiff1d(np.flatnonzero(is_free), self._features)
            _steer(self._model, rows, list(goals), free, np.stack(list(goals.values()), axis=1))
        self._meet_calculated(rows, ranks, calculated, columns)
        return rows

    def _meet_calculated(
        self, rows: Array, ranks: Array, goals: dict[int, Array], columns: Array | None
    ) -> None:
        """Bring ratios and the like to their `goals`, by column. Those at an edge come last."""
        fixed = np.zeros(rows.shape, bool)
        for index, feature in enumerate(self._features):
            if feature < rows.shape[1]:
                fixed[:, feature] = (ranks[:, index] != FREE) | (columns == index)
        for index, values in goals.items():
            on_the_way = np.where(columns == index, np.nan, values)
            meet_goals(self._model, rows, fixed, self._features[index], on_the_way, self._rng)
        for index, values in goals.items():
            at_edge, feature = np.where(columns == index, values, np.nan), self._features[index]
            meet_goals(self._model, rows, fixed.copy(), feature, at_edge, self._rng)

    def _background(self, count: int) -> Array:
        ranked = dict(zip(self._features, self._ranked, strict=True))
        rows = np.empty((count, len(self._inputs)))
        for slot, column in enumerate(self._inputs):
            rows[:, slot] = ordinary_values(column, ranked.get(slot), count, self._rng)
        if count and self.has_tables:
            rows = table_rows(self._model, rows, self._rng)
        return rows

    def drawn(self, count: int) -> Array:
        """Random rows. Half have gaps, from a few cells up to all."""
        rows = self._fill(np.full((count, len(self._features)), FREE))
        if self._missing:
            gaps = self._rng.random(rows.shape) < np.linspace(-1, 1, count)[:, None]
            rows[gaps & np.array([not column.encoder for column in self._inputs])] = np.nan
        return rows

    def awkward(self, most: int | None) -> Array:
        """Random rows, each with one awkward value."""
        values = [awkward_values(column, self.dtype, self._missing) for column in self._inputs]
        slots = np.repeat(np.arange(len(values)), list(map(len, values)))
        kept = self._rng.permutation(len(slots))[:most]
        rows = self._fill(np.full((len(kept), len(self._features)), FREE))
        rows[np.arange(len(kept)), slots[kept]] = np.concatenate(values)[kept]
        return rows


@np.errstate(all="ignore")
def _steer(model: Model, rows: Array, features: list[int], free: Array, goals: Array) -> None:
    """Move the `free` slots of float64 rows, so that affine `features` come near `goals`."""

    def measure(points: Array) -> Array:
        computed = Features(model, points)
        return np.stack([computed[feature] for feature in features], axis=1)

    probes = np.tile(np.nan_to_num(rows[0]), (len(free) + 1, 1))
    probes[np.arange(len(free)) + 1, free] += 1
    measured = measure(probes)
    slopes = np.nan_to_num(measured[1:] - measured[0], posinf=0, neginf=0)
    moves = (goals - measure(rows)) @ np.linalg.pinv(slopes, rcond=1e-9)
    rows[:, free] += np.where(np.abs(moves) < ORDINARY_LIMIT, moves, 0)
