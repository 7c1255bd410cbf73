"""What the opt-in savings, --no-missing and --no-replay, gain and what they change."""

from dataclasses import replace

import numpy as np

from treec.codegen.sources import Sources, generate
from treec.costs.profiler import Profiler
from treec.errors import ToolError
from treec.ir import Model
from treec.reference import answer
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import TooBigError, measure, run


def describe_savings(model: Model, sources: Sources, profiler: Profiler) -> list[str]:
    """A note for each saving that the build takes, measured against the build without it."""
    notes, options = [], sources.options
    for flag, without, change in (
        ("--no-missing", replace(options, missing=True), _without_missing),
        ("--no-replay", replace(options, replay=True), _without_replay),
    ):
        if without == options:
            continue
        try:
            gain = _gain(generate(model, without), sources, profiler)
            notes.append(f"{flag} {gain}; {change(model, sources, profiler)}")
        except (ToolError, TooBigError) as error:
            notes.append(f"{flag} gives up exactness, by how much could not be measured: {error}")
    return notes


def _gain(exact: Sources, saving: Sources, profiler: Profiler) -> str:
    before, after = build_predictor(exact), build_predictor(saving)
    gain = f"takes flash from {before.image.flash:,} to {after.image.flash:,} bytes"
    try:
        slow, fast = (
            measure(each, profiler.typical_rows).counts.mean() for each in (before, after)
        )
    except TooBigError:
        return gain
    return f"{gain} and mean {after.chip.unit} from {slow:,.0f} to {fast:,.0f}"


def _without_missing(model: Model, sources: Sources, profiler: Profiler) -> str:
    if sources.interface.value_dtype.kind != "f":
        return "an integer cannot be missing anyway"
    return "a row with a NaN may get any answer, and no other row changes"


def _without_replay(model: Model, sources: Sources, profiler: Profiler) -> str:
    firmware, parts = build_predictor(sources), []
    for rows, what in (
        (profiler.typical_rows, profiler.typical_kind),
        (profiler.close_calls, "close calls"),
    ):
        if len(rows):
            actual = run(firmware, rows)
            predictions = answer(model, sources.stands_for(rows)).predictions
            expected = np.asarray(predictions).astype(actual.dtype)
            changed = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
            parts.append(f"{changed.any(axis=1).sum():,} of {len(rows):,} {what}")
            if changed.any() and not model.is_classifier:
                parts[-1] += f", by at most {np.abs(actual - expected)[changed].max():.3g}"
    return f"the prediction changes for {' and '.join(parts)}"
