"""An SPSS user's labels and settings: titles, `--use` and `--preset`."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from examples import survey
from treec import explain
from treec.cli import main

pytest.importorskip("pyreadstat")

FIT = "fit survey.sav -t Q20 -m chaid --no-evaluate -o m.json"
PMML = """<PMML version="4.4"><DataDictionary>
<DataField name="q1" displayName="Income */ band" optype="categorical" dataType="double">
 <Value value="1" displayValue="Low"/><Value value="2" displayValue="High"/>
 <Value value="3" displayValue="3.0"/></DataField>
<DataField name="q2" displayName="q2" optype="categorical" dataType="string">
 <Value value="n" displayValue="North"/><Value value="s" displayValue="South"/></DataField>
<DataField name="y" displayName="Credit" optype="categorical" dataType="integer">
 <Value value="0" displayValue="Bad"/><Value value="1" displayValue="Good"/></DataField>
</DataDictionary><TreeModel functionName="classification"><MiningSchema><MiningField name="q1"/>
<MiningField name="q2"/><MiningField name="y" usageType="target"/></MiningSchema>
<Node><True/><Node score="0"><SimplePredicate field="q1" operator="equal" value="1"/></Node>
<Node><SimplePredicate field="q1" operator="equal" value="2"/>
 <Node score="0"><SimplePredicate field="q2" operator="equal" value="n"/></Node>
 <Node score="1"><SimplePredicate field="q2" operator="equal" value="s"/></Node>
</Node></Node></TreeModel></PMML>"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey.write(tmp_path / "survey.sav")


def run(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command))
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


def limits():
    settings = treec.load("m.json").to_ir().provenance.settings
    return [settings[name] for name in ("max_depth", "min_samples_split", "min_samples_leaf")]


def test_variable_labels_reach_rules_pictures_and_c():
    run(f"{FIT} --preset spss")
    [output] = treec.load("m.json").to_ir().outputs
    assert dict(zip(output.labels, output.codes, strict=True)) == {"Yes": 1, "No": 2}
    for text in (explain.rules("m.json"), explain.svg("m.json")):
        assert "Type of contract" in text and "Renewed the contract" in text
    run("emit m.json -o out")
    assert '"Q17a" ("Satisfaction with support")' in Path("out/m_model.h").read_text()


def test_codes_that_the_file_calls_scale_keep_their_labels(monkeypatch):
    monkeypatch.setattr(survey, "MEASURES", dict.fromkeys(survey.TITLES, "scale"))
    survey.write(Path("survey.sav"))
    shown = run(f"{FIT} --preset spss --use Q2 --nominal Q2").stdout
    assert "(Q2) = Monthly: No" in shown
    run("predict m.json survey.sav -o scored.sav")
    assert set(treec.read_table("scored.sav").prediction) == {"Yes", "No"}


def test_a_frame_from_read_table_keeps_its_labels():
    treec.train(treec.read_table("survey.sav"), "Q20", evaluate=False, output="m.json", use="Q2")
    assert [column.title for column in treec.load("m.json").to_ir().inputs] == ["Type of contract"]


def test_pmml_display_names_and_values_are_shown_and_change_no_answer():
    Path("m.pmml").write_text(PMML)
    model = treec.load("m.pmml")
    first, second = model.to_ir().inputs
    assert (dict(first.value_titles), second.title) == ({1: "Low", 2: "High"}, "")
    rules = explain.rules(model)
    assert all(x in rules for x in ("Income */ band (q1) = High", "q2 = South", "(y) = Good"))
    assert model.predict([{"q1": 2, "q2": "s"}]).tolist() == [1]
    run("emit m.pmml -o out")
    header = Path("out/m_model.h").read_text()
    assert all(x in header for x in ("Income * / band", '("Low")', '"n" ("North")', '1 ("Good")'))


def test_use_picks_the_predictors_in_its_order():
    run(f"{FIT} --use q17a,id --use Q2")
    assert [x.name for x in treec.load("m.json").to_ir().inputs] == ["Q17a", "id", "Q2"]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_use_passes_over_columns_that_cannot_be_read(name):
    frame = survey.answers(300)
    if name == "t.csv":
        frame.assign(odd=["n.d.", *range(299)]).to_csv(name, index=False)
    else:
        frame.assign(odd=pd.Series([[1]] * 300)).to_parquet(name)
    run(f"evaluate {name} -t Q20 -m chaid", status=2)
    run(f"evaluate {name} -t Q20 -m chaid --use Q1,Q2 --test {name} --independent")


def test_the_preset_gives_way_to_other_options():
    run(f"{FIT} --preset spss")
    assert limits() == [3, 100, 50]
    run(f"{FIT} --preset spss --max-depth 2")
    assert limits() == [2, 100, 50]
    run(f"{FIT} --preset spss -m cart")
    assert limits() == [5, 100, 50]
    notes = run("evaluate survey.sav -t Q20 -m chaid -m lda --preset spss --folds 2").stderr
    assert "--preset spss does not apply to lda" in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--use Q17", "did you mean 'Q17a'?"),
        ("--use Q2,Q20", "'Q20' is given two roles"),
        ("--use Q2 --drop Q3", "leave out --drop"),
        ("--use Q2 --nominal Q1", "add it to --use"),
        ("--preset spss -m forest", "--preset spss is for chaid"),
    ],
)
def test_bad_options_get_one_line(options, message):
    assert message in run(f"{FIT} {options}", status=2).stderr.splitlines()[-1]
