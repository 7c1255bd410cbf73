"""`pip install .` brings a working compiler, and little else."""

import os
import shutil
import subprocess
import sys
from importlib import metadata

import pytest
from packaging.requirements import Requirement

import treec
from tests.support import ROOT, dataset, tool

MOST_MEGABYTES = 110
IN_PYTHON = """
import sys, treec
assert treec.__file__.startswith(sys.argv[1]), treec.__file__
model, row = treec.load("cancer.json"), [5, 1, 1, 1, 2, 1, 3, 1, 1]
records = [dict(zip(model.feature_names, row))] * 100
assert list(treec.compile(model).predict(records)) == ["benign"] * 100
assert "benign" in treec.explain.text(model)
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A git repository with what the package is built from."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("treec", "templates"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, ignore=ignore)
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


def required_files(site):
    """The files of all that an installed treec requires, with no extra, from this environment."""
    [installed] = metadata.distributions(path=[str(site)])
    pending, files = [installed], set()
    while pending:
        for requirement in map(Requirement, pending.pop().requires or ()):
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                pending.append(found := metadata.distribution(requirement.name))
                files |= {(file, found.locate_file(file)) for file in found.files}
    return {str(name): path for name, path in files if ".." not in name.parts and path.is_file()}


@pytest.fixture(scope="module", params=["wheel", "git"])
def small_install(request, checkout, tmp_path_factory):
    """A folder that holds what `pip install .` brings, and nothing else."""
    folder, requirement = tmp_path_factory.mktemp("install"), f"git+{checkout.as_uri()}"
    if request.param == "wheel":
        python("-m", "build", "--no-isolation", "--outdir", folder / "dist", checkout)
        [requirement] = folder.glob("dist/*.whl")
    site = folder / "site"
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    python("-m", "pip", "install", *flags, requirement)
    for name, path in required_files(site).items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, site / name)
    return site


@pytest.fixture
def run(small_install, tmp_path):
    """Run Python with no other site-packages, beside some models."""
    lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
    X, y = dataset("wbcd")
    X.to_csv(tmp_path / "biopsies.csv", index=False)
    treec.load(treec.CARTClassifier().fit(X, y)).save(tmp_path / "cancer.json")
    xgboost.XGBClassifier(n_estimators=3).fit(X, y == "benign").save_model(tmp_path / "booster.ubj")
    booster = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, y).booster_
    booster.save_model(tmp_path / "booster.txt")
    environment = os.environ | {"PYTHONPATH": str(small_install)}
    return lambda *arguments: subprocess.run(
        [sys.executable, "-S", *arguments],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )


def test_a_checkout_needs_no_symbolic_links():
    folders = ("treec", "templates", "examples", "scripts", "generated", "docs", "tests")
    assert not [path for name in folders for path in (ROOT / name).rglob("*") if path.is_symlink()]


def test_the_small_install_is_small(small_install):
    size = sum(path.stat().st_size for path in small_install.rglob("*") if path.is_file())
    assert size < MOST_MEGABYTES * 1e6


def test_the_small_install_writes_verifies_and_compiles_c(run, small_install, tmp_path):
    for line in (
        "emit booster.txt -o out",
        "emit booster.ubj -o firmware --cpu cortex-m0",
        "verify cancer.json --backend branches",
        *(f"show cancer.json --format {name}" for name in ("svg", "rules", "sql", "prolog")),
    ):
        done = run("-m", "treec", *line.split())
        assert done.returncode == 0, (line, done.stderr)
    assert (tmp_path / "out/booster.c").is_file()
    done = run("-c", IN_PYTHON, str(small_install))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["-m", "treec", "predict", "cancer.json", "biopsies.csv"], "tables"),
        (["-m", "treec", "emit", "cancer.json", "-o", "out", "--data", "biopsies.csv"], "tables"),
        (["-m", "treec", "fit", "biopsies.csv", "-t", "mitoses", "-o", "new.json"], "tables,fit"),
        (["-c", "import treec; treec.read_table('biopsies.csv')"], "tables"),
        (["-c", "from treec import CARTClassifier"], "tables,fit"),
    ],
)
def test_a_missing_extra_is_named(run, arguments, extra):
    lines = run(*arguments).stderr.splitlines()
    assert f'run pip install ".[{extra}]"' in lines[-1]
    assert len(lines) == 1 or arguments[0] == "-c"
