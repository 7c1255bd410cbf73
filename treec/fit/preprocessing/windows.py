"""The pipeline step from windows of a sensor's readings to their features."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from treec.errors import DataError, OptionError, option
from treec.inputs.windows import as_windows, features_of, keep_window
from treec.ir import Array
from treec.ir import window as ir
from treec.ir.window import Channel, Window, WindowFeature
from treec.wording import plural

_MOST_CHANNELS_ALL_PAIRED = 6  # with more, only the axes of one sensor are paired
_FEWEST_BLOCKS = 2  # of a band, in a window


@dataclass(kw_only=True, repr=False, eq=False)
class WindowFeatures(TransformerMixin, BaseEstimator):
    """Turns windows x samples x channels into a frame of integer features, as the C does.

    Put it first in a Pipeline, before any model that treec supports. docs/windows.md defines the
    features.

    Parameters
    ----------
    channels : list of str, optional
        The channels' names. Two or three that differ only in an x, y or z are the axes of one
        sensor. By default, each three channels in turn are.
    scale : float or list of float, optional
        What readings are multiplied by to make int16 samples; one number, or one for each channel.
        By default it is 1 for a sensor whose readings are all whole and within int16. For any
        other, it is the largest power of ten that keeps the training readings within int16.
    step : int, optional
        The samples from one window's start to the next one's, for the C that takes a sample at a
        time and for scoring a recording. By default it is half the window's length.

    Attributes
    ----------
    window_ : the windows' length and step, each channel's name and scale, and the features.
    """

    channels: Sequence[str] | None = None
    scale: float | Sequence[float] | None = None
    step: int | None = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the windows' shape and the channels' scales."""
        readings = as_windows(X)
        count, length, channel_count = readings.shape
        if not count:
            raise DataError("X has no windows; give some")
        self.window_ = self.window_for(readings.reshape(count * length, channel_count), length)
        self.n_features_in_ = length  # scikit-learn counts the second axis
        return self

    def window_for(self, readings: Array, length: int) -> Window:
        """The window of this length, with all its features, for readings as rows x channels."""
        step, channel_count = _checked_step(length, self.step), readings.shape[1]
        if not 1 <= channel_count <= ir.MAX_CHANNELS:
            raise DataError(
                f"the windows have {channel_count:,} channels, and treec takes 1 to "
                f"{ir.MAX_CHANNELS}; give windows x samples x channels, in that order"
            )
        names = self._names(channel_count)
        sensors = _sensors(names)
        is_whole = (readings == np.rint(readings)).all(axis=0)
        scales = self._scales(readings, is_whole, sensors)
        channels = tuple(map(Channel, names, scales, is_whole.tolist()))
        window = Window(
            length, step, channels, _all_features(length, sensors), self.channels is not None
        )
        if len(set(window.feature_names)) < len(window.features):
            raise OptionError("two channels have the same name, or nearly; rename one")
        return window

    def transform(self, X: ArrayLike) -> pd.DataFrame:
        """A row of features for each window."""
        check_is_fitted(self)
        features = features_of(self.window_, as_windows(X, self.window_.shape))
        frame = pd.DataFrame(features, columns=self.window_.feature_names)
        keep_window(frame, self.window_)
        return frame

    def get_feature_names_out(self, input_features: object = None) -> Array:
        check_is_fitted(self)
        return np.array(self.window_.feature_names, object)

    def to_window(self) -> Window:
        """What the importer puts in front of the rest of the pipeline."""
        check_is_fitted(self)
        return self.window_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _names(self, count: int) -> list[str]:
        if self.channels is None:
            if count <= 3:
                return list("xyz"[:count])
            if count % 3:
                return [f"c{index}" for index in range(count)]
            return [f"{'xyz'[index % 3]}{index // 3 + 1}" for index in range(count)]
        if np.shape(self.channels) != (count,):
            raise OptionError(f"channels must list a name for each of {plural(count, 'channel')}")
        return list(map(str, self.channels))

    def _scales(self, readings: Array, is_whole: Array, sensors: list[list[int]]) -> list[float]:
        if self.scale is not None:
            try:
                scales = np.broadcast_to(np.asarray(self.scale, float), is_whole.shape)
            except (ValueError, TypeError):
                scales = np.zeros(1)
            if not all(map(ir.is_scale, scales)):
                raise OptionError(
                    f"{option('scale', self.scale)} cannot be used; give a number above zero, "
                    f"or one for each of {plural(len(is_whole), 'channel')}"
                )
            return list(scales.tolist())
        lows, highs, scales = readings.min(0), readings.max(0), np.ones(len(is_whole))
        limits = np.iinfo(ir.SAMPLE_TYPE)
        for axes in sensors:  # they share a scale, or their norm would mean nothing
            extent = max(
                float(lows[axes].min()) / limits.min, float(highs[axes].max()) / limits.max
            )
            if extent > 1 or not is_whole[axes].all():
                scales[axes] = 10.0 ** math.floor(-math.log10(np.clip(extent, 1e-29, 1e29)))
        return list(scales.tolist())


def _checked_step(length: int, step: int | None) -> int:
    """The step between windows of this length. Either is refused if it is out of range."""
    if not ir.MIN_LENGTH <= length <= ir.MAX_LENGTH:
        raise OptionError(
            f"a window of {plural(length, 'sample')} cannot be used; choose a length from "
            f"{ir.MIN_LENGTH} to {ir.MAX_LENGTH:,}"
        )
    if step is not None and not (isinstance(step, Integral) and 1 <= step <= length):
        raise OptionError(
            f"{option('step', step)} cannot be used; choose from 1 to the window's {length:,}"
        )
    return length // 2 if step is None else int(step)


def _sensors(names: Sequence[str]) -> list[list[int]]:
    """The channels in groups: each sensor's axes, and each other channel alone."""
    alike = defaultdict(list)  # by the text before and after an axis's letter
    for channel, name in enumerate(names):
        for letter in re.finditer("[xyzXYZ]", name):
            alike[name[: letter.start()], name[letter.end() :]].append(channel)
    sensors, others = [], set(range(len(names)))
    for axes in sorted(alike.values(), key=len, reverse=True):
        if len(axes) in ir.AXIS_COUNTS and others.issuperset(axes):
            sensors.append(axes)
            others -= set(axes)
    return sorted([*sensors, *([channel] for channel in others)])


def _all_features(length: int, sensors: list[list[int]]) -> tuple[WindowFeature, ...]:
    channels = sorted(channel for axes in sensors for channel in axes)
    statistics = [s for s in ir.OF_A_CHANNEL if _FEWEST_BLOCKS * 2 ** ir.BANDS.get(s, 0) <= length]
    features = [WindowFeature(s, (channel,)) for channel in channels for s in statistics]
    for group in [channels] if len(channels) <= _MOST_CHANNELS_ALL_PAIRED else sensors:
        features += [
            WindowFeature(s, pair) for pair in combinations(group, 2) for s in ir.OF_A_PAIR
        ]
    for axes in (axes for axes in sensors if len(axes) > 1):
        turns = (axes[first:] + axes[:first] for first in range(len(axes)))
        features += [WindowFeature(ir.SHARE, tuple(turn)) for turn in turns]
        features += [WindowFeature(s, tuple(axes)) for s in ir.OF_A_SENSOR]
    return tuple(features)
