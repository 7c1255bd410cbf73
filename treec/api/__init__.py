"""The four things that users do with a model: load, emit, compile and verify it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treec import importers
from treec.api.model import Model, load
from treec.api.writing import write_generated
from treec.codegen.options import Options
from treec.codegen.sources import generate
from treec.files import PathLike
from treec.reference.rows import encode

if TYPE_CHECKING:
    from treec.runtime.predictor import Predictor
    from treec.verification.result import Verification

__all__ = ["Emitted", "Model", "compile", "emit", "load", "verify"]


@dataclass(frozen=True)
class Emitted:
    paths: list[Path]
    backend: str
    summary: str
    flags: tuple[str, ...]  # compiler flags that make it fast
    notes: tuple[str, ...]


def emit(
    source: Any,
    folder: PathLike,
    name: str | None = None,
    backend: str = "auto",
    cpu: str = "host",
    optimize: str | None = None,
    input_type: str | None = None,
    *,
    force: bool = False,
    **choices: Any,
) -> Emitted:
    """Write NAME.c and NAME.h. Only with `force` does it replace a file that is not treec's.

    `choices` are the further fields of `treec.codegen.options.Options`.
    """
    model = load(source)
    options = Options(name or _default_name(model), backend, cpu, optimize, input_type, **choices)
    sources = generate(model.to_ir(), options)
    paths = write_generated(Path(folder), sources.files, force)
    return Emitted(paths, sources.options.backend, sources.summary, sources.flags, sources.notes)


def compile(source: Any, backend: str = "auto", threads: int | None = None) -> "Predictor":
    """Build the model's C for this machine, or find it in the cache, and load it."""
    from treec.runtime.predictor import Predictor

    return Predictor(load(source).to_ir(), backend=backend, threads=threads)


def verify(
    source: Any,
    X: Any = None,
    backend: str = "auto",
    cpu: str = "host",
    *,
    everything: bool = False,
    **choices: Any,
) -> "Verification":
    """Compare the C, the reference and the source library, on X and on rows built from the model.

    A large model's splits are sampled, unless `everything`. `choices` are as for `emit`.
    """
    from treec.verification.checking import check
    from treec.verification.sources import open_source

    model = load(source)
    form = model.to_ir()
    data = None if X is None else encode(form, X)
    sources = generate(form, Options(backend=backend, cpu=cpu, **choices))
    library = open_source(model.source, form, **model.load_options)
    return check(form, sources, data, library, everything=everything)


def _default_name(model: Model) -> str:
    is_file = importers.is_path(model.source)
    return Path(Path(model.source).name.removesuffix(".gz")).stem if is_file else "model"
