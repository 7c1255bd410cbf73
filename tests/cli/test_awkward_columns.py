"""Columns that are easily misread, from the file to the predictions."""

import datetime

import catboost
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner

import treec
from treec.cli import main
from treec.fit.training.dependence import times_in

CLASSES = ["p", "q", "r"] * 20
DAYS = pd.to_datetime(["2020-01-01", "2020-01-02", "2021-03-04"])
FORMATS = ("csv", "xlsx", "parquet", "sav")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(form="csv", **columns):
    table = pd.DataFrame({"y": CLASSES} | {name: list(x) * 20 for name, x in columns.items()})
    if form == "sav":
        pyreadstat.write_sav(table, "t.sav")
    else:
        getattr(table, f"to_{form.replace('xlsx', 'excel')}")(f"t.{form}", index=False)
    return f"t.{form}"


def run(command, code=0):
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def fit(path, options=""):
    return run(f"fit {path} -t y --prune none --no-evaluate -o m.json {options}")


def predictions(path):
    return run(f"predict m.json {path}").stdout.split()[1:]


@pytest.mark.parametrize(
    ("form", "codes"),
    [
        ("csv", ["250", "250.0", "250.00"]),
        ("csv", ["1E3", "10E2", "2E3"]),
        ("csv", [str(10**22 + step) for step in range(3)]),
        ("parquet", [2**62 + step for step in range(3)]),
    ],
)
def test_codes_that_are_equal_as_floats_stay_apart(form, codes):
    fit(path := save(form, code=codes), "--nominal code")
    assert predictions(path) == CLASSES


@pytest.mark.parametrize("codes", [(0.1, 0.7, 2), (-9, -1, 3)])
def test_numeric_categories_are_shown_by_value(codes):
    options = "--nominal dose -m chaid --min-samples-split 2 --min-samples-leaf 1"
    shown = run(f"fit {save(dose=codes)} -t y --no-evaluate -o m.json {options}").stdout
    assert f"dose = {codes[1]}: q" in shown


@pytest.mark.parametrize(
    ("form", "days"),
    [*((form, DAYS) for form in FORMATS), ("csv", ["1/2/2020", "NA", "31.12.1999 08:30"])],
)
def test_dates_are_left_out_with_a_note(form, days):
    assert "left out 'day': it holds dates" in fit(save(form, day=days, x=[1, 2, 3])).stderr


@pytest.mark.parametrize("hours", [0, 8.5])
def test_a_date_is_the_same_category_in_every_format(hours):
    paths = [save(form, day=DAYS + datetime.timedelta(hours=hours)) for form in FORMATS]
    fit(paths[0], "--nominal day")
    assert [predictions(path) for path in paths] == [CLASSES] * len(paths)


def test_a_class_that_may_mean_missing_gets_a_note():
    assert "pass --missing-text NA" in fit(save(y=["a", "b", "NA"], x=[1, 2, 3])).stderr


@pytest.mark.parametrize(
    ("other", "options"), [([0, 0, 1], "--text t"), (["x", "x", "gout"], "--text 't,t asthma'")]
)
def test_a_column_may_be_named_like_a_group_of_spellings(other, options):
    path = save(t=["asthma", "asthma x", "asthma"], **{"t asthma": other})
    fit(path, f"{options} --similarity 0.9")
    assert predictions(path) == CLASSES


def test_an_infinite_target_is_refused_in_scoring_too():
    fit(save(y=[0.5, 1, 2], x=[1, 2, 3]))
    path = save(y=[0.5, 1, "inf"], x=[1, 2, 3])
    assert "finite numbers" in run(f"evaluate {path} --model m.json", 2).stderr


@pytest.mark.parametrize("one_hot", [0, 9])
@pytest.mark.parametrize(
    ("trained", "written"),
    [
        ([True, False, True], [True, False, True]),
        (["True", "False", "1"], ["True", "False", "1"]),
        ([" a", " b", " c"], [" a", " b", " c"]),
        (["a", "b", "c"], [" a", "b ", "c"]),
        ([7, 0, 30], ["007", "0.0", "30"]),
    ],
)
def test_catboost_gets_the_categories_that_it_was_fitted_on(trained, written, one_hot):
    X = pd.DataFrame({"c": trained * 20})
    settings = {"one_hot_max_size": one_hot, "thread_count": 1, "allow_writing_files": False}
    live = catboost.CatBoostRegressor(4, depth=2, cat_features=["c"], verbose=0, **settings)
    expected = live.fit(X, [9, 0, 5] * 20).predict(X).tolist()
    (model := treec.load(live)).save("m.json")
    assert len(set(expected)) > 1
    assert model.predict(X).tolist() == expected
    assert list(map(float, predictions(save(c=written)))) == expected


def test_dates_fitted_in_python_are_found_in_a_file():
    X = pd.DataFrame({"day": pd.Categorical(list(DAYS) * 20)})
    treec.load(treec.CARTClassifier().fit(X, CLASSES)).save("m.json")
    assert predictions(save(day=DAYS)) == CLASSES


def test_free_text_that_looks_like_numbers_is_fitted_as_it_is_scored():
    fit(path := save(codes=["250.10", "250.20", "250.30"]), "--text codes")
    assert predictions(path) == CLASSES


@pytest.mark.parametrize("amount", ["2.34-", "1.234,50-", "$5-", "5- €", "$1,23,456"])
def test_amounts_are_not_taken_for_labels(amount):
    path = save(sum=[amount, amount.replace("5", "6"), "7"])
    assert "'sum' holds numbers, but also" in run(f"fit {path} -t y -o m.json", 2).stderr


@pytest.mark.parametrize(
    "dates",
    [
        ["17.02.2023", "05.01.2024", "01.04.2024"],
        ["17 Feb 2023", "5 Jan 2024", "1 Apr 2024"],
        ["Feb 17, 2023", "Jan. 5, 2024", "April 1st, 2024"],
        ["17-SEP-2023 09:30", "17-Sep-2023 10:30", "01-Apr-2024 08:00"],
    ],
)
def test_dates_are_known_and_put_in_order(dates):
    assert "left out 'seen': it holds dates" in fit(save(x=[1, 2, 3], seen=dates)).stderr
    times = times_in(pd.Series(dates, name="seen"))[0]
    assert times[0] < times[1] < times[2]


def test_labels_that_are_nearly_the_same_get_a_note():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "well")
    labels = ["well", "WELL", "well.", wide, "ill", "1.5", "15"]
    pd.DataFrame({"y": labels * 5, "x": [1, 2, 3, 4, 5, 6, 7] * 5}).to_csv("t.csv", index=False)
    [note] = [line for line in fit("t.csv").stderr.splitlines() if "separate classes" in line]
    assert note.startswith(f"note: 'WELL', 'well', 'well.', '{wide}' count as")
