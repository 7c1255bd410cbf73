"""What is known of RAM, word by word, and reading the flash."""

from collections.abc import Callable

from treec.costs.bound import values as v
from treec.costs.bound.values import Value
from treec.runtime.emulation.image import Segment


class Pieces(tuple[Value, ...]):
    """A word that was written in bytes or in halves, so that each keeps its own interval."""


Word = Value | Pieces
Words = dict[int, Word]  # by aligned address. Nothing is known of a word that is absent.
Join = Callable[[Value, Value, int], Value]


class Memory:
    """Loads and stores, on the `Words` of any state."""

    def __init__(self, flash: Segment, writable: list[range], word: int) -> None:
        self._flash, self._writable, self._word = flash, writable, word
        self.word_mask = v.mask_of(word)
        self._anything = v.anything(self.word_mask)
        self._flash_is_mapped = word > 1  # an AVR has an instruction of its own to read it

    def words_at(self, address: int, mask: int) -> range:
        """The addresses of the words that a value there overlaps."""
        return range(address & -self._word, address + v.size_of(mask), self._word)

    def load_flash(self, address: Value, mask: int) -> Value:
        if isinstance(address, int):
            start, size = address - self._flash.address, v.size_of(mask)
            if 0 <= start <= len(self._flash.data) - size:
                return int.from_bytes(self._flash.data[start : start + size], "little")
        return v.anything(mask)

    def load(self, words: Words, address: Value, mask: int) -> Value:
        if not isinstance(address, int) or self._is_flash(address):
            return self.load_flash(address, mask)
        size = self._piece_size(address, mask)
        pieces = [
            self._pieces(words.get(at & -self._word, self._anything), size)[at % self._word // size]
            for at in range(address, address + v.size_of(mask), size)
        ]
        return _joined_up(pieces, size)

    def store(self, words: Words, address: Value, mask: int, value: Value) -> bool:
        """Write a value. False, and no change, if it might land outside the program's RAM."""
        low, high = (address, address) if isinstance(address, int) else v.limits(address)
        end = high + v.size_of(mask)
        if not any(area.start <= low and end <= area.stop for area in self._writable):
            return False
        if low != high:
            for at in [at for at in words if low - self._word < at < end]:
                del words[at]
            return True
        size = self._piece_size(low, mask)
        for at, piece in zip(range(low, end, size), _cut_up(value, mask, size), strict=True):
            if size == self._word:
                words[at] = piece
            else:
                pieces = self._pieces(words.get(at & -self._word, self._anything), size)
                pieces[at % self._word // size] = piece
                words[at & -self._word] = Pieces(pieces)
        return True

    def merge(self, a: Words, b: Words, join: Join) -> Words:
        if a is b or a == b:
            return a
        pairs = ((at, word, b[at]) for at, word in a.items() if at in b)
        return {at: x if x == y else self._merge_words(x, y, join) for at, x, y in pairs}

    def _merge_words(self, a: Word, b: Word, join: Join) -> Word:
        count = max(len(word) if isinstance(word, Pieces) else 1 for word in (a, b))
        size = self._word // count
        pairs = zip(self._pieces(a, size), self._pieces(b, size), strict=True)
        pieces = [x if x == y else join(x, y, v.mask_of(size)) for x, y in pairs]
        return pieces[0] if count == 1 else Pieces(pieces)

    def _is_flash(self, address: int) -> bool:
        return self._flash_is_mapped and 0 <= address - self._flash.address < len(self._flash.data)

    def _piece_size(self, address: int, mask: int) -> int:
        size = min(v.size_of(mask), self._word)
        return 1 if address % size else size

    def _pieces(self, word: Word, size: int) -> list[Value]:
        if not isinstance(word, Pieces):
            return _cut_up(word, self.word_mask, size)
        if len(word) * size == self._word:
            return list(word)
        return _cut_up(_joined_up(list(word), self._word // len(word)), self.word_mask, size)


def _cut_up(value: Value, mask: int, size: int) -> list[Value]:
    """A value as pieces of `size` bytes, the lowest first."""
    if mask == (piece_mask := v.mask_of(size)):
        return [value]
    shifted = (v.SHIFT_RIGHT(value, bits, mask) for bits in range(0, mask.bit_length(), 8 * size))
    return [v.RESIZE(piece, piece_mask, mask) for piece in shifted]


def _joined_up(pieces: list[Value], size: int) -> Value:
    if len(pieces) == 1:
        return pieces[0]
    mask, piece_mask = v.mask_of(size * len(pieces)), v.mask_of(size)
    value: Value = 0
    for piece in reversed(pieces):
        value = v.OR(v.SHIFT_LEFT(value, 8 * size, mask), v.RESIZE(piece, mask, piece_mask), mask)
    return value
