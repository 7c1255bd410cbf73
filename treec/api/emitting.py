"""Writing a model as C."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from treec import importers
from treec.api.generating import CodeKeywords, generate_sources, prepare
from treec.api.invocation import default_name, describe_call
from treec.api.loading import load
from treec.codegen import packages
from treec.codegen.common.names import stem
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources
from treec.costs.budget import Budget
from treec.data import TableOptions
from treec.errors import FileError, OptionError, StaleFilesError, option, warn
from treec.files import PathLike, write_files
from treec.ir.floats import default_float_errors
from treec.keywords import with_checked_keywords
from treec.targets import CHIPS
from treec.verification.emitted_files import is_generated, stale_files
from treec.wording import first_few


@dataclass(frozen=True)
class Emitted:
    """What `emit` wrote or, with `check`, found to be current."""

    paths: list[Path]
    backend: str
    summary: str
    flags: tuple[str, ...]  # compiler flags that make it fast
    notes: tuple[str, ...]
    cautions: tuple[str, ...]  # those of the notes that bear on an answer, and were warned of


@with_checked_keywords
@default_float_errors
def emit(
    source: object,
    folder: PathLike,
    name: str | None = None,
    backend: str = "auto",
    cpu: str = "host",
    optimize: str | None = None,
    input_type: str | None = None,
    *,
    package: str | None = None,
    X: Any = None,
    table_options: TableOptions | None = None,
    force: bool = False,
    check: bool = False,
    self_test: bool = False,
    max_flash: int | None = None,
    max_instructions: int | None = None,
    function: str | None = None,
    **keywords: Unpack[CodeKeywords],
) -> Emitted:
    """Write NAME.c and NAME.h, or a `package` that holds them. "wasm" holds them compiled.

    `X` is a table of typical rows, or the path of a file to read with `table_options`. The C
    answers for each row as Python does, or else `emit` raises. `arithmetic` is the float type of
    the model's table, "float" or "double", in place of what `X` or the model shows.
    `missing=False` promises that no value is NaN. `self_test` adds a function that checks stored
    rows, and `contributions` those for SHAP values. Only with `force` is a file replaced that
    treec did not generate. With `check` nothing is written, and `StaleFilesError` is raised unless
    the folder already holds these very files.

    On a chip, `layout` fixes the encoding, and `max_flash` (bytes) or `max_instructions` picks one
    whose flash and proven bound are within it. They limit `function`, by default "predict", as it
    is built with `cflags`, your own compiler flags.
    `replay=False` gives up exact close calls; `early_exit=False` walks every tree.
    `functions` names the only ones to write. "predict_confidence" and "predict_fixed", which answer
    in integers, are written only if it names them.
    """
    _check_destination(folder, package, force=force, check=check)
    model = load(source)
    if name is None or name == "":
        name = default_name(model)
    notes: tuple[str, ...] = ()
    if package and cpu == "host" and (cpu := packages.DEFAULT_CPUS[package]) in CHIPS:
        notes = (f"written for {cpu}, which suits {package}; {option('cpu')} chooses another",)
    options = CodeOptions(name, backend, cpu, optimize, input_type, self_test=self_test, **keywords)
    options = replace(options, invocation=describe_call(model, X, table_options, package))
    if package:
        if options.target.is_wasm != (package == "wasm"):
            raise OptionError(f"the {package} package is not for {cpu}; leave out {option('cpu')}")
        options = replace(options, name=packages.package_name(name, package))
    budget, options = Budget(max_flash, max_instructions, function), options.with_function(function)
    sources = generate_sources(prepare(model, options, X, table_options), budget)
    files = {Path(folder, path): content for path, content in _contents(sources, package).items()}
    for text in sources.cautions:
        warn(text)
    if check:
        _require_current(files)
    else:
        _write(files, force)
    backend, notes = sources.options.backend, notes + _name_notes(name, sources) + sources.notes
    flags = () if package == "wasm" else sources.flags  # that one is compiled already
    return Emitted(list(files), backend, sources.summary, flags, notes, sources.cautions)


def _contents(sources: Sources, package: str | None) -> Mapping[str, str | bytes]:
    if package == "wasm":
        from treec.runtime.wasm import wasm_package

        return wasm_package(sources)
    return packages.package(sources, package) if package else sources.files


def _check_destination(folder: PathLike, package: str | None, **switches: bool) -> None:
    if not importers.is_path(folder):
        raise OptionError(f"folder must be a path, not {folder!r}")
    if package not in (None, *packages.PACKAGES):
        listed = ", ".join(packages.PACKAGES)
        raise OptionError(f"unknown package {package!r}; choose from {listed}")
    for keyword, value in switches.items():
        if not isinstance(value, bool):
            raise OptionError(f"{keyword} must be True or False, not {value!r}")


def _name_notes(name: str, sources: Sources) -> tuple[str, ...]:
    """What a caller of the C would not expect of its names."""
    notes = []
    if sources.name != stem(name):
        reason = "would clash with a system header" if stem(name)[:1].isalpha() else "is no C name"
        notes.append(f"the C is named {sources.name}, as {name!r} {reason}")
    for enum in sources.interface.classes:
        if enum.numbers_differ:
            pairs = (f"{i} is {member.identifier}" for i, member in enumerate(enum.members))
            notes.append(f"a class in the C is a position, not a label: {first_few(pairs, 3)}")
    return tuple(notes)


def _require_current(files: dict[Path, str | bytes]) -> None:
    if stale := stale_files(files):
        states = (f"{path} {'is stale' if path.exists() else 'is absent'}" for path in stale)
        raise StaleFilesError(f"{first_few(states, 3)}; emit again without {option('check', True)}")


def _write(files: dict[Path, str | bytes], force: bool) -> None:
    """Write all the files, or none if one would replace a file that is not treec's."""
    for path in stale_files(files):
        if not force and path.is_file() and not is_generated(path):
            raise FileError(
                f"{path} was not generated by treec; choose another name or folder, "
                f"or pass {option('force', True)} to replace it"
            )
    write_files(files)
