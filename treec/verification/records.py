"""Giving the same records to the ES module of a WebAssembly package and to Python's reader."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from treec.codegen.sources import Sources
from treec.inputs import RowEncoder
from treec.ir import Array, Input
from treec.reference.text import cell_text
from treec.runtime.wasm import encode_in_node
from treec.verification.result import Comparison, Difference

_NUMBERS = (None, 0, 1, -7, 0.1, 1e-5, 123456.789, 2**24 + 1, True, "2.5", " -1e3 ")


def check_records(sources: Sources, texts: Sequence[Sequence[bytes]]) -> Comparison:
    """Compare the rows for records of labels, numbers, gaps and each input's `texts`."""
    model = sources.model
    columns = [_cells(column, own) for column, own in zip(model.inputs, texts, strict=True)]
    names = [column.name for column in model.inputs]
    records = [
        {name: cells[row % len(cells)] for name, cells in zip(names, columns, strict=True)}
        for row in range(max(map(len, columns)))
    ]
    comparison = Comparison("JavaScript, from records", kinds=["values"], rows=len(records))
    actual = sources.stands_for(encode_in_node(sources, records))
    expected = sources.stands_for(sources.interface.as_inputs(RowEncoder(model).rows(records)))
    wrong = np.flatnonzero(~np.isclose(actual, expected, 0, 0, equal_nan=True).all(axis=1))
    comparison.differing_rows = len(wrong)
    if len(wrong):
        values = (rows[wrong[0]].tolist() for rows in (actual, expected))
        comparison.difference = Difference(f"the record {records[wrong[0]]}", {}, "values", *values)
    return comparison


def _cells(column: Input, texts: Sequence[bytes]) -> list[Any]:
    if not (column.categories or column.encoder):
        return [*_NUMBERS, *column.known_numbers, *(column.missing_texts if column.trimmed else ())]
    labels = [*column.categories, *column.codes, *column.missing_texts]
    padded = [f" {cell_text(label)}\xa0" for label in labels]
    in_json = [label for label in labels if not isinstance(label, float) or math.isfinite(label)]
    return [*in_json, *padded, *_NUMBERS, *(text.decode() for text in texts)]


def encode_texts_in_node(sources: Sources, column: Input, texts: Sequence[bytes]) -> Array:
    """A row for each text, from a record that holds it in this column, and gaps in the others."""
    blank = dict.fromkeys(other.name for other in sources.model.inputs)
    return encode_in_node(sources, [blank | {column.name: text.decode()} for text in texts])
