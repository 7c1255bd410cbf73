"""treec's builds of a model: what they cost, and whether any class differs from Python's."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.chips import slow_rows
from benchmarks.chips.memo import remember
from benchmarks.chips.models import Case
from treec import importers
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.bound import Bound
from treec.costs.footprint import Footprint
from treec.costs.profiler import Profiler
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure
from treec.toolchain.cache import make_key
from treec.witness import find_witnesses

WITNESS_SPLITS = 300
SEARCH_SEEDS = 100  # held-out rows that the search for the slowest row starts from


@dataclass(frozen=True)
class TreecBuild:
    flash: int
    mean: float  # instructions a row, on the held-out rows
    bound: Bound
    slowest: int  # of all the rows that were tried
    wrong: int  # classes that differ from Python's


class TreecBuilds:
    """One model, and its builds at -Os. Each has only the function that is measured."""

    def __init__(self, case: Case) -> None:
        self.case, self.model = case, importers.load(case.estimator)
        self._sources = generate(self.model, self._options("cortex-m0", "size"))
        self.held_out = case.held_out.astype(self._sources.interface.value_dtype)

    def _options(self, cpu: str, optimize: str, function="predict", **choices) -> CodeOptions:
        choices |= {"input_type": self.case.input_type, "functions": [function]}
        return CodeOptions(cpu=cpu, optimize=optimize, **choices)

    def footprint(self, cpu: str, optimize: str, function="predict", **choices) -> Footprint:
        sources = generate(self.model, self._options(cpu, optimize, function, **choices))
        return Footprint(build_predictor(sources, function=function))

    def mean(self, cpu: str, optimize: str, function="predict", **choices) -> float:
        firmware = self.footprint(cpu, optimize, function, **choices).firmware
        return float(measure(firmware, self.held_out).counts.mean())

    @functools.cached_property
    def _profiler(self) -> Profiler:
        return Profiler(self.model, self._sources, self.case.held_out[:SEARCH_SEEDS])

    @functools.cached_property
    def _usual_rows(self) -> np.ndarray:
        witnesses = find_witnesses(self.model, self.held_out.dtype, max_splits=WITNESS_SPLITS).rows
        rows = np.vstack([self.held_out, witnesses, self._profiler.close_calls])
        return rows[~np.isinf(rows).any(axis=1)]  # which scikit-learn refuses

    @functools.cached_property
    def _slow_rows(self) -> np.ndarray:
        def search():
            options = self._options("cortex-m0", "size")
            return slow_rows.find_slow_rows(self.case, self.model, options, self._usual_rows)

        return remember(
            make_key(self.case.key, Path(slow_rows.__file__).read_bytes()), ".slow", search
        )

    @functools.cached_property
    def rows(self) -> np.ndarray:
        """Those on which the classes are checked."""
        return np.vstack([self._usual_rows, self._slow_rows])

    @functools.cached_property
    def classes(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.case.estimator.predict(self.rows.astype(np.float32))

    def build(self, cpu: str, optimize: str, **choices) -> TreecBuild | None:
        """None if the chip cannot hold it. It raises if a row exceeds the bound."""
        cost = self._profiler.cost(generate(self.model, self._options(cpu, optimize, **choices)))
        if cost.too_big:
            return None
        if not cost.footprint.bound:
            raise RuntimeError(f"{self.case.name} has no bound on {cpu}: {cost.no_bound}")
        seen = cost.footprint.measure(self.rows)
        slowest = slow_rows.climb(cost.footprint, self.rows, seen.counts)
        return TreecBuild(
            flash=cost.flash,
            mean=float(seen.counts[: len(self.held_out)].mean()),
            bound=cost.footprint.bound,
            slowest=slowest,
            wrong=int((seen.results[:, 0] != self.classes).sum()),
        )
