"""`treec predict` to SPSS and Excel files, read back by pyreadstat, PSPP and openpyxl."""

import datetime
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from examples import survey
from tests.support import ROOT
from tests.support.tables import small_model
from treec.cli import main

pyreadstat = pytest.importorskip("pyreadstat")
openpyxl = pytest.importorskip("openpyxl")

DESCRIPTIONS = (
    *("column_names_to_labels", "variable_value_labels", "missing_ranges"),
    *("variable_measure", "original_variable_types", "variable_display_width"),
)
TEXTS = ["=1+1", "+ve", "@A1", "007", "<r>a</r>", "http://a.example", "{=A1}", "名前", "_x0041_"]


@pytest.fixture(scope="module")
def renewal(tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "survey.sav"
    survey.write(path)
    treec.train(
        path,
        "Q20",
        "chaid",
        preset="spss",
        evaluate=False,
        output=path.with_name("m.json"),
        use=["Q1", "Q2", "Q17a"],
    )
    treec.load(small_model()).save(path.with_name("small.json"))
    return path.parent


@pytest.fixture(autouse=True)
def folder(renewal, tmp_path, monkeypatch):
    shutil.copytree(renewal, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def predict(arguments, status=0):
    result = CliRunner().invoke(main, ["predict", *shlex.split(arguments)])
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


def read_sav(path):
    return pyreadstat.read_sav(path, user_missing=True, disable_datetime_conversion=True)


def assert_kept(source, scored):
    (before, old), (after, new) = read_sav(source), read_sav(scored)
    pd.testing.assert_frame_equal(after[before.columns], before)
    for part in DESCRIPTIONS:
        kept = {name: x for name, x in getattr(new, part).items() if name in before}
        assert kept == getattr(old, part), part


def pspp(syntax):
    if not shutil.which("pspp"):
        pytest.skip("needs the package pspp")
    Path("job.sps").write_text(syntax, "utf-8")
    done = subprocess.run(["pspp", "-O", "format=csv", "job.sps"], capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert done.returncode == 0 and "warning" not in said, said
    return done.stdout


def sheet_rows(path, title="Data"):
    return list(openpyxl.load_workbook(path)[title].values)


def test_a_sav_keeps_its_variables_and_gains_the_answers():
    predict("m.json survey.sav --keep-all -o scored.sav")
    assert_kept("survey.sav", "scored.sav")
    scored, meta = read_sav("scored.sav")
    model, table = treec.load("m.json"), treec.read_table("survey.sav")
    assert (scored.Q17a == 9).any()
    assert meta.variable_value_labels["prediction"] == {1: "Yes", 2: "No"}
    assert scored.prediction.map({1: "Yes", 2: "No"}).tolist() == model.predict(table).tolist()
    assert scored.leaf.tolist() == model.predict_leaf(table).ravel().tolist()
    assert np.array_equal(scored.filter(like="probability"), model.predict_proba(table))
    assert meta.column_names_to_labels["probability_No"].endswith("Renewed the contract = No")


def test_pspp_reads_the_scored_file():
    predict("m.json survey.sav --keep-all -o scored.sav")
    said = pspp("GET FILE='scored.sav'.\nFREQUENCIES Q17a prediction /STATISTICS=NONE.\n")
    count = (treec.load("m.json").predict(treec.read_table("survey.sav")) == "Yes").sum()
    assert f"Valid,Yes,{count}," in said and "Missing,Don't know," in said


def test_every_kind_of_variable_from_pspp_is_kept():
    pspp(f"""SET LOCALE='UTF-8'.
DATA LIST LIST /age (F3.0) ward (A12) born (ADATE10) at (TIME8) pay (DOLLAR9.2)
  c (A2) note (A300) gap (A3).
BEGIN DATA.
30 north 01/31/1990 10:30:00 5.5 x {"é" * 100} ""
99 south . 30:00:00 -1 NA "" ""
END DATA.
MISSING VALUES age (90 THRU HIGHEST, 0) pay (LOWEST THRU -1) c ('NA').
VALUE LABELS age 1 'same' 2 'same' /ward 'north' 'North' 'far away' 'Far' /c 'NA' 'None'.
SAVE OUTFILE='in.sav'.
""")
    predict("small.json in.sav --keep-all -o out.sav")
    assert_kept("in.sav", "out.sav")
    dictionaries = [
        pspp(f"GET FILE='{x}.sav'.\nDISPLAY DICTIONARY age ward pay c note.\n")
        for x in ("in", "out")
    ]
    assert dictionaries[0] == dictionaries[1]
    assert "\n99,,NA," in predict("small.json in.sav --keep age,born,c").stdout
    predict("small.json in.sav --keep born -o out.xlsx")
    assert sheet_rows("out.xlsx")[1][0] == datetime.datetime(1990, 1, 31)


def test_a_workbook_has_codes_and_a_sheet_of_labels():
    predict("m.json survey.sav --keep-all -o scored.xlsx")
    scored = pd.read_excel("scored.xlsx", engine="openpyxl")
    pd.testing.assert_frame_equal(scored.iloc[:, :6], survey.answers())
    assert set(scored.prediction) == {"Yes", "No"} and "leaf" in scored
    line = ("Q17a", "Satisfaction with support", 9, "Don't know", "missing")
    assert line in sheet_rows("scored.xlsx", "Labels")


def test_text_stays_text_in_excel():
    columns = {"age": 1.5, "ward": "north", "=name": TEXTS, "zip": "01234", "long": "1" * 17}
    pd.DataFrame(columns).to_csv("in.csv", index=False)
    predict("small.json in.csv --keep-all -o out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx")["Data"]
    assert [cell.value for cell in sheet["C"]] == ["=name", *TEXTS]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["C"]} == {("s", None)}
    assert [cell.value for cell in sheet[2][:5]] == [1.5, "north", "=1+1", "01234", "1" * 17]


def test_a_workbooks_cells_keep_their_types():
    book, row = openpyxl.Workbook(), (1.234, "north", "123", datetime.datetime(2024, 1, 5), True)
    for cells in (("age", "ward", "code", "day", "ok"), row, row):
        book.active.append(cells)
    book.save("in.xlsx")
    predict("small.json in.xlsx --keep-all -o out.xlsx")
    assert sheet_rows("out.xlsx")[1][:5] == row
    predict("small.json in.xlsx --keep-all -o out.sav")
    assert pyreadstat.read_sav("out.sav")[0].iloc[0, :5].tolist() == [*row[:3], row[3].date(), 1]
    assert "\n1.234,2024-01-05," in predict("small.json in.xlsx --keep age,day").stdout


def test_names_are_made_legal_for_spss():
    header = ["age", "ward", "a b", "a_b", "A_B", "2nd", "to", "é" * 40, "prediction"]
    Path("in.csv").write_text(f"{','.join(header)}\n1,north{',x' * 7}\n", "utf-8")
    assert "'a b' is a_b_3" in predict("small.json in.csv --keep-all -o out.sav").stderr
    meta = read_sav("out.sav")[1]
    legal = ["a_b_3", "a_b", "A_B_2", "v_2nd", "v_to", "é" * 32, "input_prediction", "prediction"]
    assert meta.column_names[2:10] == legal and meta.column_labels[2] == "a b"
    pspp("GET FILE='out.sav'.\nLIST.\n")


@pytest.mark.parametrize("ending", ["sav", "xlsx"])
def test_no_rows_and_overlong_text(ending):
    Path("in.csv").write_text("age,ward,note\n")
    predict(f"small.json in.csv --keep-all --no-proba --no-leaf -o out.{ending}")
    names = read_sav("out.sav")[1].column_names if ending == "sav" else sheet_rows("out.xlsx")[0]
    assert list(names) == ["age", "ward", "note", "prediction"]
    Path("in.csv").write_text(f"age,ward,note\n1,north,{'x' * 40_000}\n")
    assert (
        "'note' has text over" in predict(f"small.json in.csv --keep-all -o new.{ending}", 2).stderr
    )
    assert not list(Path().glob(f"new.{ending}")) + list(Path().glob(f".*.{ending}"))


def test_keep_takes_a_list():
    assert predict("m.json survey.sav --keep id,Q3 --keep Q1").stdout.startswith("id,Q3,Q1,pred")


def test_a_new_process_imports_pandas_only_for_spss_files():
    def imports_pandas(data, output):
        command = [sys.executable, "-X", "importtime", "-m", "treec", "predict", "m.json", data]
        command += ["--keep-all", "-o", output]
        ran = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        return "pandas.core" in ran.stderr

    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    treec.predict_file("m.json", "survey.sav", "expected.csv", keep_all=True)
    assert imports_pandas("survey.sav", "scored.csv")
    assert Path("scored.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert not imports_pandas("scored.csv", "again.csv")
