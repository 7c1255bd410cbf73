"""C for window features: a short routine for each kind, and calls for those that a model reads.

Every loop has a constant count, and nothing divides, so the worst case can be proven on any chip.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.common.interface import EnumMember
from treec.codegen.common.literals import number
from treec.codegen.common.names import quoted
from treec.ir.window import BANDS, FEATURE_TYPE, RATIO_BITS, Window, WindowFeature
from treec.reference.windows import window_features
from treec.witness.windows import NOISE_FACTOR, NOISE_INCREMENT, noise_window

_DIGIT_BITS = 16  # `average` divides a digit at a time
_CHECKSUM_FACTOR = 31

# The routines of c/common/window.c.j2 that call others.
CALLEES = {
    **dict.fromkeys(("moments", "covariance", "mean_step", "signed_area"), ("average",)),
    **{f"band_{level}": ("average",) for level in BANDS.values()},
    **dict.fromkeys(("norms_2", "norms_3"), ("root",)),
    "correlation": ("ratio",),
}


class Call(NamedTuple):
    """`const TYPE VARIABLE = NAME__ROUTINE(ARGUMENTS);`"""

    type: str
    variable: str
    routine: str
    arguments: str


class Calculation:
    """The calls that some features take, in order. Features share a call wherever they can."""

    def __init__(self, prefix: str, channels: list[str], features: Iterable[WindowFeature]) -> None:
        self._prefix, self._channels = prefix, channels
        self._calls: dict[str, Call] = {}
        self.values = [self._value(statistic, own) for statistic, own in features]

    @property
    def calls(self) -> list[Call]:
        return list(self._calls.values())

    @property
    def routines(self) -> set[str]:
        called = {call.routine for call in self.calls}
        return called.union(*(CALLEES.get(routine, ()) for routine in called))

    def _call(self, routine: str, own: Iterable[object], *arguments: str, result: str = "") -> str:
        variable = "_".join([routine, *map(str, own)])
        result_type = f"{self._prefix}__{result}" if result else "int32_t"
        self._calls.setdefault(variable, Call(result_type, variable, routine, ", ".join(arguments)))
        return variable

    def _pass(self, routine: str, own: tuple[int, ...], *arguments: str, result: str = "") -> str:
        """A call that goes through the samples of some channels."""
        starts = (f"&samples[{self._channels[channel]}]" for channel in own)
        return self._call(routine, own, *starts, *arguments, result=result)

    def _moments(self, channel: int) -> str:
        return self._pass("moments", (channel,), result="summary")

    def _sum(self, field: str, own: Iterable[int]) -> str:
        return " + ".join(f"(uint32_t){self._moments(channel)}.{field}" for channel in own)

    def _value(self, statistic: str, own: tuple[int, ...]) -> str:
        """The C expression for a feature."""
        match statistic.split():
            case ["mean" | "variance" | "energy"]:
                return f"{self._moments(own[0])}.{statistic}"
            case ["minimum" | "maximum" | "range"]:
                return _from_span(self._pass("extremes", own, result="span"), statistic)
            case ["mean", "step"] | ["signed", "area"]:
                return self._pass(statistic.replace(" ", "_"), own)
            case ["crossings" | "peaks"]:
                return self._pass(statistic, own, self._value("mean", own))
            case ["covariance"]:
                return self._pass(statistic, own, *(f"&{self._moments(c)}" for c in own))
            case ["correlation"]:
                roots = (self._call("root", [c], self._sum("variance", [c])) for c in own)
                return self._call(statistic, own, self._value("covariance", own), *roots)
            case ["variance", "share"]:
                part, whole = self._sum("variance", own[:1]), self._sum("variance", own)
                return self._call("ratio", own, part, whole)
            case ["norm", "rms"]:
                return self._call("root", own, self._sum("energy", own))
            case ["norm", end]:
                return _from_span(self._pass(f"norms_{len(own)}", own, result="span"), end)
        return self._pass(f"band_{BANDS[statistic]}", own)


def _from_span(span: str, statistic: str) -> str:
    return f"{span}.maximum - {span}.minimum" if statistic == "range" else f"{span}.{statistic}"


class Division(NamedTuple):
    """Below `length << 16`, `value / length` is `(value * factor) >> shift`."""

    factor: int
    shift: int


class WindowTest(NamedTuple):
    """What the self-test must find for the window of `noise_window`."""

    checksum: int  # of its features
    noise_factor: int = NOISE_FACTOR
    noise_increment: int = NOISE_INCREMENT
    checksum_factor: int = _CHECKSUM_FACTOR


@dataclass(frozen=True)
class WindowPlan:
    """Templates know it as `window`."""

    length: int
    step: int
    area_stride: int
    channels: tuple[EnumMember, ...]
    channel_count: str  # these three are identifiers
    length_name: str
    step_name: str
    scales: tuple[str, ...]  # none, if readings are samples already
    counter: str  # a type that can index a window's values
    division: Division
    calculation: Calculation
    test: WindowTest | None
    ratio_bits: int = RATIO_BITS
    band_levels: tuple[int, ...] = tuple(BANDS.values())

    @property
    def size(self) -> int:
        """The number of values in a window."""
        return self.length * len(self.channels)


def plan_window(context: Context) -> WindowPlan | None:
    """None for `treec.compile` too, whose C is given features that numpy has computed."""
    window, names = context.model.window, context.names
    if window is None or context.interface.value_dtype != FEATURE_TYPE:
        return None
    channels = tuple(
        EnumMember(names.constant("channel", c.name), quoted(c.name) + c.scaling)
        for c in window.channels
    )
    scales = tuple(number(channel.scale, np.float32) for channel in window.channels)
    farthest = 2 * window.length * len(channels)  # that a loop's counter can get
    return WindowPlan(
        length=window.length,
        step=window.step,
        area_stride=window.area_stride,
        channels=channels,
        channel_count=names.constant("channel", "count"),
        length_name=names.constant("window", "length"),
        step_name=names.constant("window", "step"),
        scales=scales if window.is_scaled else (),
        counter="unsigned" if farthest < 1 << 16 else "uint32_t",
        division=_division(window.length),
        calculation=Calculation(names.prefix, [c.identifier for c in channels], window.features),
        test=_test(window) if context.options.self_test else None,
    )


def _division(length: int) -> Division:
    """By Granlund and Montgomery (1994). A power of two needs only the shift."""
    bits = (length - 1).bit_length()
    if length == 1 << bits:
        return Division(1, bits)
    shift = _DIGIT_BITS + 2 * bits
    return Division(-(-(1 << shift) // length), shift)


def _test(window: Window) -> WindowTest:
    checksum = 0
    for value in window_features(window, noise_window(window)[None])[0].tolist():
        checksum = (checksum * _CHECKSUM_FACTOR + value) % 2**32
    return WindowTest(checksum)
