"""How the leaves behind `predict_raw` and the exact fallback are stored and found."""

from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.arrays import CArray, distinct_rows
from treec.codegen.common.context import Context
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.embedded.leaves import (
    Digits,
    LeafRecords,
    as_counts,
    as_digits,
    as_numbers,
    number_field,
)
from treec.codegen.embedded.single_tree import finished_scores
from treec.codegen.embedded.storage import count_type, store, tables_in
from treec.codegen.embedded.traversal import Buffer, Declaration, Traversal
from treec.codegen.embedded.walker import TableWalker, WalkerOptions, plan_walker
from treec.ir import Array
from treec.lowering.diagram import Diagram, reduce_graph

_INDEXING_BYTES = 16  # of code, for a second look-up


@dataclass(frozen=True)
class LeafTable:
    """A row of values for each numbered leaf: flat, or as indexes among the distinct values."""

    width: int
    values: CArray
    indexes: CArray | None
    index_type: str

    def value(self, k: str | int, array: CArray | None = None) -> str:
        """The C for value `k` of `leaf`, or for its counterpart in an array like `values`."""
        cast = f"({self.index_type})"
        index = "leaf" if self.width == 1 else f"({cast}leaf * {self.width}u) + {cast}{k}"
        return (array or self.values).at(self.indexes.at(index) if self.indexes else index)


@dataclass(frozen=True)
class Scoring:
    """The leaves' exact values, and the way to them."""

    leaves: LeafRecords
    table: LeafTable | None  # for numbered leaves
    is_finished: bool  # the table holds a single tree's raw scores
    diagram: Diagram
    walker: TableWalker | None  # None where the back end defines NAME__find_leaves as code
    traversal: Traversal
    arrays: list[CArray]  # of the `table`, if anything reads it


def plan_scoring(context: Context, options: WalkerOptions, *, as_code: bool = False) -> Scoring:
    """Choose the leaves' format, and plan their walker unless the trees are written `as_code`."""
    model, finished = context.model, finished_scores(context)
    leaves, rows = _numbered(context, finished)
    table: LeafTable | None = _plan_table(context.names.prefix, rows)
    packed = _packed(context, options) if finished is None and not as_code else None
    # A classifier's numbered leaves need a second table, of quantized values.
    if packed and _size(packed, None) <= _size(leaves, table) * (2 if model.is_classifier else 1):
        leaves, table = packed, None
    diagram = reduce_graph(context.graph, leaves.codes, options.keys.takes_missing)
    if isinstance(leaves.format, Digits):  # the replay reads as many as any leaf has
        options = replace(options, padding=leaves.format.most_digits)
    walker = None if as_code else plan_walker(context, "score", diagram, leaves.records, options)
    traversal = leaves.traversal(walker) if walker else _code_traversal(context, leaves)
    arrays = []
    # A linear leaf's plain value serves only a missing feature, or to mark a leaf that declines.
    if table and (options.keys.is_float or model.can_decline or not context.graph.leaves.linear):
        arrays = tables_in(table)
    return Scoring(leaves, table, finished is not None, diagram, walker, traversal, arrays)


def _numbered(context: Context, finished: Array | None) -> tuple[LeafRecords, Array]:
    """Numbered leaves and their values. Leaves that have only values share a number if equal."""
    graph = context.graph
    values = graph.leaves.values if finished is None else finished
    if context.model.blends or graph.leaves.linear:
        return as_numbers(np.arange(len(values)), len(values) + len(graph.fork_weights)), values
    rows, codes = distinct_rows(values)
    return as_numbers(codes, len(rows)), rows


def _plan_table(prefix: str, rows: Array) -> LeafTable:
    flat, width, index_type = store(prefix, "values", rows), rows.shape[1], count_type(rows.size)
    bits, inverse = np.unique(flat.values, return_inverse=True)
    distinct = store(prefix, "values", bits.view(rows.dtype))
    indexes = store(prefix, "value_indexes", inverse)
    if distinct.size + indexes.size + _INDEXING_BYTES < flat.size:
        return LeafTable(width, distinct, indexes, index_type)
    return LeafTable(width, flat, None, index_type)


def _packed(context: Context, options: WalkerOptions) -> LeafRecords | None:
    """Leaves whose records hold their values. They are smaller than a table, but slower to read."""
    model = context.model
    if model.blends or model.can_decline or context.graph.leaves.linear:
        return None
    if not context.options.on_chip or (options.goal == "speed" and not model.is_classifier):
        return None
    if context.options.backend == "branches" and not context.options.early_exit:
        return None  # the code notes its leaves for the fallback, which then needs no walker
    packed = as_counts(context) or as_digits(context)
    # Dividing counts would be most of the time of a fallback that was built for speed.
    return None if packed and packed.lists and context.options.backend == "branches" else packed


def _size(leaves: LeafRecords, table: LeafTable | None) -> int:
    lengths = np.array([len(record) for record in leaves.records])
    return int(lengths[leaves.codes].sum()) + sum(t.size for t in tables_in(leaves, table))


def _code_traversal(context: Context, leaves: LeafRecords) -> Traversal:
    count, trees = len(leaves.records), context.graph.tree_count
    function = f"{context.names.prefix}__find_leaves"
    leaf = Declaration(
        number_field(count).type, "leaf", "leaves[tree]" if trees > 1 else "leaves[0]"
    )
    return Traversal(Buffer(c_type(narrowest_type(0, count)), "leaves", trees, function), [leaf])
