"""treec's builds of a model: what they cost, and whether any class differs from Python's."""

import functools

import numpy as np

from benchmarks.chips.builds import Build
from benchmarks.chips.models import Case
from treec import importers
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.profiler import Profiler
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import TooBigError, measure
from treec.witness import find_witnesses

WITNESS_SPLITS = 300
SEARCH_SEEDS = 100  # held-out rows that the search for the worst case starts from


class TreecBuilds:
    """One model, the rows that it is checked on, and its build for each chip."""

    def __init__(self, case: Case) -> None:
        self.case, self.model = case, importers.load(case.estimator)
        sources = self.sources("cortex-m0", "size")
        self.profiler = Profiler(self.model, sources, case.held_out[:SEARCH_SEEDS])
        dtype = sources.interface.value_dtype
        self.held_out = case.held_out.astype(dtype)
        witnesses = find_witnesses(self.model, dtype, max_splits=WITNESS_SPLITS).rows
        rows = np.vstack([self.held_out, witnesses, self.profiler.close_calls])
        self.rows = rows[~np.isinf(rows).any(axis=1)]  # which scikit-learn refuses

    def sources(self, cpu: str, optimize: str):
        options = CodeOptions(cpu=cpu, optimize=optimize, input_type=self.case.input_type)
        return generate(self.model, options)

    @functools.cached_property
    def classes(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.case.estimator.predict(self.rows.astype(np.float32))

    def build(self, cpu: str, optimize: str) -> Build | None:
        """At -Os. None if the chip cannot hold it."""
        sources = self.sources(cpu, optimize)
        firmware = build_predictor(sources)
        try:
            seen = measure(firmware, self.rows)
        except TooBigError:
            return None
        return Build(
            name=optimize,
            takes_floats=self.rows.dtype.kind == "f",
            flash=firmware.image.flash,
            mean=float(seen.counts[: len(self.held_out)].mean()),
            worst=max(int(seen.counts.max()), self.profiler.cost(sources).worst),
            wrong=int((seen.results[:, 0] != self.classes).sum()),
        )
