import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from tests.fuzz.seeds import SEEDS
from tests.fuzz.target import examine
from tests.support.programs import program_runner
from treec.verification.checking import check

LIMITS = ("-timeout=45", "-rss_limit_mb=2048", "-max_len=100000")


@click.command()
@click.argument("parsers", nargs=-1, type=click.Choice(list(SEEDS)))
@click.option("--seconds", default=45, show_default=True, help="For each parser.")
@click.option("--compiled", default=4, show_default=True, help="Mutants to run as sanitized C.")
@click.option("--seed", default=1, show_default=True)
def main(parsers, seconds, compiled, seed):
    """Fuzz the parsers with atheris. Exits with 1 if a file crashes or hangs Python or the C."""
    root, faults = Path(tempfile.mkdtemp(prefix="treec-fuzz-")), []
    for parser in parsers or SEEDS:
        folder = root / parser
        runs = fuzz(parser, folder, seconds, seed)
        run_in_c(folder, compiled)
        found = sorted(
            path for path in folder.glob("fault-*") if not path.suffix and "slow" not in path.name
        )
        click.echo(f"{parser}: {runs:,} files, {len(found)} faults")
        faults += found
    for path in faults:
        click.echo(path)
    sys.exit(bool(faults))


def fuzz(parser, folder, seconds, seed):
    (folder / "corpus").mkdir(parents=True)
    for number, data in enumerate(SEEDS[parser]()):
        (folder / "corpus" / f"seed-{number}").write_bytes(data)
    flags = [f"-max_total_time={seconds}", f"-seed={seed}", f"-artifact_prefix={folder}/fault-"]
    command = [sys.executable, "-m", "tests.fuzz.worker", parser, folder, *flags, *LIMITS]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        (folder / "fault-exit").write_text(done.stderr)
    return max(map(int, re.findall(r"^#(\d+)", done.stderr, re.MULTILINE)), default=0)


def run_in_c(folder, count):
    """Verify some of the mutants that were accepted."""
    for path in sorted((folder / "corpus").glob("[0-9a-f]*")):
        if count == 0:
            return
        try:
            if accepted := examine(path, ("branches", "tables", "batch")[count % 3]):
                count -= 1
                verification = check(*accepted, run=program_runner())
                assert verification.ok, str(verification)
        except Exception as error:
            (folder / f"fault-c-{path.name}").write_bytes(path.read_bytes())
            (folder / f"fault-c-{path.name}.txt").write_text(repr(error))


main()
