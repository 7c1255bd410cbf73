"""Asking a fitted step what it makes of made-up tables, in place of reading how it works."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sklearn

from treec.errors import UnsupportedError
from treec.importers.common import one_line
from treec.importers.estimators import describe_class, library_class
from treec.importers.sklearn.columns import Key, as_key
from treec.ir import Array

_MARK = 1e9 + 0.375  # plus its position, fills a column that the step should only hand on


class Origin(NamedTuple):
    """The column that one of a step's outputs comes from, and what became of its cells."""

    column: int  # its position among the step's inputs
    results: Array | None  # None if it is just handed on


class Probe:
    """Calls a copy of a fitted step, with cells for the columns that it reads."""

    def __init__(self, step: Any, names: Sequence[Any], read: Sequence[Any]) -> None:
        self.name, self.read = describe_class(step), [list(names).index(name) for name in read]
        self._step, self._names = copy.copy(step), list(names)
        self._step._sklearn_output_config = {"transform": "default"}
        self._takes_arrays = library_class(step)[0] == "sklearn"

    def accepts(self, cells: Sequence[Array]) -> bool:
        """Whether the step transforms these cells without an error."""
        try:
            self._transform(cells)
        except (TypeError, ValueError):
            return False
        return True

    def ask(self, cells: Sequence[Array]) -> list[Array]:
        """Each output for the cells. Shorter columns are repeated to the length of the longest."""
        try:
            return self._transform(cells)
        except Exception as error:  # another package's step can raise anything
            raise self.refusal(f"fails when treec tries it ({one_line(error)})") from error

    def origins(self, cells: Sequence[Array]) -> list[Origin]:
        """For each output, its one column. A step that has an output of any other kind is refused.

        Holding half of the columns constant shows one bit of that column's number. Shuffling each
        column by itself then shows that nothing else matters: no other column, row, or chance.
        """
        count = max(map(len, cells), default=1)
        full = [np.resize(column, count) for column in cells]
        outputs = self.ask(full)
        owners = np.zeros(len(outputs), int)
        for bit in range(max(len(full) - 1, 0).bit_length()):
            held = [c[:1].repeat(count) if at >> bit & 1 else c for at, c in enumerate(full)]
            changed = [not _same(*pair) for pair in zip(outputs, self.ask(held), strict=True)]
            owners += np.array(changed, int) << bit
        rng = np.random.default_rng(0)
        orders = [rng.permutation(2 * count) % count for _ in full]
        shuffled = self.ask([column[order] for column, order in zip(full, orders, strict=True)])
        marks = {_MARK + position: position for position in range(len(self._names))}
        found = []
        for owner, results, again in zip(owners.tolist(), outputs, shuffled, strict=True):
            if results[0] in marks:
                found.append(Origin(marks[results[0]], None))
            elif owner < len(full) and _same(results[orders[owner]], again):
                found.append(Origin(self.read[owner], results[: len(cells[owner])]))
            else:
                raise self.refusal("is not a fixed function of one column")
        return found

    def refusal(self, fault: str) -> UnsupportedError:
        return UnsupportedError(
            f"the pipeline step {self.name} {fault}; apply it before the pipeline"
        )

    def _transform(self, cells: Sequence[Array]) -> list[Array]:
        count = max(map(len, cells), default=1)
        columns = [np.full(count, _MARK + position) for position in range(len(self._names))]
        for position, column in zip(self.read, cells, strict=True):
            columns[position] = np.resize(column, count)
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
            sklearn.config_context(assume_finite=True),  # C answers for NaN and infinity too
        ):
            result = self._step.transform(self._table(columns))
        if hasattr(result, "iloc"):
            return [column.to_numpy() for _, column in result.items()]
        return list((result.toarray() if hasattr(result, "toarray") else result).T)

    def _table(self, columns: list[Array]) -> Any:
        if self._takes_arrays:
            return np.array(columns).T
        import pandas as pd

        series = [pd.Series(column, dtype=column.dtype) for column in columns]
        return pd.DataFrame(dict(zip(self._names, series, strict=True)))


def require_dense(step: Any, sparse: bool) -> None:
    """Steps compute otherwise with a sparse matrix, and only for its stored cells."""
    if sparse:
        raise UnsupportedError(
            f"the pipeline step {describe_class(step)} is not supported on a sparse matrix; give "
            "the step before it sparse_output=False or sparse_threshold=0"
        )


def as_keys(results: Array) -> list[Key]:
    return list(map(as_key, results))


def _same(one: Array, other: Array) -> bool:
    if object in (one.dtype, other.dtype):
        return as_keys(one) == as_keys(other)
    return np.array_equal(one, other, equal_nan=True)
