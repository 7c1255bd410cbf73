"""How rows depend on each other: the groups that no fold may divide, and their order in time."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from treec.data.missing import MISSING_WORDS
from treec.errors import DataError
from treec.fit.folds import Groups, Times
from treec.fit.training.identifiers import FEWEST_GROUPS
from treec.fit.trees.weights import row_keys, rows_are_distinctive
from treec.ir import Array

_DATE = re.compile(
    r"((19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d)([ T]\d\d?:\d\d.*)?"
)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DAY, _MONTH = r"(?P<day>\d\d?)(st|nd|rd|th|\.)?", r"(?P<month>[A-Za-z]{3,9})\.?"
_DATES_WITH_MONTH_NAMES = [
    re.compile(rf"{first}[-/ ]{second},?[-/ ](?P<year>\d{{4}}),?(?P<time>.*)")
    for first, second in ((_DAY, _MONTH), (_MONTH, _DAY))
]
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_FEWEST_COPIES = 0.01  # of the rows; fewer cannot move a metric by as much
_COMMON_ROW = 0.02  # a row that fills more of the table, such as all zeros, is no copied case


def groups_by(frame: pd.DataFrame, names: Sequence[str]) -> Groups:
    """Rows that share a value in any of these columns are one group.

    A column that would chain most rows together, as doctors do their patients, is passed over.
    """
    first, *others = sorted(names, key=lambda name: -frame[name].nunique())
    groups = Groups(_numbered(frame[first]), (first,))
    for name in others:
        joined = _joined(groups.numbers, _numbered(frame[name]))
        if np.bincount(joined).max() <= len(joined) / 2 and joined.max() + 1 >= FEWEST_GROUPS:
            groups = Groups(joined, (*groups.columns, name))
    return groups


def _numbered(column: pd.Series) -> Array:
    """A group number for each row. A row without a value is a group of its own."""
    codes = pd.factorize(column)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _joined(one: Array, other: Array) -> Array:
    """Two groupings merged: rows are together if a chain of shared groups links them."""
    size = 2 * len(one)
    links = coo_array((np.ones(len(one)), (one, other + len(one))), shape=(size, size))
    return pd.factorize(connected_components(links, directed=False)[1][one])[0]


def copied_rows(frame: pd.DataFrame) -> Groups | None:
    """Groups of identical rows, unless chance explains them, as in a table of a few categories."""
    keys = pd.Series(row_keys(frame))
    sizes = keys.groupby(keys).transform("size")
    is_copy = sizes.between(2, max(10, _COMMON_ROW * len(frame)))
    if is_copy.mean() < _FEWEST_COPIES or not rows_are_distinctive(frame):
        return None
    return Groups(_numbered(keys.astype("UInt64").where(is_copy)), ())


def holds_dates(column: pd.Series) -> bool:
    """Whether every cell spells a date. The reader gives dates as text, from every format."""
    if column.dtype.kind in "iufb":
        return False
    texts = {str(cell) for cell in column.dropna().unique()}
    texts = {text for text in texts if text.lower() not in MISSING_WORDS}
    return bool(texts) and all(_DATE.fullmatch(_with_month_number(text)) for text in texts)


def _with_month_number(text: str) -> str:
    """A date such as "5 Jan 2024" or "January 5, 2024" as 2024-01-05; other text as it is."""
    for pattern in _DATES_WITH_MONTH_NAMES:
        if date := pattern.fullmatch(text):
            for number, month in enumerate(_MONTHS, 1):
                if month.startswith(date["month"].lower()):
                    return f"{date['year']}-{number:02}-{int(date['day']):02}{date['time']}"
    return text


def times_in(column: pd.Series) -> Times:
    """The order of the rows, from numbers, ordered categories or dates."""
    name = str(column.name)
    if gaps := int(column.isna().sum()):
        raise DataError(f"{name!r} orders the rows, but {gaps:,} lack it; fill or remove those")
    if column.dtype.kind in "iuf":
        return Times(column.to_numpy(), name)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return Times(column.cat.codes.to_numpy(), name)
    texts = column.astype(str).map(_with_month_number)
    day_first, month_first = (
        _instants(texts.str.replace(_DAY_AND_MONTH, order, regex=True))
        for order in (r"\3-\2-\1", r"\3-\1-\2")
    )
    readings = [dates for dates in (day_first, month_first) if dates.notna().all()]
    if not readings:
        raise DataError(
            f"{name!r} cannot order the rows, as it holds {texts[day_first.isna()].iloc[0]!r}; "
            "give numbers, or dates such as 2024-01-31"
        )
    if not readings[0].rank().equals(readings[-1].rank()):
        raise DataError(
            f"the dates in {name!r} could have the day or the month first; write them as 2024-01-31"
        )
    return Times(readings[0].dt.tz_localize(None).to_numpy(), name)


def _instants(texts: pd.Series) -> pd.Series:
    return pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
