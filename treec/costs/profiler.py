"""Measuring the encodings of one model on one chip, all on the same rows."""

import functools
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from treec.codegen.choice import candidates
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.costs.bound import longest_path
from treec.errors import DataError, option
from treec.ir import Array, Model
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import Firmware, TooBigError, measure
from treec.targets import find_chip
from treec.witness import find_witnesses
from treec.witness.close_calls import close_calls, evolve

_DATA_ROWS, _WITNESS_ROWS = 1000, 200  # the most that a mean is taken over
_WITNESS_SPLITS = 300
# The search for the slowest row emulates about this many instructions, or a few dozen rows.
_SEARCH_INSTRUCTIONS = 30_000_000
_GENERATIONS, _LEAST_POPULATION, _MOST_POPULATION = 8, 8, 500
_CODE_OUTGROWS_TABLES = 1024  # bytes of tables, past which code is always the larger


@dataclass(frozen=True)
class EncodingCost:
    """What one function takes in one encoding. If it is `too_big` for the chip, it was not run."""

    options: CodeOptions  # those that give this encoding
    sources: Sources = field(repr=False)
    program: bytes = field(repr=False)  # the linked code; different sources may give the same
    flash: int  # bytes, with its tables and every helper
    ram: int  # bytes of static variables
    stack: int | None = None  # bytes, the most seen
    mean: float | None = None  # instructions for one row; cycles on AVR
    worst: int | None = None
    worst_is: Literal["bound", "largest seen", "largest seen, replay not reached"] | None = None
    too_big: TooBigError | None = None

    @property
    def label(self) -> str:
        """The options that give this encoding, as the user would write them."""
        backend, layout = self.options.backend, self.options.layout
        label = option("layout", layout) if layout else option("backend", backend)
        if backend == "tables" and self.options.optimize == "speed":
            return f"{label} {option('optimize', 'speed')}"
        return label


class Profiler:
    """Measures C on an emulator. The mean is over `data`, encoded rows, or else witness rows."""

    def __init__(self, model: Model, sources: Sources, data: Array | None = None) -> None:
        if data is not None and not len(data):
            raise DataError("the data has no rows; give some, or leave it out")
        self.model, self.chip = model, find_chip(sources.options.cpu)
        self._interface = sources.interface
        self._data = None if data is None else sources.interface.as_inputs(data)
        self.typical_kind = "witness rows" if data is None else "data rows"
        self._known: dict[bytes, EncodingCost] = {}  # by program

    @functools.cached_property
    def typical_rows(self) -> Array:
        if self._data is None:
            return _sample(self._witnesses, _WITNESS_ROWS)
        return _sample(self._data, _DATA_ROWS)

    @functools.cached_property
    def close_calls(self) -> Array:
        return close_calls(self.model, np.vstack([self.typical_rows, self._witnesses]))

    @functools.cached_property
    def _witnesses(self) -> Array:
        dtype, missing = self._interface.value_dtype, self._interface.takes_missing
        return find_witnesses(self.model, dtype, missing=missing, max_splits=_WITNESS_SPLITS).rows

    def cost(self, sources: Sources, function: str = "predict") -> EncodingCost:
        """Build one function of the C, and run it if the chip can hold it."""
        firmware = build_predictor(sources, function=function)
        image, options = firmware.image, sources.options
        if (program := image.code.data) not in self._known:
            cost = EncodingCost(options, sources, program, image.flash, image.ram)
            try:
                firmware.check_flash()
                self._known[program] = self._with_timing(cost, firmware)
            except TooBigError as error:
                return replace(cost, too_big=error)
        return replace(self._known[program], options=options, sources=sources)

    def each_encoding(
        self, options: CodeOptions, max_flash: int | None = None, function: str = "predict"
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
                cost = self.cost(generate(self.model, candidate), function)
                distinct.setdefault(cost.program, cost)
        return sorted(distinct.values(), key=lambda cost: cost.flash)

    def _with_timing(self, cost: EncodingCost, firmware: Firmware) -> EncodingCost:
        """Run the typical rows for the mean, and then search for the slowest row."""
        runs = [measure(firmware, self.typical_rows)]
        typical = runs[0].counts

        def speed(rows: Array) -> Array:
            runs.append(measure(firmware, rows))
            return -runs[-1].counts

        affordable = _SEARCH_INSTRUCTIONS / typical.max() / (_GENERATIONS + 1)
        population = int(np.clip(affordable, _LEAST_POPULATION, _MOST_POPULATION))
        slowest = self.typical_rows[np.argsort(typical)[-_LEAST_POPULATION:]]
        seeds = np.vstack([slowest, self.close_calls, _sample(self._witnesses, population)])
        evolve(seeds, speed, _GENERATIONS, population)

        cost = replace(cost, mean=float(typical.mean()), stack=max(run.stack for run in runs))
        if (bound := longest_path(firmware)) is not None:
            return replace(cost, worst=bound, worst_is="bound")
        worst, replay = max(int(run.counts.max()) for run in runs), f"{cost.sources.name}__replay"
        unreached = firmware.image.unreached(np.bitwise_or.reduce([run.reached for run in runs]))
        # The compiler may add a suffix to the name, as in replay.constprop.0.
        if any(name.partition(".")[0] == replay for name in unreached):
            return replace(cost, worst=worst, worst_is="largest seen, replay not reached")
        return replace(cost, worst=worst, worst_is="largest seen")


def _sample(rows: Array, count: int) -> Array:
    return rows[np.random.default_rng(0).permutation(len(rows)) < count]
