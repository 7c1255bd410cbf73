import numpy as np
import pytest
from click.testing import CliRunner
from lightgbm import LGBMClassifier

import treec
from tests.support.rigs import need_chip
from treec.cli import main
from treec.errors import OptionError, TreecWarning


@pytest.fixture(scope="module")
def booster():
    """It cuts at minus infinity."""
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[:100, 0] = -np.inf
    return LGBMClassifier(n_estimators=4, verbose=-1).fit(X, np.isinf(X[:, 0]) ^ (X[:, 1] > 1))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"missing": -999}, r"missing must be True or False, not -999; .* treec\.load"),
        ({"self_tset": True}, "no option 'self_tset'; did you mean self_test"),
        ({"replay": "no"}, "replay must be True or False"),
        ({"force": "no"}, "force must be True or False"),
        ({"name": 3}, "name must be text"),
        ({"input_type": np.float32}, "unknown input_type"),
        ({"arithmetic": "float16"}, "unknown arithmetic"),
        ({"package": ["cmake"]}, "unknown package"),
        ({"max_flash": "2k", "cpu": "cortex-m0"}, "a budget must be a positive whole number"),
    ],
)
def test_a_bad_option_is_one_clear_line(booster, keywords, message, tmp_path):
    with pytest.raises(OptionError, match=message):
        treec.emit(booster, tmp_path, **keywords)
    assert not list(tmp_path.iterdir())


def test_a_note_on_the_answers_is_a_warning_that_the_command_prints_once(booster, tmp_path):
    cpu, path = need_chip("cortex-m0"), tmp_path / "m.json"
    with pytest.warns(TreecWarning, match="a row with a NaN may get any answer"):
        treec.emit(booster, tmp_path, cpu=cpu, missing=False)
    treec.load(booster).save(path)
    words = ["emit", str(path), "-o", str(tmp_path), "--cpu", cpu, "--no-missing"]
    assert CliRunner().invoke(main, words).stderr.count("may get any answer") == 1


def test_a_cut_at_minus_infinity_compiles_as_code(booster):
    assert treec.verify(booster, cpu=need_chip("cortex-m0"), optimize="speed").ok
