"""From recordings to a table with a row for each window, which is then fitted like any other.

Neighbouring windows share samples, so each row also gets a group that no fold may divide: its
person, its recording or, where a class has only one recording, its stretch of time.
"""

from dataclasses import astuple, replace

import msgspec
import numpy as np
import pandas as pd

from treec.data import TableOptions
from treec.data.names import find_columns, unique_name
from treec.errors import DataError, OptionError, option
from treec.fit.preprocessing.windows import WindowFeatures
from treec.fit.training.column_types import typed_target
from treec.fit.training.config import ExperimentConfig, Roles
from treec.fit.training.dataset import with_exact_names
from treec.fit.training.identifiers import repeated_identifiers
from treec.fit.training.options import FrameOrPath
from treec.fit.training.reading import is_path, read_frame
from treec.inputs.recordings import (
    CLASS,
    Note,
    Recordings,
    Windows,
    changes,
    channel_columns,
    cut_windows,
    read_recordings,
    time_steps,
    without_gaps,
)
from treec.ir import Array
from treec.ir.window import MAX_CHANNELS, Window
from treec.wording import quoted_list

_STRETCHES = 5  # that a class's only recording is divided into
_MOSTLY_RISING = 0.99  # of the steps in a column of times


def training_windows(
    source: FrameOrPath, config: ExperimentConfig, note: Note
) -> tuple[Window, pd.DataFrame, Roles]:
    """The window that the options describe, the table of windows, and its columns' roles."""
    assert config.windowing
    length, step, recording, scale = astuple(config.windowing)
    recordings = _read(source, config.reading, config.roles, [recording])
    present = list(recordings.frame)
    if not (target := config.roles.target or (recordings.file_column and CLASS)):
        raise OptionError(f"say which column to predict, with {option('target')}")
    roles = with_exact_names(replace(config.roles, target=target), present)
    naming = [present[find_columns([recording], present)[0]]] if recording else []
    if roles.target in naming:
        raise OptionError(f"the column {roles.target!r} is given two roles; keep one")
    has_classes = bool(typed_target(recordings.frame[roles.target].dropna(), roles).labels)
    by_class = [roles.target] if has_classes else []

    taken = {*naming, recordings.file_column, roles.target, roles.weight, roles.group_by}
    others = recordings.frame[[name for name in present if name not in taken]]
    is_first = changes(
        recordings.frame[recordings.find([*naming, recordings.file_column, *by_class])]
    )
    channels, identifiers, time = _sort_columns(others, is_first, roles, length, note)
    naming += [name for name in (roles.group_by, *identifiers) if name and name not in naming]

    features = WindowFeatures(channels=channels, scale=scale, step=step)
    window = features.window_for(recordings.readings(channels), length)
    window = msgspec.structs.replace(window, recording=tuple(naming), time=time)
    windows = cut_windows(window, recordings, by_class, note)
    table = _table(window, recordings, windows)
    if has_classes:
        _require_every_class(recordings.frame[roles.target], table[roles.target], length)
    if not (group := roles.group_by or _person_column(table, identifiers, by_class, note)):
        whole = [*filter(None, [recordings.file_column]), *naming]
        table, group = _by_recording(table, recordings, windows, whole, by_class, note)
    use = window.feature_names
    return window, table, replace(roles, use=use, keep=(), drop=(), group_by=group)


def scoring_windows(
    window: Window, source: FrameOrPath, options: TableOptions, roles: Roles, has_classes: bool
) -> pd.DataFrame:
    """The table of windows for other recordings than those that `window` was made for."""
    recordings = _read(source, options, roles, list(window.recording))
    find_columns([roles.target], list(recordings.frame))
    windows = cut_windows(window, recordings, [roles.target] if has_classes else [])
    return _table(window, recordings, windows)


def _read(
    source: FrameOrPath, options: TableOptions, roles: Roles, naming: list[str]
) -> Recordings:
    labels = [*filter(None, [*naming, roles.group_by, roles.order_by]), *roles.nominal, *roles.drop]
    if is_path(source):
        return read_recordings(source, options, labels, roles.target)
    return Recordings(without_gaps(read_frame(source, options, labels, (), ())))


def _sort_columns(
    frame: pd.DataFrame, is_first: Array, roles: Roles, length: int, note: Note
) -> tuple[list[str], list[str], str]:
    """The channels, the columns that name people or recordings, and any column of times."""
    steady = [name for name in frame if changes(frame[[name]]).sum() * length <= len(frame)]
    wanted = {*roles.use, *roles.keep}
    unwanted = [name for name in frame if name not in wanted]
    identifiers = repeated_identifiers(frame[steady]) if steady else []
    identifiers = [name for name in identifiers if name in unwanted]
    is_inner = ~(is_first | changes(frame[steady]))[1:]  # a clock may restart in each recording
    times = [n for n in unwanted if n not in steady and _rises(time_steps(frame[n])[is_inner])]
    channels = list(roles.use)
    for name in [] if roles.use else frame:
        if name in (*roles.drop, roles.order_by):
            continue
        if name in identifiers:
            note(f"left out {name!r}: it looks like an identifier, and no window crosses two")
        elif name in times:
            note(f"left out {name!r}: it looks like the time ({option('keep')} makes it a channel)")
        elif name in steady and name not in wanted:
            note(
                f"left out {name!r}: it seldom changes ({option('keep')} makes it a channel, "
                f"{option('recording')} the recording and {option('group_by')} the person)"
            )
        elif frame[name].dtype.kind not in "iufb" and name not in wanted:
            note(f"left out {name!r}: a channel must hold numbers")
        else:
            channels.append(name)
    if not 1 <= len(channels) <= MAX_CHANNELS:
        raise DataError(
            f"{len(channels):,} columns look like a sensor's channels, and treec takes 1 to "
            f"{MAX_CHANNELS}; name them with {option('use')}"
        )
    return channels, identifiers, times[0] if times else ""


def _rises(steps: Array) -> bool:
    """Whether a column with these steps rises, and hardly ever falls, as a clock does."""
    return bool((steps > 0).sum() > _MOSTLY_RISING * (steps != 0).sum())


def _table(window: Window, recordings: Recordings, windows: Windows) -> pd.DataFrame:
    """Each window's features, and the cells of its last row but for the channels."""
    features = pd.DataFrame(windows.features(window), columns=window.feature_names)
    others = recordings.frame.drop(columns=channel_columns(window, recordings))
    others = others.drop(columns=window.feature_names, errors="ignore")
    return pd.concat([features, others.iloc[windows.ends].reset_index(drop=True)], axis=1)


def _require_every_class(of_samples: pd.Series, of_windows: pd.Series, length: int) -> None:
    if lost := sorted(set(of_samples.dropna().unique().tolist()) - set(of_windows), key=str):
        raise DataError(
            f"every recording of {quoted_list(lost)} is shorter than a window of {length:,} "
            f"samples; record more, or use a smaller {option('window')}"
        )


def _person_column(
    table: pd.DataFrame, identifiers: list[str], by_class: list[str], note: Note
) -> str | None:
    """The identifier with the fewest values, of those that have every class more than once."""
    for name in sorted(identifiers, key=lambda name: table[name].nunique()):
        if not by_class or table.groupby(by_class, observed=True)[name].nunique().min() > 1:
            note(
                f"the windows of each {name!r} are held out together "
                f"({option('group_by')} names another column)"
            )
            return name
    return None


def _by_recording(
    table: pd.DataFrame,
    recordings: Recordings,
    windows: Windows,
    naming: list[str],
    by_class: list[str],
    note: Note,
) -> tuple[pd.DataFrame, str]:
    """The table with a column of groups, and that column's name."""
    if naming:
        groups = table.groupby(naming, observed=True, dropna=False).ngroup().to_numpy(copy=True)
    else:  # a new recording starts wherever the class changes
        groups = np.cumsum(changes(recordings.frame[by_class]))[windows.starts]
    classes = pd.factorize(table[by_class[0]])[0] if by_class else np.zeros(len(table), int)
    alone = [c for c in np.unique(classes[classes >= 0]) if np.ptp(groups[classes == c]) == 0]
    for number in alone:
        own = np.flatnonzero(classes == number)
        stretches = _stretches(windows.starts[own], windows.length)
        groups[own] = np.where(stretches < 0, -1, groups.max() + 1 + stretches)
    if alone:
        which = table[by_class[0]][np.isin(classes, alone)].unique().tolist() if by_class else []
        note(
            f"there is one recording{' of ' + quoted_list(which) if which else ''}, so stretches "
            f"of its time are held out, without the {(groups < 0).sum():,} windows that overlap "
            "two; expect a new recording to score worse"
        )
    elif len(naming) == 1 and not recordings.file_column:
        return table, naming[0]
    name = unique_name("stretch of time" if alone else "recording", set(table))
    return table.assign(**{name: groups})[groups >= 0].reset_index(drop=True), name


def _stretches(starts: Array, length: int) -> Array:
    """Each window's stretch of time; -1 if it shares a sample with a window of an earlier one."""
    stretches, free_from = np.arange(len(starts)) * _STRETCHES // len(starts), 0
    for stretch in range(_STRETCHES):
        stretches[(stretches == stretch) & (starts < free_from)] = -1
        free_from = max(free_from, starts[stretches == stretch].max(initial=-length) + length)
    return stretches
