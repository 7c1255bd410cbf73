"""Measuring the encodings of one model on one chip, all on the same rows."""

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np

from treec.codegen.choice import candidates
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.costs.footprint import Footprint
from treec.errors import DataError, option
from treec.ir import Array, Model
from treec.reference.windows import to_samples, window_features
from treec.runtime.chip import WINDOW_FUNCTIONS, build_predictor, check_function, function_names
from treec.runtime.emulation import TooBigError
from treec.runtime.emulation.trace import Trace
from treec.targets import find_chip
from treec.witness import find_witnesses
from treec.witness.close_calls import close_calls, evolve
from treec.witness.windows import witness_windows

_DATA_ROWS, _WITNESS_ROWS = 1000, 200  # the most that a mean is taken over
_WITNESS_SPLITS = 300
# The search for the slowest row emulates about this many instructions, or a few dozen rows.
_SEARCH_INSTRUCTIONS = 30_000_000
_GENERATIONS, _LEAST_POPULATION, _MOST_POPULATION = 8, 8, 500
_CODE_OUTGROWS_TABLES = 1024  # bytes of tables, past which code is always the larger


class EncodingCost:
    """What one function takes in one encoding. Each figure is found when it is first asked for.

    If it is `too_big` for the chip, it has only `flash` and `ram`, and the others are None.
    """

    def __init__(self, sources: Sources, footprint: Footprint, profiler: "Profiler") -> None:
        self.sources, self.options = sources, sources.options
        self.footprint, self._profiler = footprint, profiler
        self.flash, self.ram = footprint.flash, footprint.ram
        self.program = footprint.firmware.image.code.data  # different sources may give the same

    def __repr__(self) -> str:
        return f"EncodingCost({self.label}, flash={self.flash})"

    @property
    def label(self) -> str:
        """The options that give this encoding, as the user would write them."""
        backend, layout = self.options.backend, self.options.layout
        label = option("layout", layout) if layout else option("backend", backend)
        if backend == "tables" and self.options.optimize == "speed":
            return f"{label} {option('optimize', 'speed')}"
        return label

    @functools.cached_property
    def too_big(self) -> TooBigError | None:
        firmware = self.footprint.firmware
        try:
            firmware.check_flash()
            if firmware.chip.ram:
                firmware.check_ram(self._extremes[1])
        except TooBigError as error:
            return error
        return None

    @functools.cached_property
    def mean(self) -> float | None:
        """Instructions for one row; cycles on AVR."""
        if self.too_big:
            return None
        return float(self.footprint.measure(self._profiler.typical_rows).counts.mean())

    @property
    def worst(self) -> int | None:
        return None if self.too_big else self._extremes[0]

    @property
    def stack(self) -> int | None:
        return None if self.too_big else self._extremes[1]

    @property
    def cycles(self) -> int | None:
        """A bound for a Cortex-M0 with no wait states. None for any other CPU."""
        return self.footprint.bound.cycles if self.footprint.bound else None

    @property
    def worst_is(self) -> Literal["bound", "largest seen"] | None:
        """What `worst` and `stack` are."""
        if self.too_big:
            return None
        return "bound" if self.footprint.bound else "largest seen"

    @property
    def no_bound(self) -> str | None:
        """Why no bound was proved, if none was."""
        return self.footprint.obstacle

    @functools.cached_property
    def _extremes(self) -> tuple[int, int]:
        if bound := self.footprint.bound:
            return bound.worst, bound.stack
        return self._profiler.search(self.footprint.measure)


class Profiler:
    """Measures one function of the C: `function`, or else the first, which is usually predict.

    The mean is over `data`, encoded rows, or else witness rows. For a function that takes samples,
    a row is a window, and the mean is over `readings`, windows x samples x channels.
    """

    def __init__(
        self,
        model: Model,
        sources: Sources,
        data: Array | None = None,
        function: str | None = None,
        readings: Array | None = None,
    ) -> None:
        if data is not None and not len(data):
            raise DataError("the data has no rows; give some, or leave it out")
        self.model, self.chip = model, find_chip(sources.options.cpu)
        self.function = function_names(sources)[0] if function is None else function
        check_function(sources, self.function)
        self._interface = sources.interface
        self._data = None if data is None else sources.interface.as_inputs(data)
        self._window = window = model.window if self.function in WINDOW_FUNCTIONS else None
        if window:
            self._data = None if readings is None else _flat(to_samples(window, readings))
        origin = "witness" if self._data is None else "data"
        self.typical_kind = f"{origin} {'windows' if window else 'rows'}"
        self._footprints: dict[tuple[str, bytes], Footprint] = {}  # by CPU and program

    @functools.cached_property
    def typical_rows(self) -> Array:
        if self._data is None:
            return _sample(self._witnesses, _WITNESS_ROWS)
        return _sample(self._data, _DATA_ROWS)

    @functools.cached_property
    def close_calls(self) -> Array:
        if self._window:  # no search leads from features back to samples
            return self._witnesses[:0]
        return close_calls(self.model, np.vstack([self.typical_rows, self._witnesses]))

    @functools.cached_property
    def _witnesses(self) -> Array:
        if self._window:
            return _flat(witness_windows(self._window, _WITNESS_ROWS))
        dtype, missing = self._interface.value_dtype, self._interface.takes_missing
        return find_witnesses(self.model, dtype, missing=missing, max_splits=_WITNESS_SPLITS).rows

    def encoded(self, rows: Array) -> Array:
        """These rows of the measured function as rows for predict."""
        window = self._window
        return window_features(window, rows.reshape(-1, *window.shape)) if window else rows

    def cost(self, sources: Sources) -> EncodingCost:
        firmware = build_predictor(sources, function=self.function)
        key = firmware.chip.name, firmware.image.code.data
        footprint = self._footprints.setdefault(key, Footprint(firmware))
        return EncodingCost(sources, footprint, self)

    def each_encoding(
        self, options: CodeOptions, max_flash: int | None = None
    ) -> list[EncodingCost]:
        """One cost for each distinct program that the options allow, the smallest first.

        Code is slow to compile, so it is left out where even the tables take too much flash.
        """
        max_flash = max_flash or self.chip.flash
        distinct: dict[bytes, EncodingCost] = {}
        tables_first = sorted(candidates(self.model, options), key=lambda c: c.backend != "tables")
        for candidate in tables_first:
            smallest = min((cost.flash for cost in distinct.values()), default=0)
            is_hopeless = max_flash and smallest > max(max_flash, _CODE_OUTGROWS_TABLES)
            if candidate.backend == "tables" or not is_hopeless:
                cost = self.cost(generate(self.model, candidate))
                distinct.setdefault(cost.program, cost)
        return sorted(distinct.values(), key=lambda cost: cost.flash)

    def search(self, measure: Callable[[Array], Trace]) -> tuple[int, int]:
        """Climb towards the slowest row. Returns the largest count and stack that were seen."""
        runs = [measure(self.typical_rows)]
        typical = runs[0].counts

        def speed(rows: Array) -> Array:
            runs.append(measure(rows))
            return -runs[-1].counts

        affordable = _SEARCH_INSTRUCTIONS / typical.max() / (_GENERATIONS + 1)
        population = int(np.clip(affordable, _LEAST_POPULATION, _MOST_POPULATION))
        slowest = self.typical_rows[np.argsort(typical)[-_LEAST_POPULATION:]]
        seeds = np.vstack([slowest, self.close_calls, _sample(self._witnesses, population)])
        evolve(seeds, speed, _GENERATIONS, population)
        return max(int(run.counts.max()) for run in runs), max(run.stack for run in runs)


def _flat(windows: Array) -> Array:
    return windows.reshape(len(windows), -1)


def _sample(rows: Array, count: int) -> Array:
    return rows[np.random.default_rng(0).permutation(len(rows)) < count]
