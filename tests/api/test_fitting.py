import datetime
import decimal
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.ensemble import RandomForestClassifier

import treec
from tests.support.texts import ward
from treec.cli import evaluate as evaluate_command
from treec.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::treec.TreecWarning")

CLASSES = ["p", "q", "r"] * 20
DAYS = pd.to_datetime(["2020-01-01", "2020-01-02", "2021-03-04"])
OPTIONS = {"drop": "history", "folds": 3}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ward().to_csv("ward.csv", index=False)


def run(command):
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


FORMS = {
    "path": lambda frame: "ward.csv",
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes().set_axis([7] * len(frame)),
    "objects": lambda frame: frame.astype(object),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_kind_of_table_scores_as_the_command_does(form):
    command = "evaluate ward.csv -t outcome -m cart -m lda --text history --nominal unit --folds 3"
    command += " --ordinal pain=mild,moderate,severe --costs relapse:well=2 --missing-text 70"
    result = treec.evaluate(
        form(ward()),
        "outcome",
        ["cart", "lda"],
        text="history",
        nominal=pd.Index(["unit"]),
        folds=np.int64(3),
        ordinal={"pain": ["mild", "moderate", "severe"]},
        costs={("relapse", "well"): 2},
        missing_texts=70,
    )
    expected = json.loads(run(f"{command} --json").stdout)
    assert result.as_dict() == expected
    assert result.metrics.loc["lda", "auc"] == expected["methods"]["lda"]["auc"]["mean"]


def test_training_gives_the_commands_model_and_summary(tmp_path):
    printed = run("fit ward.csv -t outcome --text history --folds 2 -o command.json").stdout
    training = treec.train(ward(), "outcome", text=["history"], folds=2)
    training.model.save("python.json")
    assert (tmp_path / "python.json").read_bytes() == (tmp_path / "command.json").read_bytes()
    assert printed == f"{training}\nSaved command.json\n"
    assert list(training.metrics.index) == ["cart"]
    groups = training.spelling_groups.replace({"group": {"diabetes": "sugar"}})
    again = treec.train(ward(), "outcome", text="history", groups=groups, evaluate=False)
    assert "sugar" in set(again.spelling_groups.group) and again.metrics.empty


def test_every_option_of_the_command_is_a_keyword():
    named = {"data", "target", "methods", "group_by", "model", "trust_pickle", "strict"}
    flags = {parameter.name for parameter in evaluate_command.command.params}
    assert flags - named - {"report", "as_json"} == set(treec.FitOptions.__annotations__)


COLUMNS = {
    "nullable": pd.array([1, None, 3], "Int64"),
    "truths": pd.array([True, None, False], "boolean"),
    "float32": np.float32([0.1, 0.2, 0.3]),
    "mixed": [1, "a", None],
    "decimals": [decimal.Decimal(text) for text in ("1.5", "2.25", "3")],
    "huge": [10**22 + step * 10**21 for step in range(3)],
    "ordered": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True),
    "intervals": pd.cut([1, 2, 3], 3),
    "date-categories": pd.Categorical(DAYS),
    "dates": DAYS,
    "padded": [" a", "b ", "c"],
    "digits": ["1", "2", "3"],
}


@pytest.mark.parametrize("cells", COLUMNS.values(), ids=COLUMNS)
def test_the_model_reads_the_frame_that_it_was_fitted_on(cells):
    frame = pd.DataFrame({0: pd.concat([pd.Series(cells)] * 20, ignore_index=True), 1: CLASSES})
    before = frame.copy()
    nominal = [0] if DAYS[0] in list(cells[:1]) else []
    settings = {"min_samples_split": 2, "min_samples_leaf": 1}
    model = treec.train(frame, 1, "chaid", nominal=nominal, evaluate=False, **settings).model
    assert model.predict(frame[[0]]).tolist() == CLASSES
    assert treec.evaluate(frame, model=model).metrics.accuracy.item() == 1
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "days", [lambda d: d, lambda d: d.tz_localize("Asia/Tokyo"), lambda d: d.date]
)
def test_dates_are_left_out_or_order_the_rows(days):
    frame = ward().assign(day=days(pd.date_range(datetime.date(2024, 1, 1), periods=240)))
    assert "left out 'day': it holds dates" in treec.evaluate(frame, "outcome", **OPTIONS).notes[0]
    by_date, by_number = (
        treec.evaluate(table, "outcome", order_by="day", **OPTIONS).metrics
        for table in (frame, frame.assign(day=range(240)))
    )
    pd.testing.assert_frame_equal(by_date, by_number)


@pytest.mark.parametrize(("cell", "remedy"), [([1], "flatten"), (pd.Timedelta(days=1), "convert")])
def test_a_column_of_lists_or_durations_must_be_dropped(cell, remedy):
    frame = ward().assign(history=[cell] * 240)
    assert treec.evaluate(frame, "outcome", **OPTIONS).metrics.shape == (1, 8)
    with pytest.raises(treec.TreecError, match=remedy):
        treec.evaluate(frame, "outcome")


def test_a_model_keeps_how_the_frames_file_was_read():
    from treec.data import TableOptions, read_table

    ward().assign(age=lambda f: f.age.where(f.age < 70, -999)).to_csv("t.csv", index=False)
    frame = read_table("t.csv", TableOptions(missing_texts=("-999",)))
    model = treec.train(frame, "outcome", drop="history", evaluate=False).model
    assert {column.missing_texts for column in model.to_ir().inputs} == {("-999",)}


@pytest.mark.parametrize("named", [True, False])
def test_a_live_model_is_scored_on_a_frame(named):
    new, columns = ward(80, seed=1).dropna(), ["age", "frailty", "pulse"]
    inputs = (lambda frame: frame[columns]) if named else (lambda frame: frame[columns].to_numpy())
    forest = RandomForestClassifier(5, random_state=0).fit(inputs(ward()), ward().outcome)
    result = treec.evaluate(new[["outcome", *columns]], "outcome", model=forest)
    assert result.metrics.loc["model", "accuracy"] == forest.score(inputs(new), new.outcome)


def test_a_test_frame_is_scored_by_the_fitted_model():
    new = ward(80, seed=1)
    training = treec.train(ward(), "outcome", drop="history", test=new)
    assert training.metrics.accuracy.item() == (training.model.predict(new) == new.outcome).mean()


def test_a_report_is_the_same_whether_or_not_it_was_planned(tmp_path):
    pytest.importorskip("matplotlib")
    for planned in (True, False):
        result = treec.evaluate(ward(), "outcome", ["knn"], for_report=planned, **OPTIONS)
        result.report(f"{planned}.html")
    page = (tmp_path / "True.html").read_text(encoding="utf-8")
    assert page == (tmp_path / "False.html").read_text(encoding="utf-8")
    assert 'alt="Importance"' in page


def test_a_report_scores_a_model_that_was_trained_without_scoring():
    pytest.importorskip("matplotlib")
    training = treec.train(ward(), "outcome", "chaid", evaluate=False, **OPTIONS)
    training.report("page.html")
    assert training.metrics.equals(treec.evaluate(ward(), "outcome", ["chaid"], **OPTIONS).metrics)


def test_notes_are_warnings_from_the_callers_line_and_name_keywords(capsys):
    frame, stages = ward().assign(patient=np.arange(240) // 4, after=lambda f: f.outcome), []
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = treec.evaluate(frame, "outcome", progress=lambda *at: stages.append(at), **OPTIONS)
    assert [str(warning.message) for warning in caught] == result.notes + result.warnings
    assert {warning.filename for warning in caught} == {__file__}
    assert "independent=True" in result.notes[-1] and "drop=" in result.warnings[0]
    assert stages[-1] == ("Scoring on held-out rows", 1) and capsys.readouterr() == ("", "")
    frame.to_csv("t.csv", index=False)
    assert "\nwarning: 'after' alone" in run("evaluate t.csv -t outcome -m lda --folds 2").stderr


def test_prune_none_turns_pruning_off():
    leaves = [
        treec.train(ward(), "outcome", drop="history", evaluate=False, **pruning).as_dict()
        for pruning in ({}, {"prune": None})
    ]
    assert leaves[0]["methods"]["cart"]["leaves"] < leaves[1]["methods"]["cart"]["leaves"]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"fold": 3}, "did you mean folds"),
        ({"folds": 1}, "folds=1 cannot be used"),
        ({"holdout": float("nan")}, "holdout=nan cannot be used"),
        ({"task": "regression"}, "task='regression' cannot be used"),
        ({"folds": 3, "holdout": 0.3}, "folds= and holdout="),
        ({"methods": ["tree"]}, "choose from cart"),
        ({"ordinal": ["pain"]}, r"ordinal=\{'pain': \['low'"),
        ({"costs": {"relapse": -1}}, "0 or more"),
        ({"cuts": {"age": [np.nan]}}, "finite numbers"),
        ({"separator": ";"}, "leave out the options for reading"),
        ({"model": "m.json", "methods": ["cart"]}, "scored as it is"),
        ({"table": np.zeros((9, 2))}, "give a pandas, Polars or Arrow frame"),
        ({"table": ward()[["age", "age", "outcome"]]}, "several columns"),
        ({"table": ward().assign(raw=b"\xff")}, "'raw' cannot be read"),
        ({"table": ward()[:0]}, "empty"),
        ({"table": "ward.csv", "encoding": "runes"}, "encoding"),
        ({"target": None}, "target="),
        ({"target": ward().outcome}, "name of a column"),
    ],
)
def test_bad_input_gets_one_line_that_names_no_flag(keywords, cause):
    with pytest.raises(treec.TreecError, match=cause) as caught:
        treec.evaluate(**{"table": ward(), "target": "outcome"} | keywords)
    assert "--" not in str(caught.value) and "\n" not in str(caught.value)
