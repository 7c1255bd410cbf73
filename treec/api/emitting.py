"""Writing a model as C."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treec import importers
from treec.api.model import Model, load
from treec.api.writing import write_generated
from treec.codegen import packages
from treec.codegen.options import Options
from treec.codegen.sources import Sources, generate
from treec.files import PathLike
from treec.inputs import encode
from treec.ir import Array
from treec.ir.floats import default_float_errors


@dataclass(frozen=True)
class Emitted:
    paths: list[Path]
    backend: str
    summary: str
    flags: tuple[str, ...]  # compiler flags that make it fast
    notes: tuple[str, ...]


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
    **choices: Any,
) -> Emitted:
    """Write NAME.c and NAME.h, or a `package` that holds them.

    `choices` are `layout`, `missing`, `replay`, `early_exit` and `self_test`, and the budgets
    `max_flash` and `max_instructions`. `X` holds typical rows to measure those on. Only with
    `force` is a file replaced that treec did not generate.
    """
    model = load(source).for_table(X)
    notes: tuple[str, ...] = ()
    if package and cpu == "host" and (cpu := packages.DEFAULT_CPUS.get(package, cpu)) != "host":
        notes = (f"written for {cpu}, which suits {package}; --cpu chooses another",)
    choices |= {"backend": backend, "cpu": cpu, "optimize": optimize, "input_type": input_type}
    rows = None if X is None else encode(model.to_ir(), X)
    sources = generate_sources(model, rows, name=name or _default_name(model), **choices)
    files = packages.package(sources, package) if package else sources.files
    paths = write_generated(Path(folder), files, force)
    notes += sources.notes
    return Emitted(paths, sources.options.backend, sources.summary, sources.flags, notes)


def generate_sources(
    model: Model,
    rows: Array | None,
    max_flash: int | None = None,
    max_instructions: int | None = None,
    **choices: Any,
) -> Sources:
    options = Options(**choices)
    if not options.on_chip and max_flash is None and max_instructions is None:
        return generate(model.to_ir(), options)  # spares importing the emulators
    from treec.costs import Budget, generate_within

    return generate_within(model.to_ir(), options, Budget(max_flash, max_instructions), rows)


def _default_name(model: Model) -> str:
    is_file = importers.is_path(model.source)
    return Path(Path(model.source).name.removesuffix(".gz")).stem if is_file else "model"
