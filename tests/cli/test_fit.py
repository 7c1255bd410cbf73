import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from tests.support import ROOT
from tests.support.texts import ward
from treec.cli import main

FIT = "fit ward.csv -t outcome --drop history -o model.json"
EVALUATE = "evaluate ward.csv -t outcome --drop history --folds 3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ward().to_csv("ward.csv", index=False)


def run(command, code=0):
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def metrics(command):
    return json.loads(run(f"{command} --json").stdout)


def test_fit_prints_the_types_the_tree_and_held_out_accuracy():
    done = run(f"{FIT} --nominal unit --ordinal pain=mild,moderate,severe")
    assert "number  age, frailty, pulse\n  ordinal pain\n  nominal unit, blood\n" in done.stdout
    assert "[0] all rows" in done.stdout and "The positive class is 'relapse'" in done.stdout
    assert 0.6 < float(re.search(r"Held-out accuracy ([\d.]+) ±", done.stdout)[1]) < 0.9
    assert set(treec.load("model.json").predict(ward(50, seed=1))) == {"relapse", "well"}


def test_the_same_table_and_seed_give_the_same_file(tmp_path):
    files = []
    for seed in (1, 1, 2):
        run(f"{FIT} -m forest --trees 3 --no-evaluate --seed {seed}")
        files.append((tmp_path / "model.json").read_bytes())
    assert files[0] == files[1] != files[2]


def test_limits_costs_and_a_first_split_reach_the_learner():
    plain = metrics(f"{FIT} -m chaid --max-depth 2")["methods"]["chaid"]
    costly = metrics(f"{FIT} -m chaid --max-depth 2 --costs relapse:well=9")["methods"]["chaid"]
    assert plain["depth"] == 2
    assert costly["sensitivity"]["mean"] > plain["sensitivity"]["mean"] + 0.1
    assert "[1] frailty" in run(f"{FIT} -m chaid --first-split FRAILTY --no-evaluate").stdout


def test_a_weight_counts_as_that_many_rows():
    frame = ward().assign(cases=lambda frame: frame.pulse % 3)
    frame.to_csv("ward.csv", index=False)
    done = run(f"{FIT} --weight cases")
    assert f"of {frame.cases.sum()} rows" in done.stdout and "cases" not in done.stdout
    assert f"left out {(frame.cases == 0).sum()} of 240 rows" in done.stderr


def test_a_quantity_is_regressed():
    found = metrics("evaluate ward.csv -t frailty --drop history --folds 3 -m cart -m knn")
    assert found["classes"] == [] and found["methods"]["cart"]["r2"]["mean"] > 0.6


def test_groups_are_saved_corrected_and_used():
    command = "fit ward.csv -t outcome --text history -o model.json --no-evaluate"
    run(f"{command} --save-groups groups.csv")
    groups = pd.read_csv("groups.csv")
    groups.replace({"group": {"dm": "sugar", "diabetes": "sugar"}}).to_csv("mine.csv", index=False)
    run(f"{command} --groups mine.csv")
    [history] = [c for c in treec.load("model.json").to_ir().inputs if c.encoder]
    assert "sugar" in history.encoder.names and "dm" not in history.encoder.names


def test_evaluate_compares_methods_and_reports_the_selection():
    done = run(f"{EVALUATE} -m lda -m chaid --select varimax --max-depth 2")
    assert re.search(r"lda +chaid\nAccuracy +0\.\d+ ± 0\.\d+ +0\.\d+ ± 0\.\d+\n", done.stdout)
    assert "chaid: kept" in done.stdout and "max_depth does not apply to lda" in done.stderr
    repeated = metrics("evaluate ward.csv -t outcome -m c45 --holdout 0.25 --repeats 3")
    assert sum(map(sum, repeated["methods"]["c45"]["confusion"])) == 3 * 60


def test_a_saved_model_is_scored_on_new_rows():
    run(f"{FIT} --no-evaluate")
    new = ward(80, seed=1)
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    found = metrics("evaluate new.csv --model model.json")["methods"]["model.json"]
    assert (
        found["accuracy"]["mean"] == (treec.load("model.json").predict(new) == new.outcome).mean()
    )
    assert "two roles" in run("evaluate new.csv --model model.json --weight age", 2).stderr
    new.replace("well", "fine").to_csv("new.csv", index=False)
    assert "holds 'fine'" in run("evaluate new.csv --model model.json", 2).stderr


def test_a_table_too_small_to_score_is_still_fitted(tmp_path):
    (tmp_path / "ward.csv").write_text("x,history,outcome\n1,,a\n2,,b\n3,,b\n")
    assert "no held-out metrics" in run(FIT).stderr
    assert treec.load("model.json").predict([[2]]).tolist() == ["b"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{FIT} -t outcom", "did you mean 'outcome'"),
        ("fit ward.csv -o model.json", "--target"),
        (f"{FIT} -o ./ward.csv", "would overwrite"),
        (f"{FIT} -o -", "name a file"),
        (f"{FIT} -o .", "name a file"),
        (f"{FIT} --set max_depth={{[]}}", "must be a whole number"),
        (f"{FIT} --report model.json", "would overwrite"),
        (f"{FIT} --text history", "both used and dropped"),
        (f"{FIT} --trees 5", "no setting 'trees' for cart"),
        (f"{FIT} --set max_surrogate=1", "did you mean 'max_surrogates'"),
        (f"{FIT} -m forest --set max_features=many", "forest failed"),
        (f"{FIT} --costs ill=5", "no class 'ill'"),
        (f"{FIT} --costs relapse", "cannot read the cost"),
        (f"{FIT} --similarity 0.5", "add --text"),
        (f"{FIT} -t frailty -m c45", "predicts classes"),
        (f"{EVALUATE} --holdout 0.3", "choose one"),
        (f"{EVALUATE} --folds 200", "fewer --folds"),
        (f"{EVALUATE} --model model.json", "scored as it is"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(command, cause, tmp_path):
    [line] = run(command, 2).stderr.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["ward.csv"]


def test_help_imports_nothing_heavy():
    code = "import sys, treec.cli.fit, treec.cli.evaluate; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"


@pytest.mark.parametrize("method", ["cart", "chaid", "c45"])
@pytest.mark.parametrize(("kind", "sizes"), [("frequency", (180, 60)), ("sampling", (60, 20))])
def test_a_weighted_node_also_shows_its_unweighted_count(method, kind, sizes):
    rows = [(1, "well", 6)] * 30 + [(9, "ill", 1)] * 40 + [(9, "ill", 2)] * 10
    pd.DataFrame(rows, columns=["x", "y", "w"]).to_csv("t.csv", index=False)
    options = f"-m {method} --weight w --weight-type {kind} "
    options += "--min-samples-leaf 2 --min-samples-split 4"
    text = run(f"fit t.csv -t y {options} --no-evaluate -o m.json").stdout
    assert f"of {sizes[0]} rows, 30 unweighted)" in text
    assert f"of {sizes[1]} rows, 50 unweighted)" in text
    picture = run("show m.json --format svg").stdout
    assert picture.count(">Unweighted<") == 3 and ">50<" in picture


def test_unweighted_counts_leave_out_the_rows_held_out_for_pruning():
    assert "unweighted" not in run(f"{FIT} --no-evaluate").stdout
    ward(200).assign(w=[1.001, 0.999] * 100).to_csv("ward.csv", index=False)
    run(f"{FIT} --weight w --prune holdout --no-evaluate")
    known = treec.load("model.json").to_ir().trees[0].statistics
    assert known.unweighted_rows[0] < 200
    assert known.unweighted_rows == pytest.approx(known.rows, rel=0.002)
