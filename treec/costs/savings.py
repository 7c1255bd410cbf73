"""What `missing=False` and `replay=False` save, and which answers they change."""

from dataclasses import replace

import numpy as np

from treec.codegen.sources import Sources, generate
from treec.costs.profiler import Profiler
from treec.errors import ToolError, option
from treec.reference import answer
from treec.runtime.chip import build_predictor, function_names
from treec.runtime.emulation import TooBigError, measure, run


def describe_savings(sources: Sources, profiler: Profiler) -> list[str]:
    """A note for each saving that the C takes, measured against the C without it."""
    notes, options = [], sources.options
    for saving, exact_options, describe_change in (
        (option("missing", False), replace(options, missing=True), _without_missing),
        (option("replay", False), replace(options, replay=True), _without_replay),
    ):
        if exact_options == options:
            continue
        try:
            gain = _gain(generate(profiler.model, exact_options), sources, profiler)
            notes.append(f"{saving} {gain}; {describe_change(sources, profiler)}")
        except (ToolError, TooBigError) as error:
            notes.append(f"{saving} gives up exactness, by how much could not be measured: {error}")
    return notes


def _gain(exact: Sources, saving: Sources, profiler: Profiler) -> str:
    before, after = (build_predictor(c, function=profiler.function) for c in (exact, saving))
    gain = f"takes flash from {before.image.flash:,} to {after.image.flash:,} bytes"
    try:
        slow = measure(before, profiler.typical_rows).counts.mean()
        fast = measure(after, profiler.typical_rows).counts.mean()
    except TooBigError:
        return gain
    return f"{gain} and mean {after.chip.unit} from {slow:,.0f} to {fast:,.0f}"


def _without_missing(sources: Sources, profiler: Profiler) -> str:
    if sources.interface.value_dtype.kind != "f":
        return "an integer cannot be missing anyway"
    return "a row with a NaN may get any answer, and no other row changes"


def _without_replay(sources: Sources, profiler: Profiler) -> str:
    if "predict" not in function_names(sources):
        return "a close call may get another class"
    model, firmware, parts = profiler.model, build_predictor(sources), []
    for rows, what in (
        (profiler.encoded(profiler.typical_rows), profiler.typical_kind),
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
