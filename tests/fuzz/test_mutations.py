import random

import pytest

from tests.fuzz.mutations import mutate
from tests.fuzz.seeds import SEEDS
from tests.fuzz.target import examine


@pytest.mark.parametrize("parser", SEEDS)
def test_a_damaged_file_is_refused_or_works(parser, tmp_path):
    pytest.importorskip({"treec": "treec", "pmml": "treec"}.get(parser, parser.partition("-")[0]))
    rng, path, seeds = random.Random(0), tmp_path / "model", SEEDS[parser]()
    for seed in seeds:
        path.write_bytes(seed)
        assert examine(path)
    outcomes = set()
    for number in range(80):
        path.write_bytes(mutate(parser, rng.choice(seeds), rng))
        outcomes.add(bool(examine(path, "auto" if number % 20 == 0 else None)))
    assert outcomes == {True, False}
