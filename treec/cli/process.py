"""What every command needs of its process: standard streams that work, notes, and a clean end."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any

import click

from treec.errors import FileError, TreecWarning
from treec.fit.evaluation import LeakageWarning

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _ClosedOutput(io.RawIOBase):
    """Stands in for a closed standard output, and counts what is lost."""

    lost_bytes = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.lost_bytes += len(data)
        return len(data)


@contextmanager
def standard_streams() -> Iterator[None]:
    """Make the standard streams take any text.

    A file or pipe gets UTF-8, so that nothing is lost. A terminal keeps its encoding, and gets an
    escape for a character that it lacks. If standard output is closed, the command still writes its
    files, and then fails if it had anything to print.
    """
    closed = _ClosedOutput()
    if None in (sys.stdin, sys.stdout, sys.stderr):
        # Otherwise the next file to be opened would take a standard stream's descriptor.
        while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
            pass
        sys.stdin = sys.stdin or open(null, closefd=False)  # noqa: SIM115
        sys.stderr = sys.stderr or open(null, "w", closefd=False)  # noqa: SIM115
        sys.stdout = sys.stdout or io.TextIOWrapper(io.BufferedWriter(closed))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    yield
    sys.stdout.flush()
    if closed.lost_bytes:
        raise FileError("standard output is closed, so the printed result is lost; redirect it")


def keep_arrow_from_importing_pandas() -> None:
    """Arrow looks for pandas once, which takes as long as scoring 300,000 rows, so hide it then.

    Arrow still imports it when it is asked to convert a frame.
    """
    import pyarrow

    class WithoutPandas:
        def find_spec(self, name: str, path: object, target: object = None) -> None:
            if name == "pandas":
                raise ImportError(name)

    sys.meta_path.insert(0, finder := WithoutPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)


def collect_garbage_seldom() -> None:
    """Imports make many lasting objects, which Python would search often, and again at exit."""
    gc.set_threshold(50_000)
    atexit.unregister(gc.freeze)  # from an earlier command in this process
    atexit.register(gc.freeze)


def echo(text: str | bytes, err: bool = False) -> None:
    """Print a line, and go on if the pipe's reader has left: there may be files still to write."""
    with suppress(BrokenPipeError):
        click.echo(text, err=err)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print each distinct TreecWarning once, as a note on standard error; leakage as a warning."""
    shown: set[str] = set()
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if not issubclass(category, TreecWarning):
            show_other(message, category, *where, **more)
        elif (text := " ".join(str(message).splitlines())) not in shown:
            shown.add(text)
            echo(f"{'warning' if category is LeakageWarning else 'note'}: {text}", err=True)

    with warnings.catch_warnings(action="always", category=TreecWarning):
        warnings.showwarning = show
        yield


@contextmanager
def signals_as_exits() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack, as Ctrl-C does, so that scratch files go."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:  # not so under nohup
                    stack.callback(signal.signal, number, signal.signal(number, _exit))
        yield


def _exit(number: int, frame: FrameType | None) -> None:
    # A signal often comes twice, and the second must not interrupt the cleaning up.
    if not isinstance(sys.exception(), SystemExit):
        raise SystemExit(128 + number)
