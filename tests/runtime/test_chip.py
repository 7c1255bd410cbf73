import dataclasses

import numpy as np
import pytest

from tests.support import assert_same_bits
from tests.support.rigs import every_family, need_chip, small_forest, small_tree
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.reference import answer
from treec.runtime.chip import build_predictor, chip_runner
from treec.targets import CHIPS


@every_family
def test_every_function_answers(cpu):
    model, rows = small_forest()
    rows = rows[:20]
    actual = chip_runner(generate(model, CodeOptions(cpu=need_chip(cpu))))(rows)
    expected = answer(model, rows, leaves=True)
    assert np.array_equal(actual.predictions, expected.predictions)
    assert np.array_equal(actual.leaves, expected.leaves)
    assert_same_bits(actual.scores, expected.scores.astype(np.float32))
    assert actual.probabilities == pytest.approx(expected.probabilities, abs=1e-6)


def test_a_function_that_does_not_fit_is_left_out(monkeypatch):
    model, rows = small_tree()
    sources = generate(model, CodeOptions(cpu=need_chip("atmega328p"), backend="tables"))
    just_enough = len(build_predictor(sources).image.code.data)
    monkeypatch.setitem(
        CHIPS, "atmega328p", dataclasses.replace(CHIPS["atmega328p"], flash=just_enough)
    )
    answers = chip_runner(sources)(rows)
    assert np.array_equal(answers.predictions, answer(model, rows).predictions)
    assert answers.probabilities is None
