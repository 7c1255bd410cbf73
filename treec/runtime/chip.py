"""A model's C on an emulated chip: its answers, and what its prediction costs."""

from collections.abc import Sequence

import numpy as np

from treec.codegen.sources import Sources
from treec.ir import Array
from treec.reference import Answers
from treec.runtime.emulation import (
    Entry,
    Firmware,
    Measurement,
    TooBigError,
    build_firmware,
    emulator_name,
    measure,
    run,
)
from treec.targets import find_chip
from treec.toolchain.cross import find_cross_compiler


def describe_tools(cpu: str) -> str:
    """The compiler and the emulator, for a report."""
    return f"{find_cross_compiler(cpu).name}, {emulator_name(find_chip(cpu))}"


def run_on_chip(sources: Sources, rows: Array) -> Answers:
    """Every function's answers, each from a program that links nothing else.

    The prediction must fit the chip; another function that does not fit gives None.
    """
    entries, answers = _entries(sources), {}
    rows = np.asarray(rows, sources.interface.value_dtype)
    for field, firmware in zip(entries, _build(sources, list(entries.values())), strict=True):
        try:
            answers[field] = run(firmware, rows)
        except TooBigError:
            if field == "predictions":
                raise
    return Answers(**answers)


def build_predictor(sources: Sources, flags: Sequence[str] = ()) -> Firmware:
    """A program that links the model's `predict` alone."""
    return _build(sources, [_entries(sources)["predictions"]], flags)[0]


def measure_on_chip(sources: Sources, rows: Array, flags: Sequence[str] = ()) -> Measurement:
    return measure(build_predictor(sources, flags), np.asarray(rows, sources.interface.value_dtype))


def _build(sources: Sources, entries: list[Entry], flags: Sequence[str] = ()) -> list[Firmware]:
    row_size = len(sources.interface.slots) * sources.interface.value_dtype.itemsize
    return build_firmware(sources.files, entries, sources.options.cpu, row_size, flags)


def _entries(sources: Sources) -> dict[str, Entry]:
    """The model's functions, by the field of Answers that each fills."""
    api, header, predict = sources.interface, f"{sources.name}.h", f"{sources.name}_predict"
    if api.output_count == 1:
        prediction = Entry(header, predict, np.int32 if api.classes else api.score_dtype)
    else:
        c_int = np.dtype(f"int{sources.options.target.int_bits}")
        dtype = c_int if api.classes else api.score_dtype
        prediction = Entry(header, predict, dtype, api.output_count)
    entries = {
        "predictions": prediction,
        "scores": Entry(header, f"{predict}_raw", api.score_dtype, api.score_count),
        "probabilities": Entry(header, f"{predict}_proba", api.score_dtype, api.probability_count),
        "leaves": Entry(header, f"{predict}_leaf", api.node_dtype, api.tree_count),
    }
    return {field: entry for field, entry in entries.items() if entry.width != 0}
