"""A model that `treec fit` saves reads cells as `fit` did, by every way in."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner

import treec
from treec.api.generating import generate_sources, prepare
from treec.cli import main
from treec.codegen.options import CodeOptions
from treec.errors import DataError
from treec.inputs import encode
from treec.runtime.host import run_on_host

ROWS = 600
RNG = np.random.default_rng(0)
AGE, PAIN = RNG.integers(20, 60, ROWS), RNG.integers(0, 4, ROWS)
AGE[::5] = -999
OUTCOME = np.where((AGE == -999) | (AGE > 45), 10, 0) + PAIN**2 + RNG.normal(size=ROWS) / 10


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words, status=0):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def fit(data, *options):
    run("fit", data, "-t", "y", "--no-evaluate", "-o", "model.json", *options)
    return treec.load("model.json")


def predict(data, *options):
    text = run("predict", "model.json", data, *options).stdout
    return pd.read_csv(io.StringIO(text), float_precision="round_trip").prediction.tolist()


def table(labels=("none", "mild", "bad", "unknown")):
    return pd.DataFrame({"age": AGE, "pain": np.array(labels)[PAIN], "y": OUTCOME})


@pytest.mark.parametrize("method", ["cart", "forest"])
def test_missing_texts_are_kept(method):
    X = table()
    X.to_csv("visits.csv", index=False)
    options = ["--missing-text", "age=-999", "--missing-text", "unknown"]
    model = fit("visits.csv", "-m", method, *options)
    expected = model.predict(X.replace({-999: np.nan, "unknown": None})).tolist()
    X.astype({"age": float}).to_csv("floats.csv", index=False)
    assert predict("visits.csv") == predict("floats.csv") == expected
    assert model.predict(X).tolist() == expected
    rows = encode(model.to_ir(), X)
    assert (rows[:, 0] == -999).any()
    found = run_on_host(
        generate_sources(prepare(model, CodeOptions(backend="branches"))), rows, ["-O0"]
    )
    assert found["one row"].predictions[:, 0].tolist() == expected


def test_a_missing_text_for_one_column_leaves_the_others():
    table().assign(other=AGE).to_csv("visits.csv", index=False)
    model = fit("visits.csv", "--missing-text", "Age=-999").to_ir()
    assert [column.missing_texts for column in model.inputs] == [("-999",), (), ()]
    words = ["fit", "visits.csv", "-t", "y", "-o", "m.json", "--missing-text", "agee=-999"]
    assert "did you mean 'age'" in run(*words, status=2).stderr


def test_pandas_may_read_the_file_that_was_fitted_on():
    text = table(("None", "mild", "bad", "worse")).replace({-999: "?"}).to_csv(index=False)
    for content in (text, text.replace(",", ", ")):
        with open("visits.csv", "w") as file:
            file.write(content)
        model = fit("visits.csv")
        assert model.predict(pd.read_csv("visits.csv")).tolist() == predict("visits.csv")


def save_sav(path, labels=None):
    pyreadstat.write_sav(
        pd.DataFrame({"age": AGE, "pain": PAIN + 1, "y": OUTCOME}),
        path,
        variable_measure={"age": "scale", "pain": "nominal", "y": "scale"},
        variable_value_labels={"pain": dict(enumerate(labels, start=1))} if labels else None,
        missing_ranges={"age": [{"lo": -1000, "hi": -1}], "pain": [4]} if labels else None,
    )


@pytest.mark.parametrize("labels", [("none", "mild", "bad", "refused"), ("0", "1", "2+", "n.a.")])
def test_an_spss_variable_may_come_as_its_labels_or_its_codes(labels):
    save_sav("labelled.sav", labels)
    save_sav("codes.sav")
    codes = table().assign(pain=PAIN + 1)
    codes.to_csv("codes.csv", index=False)
    table(labels).to_csv("labels.csv", index=False)
    model = fit("labelled.sav")
    expected = predict("labelled.sav")
    assert len(set(expected)) >= 8
    assert predict("codes.sav") == predict("codes.csv") == predict("labels.csv") == expected
    assert model.predict(codes).tolist() == expected


def test_a_cell_that_is_both_a_label_and_a_code_is_named():
    save_sav("labelled.sav", ("0", "1", "2+", "n.a."))
    fit("labelled.sav")
    pd.DataFrame({"age": [30], "pain": [1]}).to_csv("one.csv", index=False)
    assert "label and another's code" in run("predict", "model.json", "one.csv", status=2).stderr


def test_a_column_of_unseen_labels_alone_stops_the_run():
    table().to_csv("visits.csv", index=False)
    model, other = fit("visits.csv"), table(("NONE", "MILD", "BAD", "UNKNOWN"))
    other.to_csv("other.csv", index=False)
    refused = run("predict", "model.json", "other.csv", status=2)
    assert "has seen no label of column 'pain'" in refused.stderr and not refused.stdout
    assert len(predict("other.csv", "--no-strict")) == ROWS
    with pytest.raises(DataError, match="seen no label"):
        model.predict(other)
    with pytest.warns(treec.TreecWarning, match="in 1 row"):
        model.predict(other[:1])
