"""A walker: trees as bytes, and the short loop that follows them.

    while (*at < LIMIT) {                 /* a node: feature, threshold, jump */
        at += 3 + (x[at[0]] > at[1] ? at[2] : 0);
    }                                     /* a leaf */

`plan_walker` assembles the trees in several encodings and node layouts, and keeps the best.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.common.literals import plus
from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.legend import Legend
from treec.codegen.embedded.storage import store, tables_in
from treec.codegen.embedded.traversal import Buffer
from treec.codegen.embedded.walker.assembler import Piece, assemble
from treec.codegen.embedded.walker.layout import BitField, NodeLayout, layouts
from treec.codegen.embedded.walker.thresholds import Thresholds, encode
from treec.lowering.diagram import BinarySplit, Diagram, without_sets

_MAX_COMPARED_NODES = 20_000  # a larger diagram is encoded one way only, to save time
_MAX_EDGES_PER_NODE = 4  # on average; beyond it, searching each set's edges cannot compete
_COPIED_BYTES = 16  # so small a subtree is not worth the time of a long jump
_FEW_NODES = 100  # so small a diagram is not worth the code for long jumps
# The best walker has the least `log(flash) + weight * log(instructions)`.
_SPEED_WEIGHTS = {"size": 0.12, "speed": 4.0}
# Rough sizes of a walker's code, in bytes, and of its work, in instructions. They only compare
# walkers with each other; `treec.costs` measures the one that is chosen.
_LOOP_BYTES, _FIELD_BYTES, _LONG_JUMP_BYTES, _RANKING_BYTES = 60, 3, 20, 90
_NODE_WORK, _LEAF_WORK, _LONG_JUMP_WORK, _COLUMN_WORK, _HALVING_WORK = 6, 15, 40, 14, 9


@dataclass(frozen=True)
class WalkerOptions:
    keys: Keys
    goal: str  # "size" or "speed"
    encoding: str | None  # of thresholds, if the user chose one
    is_rare: bool = False  # few programs link this walker, so the first fair choice will do
    padding: int = 0  # bytes that may be read beyond the last record


@dataclass(frozen=True)
class TableWalker:
    """One C function, and the tables that it walks."""

    function: str
    constants: str  # the start of the names of its macros
    keys: Keys
    thresholds: Thresholds
    layout: NodeLayout
    nodes: CArray
    roots: CArray | None  # None for one tree, which starts at 0
    long_jump: BitField | None  # its distance
    distance_size: int  # bytes in a long jump's or a fork's distance
    enters_leaves: bool  # whether a walk can start at a leaf, or a long jump lead to one
    steps: list[float]  # per tree: tests for a typical row

    @property
    def buffer(self) -> Buffer | None:
        """The row's ranks, if the walker reads those."""
        return self.thresholds.ranking.buffer if self.thresholds.ranking else None

    @property
    def input(self) -> str:
        return self.buffer.name if self.buffer else self.keys.row

    @property
    def input_type(self) -> str:
        return self.buffer.type if self.buffer else f"{self.keys.prefix}__feature"

    @property
    def root(self) -> str:
        """The C for the address of the root of `tree`."""
        start = f"{self.keys.prefix.upper()}__START({self.nodes.name})"
        return plus(start, self.roots.at("tree") if self.roots else None)

    def read_record(self, field: BitField, first_byte: int = 0) -> str:
        """The C for the number that begins a leaf's record, counted from this first byte."""
        lowest = f"{self.constants}_FIRST_LEAF"
        if field.width > 8:
            lowest = f"(({field.type}){lowest} << {field.width - 8}u)"
        skipped = f" - {first_byte << field.width - 8}u" if first_byte else ""
        return f"{field.read(self.keys.prefix)} - {lowest}{skipped}"


def plan_walker(
    context: Context,
    stem: str,
    diagram: Diagram,
    records: Sequence[bytes],
    options: WalkerOptions,
    meanings: Sequence[str] = (),
) -> TableWalker:
    """`records` are the bytes of each leaf code, as for `assemble`. `Legend` takes `meanings`."""
    weight = _SPEED_WEIGHTS[options.goal]
    legend_of = functools.partial(Legend, context, options.keys, meanings=meanings)
    candidates = (
        walker
        for encoding in _encodings(diagram, options)
        for walker in _walkers(stem, diagram, records, options, encoding, legend_of)
    )
    return min(candidates, key=lambda w: math.log(_flash(w)) + weight * math.log(_work(w)))


def _encodings(diagram: Diagram, options: WalkerOptions) -> Sequence[str]:
    """The encodings of thresholds that are worth trying."""
    splits, is_wide = diagram.splits, options.keys.bits > 8
    if not splits:
        return ["inline"]
    if options.encoding:
        return [options.encoding]
    if sum(len(split.edges) for split in splits) > _MAX_EDGES_PER_NODE * len(diagram.nodes):
        return ["ranks"]
    if _takes_first_choice(diagram, options):
        return ["ranks" if len(diagram.roots) > 1 and is_wide else "inline"]
    return ["inline", "shared", "ranks"] if is_wide else ["inline", "ranks"]


def _walkers(
    stem: str,
    diagram: Diagram,
    records: Sequence[bytes],
    options: WalkerOptions,
    encoding: str,
    legend_of: Callable[[Diagram], Legend],
) -> Iterator[TableWalker]:
    """A walker for each node size and reach that this encoding allows."""
    if encoding != "ranks":
        diagram = without_sets(diagram)
    packs = options.goal == "size" and not _takes_first_choice(diagram, options)
    copied = 0 if options.goal == "size" and len(diagram.nodes) > _FEW_NODES else _COPIED_BYTES
    prefix, steps, tried = options.keys.prefix, diagram.mean_steps(), set()
    for thresholds, fields in encode(encoding, stem, diagram.splits, options.keys):
        choices = layouts(
            feature_count=1 + max((feature for feature, _ in fields.values()), default=0),
            flag_bits=int(thresholds.missing_right is None),
            operand_bits=max((operand for _, operand in fields.values()), default=0).bit_length(),
            leaf_bytes=1 + max(record[0] for record in records),
        )
        for layout in choices if packs else choices[-1:]:
            if (shape := (layout.size, min(layout.jump.width, 8))) in tried:
                continue
            tried.add(shape)
            words = {
                split: layout.without_jump(feature, split.missing_right, operand)
                for split, (feature, operand) in fields.items()
            }
            assembly = assemble(diagram, layout, words, records, copied)
            roots, distance = assembly.roots, BitField(8, 8 * assembly.distance_size)
            data = b"".join(piece.data for piece in assembly.pieces) + bytes(options.padding)
            describe = functools.partial(
                _describe, assembly.pieces, legend_of(diagram), options.padding
            )
            yield TableWalker(
                function=f"{prefix}__{stem}_walk",
                constants=f"{prefix}__{stem}".upper(),
                keys=options.keys,
                thresholds=thresholds,
                layout=layout,
                nodes=store(prefix, f"{stem}_nodes", np.frombuffer(data, np.uint8), None, describe),
                roots=store(prefix, f"{stem}_roots", roots) if len(roots) > 1 else None,
                long_jump=distance if assembly.has_long_jumps else None,
                distance_size=assembly.distance_size,
                enters_leaves=assembly.enters_leaves,
                steps=steps,
            )


def _describe(pieces: list[Piece], legend: Legend, padding: int) -> Iterator[tuple[int, str]]:
    """A line for each piece, which begins with its offset."""
    offset = 0
    for data, tree, target, skips in pieces:
        right = offset + len(data) + skips
        if target is None:
            text = f"go to {right}"
        elif target < 0:
            text = f"tree {tree}, {legend.leaf(tree, ~target)}"
        else:
            test = legend.diagram.nodes[target].test
            action = "take both branches"
            if isinstance(test, BinarySplit):
                action = f"if {legend.condition(test)}, go to {right}"
            text = f"tree {tree}, {legend.nodes(tree, target)}: {action}"
        yield len(data), f"{offset}: {text}"
        offset += len(data)
    if padding:
        yield padding, "only there to be read past"


def _takes_first_choice(diagram: Diagram, options: WalkerOptions) -> bool:
    return options.is_rare or len(diagram.nodes) > _MAX_COMPARED_NODES


def _flash(walker: TableWalker) -> int:
    """Bytes of tables and, roughly, of code."""
    code = _LOOP_BYTES + _FIELD_BYTES * walker.layout.cost
    code += _LONG_JUMP_BYTES if walker.long_jump else 0
    code += _RANKING_BYTES if walker.thresholds.ranking else 0
    return code + sum(array.size for array in tables_in(walker))


def _work(walker: TableWalker) -> float:
    """Instructions for a typical row, roughly."""
    per_node = _NODE_WORK + walker.layout.cost + walker.thresholds.cost(walker.keys)
    long_jumps = _LONG_JUMP_WORK / walker.layout.reach if walker.long_jump else 0
    work = sum(walker.steps) * (per_node + long_jumps) + _LEAF_WORK * len(walker.steps)
    if ranking := walker.thresholds.ranking:
        columns = ranking.buffer.length
        halvings = math.log2(1 + len(ranking.cuts.values) / columns)
        work += columns * (_COLUMN_WORK + _HALVING_WORK * halvings)
    return work
