"""The files in which a user lists abbreviations, and corrects groups of spellings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from treec.data import TableOptions
from treec.data.names import find_columns
from treec.data.opening import open_table
from treec.data.writer import table_writer
from treec.errors import DataError
from treec.files import PathLike
from treec.reference.text import cell_text
from treec.wording import quoted_list


def read_abbreviations(source: Mapping[str, str] | PathLike | None) -> Mapping[str, str]:
    """A file has two columns: a word, and what it stands for. An empty cell drops the word."""
    if source is None or isinstance(source, Mapping):
        return source or {}
    table = _read_texts(source, header=False)
    if table.shape[1] != 2:
        raise DataError(f"{source} needs two columns: an abbreviation, and what it stands for")
    pairs = table.map(cell_text).itertuples(index=False)
    return {short: long for short, long in pairs if short and short.lower() != "abbreviation"}


def read_groups(
    source: pd.DataFrame | PathLike | None, columns: Sequence[str]
) -> dict[str, list[tuple[str, str]]]:
    """Each column's spellings, with their groups. Without a `column`, a line is for all."""
    if source is None:
        return {}
    table = source if isinstance(source, pd.DataFrame) else _read_texts(source, header=True)
    table = table.map(lambda cell: cell_text(cell).strip())
    spelling, group = table.iloc[:, find_columns(["spelling", "group"], list(table))].T.to_numpy()
    owners = table.get("column", pd.Series("", table.index)).str.lstrip("'")
    lines_of = {name: owners.isin(["", name.strip().lstrip("'")]).to_numpy() for name in columns}
    if not any(lines.any() for lines in lines_of.values()):
        raise DataError(f"the groups have no line for {quoted_list(columns)}; check their `column`")
    return {
        name: list(zip(spelling[lines], group[lines], strict=True))
        for name, lines in lines_of.items()
    }


def write_groups(groups: pd.DataFrame, path: PathLike) -> None:
    with table_writer(Path(path), list(groups)) as write:
        write([pa.array([cell if cell != "" else None for cell in groups[c]]) for c in groups])


def _read_texts(path: PathLike, header: bool) -> pd.DataFrame:
    """Read cells as plain text: here "007" and "na" are spellings."""
    with open_table(path, TableOptions(header=header, skip_rows=0)) as source:
        lines: list[tuple[str, ...]] = []
        for batch in source.read(range(len(source.names))):
            lines += zip(*(column.to_pylist() for column in batch.columns), strict=True)
        return pd.DataFrame(lines, columns=source.names, dtype=object)
