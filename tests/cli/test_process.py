"""The commands as real processes: redirections, signals, encodings and closed streams."""

import os
import shlex
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

import treec
from tests.support.tables import small_model
from treec.cli import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and signals")

TABLE = "age,ward\n45,south\n1,north\n"
TREEC = [sys.executable, "-m", "treec"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    treec.load(small_model(labels=("好", "病"))).save("model.json")
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path


def shell(arguments, **variables):
    command = f"{shlex.join(TREEC)} {arguments}"
    return subprocess.run(
        command, shell=True, env=os.environ | variables, capture_output=True, encoding="utf-8"
    )


@pytest.mark.parametrize("command", ["predict model.json table.csv", "show model.json"])
def test_naming_standard_output_appends_to_it(command, folder):
    (folder / "log").write_text("earlier\n")
    assert shell(f"{command} -o /dev/stdout >> log").returncode == 0
    expected = CliRunner().invoke(main, command.split()).stdout
    assert (folder / "log").read_text("utf-8") == "earlier\n" + expected


@pytest.mark.parametrize(
    "arguments",
    [
        "predict model.json - -o table.csv < table.csv",
        "predict model.json table.csv >> table.csv",
        "predict model.json table.csv -o hard.csv",
        "predict model.json soft.csv -o table.csv",
        "fit - -t ward -o soft.csv < hard.csv",
        "show model.json --format text -o table.csv >> table.csv",
    ],
)
def test_no_output_takes_the_place_of_a_file_in_use(arguments, folder):
    (folder / "hard.csv").hardlink_to("table.csv")
    (folder / "soft.csv").symlink_to("table.csv")
    done = shell(arguments)
    assert done.returncode == 2 and "name another file" in done.stderr
    assert {path.read_text() for path in folder.glob("*.csv")} == {TABLE}


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing_behind(name, folder):
    (folder / "spool").mkdir()
    (folder / "long.csv").write_text(TABLE + "45,south\n" * 3_000_000)
    (folder / "out.csv.gz").write_text("old")
    before = set(folder.rglob("*"))
    with (folder / "long.csv").open() as table:
        process = subprocess.Popen(
            [*TREEC, "predict", "model.json", "-", "--proba", "-o", "out.csv.gz"],
            stdin=table,
            env=os.environ | {"TMPDIR": str(folder / "spool")},
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
        )
    while not list(folder.glob(".*.gz")) and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(signal.Signals[name])
    assert process.wait() == 128 + signal.Signals[name]
    assert set(folder.rglob("*")) == before and (folder / "out.csv.gz").read_text() == "old"


def test_redirected_results_are_whole_whatever_the_encoding(folder):
    rows = "".join(f"{age},{'病' if age > 20 else '好'}\n" for age in range(40))
    (folder / "cases.csv").write_text("age,state\n" + rows, "utf-8")
    arguments = "fit cases.csv -t state --keep age --no-evaluate -o new.json"
    done = shell(arguments, PYTHONIOENCODING="cp1252")
    assert "└──" in done.stdout and "病" in done.stdout
    assert treec.load("new.json").predict([[30]]).tolist() == ["病"]


def test_a_terminal_gets_escapes_for_what_it_cannot_show():
    ours, theirs = os.openpty()
    script = "from treec.cli.process import *\nwith standard_streams(): print('\\xe9\\u75c5')"
    variables = os.environ | {"PYTHONIOENCODING": "cp1252"}
    subprocess.run([sys.executable, "-c", script], stdout=theirs, env=variables, check=True)
    assert os.read(ours, 100).strip() == b"\xe9\\u75c5"
    os.close(ours)
    os.close(theirs)


def test_closed_standard_output_fails_only_if_it_was_needed(folder):
    done = shell("predict model.json table.csv >&-")
    assert done.returncode == 2 and done.stderr.startswith("Error: standard output is closed")
    assert shell("predict model.json table.csv -o out.csv <&- >&- 2>&-").returncode == 0
    assert (folder / "out.csv").read_text("utf-8") == "prediction\n病\n好\n"


def test_a_warning_is_one_note():
    treec.load(small_model(labels=("-ve", "+ve"))).save("model.json")
    arguments = ["predict", "model.json", "table.csv"]
    result = CliRunner().invoke(main, arguments)
    [line] = result.stderr.splitlines()
    assert result.stdout == "prediction\n'+ve\n'-ve\n" and line.startswith("note: text such as")
    result = CliRunner().invoke(main, [*arguments, "--no-escape-formulas"])
    assert (result.stdout, result.stderr) == ("prediction\n+ve\n-ve\n", "")


@pytest.fixture
def fit(folder):
    (folder / "cases.csv").write_text("age,state\n" + "1,well\n70,ill\n" * 20)
    return "fit cases.csv -t state --prune none --no-evaluate"


@pytest.mark.parametrize("rest", ["> new.json", "--json | cat > new.json"])
def test_a_model_on_standard_output_is_alone_there(fit, rest):
    assert "40" in shell(f"{fit} -o /dev/stdout {rest}").stderr
    assert treec.load("new.json").predict([[70]]).tolist() == ["ill"]


def test_a_model_is_not_mixed_with_notes(fit, folder):
    assert shell(f"{fit} -o /dev/stdout > log 2>&1").returncode == 2
    assert "standard error also goes to" in (folder / "log").read_text()


def test_a_model_is_saved_though_nobody_reads_the_summary(fit, folder):
    with (folder / "cases.csv").open("a") as table:
        table.write("3,\n")  # a row without a target gets a note
    shell(f"{fit} -o new.json 2>&1 | true")
    assert treec.load("new.json").predict([[70]]).tolist() == ["ill"]
