import pytest

from tests.differential import SOURCES, TURNS, try_seed
from tests.support import tool

QUICK_SEEDS = range(len(SOURCES) * len(TURNS))  # each kind of source meets each compiled way once


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_every_way_in_gives_the_librarys_answers(seed, tmp_path, databases):
    tool("arm-none-eabi-gcc")
    outcomes = list(try_seed(seed, tmp_path, databases))
    assert len(outcomes) >= 3
    assert [outcome for outcome in outcomes if outcome.verdict == "fault"] == []
