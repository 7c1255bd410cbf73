"""What a source library offers to verification."""

from typing import Any, Protocol

from treec.ir import Array
from treec.reference import Answers


class LibraryAdapter(Protocol):
    """A model's own library, asked about a user's table or about encoded rows."""

    name: str  # library and version
    exact: bool  # whether raw scores must agree bit for bit

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        """The library's answers for a table as it stands. It raises whatever the library does."""

    def accepts(self, rows: Array) -> Array:
        """Which rows the library has an answer for."""

    def answer(self, rows: Array) -> Answers:
        """None for what the library does not give. Classes are numbers."""
