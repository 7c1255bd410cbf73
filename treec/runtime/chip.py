"""A model's C on an emulated chip."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from treec.codegen.sources import Sources
from treec.errors import OptionError
from treec.ir import Array
from treec.ir.window import SAMPLE_TYPE
from treec.reference import Answers
from treec.runtime.emulation import Entry, Firmware, TooBigError, build_firmware, emulator_name, run
from treec.targets import find_chip
from treec.toolchain.cross import find_cross_compiler

WINDOW_FUNCTIONS = ("predict_window", "features")  # a row for these is a window of samples


def describe_tools(cpu: str) -> str:
    """The compiler and the emulator, for a report."""
    return f"{find_cross_compiler(cpu).name}, {emulator_name(find_chip(cpu))}"


def chip_runner(sources: Sources) -> Callable[[Array], Answers]:
    """Build a program for each function of the C. The result runs rows through them all.

    The first function must fit the chip; another that does not fit gives None.
    """
    entries = _entries(sources)
    programs = dict(zip(entries, _build(sources, list(entries.values())), strict=True))

    def run_rows(rows: Array) -> Answers:
        answers = {}
        for kind, firmware in programs.items():
            try:
                answers[kind] = run(firmware, np.asarray(rows, sources.interface.value_dtype))
            except TooBigError:
                if kind == next(iter(programs)):
                    raise
        return Answers(**answers)

    return run_rows


def function_names(sources: Sources) -> list[str]:
    """The functions that `build_predictor` takes. The one that most programs call comes first."""
    return list(_named_entries(sources))


def check_function(sources: Sources, function: str) -> None:
    if function not in (names := function_names(sources)):
        listed = ", ".join(names)
        raise OptionError(f"this model's C has no function {function!r}; choose from {listed}")


def build_predictor(
    sources: Sources, flags: Sequence[str] = (), function: str = "predict"
) -> Firmware:
    """A program that links one function of the C alone."""
    check_function(sources, function)
    return _build(
        sources, [_named_entries(sources)[function]], flags, function in WINDOW_FUNCTIONS
    )[0]


def _build(
    sources: Sources, entries: list[Entry], flags: Sequence[str] = (), of_samples: bool = False
) -> list[Firmware]:
    row_size = len(sources.interface.slots) * sources.interface.value_dtype.itemsize
    if of_samples and sources.window:
        row_size = sources.window.size * SAMPLE_TYPE.itemsize
    options = sources.options
    return build_firmware(sources.files, entries, options.cpu, row_size, (*options.cflags, *flags))


def _named_entries(sources: Sources) -> dict[str, Entry]:
    name, api, entries = sources.name, sources.interface, list(_entries(sources).values())
    if sources.window:
        predict_window = replace(
            _entries(sources)["predictions"], function=f"{name}_predict_window"
        )
        features = Entry(f"{name}.h", f"{name}_features", api.value_dtype, len(api.slots))
        entries = [predict_window, features, *entries]
    return {entry.function.removeprefix(f"{name}_"): entry for entry in entries}


def _entries(sources: Sources) -> dict[str, Entry]:
    """The model's functions, by the field of Answers that each fills."""
    header, entries = f"{sources.name}.h", dict[str, Entry]()
    for kind, function in sources.interface.functions.items():
        if function.returns:  # the harness widens a class that is returned
            dtype = np.int32 if sources.interface.classes else function.dtype
            entries[kind] = Entry(header, function.identifier, dtype)
        else:
            entries[kind] = Entry(
                header, function.identifier, function.dtype, function.width, function.returns_class
            )
    return entries
