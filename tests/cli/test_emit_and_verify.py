import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from sklearn.ensemble import RandomForestClassifier

import treec
from tests.support import dataset
from treec.cli import COMMANDS, main
from treec.cli.common import progress


def treec_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def assert_refused(result, cause):
    assert result.exit_code == 2
    [line] = result.stderr.splitlines()
    assert cause in line


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "breast cancer.json"
    forest = RandomForestClassifier(3, max_depth=3, random_state=0)
    treec.load(forest.fit(*dataset("wbcd"))).save(path)
    return path


def test_emit_names_its_files_and_says_what_it_picked(model, tmp_path):
    result = treec_command("emit", model, "-o", tmp_path / "new")
    assert result.stdout.split() == [str(tmp_path / f"new/breast_cancer.{s}") for s in "hc"]
    assert "batch" in result.stderr and "-march=native" in result.stderr


def test_emit_replaces_only_its_own_files_unless_forced(model, tmp_path):
    arguments = ["emit", model, "-o", tmp_path, "--name", "main"]
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    assert_refused(treec_command(*arguments), "--force")
    assert [path.name for path in tmp_path.iterdir()] == ["main.c"]
    assert treec_command(*arguments, "--force").exit_code == 0
    assert treec_command(*arguments, "--backend", "branches").exit_code == 0
    assert "if/else" in (tmp_path / "main.c").read_text()


def test_verify_reports_what_it_compared(model, tmp_path):
    X, _ = dataset("wbcd")
    X.to_csv(tmp_path / "rows.csv", index=False)
    result = treec_command("verify", model, "--data", tmp_path / "rows.csv", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["data_rows"]) == (0, True, len(X))
    names = [c["name"] for c in report["comparisons"]]
    assert names[:3] == ["C, one row", "C, batch", "treec.compile, float32"]


def test_verify_exits_with_one_when_the_compiler_changes_an_answer(model, monkeypatch):
    monkeypatch.setenv("CC", "cc -fsingle-precision-constant")
    result = treec_command("verify", model, "--backend", "branches")
    assert result.exit_code == 1 and "first on witness row" in result.stdout


def test_bad_input_gets_one_line(model, tmp_path):
    (tmp_path / "cut.json").write_bytes(model.read_bytes()[:500])
    (tmp_path / "short.csv").write_text("cell_size,mitoses\n1,2\n")
    assert_refused(treec_command("emit", tmp_path / "cut.json", "-o", tmp_path), "cut off")
    assert_refused(treec_command("emit", tmp_path / "none.json", "-o", tmp_path), "none.json")
    assert_refused(treec_command("verify", model, "--data", tmp_path / "short.csv"), "clump_thick")
    assert_refused(treec_command("verify", model, "--backend=batch", "--cpu=rv32imc"), "servers")


def test_progress_shows_on_a_terminal_alone_and_is_wiped(capsys, monkeypatch):
    def shown():
        with progress("Scoring", 4) as update:
            update(advance=1)
            update(completed=3)
        return capsys.readouterr().err.split("\r")

    assert shown() == [""]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert shown() == ["Scoring...   0%", "Scoring...  25%", "Scoring...  75%", " " * 15, ""]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_and_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "treec", *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "Example" in done.stdout
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert not imported & {"numpy", "pandas", "sklearn", "jinja2"}
