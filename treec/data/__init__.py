"""Users' tables: one reader for every format.

`opening.open_table` gives any file's cells in Arrow batches. `infer` then decides each column's
type, for fitting; `treec.inputs.files` reads cells as a model's inputs require.
Arrow and pandas are imported on first use, as commands that read no table should not pay for them.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from treec.data.options import TableOptions
from treec.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["TableOptions", "read_table"]


def read_table(
    path: PathLike,
    options: TableOptions | None = None,
    *,
    nominal: Collection[str] = (),
    text: Collection[str] = (),
    drop: Collection[str] = (),
) -> "pd.DataFrame":
    """A whole table ("-" is standard input), with each column's type inferred from its cells.

    Columns in `nominal` may mix numbers and text, and those in `text` stay text.
    Those in `drop` are left out unread.
    """
    from treec.data.infer import infer_frame
    from treec.data.opening import open_table

    options = options or TableOptions()
    with open_table(path, options) as source:
        return infer_frame(source, options, nominal, text, drop)
