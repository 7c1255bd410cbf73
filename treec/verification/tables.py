"""Comparing treec with the library's own answers for the user's own table.

The library gets the table untouched, so a fault between a table and its rows shows here.
"""

import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treec.codegen.sources import Sources
from treec.data import TableOptions
from treec.errors import warn
from treec.importers import is_path
from treec.importers.common import one_line
from treec.ir import Array, Model
from treec.reference import answer
from treec.runtime.predictor import Predictor
from treec.verification.checking import COMPILED, c_runner, chunks, predictor_answers
from treec.verification.compare import library_tolerance, rounded, take, tolerance
from treec.verification.libraries import LibraryAdapter
from treec.verification.result import REFERENCE, Comparison, NotComparedError
from treec.verification.tally import Tally
from treec.verification.texts import with_texts_from_c


class UserTable(NamedTuple):
    """The rows that the user gave `verify`, at each stage of treec's reading."""

    given: Any  # a table, or the path of a file
    options: TableOptions  # for a file
    model: Model  # that a file was read for
    cells: Any  # the table, or the file as treec reads it
    rows: Array  # encoded


def compare_on_table(
    model: Model,
    sources: Sources,
    predictor: Predictor | None,
    library: LibraryAdapter | None,
    table: UserTable,
) -> tuple[list[Comparison], list[str]]:
    """The comparisons, and a note if those with the library had to be left out."""
    notes = []
    if library:
        try:
            return _against_library(model, sources, predictor, library, table), []
        except NotComparedError as reason:
            notes.append(
                f"the table itself was not compared, as {reason}; the library was asked only "
                "about treec's reading of the rows that it accepts"
            )
            warn(notes[-1])
    tally = Tally(model, table.rows, len(table.rows))
    if predictor:  # its answers for the table must still be the reference's
        actual, expected = predictor_answers(predictor, table.cells), answer(model, table.rows)
        every_row = np.arange(len(table.rows))
        tally.add(f"{COMPILED}, on the table", every_row, actual, expected, tolerance(model))
    return list(tally.comparisons.values()), notes


def _against_library(
    model: Model,
    sources: Sources,
    predictor: Predictor | None,
    library: LibraryAdapter,
    table: UserTable,
) -> list[Comparison]:
    """The reference, the C and any predictor, each against the library."""
    given, rows, count, api = table.given, table.rows, len(table.rows), sources.interface
    if is_path(given):
        from treec.verification.data_files import read_for_library  # it needs pandas

        given = read_for_library(Path(given), table.options, table.model, table.cells, library)
    try:
        expected = library.predict(copy.deepcopy(given))  # some change what they are given
    except Exception as error:  # each has errors of its own
        cause = f"{type(error).__name__}: {one_line(error)}"
        raise NotComparedError(f"{library.name} raises an error for it ({cause})") from error
    allowed = library_tolerance(model, library.exact)
    allowed_in_c = library_tolerance(model, library.exact, sources.options.on_chip)
    expected_in_c = rounded(model, expected, api.score_dtype)
    rows_for_c = with_texts_from_c(model, sources, given, api.as_inputs(rows))

    run_c, tally = c_runner(sources), Tally(model, rows, count, against=library.name)
    for chunk in chunks(model, count):
        tally.add(REFERENCE, chunk, answer(model, rows[chunk]), take(expected, chunk), allowed)
        for path, actual in run_c(rows_for_c[chunk]).items():
            tally.add(f"C, {path}", chunk, actual, take(expected_in_c, chunk), allowed_in_c)
    if predictor:
        actual = predictor_answers(predictor, table.cells)
        tally.add(COMPILED, np.arange(count), actual, expected, allowed)
    return list(tally.comparisons.values())
