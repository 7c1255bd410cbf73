"""A diagram as a run of bytes. A node's left child follows it, and its right is a jump forward.

The bytes are written from the last to the first, so whatever is already written lies ahead and
can be jumped to. That is how equal leaves and subtrees come to be stored once.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from treec.codegen.embedded.walker.layout import LONG_JUMP, NodeLayout
from treec.lowering.diagram import BinarySplit, Diagram, Fork

TRACKED_LEAVES = 64  # codes below this are the common ones: each subtree notes which it holds


class Piece(NamedTuple):
    """A node, a leaf's record or a long jump, as it was written for one tree."""

    data: bytes
    tree: int
    target: int | None  # None for a long jump
    skips: int = 0  # bytes that a jump passes over


class Assembly(NamedTuple):
    """The bytes of all trees, and what their walker must be ready for."""

    pieces: list[Piece]
    roots: list[int]
    distance_size: int  # bytes in a long jump's or a fork's distance
    has_long_jumps: bool
    enters_leaves: bool  # whether a walk can start at a leaf, or a long jump lead to one


def assemble(
    diagram: Diagram,
    layout: NodeLayout,
    words: Mapping[BinarySplit, int],
    records: Sequence[bytes],
    copy_up_to: int,
) -> Assembly:
    """`words` are nodes without their jumps. Fork f has the record `records[~f]`.

    A subtree that is needed twice is written twice if it has no more than `copy_up_to` bytes.
    """
    records = [bytes([record[0] + layout.limit]) + record[1:] for record in records]
    distance_size = 2 if len(diagram.nodes) * layout.size < 1 << 16 else 3
    while True:
        try:
            return _Assembler(diagram, layout, words, records, copy_up_to, distance_size).run()
        except OverflowError:
            distance_size += 1


class _Assembler:
    """An address is a distance from the end. A target is a node, or `~code` for a leaf."""

    def __init__(
        self,
        diagram: Diagram,
        layout: NodeLayout,
        words: Mapping[BinarySplit, int],
        records: Sequence[bytes],
        copy_up_to: int,
        distance_size: int,
    ) -> None:
        self._diagram, self._layout, self._words, self._records = diagram, layout, words, records
        self._distance_size, self._copy_up_to = distance_size, max(copy_up_to, 1 + distance_size)
        self._pieces: list[Piece] = []
        self._tree = 0
        self._front, self._jumped_to = 0, set[int]()
        self._home: dict[int, int] = {}  # where each target was last written
        self._nearest: dict[int, int] = {}  # its home, or a long jump to that
        # For each target: its likely size in bytes, and a bit for each tracked leaf below it.
        self._sizes = {~code: len(record) for code, record in enumerate(records)}
        self._leaves = {~code: 1 << code for code in range(TRACKED_LEAVES)}
        for number, (_, left, right) in enumerate(diagram.nodes):
            own_right = 0 if self._holds(left, right) else self._sizes[right]
            self._sizes[number] = min(layout.size + self._sizes[left] + own_right, 1 << 30)
            self._leaves[number] = self._leaves.get(left, 0) | self._leaves.get(right, 0)

    def run(self) -> Assembly:
        for tree, root in reversed(list(enumerate(self._diagram.roots))):
            self._tree = tree
            pending = [] if root in self._home else [self._write(root)]
            while pending:
                if (needed := next(pending[-1], None)) is None:
                    pending.pop()
                else:
                    pending.append(self._write(needed))
        roots = [self._front - self._home[root] for root in self._diagram.roots]
        pieces = self._pieces[::-1]
        has_forks = any(isinstance(node.test, Fork) for node in self._diagram.nodes)
        enters_leaves = has_forks or min([*self._jumped_to, *self._diagram.roots]) < 0
        return Assembly(pieces, roots, self._distance_size, bool(self._jumped_to), enters_leaves)

    def _write(self, target: int) -> Iterator[int]:
        """Make the front lead to `target`. It yields the targets to write before that."""
        if self._nearest.get(target) == self._front:
            return
        if self._is_shared(target):
            self._long_jump(target)
            return
        if target < 0:
            self._put(self._records[~target], target)
        else:
            test, left, right = self._diagram.nodes[target]
            if isinstance(test, Fork):
                yield from self._write_fork(target, test, left, right)
            else:
                yield from self._write_split(target, test, left, right)
        self._home[target] = self._nearest[target] = self._front

    def _write_split(self, node: int, split: BinarySplit, left: int, right: int) -> Iterator[int]:
        layout, is_shared = self._layout, self._is_shared(left)
        between = 1 + self._distance_size if is_shared else self._sizes[left]
        comes_anyway = not is_shared and self._holds(left, right)
        # Write the right child again if a jump can reach a new copy, but not the last one.
        if between <= layout.reach < between + self._distance(right) and not comes_anyway:
            yield right
        yield left
        if self._distance(right) > layout.reach:
            yield right
            self._long_jump(left)
        word = self._words[split] | layout.pack(layout.jump, self._distance(right))
        self._put(word.to_bytes(layout.size), node, self._distance(right))

    def _write_fork(self, node: int, fork: Fork, left: int, right: int) -> Iterator[int]:
        yield from (child for child in (right, left) if child not in self._home)
        distances = self._distance_bytes(left) + self._distance_bytes(right)
        self._put(self._records[~fork.number] + distances, node)

    def _holds(self, subtree: int, leaf: int) -> bool:
        return leaf < 0 and bool(self._leaves.get(subtree, 0) & self._leaves.get(leaf, 0))

    def _is_shared(self, target: int) -> bool:
        """A leaf is always copied: if a long jump could lead to one, each would need a test."""
        return target >= 0 and target in self._home and self._sizes[target] > self._copy_up_to

    def _distance(self, target: int) -> int:
        return self._front - self._nearest.get(target, -self._layout.reach - 1)

    def _distance_bytes(self, target: int) -> bytes:
        return (self._front - self._home[target]).to_bytes(self._distance_size)

    def _long_jump(self, target: int) -> None:
        skips = self._front - self._home[target]
        self._put(bytes([LONG_JUMP]) + self._distance_bytes(target), None, skips)
        self._nearest[target] = self._front
        self._jumped_to.add(target)

    def _put(self, data: bytes, target: int | None, skips: int = 0) -> None:
        self._pieces.append(Piece(data, self._tree, target, skips))
        self._front += len(data)
