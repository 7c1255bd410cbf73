"""Compact models: within their budget as `emit` writes them, exact, and accurate."""

import functools
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.datasets import load_digits

import treec
from tests.support.learners import mixed_table, thirds
from tests.support.rigs import need_chip
from treec import CompactClassifier, CompactRegressor
from treec.cli import main
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.budget import BudgetError
from treec.costs.footprint import Footprint
from treec.errors import OptionError
from treec.fit.trees.compact.tree_shapes import TreeShapes
from treec.ir.file import digest
from treec.runtime.chip import build_predictor

X, SCORE = mixed_table(900)
TRAIN, TEST = slice(600), slice(600, None)
Y = thirds(SCORE)
QUICK = {"larger_budgets": False, "cv": [(np.arange(450), np.arange(450, 600))]}


@pytest.fixture(autouse=True)
def tools():
    need_chip("cortex-m0")


def emitted(model, cpu="cortex-m0"):
    """What `emit` writes when it is told nothing but the CPU."""
    return Footprint(build_predictor(generate(treec.load(model).to_ir(), CodeOptions(cpu=cpu))))


@functools.cache
def classifier():
    return CompactClassifier(max_flash=600, cv=QUICK["cv"]).fit(X[TRAIN], Y[TRAIN])


def test_it_fits_the_flash_and_its_c_is_exact():
    fitted = classifier()
    assert 300 < emitted(fitted).flash == fitted.flash_ <= 600 and fitted.is_measured_
    assert not any((tree.values[tree.is_leaf] % 1).any() for tree in fitted.model_.trees)
    assert treec.verify(fitted, X[TEST], cpu="cortex-m0").ok


def test_it_beats_a_tree_of_any_size():
    tree = treec.CARTClassifier(prune="cv").fit(X[TRAIN], Y[TRAIN])
    assert classifier().score(X[TEST], Y[TEST]) > tree.score(X[TEST], Y[TEST])


def test_the_curve_has_smaller_and_larger_budgets():
    curve = classifier().curve_
    assert curve.max_flash.tolist() == [75, 150, 300, 600, 1200, 2400]
    assert (curve.flash <= curve.max_flash + 1).all()
    assert curve.accuracy.iloc[-1] > curve.accuracy.iloc[0] + 0.1


def test_the_same_seed_gives_the_same_model():
    assert digest(clone(classifier()).fit(X[TRAIN], Y[TRAIN]).model_) == digest(classifier().model_)


def test_a_regressor_follows_weights_and_any_scale():
    frame = pd.concat([X[TRAIN]] * 2)
    target = 1e6 * np.append(SCORE[TRAIN], -SCORE[TRAIN])
    fitted = CompactRegressor(max_flash=700, weight_type="sampling", **QUICK)
    fitted.fit(frame, target, np.repeat([1, 1e-6], 600))
    assert fitted.score(X[TEST], 1e6 * SCORE[TEST]) > 0.7
    assert emitted(fitted).flash <= 700 and treec.verify(fitted, X[TEST], cpu="cortex-m0").ok


@pytest.mark.parametrize(("flash", "instructions"), [(3000, 60), (2000, 900)])
def test_the_proven_bound_is_within_the_limit(flash, instructions):
    pixels, digits = load_digits(n_class=5, return_X_y=True)
    fitted = CompactClassifier(max_flash=flash, max_instructions=instructions, input_type="uint8")
    footprint = emitted(fitted.set_params(**QUICK).fit(pixels[:600], digits[:600]))
    assert (
        footprint.flash <= flash and footprint.bound.worst == fitted.instructions_ <= instructions
    )
    assert fitted.score(pixels[600:], digits[600:]) > 0.7


@pytest.mark.parametrize("target", [Y, Y == "high", SCORE], ids=["votes", "log-odds", "values"])
def test_each_ensemble_of_trees_is_within_the_budget(target, monkeypatch):
    explore = TreeShapes.explore
    monkeypatch.setattr(
        TreeShapes, "explore", lambda *given: [t for t in explore(*given) if t.shape != "tree"]
    )
    monkeypatch.setattr("treec.fit.trees.compact.search.RuleShape.explore", lambda *given: [])
    kind = CompactRegressor if target is SCORE else CompactClassifier
    fitted = kind(max_flash=2500, max_instructions=1500, **QUICK).fit(X[TRAIN], target[TRAIN])
    footprint = emitted(fitted)
    assert fitted.model_.provenance.method.endswith(" trees")
    assert footprint.flash <= 2500 and footprint.bound.worst <= 1500
    assert fitted.score(X[TEST], target[TEST]) > (0.5 if target is SCORE else 0.6)


@pytest.mark.parametrize(
    ("cpu", "instructions"), [("cortex-m0", 20_000), ("rv32imc", 900), ("atmega328p", 60_000)]
)
def test_without_a_compiler_the_estimate_errs_high(cpu, instructions, monkeypatch):
    need_chip(cpu)
    fitted = CompactClassifier(max_flash=1500, max_instructions=instructions, cpu=cpu, **QUICK)
    with monkeypatch.context() as patch, pytest.warns(treec.TreecWarning, match="errs high"):
        patch.setenv("TREEC_CROSS_CC", "no-such-compiler")
        fitted.fit(X[TRAIN], Y[TRAIN])
    footprint = emitted(fitted, cpu)
    assert not fitted.is_measured_
    assert footprint.flash <= fitted.flash_ <= 1500
    assert footprint.bound.worst <= fitted.instructions_ <= instructions


def test_a_budget_that_nothing_meets_is_told_the_least_which_then_works():
    with pytest.raises(BudgetError, match="the least, a tree of one split") as refusal:
        CompactClassifier(max_flash=5, max_instructions=2).fit(X, Y)
    least = {k: int(v) for k, v in re.findall(r"(max_\w+)=(\d+)", str(refusal.value))}
    assert emitted(CompactClassifier(**least, **QUICK).fit(X, Y)).flash <= least["max_flash"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_flash": None}, "needs a budget"),
        ({"max_flash": 0}, "max_flash is 0"),
        ({"cpu": "host"}, "cpu is 'host'"),
        ({"input_type": "uint8"}, "cannot hold the fractions"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(OptionError, match=message):
        CompactClassifier(**settings).fit(X, Y)


@pytest.mark.filterwarnings("ignore::treec.TreecWarning")
@pytest.mark.parametrize(
    ("cells", "target"),
    [([1], [3]), ([1, 2, 3], [3, 3, 3]), ([7, 7, 7], [1, 2, 2]), ([np.nan] * 3, [1, 2, 2])],
)
@pytest.mark.parametrize("kind", [CompactClassifier, CompactRegressor])
def test_a_table_with_nothing_to_learn_gives_a_constant(kind, cells, target):
    rows = np.array(cells, float)[:, None]
    expected = np.median(target) if kind is CompactClassifier else np.mean(target)
    assert kind().fit(rows, target).predict(rows) == pytest.approx(expected, abs=0.02)


def test_the_command_holds_the_whole_pipeline_to_the_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X[:300].assign(y=Y[:300]).to_csv("rows.csv", index=False)

    def run(options):
        return CliRunner().invoke(main, f"fit rows.csv -t y -o m.json {options}")

    budget = "--cpu cortex-m0 --max-flash 500 --set cv=2"
    found = json.loads(run(f"{budget} --outliers 2 --no-evaluate --json").stdout)["methods"]
    assert emitted("m.json").flash == found["compact"]["flash"] <= 500
    pytest.importorskip("matplotlib")
    monkeypatch.setattr("treec.fit.report.sections._shap_chart", lambda *given: "")  # it is slow
    text = run(f"{budget} --holdout 0.3 --report r.html").stdout
    assert "of 500 bytes of flash" in text and re.search(r"Budget +Flash +Accuracy +Shape", text)
    assert "Accuracy against flash" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "add --cpu" in run("--max-flash 2k").output
    assert "only the method compact" in run(f"{budget} -m cart").output
