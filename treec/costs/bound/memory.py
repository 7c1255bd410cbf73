"""What is known of RAM, word by word, and reading the flash."""

from treec.costs.bound import values as v
from treec.costs.bound.values import Value
from treec.runtime.emulation.image import Segment

Words = dict[int, Value]  # by aligned address. Nothing is known of a word that is absent.


class Memory:
    """Loads and stores, on the `Words` of any state."""

    def __init__(self, flash: Segment, writable: list[range], word: int) -> None:
        self._flash, self._writable, self._word = flash, writable, word
        self.word_mask = (1 << 8 * word) - 1
        self._anything = v.anything(self.word_mask)
        self._flash_is_mapped = word > 1  # an AVR has an instruction of its own to read it

    def words_at(self, address: int, mask: int) -> range:
        """The addresses of the words that a value there overlaps."""
        return range(address & -self._word, address + mask.bit_length() // 8, self._word)

    def is_flash(self, address: int) -> bool:
        return self._flash_is_mapped and 0 <= address - self._flash.address < len(self._flash.data)

    def load_flash(self, address: Value, mask: int) -> Value:
        if isinstance(address, int):
            start, size = address - self._flash.address, mask.bit_length() // 8
            if 0 <= start <= len(self._flash.data) - size:
                return int.from_bytes(self._flash.data[start : start + size], "little")
        return v.anything(mask)

    def load(self, words: Words, address: Value, mask: int) -> Value:
        if not isinstance(address, int) or self.is_flash(address):
            return self.load_flash(address, mask)
        if mask == self.word_mask and not address % self._word:
            return words.get(address, self._anything)
        result: Value = 0
        for at in self.words_at(address, mask):
            part = _moved(words.get(at, self._anything), self.word_mask, at - address, mask)
            result = v.OR(result, part, mask)
        return result

    def store(self, words: Words, address: Value, mask: int, value: Value) -> bool:
        """Write a value. False, and no change, if it might land outside the program's RAM."""
        low, high = (address, address) if isinstance(address, int) else v.limits(address)
        end = high + mask.bit_length() // 8
        if not any(area.start <= low and end <= area.stop for area in self._writable):
            return False
        if low != high:
            for at in [at for at in words if low - self._word < at < end]:
                del words[at]
            return True
        for at in self.words_at(low, mask):
            new = value
            if at != low or mask != self.word_mask:
                written = _moved(mask, mask, low - at, self.word_mask)
                others = v.XOR(written, self.word_mask, self.word_mask)
                kept = v.AND(words.get(at, self._anything), others, self.word_mask)
                new = v.OR(kept, _moved(value, mask, low - at, self.word_mask), self.word_mask)
            if new == self._anything:
                words.pop(at, None)
            else:
                words[at] = new
        return True


def _moved(value: Value, mask: int, distance: int, new_mask: int) -> Value:
    """The value, moved up by some bytes, in a word of another size."""
    if distance < 0:
        return v.RESIZE(v.SHIFT_RIGHT(value, -8 * distance, mask), new_mask, mask)
    return v.SHIFT_LEFT(v.RESIZE(value, new_mask, mask), 8 * distance, new_mask)
