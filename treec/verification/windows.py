"""Giving the same windows to the C's window functions and to the reference."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from treec.codegen.common.literals import c_type
from treec.codegen.sources import Sources
from treec.ir import Array, Model
from treec.ir.window import FEATURE_TYPE, SAMPLE_TYPE, Window
from treec.reference import Answers, answer
from treec.reference.windows import to_samples, window_features
from treec.runtime.emulation import Entry, build_firmware, run
from treec.runtime.library import ffi_for, load_code
from treec.templating import render
from treec.toolchain.compiler import build_library
from treec.verification.compare import rounded, tolerance
from treec.verification.result import Comparison, Difference
from treec.verification.tally import Tally
from treec.witness.windows import witness_readings, witness_windows

_WITNESSES, _WITNESSES_ON_CHIP = 400, 24  # windows, apart from the extreme ones
_MOST_WITNESS_INSTANTS = 100_000
_STREAMED_STEPS = 8
# An emulator keeps the stream for one batch of rows, so all the instants must fit in one.
_INSTANTS_IN_A_ROW, _MOST_INSTANTS = 4, 16_000
_DRIVER = "treec-window-driver.h"


def check_windows(model: Model, sources: Sources, readings: Array | None) -> list[Comparison]:
    """One comparison for each window function, on the user's windows and on witness windows."""
    if not (window := model.window):
        return []
    given = np.empty((0, *window.shape)) if readings is None else readings
    count = _WITNESSES_ON_CHIP if sources.options.is_emulated else _WITNESSES
    count = min(count, _MOST_WITNESS_INSTANTS // window.length)
    samples = np.concatenate([to_samples(window, given), witness_windows(window, count)])
    rows, features = samples.reshape(len(samples), -1), window_features(window, samples)
    code, tally = _Runner(sources, window), Tally(model, features, len(given))

    actual = code.run(f"{sources.name}_features", rows, FEATURE_TYPE, len(window.features))
    found = [_exact("C, from a window", "features", actual, features, "window")]
    predictions = code.run("treec_window", rows, code.result_type, len(model.outputs))
    _tally(tally, "C, predict_window", model, sources, features, predictions)
    found += [*tally.comparisons.values(), *_check_stream(model, sources, code, samples)]
    if window.is_scaled:
        instants = np.concatenate([given[:, 0], witness_readings(window)]).astype(np.float32)
        actual = code.run(f"{sources.name}_scale", instants, SAMPLE_TYPE, len(window.channels))
        expected = to_samples(window, instants)
        found.append(_exact("C, from readings", "samples", actual, expected, "instant"))
    return found


def _check_stream(
    model: Model, sources: Sources, code: "_Runner", samples: Array
) -> list[Comparison]:
    """Push some samples, reset, and then push a recording that is made of the last windows."""
    window, outputs = code.window, len(model.outputs)
    count = min(window.length + _STREAMED_STEPS * window.step, _MOST_INSTANTS)
    count += -count % _INSTANTS_IN_A_ROW
    instants = samples.reshape(-1, len(window.channels))[-count - _INSTANTS_IN_A_ROW :]
    rows = instants.reshape(-1, _INSTANTS_IN_A_ROW * len(window.channels))
    rows = np.column_stack([np.arange(len(rows)) == 1, rows]).astype(SAMPLE_TYPE)
    results = code.run("treec_stream", rows, code.result_type, _INSTANTS_IN_A_ROW * (outputs + 1))
    results = results[1:].reshape(count, outputs + 1)

    ends = np.arange(window.length - 1, count, window.step)
    windows = sliding_window_view(instants[-count:], window.shape)[:: window.step, 0]
    values, marks = windows.reshape(len(ends), -1), np.zeros((count, 1))
    marks[ends, 0] = 1 + values @ (2 * np.arange(values.shape[1]) + 1) % 2**16
    features = window_features(window, windows)
    tally = Tally(model, features, data_rows=0)
    _tally(tally, "C, push", model, sources, features, results[ends, :-1])
    kept = _exact("C, a sample at a time", "windows", results[:, -1:], marks, "instant")
    return [kept, *tally.comparisons.values()]


def _tally(
    tally: Tally, name: str, model: Model, sources: Sources, features: Array, predictions: Array
) -> None:
    expected = answer(model, sources.stands_for(features))
    expected = rounded(model, expected, sources.interface.score_dtype)
    allowed = tolerance(model, sources.options.on_chip)
    tally.add(name, np.arange(len(features)), Answers(predictions), expected, allowed)


def _exact(name: str, kind: str, actual: Array, expected: Array, noun: str) -> Comparison:
    wrong = np.flatnonzero((actual != expected).any(axis=1))
    comparison = Comparison(name, True, [kind], len(actual), len(wrong))
    if len(wrong):
        values = (table[wrong[0]].astype(int).tolist() for table in (actual, expected))
        comparison.difference = Difference(f"{noun} {wrong[0] + 1:,}", {}, kind, *values)
    return comparison


class _Runner:
    """Calls a function of the C, or of the driver, for each row: on the emulator, or here."""

    def __init__(self, sources: Sources, window: Window) -> None:
        api, self.window, self._options = sources.interface, window, sources.options
        self.result_type = np.dtype(np.int32) if api.classes else api.score_dtype
        driver = render(
            "runtime/window_driver.h.j2",
            name=sources.name,
            api=api,
            result_type=c_type(self.result_type),
            instants=_INSTANTS_IN_A_ROW,
            channel_count=len(window.channels),
        )
        self._files = {**sources.files, _DRIVER: driver}

    def run(self, function: str, rows: Array, dtype: np.dtype, width: int) -> Array:
        entry, rows = Entry(_DRIVER, function, dtype, width), np.ascontiguousarray(rows)
        if self._options.is_emulated:
            cpu, cflags = self._options.cpu, self._options.cflags
            [firmware] = build_firmware(self._files, [entry], cpu, rows[0].nbytes, cflags)
            return run(firmware, rows)
        harness = render(
            "runtime/emulation/harness.c.j2",
            harness="treec_run",
            entry=entry,
            row_size=rows[0].nbytes,
        )
        ffi = ffi_for("void treec_run(const char *, char *, unsigned);")
        code = load_code(ffi, build_library({**self._files, "treec-harness.c": harness}))
        results = np.zeros((len(rows), width), dtype)
        code.treec_run(ffi.from_buffer(rows), ffi.from_buffer(results), len(rows))
        return results
