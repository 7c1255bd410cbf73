import pytest

from tests import soak
from tests.support import tool
from tests.support.random_models import KINDS


def test_every_kind_of_model_meets_every_build():
    seeds = range(len(KINDS) * len(soak.BUILDS))
    assert len({(seed % len(KINDS), soak.build_for(seed)) for seed in seeds}) == len(seeds)


@pytest.mark.parametrize("seed", range(1, len(KINDS), 3))
def test_a_slice_of_the_soak(seed):
    for compiler in ("arm-none-eabi-gcc", "avr-gcc"):
        tool(compiler)
    [(_, result)] = soak.try_seed(seed, [soak.build_for(seed)])
    assert result.ok, str(result)
