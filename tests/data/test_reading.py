"""A table saved in any of the usual ways reads as the clean one, for fitting and for prediction."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from tests.support import assert_same_bits
from tests.support.tables import small_model
from treec.data import TableOptions, delimited, read_table
from treec.data.opening import open_table
from treec.errors import DataError, FileError
from treec.inputs import encode
from treec.inputs.files import read_inputs
from treec.ir import Input

pytestmark = pytest.mark.filterwarnings("ignore::treec.errors.TreecWarning")

CLEAN = """\
age,income,ward,state
34.5,1234,Señora Peña,well
,98000,NA,ill
61.25,-7,"north, upper",well
0.1,0,None,ill
"""
TABLE = pd.DataFrame(
    {
        "age": [34.5, np.nan, 61.25, 0.1],
        "income": [1234, 98000, -7, 0],
        "ward": ["Señora Peña", "NA", "north, upper", "None"],
        "state": ["well", "ill", "well", "ill"],
    }
)
MODEL = replace(
    small_model(),
    inputs=(Input("ward", "nominal", tuple(TABLE.ward)), Input("income"), Input("age")),
)
ROWS = np.array([range(4), TABLE.income, TABLE.age]).T
SEMICOLONS = TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


def workbook(table=TABLE, **options):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="openpyxl") as book:
        pd.DataFrame({"note": ["hello"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Visits", index=False, **options)
        if options:
            book.sheets["Visits"]["A1"] = "Clinic report"
    return file.getvalue()


FORMS = {
    "clean": lambda: CLEAN,
    "no last newline": lambda: CLEAN.strip(),
    "CRLF": lambda: CLEAN.replace("\n", "\r\n"),
    "CR": lambda: CLEAN.replace("\n", "\r"),
    "tabs": lambda: TABLE.to_csv(index=False, sep="\t"),
    "bars": lambda: TABLE.to_csv(index=False, sep="|"),
    "spaces": lambda: TABLE.to_csv(index=False, sep=" ", na_rep="NA"),
    "decimal commas": lambda: SEMICOLONS,
    "quoted decimal commas": lambda: TABLE.to_csv(index=False, decimal=","),
    "points group": lambda: SEMICOLONS.replace("1234", "1.234").replace("98000", "98.000"),
    "commas group": lambda: CLEAN.replace("1234", '"1,234"').replace("98000", '"98,000"'),
    "spaces group": lambda: SEMICOLONS.replace("98000", "98\xa0000").replace("-7", "\u22127"),
    "all quoted": lambda: TABLE.to_csv(index=False, quoting=1),
    "BOM": lambda: CLEAN.encode("utf-8-sig"),
    "UTF-16": lambda: CLEAN.encode("utf-16"),
    "UTF-16 big-endian": lambda: ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": lambda: CLEAN.encode("cp1252"),
    "titles": lambda: "Clinic report\nExported:,2024-01-05\n\n" + CLEAN,
    "padded titles": lambda: "Clinic report, 2024;;;\n;;;\n" + SEMICOLONS,
    "Excel's hint": lambda: "sep=;\n" + SEMICOLONS,
    "blank lines": lambda: "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "padded cells": lambda: CLEAN.replace(",", " , ").replace("north ,  ", "north, "),
    "trailing separators": lambda: CLEAN.replace("\n", ",,\n"),
    "trailing separators in rows": lambda: CLEAN.replace("l\n", "l,\n"),
    "question mark": lambda: CLEAN.replace("\n,", "\n?,"),
    "NA": lambda: CLEAN.replace("\n,", "\nNA,"),
    "invisible differences": lambda: CLEAN.replace("ñ", "n\u0303").replace("a P", "a\xa0P"),
    "gzip": lambda: gzip.compress(CLEAN.encode("cp1252")),
    "Excel": workbook,
    "Excel with a title and margin": lambda: workbook(startrow=3, startcol=1),
    "Excel with numbers as text": lambda: workbook(TABLE.assign(age=["34,5", "?", "61,25", "0,1"])),
    "Parquet": TABLE.to_parquet,
    "gzipped Parquet": lambda: gzip.compress(TABLE.to_parquet()),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / "table")

    return save


def model_rows(path, model=MODEL, **options):
    return encode(model, read_inputs(model, path, TableOptions(**options)))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_table(form, saved):
    path = saved(FORMS[form]())
    pd.testing.assert_frame_equal(read_table(path), TABLE, check_exact=True)
    assert_same_bits(model_rows(path), ROWS)


def test_floats_are_exact(saved):
    values = np.random.default_rng(0).integers(0, 0x7FF << 52, 2000).view(np.float64)
    for mark in ".,":
        text = "x;y\n" + "".join(f"{x!r};1\n".replace(".", mark) for x in values.tolist())
        assert_same_bits(read_table(saved(text)).x, values)


@pytest.mark.parametrize("block", [1, 50, 333])
def test_blocks_may_end_anywhere(block, saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    texts = ["plain", 'say "hi"\nthen, go\n\nhome', "a,b"] * 90
    table = pd.DataFrame({"n": range(270), "text": texts})
    content = table.to_csv(index=False, lineterminator="\n") + '270,5" disk\n'
    table.loc[270] = [270, '5" disk']
    pd.testing.assert_frame_equal(read_table(saved(content)), table)
    with pytest.raises(DataError, match="line 543 has 3;"):
        read_table(saved(content + "1,2,3\n"))


def test_an_accent_late_in_a_file_settles_its_encoding(saved):
    table = read_table(saved(("name,n\n" + "plain,1\n" * 20_000 + "café,2\n").encode("cp1252")))
    assert table.name.iloc[-1] == "café"


def test_empty_rows_are_scored_but_not_fitted(saved):
    path = saved(CLEAN.replace("well\n", "well\n,,,\n\n", 1))
    pd.testing.assert_frame_equal(read_table(path), TABLE)
    assert_same_bits(model_rows(path), np.insert(ROWS, 1, np.nan, axis=0))


def test_one_column(saved):
    model = replace(MODEL, inputs=(Input("age"),))
    assert_same_bits(model_rows(saved('age\n1,5\n""\n\n2,25\n'), model)[:, 0], [1.5, np.nan, 2.25])


def test_types_are_inferred(saved):
    table = read_table(saved(",zip,ok,big,size\n0,01234,TRUE,9007199254740993,1\n1,9,false,1,XL\n"))
    assert table.to_dict("list") == {
        "column 1": [0, 1],
        "zip": ["01234", "9"],
        "ok": [True, False],
        "big": [9007199254740993, 1],
        "size": ["1", "XL"],
    }


def test_the_models_types_decide_at_prediction(saved):
    inputs = (
        Input("zip", "nominal", ("1234", "01234", " padded", "true")),
        Input("dose", "nominal", (0.5, 2.0)),
        Input("ok"),
    )
    path = saved("OK; Dose ;zip\nTrue;0,5;01234\nfalse;2;padded\n3;7;TRUE\n;NA;?\n")
    expected = [[1, 0, 1], [2, 1, 0], [3, 2, 3], [np.nan] * 3]
    assert_same_bits(model_rows(path, replace(MODEL, inputs=inputs)), np.array(expected))


NUMBERED = "a,b\n" + "".join(f"{n},x\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    ids=lambda value: value[:40] if isinstance(value, str) else "",
    argvalues=[
        ('a,b\n"1,234",x\n7,y\n', "'1,234' in column 'a'.*--decimal", {"decimal": "."}, 1234),
        ("a\tb\n1,234\tx\n", "fraction or thousands", {"decimal": ","}, 1.234),
        (workbook(pd.DataFrame({"a": ["1.234"], "b": 0.5})), "thousands", {"decimal": ","}, 1234),
        ("a;b\n1.234;x\n", "fraction or thousands", {"decimal": ","}, 1234),
        (
            NUMBERED + "n.d.,x\n",
            r"'n.d.' \(row 31\).*--missing-text",
            {"missing_texts": ["n.d."]},
            0,
        ),
        (NUMBERED + "unknown,x\n" * 30, "and 29 more", {"missing_texts": ["unknown"]}, 0),
        ("1.5,2\n3,4\n", "looks like data; pass --no-header", {"header": False}, 1.5),
        ("1.5,2\n3,4\n", "or --header", {"header": True}, 3),
        ("a,b\n1,\x81\n".encode("latin-1"), "--encoding", {"encoding": "latin-1"}, 1),
        ("x,y,z\na,b,c,d\n1,2,3,4\n", "line 2 has 4;.*--skip-rows", {"skip_rows": 1}, 1),
    ],
)
def test_doubt_names_the_option_that_settles_it(content, message, options, first, saved):
    with pytest.raises(DataError, match=message):
        read_table(saved(content))
    assert read_table(saved(content), TableOptions(**options)).iloc[0, 0] == first


def test_odd_cells_are_allowed_in_a_nominal_or_dropped_column(saved):
    path = saved(NUMBERED + "30+,x\n")
    assert read_table(path, nominal=["A"]).a.iloc[-1] == "30+"
    assert list(read_table(path, drop=["a"])) == ["b"]


@pytest.mark.parametrize(
    ("content", "message"),
    ids=lambda value: value if isinstance(value, str) else "bytes",
    argvalues=[
        ("", "the table is empty"),
        ("a,b\n", "the table is empty"),
        ("a,b,c\n1,2,3\n4,5", "the header has 3 cells, but line 3 has 2"),
        ('a,b\n1,"open\n2,x\n3,y\n', "line 2 has a stray quote"),
        (workbook(pd.DataFrame({"a": ["3,5", "2,5", 1.234], "b": 1})), "but also '1.2340'"),
        ("a,a\n1,2\n", "several columns are called 'a'"),
        ("a,b\n12%,x\n15%,y\n", "holds numbers, but also '12%'"),
        ('a,b\n1.5,x\n2.5,x\n"3,5",x\n', "holds numbers, but also '3,5'"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged or cut off"),
        (b"PAR1 and no more", "damaged or cut off"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (b"$FL2 and no more", "not a readable SPSS file"),
        (bytes(range(256)) * 3 + b"\0", "it "),
    ],
)
def test_damage_is_named_in_one_line(content, message, saved):
    with pytest.raises(DataError, match=re.escape(message)) as caught:
        read_table(saved(content))
    assert "\n" not in str(caught.value)


def test_a_file_that_is_not_there(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(FileError, match="cannot read"):
            read_table(path)


def test_a_sheet_by_name(saved):
    path = saved(workbook())
    assert list(read_table(path, TableOptions(sheet="notes"))) == ["note"]
    with pytest.raises(DataError, match="choose from 'Notes', 'Visits'"):
        read_table(path, TableOptions(sheet="Other"))


def test_parquet_keeps_its_types(saved):
    size = pd.Categorical(["L", "S", None], ["S", "L"], ordered=True)
    table = pd.DataFrame({"age": np.float32([0.1, 2, 3]), "size": size})
    path = saved(table.set_axis([5, 9, 6]).to_parquet(row_group_size=2))
    pd.testing.assert_frame_equal(read_table(path), table)
    model = replace(MODEL, inputs=(Input("age"), Input("size", "ordinal", ("L", "S"))))
    assert_same_bits(model_rows(path, model), np.float32([[0.1, 0], [2, 1], [3, np.nan]]))


def test_spss_levels_labels_and_missing_codes(tmp_path):
    import pyreadstat

    path = str(tmp_path / "survey.sav")
    pyreadstat.write_sav(
        pd.DataFrame({"income": [3.0, 1, 9], "region": [7.0, 2, 7], "age": [30.5, 999, 41]}),
        path,
        variable_measure={"income": "ordinal", "region": "nominal", "age": "scale"},
        variable_value_labels={"income": {1: "low", 3: "high", 9: "refused"}, "age": {999: "?"}},
        missing_ranges={"income": [9], "age": [999]},
    )
    expected = {
        "income": pd.Categorical(["high", "low", None], ["low", "high"], ordered=True),
        "region": pd.Categorical([7, 2, 7]),
        "age": [30.5, np.nan, 41],
    }
    pd.testing.assert_frame_equal(read_table(path), pd.DataFrame(expected))
    for column, rows in (
        (Input("income", "ordinal", ("low", "high")), [1, 0, np.nan]),
        (Input("income", "ordinal", ("3", "1")), [0, 1, np.nan]),
        (Input("income", "ordinal"), [3, 1, np.nan]),
    ):
        assert_same_bits(model_rows(path, replace(MODEL, inputs=(column,)))[:, 0], rows)


def test_spss_variables_record_their_user_missing_values(tmp_path):
    import pyreadstat

    path = str(tmp_path / "survey.sav")
    missing = {"age": [{"lo": -np.inf, "hi": -1}, 99], "town": ["DK"]}
    table = pd.DataFrame({"age": [30, 99, -5], "town": ["Ely", "DK", "Rye"]})
    pyreadstat.write_sav(table, path, missing_ranges=missing)
    with open_table(path, TableOptions()) as source:
        age, town = source.variables.values()
        [batch] = source.read([0, 1])
    assert (age.missing_ranges, age.missing_texts) == (((-np.inf, -1), (99, 99)), ())
    assert (town.missing_ranges, town.missing_texts) == ((), ("DK",))
    assert [x.to_pylist() for x in batch.columns] == [[30, None, None], ["Ely", None, "Rye"]]


def test_whole_labels_may_have_a_decimal_comma_but_thousands_are_no_fraction(saved):
    model = replace(MODEL, inputs=(Input("code", "nominal", (1, 2)),))
    rows = model_rows(saved("code;x\n2,0;a\n1,00;a\n1,000;a\n"), model)
    assert rows[:, 0].tolist() == [1, 0, 2]
