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
from treec.witness import witness_rows
from treec.witness.close_calls import breed, close_calls

_DATA_ROWS, _WITNESS_ROWS = 1000, 200  # the most that a mean is taken over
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
    program: bytes  # the linked code and tables; different sources may give the same
    flash: int  # bytes of `predict`, with its tables and every helper
    ram: int
    timing: Timing | None  # None if the chip cannot hold it
    too_big: TooBigError | None = None


class Profiler:
    """`data` holds encoded rows. Without any, the mean is taken over witness rows."""

    def __init__(self, model: Model, sources: Sources, data: Array | None = None) -> None:
        if data is not None and not len(data):
            raise DataError("the data has no rows; give some, or leave it out")
        self._model, self._interface = model, sources.interface
        self._data = None if data is None else sources.interface.as_inputs(data)
        self.typical_kind = "witness rows" if data is None else "data rows"
        self._timings: dict[bytes, Timing] = {}

    @functools.cached_property
    def typical_rows(self) -> Array:
        if self._data is None:
            return _sample(self._witnesses, _WITNESS_ROWS)
        return _sample(self._data, _DATA_ROWS)

    @functools.cached_property
    def close_calls(self) -> Array:
        return close_calls(self._model, np.vstack([self.typical_rows, self._witnesses]))

    @functools.cached_property
    def _witnesses(self) -> Array:
        dtype, missing = self._interface.value_dtype, self._interface.takes_missing
        return witness_rows(self._model, dtype, missing=missing, max_splits=_WITNESS_SPLITS)

    def cost(self, sources: Sources) -> Cost:
        firmware = build_predictor(sources)
        program, flash, ram = firmware.image.code.data, firmware.image.flash, firmware.image.ram
        try:
            firmware.check_flash()
            if program not in self._timings:
                self._timings[program] = self._time(firmware, f"{sources.name}__replay")
        except TooBigError as error:
            return Cost(sources, program, flash, ram, None, error)
        return Cost(sources, program, flash, ram, self._timings[program])

    def _time(self, firmware: Firmware, replay: str) -> Timing:
        runs: list[Measurement] = []

        def speed(rows: Array) -> Array:
            runs.append(measure(firmware, rows))
            return -runs[-1].counts

        typical = -speed(self.typical_rows)
        size = int(np.clip(_SEARCH_INSTRUCTIONS / typical.max() / (_GENERATIONS + 1), 8, 500))
        slowest = self.typical_rows[np.argsort(typical)[-8:]]
        seeds = np.vstack([slowest, self.close_calls, _sample(self._witnesses, size)])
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
