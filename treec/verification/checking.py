"""Giving the same rows to the C, the reference and the source library."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treec.codegen.common.fixed_scale import with_integer_answers
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources
from treec.errors import option
from treec.ir import Array, Model, Tree
from treec.ir.arrays import run_indices
from treec.reference import Answers, answer
from treec.runtime.chip import chip_runner, describe_tools
from treec.runtime.host import build_for_host, run_library
from treec.runtime.library import Library
from treec.runtime.predictor import Predictor
from treec.runtime.wasm import run_in_node, wasm_tools
from treec.toolchain.compiler import find_compiler
from treec.verification.compare import library_tolerance, rounded, take, tolerance
from treec.verification.libraries import LibraryAdapter
from treec.verification.libraries.shapes import as_floats, as_table, class_numbers, side_by_side
from treec.verification.result import Comparison, Verification
from treec.verification.tally import Tally
from treec.witness import Witnesses, find_witnesses
from treec.witness.close_calls import close_calls
from treec.witness.rows import MAX_SPLITS
from treec.witness.unfolded import unfolded_rows

COMPILED = "treec.compile"
MAX_SPLITS_ON_CHIP = 1_000  # an emulator is slow
_CHUNK_CELLS = 8_000_000  # values in the answers for one chunk of rows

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
    arithmetic = as_floats(model, sources.stands_for(nothing)).dtype
    usual_limit = MAX_SPLITS_ON_CHIP if options.is_emulated else MAX_SPLITS
    most = None if everything else usual_limit
    witnesses = all_witnesses(model, api.value_dtype, arithmetic, most, options.missing)
    given = nothing if data is None else api.as_inputs(data)
    rows = np.concatenate([given, witnesses.rows])
    if options.on_chip:  # only close calls reach the exact replay
        rows = np.concatenate([rows, close_calls(model, rows)])
    meant = sources.stands_for(rows)
    ordinary = np.arange(len(rows)) < len(given) + witnesses.ordinary_rows
    run_c: Callable[[Array], dict[str, Answers]]
    if run:
        run_c, tools = partial(run, sources), "a given runner"
    else:
        run_c, tools = c_runner(sources), _describe_tools(options)

    taken = [np.zeros(len(tree.routes) + len(tree.missing), bool) for tree in model.trees]
    tally = Tally(model, meant, len(given))
    allowed_in_c = replace(tolerance(model, options.on_chip), scales=sources.scales)
    for chunk in chunks(model, len(rows)):
        expected = answer(model, meant[chunk], leaves=True, taken=taken)
        expected_in_c = rounded(
            model, with_integer_answers(expected, sources.scales), api.score_dtype
        )
        for path, actual in run_c(rows[chunk]).items():
            tally.add(f"C, {path}", chunk, actual, expected_in_c, allowed_in_c)
        if library:
            # A library that rounds in its own way is not asked about values at a threshold.
            asked = library.accepts(meant[chunk]) & (ordinary[chunk] | library.exact)
            tally.start(library.name, library.exact)
            if asked.any():
                allowed = library_tolerance(model, library.exact)
                actual = library.answer(meant[chunk[asked]])
                tally.add(library.name, chunk[asked], actual, take(expected, asked), allowed)

    notes = []
    if options.on_chip and not options.is_emulated:
        notes.append(
            f"the C for {options.cpu} was run on this computer; to check it under your own "
            f"compiler, emit it with {option('self_test', True)}"
        )
    if witnesses.sampled_splits < witnesses.splits:
        notes.append(
            f"witness rows were built for a sample of {witnesses.sampled_splits:,} of the "
            f"{witnesses.splits:,} splits; {option('everything', True, flag='all')} covers each"
        )
    if not library and model.provenance.library != "treec":
        notes.append(
            f"the source ({model.provenance.library}) was not compared: that takes the original "
            "object or file, and its own library installed (with pandas, for a pipeline of frames)"
        )
    leaves, branches = np.sum(list(map(_coverage, model.trees, taken)), axis=0).tolist()
    return Verification(
        subject=f"{options.backend} back end on {options.cpu} ({tools})",
        data_rows=len(given),
        witness_rows=len(rows) - len(given),
        leaves=tuple(leaves),
        branches=tuple(branches),
        comparisons=tuple(tally.comparisons.values()),
        notes=tuple(notes),
    )


def _coverage(tree: Tree, taken: Array) -> list[tuple[int, int]]:
    """The leaves reached and all leaves; then the same for branches, each a test and a target."""
    targets = np.concatenate([tree.routes, tree.missing])  # in the order of `taken`
    nodes = np.unique(np.append(targets[taken], 0))
    tests = np.append(run_indices(tree.first_route), np.arange(len(tree.missing)))
    branches = (tests << 32) + targets
    return [
        (tree.is_leaf[nodes[nodes >= 0]].sum(), tree.is_leaf.sum()),
        (len(np.unique(branches[taken])), len(np.unique(branches))),
    ]


def check_predictor(predictor: Predictor, everything: bool) -> list[Comparison]:
    """Compare what `treec.compile` runs with the reference. It has a build for each float type."""
    model = predictor.to_ir()
    comparisons: list[Comparison] = []
    for dtype in map(np.dtype, ("float32", "float64")):
        rows = all_witnesses(model, dtype, dtype, None if everything else MAX_SPLITS).rows
        tally = Tally(model, rows, data_rows=0)
        for chunk in chunks(model, len(rows)):
            actual = predictor_answers(predictor, rows[chunk], leaves=True)
            expected = answer(model, rows[chunk], leaves=True)
            tally.add(f"{COMPILED}, {dtype}", chunk, actual, expected, tolerance(model))
        comparisons += tally.comparisons.values()
    return comparisons


def all_witnesses(
    model: Model, dtype: np.dtype, arithmetic: np.dtype, most: int | None, missing: bool = True
) -> Witnesses:
    """The rows for `most` splits of the lowered model, and then those from its unfolded steps."""
    lowered = find_witnesses(model, dtype, arithmetic, missing=missing, max_splits=most)
    if lowered.sampled_splits < lowered.splits:
        most = lowered.sampled_splits
    starts = lowered.rows[: lowered.ordinary_rows]
    unfolded = unfolded_rows(model, starts, arithmetic, missing=missing, max_tests=most)
    return replace(lowered, rows=np.concatenate([lowered.rows, unfolded]))


def chunks(model: Model, row_count: int) -> Iterator[Array]:
    """The indices of the rows, in chunks small enough that their answers take little memory."""
    step = max(1024, _CHUNK_CELLS // (len(model.trees) + 4 * model.score_count))
    for start in range(0, row_count, step):
        yield np.arange(start, min(start + step, row_count))


def c_runner(sources: Sources) -> Callable[[Array], dict[str, Answers]]:
    """Build the C. The result runs rows through each path of it."""
    if sources.options.is_emulated:
        run = chip_runner(sources)
        return lambda rows: {"emulated": run(rows)}
    if sources.options.target.is_wasm:
        return partial(run_in_node, sources)
    return partial(run_library, Library(build_for_host(sources)))


def _describe_tools(options: CodeOptions) -> str:
    if options.target.is_wasm:
        return ", ".join(wasm_tools())
    return describe_tools(options.cpu) if options.is_emulated else find_compiler().description


def predictor_answers(predictor: Predictor, table: Any, leaves: bool = False) -> Answers:
    """A predictor's answers through the methods that users call, in the reference's layout."""
    model, predicted = predictor.to_ir(), predictor.predict(table)
    return Answers(
        class_numbers(model, predicted) if model.is_classifier else as_table(predicted),
        as_table(predictor.predict_raw(table)),
        side_by_side(predictor.predict_proba(table)) if model.has_probabilities else None,
        predictor.predict_leaf(table) if leaves else None,
    )
