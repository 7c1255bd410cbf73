"""A call of `emit` in the words of the command line, for the command that the C's header gives."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from treec import importers
from treec.codegen.options import Invocation
from treec.data import TableOptions
from treec.files import named_descriptor
from treec.runtime.model import Model

_FLAGS = {"missing": "missing-value", "missing_texts": "missing-text"}  # where not the keyword


def default_name(model: Model) -> str:
    is_file = importers.is_path(model.source)
    return Path(Path(model.source).name.removesuffix(".gz")).stem if is_file else "model"


def stored_path(source: Any) -> Path | None:
    """The path of a source that can be read again: not an object, a pipe or standard input."""
    if not importers.is_path(source) or named_descriptor(source) is not None:
        return None
    return Path(source) if Path(source).is_file() or Path(source).is_dir() else None


def describe_call(
    model: Model, X: Any, table_options: TableOptions | None, package: str | None = None
) -> Invocation:
    """Where no file gives the same model or table, the invocation keeps its placeholder."""
    words = Invocation(package=package)
    if (path := stored_path(model.source)) and model.load_options.dtypes is None:
        settings = {k: v for k, v in model.load_options._asdict().items() if v is not False}
        words = words._replace(model=_words(path, settings))
    if (path := stored_path(X)) and isinstance(table_options, TableOptions | None):
        settings = asdict(table_options or TableOptions())
        if settings["separator"] == "\t":
            settings["separator"] = "tab"
        words = words._replace(data=_words(path, settings))
    return words


def _words(path: Path, settings: Mapping[str, Any]) -> tuple[str, ...]:
    name = path.absolute().name
    words = [f"./{name}" if name.startswith("-") else name]
    for keyword, setting in settings.items():
        flag = _FLAGS.get(keyword, keyword.replace("_", "-"))
        for value in setting if isinstance(setting, tuple) else [setting]:
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif value is not None:
                words += [f"--{flag}", str(value)]
    return tuple(words)
