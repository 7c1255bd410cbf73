"""Writing an SPSS file, with each variable's labels, measurement level and user-missing values."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treec.data.spss_dates import as_seconds
from treec.data.spss_names import LONGEST_TITLE, LONGEST_VALUE_LABEL, VariableNamer, cut
from treec.data.table import Variable
from treec.errors import DataError, FileError, import_optional, warn
from treec.wording import first_few

_LONGEST_TEXT = 32_767  # bytes
_LARGEST_EXACT = 2**53


def write_sav(
    path: Path,
    names: Sequence[str],
    columns: Sequence[pa.Array],
    variables: Sequence[Variable | None],
) -> None:
    """A column that SPSS cannot call by its name is renamed, and keeps the name as its label."""
    pyreadstat = import_optional("pyreadstat", "spss", "writing an SPSS file")
    cells, described = {}, {}
    parts = zip(names, _variable_names(names), columns, variables, strict=True)
    for name, legal, column, given in parts:
        stored, variable = _stored(name, column, given)
        cells[legal] = stored.to_numpy(zero_copy_only=False)
        described[legal] = variable._replace(title=variable.title or name * (legal != name))
    with tempfile.TemporaryDirectory(prefix="treec-") as folder:
        draft = Path(folder) / "table.sav"
        try:
            pyreadstat.write_sav(
                pd.DataFrame(cells), draft, row_compress=True, **_keywords(described)
            )
            # pyreadstat can overlook a full disk as it writes, but not a short file as it reads.
            pyreadstat.read_sav(draft, usecols=[*cells][-1:])
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise FileError(
                f"cannot make the SPSS file ({error}); free some space, or name a .csv file"
            ) from error
        path.write_bytes(draft.read_bytes())


def _keywords(variables: dict[str, Variable]) -> dict[str, Any]:
    """The variables' descriptions, as pyreadstat takes them."""
    pairs = variables.items()
    return {
        "column_labels": {name: cut(v.title, LONGEST_TITLE) or None for name, v in pairs},
        "variable_value_labels": {name: _value_labels(v) for name, v in pairs if v.labels},
        "missing_ranges": {name: values for name, v in pairs if (values := _user_missing(v))},
        "variable_measure": {name: v.measure for name, v in pairs},
        "variable_format": {name: v.format for name, v in pairs if v.format},
        "variable_display_width": {name: v.width for name, v in pairs if v.width},
    }


def _stored(name: str, cells: pa.Array, variable: Variable | None) -> tuple[pa.Array, Variable]:
    """The cells as float64 or as text, which are all that SPSS has, and what describes them."""
    if pa.types.is_boolean(cells.type):
        variable = variable or Variable("nominal", {0: "False", 1: "True"}, format="F1.0")
    elif pa.types.is_timestamp(cells.type):
        cells, date_format = as_seconds(cells)
        variable = variable or Variable("scale", {}, format=date_format)
    elif pa.types.is_integer(cells.type) and _largest(cells) >= _LARGEST_EXACT:
        cells = cells.cast(pa.string())
    if pa.types.is_string(cells.type):
        if (pc.max(pc.binary_length(cells)).as_py() or 0) > _LONGEST_TEXT:
            raise DataError(
                f"column {name!r} has text over SPSS's {_LONGEST_TEXT:,} bytes; name a .csv file"
            )
        if pc.any(pc.match_substring(cells, "\0")).as_py():  # it would end the text
            raise DataError(f"column {name!r} has a null character; remove it, or name a .csv file")
        variable = variable or Variable("nominal", {})
        return _padded(cells.fill_null(""), variable.format), variable._replace(format="")
    cells, variable = cells.cast(pa.float64()), variable or Variable("scale", {})
    return cells, variable._replace(format=variable.format or _number_format(cells))


def _padded(texts: pa.Array, text_format: str) -> pa.Array:
    """pyreadstat makes a variable as wide as its longest text, and SPSS ignores final spaces."""
    if not (text_format[1:].isdecimal() and len(texts)):
        return texts
    first = texts[0].as_py().encode().ljust(int(text_format[1:])).decode()
    return pa.concat_arrays([pa.array([first]), texts[1:]])


def _largest(numbers: pa.Array) -> float:
    values = numbers.to_numpy(zero_copy_only=False).astype(np.float64)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _number_format(numbers: pa.Array) -> str:
    """It only decides how many digits SPSS shows."""
    decimals = 4 if pc.any(pc.not_equal(numbers, pc.floor(numbers))).as_py() else 0
    width = len(f"{-_largest(numbers):.{decimals}f}")
    return f"F{np.clip(width, 8, 40)}.{decimals}"


def _value_labels(variable: Variable) -> dict[Any, str]:
    labels = variable.stated_labels or variable.labels
    return {code: cut(label, LONGEST_VALUE_LABEL) for code, label in labels.items()}


def _user_missing(variable: Variable) -> list[Any]:
    ranges = variable.missing_ranges
    numbers = [low if low == high else {"lo": low, "hi": high} for low, high in ranges]
    return [*numbers, *variable.missing_texts]


def _variable_names(names: Sequence[str]) -> list[str]:
    """Names that SPSS takes, with a warning of any that change."""
    legal = VariableNamer().fresh_names(names)
    if changes := [
        f"{old!r} is {new}" for old, new in zip(names, legal, strict=True) if old != new
    ]:
        warn(f"SPSS allows only some names, so {first_few(changes, 3)}")
    return legal
