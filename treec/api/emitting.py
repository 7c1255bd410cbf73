"""Writing a model as C."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from treec import importers
from treec.api.keywords import check_keywords, with_checked_keywords
from treec.api.loading import load
from treec.api.writing import write_generated
from treec.codegen import packages
from treec.codegen.arithmetic import choose_conversion
from treec.codegen.narrowing import check_default_type, options_for_data
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.errors import OptionError, warn
from treec.files import PathLike
from treec.inputs import encode
from treec.ir import Array
from treec.ir.floats import default_float_errors
from treec.runtime.model import Model


@dataclass(frozen=True)
class Emitted:
    paths: list[Path]
    backend: str
    summary: str
    flags: tuple[str, ...]  # compiler flags that make it fast
    notes: tuple[str, ...]
    cautions: tuple[str, ...]  # those of the notes that bear on an answer, and were warned of


@with_checked_keywords
@default_float_errors
def emit(
    source: Any,
    folder: PathLike,
    name: str | None = None,
    backend: str = "auto",
    cpu: str = "host",
    optimize: str | None = None,
    input_type: str | None = None,
    *,
    package: str | None = None,
    X: Any = None,
    force: bool = False,
    arithmetic: str | None = None,
    layout: str | None = None,
    missing: bool = True,
    replay: bool = True,
    early_exit: bool = True,
    self_test: bool = False,
    max_flash: int | None = None,
    max_instructions: int | None = None,
) -> Emitted:
    """Write NAME.c and NAME.h, or a `package` that holds them.

    `X` is a table of typical rows. The C answers for each as Python does, or else `emit` raises;
    budgets are measured on them too. `arithmetic` is the float type of the model's table, "float"
    or "double", in place of what `X` or the model shows. `missing=False` promises that no value
    is NaN. Only with `force` is a file replaced that treec did not generate.
    """
    _check_destination(folder, package, force)
    model = load(source).for_table(X)
    notes: tuple[str, ...] = ()
    if package and cpu == "host" and (cpu := packages.DEFAULT_CPUS[package]) != "host":
        notes = (f"written for {cpu}, which suits {package}; --cpu chooses another",)
    sources = generate_sources(
        model,
        None if X is None else encode(model.to_ir(), X),
        max_flash,
        max_instructions,
        name=_default_name(model) if name in (None, "") else name,
        backend=backend,
        cpu=cpu,
        optimize=optimize,
        input_type=input_type,
        arithmetic=arithmetic,
        layout=layout,
        missing=missing,
        replay=replay,
        early_exit=early_exit,
        self_test=self_test,
    )
    files = packages.package(sources, package) if package else sources.files
    for text in sources.cautions:
        warn(text)
    paths = write_generated(Path(folder), files, force)
    backend, notes = sources.options.backend, notes + sources.notes
    return Emitted(paths, backend, sources.summary, sources.flags, notes, sources.cautions)


def generate_sources(
    model: Model,
    rows: Array | None,
    max_flash: int | None = None,
    max_instructions: int | None = None,
    **choices: Any,
) -> Sources:
    """The C that `emit` writes. It raises if its input type changes the answer of any of `rows`."""
    options, notes = choose_options(model, rows, **choices)
    if not options.on_chip and max_flash is None and max_instructions is None:
        sources = generate(model.to_ir(), options)  # spares importing the emulators
    else:
        from treec.costs import Budget, generate_within

        budget = Budget(max_flash, max_instructions)
        sources = generate_within(model.to_ir(), options, budget, rows)
    return sources.with_notes(notes, are_cautions=True)


def choose_options(
    model: Model, rows: Array | None, **choices: Any
) -> tuple[CodeOptions, list[str]]:
    """The user's choices, with what the encoded `rows` show about their table; and any notes."""
    check_keywords(
        choices, [field.name for field in fields(CodeOptions) if field.name != "conversion"]
    )
    options = CodeOptions(**choices)
    if rows is None:
        check_default_type(model.to_ir(), options)
        return options, []
    options, notes = options_for_data(model.to_ir(), options, rows)
    if model.load_options.get("dtypes"):  # the table's types shaped the model, so the C needs it
        options = replace(options, conversion=choose_conversion(model.to_ir(), options))
    return options, notes


def _check_destination(folder: PathLike, package: str | None, force: bool) -> None:
    if not isinstance(folder, str | os.PathLike):
        raise OptionError(f"folder must be a path, not {folder!r}")
    if package not in (None, *packages.PACKAGES):
        listed = ", ".join(packages.PACKAGES)
        raise OptionError(f"unknown package {package!r}; choose from {listed}")
    if not isinstance(force, bool):
        raise OptionError(f"force must be True or False, not {force!r}")


def _default_name(model: Model) -> str:
    is_file = importers.is_path(model.source)
    return Path(Path(model.source).name.removesuffix(".gz")).stem if is_file else "model"
