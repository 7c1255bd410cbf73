"""Reading a table file as the commands do."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from treec import data
from treec.files import PathLike
from treec.keywords import with_checked_keywords

if TYPE_CHECKING:
    import pandas as pd


@with_checked_keywords
def read_table(
    path: PathLike,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    missing_texts: Sequence[str] = (),
    sheet: str | None = None,
    nominal: Collection[str] = (),
    text: Collection[str] = (),
    drop: Collection[str] = (),
) -> "pd.DataFrame":
    """A CSV, TSV, Excel, Parquet or SPSS file as a pandas frame, each column typed by its cells.

    The options up to `sheet` settle what the file leaves in doubt; see `TableOptions`. Columns in
    `nominal` may mix numbers and text, those in `text` stay text, and those in `drop` are left out.
    """
    options = data.TableOptions(
        separator, decimal, encoding, skip_rows, header, missing_texts, sheet
    )
    return data.read_table(path, options, nominal=nominal, text=text, drop=drop)
