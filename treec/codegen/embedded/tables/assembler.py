"""A diagram as a run of bytes. A node's left way follows it, and its right way is a jump forward.

The bytes are written from the last to the first, so whatever is already written lies ahead and
can be jumped to. That is how equal leaves and subtrees come to be stored once.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from treec.codegen.embedded.tables.layout import LONG_JUMP, Layout
from treec.lowering.diagram import Diagram, Fork, Split

TRACKED_LEAVES = 64  # codes below this are the common ones, worth looking out for


class Assembly(NamedTuple):
    data: bytes
    roots: list[int]
    offset_size: int  # bytes in a long jump's or a fork's distance
    has_long_jumps: bool
    enters_leaves: bool  # whether a walk can start at a leaf, or a long jump lead to one


def assemble(
    diagram: Diagram,
    layout: Layout,
    words: Mapping[Split, int],
    tokens: Sequence[bytes],
    copy_up_to: int,
) -> Assembly:
    """`words` are nodes without their jumps. Fork f has the token `~f`, from the end.

    What is needed twice is written twice if it has no more than `copy_up_to` bytes.
    """
    tokens = [bytes([token[0] + layout.limit]) + token[1:] for token in tokens]
    offset_size = 2 if len(diagram.nodes) * layout.size < 1 << 16 else 3
    while True:
        try:
            return _Assembler(diagram, layout, words, tokens, copy_up_to, offset_size).run()
        except OverflowError:
            offset_size += 1


class _Assembler:
    """A place is a distance from the end."""

    def __init__(
        self,
        diagram: Diagram,
        layout: Layout,
        words: Mapping[Split, int],
        tokens: Sequence[bytes],
        copy_up_to: int,
        offset_size: int,
    ) -> None:
        self._diagram, self._layout, self._words, self._tokens = diagram, layout, words, tokens
        self._offset_size, self._copy_up_to = offset_size, max(copy_up_to, 1 + offset_size)
        self._pieces: list[bytes] = []
        self._front, self._jumped_to = 0, set[int]()
        self._home: dict[int, int] = {}
        self._nearest: dict[int, int] = {}  # its home, or a long jump to that
        self._sizes = {~code: len(token) for code, token in enumerate(tokens)}  # likely ones
        self._leaves = {~code: 1 << code for code in range(TRACKED_LEAVES)}  # below it, as bits
        for number, (_, left, right) in enumerate(diagram.nodes):
            own_right = 0 if self._holds(left, right) else self._sizes[right]
            self._sizes[number] = min(layout.size + self._sizes[left] + own_right, 1 << 30)
            self._leaves[number] = self._leaves.get(left, 0) | self._leaves.get(right, 0)

    def run(self) -> Assembly:
        for root in reversed(self._diagram.roots):
            pending = [] if root in self._home else [self._write(root)]
            while pending:
                if (needed := next(pending[-1], None)) is None:
                    pending.pop()
                else:
                    pending.append(self._write(needed))
        roots = [self._front - self._home[root] for root in self._diagram.roots]
        data = b"".join(reversed(self._pieces))
        has_forks = any(isinstance(node.test, Fork) for node in self._diagram.nodes)
        enters_leaves = has_forks or min([*self._jumped_to, *self._diagram.roots]) < 0
        return Assembly(data, roots, self._offset_size, bool(self._jumped_to), enters_leaves)

    def _write(self, target: int) -> Iterator[int]:
        """Make the front lead to `target`. It yields what must be written first."""
        if self._nearest.get(target) == self._front:
            return
        if self._is_shared(target):
            self._long_jump(target)
            return
        if target < 0:
            self._put(self._tokens[~target])
        else:
            test, left, right = self._diagram.nodes[target]
            write = self._write_fork if isinstance(test, Fork) else self._write_split
            yield from write(test, left, right)  # type: ignore[arg-type]
        self._home[target] = self._nearest[target] = self._front

    def _write_split(self, split: Split, left: int, right: int) -> Iterator[int]:
        layout, is_shared = self._layout, self._is_shared(left)
        between = 1 + self._offset_size if is_shared else self._sizes[left]
        comes_anyway = not is_shared and self._holds(left, right)
        if between <= layout.reach < between + self._distance(right) and not comes_anyway:
            yield right
        yield left
        if self._distance(right) > layout.reach:
            yield right
            self._long_jump(left)
        word = self._words[split] | layout.place(layout.jump, self._distance(right))
        self._put(word.to_bytes(layout.size))

    def _write_fork(self, fork: Fork, left: int, right: int) -> Iterator[int]:
        yield from (way for way in (right, left) if way not in self._home)
        self._put(self._tokens[~fork.number] + self._offset(left) + self._offset(right))

    def _holds(self, subtree: int, leaf: int) -> bool:
        return leaf < 0 and bool(self._leaves.get(subtree, 0) & self._leaves.get(leaf, 0))

    def _is_shared(self, target: int) -> bool:
        """A leaf is copied: a long jump that may lead to one costs every walk a test."""
        return target >= 0 and target in self._home and self._sizes[target] > self._copy_up_to

    def _distance(self, target: int) -> int:
        return self._front - self._nearest.get(target, -self._layout.reach - 1)

    def _offset(self, target: int) -> bytes:
        return (self._front - self._home[target]).to_bytes(self._offset_size)

    def _long_jump(self, target: int) -> None:
        self._put(bytes([LONG_JUMP]) + self._offset(target))
        self._nearest[target] = self._front
        self._jumped_to.add(target)

    def _put(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self._front += len(piece)
