"""Where a file could mean two things, it is read rightly or the doubt is named."""

import warnings

import openpyxl
import pandas as pd
import pytest

from treec.data import TableOptions, read_table
from treec.errors import DataError, TreecWarning
from treec.fit.preprocessing.free_text.files import read_groups


@pytest.fixture
def read(tmp_path):
    """Gives a file's columns as lists, and the notes as one text."""

    def run(content, **options):
        path = tmp_path / "table"
        if isinstance(content, openpyxl.Workbook):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        nominal = options.pop("nominal", ())
        with warnings.catch_warnings(record=True, action="always", category=TreecWarning) as notes:
            table = read_table(path, TableOptions(**options), nominal=nominal)
        columns = table.astype(object).where(table.notna(), None).to_dict("list")
        return columns, "\n".join(str(note.message) for note in notes)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("word", ["≥65", "€5 pack", "µg", "Łódź", "Москва", "北京", "🙂"])
def test_unicode_always_wins(word, encoding, read):
    words = [word, "other", "other"] * 100
    text = "group,n\n" + "".join(f"{cell},{n}\n" for n, cell in enumerate(words))
    assert read(text.encode(encoding)) == ({"group": words, "n": list(range(300))}, "")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", range(-3, 2))
def test_the_only_accent_may_lie_at_the_end_of_the_sample(offset, encoding, read):
    word = "x" * ((1 << 16) + offset - len("n,word\n1,")) + "€"
    assert read(f"n,word\n1,{word}\n2,plain\n".encode(encoding))[0]["word"] == [word, "plain"]


@pytest.mark.parametrize(
    ("word", "encoding", "shown"),
    [("Zürich", "cp1252", "Zürich"), ("Płock", "cp1250", "P³ock"), ("Омск", "cp1251", "Îìñê")],
)
def test_a_one_byte_encoding_is_named_with_a_word_as_read(word, encoding, shown, read):
    content = f"town,n\n{word},1\n".encode(encoding)
    columns, notes = read(content)
    assert columns["town"] == [shown] and "as cp1252" in notes and repr(shown) in notes
    assert read(content, encoding=encoding) == ({"town": [word], "n": [1]}, "")


def test_spelling_groups_are_read_as_tables_are(tmp_path):
    path = tmp_path / "groups.csv"
    path.write_bytes("spelling;group\n'+ve;café\n".encode("cp1252"))
    with pytest.warns(TreecWarning, match="as cp1252"), pytest.warns(match="apostrophe"):
        assert read_groups(path, ["notes"]) == {"notes": [("+ve", "café")]}


@pytest.mark.parametrize(
    "content",
    [
        "0,1,2\n3,4,5\n1,0,7\n",
        "0,yes\n1,no\n0,no\n",
        "Ann,2019,2020\nBob,2011,2018\n",
        "39,clerk,single,male\n50,cook,single,male\n38,clerk,married,female\n",
    ],
)
def test_a_first_row_like_the_others_stops_the_reading(content, read):
    with pytest.raises(DataError, match="looks like data"):
        read(content)
    assert len(read(content, header=False)[0]["1"]) == content.count("\n")


@pytest.mark.parametrize("content", ["0,1,2\n0.5,1.5,3\n", "red,big\nred,small\nblue,big\n"])
def test_a_first_row_that_could_be_data_is_noted(content, read):
    columns, notes = read(content)
    assert list(columns) == content.split()[0].split(",") and "--no-header" in notes
    assert read(content, header=True) == (columns, "")


@pytest.mark.parametrize(
    "header", ["land,2019,2020", "0,1,count", "smoker,age,weight", "name,first,second"]
)
@pytest.mark.parametrize("title", ["", "Report,,\n\n"])
def test_a_plain_header_needs_no_note(title, header, read):
    columns, notes = read(f"{title}{header}\nsmoker,5,2100\nnever,7,9\n")
    assert (list(columns), notes) == (header.split(","), "")


@pytest.mark.parametrize("third", [(5, 6, 7), ("a", "b", "c"), (None, "late", None)])
@pytest.mark.parametrize("title", ["", "Report,,\n"])
def test_a_header_with_an_unnamed_column_is_no_title(title, third, read):
    table = {"ward": ["north", "south", "south"], "outcome": ["ill", "ill", "well"]}
    rows = pd.DataFrame(table | {"": third}).to_csv(index=False)
    assert read(title + rows) == (table | {"column 3": list(third)}, "")


def test_a_header_that_lacks_a_cell_is_no_title(read):
    with pytest.raises(DataError, match="the header has 2 cells, but line 2 has 3"):
        read("ward,outcome\na,north,ill\nb,north,ill\n")


def test_a_title_that_could_be_the_header_is_noted(read):
    columns, notes = read("Exported,today,\nname,town,job\nAnn,Ely,cook\n")
    assert list(columns) == ["name", "town", "job"] and "'Exported'" in notes


@pytest.mark.parametrize("separator", ",;\t")
def test_lists_of_codes_are_no_fractions(separator, read):
    table = {"ticked": ["1,2", "3", "2,4"], "dose": [0.5, 1.5, 2.25]}
    content = pd.DataFrame(table).to_csv(index=False, sep=separator)
    with pytest.raises(DataError, match=r"'1,2'.*--nominal"):
        read(content)
    columns, notes = read(content, nominal=["ticked"])
    assert columns == table and "--decimal comma" in notes
    assert read(content, decimal=",") == (table | {"ticked": [1.2, 3, 2.4]}, "")


@pytest.mark.parametrize(
    ("content", "values", "is_noted"),
    [
        ('a,b\n"1,2",x\n"2,1",y\n', [1.2, 2.1], True),
        ('a,b\n"1,5",x\n2,y\n', [1.5, 2], True),
        ('a,b\n"1,2",x\n"0,4",y\n', [1.2, 0.4], False),
        ('a,b\n"1,2","0,5"\n3,7\n', [1.2, 3], False),
        ("a;b\n1,2;x\n3;y\n", [1.2, 3], False),
    ],
)
def test_decimal_commas_are_noted_unless_the_file_shows_them(content, values, is_noted, read):
    columns, notes = read(content)
    assert (columns["a"], "--decimal point" in notes) == (values, is_noted)


def book(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def test_a_row_of_totals_is_left_out(read):
    for content in (
        "id;cost\na;1,5\nb;0,25\nTotal;1,75\n;\n",
        book(["id", "cost"], ["a", 1.5], ["b", 0.25], [], ["Total", 1.75]),
    ):
        columns, notes = read(content)
        assert columns == {"id": ["a", "b"], "cost": [1.5, 0.25]} and "left out" in notes


def test_a_last_row_called_total_that_sums_nothing_is_data(read):
    columns, notes = read("hip,age\npartial,70\nnone,60\ntotal,81\n")
    assert columns["age"] == [70, 60, 81] and "is read as data" in notes
    assert read("hip,n\ntotal,1\nnone,2\ntotal,3\n")[1] == ""


def test_a_cell_merged_down_a_column_counts_for_each_row(read):
    workbook = book(
        ["Report"], [], ["ward", "age", "bed"], ["north", 1, 7], [None, 2], [None, 3, 9]
    )
    for cells in ("A1:C2", "A4:A5"):
        workbook.active.merge_cells(cells)
    expected = {"ward": ["north", "north", None], "age": [1, 2, 3], "bed": [7, None, 9]}
    assert read(workbook) == (expected, "")


def test_other_sheets_with_tables_are_named(read):
    workbook = book(["a", "b"], [1, 2])
    workbook.copy_worksheet(workbook.active).title = "Later"
    assert "--sheet chooses another: 'Later'" in read(workbook)[1]
    assert read(workbook, sheet="Later")[1] == ""
