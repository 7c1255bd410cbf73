"""What `treec.evaluate` and `treec.train` return."""

from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from treec.errors import OptionError, import_optional, option
from treec.files import PathLike, write_files
from treec.fit.evaluation.experiment import Experiment, StageProgress, ignore_progress
from treec.fit.report import summary
from treec.runtime.model import Model
from treec.targets import find_chip


class Evaluation:
    """How well some methods predict held-out rows. Printing it gives the command's summary.

    `notes` lists what was assumed or left out, and `warnings` the columns that may leak the
    target. Each was also given as a TreecWarning.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.notes, self.warnings = experiment.notes, experiment.warnings

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each method, and a column for each metric: "accuracy", "auc", "r2"..."""
        means = {
            result.method: {name: metric.mean for name, metric in result.metrics.items()}
            for result in self._experiment.results
        }
        return pd.DataFrame.from_dict(means, orient="index").rename_axis("method")

    def as_dict(self) -> dict[str, Any]:
        """What the command prints as JSON, with standard deviations and confusion matrices."""
        found = summary.as_dict(self._experiment)
        return msgspec.json.decode(msgspec.json.encode(found, enc_hook=lambda x: x.tolist()))

    def report(
        self, path: PathLike, progress: StageProgress | None = None, *, cpu: str | None = None
    ) -> None:
        """Write an HTML page of tables and charts, which needs no other file.

        With `cpu`, a microcontroller, it also gives the size of each model's C for that chip.
        Without `for_report`, this first fits the folds again, to measure permutation importances.
        """
        if cpu is not None:
            find_chip(cpu, "a report of flash")
        import_optional("matplotlib", "plot", "a report")
        from treec.fit.report.page import page

        progress = progress or ignore_progress
        self._experiment.prepare_report(progress)
        write_files({Path(path): page(self._experiment, progress, cpu)})

    def __repr__(self) -> str:
        return summary.describe_results(self._experiment)


class Training(Evaluation):
    """A `model` that was fitted on every row, and its method's held-out metrics."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        [method] = experiment.methods
        self.model = Model(experiment.models[method])
        self._encoder = experiment.fitted[method].text_encoder

    @property
    def spelling_groups(self) -> pd.DataFrame | None:
        """Each spelling in the free text with its group, to correct and pass back as `groups`."""
        return self._encoder.groups_ if self._encoder else None

    def save_groups(self, path: PathLike) -> None:
        """Write `spelling_groups` as CSV."""
        if self._encoder is None:
            raise OptionError(
                f"no column is free text, so there are no groups; add {option('text')}"
            )
        self._encoder.save_groups(path)

    def __repr__(self) -> str:
        return summary.describe_fit(self._experiment)
