"""`treec fit`: from a table to a saved model."""

from pathlib import Path

import click

from treec.cli.common import print_json
from treec.cli.fit_options import SectionedCommand, check_outputs, fit_options
from treec.cli.process import echo
from treec.cli.studies import opened, working, write_report
from treec.errors import DataError, OptionError
from treec.files import write_files
from treec.fit.training.config import TREE_METHODS, ExperimentConfig

MOST_ROWS_FOR_FOLDS = 10_000


@click.command(cls=SectionedCommand)
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("-m", "--method", type=click.Choice(TREE_METHODS), default="cart", show_default=True)
@click.option("--save-groups", metavar="FILE", help="Write the groups of spellings, to correct.")
@click.option("--no-evaluate", is_flag=True, help="Fit once, and skip the held-out figures.")
@fit_options
def command(
    request: ExperimentConfig,
    output: str,
    method: str,
    save_groups: str | None,
    no_evaluate: bool,
    as_json: bool,
) -> None:
    """Fit a tree to the table DATA, and save it.

    The saved model is fitted on every row. Its held-out figures come from fitting again on five
    folds or, above 10,000 rows, on three quarters of the rows; or from the rows of --test.

    \b
    Examples:
      treec fit biopsies.csv --target class -o cancer.json
      treec fit biopsies.csv -t class -m chaid --max-depth 3 --costs malignant=5 -o cancer.json
      treec fit ward.xlsx -t sepsis -m forest --text history --search -o sepsis.json
    """
    check_outputs(request, output, save_groups)
    if save_groups and not request.roles.text:
        raise OptionError("--save-groups needs a column of free text; add --text")
    if no_evaluate and (request.report or request.test):
        raise OptionError("--report and --test are for held-out figures; leave out --no-evaluate")

    from treec.fit.report import summary
    from treec.ir.file import dumps

    study = opened(request)
    study.check([method], report=bool(request.report))
    if not as_json:
        echo(summary.describe_table(study.table) + "\n")
    with working("Fitting") as advance:
        study.fit(method, advance)
    write_files({Path(output): dumps(study.models[method])})
    if save_groups and (encoder := study.fitted[method].text_encoder):
        encoder.save_groups(save_groups)

    if not no_evaluate:
        is_small = len(study.table.inputs) <= MOST_ROWS_FOR_FOLDS
        splitting = request.splitting.otherwise(**{"folds": 5} if is_small else {"holdout": 0.25})
        try:
            with working("Scoring on held-out rows") as advance:
                study.score([method], splitting, advance, importances=bool(request.report))
        except DataError as error:
            if request.report or request.test:
                raise
            study.note([f"there are no held-out figures: {error}"])
    if as_json:
        print_json(summary.as_figures(study))
    else:
        echo(f"{summary.describe_fit(study, method)}\nSaved {output}")
    if request.report:
        write_report(study, request.report)
