"""What treec writes is safe in a spreadsheet, and treec reads it back as it was."""

import csv
import gzip
import itertools
import re

import pyarrow as pa
import pytest

from treec.data import TableOptions, read_table
from treec.data.opening import open_table
from treec.data.writer import table_writer
from treec.errors import OptionError, TreecWarning

TEXTS = ["".join(chars) for n in range(1, 6) for chars in itertools.product("'=-1a\t", repeat=n)]


def write(path, names, *columns, **options):
    with table_writer(path, names, **options) as append:
        append([pa.array(column) for column in columns])


def test_any_text_is_read_back_and_none_would_run(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.warns(TreecWarning, match="--no-escape-formulas") as notes:
        write(path, ["=id", "n"], TEXTS, range(len(TEXTS)))
    assert len(notes) == 1
    with path.open(newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert not [x for x in cells if re.match(r"[=\t]|-.", x) and not re.fullmatch(r"\s*-?1+\s*", x)]
    with (
        pytest.warns(TreecWarning, match="is read as"),
        open_table(path, TableOptions()) as source,
    ):
        [batch] = source.read([0])
    assert (source.names, batch.columns[0].to_pylist()) == (["=id", "n"], TEXTS)


@pytest.mark.filterwarnings("error")
def test_other_apostrophes_are_left_alone(tmp_path):
    texts = ["'tis", "'-1'", "'+ve'", "'", "'-5", "5'"]
    write(tmp_path / "out.csv", ["text"], texts)
    assert (tmp_path / "out.csv").read_text().split() == ["text", *texts]
    assert read_table(tmp_path / "out.csv").text.tolist() == texts


@pytest.mark.filterwarnings("error")
def test_the_apostrophe_can_be_left_out(tmp_path):
    write(tmp_path / "out.csv", ["text"], ["+ve", "'+ve"], escape_formulas=False)
    assert (tmp_path / "out.csv").read_text() == "text\n+ve\n'+ve\n"
    assert read_table(tmp_path / "out.csv").text.tolist() == ["+ve", "'+ve"]


def test_one_column_of_labels_with_bars_is_read_back(tmp_path):
    write(tmp_path / "out.csv", ["prediction"], ["a|b", "c|d"])
    assert read_table(tmp_path / "out.csv").to_dict("list") == {"prediction": ["a|b", "c|d"]}


def test_the_ending_tells_the_format(tmp_path):
    for name in ("out.tsv.gz", "out.parquet.gz"):
        write(tmp_path / name, ["a", "b"], [1], ["x"])
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()) == b"a\tb\n1\tx\n"
    assert gzip.decompress((tmp_path / "out.parquet.gz").read_bytes()).startswith(b"PAR1")
    for name in ("out.json", "out.csv.zip", "out.xlsx.gz"):
        with pytest.raises(OptionError, match="does not write"):
            write(tmp_path / name, ["a"], [1])
