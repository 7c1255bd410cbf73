"""Fitting on recordings and scoring them: tables and folders, folds, and bad input."""

import io
import json
from itertools import count

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from tests.support import shared
from tests.support.windows import small_pipeline
from treec.cli import main
from treec.fit.evaluation.experiment import open_experiment
from treec.fit.folds import Splitting, make_folds
from treec.fit.training.config import make_config

pytestmark = pytest.mark.filterwarnings("ignore::treec.TreecWarning")
QUICK = ["--window", "16", "-m", "forest", "--trees", "2", "-o", "model.json"]


def recording(shaking, length=100, seed=0):
    readings = np.random.default_rng(seed).normal(0, 500 if shaking else 50, (length, 3))
    return pd.DataFrame(readings.astype(int), columns=["ax", "ay", "az"])


def study(people=5):
    """Each person rests once and shakes once. `az` numbers the samples."""
    seeds = count()
    parts = (
        recording(shaking, seed=(seed := next(seeds))).assign(person=person, take=seed, what=what)
        for person in range(people)
        for shaking, what in enumerate(["rest", "shake"])
    )
    table = pd.concat(parts, ignore_index=True)
    return table.assign(az=table.index)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["rest/a.csv", "rest/b.csv", "shake.1.csv", "shake.2.csv"]):
        (path := tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        recording("shake" in name, seed=seed).to_csv(path, index=False)
    (tmp_path / "logs" / "README.txt").write_text("Recorded on a Tuesday.")

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def held_out_samples(table, **options):
    """For each fold, the numbers of the samples in its training windows and in its test windows."""
    config = make_config({"target": "what", "window": 16, "step": 3, "keep": "az", **options})
    dataset = open_experiment(table, config).table
    first, last = dataset.inputs["az minimum"].to_numpy(), dataset.inputs["az maximum"].to_numpy()
    assert (table["take"][first].to_numpy() == table["take"][last].to_numpy()).all()
    folds = make_folds(dataset.target.values, Splitting(5), dataset.groups)
    return [[np.unique(first[rows, None] + np.arange(16)) for rows in fold] for fold in folds]


@pytest.mark.parametrize(
    ("table", "options", "apart"),
    [
        (study(), {"recording": "take"}, "person"),
        (study(), {}, "person"),
        (study(3), {"recording": "take", "group_by": "person"}, "person"),
        (study(3).drop(columns="person"), {"recording": "take"}, "take"),
        (study(1), {"recording": "take"}, "az"),
        (study(2).query("take < 3"), {}, "az"),
    ],
)
def test_folds_share_no_person_recording_or_sample(table, options, apart):
    for train, test in held_out_samples(table, **options):
        assert len(test) and not set(table[apart][train]) & set(table[apart][test])


def test_a_folder_is_fitted_evaluated_and_scored_window_by_window(run):
    fitted = json.loads(run("fit", "logs", *QUICK, "--json").stdout)
    assert (fitted["rows"], fitted["classes"]) == (4 * 11, ["rest", "shake"])
    assert fitted["methods"]["forest"]["accuracy"]["mean"] > 0.9
    scored = pd.read_csv(io.StringIO(run("predict", "model.json", "logs").stdout))
    assert scored.iloc[12].tolist() == ["rest/b.csv", 9, 24, "rest"]
    windows = np.lib.stride_tricks.sliding_window_view(recording(True, seed=3), (16, 3))[::8, 0]
    assert scored.prediction[-11:].tolist() == treec.load("model.json").predict(windows).tolist()
    assert "44 windows of 16 samples" in run("evaluate", "logs", "--model", "model.json").stdout
    assert (
        "C, push: same"
        in run("verify", "model.json", "--data", "logs", "--backend", "tables").stdout
    )


def test_a_test_table_and_a_report(run, tmp_path):
    pytest.importorskip("matplotlib")
    study(2).query("person == 1")[["ax", "ay", "az", "what"]].to_csv("test.csv", index=False)
    result = run("fit", "logs", *QUICK, "-t", "what", "--test", "test.csv", "--report", "r.html")
    assert "(the rows of test.csv)" in result.stdout
    assert "44 windows of 16 samples" in (tmp_path / "r.html").read_text("utf-8")


def test_a_quantity_is_taken_at_each_windows_end():
    table = recording(True, 200).assign(level=np.arange(200) / 2)
    config = make_config({"target": "level", "window": 10, "step": 10})
    assert open_experiment(table, config).table.target.values[:3].tolist() == [4.5, 9.5, 14.5]


def test_no_window_crosses_a_jump_in_time(run):
    table = study(2).drop(columns=["az", "person"]).assign(seconds=np.arange(400) / 50)
    table.drop(index=[40]).to_csv("gap.csv", index=False)
    result = run("fit", "gap.csv", "-t", "what", "--recording", "take", *QUICK)
    assert "1 gap, which no window crosses: 'seconds' first jumps at row 41" in result.stderr
    scored = pd.read_csv(io.StringIO(run("predict", "model.json", "gap.csv").stdout))
    assert scored.first_row[:6].tolist() == [1, 9, 17, 25, 41, 49]


def test_a_clock_that_restarts_in_each_recording_is_no_channel():
    table = study().assign(az=0, tick=np.arange(1000) % 100).query("tick < 20")
    config = make_config({"target": "what", "window": 16})
    assert open_experiment(table, config).table.window.channel_names == ["ax", "ay"]


def test_a_pipelines_unnamed_channels_go_by_position(run):
    treec.load(small_pipeline()).save("model.json")
    table = study(1).drop(columns="person").assign(ax=0.5, ay=1.5, az=2.5)
    table.to_csv("takes.csv", index=False)
    lines = run("predict", "model.json", "takes.csv", "--recording", "take").stdout.splitlines()
    assert [line.split(",")[:2] for line in lines[9:11]] == [["0", "81"], ["1", "101"]]
    assert "3 channels by position" in run("predict", "model.json", "takes.csv", status=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tap.csv", "ax,ay,az\n1,2,3\n", "every recording of 'tap' is shorter than a window of 16"),
        (
            "rest/c.csv",
            "ax,ay,az\n1,2,3\n4,,6\n",
            "'ay' has no finite value in row 2 of rest/c.csv",
        ),
        ("rest/c.csv", "ax,ay,az\n1,2,3\n,,\n4,5,6\n", "rest/c.csv: the samples have a gap: row 2"),
        (
            "rest/c.csv",
            "ax,ay\n1,2\n",
            "channels differ: rest/a.csv has 'ax', 'ay', 'az', and rest/c",
        ),
    ],
)
def test_a_bad_file_is_named_in_one_line(run, tmp_path, name, text, message):
    (tmp_path / "logs" / name).write_text(text)
    [error] = run("fit", "logs", *QUICK, status=2).stderr.splitlines()
    assert message in error and not (tmp_path / "model.json").exists()


def test_short_recordings(run, tmp_path):
    recording(False, 5).to_csv(tmp_path / "logs" / "rest" / "c.csv", index=False)
    assert "left out 1 of 5 recordings as shorter" in run("fit", "logs", *QUICK).stderr
    assert "(the longest has 5)" in run("predict", "model.json", "logs/rest/c.csv", status=2).stderr
    assert "(the longest has 100)" in run("fit", "logs", *QUICK, "--window", "128", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-t", "ax", "--step", "4"], "add --window"),
        (["--window", "16", "--step", "17"], "--step 17 cannot be used"),
        (["--window", "16", "--independent"], "overlap"),
        (["--window", "16", "--scale", "1,2"], "one for each of 3 channels"),
        (["--window", "16", "--recording", "take"], "no column 'take'"),
        ([], "--window"),
    ],
)
def test_bad_options(run, options, message):
    assert message in run("fit", "logs", "-o", "model.json", *options, status=2).stderr


def test_the_activity_folder_works_as_it_is():
    result = treec.train(shared("data/sensors/activity"), window=64, prune=None, max_depth=4)
    assert result.metrics.accuracy.item() > 0.93
