"""Comparing treec with the library's own answers for the user's own table.

The library gets the table untouched, so a fault between a table and its rows shows here.
"""

import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from treec.codegen.sources import Sources
from treec.errors import warn
from treec.importers.common import one_line
from treec.ir import Array, Model
from treec.reference import Answers, answer
from treec.verification.checking import c_runner, chunks
from treec.verification.compare import rounded, take, tolerance
from treec.verification.compiled import COMPILED, predictor_answers
from treec.verification.data_files import DataFile, read_for_library
from treec.verification.libraries import LibraryAdapter
from treec.verification.result import REFERENCE, Comparison, NotComparedError
from treec.verification.tally import Tally
from treec.verification.texts import with_texts_from_c

if TYPE_CHECKING:
    from treec.runtime.predictor import Predictor


@dataclass(frozen=True)
class _UserTable:
    for_treec: Any
    for_library: Any  # the same object, unless each has read a file in its own way
    rows: Array  # as treec encodes it


def compare_on_table(
    model: Model,
    sources: Sources,
    predictor: "Predictor | None",
    library: LibraryAdapter | None,
    X: Any,
    rows: Array,
) -> tuple[list[Comparison], list[str]]:
    """The comparisons for a table or DataFile, and a note if the library's had to be left out."""
    table, notes = _UserTable(X.cells if isinstance(X, DataFile) else X, X, rows), []
    if library:
        try:
            if isinstance(X, DataFile):
                table = replace(table, for_library=read_for_library(X, model, library, len(rows)))
            return _against_library(model, sources, predictor, library, table), []
        except NotComparedError as reason:
            notes.append(
                f"the table itself was not compared, as {reason}; the library was asked only "
                "about treec's reading of the rows that it accepts"
            )
            warn(notes[-1])
    return (_against_reference(model, predictor, table) if predictor else []), notes


def _against_library(
    model: Model,
    sources: Sources,
    predictor: "Predictor | None",
    library: LibraryAdapter,
    table: _UserTable,
) -> list[Comparison]:
    """The reference, the C and any predictor, each against the library."""
    expected, api = _ask(library, table.for_library), sources.interface
    allowed = replace(tolerance(model, exact=library.exact), ties=True)
    allowed_in_c = tolerance(model, on_chip=sources.options.on_chip, exact=library.exact)
    allowed_in_c = replace(allowed_in_c, ties=True)
    in_c = rounded(model, expected, api.score_dtype)
    rows_for_c = with_texts_from_c(model, sources, table.for_library, api.as_inputs(table.rows))

    count, (run_c, _) = len(table.rows), c_runner(sources)
    tally = Tally(model, table.rows, count, against=library.name)
    for places in chunks(model, count):
        actual = answer(model, table.rows[places])
        tally.add(REFERENCE, places, actual, take(expected, places), allowed)
        for path, actual in run_c(rows_for_c[places]).items():
            tally.add(f"C, {path}", places, actual, take(in_c, places), allowed_in_c)
    if predictor:
        actual = predictor_answers(predictor, model, table.for_treec)
        tally.add(COMPILED, np.arange(count), actual, expected, allowed)
    return list(tally.comparisons.values())


def _against_reference(model: Model, predictor: "Predictor", table: _UserTable) -> list[Comparison]:
    """Without the library's answers, a predictor's for the table must still be the reference's."""
    count = len(table.rows)
    actual, expected = (
        predictor_answers(predictor, model, table.for_treec),
        answer(model, table.rows),
    )
    tally = Tally(model, table.rows, count)
    tally.add(f"{COMPILED}, on the table", np.arange(count), actual, expected, tolerance(model))
    return list(tally.comparisons.values())


def _ask(library: LibraryAdapter, table: Any) -> Answers:
    try:
        return library.predict(copy.deepcopy(table))  # some libraries change what they are given
    except Exception as error:  # each has errors of its own
        cause = f"{type(error).__name__}: {one_line(error)}"
        raise NotComparedError(f"{library.name} raises an error for it ({cause})") from error
