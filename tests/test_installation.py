"""treec works when installed, away from the checkout whose templates it would otherwise find."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, dataset, tool

MAIN_JOB = """
import sys, treec
from treec.cli import main
assert treec.__file__.startswith(sys.argv[1]), treec.__file__
main(["emit", "cancer.json", "-o", "out"], standalone_mode=False)
main(["verify", "cancer.json"])
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A git repository with what the package is built from."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("treec", "templates"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_writes_and_verifies_c(checkout, origin, tmp_path):
    import treec

    requirement = f"git+{checkout.as_uri()}"
    if origin == "wheel":
        python("-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", checkout)
        [requirement] = tmp_path.glob("dist/*.whl")
    site = tmp_path / "site"
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site]
    python("-m", "pip", "install", *flags, requirement)
    treec.load(treec.CARTClassifier().fit(*dataset("wbcd"))).save(tmp_path / "cancer.json")
    output = python("-c", MAIN_JOB, site, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert "OK" in output and (tmp_path / "out/cancer.c").is_file()
