"""Errors meant for users. Each message is one line that names the cause and the remedy."""

import importlib
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from types import ModuleType

_TABLE_PACKAGES = ("pandas", "pyarrow", "chardet", "python_calamine")
_FIT_PACKAGES = ("sklearn", "scipy", "numba", "llvmlite")
_OWN_MODULES = ("treec.", "numpy.")  # numpy's errstate wraps some entry points


class TreecError(Exception):
    """Base of every error that is meant for users."""


class ModelError(TreecError):
    """A model is unfitted, damaged or past a stated limit."""


class UnsupportedError(ModelError):
    """A sound model uses something that treec cannot reproduce."""


class DataError(TreecError, ValueError):
    """A table or array cannot be read, or does not fit the model."""


class OptionError(TreecError, ValueError):
    """An option has a value that cannot be used."""


class FileError(TreecError):
    """A file cannot be read or written."""


class StaleFilesError(FileError):
    """The files in a folder are not those that `emit` would write."""


class ToolError(TreecError):
    """A compiler, emulator or optional package is missing, or failed."""


class MissingPackageError(ToolError, ImportError):
    """An optional package is not installed."""


class TreecWarning(UserWarning):
    """A note that bears on an answer. The commands print each as a line on standard error."""


def warn(text: str) -> None:
    """Give a TreecWarning, from the line of the user's program that called treec."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, TreecWarning, stacklevel=level)


_names_flags = False


@contextmanager
def naming_flags() -> Iterator[None]:
    """While a command runs, messages name its flags in place of Python's keywords."""
    global _names_flags
    before, _names_flags = _names_flags, True
    try:
        yield
    finally:
        _names_flags = before


def option(keyword: str, value: object = None, flag: str | None = None) -> str:
    """An option as the user would write it, for a message: `cpu='host'`, or `--cpu host`.

    `flag` is the command's name for the option, where that is not the keyword's.
    """
    if not _names_flags:
        return f"{keyword}=" if value is None else f"{keyword}={value!r}"
    flag = flag or keyword.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag}" if value is None else f"--{flag} {shlex.quote(str(value))}"


def import_optional(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _missing_package(purpose, module.partition(".")[0], extra) from error


@contextmanager
def naming_missing_extras() -> Iterator[None]:
    """Turn a failed import of one of the packages for tables or for fitting into its remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
        if package not in _TABLE_PACKAGES + _FIT_PACKAGES:
            raise
        if package in _FIT_PACKAGES or any(name.startswith("treec.fit") for name in modules):
            raise _missing_package("fitting", package, "tables,fit") from None
        raise _missing_package("reading or writing a table", package, "tables") from None


def _missing_package(purpose: str, package: str, extra: str) -> MissingPackageError:
    remedy = f'run pip install ".[{extra}]" in the treec folder'
    return MissingPackageError(f"{purpose} needs the package {package}: {remedy}")
