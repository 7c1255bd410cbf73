"""The exact combiner: the source library's own operations, in its order, on the bits of floats."""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.fixed_point import takes_turns
from treec.codegen.embedded.soft_float import Format
from treec.codegen.embedded.storage import Stored, count_type, store
from treec.ir import Array, Linear
from treec.ir.floats import round_down
from treec.lowering.diagram import Diagram
from treec.reference.scores import finish_sums, first_sums


@dataclass(frozen=True)
class Rows:
    """A row of values for each leaf number: flat, or as places among the distinct values."""

    width: int
    values: Stored
    places: Stored | None
    index_type: str


@dataclass(frozen=True)
class Terms:
    constants: Stored
    firsts: Stored
    positions: Stored
    weights: Stored


@dataclass(frozen=True)
class Blend:
    leaf_count: int  # the numbers from here up are forks
    weights: Stored
    depth: int
    vote_weights: Stored | None


@dataclass(frozen=True)
class Exact:
    first_sums: Stored | None  # None for zeros
    takes_turns: bool
    first_scores: Stored | None  # per tree, unless all are 0 or the scores take turns
    widths: Stored | None  # per tree, unless all are alike
    terms: Terms | None
    blend: Blend | None
    median_weights: Stored | None
    tie_break: str | None
    declines: bool
    divisor: str | None
    scale: str | None
    last_base: Stored | None
    cutoffs: tuple[str, ...]  # per output


def plan_exact(context: Context, diagram: Diagram) -> Exact:
    model, graph, combine = context.model, context.graph, context.model.combine
    dtype = np.dtype(combine.score_type)
    own, starts, in_turn = Format(8 * dtype.itemsize), first_sums(combine), takes_turns(context)
    weights = store("tree_weights", combine.weights, dtype)
    blend = None
    if model.blends:
        fork_weights = store("fork_weights", graph.fork_weights[::-1].copy(), np.float64)
        votes = weights if combine.method == "vote" else None
        blend = Blend(len(graph.leaves), fork_weights, max(1, diagram.most_forks_open()), votes)
    has_starts = (starts.any() or np.signbit(starts).any()) and combine.method != "median"
    has_firsts = graph.first_score.any() and not in_turn
    return Exact(
        first_sums=store("first_sums", starts) if has_starts else None,
        takes_turns=in_turn,
        first_scores=store("tree_scores", graph.first_score) if has_firsts else None,
        widths=store("tree_widths", graph.widths) if np.ptp(graph.widths) else None,
        terms=_terms(graph.leaves.linear) if graph.leaves.linear else None,
        blend=blend,
        median_weights=weights if combine.method == "median" else None,
        tie_break=own.literal(combine.tie_break) if combine.tie_break else None,
        declines=model.can_decline,
        divisor=None if combine.divisor == 1 else own.literal(combine.divisor),
        scale=None if combine.scale == 1 else own.literal(combine.scale),
        last_base=store("base_scores", combine.base, dtype) if combine.base_last else None,
        cutoffs=tuple(own.literal(round_down(output.cutoff, dtype)) for output in model.outputs),
    )


def plan_rows(rows: Array) -> Rows:
    flat, width, index_type = store("values", rows), rows.shape[1], count_type(rows.size)
    bits, places = np.unique(flat.values, return_inverse=True)
    distinct, index = store("values", bits, bits.dtype), store("value_places", places)
    if distinct.size + index.size + 16 < flat.size:
        return Rows(width, distinct, index, index_type)
    return Rows(width, flat, None, index_type)


@np.errstate(all="ignore")
def lone_scores(context: Context) -> Array | None:
    """Each leaf's finished scores, if one tree alone gives them; then the C needs no arithmetic."""
    model, graph = context.model, context.graph
    is_lone = graph.tree_count == 1 and model.combine.method != "median"
    # Several outputs' classes are decided from scores that have not been rounded.
    decides_several = model.is_classifier and len(model.outputs) > 1
    if not is_lone or model.blends or graph.leaves.linear or decides_several:
        return None
    sums = np.tile(first_sums(model.combine), (len(graph.leaves), 1))
    sums[:, graph.first_score[0] : graph.first_score[0] + graph.widths[0]] += graph.leaves.values
    sums[graph.leaves.ids < 0] = np.nan
    return finish_sums(model.combine, sums).astype(context.interface.score_dtype)


def _terms(linear: Linear) -> Terms:
    return Terms(
        store("leaf_constants", linear.constant),
        store("first_terms", linear.first_term),
        store("term_positions", linear.feature),
        store("term_weights", linear.coefficient),
    )
