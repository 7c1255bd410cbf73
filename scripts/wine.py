"""Run treec's commands and a saved predictor on Windows Python, under wine.

python scripts/wine.py [FOLDER]

It needs micromamba, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32. FOLDER keeps the
Windows Python from one run to the next. No C compiler for Windows runs under wine 8, so
wine_cc.py hands each compilation to the MinGW cross-compiler.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = "3.11"
EXTRAS = ("tables", "fit")
ONLY_ON_WINDOWS = ("colorama", "tzdata")  # pip judges a requirement's marker by this machine

COMMANDS = (
    "fit biopsies.csv --target class -o cancer.json",
    "evaluate biopsies.csv --target class --model cancer.json",
    "edit cancer.json --data biopsies.csv --prune 2 -o pruned.json",
    "show cancer.json --format svg -o cancer.svg",
    "emit cancer.json -o out",
    "emit examples/models/forest.json -o firmware --cpu cortex-m0 --package cmake",
    "verify cancer.json --data biopsies.csv",
    "verify examples/models/booster.json --backend batch --contributions",
    "predict examples/models/booster.json biopsies.csv --raw -o windows.csv",
    "compile examples/models/booster.json -o booster.treec",
)
WITHOUT_A_COMPILER = """
import sys, treec
assert sys.platform == "win32"
fast, rows = treec.Predictor.load("booster.treec", threads=2), treec.read_table("biopsies.csv")
rows = rows.sample(50_000, replace=True, random_state=0)
assert (fast.predict_raw(rows) == treec.load("booster.treec").predict_raw(rows)).all()
print(fast, "gives the reference's scores")
"""


def run(*command: object, folder: Path, **variables: str) -> None:
    words = list(map(str, command))
    print("$", *(word.strip().partition("\n")[0] for word in words), flush=True)
    # Under wine, Python cannot start with a terminal's streams or a file's, so it gets pipes.
    done = subprocess.run(
        words, cwd=folder, env=os.environ | variables, input=b"", capture_output=True
    )
    print((done.stdout + done.stderr).decode(errors="replace"), end="", flush=True)
    if done.returncode:
        sys.exit(f"failed, with exit code {done.returncode}")


def install_python(prefix: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [name for extra in EXTRAS for name in project["optional-dependencies"][extra]]
    packages = [*project["dependencies"], *(n for n in extras if not n.startswith("treec["))]
    create = f"create --yes --quiet --platform win-64 --channel conda-forge python={PYTHON}"
    install = f"install --quiet --platform win_amd64 --python-version {PYTHON} --only-binary :all:"
    site = ["--no-compile", "--target", prefix / "Lib/site-packages", *packages, *ONLY_ON_WINDOWS]
    run("micromamba", *create.split(), "--prefix", prefix, folder=prefix.parent)
    run(sys.executable, "-m", "pip", *install.split(), *site, folder=prefix.parent)


def check_out(folder: Path) -> None:
    """The files in git's index, as Git for Windows writes them by default."""
    shutil.rmtree(folder, ignore_errors=True)
    settings = ["-c", "core.symlinks=false", "-c", "core.autocrlf=true"]
    run("git", *settings, "checkout-index", "--all", f"--prefix={folder}/", folder=ROOT)


def main(folder: Path) -> None:
    for program in ("micromamba", "wine", "x86_64-w64-mingw32-gcc"):
        if not shutil.which(program):
            sys.exit(f"{program} is not installed\n\n{__doc__}")
    folder.mkdir(parents=True, exist_ok=True)
    prefix, checkout = folder / "python", folder / "treec checkout \xe9"
    os.environ |= {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree=;mshtml=",
        "LC_ALL": "C.UTF-8",
    }
    if not (prefix / "Lib/site-packages/numba").exists():
        install_python(prefix)
    if not (folder / "wine").exists():
        run("wine", "winecfg", "-v", "win10", folder=folder)
    check_out(checkout)
    run(sys.executable, "examples/wisconsin.py", "biopsies.csv", folder=checkout)

    python = ["wine", prefix / "python.exe"]
    compiler = f'"Z:{prefix}/python.exe" "Z:{checkout}/scripts/wine_cc.py"'.replace("/", "\\")
    for line in COMMANDS:
        run(*python, "-m", "treec", *line.split(), folder=checkout, CC=compiler, PYTHONPATH="")
    run(*python, "-c", WITHOUT_A_COMPILER, folder=checkout, CC="no-such-compiler", PYTHONPATH="")

    for line in (
        "emit cancer.json -o out --check",
        "predict examples/models/booster.json biopsies.csv --raw -o linux.csv",
    ):
        run(sys.executable, "-m", "treec", *line.split(), folder=checkout)
    run("diff", "--strip-trailing-cr", "windows.csv", "linux.csv", folder=checkout)
    print("All ran, and Windows wrote the same C and the same scores as this machine.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else f"{tempfile.gettempdir()}/treec-wine").resolve())
