"""What window features cost on a chip, so that a fit to a budget can charge for them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treec.codegen.common.window import CALLEES, Calculation
from treec.importers.windows import with_window
from treec.inputs.windows import window_of
from treec.ir import Array, Model
from treec.ir.window import Window, WindowFeature
from treec.targets import TARGETS


class _Cost(NamedTuple):
    flash: int  # bytes
    per_call: int  # instructions; cycles on AVR
    per_sample: float = 0


# Each routine of templates/c/common/window_routines.c.j2, as gcc -Os builds it, rounded up: for a
# Cortex-M0, the slowest 32-bit chip, and for AVR. A call's cost includes those that it makes.
_COSTS = {
    "average": (_Cost(80, 0), _Cost(240, 0)),
    "root": (_Cost(40, 205), _Cost(170, 2100)),
    "ratio": (_Cost(52, 130), _Cost(160, 450)),
    "correlation": (_Cost(40, 145), _Cost(100, 620)),
    "moments": (_Cost(150, 130, 9.5), _Cost(460, 1200, 92)),
    "covariance": (_Cost(110, 40, 10), _Cost(420, 900, 86)),
    "signed_area": (_Cost(100, 40, 17.5), _Cost(400, 500, 155)),
    "extremes": (_Cost(52, 15, 11), _Cost(170, 100, 30)),
    "mean_step": (_Cost(56, 35, 11), _Cost(150, 300, 40)),
    "crossings": (_Cost(48, 15, 10), _Cost(170, 100, 34)),
    "peaks": (_Cost(60, 15, 14), _Cost(180, 100, 40)),
    "norms_2": (_Cost(90, 430, 19), _Cost(250, 4400, 150)),
    "norms_3": (_Cost(104, 430, 24), _Cost(320, 4400, 245)),
    "band_1": (_Cost(60, 40, 8.5), _Cost(210, 400, 72)),
    "band_2": (_Cost(72, 40, 6), _Cost(260, 400, 46)),
    "band_3": (_Cost(84, 40, 8.5), _Cost(290, 400, 40)),
    "band_4": (_Cost(90, 40, 7), _Cost(290, 400, 32)),
}
_CALLING = _Cost(18, 10), _Cost(70, 70)  # passing the arguments, and keeping the result
_STORING = _Cost(6, 4), _Cost(32, 32)  # one feature into the row
_LONG_DIVISION = _Cost(150, 105), _Cost(330, 720)  # more for `average`, but by a power of two
_AVERAGES_IN_MOMENTS = 3


@dataclass(frozen=True)
class FeatureCosts:
    """The costs come in *parts*, such as a routine's code or one pass over a channel's samples.

    Columns share parts. Each is paid for once, when the first column that needs it is used.
    """

    window: Window
    needs: Array  # columns x parts
    flash: Array  # by part, in bytes
    instructions: Array  # by part; cycles on AVR
    base_flash: int
    base_instructions: int

    def total(self, columns: ArrayLike) -> tuple[int, int]:
        """The flash and instructions that these columns take together, erring high."""
        parts = self.needs[np.asarray(columns, int)].any(axis=0)
        flash, instructions = self.flash[parts].sum(), self.instructions[parts].sum()
        return self.base_flash + int(flash), self.base_instructions + int(instructions)

    def attach(self, model: Model) -> Model:
        """A model of these columns, with the window in front, as it is linked."""
        return with_window(model, self.window)


def feature_costs(X: object, cpu: str) -> FeatureCosts | None:
    """The costs of X's columns, if `WindowFeatures` made them."""
    if (window := window_of(X)) is None:
        return None
    features = dict(zip(window.feature_names, window.features, strict=True))
    columns = list(getattr(X, "columns", ()))
    if not features.keys() >= set(columns):
        return None
    kind = int(TARGETS[cpu].family == "avr")
    needed = [_parts(window, features[name], kind) for name in columns]
    costs = dict(sorted(part for parts in needed for part in parts.items()))
    needs = np.array([[name in parts for name in costs] for parts in needed])
    flash, instructions = np.array(list(costs.values())).T
    base = _CALLING[kind]  # of NAME_features, and of NAME_predict
    return FeatureCosts(window, needs, flash, instructions, 2 * base.flash, 2 * base.per_call)


def _parts(window: Window, feature: WindowFeature, kind: int) -> dict[str, tuple[int, int]]:
    """The flash and instructions of each part of one feature, by a name for the part."""
    calculation = Calculation("", window.channel_names, [feature])
    calling, storing = _CALLING[kind], _STORING[kind]
    division = _LONG_DIVISION[kind] if window.length.bit_count() > 1 else _Cost(0, 0)
    parts = {str(feature): (storing.flash, storing.per_call)}
    for routine in calculation.routines:
        parts[routine] = _COSTS[routine][kind].flash + division.flash * (routine == "average"), 0
    for _, variable, routine, _ in calculation.calls:
        _, per_call, per_sample = _COSTS[routine][kind]
        if "average" in CALLEES.get(routine, ()):
            per_call += division.per_call * (_AVERAGES_IN_MOMENTS if routine == "moments" else 1)
        samples = len(
            range(0, window.length, window.area_stride if routine == "signed_area" else 1)
        )
        instructions = calling.per_call + per_call + round(per_sample * samples)
        parts[variable] = calling.flash, instructions
    return parts
