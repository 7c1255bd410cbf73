"""A walker: a diagram's bytes and the loop that follows them, in the encoding that suits best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.storage import Stored, store, tables_in
from treec.codegen.embedded.tables.assembler import Assembly, assemble
from treec.codegen.embedded.tables.layout import Field, Layout, layouts
from treec.codegen.embedded.tables.thresholds import Comparison, encode
from treec.lowering.diagram import Diagram, without_sets

MAX_COMPARED_NODES = 20_000  # a larger diagram is encoded one way only, to save time
MAX_EDGES_PER_NODE = 4  # on average; beyond it, searching each set's edges cannot compete
COPIED_BYTES = 16  # where a long jump is not worth its time, or its code
FEW_NODES = 100
# A choice scores `log(flash) + weight * log(instructions)`.
SPEED_WEIGHTS = {"size": 0.12, "speed": 4.0}


@dataclass(frozen=True)
class Walker:
    stem: str
    comparison: Comparison
    layout: Layout
    nodes: Stored
    roots: Stored | None  # None for one tree, which starts at 0
    long_jump: Field | None  # its distance
    offset_size: int
    enters_leaves: bool
    steps: list[float]  # per tree: tests for a usual row

    def fork_ways(self, token: Field) -> list[Field]:
        """The distances to the left and the right, which follow a fork's token."""
        width = 8 * self.offset_size
        return [Field(token.width, width), Field(token.width + width, width)]

    @property
    def size(self) -> int:
        """Bytes of flash, with a guess at the code's."""
        code = 3 * self.layout.cost + 20 * bool(self.long_jump) + 90 * bool(self.comparison.ranking)
        return code + 60 + sum(stored.size for stored in tables_in(self))


@dataclass(frozen=True)
class Wishes:
    keys: Keys
    goal: str
    encoding: str | None
    is_brief: bool = False  # for a walker that is seldom linked: take the first fair choice


def plan_walker(stem: str, diagram: Diagram, tokens: Sequence[bytes], wishes: Wishes) -> Walker:
    """`tokens` are the leaves' bytes, as for `assemble`."""
    weight, leaf_work = SPEED_WEIGHTS[wishes.goal], 15 * len(diagram.roots)
    return min(
        (
            walker
            for encoding in _encodings(diagram, wishes)
            for walker in _walkers(stem, diagram, tokens, wishes, encoding)
        ),
        key=lambda w: math.log(w.size) + weight * math.log(_work(w, wishes.keys) + leaf_work),
    )


def _encodings(diagram: Diagram, wishes: Wishes) -> Sequence[str]:
    splits = diagram.splits
    if not splits:
        return ["inline"]
    if wishes.encoding:
        return [wishes.encoding]
    if sum(len(split.edges) for split in splits) > MAX_EDGES_PER_NODE * len(diagram.nodes):
        return ["ranks"]
    if _is_hurried(diagram, wishes):
        return ["ranks" if len(diagram.roots) > 1 and wishes.keys.bits > 8 else "inline"]
    return ["inline", "shared", "ranks"] if wishes.keys.bits > 8 else ["inline", "ranks"]


def _walkers(
    stem: str, diagram: Diagram, tokens: Sequence[bytes], wishes: Wishes, encoding: str
) -> Iterator[Walker]:
    if encoding != "ranks":
        diagram = without_sets(diagram)
    packs = wishes.goal == "size" and not _is_hurried(diagram, wishes)
    copied = 0 if wishes.goal == "size" and len(diagram.nodes) > FEW_NODES else COPIED_BYTES
    steps, sizes = diagram.mean_steps(), set()
    for comparison, fields in encode(encoding, stem, diagram.splits, wishes.keys):
        choices = layouts(
            feature_count=1 + max((feature for feature, _ in fields.values()), default=0),
            flag_bits=int(comparison.missing_right is None),
            operand_bits=max((operand for _, operand in fields.values()), default=0).bit_length(),
            heads=1 + max(token[0] for token in tokens),
        )
        for layout in choices if packs else choices[-1:]:
            if (layout.size, min(layout.jump.width, 8)) in sizes:
                continue
            sizes.add((layout.size, min(layout.jump.width, 8)))
            words = {
                split: layout.without_jump(feature, split.missing_right, operand)
                for split, (feature, operand) in fields.items()
            }
            assembly = assemble(diagram, layout, words, tokens, copied)
            yield _walker(stem, comparison, layout, assembly, steps)


def _walker(
    stem: str, comparison: Comparison, layout: Layout, assembly: Assembly, steps: list[float]
) -> Walker:
    return Walker(
        stem=stem,
        comparison=comparison,
        layout=layout,
        nodes=store(f"{stem}_nodes", np.frombuffer(assembly.data, np.uint8)),
        roots=store(f"{stem}_roots", assembly.roots) if len(assembly.roots) > 1 else None,
        long_jump=Field(8, 8 * assembly.offset_size) if assembly.has_long_jumps else None,
        offset_size=assembly.offset_size,
        enters_leaves=assembly.enters_leaves,
        steps=steps,
    )


def _is_hurried(diagram: Diagram, wishes: Wishes) -> bool:
    return wishes.is_brief or len(diagram.nodes) > MAX_COMPARED_NODES


def _work(walker: Walker, keys: Keys) -> float:
    """Instructions for a usual row, roughly."""
    comparison, layout = walker.comparison, walker.layout
    per_step = 6 + layout.cost + 40 / layout.reach * bool(walker.long_jump)
    if ranking := comparison.ranking:
        halvings = math.log2(1 + len(ranking.cuts.values) / ranking.lane_count)
        per_step += 2 * bool(ranking.masks)
        return sum(walker.steps) * per_step + ranking.lane_count * (14 + 9 * halvings)
    per_step += 3 * keys.takes_missing + 3 * comparison.flips + bool(comparison.base)
    return sum(walker.steps) * (per_step + 2 * bool(comparison.cuts))
