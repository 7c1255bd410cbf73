"""Giving the same texts to the C's encoding functions and to the reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treec.codegen.sources import Sources
from treec.inputs import RowEncoder
from treec.inputs.columns import Dictionary
from treec.inputs.labels import LabelMatcher
from treec.ir import Array, Input, Model
from treec.ir.text import TextGroups
from treec.reference.text import cell_text, encode_text
from treec.runtime.emulation import Entry, build_firmware, run
from treec.runtime.host import encode_on_host
from treec.verification.libraries.shapes import column_cells
from treec.verification.records import check_records, encode_texts_in_node
from treec.verification.result import Comparison, Difference

MOST_TEXTS, MOST_TEXTS_ON_CHIP = 20_000, 40
LONGEST_ON_CHIP = 127  # bytes
_AWKWARD = (" ", ",;", "never seen", "NAÏVE Œuf; 日本語 \U0001f600", "x" * 300, "word " * 40)


def check_texts(model: Model, sources: Sources, X: Any = None) -> list[Comparison]:
    """One comparison for all the string columns, on texts built from the model and those in X."""
    if sources.options.target.is_wasm:  # the ES module reads every cell, and calls the C for some
        texts_by_input = ([*_witnesses(c), *_free_texts(model, c, X)] for c in model.inputs)
        return [check_records(sources, [_sample(own, sources) for own in texts_by_input])]
    comparison = Comparison("C, from text", kinds=["values"])
    for number, encoder in enumerate(sources.interface.encoders):
        given = _free_texts(model, encoder.input, X)
        texts = _sample([*_witnesses(encoder.input), *given], sources)
        expected = _expected(encoder.input, texts)
        actual = _run(sources, number, texts)[:, encoder.first_slot :][:, : expected.shape[1]]
        wrong = np.flatnonzero((actual != expected).any(1))
        comparison.rows += len(texts)
        comparison.differing_rows += len(wrong)
        if len(wrong) and not comparison.difference:
            origin = f"the text {cell_text(texts[wrong[0]])[:200]!r} for {encoder.subject}"
            values = (table[wrong[0]].astype(float).tolist() for table in (actual, expected))
            comparison.difference = Difference(origin, {}, "values", *values)
    return [comparison] if comparison.rows else []


def with_texts_from_c(model: Model, sources: Sources, table: Any, rows: Array) -> Array:
    """The rows, with each text cell encoded by the C's own function, as a caller's would be.

    Other cells, and texts past the limits on their count and length, stay as they are in `rows`.
    """
    rows = rows.copy()
    for number, encoder in enumerate(sources.interface.encoders):
        column = encoder.input
        cells = enumerate(_cells(model, column, table))
        by_row = {row: cell for row, cell in cells if isinstance(cell, str)}
        if texts := _sample(list(by_row.values()), sources):
            slots = slice(encoder.first_slot, encoder.first_slot + column.slot_count)
            encoded = dict(zip(texts, _run(sources, number, texts)[:, slots], strict=True))
            for row, text in by_row.items():
                rows[row, slots] = encoded.get(text.encode(errors="replace"), rows[row, slots])
    return rows


def _witnesses(column: Input) -> list[str]:
    """Each label or known variant, and texts that are nearly it."""
    if isinstance(encoder := column.encoder, TextGroups):
        known = [*encoder.spellings, *encoder.expansions]
    else:
        known = [label for label in column.categories if isinstance(label, str)]
    texts = [*_AWKWARD, *known]
    for text, other in zip(known, reversed(known), strict=True):
        texts += [text.upper(), text[:-1], f"{text}s", f"{text} {other}", f"{text}, {other}"]
    if encoder:
        return texts
    # Only the reference reads "1.0" as 1, and an empty text may be missing to the C.
    code = LabelMatcher.of_input(column)
    return [text for text in texts if text in known or (text and code(text) == code(_AWKWARD[2]))]


def _free_texts(model: Model, column: Input, X: Any) -> list[str]:
    if X is None or not column.encoder or _holds_slots(X):
        return []
    reader = RowEncoder(model)
    table = reader.table(X)
    [cells] = table.columns([reader.positions(table)[model.inputs.index(column)]])
    return list(map(cell_text, cells.values if isinstance(cells, Dictionary) else np.unique(cells)))


def _holds_slots(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "biuf"


def _cells(model: Model, column: Input, table: Any) -> list[Any]:
    """The column's cells. There are none if it has another name, or if the table is encoded."""
    if _holds_slots(table):
        return []
    try:
        return column_cells(model, column, table)
    except LookupError:
        return []


def _sample(texts: Sequence[str], sources: Sources) -> list[bytes]:
    on_chip = sources.options.is_emulated
    data = (text.encode(errors="replace") for text in dict.fromkeys(texts) if "\0" not in text)
    fitting = [text for text in data if not on_chip or len(text) <= LONGEST_ON_CHIP]
    order = np.random.default_rng(0).permutation(len(fitting))
    return [fitting[i] for i in np.sort(order[: MOST_TEXTS_ON_CHIP if on_chip else MOST_TEXTS])]


def _expected(column: Input, texts: Sequence[bytes]) -> Array:
    if column.encoder:
        return encode_text(column.encoder, texts)
    return LabelMatcher(column.categories).of(np.array(texts, object))[:, None]


def _run(sources: Sources, number: int, texts: Sequence[bytes]) -> Array:
    if sources.options.target.is_wasm:
        return encode_texts_in_node(sources, sources.interface.encoders[number].input, texts)
    if not sources.options.is_emulated:
        return encode_on_host(sources, number, texts)
    encoder = sources.interface.encoders[number]
    api, size = sources.interface, LONGEST_ON_CHIP + 1
    entry = Entry(f"{sources.name}.h", encoder.function, api.value_dtype, len(api.slots))
    [firmware] = build_firmware(sources.files, [entry], sources.options.cpu, size)
    return run(firmware, np.array(texts, f"S{size}").view(np.uint8).reshape(-1, size))
