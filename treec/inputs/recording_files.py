"""Reading recordings for a model of window features, as `inputs.files` reads a table for others."""

import numpy as np
import pyarrow as pa

from treec.data import TableOptions
from treec.data.names import find_columns, unique_name
from treec.files import PathLike
from treec.inputs.kept import Keeping, Kept
from treec.inputs.recordings import cut_windows, read_recordings
from treec.inputs.tables import FileTable, Table
from treec.ir.window import Window


def read_features(
    window: Window, path: PathLike, options: TableOptions, keeping: Keeping
) -> tuple[Table, list[Kept], list[pa.Array]]:
    """A row of features for each window, and the names and cells of columns that describe it.

    Those give its recording, its first and last rows, and the kept columns at its last row.
    """
    recordings = read_recordings(path, options, [*window.recording, *keeping.names])
    windows, present = cut_windows(window, recordings), list(recordings.frame)
    kept = [present[find_columns([name], present)[0]] for name in keeping.names]
    naming = recordings.find([recordings.file_column, *window.recording])
    ends = recordings.frame.iloc[windows.ends]
    columns = {
        name: pa.array(ends[name].to_numpy(), from_pandas=True)
        for name in [*naming, *(present if keeping.everything else kept)]
    }
    for name, rows in ("first_row", windows.starts), ("last_row", windows.ends):
        columns[unique_name(name, columns)] = pa.array(recordings.row_numbers()[rows])
    features = list(windows.features(window).T.astype(np.float64, order="C"))
    table = FileTable(features, window.feature_names, is_typed=True)
    return table, [Kept(name, None) for name in columns], list(columns.values())
