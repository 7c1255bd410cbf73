"""The manual's commands and Python run as written, and its links lead somewhere.

A page's `sh` and `python` blocks run in order, in a folder that holds `examples/` and the files
that `stock` makes. Commands that install, test or benchmark are left to their own runs.
"""

import re
import shlex
import shutil
import subprocess

import joblib
import pytest
from click.testing import CliRunner

import treec
from examples import wisconsin
from tests.support import ROOT
from treec.cli import main

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(r"\b(pip|apt-get|micromamba|benchmarks|scripts|tests|activate)\b")


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    from sklearn.ensemble import RandomForestClassifier

    folder = tmp_path_factory.mktemp("stock")
    table = wisconsin.load()
    X, y = table.drop(columns="class"), table["class"]
    table.to_csv(folder / "biopsies.csv", index=False)
    treec.load(treec.CARTClassifier(max_depth=3).fit(X, y)).save(folder / "cancer.json")
    forest = RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, y)
    treec.load(forest).save(folder / "forest.json")
    joblib.dump(forest, folder / "forest.joblib")
    settings = {"n_estimators": 10, "max_depth": 3}
    xgboost.XGBClassifier(**settings).fit(X, y == "malignant").save_model(folder / "booster.ubj")
    booster = lightgbm.LGBMClassifier(**settings, verbose=-1).fit(X, y).booster_
    booster.save_model(folder / "booster.txt")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


def run_command(line):
    words = shlex.split(line, comments=True)
    if words[0] == "treec" and not re.search(r" [|<>&]", line):
        result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
    else:
        done = subprocess.run(line, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_a_pages_examples_run(page, stock, tmp_path, monkeypatch, installed_commands):
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "work"))
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if line.partition("#")[0].strip() and not NOT_RUN.search(line):
                run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
