"""CatBoost's hash of a category's text: the low 32 bits of the first version of CityHash64."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from treec.ir import Array

_MASK = (1 << 64) - 1
# CityHash's own constants. The rotations below are from the same algorithm.
_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_MIXER = 0x9DDFEA08EB382D69
_STAND_IN_TAIL = b"category"  # the last eight bytes of every text from `text_with_hash`
_TRIALS = 4096  # candidates that it tries at once


def hash_slots(texts: Iterable[str]) -> Array:
    """The two slots of each text. Each distinct text is hashed once."""
    indices: dict[str, int] = {}
    order = [indices.setdefault(text, len(indices)) for text in texts]
    hashes = [text_hash(text.encode(errors="surrogateescape")) for text in indices]
    return split_halves(np.array(hashes, np.int64))[np.array(order, np.intp)]


def split_halves(hashes: Array) -> Array:
    """The high and the low 16 bits of each hash, side by side."""
    return np.stack([hashes >> 16 & 0xFFFF, hashes & 0xFFFF], axis=-1).astype(np.float64)


def join_halves(high: Array, low: Array) -> Array:
    """Hashes as CatBoost holds them: signed."""
    return (high.astype(np.uint32) << 16 | low.astype(np.uint32)).view(np.int32)


@functools.lru_cache(1 << 12)  # a server meets the same categories in every call
def text_hash(text: bytes) -> int:
    if len(text) <= 16:
        whole = _hash_short(text)
    elif len(text) <= 32:
        whole = _hash_medium(text)
    else:
        whole = _hash_two_blocks(text) if len(text) <= 64 else _hash_long(text)
    return whole & 0xFFFFFFFF


@functools.lru_cache(1 << 16)
def text_with_hash(wanted: int) -> bytes:
    """Some printable text with this hash: a stand-in for a category whose name is not known.

    The hash of 16 bytes is a bijection of the first eight, so it can be run backwards, from each
    of the 64-bit hashes that end as wanted.
    """
    tail = int.from_bytes(_STAND_IN_TAIL, "little")
    second, unmixer = np.uint64(_rotate(tail + 16, 16)), np.uint64(pow(_MIXER, -1, 1 << 64))
    wholes = np.arange(_TRIALS, dtype=np.uint64) << 32 | wanted & 0xFFFFFFFF
    while True:
        heads = wholes ^ np.uint64(tail)
        heads = _fold(_fold(heads * unmixer) * unmixer ^ second) * unmixer ^ second
        for head in heads[heads & 0x8080808080808080 == 0].tolist():  # those in ASCII
            if (text := head.to_bytes(8, "little") + _STAND_IN_TAIL).decode().isprintable():
                return bytes(text)
        wholes += _TRIALS << 32


def _word(text: bytes, start: int, size: int = 8) -> int:
    """The little-endian number at `start`, which counts from the end if negative."""
    return int.from_bytes(text[start : start + size or None], "little")


def _rotate(word: int, right: int) -> int:
    word &= _MASK
    return (word >> right | word << (64 - right)) & _MASK


def _fold(word: Any) -> Any:
    word = word & _MASK
    return word ^ word >> 47


def _mix(first: int, second: int) -> int:
    return _fold((second ^ _fold((first ^ second) * _MIXER)) * _MIXER) * _MIXER & _MASK


def _hash_short(text: bytes) -> int:
    size = len(text)
    if size > 8:
        tail = _word(text, -8)
        return _mix(_word(text, 0), _rotate(tail + size, size)) ^ tail
    if size >= 4:
        return _mix(size + 8 * _word(text, 0, 4), _word(text, -4, 4))
    if size == 0:
        return _K2
    return _fold((text[0] + 256 * text[size // 2]) * _K2 ^ (size + 4 * text[-1]) * _K3) * _K2


def _hash_medium(text: bytes) -> int:
    head, second, tail = _word(text, 0) * _K1, _word(text, 8), _word(text, -8) * _K2
    return _mix(
        _rotate(head - second, 43) + _rotate(tail, 30) + _word(text, -16) * _K0,
        head + _rotate(second ^ _K3, 20) - tail + len(text),
    )


def _hash_two_blocks(text: bytes) -> int:
    def lane(total: int, start: int, last: int) -> tuple[int, int]:
        spread = _rotate(total + last, 52) + _rotate(total, 37)
        total += _word(text, start)
        spread += _rotate(total, 7)
        total += _word(text, start + 8)
        return total + last, spread + _rotate(total, 31)

    front = lane(_word(text, 0) + (len(text) + _word(text, -16)) * _K0, 8, _word(text, 24))
    back = lane(_word(text, 16) + _word(text, -32), -24, _word(text, -8))
    joined = _fold((front[0] + back[1]) * _K2 + (back[0] + front[1]) * _K0)
    return _fold(joined * _K0 + front[1]) * _K2


def _hash_long(text: bytes) -> int:
    def lane(start: int, total: int, spread: int) -> tuple[int, int]:
        first, last = total + _word(text, start), _word(text, start + 24)
        total = first + _word(text, start + 8) + _word(text, start + 16)
        return total + last, _rotate(spread + first + last, 21) + _rotate(total, 44) + first

    size = len(text)
    y = _word(text, -16) ^ _K1
    front, back = lane(-64, size, y), lane(-32, size * _K1, _K0)
    z = (_word(text, -56) ^ _K0) + _fold(front[1]) * _K1
    x, y = _rotate(z + _word(text, 0), 39) * _K1, _rotate(y, 33) * _K1
    for start in range(0, size - 64, 64):
        x = _rotate(x + y + front[0] + _word(text, start + 16), 37) * _K1 ^ back[1]
        y = _rotate(y + front[1] + _word(text, start + 48), 42) * _K1 ^ front[0]
        z = _rotate(z ^ back[0], 33)
        front, back = lane(start, front[1] * _K1, x + back[0]), lane(start + 32, z + back[1], y)
        x, z = z, x
    return _mix(_mix(front[0], back[0]) + _fold(y) * _K1 + z, _mix(front[1], back[1]) + x)
