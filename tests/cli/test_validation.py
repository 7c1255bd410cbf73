"""Held-out metrics on tables whose rows are not independent, equal or common."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from tests.support.texts import ward
from tests.support.weighted import survey, titanic_counts, written_out
from treec.cli import main

FOREST = "evaluate t.csv -t y -m forest --trees 15 --folds 4"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, frame=None, code=0):
    if frame is not None:
        frame.to_csv("t.csv", index=False)
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def metrics(command, frame=None):
    found = json.loads(run(f"{command} --json", frame).stdout)
    [method] = found.pop("methods").values()
    return found | method


def accuracy(command, frame=None):
    return metrics(command, frame)["accuracy"]["mean"]


def visits(patients=150, seed=0):
    """Five like rows for each patient, whose outcome is drawn at random."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), 5)
    cells = random.normal(size=(patients, 4))[patient] + random.normal(0, 0.05, (len(patient), 4))
    frame = pd.DataFrame(cells.round(3), columns=list("abcd"))
    return frame.assign(id=patient + 1000 * seed, y=random.permutation(patients)[patient] % 2)


@pytest.mark.parametrize("option", ["", "--drop id", "--keep id", "--group-by id"])
def test_a_repeated_identifier_keeps_its_rows_in_one_fold(option):
    found = metrics(f"{FOREST} {option}", visits())
    assert found["accuracy"]["mean"] < 0.62 and found["grouped_by"] == ["id"]
    assert ("id" in found["columns"]) == (option == "--keep id")


def test_a_dropped_column_may_hold_anything():
    visits(20).assign(lists=[[1]] * 100, dirty=["?!", *"1" * 99]).to_parquet("t.parquet")
    command = "evaluate t.parquet -t y -m lda --drop lists,dirty,id"
    assert metrics(command)["grouped_by"] == ["id"]
    assert "did you mean 'a" in run(f"{command},aa", code=2).stderr


def test_rows_can_be_declared_independent():
    assert accuracy(f"{FOREST} --independent", visits()) > 0.9


def test_copies_of_a_row_stay_in_one_fold():
    once = visits().drop_duplicates("id").drop(columns="id")
    assert accuracy(FOREST, pd.concat([once] * 4)) < 0.62
    assert accuracy(f"{FOREST} --independent") > 0.9
    assert accuracy(f"{FOREST} --weight n --weight-type frequency", once.assign(n=4)) < 0.62


@pytest.mark.parametrize("prune", ["cv", "holdout"])
def test_pruning_holds_out_whole_groups(prune):
    command = f"fit t.csv -t y -o m.json --no-evaluate --min-samples-leaf 2 --prune {prune}"
    assert 2 * metrics(command, visits())["leaves"] < metrics(f"{command} --independent")["leaves"]


def test_two_groups_or_two_times_are_enough():
    frame = visits(40).drop(columns="id").assign(site=np.arange(200) // 100)
    for option, tested in (("--group-by", 200), ("--order-by", 100)):
        found = metrics(f"evaluate t.csv -t y -m cart {option} site", frame)
        assert np.sum(found["confusion"]) == tested


def test_gains_by_leaf_show_the_held_out_lift_beside_the_training_lift(tmp_path):
    pytest.importorskip("matplotlib")
    run("fit t.csv -t y --prune none -o m.json --report r.html", visits())
    gains = (tmp_path / "r.html").read_text().partition("Held-out lift so far")[2]
    *_, trained, held_out = re.findall(r">([^<]*)</td>", gains.split("<tr>")[3])
    assert float(trained) == 2 and float(held_out) < 1.3


def test_selection_scores_its_subsets_on_whole_groups():
    command = "evaluate t.csv -t y -m knn --holdout 0.3 --select pca-importance"
    assert max(metrics(command, visits())["curve"].values()) < 0.65


def test_a_value_that_only_marks_the_patient_is_no_leakage():
    frame = visits(25).assign(height=lambda frame: frame.groupby("id").a.transform("first"))
    assert "'height' alone" in run(f"{FOREST} --independent", frame).stderr
    assert "alone" not in run(FOREST).stderr


def test_the_spread_of_one_test_set_resamples_whole_groups():
    command = "evaluate t.csv -t y -m lda --holdout 0.5"
    spread = metrics(command, visits())["accuracy"]["sd"]
    assert spread == pytest.approx((0.25 / 75) ** 0.5, rel=0.25)


def drifting(rows=400):
    """Both columns wander, so a row's neighbours in time give it away, and the past does not."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.arange(rows) + 0.5, "y": random.permutation(40).repeat(10) % 2})
    return frame.assign(day=pd.date_range("2023-12-01", periods=rows)).sample(rows, random_state=0)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%Y%m%d"])
def test_order_trains_on_the_past_and_tests_on_the_future(form):
    frame = drifting().assign(day=lambda frame: frame.day.dt.strftime(form))
    found = metrics(f"{FOREST} --order-by day", frame)
    assert found["accuracy"]["mean"] < 0.65 and list(found["columns"]) == ["x"]
    assert np.sum(found["confusion"]) == 320
    assert accuracy(f"{FOREST} --drop day") > 0.85


@pytest.mark.parametrize("method", ["cart", "forest"])
def test_a_test_table_gets_the_saved_models_own_answers(method):
    new = ward(90, seed=1).replace({"blood": {"B": "AB"}, "unit": {40: 50}})
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    options = f"t.csv -t outcome -m {method} --text history --nominal unit --test new.csv"
    fitted = accuracy(f"fit {options} -o m.json", ward())
    assert "'blood' has a label that training lacks" in run(f"evaluate {options}").stderr
    assert fitted == accuracy(f"evaluate {options}") == accuracy("evaluate new.csv --model m.json")


def test_test_rows_of_patients_met_in_training_are_left_out():
    pd.concat([visits(20), visits(30, seed=1)]).to_csv("new.csv", index=False)
    command = "evaluate t.csv -t y -m lda --test new.csv"
    assert np.sum(metrics(command, visits(20))["confusion"]) == 150
    assert np.sum(metrics(f"{command} --independent")["confusion"]) == 250


@pytest.mark.parametrize("method", ["cart", "chaid", "knn", "forest --trees 5 --impute"])
def test_counts_score_as_the_rows_that_they_stand_for(method):
    command = f"evaluate t.csv -t Survived --folds 3 -m {method}"
    numbered = titanic_counts().reset_index(names="rownames")
    counted = metrics(f"{command} --weight Freq", numbered)
    assert counted["confusion"] == metrics(command, written_out(titanic_counts()))["confusion"]
    assert counted["weight_type"] == "frequency" and counted["rows"] == 24


def test_counts_in_the_billions_are_shared_among_the_folds_too():
    frame = titanic_counts().assign(Freq=lambda frame: frame.Freq * 10**7)
    found = metrics("evaluate t.csv -t Survived -m chaid --folds 2 --weight Freq", frame)
    assert found["accuracy"]["mean"] == pytest.approx(0.79, abs=0.005)
    assert np.sum(found["confusion"]) == 2201 * 10**7


@pytest.mark.parametrize("method", ["cart", "chaid"])
def test_rounding_a_surveys_weights_changes_nothing(method):
    command = f"fit t.csv -t y -m {method} --weight w -o m.json --no-evaluate"
    exact, rounded = metrics(command, survey()), metrics(command, survey().round({"w": 0}))
    assert exact["leaves"] == rounded["leaves"] < 15 and rounded["weight_type"] == "sampling"


def test_a_saved_model_is_scored_with_the_weights_that_it_was_fitted_with():
    frame = survey()
    run("fit t.csv -t y -m chaid --weight w -o m.json --no-evaluate", frame)
    right = treec.load("m.json").predict(frame) == frame.y
    command = "evaluate t.csv --model m.json"
    assert accuracy(command) == pytest.approx(np.average(right, weights=frame.w))
    assert "these metrics have none" in run(command, frame.drop(columns="w")).stderr
    assert accuracy(command) == pytest.approx(right.mean())


def test_a_saved_models_spread_resamples_its_groups():
    run("fit t.csv -t y -m forest --trees 5 -o m.json --no-evaluate", visits())
    grouped = metrics("evaluate t.csv --model m.json", visits(seed=1))["accuracy"]["sd"]
    assert grouped > 1.5 * metrics("evaluate t.csv --model m.json --independent")["accuracy"]["sd"]


def test_the_saved_model_reads_cells_as_fit_did():
    frame = survey().assign(age=lambda frame: frame.age.where(frame.age < 60, -999))
    run("fit t.csv -t y --drop w --missing-text -999 -o m.json --no-evaluate", frame)
    model = treec.load("m.json")
    assert (model.predict_proba(frame) == model.predict_proba(frame.replace(-999, np.nan))).all()


def test_a_learners_notes_reach_the_user():
    frame = survey()[["age", "rooms", "y"]].astype({"age": float, "rooms": float})
    frame.loc[:2, ["age", "rooms"]] = np.nan
    done = run("fit t.csv -t y -m chaid -o m.json", frame)
    assert done.stderr.count("left out 3 of the rows for having no predictor") == 1


def test_a_weighted_report_gives_a_node_one_size_and_its_unweighted_count(tmp_path):
    pytest.importorskip("matplotlib")
    command = "fit t.csv -t y -m chaid --max-depth 1 --weight w -o m.json --report r.html"
    tree = run(command, survey()).stdout
    gains = (tmp_path / "r.html").read_text().partition("Lift so far")[2].partition("</table>")[0]
    rows = [re.findall(r">([^<]*)</td>", row) for row in gains.split("<tr>")[1:]]
    assert all(f"of {row[1]} rows" in tree for row in rows) and len(rows) > 1
    assert sum(int(row[2]) for row in rows) == len(survey())


def test_a_rare_outcome_is_judged_by_ranking(tmp_path):
    pytest.importorskip("matplotlib")
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1500, 3)).round(2), columns=["risk", "b", "c"])
    frame["y"] = np.where(random.random(1500) < np.where(frame.risk > 1, 0.25, 0.02), "Yes", "No")
    done = run("fit t.csv -t y -m chaid -o m.json --report r.html", frame)
    auc, lift = re.search(r"AUC ([\d.]+) .*lift ([\d.]+)", done.stdout).groups()
    assert float(auc) > 0.7 and float(lift) > 3
    assert 'alt="Importance"' in (tmp_path / "r.html").read_text()
    lifts = re.findall(r"Rule .*, Yes [\d.]+% \(lift ([\d.]+)", (tmp_path / "r.html").read_text())
    assert min(map(float, lifts)) < 1 < 3 < max(map(float, lifts))
    advice = re.search(r"--costs \S+", run("fit t.csv -t y -o m.json").stderr)[0]
    assert metrics(f"fit t.csv -t y -o m.json {advice}")["sensitivity"]["mean"] > 0.5
    assert "Yes" in treec.load("m.json").predict(frame)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--weight w", "--weight-type frequency if"),
        ("--weight half --weight-type frequency", "whole counts"),
        ("--weight-type sampling", "add --weight"),
        ("--group-by y", "two roles"),
        ("--drop Y", "both used and dropped"),
        ("--group-by flat", "none can be held out"),
        ("--group-by id --independent", "choose one"),
        ("--order-by flat", "give numbers, or dates"),
        ("--order-by day", "day or the month first"),
        ("--order-by gaps", "1 lack it"),
        ("--order-by a --repeats 2", "leave out --repeats"),
        ("--test t.csv", "all test rows share their 'id'"),
        ("--test t.csv --folds 3", "leave out --folds"),
    ],
)
def test_doubt_and_bad_input_get_one_line(options, cause):
    frame = visits(20).assign(w=np.arange(100) % 5 + 3, half=0.5, flat="a", gaps=[None, *range(99)])
    frame["day"] = ["01/02/2024", "02/01/2024"] * 50
    assert cause in run(f"evaluate t.csv -t y -m lda {options}", frame, 2).stderr.splitlines()[-1]
