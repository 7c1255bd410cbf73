"""Time treec's compiled predictors beside their peers, and print the results as Markdown.

CELLS are patterns such as 'lightgbm/*' or '*/1/*', for MODEL/ROWS/FORM; by default, all are run.
The first run installs the peers and builds their models, which takes about half an hour;
later ones take a few minutes.
"""

import json
from fnmatch import fnmatch
from pathlib import Path

import click
import platformdirs

from benchmarks.predict.cells import CELLS, QUICK
from benchmarks.predict.environments import ROOT
from benchmarks.predict.models import SHARED
from benchmarks.predict.report import failures, markdown, write_page
from benchmarks.predict.running import build_all, time_all


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1, metavar="[CELLS]...")
@click.option("--quick", is_flag=True, help="Only the two main models, on 1 and 32,768 rows.")
@click.option("--merge", is_flag=True, help="Report earlier runs' other cells too.")
@click.option("--docs", is_flag=True, help="Rewrite docs/benchmarks/prediction.md's results.")
@click.option("--build-seconds", default=600, show_default=True, help="For each peer's build.")
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path, resolve_path=True),
    default=platformdirs.user_cache_path("treec") / "benchmark",
    help="The folder for models, environments, builds and results.json.",
)
def main(
    patterns: tuple[str, ...], quick: bool, merge: bool, docs: bool, build_seconds: int, work: Path
) -> None:
    offered = QUICK if quick else CELLS
    cells = [cell for cell in offered if any(fnmatch(cell.name, p) for p in patterns or "*")]
    if not cells:
        raise click.UsageError(f"no such cell; there are {', '.join(c.name for c in offered)}")
    if not SHARED.is_dir():
        raise click.UsageError("the benchmark's data and models belong in ../shared")
    store = work / "results.json"
    known = json.loads(store.read_text()) if store.exists() else {}
    known |= build_all(cells, work, build_seconds)
    time_all(cells, work, known)
    store.write_text(json.dumps(known, indent=1))
    shown = known if merge else {cell.name: known[cell.name] for cell in cells}
    click.echo(markdown(shown))
    click.echo(failures(shown), err=True)
    if docs:
        write_page(shown, ROOT / "docs/benchmarks/prediction.md")


if __name__ == "__main__":
    main()
