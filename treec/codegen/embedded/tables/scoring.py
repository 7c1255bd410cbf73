"""The walkers and tables behind `predict_raw`, the replay and `predict_leaf`."""

from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.exact_fallback import Exact, Rows, lone_scores, plan_exact, plan_rows
from treec.codegen.embedded.soft_float import Reals, plan_reals
from treec.codegen.embedded.storage import Stored, store, tables_in
from treec.codegen.embedded.tables.leaves import (
    Coded,
    Numbered,
    Reader,
    Shares,
    as_digits,
    as_shares,
    distinct_rows,
    numbered,
)
from treec.codegen.embedded.tables.walker import Walker, Wishes, plan_walker
from treec.lowering.diagram import Diagram, reduce_graph


@dataclass(frozen=True)
class Scoring:
    walker: Walker | None  # None where a back end finds numbered leaves in its own way
    reader: Reader
    rows: Rows | None  # for numbered leaves
    exact: Exact | None  # None where the rows are finished scores
    reals: Reals | None


@dataclass(frozen=True)
class Locating:
    """For `predict_leaf`. A leaf's number is its node's plus `offset`, or a place in `ids`."""

    walker: Walker | None  # None where the walker that blends serves
    reader: Numbered | None
    offset: int
    ids: Stored | None


def plan_scoring(
    context: Context, wishes: Wishes, *, own_walker: bool = False
) -> tuple[Scoring, Coded, Diagram]:
    finished = lone_scores(context)
    coded, rows = _by_number(context, finished)
    packed = _packed(context, wishes) if finished is None and not own_walker else None
    # Packed leaves also hold their amounts, which numbered ones need a table for.
    if packed and _size(packed, None) <= _size(coded, rows) * (1 + context.model.is_classifier):
        coded, rows = packed, None
    diagram = reduce_graph(context.graph, coded.codes, wishes.keys.takes_missing)
    walker = None if own_walker else plan_walker("score", diagram, coded.tokens, wishes)
    reader = coded.reader
    if finished is not None:
        return Scoring(walker, reader, rows, None, None), coded, diagram
    reals = plan_reals(context, _divides(reader))
    return Scoring(walker, reader, rows, plan_exact(context, diagram), reals), coded, diagram


def plan_locating(context: Context, wishes: Wishes) -> Locating:
    graph = context.graph
    if context.model.blends:
        ids = np.append(graph.leaves.ids, graph.fork_ids[::-1])
        return Locating(None, None, 0, store("node_ids", ids, context.interface.node_dtype))
    ids, codes = np.unique(graph.leaves.ids, return_inverse=True)
    is_dense = ids[-1] < 4 * len(ids) + 64
    offset = -min(0, int(ids[0]))
    coded = (
        numbered(graph.leaves.ids + offset, ids[-1] + 2) if is_dense else numbered(codes, len(ids))
    )
    diagram = reduce_graph(graph, coded.codes, wishes.keys.takes_missing)
    walker = plan_walker("leaf", diagram, coded.tokens, replace(wishes, is_brief=True))
    assert isinstance(coded.reader, Numbered)
    stored = None if is_dense else store("node_ids", ids, context.interface.node_dtype)
    return Locating(walker, coded.reader, offset, stored)


def _packed(context: Context, wishes: Wishes) -> Coded | None:
    """Leaves that hold their values, unless time matters more: a table is quicker to read."""
    model, options = context.model, context.options
    if model.blends or model.can_decline or context.graph.leaves.linear or not options.on_chip:
        return None
    if wishes.goal == "speed" and not model.is_classifier:
        return None
    packed = as_shares(context) or as_digits(context)
    # Beside code, the tables serve only the replay, and dividing counts would be most of its time.
    return None if packed and options.backend == "branches" and _divides(packed.reader) else packed


def _divides(reader: Reader) -> bool:
    return isinstance(reader, Shares) and reader.lists is not None


def _by_number(context: Context, finished: np.ndarray | None) -> tuple[Coded, Rows | None]:
    graph = context.graph
    values = graph.leaves.values if finished is None else finished
    if context.model.blends or graph.leaves.linear:
        count = len(values) + len(graph.fork_weights)
        return numbered(np.arange(len(values)), count), plan_rows(values)
    rows, codes = distinct_rows(values)
    return numbered(codes, len(rows)), plan_rows(rows)


def _size(coded: Coded, rows: Rows | None) -> int:
    lengths = np.array([len(token) for token in coded.tokens])
    return int(lengths[coded.codes].sum()) + sum(t.size for t in tables_in(coded.reader, rows))
