"""Reading the tables of `fit` and `evaluate`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
from pandas.api.types import is_string_dtype

from treec.data import TableOptions, read_table
from treec.data.names import find_columns, match_columns
from treec.data.opening import open_table
from treec.errors import DataError
from treec.fit.training.config import Roles
from treec.fit.training.table import Dataset


def read_training(path: str, options: TableOptions, roles: Roles) -> pd.DataFrame:
    """Dropped columns are read too, since one may say whose each row is."""
    labelled = [*roles.nominal, *roles.ordinal, *filter(None, [roles.group_by, roles.order_by])]
    frame = _read(path, options, labelled, roles.text, roles.drop)
    for name in roles.drop:
        [place] = find_columns([name], list(frame))
        with suppress(TypeError, ValueError):
            frame.isetitem(place, pd.to_numeric(frame.iloc[:, place]))
    return frame


def read_test(
    path: str, options: TableOptions, roles: Roles, training: pd.DataFrame, table: Dataset
) -> pd.DataFrame:
    """What was text in training stays text, even where this table holds only numbers."""
    kinds = table.kinds
    labelled = [name for name in training if kinds.get(name) != "number"]
    text = [name for name in labelled if is_string_dtype(training[name])]
    return _read(path, options, labelled, [*text, *roles.text], roles.drop)


def _read(
    path: str,
    options: TableOptions,
    nominal: Sequence[str],
    text: Sequence[str],
    dropped: Sequence[str],
) -> pd.DataFrame:
    text = [*text, *dropped]
    try:
        return read_table(path, options, nominal=nominal, text=text)
    except DataError:
        unread = [
            name for name in dropped if Path(path).is_file() and _is_nested(path, options, name)
        ]
        if not unread:
            raise
    frame = read_table(path, options, nominal=nominal, text=text, drop=unread)
    return frame.reindex(columns=[*frame, *unread])


def _is_nested(path: str, options: TableOptions, name: str) -> bool:
    """Whether a column holds what no table can, as Parquet's lists do."""
    with open_table(path, options) as source:
        if (place := match_columns([name], source.names)[0]) is None:
            return False
        try:
            next(source.read([place]), None)
        except DataError:
            return True
    return False
