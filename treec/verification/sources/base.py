"""What a source library offers to verification."""

from typing import Protocol

from treec.ir import Array
from treec.reference import Answers


class Source(Protocol):
    """A model's own library, asked about encoded rows."""

    name: str  # library and version
    exact: bool  # whether raw scores must agree bit for bit

    def accepts(self, rows: Array) -> Array:
        """Which rows the library has an answer for."""

    def answer(self, rows: Array) -> Answers:
        """None for what the library does not give. Classes are numbers."""
