import pytest

from tests import soak
from tests.support import tool
from tests.support.random_models import KINDS


def test_every_kind_of_model_meets_every_build():
    seeds = range(len(KINDS) * len(soak.TURNS))
    pairs = {(seed % len(KINDS), soak.build_for(seed)) for seed in seeds}
    assert len(pairs) == len(KINDS) * len(soak.BUILDS)


@pytest.mark.parametrize("seed", [0, 6, 7, 8, 12, 15])
def test_a_slice_of_the_soak(seed):
    tool("arm-none-eabi-gcc")
    [(_, result)] = soak.try_seed(seed, [soak.build_for(seed)])
    assert result.ok, str(result)
