"""Putting the same rows to the C, the reference and the source library."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from treec.codegen.sources import Sources
from treec.ir import Array, Model
from treec.reference import Answers, answer
from treec.reference.answers import shape_predictions
from treec.verification.compare import Tolerance, differing, rounded, take, tolerance
from treec.verification.coverage import Coverage
from treec.verification.result import Comparison, Difference, Verification
from treec.verification.sources import Source
from treec.witness.close_calls import close_calls
from treec.witness.rows import MAX_SPLITS, find_witnesses

MAX_SPLITS_ON_CHIP = 1_000
_CHUNK_CELLS = 8_000_000

Runner = Callable[[Sources, Array], dict[str, Answers]]  # by path through the C


def check(
    model: Model,
    sources: Sources,
    data: Array | None = None,
    library: Source | None = None,
    *,
    everything: bool = False,
    run: Runner | None = None,
) -> Verification:
    """Compare on `data`, which holds encoded rows, and on witness rows."""
    options, dtype = sources.options, sources.interface.value_dtype
    most = None if everything else MAX_SPLITS_ON_CHIP if options.on_chip else MAX_SPLITS
    witnesses = find_witnesses(model, dtype, missing=options.missing, max_splits=most)
    given = witnesses.rows[:0] if data is None else sources.interface.as_inputs(data)
    rows = np.concatenate([given, witnesses.rows])
    if options.on_chip:  # only close calls reach the exact replay
        rows = np.concatenate([rows, close_calls(model, rows)])
    ordinary = np.arange(len(rows)) < len(given) + witnesses.ordinary_rows
    run, rig = (run, "a given runner") if run else _runner(sources)

    coverage, tally = Coverage(model), _Tally(model, rows, len(given))
    step = max(1024, _CHUNK_CELLS // (len(model.trees) + 4 * model.score_count))
    for start in range(0, len(rows), step):
        places = np.arange(start, min(start + step, len(rows)))
        expected = answer(model, rows[places], leaves=True, taken=coverage.taken)
        in_c = rounded(model, expected, sources.interface.score_dtype)
        for path, actual in run(sources, rows[places]).items():
            tally.add(f"C, {path}", places, actual, in_c, tolerance(model, on_chip=options.on_chip))
        if library:
            tally.ask(library, places, ordinary[places], expected)

    notes = []
    if witnesses.sampled_splits < witnesses.splits:
        notes.append(
            f"witness rows were built for a sample of {witnesses.sampled_splits:,} of the "
            f"{witnesses.splits:,} splits; --all (everything=True) covers each"
        )
    if not library and model.provenance.library != "treec":
        notes.append(
            f"the source ({model.provenance.library}) was not compared: that takes the original "
            "object or file, and its own library installed"
        )
    return Verification(
        subject=f"{options.backend} back end on {options.cpu} ({rig})",
        data_rows=len(given),
        witness_rows=len(rows) - len(given),
        leaves=coverage.leaves(),
        branches=coverage.branches(),
        comparisons=tuple(tally.comparisons.values()),
        notes=tuple(notes),
    )


def _runner(sources: Sources) -> tuple[Runner, str]:
    if sources.options.on_chip:
        from treec.runtime.chip import describe_rig, run_on_chip

        return lambda *given: {"emulated": run_on_chip(*given)}, describe_rig(sources.options.cpu)
    from treec.runtime.host import run_on_host
    from treec.toolchain.compiler import find_compiler

    return run_on_host, find_compiler().description


class _Tally:
    def __init__(self, model: Model, rows: Array, data_rows: int) -> None:
        self._model, self._rows, self._data_rows = model, rows, data_rows
        self.comparisons: dict[str, Comparison] = {}

    def ask(self, library: Source, places: Array, ordinary: Array, expected: Answers) -> None:
        """A library that rounds in its own way is not asked about values at a threshold."""
        asked = library.accepts(self._rows[places]) & (ordinary | library.exact)
        self.comparisons.setdefault(library.name, Comparison(library.name, library.exact))
        if asked.any():
            allowed = replace(tolerance(self._model, exact=library.exact), ties=True)
            actual = library.answer(self._rows[places[asked]])
            self.add(library.name, places[asked], actual, take(expected, asked), allowed)

    def add(
        self, name: str, places: Array, actual: Answers, expected: Answers, allowed: Tolerance
    ) -> None:
        comparison = self.comparisons.setdefault(name, Comparison(name))
        found = differing(self._model, actual, expected, allowed)
        wrong = np.logical_or.reduce(list(found.values()))
        comparison.kinds = list(found)
        comparison.rows += len(places)
        comparison.differing_rows += int(wrong.sum())
        if wrong.any() and not comparison.difference:
            first = int(wrong.argmax())
            kind = next(kind for kind, rows in found.items() if rows[first])
            shown = (self._shown(kind, getattr(a, kind)[first]) for a in (actual, expected))
            comparison.difference = Difference(*self._describe(int(places[first])), kind, *shown)

    def _describe(self, place: int) -> tuple[str, dict[str, float]]:
        is_data = place < self._data_rows
        origin = (
            f"data row {place + 1}" if is_data else f"witness row {place - self._data_rows + 1}"
        )
        names = [slot.name for slot in self._model.slots]
        return origin, dict(zip(names, self._rows[place].tolist(), strict=True))

    def _shown(self, kind: str, values: Array) -> list[Any]:
        counts = [len(output.labels) for output in self._model.outputs]
        if kind == "predictions" and self._model.is_classifier and (values < counts).all():
            values = shape_predictions(self._model, values[None])
        return list(np.ravel(values).tolist())
