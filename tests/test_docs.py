"""The manual's commands and Python run as written, and its links lead somewhere.

A page's `sh` and `python` blocks run in order, in a folder that holds `examples/` and the files
that `stock` makes; the README and the guides must make their own.
Commands that install, test or benchmark are left to their own runs.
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

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
SELF_CONTAINED = ("README", "firmware", "server", "analyst")
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(r"\b(pip|apt-get|micromamba|benchmarks|scripts|tests|activate)\b")


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    xgboost = pytest.importorskip("xgboost")
    from sklearn.ensemble import RandomForestClassifier

    folder = tmp_path_factory.mktemp("stock")
    table = wisconsin.load()
    X, y = table.drop(columns="class"), table["class"]
    table.to_csv(folder / "biopsies.csv", index=False)
    treec.load(treec.CARTClassifier(max_depth=3).fit(X, y)).save(folder / "cancer.json")
    forest = RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, y)
    joblib.dump(forest, folder / "forest.joblib")
    settings = {"n_estimators": 10, "max_depth": 3}
    xgboost.XGBClassifier(**settings).fit(X, y == "malignant").save_model(folder / "booster.ubj")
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
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page.stem not in SELF_CONTAINED:
        shutil.copytree(stock, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if line.partition("#")[0].strip() and not NOT_RUN.search(line):
                run_command(line)


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose)
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in readme] == []
