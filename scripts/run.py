"""Set up .venv in this checkout, then run the demonstration or the tests.

python scripts/run.py demo
python scripts/run.py test [PYTEST ARGUMENTS]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")

DEMO = [
    "python examples/wisconsin.py out/biopsies.csv",
    "treec fit out/biopsies.csv --target class -o out/cancer.json",
    "treec show out/cancer.json --format svg -o out/cancer.svg",
    "treec emit out/cancer.json -o out",
    "treec verify out/cancer.json --data out/biopsies.csv",
]


def run(program: str, *arguments: str) -> None:
    print("$", program, *arguments, flush=True)
    if code := subprocess.run([TOOLS / program, *arguments], cwd=ROOT).returncode:
        sys.exit(code)


def install(extra: str) -> None:
    if not any(TOOLS.glob("pip*")):
        venv.create(TOOLS.parent, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]")


def main(job: str = "", *arguments: str) -> None:
    if job == "demo":
        install("examples")
        for line in DEMO:
            run(*line.split())
    elif job == "test":
        install("test")
        run("python", "-m", "pytest", "--numprocesses=auto", "--dist=worksteal", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
