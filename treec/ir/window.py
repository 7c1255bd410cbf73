"""Window features: a model's inputs, computed from a sensor's recent samples.

They are defined in integers, so that Python and C agree to the bit. A *sample* is an int16 for each
channel. Below, x and y are channels, N is the window's length, and `avg` is a sum over the window
divided by N. Every division and square root rounds down, and every feature fits an int32.

mean              avg(x), called m below
variance          avg((x - m) ** 2)
energy            avg(x ** 2)
minimum, maximum  of x
range             maximum - minimum
mean step         avg(|x[i] - x[i - 1]|), in which the first sample has no step
crossings         how often x passes from above m to not above it, or back
peaks             how many x[i] are above m and x[i - 1], and not below x[i + 1]
band K energy     avg(d ** 2), by the Haar wavelet. The samples of each whole block of 2 ** K
                  share a d: the absolute difference between its halves' sums, divided by 2 ** K
covariance        avg((x - m of x) * (y - m of y))
correlation       ratio(|covariance|, sqrt(variance of x) * sqrt(variance of y)), with the
                  covariance's sign
signed area       avg(x[i] * y[j] - x[j] * y[i]), where i is every `area_stride`th sample, and j is
                  the next such or, after the last, the first. It is positive where x leads y
variance share    ratio(the first channel's variance, the sum of all its channels' variances)
norm minimum      the least sqrt(x ** 2 + y ** 2 + ...); norm maximum and norm range are alike
norm rms          sqrt(the sum of its channels' energies)

`ratio(a, b)` is `1024 * a / b` but at most 1023, and 0 where b is 0.
"""

from typing import NamedTuple

import numpy as np

from treec.ir.arrays import Record
from treec.ir.guards import require

SAMPLE_TYPE, FEATURE_TYPE = np.dtype(np.int16), np.dtype(np.int32)
MIN_LENGTH, MAX_LENGTH, MAX_CHANNELS = 4, 4096, 32
RATIO_BITS = 10
_AREA_POINTS = 32

BANDS = {f"band {level} energy": level for level in range(1, 5)}
OF_A_CHANNEL = (
    *("mean", "variance", "minimum", "maximum", "range", "energy"),
    *("mean step", "crossings", "peaks", *BANDS),
)
OF_A_PAIR = ("covariance", "correlation", "signed area")
OF_A_SENSOR = ("norm minimum", "norm maximum", "norm range", "norm rms")
SHARE = "variance share"
AXIS_COUNTS = (2, 3)  # of a sensor; the sum of more squares could overflow

_CHANNEL_COUNTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(OF_A_CHANNEL, (1,)),
    **dict.fromkeys(OF_A_PAIR, (2,)),
    **dict.fromkeys((*OF_A_SENSOR, SHARE), AXIS_COUNTS),
}
_PLAIN_NAME = str.maketrans('[]{}<":,', "()()____")  # XGBoost or LightGBM refuses each of these


class Channel(Record, frozen=True):
    """One axis of a sensor.

    A *reading* becomes a sample thus: it is multiplied by `scale` in float32, limited to the range
    of int16, and rounded to the nearest whole number, a half going away from zero.
    """

    name: str
    scale: float = 1.0
    whole: bool = True  # whether its readings were whole numbers in training

    @property
    def scaling(self) -> str:
        """The words that follow its name to state its scale, if that is not 1."""
        return "" if self.scale == 1 else f" times {self.scale:g}"


class WindowFeature(NamedTuple):
    statistic: str
    channels: tuple[int, ...]


class Window(Record, frozen=True):
    """How a recording is cut into windows, and the feature that each of a model's inputs holds."""

    length: int  # in samples
    step: int  # from one window's start to the next one's
    channels: tuple[Channel, ...]
    features: tuple[WindowFeature, ...]

    # How a table of samples is read.
    named_channels: bool = True  # if not, the names are made up and columns match by position
    recording: tuple[str, ...] = ()  # a recording ends where any of these columns changes...
    time: str = ""  # ...or where this one jumps

    @property
    def shape(self) -> tuple[int, int]:
        return self.length, len(self.channels)

    @property
    def area_stride(self) -> int:
        return max(1, self.length // _AREA_POINTS)

    @property
    def channel_names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def feature_names(self) -> list[str]:
        """As in "ax mean" and "ax ay correlation"."""
        names = [name.translate(_PLAIN_NAME) for name in self.channel_names]
        return [
            " ".join([*(names[c] for c in (own[:1] if statistic == SHARE else own)), statistic])
            for statistic, own in self.features
        ]

    @property
    def is_scaled(self) -> bool:
        """Whether a reading can differ from its sample."""
        return any(channel.scale != 1 or not channel.whole for channel in self.channels)

    def check(self, input_names: list[str]) -> None:
        """Refuse fields that do not fit each other."""
        require(MIN_LENGTH <= self.length <= MAX_LENGTH, "a window's length is out of range")
        require(1 <= self.step <= self.length, "a window's step is out of range")
        require(1 <= len(self.channels) <= MAX_CHANNELS, "a window's channels are out of range")
        require([is_scale(channel.scale) for channel in self.channels], "a scale is out of range")
        for statistic, own in self.features:
            require(len(own) in _CHANNEL_COUNTS.get(statistic, ()), "a window feature is unknown")
            require([0 <= c < len(self.channels) for c in own], "a feature's channel is unknown")
            require(2 ** BANDS.get(statistic, 0) <= self.length, "a band is longer than its window")
        require(self.feature_names == input_names, "window features and inputs differ")


def is_scale(value: float) -> bool:
    """Whether a float32 holds it, with room to spare."""
    return 1e-30 <= value <= 1e30
