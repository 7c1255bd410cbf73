"""What `fit` and `evaluate` both do around a study: notes, progress and the report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from treec.cli.common import progress
from treec.cli.process import echo
from treec.files import write_files
from treec.fit.training.config import ExperimentConfig

if TYPE_CHECKING:
    from treec.fit.evaluation.experiment import Experiment


def tell(kind: str, text: str) -> None:
    echo(f"{kind}: {text}", err=True)


@contextmanager
def working(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share of the work that is done."""
    with progress(description, total=1) as update:
        yield lambda done: update(completed=done)


def opened(request: ExperimentConfig) -> "Experiment":
    with progress("Reading the table"):
        from treec.fit.evaluation.experiment import open_study

        return open_study(request, tell)


def write_report(study: "Experiment", path: str) -> None:
    from treec.fit.report.page import page

    with working("Writing the report") as advance:
        write_files({Path(path): page(study, advance)})
    tell("note", f"wrote {path}")
