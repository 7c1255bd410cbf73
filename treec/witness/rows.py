"""Witness rows: one for each leaf, several at each split's threshold, and awkward values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.ir import Array, Model
from treec.ir.floats import just_above, just_below, round_down
from treec.ir.steps import Affine, HashLookup
from treec.lowering import binarize, fold
from treec.lowering.graph import NO_SET
from treec.lowering.row import lay_out_row
from treec.witness.affine import steer
from treec.witness.hashes import table_rows
from treec.witness.paths import FREE, PathFinder, bits
from treec.witness.values import awkward_values, ordinary_values, rank_values

MAX_SPLITS = 20_000
_MAX_SPLITS_BY_WIDTH = 2_000_000  # splits times the larger of the counts of slots and of trees / 3
_RANDOM_ROWS = 256


@dataclass(frozen=True)
class Witnesses:
    rows: Array
    ordinary_rows: int  # the first so many stay clear of thresholds and extremes
    splits: int  # two-way splits in the lowered model
    sampled_splits: int


def witness_rows(model: Model, dtype: Any = None, **options: Any) -> Array:
    return find_witnesses(model, dtype, **options).rows


def find_witnesses(
    model: Model, dtype: Any = None, *, missing: bool = True, max_splits: int | None = MAX_SPLITS
) -> Witnesses:
    """Rows of one type, the same on every run. Past `max_splits`, splits are sampled."""
    builder = _Builder(model, np.dtype(dtype or model.value_type), missing)
    splits = sampled = builder.graph.node_count
    if max_splits is not None:
        width = max(model.slot_count, len(model.trees) // 3)
        sampled = min(splits, max_splits, max(100, _MAX_SPLITS_BY_WIDTH // width))
    at_leaves, at_splits = builder.along_paths(sampled)
    drawn = builder.drawn(_RANDOM_ROWS + 4 * sampled * builder.has_tables)
    awkward = builder.awkward(None if max_splits is None else 2000 + 2 * sampled)
    rows = np.concatenate([at_leaves, drawn, at_splits, awkward])
    if builder.dtype.kind != "f":
        rows = np.maximum(round_down(rows, builder.dtype), np.iinfo(builder.dtype).min)
    with np.errstate(over="ignore"):
        rows = rows.astype(builder.dtype)
    return Witnesses(rows, len(at_leaves) + len(drawn), splits, sampled)


class _Builder:
    def __init__(self, model: Model, dtype: np.dtype, missing: bool) -> None:
        self.dtype, self._missing = dtype, missing and dtype.kind == "f"
        self._model, self._rng = model, np.random.default_rng(0)
        self.has_tables = any(isinstance(step, HashLookup) for step in model.steps)
        self._inputs = [slot.input for slot in model.slots]
        folded = fold(model, dtype, missing=missing)
        row = lay_out_row(folded, dtype)
        self.graph = binarize(folded, row)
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
        possible = [
            (2 << len(ranked.ordinary) - 1 + missing) - 1
            for ranked, missing in zip(self._ranked, self._may_be_missing, strict=True)
        ]
        finder = PathFinder(graph, possible, [bits(ranked.ordinary) for ranked in self._ranked])
        arrivals = list(finder.arrivals(wanted))
        references = np.array([arrival.reference for arrival in arrivals], np.int64)
        ranks = np.array([a.ranks for a in arrivals]).reshape(len(arrivals), len(graph.columns))
        nodes = references[references >= 0]
        source, edges = self._edges(nodes)
        return (
            self._fill(ranks[references < 0]),
            self._fill(ranks[references >= 0][source], graph.column[nodes[source]], edges),
        )

    def _edges(self, nodes: Array) -> tuple[Array, Array]:
        """The values to try at these nodes, and for each value its node's place among them."""
        graph, thresholds = self.graph, self.graph.thresholds()
        sources, values = [np.zeros(0, np.int64)], [np.zeros(0)]
        for index, column in enumerate(graph.columns):
            source = np.flatnonzero(graph.column[nodes] == index)
            sets = graph.set_number[nodes[source]]
            at = [(source[sets == NO_SET], thresholds[nodes[source[sets == NO_SET]]])]
            for place, number in zip(source[sets != NO_SET], sets[sets != NO_SET], strict=True):
                mask = graph.sets[number]
                cuts = column.cuts[mask[1:] != mask[:-1]]
                at.append((np.full(len(cuts), place), cuts))
            owner, cuts = map(np.concatenate, zip(*at, strict=True))
            dtype = self._types[index]
            sources += [owner, owner, owner]
            values += [just_below(cuts, dtype), cuts, just_above(cuts, dtype)]
            if self._may_be_missing[index]:
                sources.append(source)
                values.append(np.full(len(source), np.nan))
        source, edges = np.concatenate(sources), np.concatenate(values)
        kept = self._rng.permutation(len(source)) < max(12 * len(nodes), 20_000)
        return source[kept], edges[kept]

    def _fill(
        self, ranks: Array, columns: Array | None = None, edges: Array | None = None
    ) -> Array:
        """Rows with these ranks, and with `edges` in `columns`; the rest is drawn at random."""
        rows, origins = self._background(len(ranks)), self._model.origins()
        goals = {}
        for index, (feature, ranked) in enumerate(zip(self._features, self._ranked, strict=True)):
            origin = origins[feature]
            if origin and not isinstance(origin[0], Affine):
                continue
            if origin:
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
            steer(self._model, rows, list(goals), free, np.stack(list(goals.values()), axis=1))
        return rows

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
        values = [awkward_values(column, self.dtype, self._missing) for column in self._inputs]
        slots = np.repeat(np.arange(len(values)), list(map(len, values)))
        kept = self._rng.permutation(len(slots))[:most]
        rows = self._fill(np.full((len(kept), len(self._features)), FREE))
        rows[np.arange(len(kept)), slots[kept]] = np.concatenate(values)[kept]
        return rows
