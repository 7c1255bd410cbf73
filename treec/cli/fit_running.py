"""What `fit` and `evaluate` both do around their call: check outputs, show progress, and report."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from treec.cli.common import note, print_apart_from, progress
from treec.errors import OptionError
from treec.files import refuse_overwriting
from treec.targets import CHIPS

if TYPE_CHECKING:
    from treec.fit.report.results import Evaluation

_INPUT_FILES = ("table", "test", "model", "abbreviations", "groups")


def check_outputs(keywords: Mapping[str, Any], *outputs: str | None) -> None:
    """No output may take the place of an input, or of another output, or mix with a summary."""
    taken = [keywords[name] for name in _INPUT_FILES if keywords.get(name)]
    written = [path for path in outputs if path]
    for path in written:
        if path == "-" or Path(path).is_dir():
            raise OptionError(f"cannot write to {path!r}; name a file")
        refuse_overwriting(Path(path), *taken)
        taken.append(path)
    print_apart_from(written)


cpu_option = click.option(
    "--cpu",
    type=click.Choice(list(CHIPS)),
    help="The chip of a budget. A report gives the model's flash on it.",
)


def cpu_keywords(
    cpu: str | None, report: str | None, keywords: Mapping[str, Any]
) -> dict[str, str]:
    """--cpu is for a compact model, or else for the report alone."""
    methods = keywords.get("methods") or [keywords.get("method")]
    if "compact" in methods or keywords.keys() & {"max_flash", "max_instructions"}:
        return {"cpu": cpu} if cpu else {}
    if cpu and not report:
        raise OptionError(
            "--cpu is for a budget or a report; add --max-flash or --report FILE.html"
        )
    return {}


class _StageLine(ExitStack):
    """Shows the progress of each stage in turn, on one line."""

    stage = ""

    def show(self, stage: str, done: float) -> None:
        if stage != self.stage:
            self.close()
            self.stage, self._update = stage, self.enter_context(progress(stage, total=1))
        self._update(completed=done)


def run(call: Callable[..., Any], keywords: Mapping[str, Any], report: str | None) -> Any:
    """Call `treec.train` or `treec.evaluate`, and show its progress."""
    with _StageLine() as line:
        line.show("Reading the table", 0)
        return call(**keywords, for_report=bool(report), progress=line.show)


def write_report(result: "Evaluation", path: str, cpu: str | None) -> None:
    with _StageLine() as line:
        result.report(path, line.show, cpu=cpu)
    note(f"wrote {path}")
