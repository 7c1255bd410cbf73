"""What fitting and prediction both do to a column's cells."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treec.data.numbers import Array
from treec.data.text import normalized


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type))


def trimmed(cells: pa.Array) -> pa.Array:
    """Text without its padding; an empty cell becomes null."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def normalized_cells(cells: pa.Array) -> pa.Array:
    """`normalized` for each cell; an empty one becomes null."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return trimmed(cells)
    encoded = cells.dictionary_encode()
    texts = [normalized(text) or None for text in encoded.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(encoded.indices)


def without_missing_texts(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    """The cells, with null for those that the user says are missing. -999 is also -999.0."""
    if not missing:
        return cells
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    unpadded = pc.replace_substring_regex(texts, r"^(-?\d+)[.,]0+$", r"\1")
    named = pc.or_(pc.is_in(texts, pa.array(missing)), pc.is_in(unpadded, pa.array(missing)))
    return cells.take(pa.array(np.arange(len(cells)), mask=np.asarray(named)))


def booleans(cells: pa.Array) -> Array:
    """1 for a cell that spells true, 0 for false, and NaN for any other."""
    words = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    return np.asarray(pc.index_in(words, pa.array(["false", "true"])).cast(pa.float64()))


def describe_cells(cells: pa.Array, invalid: Array, row_numbers: Array) -> str:
    """The first few distinct odd cells, each with its row."""
    first: dict[str, int] = {}
    for position in np.flatnonzero(invalid)[:1000].tolist():
        first.setdefault(cells[position].as_py().strip()[:40], row_numbers[position])
    shown = [f"{text!r} (row {row:,})" for text, row in list(first.items())[:3]]
    rest = int(invalid.sum()) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def decoded(cells: pa.Array) -> pa.Array:
    """Categories as their values, and any text in Arrow's plain type for it."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.string()) if pa.types.is_large_string(cells.type) else cells
