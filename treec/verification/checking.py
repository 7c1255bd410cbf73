"""Putting the same rows to the C, the reference and the source library."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from treec.codegen.sources import Sources
from treec.ir import Array, Model
from treec.lowering import fold
from treec.lowering.conversion import Conversion
from treec.reference import Answers, answer
from treec.runtime.chip import chip_runner, describe_tools
from treec.verification.compare import rounded, take, tolerance
from treec.verification.coverage import Coverage
from treec.verification.libraries import LibraryAdapter
from treec.verification.libraries.shapes import as_floats
from treec.verification.result import Verification
from treec.verification.tally import Tally
from treec.witness import Witnesses, find_witnesses
from treec.witness.close_calls import close_calls
from treec.witness.rows import MAX_SPLITS
from treec.witness.unfolded import unfolded_rows

MAX_SPLITS_ON_CHIP = 1_000
_CHUNK_CELLS = 8_000_000

Runner = Callable[[Sources, Array], dict[str, Answers]]  # by path through the C


def check(
    model: Model,
    sources: Sources,
    data: Array | None = None,
    library: LibraryAdapter | None = None,
    *,
    everything: bool = False,
    run: Runner | None = None,
) -> Verification:
    """Compare with the reference on `data`, which holds encoded rows, and on witness rows."""
    options, api = sources.options, sources.interface
    nothing = np.empty((0, model.slot_count), api.value_dtype)
    witnesses = all_witnesses(
        model,
        api.value_dtype,
        as_floats(model, sources.stands_for(nothing)).dtype,
        missing=options.missing,
        everything=everything,
        on_chip=options.on_chip,
    )
    given = nothing if data is None else api.as_inputs(data)
    rows = np.concatenate([given, witnesses.rows])
    if options.on_chip:  # only close calls reach the exact replay
        rows = np.concatenate([rows, close_calls(model, rows)])
    meant = sources.stands_for(rows)
    ordinary = np.arange(len(rows)) < len(given) + witnesses.ordinary_rows
    run_c, rig = (partial(run, sources), "a given runner") if run else c_runner(sources)

    coverage, tally = Coverage(model), Tally(model, meant, len(given))
    for places in chunks(model, len(rows)):
        expected = answer(model, meant[places], leaves=True, taken=coverage.taken)
        in_c = rounded(model, expected, api.score_dtype)
        for path, actual in run_c(rows[places]).items():
            tally.add(f"C, {path}", places, actual, in_c, tolerance(model, on_chip=options.on_chip))
        if library:
            # A library that rounds in its own way is not asked about values at a threshold.
            asked = library.accepts(meant[places]) & (ordinary[places] | library.exact)
            tally.start(library.name, library.exact)
            if asked.any():
                allowed = replace(tolerance(model, exact=library.exact), ties=True)
                actual = library.answer(meant[places[asked]])
                tally.add(library.name, places[asked], actual, take(expected, asked), allowed)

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


def all_witnesses(
    model: Model,
    dtype: np.dtype,
    arithmetic: np.dtype,
    *,
    missing: bool = True,
    everything: bool = False,
    on_chip: bool = False,
) -> Witnesses:
    """The rows from the lowered model, and then those from its unfolded steps."""
    most = None if everything else MAX_SPLITS_ON_CHIP if on_chip else MAX_SPLITS
    folded = fold(model, Conversion(dtype, arithmetic), missing=missing)
    lowered = find_witnesses(folded, dtype, missing=missing, max_splits=most)
    if lowered.sampled_splits < lowered.splits:
        most = lowered.sampled_splits
    starts = lowered.rows[: lowered.ordinary_rows]
    unfolded = unfolded_rows(model, starts, arithmetic, missing=missing, max_tests=most)
    return replace(lowered, rows=np.concatenate([lowered.rows, unfolded]))


def chunks(model: Model, row_count: int) -> Iterator[Array]:
    """The places of the rows, so many at a time that their answers take little memory."""
    step = max(1024, _CHUNK_CELLS // (len(model.trees) + 4 * model.score_count))
    for start in range(0, row_count, step):
        yield np.arange(start, min(start + step, row_count))


def c_runner(sources: Sources) -> tuple[Callable[[Array], dict[str, Answers]], str]:
    """What runs rows through each path of the C, and the names of its compiler and emulator."""
    if sources.options.on_chip:
        run = chip_runner(sources)
        return lambda rows: {"emulated": run(rows)}, describe_tools(sources.options.cpu)
    from treec.runtime.host import build_for_host, run_library
    from treec.runtime.library import Library
    from treec.toolchain.compiler import find_compiler

    return partial(run_library, Library(build_for_host(sources))), find_compiler().description
