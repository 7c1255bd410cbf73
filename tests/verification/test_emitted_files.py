"""The header's command, `emit --check`, and `verify --files` with its evidence."""

import hashlib
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor

import treec
from tests.support import ROOT, tool
from tests.support.programs import assert_no_warnings
from tests.support.rigs import need_chip, small_forest, small_tree
from treec.cli import main
from treec.codegen.command import format_command, parse_command
from treec.codegen.options import CodeOptions, Invocation
from treec.codegen.sources import generate
from treec.errors import FileError, OptionError, StaleFilesError
from treec.ir.file import digest

BOOSTER = ROOT / "examples/models/booster.json"


def treec_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def shell_words(command):
    """The arguments as a real shell reads them."""
    done = subprocess.run([tool("sh"), "-c", f"printf '%s\\0' {command}"], capture_output=True)
    return done.stdout.decode().split("\0")[:-1]


def paste(header):
    command = re.search(r"Regenerate: (.*)", header.read_text())[1]
    result = treec_command(*shell_words(command)[1:])
    assert result.exit_code == 0, result.stderr


def edit(path, old, new):
    text = path.read_text()
    assert re.search(old, text)
    path.write_text(re.sub(old, new, text, count=1))


@pytest.fixture
def pump(tmp_path, monkeypatch):
    """A saved tree in the working folder, with its C in firmware/."""
    monkeypatch.chdir(tmp_path)
    treec.load(small_tree()[0]).save("pump.json")
    treec.emit("pump.json", "firmware", cpu="generic")
    return tmp_path / "firmware"


@pytest.fixture
def fine_table(tmp_path):
    """A model and a table so precise that the table settles some thresholds."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": 1 + rng.integers(0, 40, 300) * 1.3e-7})
    model = HistGradientBoostingRegressor(max_iter=2).fit(X, rng.normal(size=300))
    treec.load(model).save(tmp_path / "fine.json")
    X.to_csv(tmp_path / "fine.tsv", sep="\t", index=False)
    return tmp_path / "fine.json", tmp_path / "fine.tsv"


@pytest.mark.parametrize("name", ["a b.json", "-x.json", "it's $(true) *;??.json", "泵.json"])
def test_the_pasted_command_gives_the_same_bytes_in_another_folder(name, tmp_path, monkeypatch):
    shutil.copy(BOOSTER, tmp_path / name)
    options = ["--cpu", "cortex-m0", "--no-early-exit", "--all-rounds", "--missing-value", "-1"]
    treec_command("emit", tmp_path / name, "-o", tmp_path / "a/b", "--name", "pump", *options)
    monkeypatch.chdir(tmp_path)
    paste(tmp_path / "a/b/pump.h")
    for file in ("pump.c", "pump.h"):
        assert (tmp_path / file).read_bytes() == (tmp_path / "a/b" / file).read_bytes()


def test_the_command_needs_no_tool_to_repeat_what_a_budget_picked(pump, monkeypatch):
    treec.emit("pump.json", pump, cpu=need_chip("cortex-m0"), max_flash=4000)
    monkeypatch.setenv("TREEC_CROSS_CC", "no-such-gcc")
    paste(pump / "pump.h")
    assert (pump.parent / "pump.c").read_text() == (pump / "pump.c").read_text()


def test_c_that_depends_on_a_table_names_it_and_is_verified_with_it(fine_table, monkeypatch):
    model, table = fine_table
    monkeypatch.chdir(model.parent)
    reading = ["--data", table, "--separator", "\t", "--missing-text", "*/", "--header"]
    treec_command("emit", model, "-o", "out", "--input-type", "float", *reading)
    paste(model.parent / "out/fine.h")
    assert model.with_suffix(".c").read_text() == (model.parent / "out/fine.c").read_text()
    assert treec_command("verify", model, "--files", "out", *reading).exit_code == 0
    with pytest.raises(OptionError, match=r"depends on fine\.tsv; give that table"):
        treec.verify(model, files="out")


def test_files_fail_on_a_table_whose_answers_their_input_type_changes(fine_table, tmp_path):
    model, table = fine_table
    treec.emit(model, tmp_path / "out", input_type="float")
    result = treec.verify(model, table, files=tmp_path / "out")
    assert not result.ok and "with float inputs, the answer changes" in str(result)


@given(st.lists(st.text("*/?\\'\" $a", min_size=1), min_size=1, max_size=3))
def test_any_word_is_safe_in_a_shell_and_in_a_comment(words):
    command = format_command(CodeOptions(invocation=Invocation(tuple(words))))
    assert shell_words(command)[2:-4] == shlex.split(command)[2:-4] == words
    assert not re.search(r"\*/|/\*|//|\?\?|\\$", command)


def test_every_option_is_read_back_from_the_header():
    switches = {f.name: not f.default for f in fields(CodeOptions) if isinstance(f.default, bool)}
    options = CodeOptions("pump", "tables", "rv32imc", "speed", "int8", "ranks", **switches)
    options = replace(options, functions=["predict", "predict_fixed"], arithmetic="float")
    assert parse_command(f"/* Regenerate: {format_command(options)} */")[1] == options


def test_the_header_has_the_digest_as_a_macro():
    model = small_tree()[0]
    sources = generate(model, CodeOptions("pump"))
    sources.files["pump.c"] += f"#if PUMP_MODEL_DIGEST != 0x{digest(model)[:8]}\n#error\n#endif\n"
    assert_no_warnings(sources, "-Wundef", compilers=["gcc"])


def test_check_writes_nothing_and_fails_for_each_way_to_be_stale(pump):
    def check(*options):
        before = {path: path.read_bytes() for path in pump.iterdir()}
        result = treec_command("emit", "pump.json", "-o", pump, "--check", *options)
        assert {path: path.read_bytes() for path in pump.iterdir()} == before
        return result.exit_code, result.stderr

    source = pump / "pump.c"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))  # as git may check it out
    assert check("--cpu", "generic")[0] == 0
    assert check("--cpu", "cortex-m0")[0] == 1
    edit(source, "return", "return ")
    code, message = check("--cpu", "generic")
    assert code == 1 and message.endswith("pump.c is stale; emit again without --check\n")
    treec.load(small_forest()[0]).save("pump.json")
    source.unlink()
    with pytest.raises(StaleFilesError, match=r"pump\.h is stale, .*pump\.c is absent"):
        treec.emit("pump.json", pump, cpu="generic", check=True)


def test_the_evidence_has_the_hashes_of_a_packages_own_files(tmp_path):
    rows = tmp_path / "rows.csv"
    names = treec.load(BOOSTER).feature_names
    pd.DataFrame(np.ones((3, len(names))), columns=names).to_csv(rows, index=False)
    folder, cpu = tmp_path / "library", need_chip("cortex-m33")
    paths = treec.emit(BOOSTER, folder, package="zephyr", cpu=cpu, input_type="uint8").paths
    result = treec_command("verify", BOOSTER, "--files", folder, "--data", rows, "--json")
    report = json.loads(result.stdout)

    def sha256(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()

    assert (result.exit_code, report["ok"], report["stale_files"]) == (0, True, [])
    assert report["files"] == {p.relative_to(folder).as_posix(): sha256(p) for p in paths}
    assert (report["model"]["sha256"], report["data"]["sha256"]) == (sha256(BOOSTER), sha256(rows))
    assert f"0x{report['model']['digest'][:8]}u" in (folder / "src/booster.h").read_text()
    assert (report["options"]["cpu"], report["options"]["input_type"]) == (cpu, "uint8")
    assert report["versions"]["compiler"].startswith("arm-none-eabi-gcc")
    assert report["versions"]["treec"] == treec.__version__
    assert 0 < report["coverage"]["leaves"]["reached"] <= report["coverage"]["leaves"]["total"]
    assert str(tmp_path) not in result.stdout and str(ROOT) not in result.stdout


def test_the_bounds_are_of_the_files_under_the_users_flags(pump):
    treec.emit("pump.json", pump, cpu=need_chip("cortex-m0"), functions=["predict"])
    cost = treec.cost("pump.json", "cortex-m0", layout="code", cflags="-O2")

    def bounds():
        return treec.verify("pump.json", files=pump, cflags="-O2").as_dict()["bounds"]

    before = bounds()
    assert (before["unit"], before["flags"][-1]) == ("instructions", "-O2")
    [found] = before["functions"].values()
    assert (found["flash"], found["worst"], found["stack"]) == (cost.flash, cost.worst, cost.stack)
    edit(pump / "pump.c", r"(pump_predict\(.*\n\{)", r'\1 __asm__ volatile("nop; nop; nop");')
    assert bounds()["functions"]["predict"]["worst"] >= found["worst"] + 3


def test_without_files_the_hashes_are_of_what_emit_writes(pump):
    hashes = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in pump.iterdir()}
    assert treec.verify("pump.json", cpu="generic").as_dict()["files"] == hashes


@pytest.mark.parametrize("cpu", ["host", "cortex-m0"])
def test_an_edit_that_changes_an_answer_fails(pump, cpu):
    treec.emit("pump.json", pump, cpu=cpu if cpu == "host" else need_chip(cpu))
    edit(pump / "pump.c", "return PUMP_CLASS_1", "return PUMP_CLASS_0")
    result = treec_command("verify", "pump.json", "--files", pump)
    assert result.exit_code == 1 and "DIFFERS" in result.stdout


def test_no_comparison_is_of_nothing(tmp_path):
    """The library has no integer answers, so only the reference is compared with it."""
    X = np.arange(40.0)[:, None]
    booster = HistGradientBoostingRegressor(max_iter=2).fit(X, X[:, 0])
    treec.emit(booster, tmp_path, cpu="generic", functions=["predict_fixed"])
    result = treec.verify(booster, X, files=tmp_path)
    assert result.ok and all(comparison.kinds for comparison in result.comparisons)
    assert result.comparisons[0].kinds == ["fixed"]
    assert result.evidence["versions"]["library"].startswith("scikit-learn")


def test_a_formatters_changes_pass_with_a_note(pump):
    edit(pump / "pump.h", " --cpu", "\n * --cpu")
    edit(pump / "pump.h", r"\*x", "* x")
    result = treec.verify("pump.json", files=pump)
    assert result.ok and result.evidence["stale_files"] == ["pump.h"]
    assert "would now change pump.h" in str(result)


def test_a_header_with_two_features_swapped_fails(pump):
    edit(pump / "pump.h", r"(?s)(PUMP_X0,)(.*?)(PUMP_X1,)", r"\3\2\1")
    assert "does not declare what emit writes" in treec.verify("pump.json", files=pump).faults[0]


def test_the_files_of_another_model_fail_without_being_run(pump):
    treec.load(small_forest()[0]).save("pump.json")
    result = treec_command("verify", "pump.json", "--files", pump)
    assert result.exit_code == 1 and "is of another model" in result.stdout


def test_files_are_held_to_a_budget(pump):
    treec.emit("pump.json", pump, cpu=need_chip("cortex-m0"))
    assert treec.verify("pump.json", files=pump, cpu="cortex-m0", max_flash=4000).ok
    [fault] = treec.verify("pump.json", files=pump, max_flash=20).faults
    assert "misses the budget: it takes" in fault


def test_doubt_about_the_files_is_one_clear_line(pump):
    with pytest.raises(OptionError, match="was not emitted with cpu='rv32imc', but by: treec emit"):
        treec.verify("pump.json", files=pump, cpu="rv32imc")
    with pytest.raises(FileError, match="has no C header that treec generated"):
        treec.verify("pump.json", files=".")
    with pytest.raises(FileError, match="is not a folder"):
        treec.verify("pump.json", files=pump / "pump.c")
    treec.emit(BOOSTER, pump)
    assert treec.verify("pump.json", files=pump).subject.startswith("pump.c")
    treec.emit("pump.json", pump, "valve")
    with pytest.raises(OptionError, match=r"several models \(pump, valve\)"):
        treec.verify("pump.json", files=pump)
    assert treec.verify("pump.json", files=pump, name="valve").subject.startswith("valve.c")
    edit(pump / "valve.h", "--backend", "--colour")
    with pytest.raises(FileError, match=r"cannot tell how .* \(unknown option --colour\)"):
        treec.verify("pump.json", files=pump, name="valve")
