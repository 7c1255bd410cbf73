"""`treec evaluate`: compare methods on held-out rows, or score a saved model on new ones."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from treec.cli.common import print_json, strict_option
from treec.cli.fit_options import SectionedCommand, check_outputs, fit_options
from treec.cli.process import echo
from treec.cli.studies import opened, tell, working, write_report
from treec.errors import OptionError
from treec.fit.training.config import METHODS, ExperimentConfig, PipelineConfig, Splitting

if TYPE_CHECKING:
    from treec.fit.evaluation.experiment import Experiment


@click.command(cls=SectionedCommand)
@click.option(
    "-m",
    "--method",
    "methods",
    type=click.Choice(METHODS),
    multiple=True,
    help="Repeatable.  [default: cart, chaid and, for classes, c45]",
)
@click.option("--model", metavar="MODEL", help="Score this saved model, and fit nothing.")
@click.option("--trust-pickle", is_flag=True, help="Load a pickled MODEL, which runs its code.")
@strict_option
@fit_options
def command(
    request: ExperimentConfig,
    methods: tuple[str, ...],
    model: str | None,
    trust_pickle: bool,
    strict: bool,
    as_json: bool,
) -> None:
    """Compare methods on the table DATA, by 10-fold cross-validation unless told otherwise.

    All methods meet the same folds. Cleaning, grouping of spellings, selection, projection and
    every search are done afresh on each fold's training rows.

    \b
    Examples:
      treec evaluate biopsies.csv --target class --report cancer.html
      treec evaluate biopsies.csv -t class -m knn -m lda --select pca-importance
      treec evaluate nuclei.csv -t diagnosis -m xgboost --project lda --holdout 0.3 --repeats 20
      treec evaluate new.csv --model cancer.json
    """
    check_outputs(request, model=model)
    if model and (methods or _asks_for_fitting(request)):
        raise OptionError("a saved model is scored as it is; leave out the options for fitting")

    from treec.fit.report import summary

    study = (
        _score_saved(request, model, trust_pickle, strict) if model else _compare(request, methods)
    )
    if as_json:
        print_json(summary.as_figures(study))
    else:
        echo(f"{summary.describe_table(study.table)}\n\n{summary.describe_results(study)}")
    if request.report:
        write_report(study, request.report)


def _asks_for_fitting(request: ExperimentConfig) -> bool:
    roles = request.roles
    columns = (roles.task, roles.nominal, roles.ordinal, roles.text, roles.keep, roles.drop)
    if any(columns) or roles.order_by or request.costs or request.test:
        return True
    return (request.recipe, request.splitting) != (PipelineConfig(), Splitting())


def _compare(request: ExperimentConfig, methods: tuple[str, ...]) -> "Experiment":
    from treec.fit.evaluation.held_out import part

    study = opened(request)
    usual = ("cart", "chaid", "c45") if study.table.target.labels else ("cart", "chaid")
    chosen = list(dict.fromkeys(methods or usual))
    study.check(chosen, report=bool(request.report))
    with working("Scoring on held-out rows") as advance:
        study.score(chosen, request.splitting.otherwise(folds=10), advance, bool(request.report))
    if request.report:
        with working("Fitting on all rows") as advance:
            for number, method in enumerate(chosen):
                study.fit(method, part(advance, number, len(chosen)))
    return study


def _score_saved(
    request: ExperimentConfig, path: str, trust_pickle: bool, strict: bool
) -> "Experiment":
    from treec.api import load
    from treec.fit.evaluation.saved import score_saved

    model = load(path, trust_pickle=trust_pickle, strict=strict)
    return score_saved(model, Path(path).name, request, tell)
