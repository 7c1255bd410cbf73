"""Comparing the C's contributions, and the source library's, with the reference's."""

import numpy as np

from treec.codegen.sources import Sources
from treec.ir import Array, Model
from treec.reference.contributions import contributions
from treec.runtime.contributions import ContributionLibrary, build_contributions
from treec.verification.checking import all_witnesses
from treec.verification.libraries import LibraryAdapter
from treec.verification.result import Comparison, Difference

# Every row meets every node, so a few rows test much, and the reference is slow.
_ROWS, _BACKGROUND_ROWS, _WITNESS_SPLITS = 48, 8, 100
_SINGLE_ROWS = 4  # so few go through the one-row kernel
_TOLERANCES = {"float32": 1e-4, "float64": 1e-11}  # relative to the largest value
_LIBRARY_TOLERANCE = 1e-6  # at least: libraries keep their nodes' weights in few digits


def check_contributions(
    model: Model, sources: Sources, data: Array | None, library: LibraryAdapter | None
) -> tuple[list[Comparison], list[str]]:
    """On a sample of `data`, which holds encoded rows, and of the witness rows. Also some notes."""
    if not (plan := sources.contributions):
        return [], []
    rows = _sample(model, sources, data)
    meant, tolerance = sources.stands_for(rows), _TOLERANCES[model.combine.score_type]
    code = ContributionLibrary(build_contributions(sources), rows.dtype)

    def check_c(name: str, expected: Array, background: Array | None = None) -> Comparison:
        actual = np.full(expected.shape, np.inf, model.combine.score_type)
        code.run(rows[: len(expected)], background, actual)
        return _compare(f"C, {name}", model, meant, actual, expected, tolerance)

    found, notes = [], list(plan.notes)
    if plan.by_path:
        expected = contributions(model, meant)
        found += [check_c("one row", expected[:_SINGLE_ROWS]), check_c("batch", expected)]
        asked = library.accepts(meant) if library else np.zeros(0, bool)
        theirs = library.contributions(meant[asked]) if library and asked.any() else None
        if library and theirs is not None:
            theirs = theirs.reshape(asked.sum(), model.score_count, -1).transpose(0, 2, 1)
            pair, allowed = (theirs, expected[asked]), max(tolerance, _LIBRARY_TOLERANCE)
            found.append(_compare(library.name, model, meant[asked], *pair, allowed))
        elif library:
            notes.append(f"{library.name} gives no contributions by column to compare with")
    if plan.by_background:
        expected = contributions(model, meant, meant[:_BACKGROUND_ROWS])
        for name, own in ("one row", expected[:1]), ("batch", expected):
            found.append(check_c(f"{name} with a background", own, rows[:_BACKGROUND_ROWS]))
    return found, notes


def _sample(model: Model, sources: Sources, data: Array | None) -> Array:
    api, random = sources.interface, np.random.default_rng(0)
    parts = [] if data is None else [api.as_inputs(data)]
    arithmetic, missing = sources.conversion.arithmetic, sources.options.missing
    parts.append(all_witnesses(model, api.value_dtype, arithmetic, _WITNESS_SPLITS, missing).rows)
    return np.concatenate([random.permutation(part)[: _ROWS // len(parts)] for part in parts])


def _compare(
    name: str, model: Model, rows: Array, actual: Array, expected: Array, tolerance: float
) -> Comparison:
    allowed = tolerance * np.nan_to_num(np.abs(expected)).max(initial=0)
    wrong = ~np.isclose(actual, expected, rtol=0, atol=allowed, equal_nan=True).all((1, 2))
    kinds = ["contributions (to rounding)"]
    comparison = Comparison(name, False, kinds, len(actual), int(wrong.sum()))
    if wrong.any():
        first = int(wrong.argmax())
        cells = dict(zip((slot.name for slot in model.slots), rows[first].tolist(), strict=True))
        shown = (values[first].ravel().tolist() for values in (actual, expected))
        comparison.difference = Difference("a sampled row", cells, "contributions", *shown)
    return comparison
