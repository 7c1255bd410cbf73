"""What window features mean. treec/ir/window.py defines them."""

import numpy as np

from treec.ir import Array
from treec.ir.window import BANDS, FEATURE_TYPE, RATIO_BITS, SAMPLE_TYPE, Window

_VALUES_AT_ONCE = 1 << 18  # of samples; this bounds the memory that int64 copies take


@np.errstate(over="ignore")
def scaled(window: Window, readings: Array) -> Array:
    """Readings, whose last axis is the channel, times their scales."""
    scales = np.array([channel.scale for channel in window.channels], np.float32)
    return np.asarray(readings.astype(np.float32) * scales)


def to_samples(window: Window, readings: Array) -> Array:
    """The samples for readings, whose last axis is the channel."""
    limits = np.iinfo(SAMPLE_TYPE)
    values = scaled(window, readings).clip(limits.min, limits.max).astype(np.float64)
    return np.asarray(np.trunc(values + np.copysign(0.5, values)), SAMPLE_TYPE)


def window_features(window: Window, samples: Array) -> Array:
    """Windows x features, from samples as windows x samples x channels."""
    found = np.empty((len(samples), len(window.features)), FEATURE_TYPE)
    count = max(1, _VALUES_AT_ONCE // (window.length * len(window.channels)))
    for start in range(0, len(samples), count):
        part = slice(start, start + count)
        statistics = _Statistics(window, samples[part])
        found[part] = np.stack([statistics.of(*feature) for feature in window.features], axis=1)
    return found


class _Statistics:
    """Each statistic is the method of its name, and gives a value for each window."""

    def __init__(self, window: Window, samples: Array) -> None:
        self._length, self._area_stride = window.length, window.area_stride
        self._x = samples.transpose(2, 0, 1).astype(np.int64, order="C")
        self._means = self._x.sum(axis=2) // self._length
        self._centred = self._x - self._means[..., None]
        self._known: dict[tuple[str, tuple[int, ...]], Array] = {}

    def of(self, statistic: str, channels: tuple[int, ...]) -> Array:
        if (statistic, channels) not in self._known:
            if statistic in BANDS:
                found = self.band_energy(*channels, block=2 ** BANDS[statistic])
            else:
                found = getattr(self, statistic.replace(" ", "_"))(*channels)
            self._known[statistic, channels] = found
        return self._known[statistic, channels]

    def _average(self, values: Array) -> Array:
        return values.sum(axis=1) // self._length

    def mean(self, c: int) -> Array:
        return self._means[c]

    def variance(self, c: int) -> Array:
        return self._average(self._centred[c] ** 2)

    def energy(self, c: int) -> Array:
        return self._average(self._x[c] ** 2)

    def minimum(self, c: int) -> Array:
        return self._x[c].min(axis=1)

    def maximum(self, c: int) -> Array:
        return self._x[c].max(axis=1)

    def range(self, c: int) -> Array:
        return np.ptp(self._x[c], axis=1)

    def mean_step(self, c: int) -> Array:
        return self._average(np.abs(np.diff(self._x[c])))

    def crossings(self, c: int) -> Array:
        return np.diff(self._centred[c] > 0).sum(axis=1)

    def peaks(self, c: int) -> Array:
        steps, is_high = np.diff(self._x[c]), self._centred[c][:, 1:-1] > 0
        return (is_high & (steps[:, :-1] > 0) & (steps[:, 1:] <= 0)).sum(axis=1)

    def band_energy(self, c: int, *, block: int) -> Array:
        whole = self._x[c][:, : self._length // block * block]
        halves = whole.reshape(len(whole), -1, 2, block // 2).sum(axis=3)
        return self._average(block * (np.abs(halves[..., 0] - halves[..., 1]) // block) ** 2)

    def covariance(self, c: int, other: int) -> Array:
        return self._average(self._centred[c] * self._centred[other])

    def correlation(self, *pair: int) -> Array:
        covariance = self.of("covariance", pair)
        one, other = (_root(self.of("variance", (c,))) for c in pair)
        return np.sign(covariance) * _ratio(np.abs(covariance), one * other)

    def signed_area(self, *pair: int) -> Array:
        x, y = self._x[list(pair), :, :: self._area_stride]
        return self._average(x * np.roll(y, -1, axis=1) - np.roll(x, -1, axis=1) * y)

    def variance_share(self, *axes: int) -> Array:
        variances = [self.of("variance", (c,)) for c in axes]
        return _ratio(variances[0], np.sum(variances, axis=0))

    def norm_minimum(self, *axes: int) -> Array:
        return _root((self._x[list(axes)] ** 2).sum(axis=0).min(axis=1))

    def norm_maximum(self, *axes: int) -> Array:
        return _root((self._x[list(axes)] ** 2).sum(axis=0).max(axis=1))

    def norm_range(self, *axes: int) -> Array:
        return self.of("norm maximum", axes) - self.of("norm minimum", axes)

    def norm_rms(self, *axes: int) -> Array:
        return _root(np.sum([self.of("energy", (c,)) for c in axes], axis=0))


def _root(values: Array) -> Array:
    """A float64's square root rounds down rightly for all numbers below 2 ** 52."""
    return np.asarray(np.sqrt(values), np.int64)


def _ratio(part: Array, whole: Array) -> Array:
    quotient = (part << RATIO_BITS) // np.maximum(whole, 1)
    return np.where(whole > 0, np.minimum(quotient, 2**RATIO_BITS - 1), 0)
