"""From a user's windows of readings to samples, and from samples to a model's rows."""

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from treec.data.names import match_columns
from treec.errors import DataError, OptionError, option, warn
from treec.inputs.tables import ArrayTable, as_table
from treec.ir import Array, Model
from treec.ir.window import SAMPLE_TYPE, Window
from treec.reference.windows import scaled, to_samples, window_features
from treec.wording import quoted_list

if TYPE_CHECKING:
    import pandas as pd

_KEY = "treec window"  # in the `attrs` of a frame of features


def as_windows(X: Any, shape: tuple[int, int] | None = None) -> Array:
    """Finite readings as windows x samples x channels. `shape` is that of one window."""
    try:
        readings = np.asarray(X)
        if readings.dtype.kind not in "iuf":
            readings = readings.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise DataError(
            "the windows must hold numbers, and all have the same length and channels"
        ) from error
    if readings.ndim != 3 or (shape and readings.shape[1:] != shape):
        raise _wrong_shape(readings.shape, shape)
    if not (is_finite := np.isfinite(readings)).all():
        window, sample, channel = np.argwhere(~is_finite)[0]
        raise DataError(
            f"the samples have a gap: X[{window}, {sample}, {channel}] is "
            f"{readings[window, sample, channel]}; fill it in, or leave that window out"
        )
    return readings


def _wrong_shape(found: tuple[int, ...], shape: tuple[int, int] | None) -> DataError:
    wanted = "windows x samples x channels"
    if shape:
        wanted = f"windows x {shape[0]:,} samples x {shape[1]} channels"
    return DataError(f"X must be {wanted}, but its shape is {found}; pass one window as [window]")


def samples_of(window: Window, readings: Array) -> Array:
    """The samples for windows of readings, with a warning where they lose more than in training."""
    values, limits = scaled(window, readings), np.iinfo(SAMPLE_TYPE)
    names = np.array(window.channel_names, object)
    if (is_cut := ((values < limits.min - 1) | (values > limits.max + 1)).any(axis=(0, 1))).any():
        warn(
            f"some readings of {quoted_list(names[is_cut])} are beyond int16 once scaled, and "
            f"count as its limit; check their units, or fit with a smaller {option('scale')}"
        )
    was_whole = [channel.whole and channel.scale == 1 for channel in window.channels]
    is_rounded = (values != np.rint(values)).any(axis=(0, 1)) & was_whole
    if is_rounded.any():
        warn(
            f"the readings of {quoted_list(names[is_rounded])} were whole numbers in training, "
            "so their fractions are rounded away; check their units"
        )
    return to_samples(window, readings)


def features_of(window: Window, readings: Array) -> Array:
    """Windows x features, for windows of readings."""
    return window_features(window, samples_of(window, readings))


def windows_in(window: Window, X: Any) -> Array | None:
    """The windows of readings that X holds, or None if it holds features.

    X is an array of windows, or a table of recordings with a column for each channel.
    """
    if _is_array_of_windows(X):
        return as_windows(X, window.shape)
    table = as_table(X)
    if table.names is None:
        if table.shape[1] != len(window.features):
            raise _wrong_shape(table.shape, window.shape)
        if table.shape == window.shape and table is not X:
            warn("X was taken for rows of features; if it is one window, pass it as [window]")
        return None
    if None not in match_columns(window.feature_names, list(map(str, table.names))):
        return None
    from treec.inputs.recordings import cut_windows, recordings_in  # it needs pandas

    return cut_windows(window, recordings_in(table)).readings


def _is_array_of_windows(X: Any) -> bool:
    """Whether X is an array or nested lists, and not a table of two dimensions."""
    if isinstance(X, list | tuple):
        return bool(X) and np.asarray(X[0], object).ndim == 2
    return isinstance(X, np.ndarray) and X.ndim != 2 and not X.dtype.names


def feature_table(window: Window, X: Any) -> Any:
    """X as a table of the window's features, which it may be already."""
    readings = windows_in(window, X)
    return X if readings is None else ArrayTable(features_of(window, readings).astype(np.float64))


def with_recording(model: Model, column: str) -> Model:
    """The model, reading tables in which this column names the recordings."""
    if not model.window:
        raise OptionError(f"the model takes no windows; leave out {option('recording')}")
    return replace(model, window=replace(model.window, recording=(column,)))


def keep_window(frame: "pd.DataFrame", window: Window) -> None:
    """Have a frame of features remember their window, as text, which pandas need not copy."""
    frame.attrs[_KEY] = msgspec.json.encode(window).decode()


def window_of(X: Any) -> Window | None:
    """The window that a table's features came from, if it remembers one."""
    text = getattr(X, "attrs", {}).get(_KEY)
    return msgspec.json.decode(text, type=Window) if text else None
