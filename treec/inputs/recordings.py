"""Recordings: tables with a row for each instant, and the windows that are cut from them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from treec.data import TableOptions, read_table
from treec.data.names import find_columns, match_columns, unique_name
from treec.data.reading import first_empty_row
from treec.errors import DataError, option, warn
from treec.files import PathLike
from treec.inputs.columns import Dictionary
from treec.inputs.tables import Table
from treec.inputs.windows import samples_of
from treec.ir import Array
from treec.ir.window import Window
from treec.reference.windows import window_features
from treec.wording import plural, quoted_list

FILE, CLASS = "file", "class"  # the columns that a folder's paths fill
_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".parquet", ".pq", ".xlsx", ".xls", ".ods", ".sav"}
_NOT_DATA = (".", "__", "readme", "license", "licence")  # what such names start with
_WINDOWS_AT_ONCE = 1024
# Time jumps where it moves this many times as far as in all but its largest steps.
_JUMP, _LARGEST_STEPS = 1.5, 0.01
_GAP_REMEDY = "fill it in, or end the recording there and start another"


Note = Callable[[str], object]  # is told what was left out


@dataclass(frozen=True)
class Recordings:
    """Samples in the order of time. A recording's rows are consecutive."""

    frame: pd.DataFrame
    file_column: str = ""  # for a folder: the column that says which file each row is from

    def find(self, names: Sequence[str]) -> list[str]:
        """Those of the names that are columns, as the frame spells them."""
        present = list(self.frame)
        found = (match_columns([name], present)[0] for name in names if name)
        return [present[position] for position in found if position is not None]

    def place(self, row: int) -> str:
        """Where a row of the frame is, for a message."""
        if not self.file_column:
            return f"row {row + 1:,}"
        return f"row {self.row_numbers()[row]:,} of {self.frame[self.file_column].iloc[row]}"

    def row_numbers(self) -> Array:
        """Each row's number in its own file, from 1."""
        if not self.file_column:
            return np.arange(1, len(self.frame) + 1)
        return np.asarray(self.frame.groupby(self.file_column, observed=True).cumcount() + 1)

    def readings(self, channels: Sequence[str]) -> Array:
        """Rows x channels. Text and gaps are refused."""
        for name in channels:
            if self.frame[name].dtype.kind not in "iufb" and self.frame[name].notna().any():
                raise DataError(
                    f"the channel {name!r} holds text; give it numbers, or leave it out"
                )
        values: Array = self.frame[list(channels)].to_numpy(np.float64, na_value=np.nan)
        if len(gaps := np.argwhere(~np.isfinite(values))):
            row, channel = gaps[0]
            others = f" (and {len(gaps) - 1:,} more)" if len(gaps) > 1 else ""
            raise DataError(
                f"the samples have a gap{others}: {channels[channel]!r} has no finite value in "
                f"{self.place(row)}; {_GAP_REMEDY}"
            )
        return values


def read_recordings(
    path: PathLike, options: TableOptions, labels: Collection[str] = (), target: str = ""
) -> Recordings:
    """A table file, or all those in a folder. The columns `labels` may mix numbers and text.

    A folder's paths fill two more columns: each row's file, and as `target`, its class. That is the
    name of its subfolder, or else of the file up to the first dot.
    """
    if not Path(path).is_dir():
        return Recordings(without_gaps(read_table(path, options, nominal=labels)))
    frames = {}
    for file in _table_files(Path(path)):
        try:
            frames[file] = without_gaps(read_table(Path(path, file), options, nominal=labels))
        except DataError as error:
            raise DataError(f"in {file}: {error}") from error
    (first, columns), *others = ((file, list(frame)) for file, frame in frames.items())
    for file, own in others:
        if set(own) != set(columns):
            raise DataError(
                f"the files' channels differ: {first} has {quoted_list(columns)}, and {file} has "
                f"{quoted_list(own)}; give every file the same columns"
            )
    files = pd.Categorical(list(frames)).repeat([len(frame) for frame in frames.values()])
    frame = pd.concat(frames.values(), ignore_index=True)
    frame[file_column := unique_name(FILE, {*columns, target})] = files
    if match_columns([target or CLASS], columns)[0] is None:
        frame[target or CLASS] = np.asarray(files.map(_class_of, na_action=None), object)
    return Recordings(frame, file_column)


def _table_files(folder: Path) -> list[str]:
    files = [
        path.as_posix()
        for path in (found.relative_to(folder) for found in folder.rglob("*") if found.is_file())
        if _SUFFIXES.intersection(suffix.lower() for suffix in path.suffixes)
        and not any(part.lower().startswith(_NOT_DATA) for part in path.parts)
    ]
    if not files:
        raise DataError(
            f"{folder} holds no tables; give each class a CSV file, or a subfolder of them"
        )
    return sorted(files)


def _class_of(file: str) -> str:
    return file.partition("/" if "/" in file else ".")[0]


def without_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame that `read_table` gave, unless it passed over an empty row between samples."""
    if row := first_empty_row(frame):
        raise DataError(f"the samples have a gap: row {row:,} is empty; {_GAP_REMEDY}")
    return frame


def recordings_in(table: Table) -> Recordings:
    """A user's table of samples, with names for its columns."""
    columns = (
        np.array(column.values, object)[column.indices]
        if isinstance(column, Dictionary)
        else column
        for column in table.columns(range(table.shape[1]))
    )
    frame = pd.DataFrame(dict(zip(map(str, table.names or ()), columns, strict=True)))
    return Recordings(frame.infer_objects())


@dataclass(frozen=True)
class Windows:
    """Where the windows of some recordings lie."""

    length: int
    values: Array  # rows x channels
    starts: Array  # each window's first row

    @property
    def ends(self) -> Array:
        """Each window's last row."""
        return self.starts + self.length - 1

    @property
    def readings(self) -> Array:
        """Windows x samples x channels."""
        return self._gather(self.values, self.starts)

    def features(self, window: Window) -> Array:
        """Windows x features. Overlapping windows are never all in memory at once."""
        samples = samples_of(window, self.values[None])[0]
        parts = np.array_split(self.starts, len(self.starts) // _WINDOWS_AT_ONCE + 1)
        return np.vstack([window_features(window, self._gather(samples, part)) for part in parts])

    def _gather(self, values: Array, starts: Array) -> Array:
        return np.asarray(sliding_window_view(values, self.length, 0).transpose(0, 2, 1)[starts])


def cut_windows(
    window: Window, recordings: Recordings, also: Sequence[str] = (), note: Note = warn
) -> Windows:
    """The windows within each recording. None crosses a change in a column of `also` either."""
    values = recordings.readings(channel_columns(window, recordings))
    naming = recordings.find([recordings.file_column, *window.recording, *also])
    is_first = changes(recordings.frame[naming])
    for time in recordings.find([window.time]):
        is_first |= _time_jumps(recordings, time, is_first, note)
    firsts = np.flatnonzero(is_first)
    sizes = np.diff(firsts, append=len(values))
    _check_sizes(recordings, firsts, sizes, window.length, note)
    runs = zip(firsts, sizes, strict=True)
    starts = [
        np.arange(first, first + size - window.length + 1, window.step) for first, size in runs
    ]
    return Windows(window.length, values, np.concatenate(starts))


def channel_columns(window: Window, recordings: Recordings) -> list[str]:
    """The column that holds each channel. Channels that had no names in training go by position."""
    present, wanted = list(recordings.frame), window.channel_names
    if window.named_channels or None not in match_columns(wanted, present):
        return [present[position] for position in find_columns(wanted, present)]
    numbers = recordings.frame.drop(columns=recordings.find(window.recording)).select_dtypes(
        "number"
    )
    if numbers.shape[1] != len(wanted):
        raise DataError(
            f"the model takes {plural(len(wanted), 'channel')} by position, but the table has "
            f"{plural(numbers.shape[1], 'column')} of numbers; "
            f"call the channels {quoted_list(wanted)}"
        )
    return list(numbers)


def changes(frame: pd.DataFrame) -> Array:
    """For each row, whether it is the first, or differs from the one before in any column."""
    differs = np.arange(len(frame)) == 0
    for _, column in frame.items():
        differs[1:] |= np.diff(pd.factorize(column)[0]) != 0
    return differs


def time_steps(column: pd.Series) -> Array:
    """From each row to the next, in a column of numbers or ISO dates; NaN for anything else."""
    if column.dtype.kind in "iuf":
        return np.diff(column.to_numpy(np.float64, na_value=np.nan))
    times = pd.to_datetime(column.astype(str), errors="coerce", format="ISO8601", utc=True)
    return np.asarray(times.diff().dt.total_seconds())[1:]


def _time_jumps(recordings: Recordings, time: str, is_first: Array, note: Note) -> Array:
    """The rows before which samples are missing, or at which the time starts again."""
    steps = np.append(np.nan, time_steps(recordings.frame[time]))
    steps[is_first] = np.nan
    if not (steps > 0).any():
        return np.zeros(len(steps), bool)
    usual = np.quantile(steps[steps > 0], 1 - _LARGEST_STEPS, method="lower")
    is_jump: Array = (steps < 0) | (steps > _JUMP * usual)
    if is_jump.any():
        note(
            f"the samples have {plural(is_jump.sum(), 'gap')}, which no window crosses: {time!r} "
            f"first jumps at {recordings.place(int(is_jump.argmax()))}"
        )
    return is_jump


def _check_sizes(
    recordings: Recordings, firsts: Array, sizes: Array, length: int, note: Note
) -> None:
    is_short = sizes < length
    if is_short.all():
        raise DataError(
            f"every recording is shorter than a window of {length:,} samples (the longest has "
            f"{sizes.max(initial=0):,}); give longer ones, each in consecutive rows, or fit with a "
            f"smaller {option('window')}"
        )
    if is_short.any():
        first = int(is_short.argmax())
        note(
            f"left out {is_short.sum():,} of {len(sizes):,} recordings as shorter than a window of "
            f"{length:,} samples; the first has {sizes[first]:,}, "
            f"from {recordings.place(firsts[first])}"
        )
