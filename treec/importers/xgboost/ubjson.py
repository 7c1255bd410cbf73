"""A reader for UBJSON, the binary JSON in which XGBoost saves models."""

import struct
from typing import Any

import numpy as np

_NUMBER_CODES = {"i": "b", "U": "B", "I": "h", "l": "i", "L": "q", "d": "f", "D": "d"}
_NUMBERS = {ord(marker): struct.Struct(f">{code}") for marker, code in _NUMBER_CODES.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_STRING, _ARRAY, _ARRAY_END, _OBJECT, _OBJECT_END, _TYPE, _COUNT = b"S[]{}$#"
_MAX_DEPTH = 32


def loads(data: bytes) -> Any:
    """The document, with numpy arrays for typed arrays. Raises ValueError if it is misshapen."""
    try:
        return _Decoder(data).value(0)
    except (IndexError, struct.error):
        raise ValueError("it ends too soon") from None


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def value(self, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        marker = self._data[self._at]
        if marker in _NUMBERS:
            return self._number()
        self._at += 1
        if marker == _ARRAY:
            return self._array(depth + 1)
        if marker == _OBJECT:
            return self._object(depth + 1)
        if marker == _STRING:
            return self._text()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        raise ValueError(f"unknown marker at byte {self._at - 1}")

    def _skip(self, marker: int) -> bool:
        found = self._data[self._at] == marker
        self._at += found
        return found

    def _format(self) -> struct.Struct:
        number = _NUMBERS.get(self._data[self._at])
        if number is None:
            raise ValueError(f"no number at byte {self._at}")
        self._at += 1
        return number

    def _number(self) -> Any:
        number = self._format()
        self._at += number.size
        return number.unpack_from(self._data, self._at - number.size)[0]

    def _length(self, item_size: int = 1) -> int:
        length = self._number()
        if not isinstance(length, int) or not 0 <= length * item_size <= len(self._data) - self._at:
            raise ValueError("it ends too soon")
        return length

    def _text(self) -> str:
        length = self._length()
        self._at += length
        return self._data[self._at - length : self._at].decode()

    def _array(self, depth: int) -> Any:
        if self._skip(_TYPE):
            number = self._format()
            self._skip(_COUNT)
            count = self._length(number.size)
            self._at += count * number.size
            return np.frombuffer(self._data, number.format, count, self._at - count * number.size)
        if self._skip(_COUNT):
            return [self.value(depth) for _ in range(self._length())]
        items = []
        while not self._skip(_ARRAY_END):
            items.append(self.value(depth))
        return items

    def _object(self, depth: int) -> dict[str, Any]:
        if self._skip(_COUNT):
            return {self._text(): self.value(depth) for _ in range(self._length())}
        members = {}
        while not self._skip(_OBJECT_END):
            key = self._text()
            members[key] = self.value(depth)
        return members
