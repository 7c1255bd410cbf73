"""Measuring builds of one model on one chip, all on the same rows."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from treec.codegen.sources import Sources
from treec.costs.bound import longest_path
from treec.errors import DataError
from treec.ir import Array, Model
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import Firmware, Measurement, TooBigError, measure
from treec.witness import find_witnesses
from treec.witness.close_calls import breed, close_calls

MAX_TYPICAL_ROWS = 2000
_WITNESS_SPLITS = 300
# The search for the slowest row emulates about this many instructions, or a few dozen rows.
_SEARCH_INSTRUCTIONS = 30_000_000
_GENERATIONS = 8

Worst = Literal["bound", "largest seen", "largest seen, replay not reached"]


@dataclass(frozen=True)
class Timing:
    """Instructions for one prediction; cycles on AVR."""

    mean: float
    worst: int
    worst_is: Worst
    stack: int  # bytes, the most seen


@dataclass(frozen=True)
class Cost:
    sources: Sources
    flash: int  # bytes of `predict`, with its tables and every helper
    ram: int
    timing: Timing | None  # None if the chip cannot hold it
    too_big: TooBigError | None = None


class Bench:
    """`data` holds encoded rows. Without any, the mean is taken over ordinary witness rows."""

    def __init__(self, model: Model, sources: Sources, data: Array | None = None) -> None:
        if data is not None and not len(data):
            raise DataError("the data has no rows; give some, or leave it out")
        self._model, self._interface = model, sources.interface
        self._data = None if data is None else sources.interface.as_inputs(data)
        self.typical_kind = "witness rows" if data is None else "data rows"

    @functools.cached_property
    def typical_rows(self) -> Array:
        rows = self._witnesses[1] if self._data is None else self._data
        return _sample(rows, MAX_TYPICAL_ROWS)

    @functools.cached_property
    def close_calls(self) -> Array:
        return close_calls(self._model, self._pool)

    @functools.cached_property
    def _witnesses(self) -> tuple[Array, Array]:
        """All of them, and the ordinary ones."""
        dtype, missing = self._interface.value_dtype, self._interface.takes_missing
        found = find_witnesses(self._model, dtype, missing=missing, max_splits=_WITNESS_SPLITS)
        return found.rows, found.rows[found.ordinary]

    @functools.cached_property
    def _pool(self) -> Array:
        return np.vstack([self.typical_rows, self._witnesses[0]])

    def cost(self, sources: Sources) -> Cost:
        firmware = build_predictor(sources)
        flash, ram = firmware.image.flash, firmware.image.ram
        try:
            firmware.check_flash()
            return Cost(sources, flash, ram, self._time(firmware, f"{sources.name}_replay"))
        except TooBigError as error:
            return Cost(sources, flash, ram, None, error)

    def _time(self, firmware: Firmware, replay: str) -> Timing:
        runs: list[Measurement] = []

        def speed(rows: Array) -> Array:
            runs.append(measure(firmware, rows))
            return -runs[-1].counts

        typical = -speed(self.typical_rows)
        size = int(np.clip(_SEARCH_INSTRUCTIONS / typical.max() / (_GENERATIONS + 1), 8, 500))
        slowest = self.typical_rows[np.argsort(typical)[-8:]]
        seeds = np.vstack([slowest, self.close_calls, _sample(self._witnesses[0], size)])
        breed(seeds, speed, _GENERATIONS, size)

        mean, stack = float(typical.mean()), max(run.stack for run in runs)
        if (bound := longest_path(firmware)) is not None:
            return Timing(mean, bound, "bound", stack)
        worst = max(int(run.counts.max()) for run in runs)
        # The compiler may add a suffix to the name, as in replay.constprop.0.
        missed = all(replay in (name.partition(".")[0] for name in run.unreached) for run in runs)
        kind: Worst = "largest seen, replay not reached" if missed else "largest seen"
        return Timing(mean, worst, kind, stack)


def _sample(rows: Array, count: int) -> Array:
    return rows[np.random.default_rng(0).permutation(len(rows)) < count]
