"""SPSS stores a date or a time as a number of seconds, and only its format says so."""

import re

import numpy as np
import pyarrow as pa

from treec.data.table import Variable

_DATE_FORMAT = re.compile(r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)\d")
_TIME_FORMAT = re.compile(r"TIME\d")
_DAY = 86_400
_UNIX_EPOCH = 141_428 * _DAY  # SPSS counts from 14 October 1582
_YEAR_10000 = 3_074_325 * _DAY


def with_dates(cells: pa.Array, variable: Variable | None) -> pa.Array:
    """A variable's seconds as dates, or as times of day, if its format and its values allow."""
    if variable is None or not pa.types.is_floating(cells.type):
        return cells
    if _DATE_FORMAT.match(variable.format):
        kind, start, end = pa.timestamp("us"), _UNIX_EPOCH, _YEAR_10000
    elif _TIME_FORMAT.match(variable.format):
        kind, start, end = pa.time64("us"), 0, _DAY
    else:
        return cells
    seconds = cells.to_numpy(zero_copy_only=False)
    if ((seconds < 0) | (seconds >= end)).any():
        return cells
    milliseconds = np.round(np.nan_to_num(seconds - start) * 1000).astype(np.int64)
    return pa.array(milliseconds * 1000, mask=np.isnan(seconds)).cast(kind)


def as_seconds(timestamps: pa.Array) -> tuple[pa.Array, str]:
    """Dates as SPSS stores them, and a format that shows them."""
    microseconds = timestamps.cast(pa.timestamp("us")).cast(pa.int64())
    seconds = microseconds.to_numpy(zero_copy_only=False) / 1e6 + _UNIX_EPOCH
    has_times = np.nan_to_num(seconds % _DAY).any()
    return pa.array(seconds, from_pandas=True), "DATETIME20" if has_times else "DATE11"
