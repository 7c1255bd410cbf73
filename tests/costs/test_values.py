"""Arithmetic on partly known words must cover every result that the words allow."""

import functools
import random

import pytest

from treec.costs.bound import values as v
from treec.costs.bound.blocks import Step
from treec.costs.bound.narrowing import assume

OPERATIONS = {name: found for name, found in vars(v).items() if isinstance(found, v.Operation)}


def covers(value, word):
    if isinstance(value, int):
        return value == word
    return word - value.low & value.mask <= value.span and word & ~value.unknown == value.ones


def draw(rng, mask):
    """A few words, near each other or not, and a value that covers them."""
    centre = rng.choice([0, mask // 2, rng.randint(0, mask)])
    spread = rng.choice([1, 3, 20, mask])
    words = [centre + rng.randint(-spread, spread) & mask for _ in range(rng.randint(1, 4))]
    value = functools.reduce(lambda a, b: v.join(a, b, mask), words)
    assert all(covers(value, word) for word in words)
    return words, value


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_result_covers_the_exact_one_and_narrowing_keeps_its_operands(name):
    operation, rng = OPERATIONS[name], random.Random(0)
    for _ in range(600):
        mask = result_mask = rng.choice([0xFF, 0xFFFF_FFFF])
        (xs, a), (ys, b) = draw(rng, mask), draw(rng, mask)
        if operation in (v.RESIZE, v.EXTEND_SIGN):
            ys = [b := (result_mask := 0xFFFF if operation is v.RESIZE else 2**64 - 1)]
        elif operation in v.COMPARISONS:
            result_mask = 0xFF
        result, x, y = operation(a, b, mask), rng.choice(xs), rng.choice(ys)
        if isinstance(exact := operation.exact(x, y, mask), int):
            assert covers(result, exact)
            steps = [Step("input", mask, 0, 0), Step("input", max(mask, y), 1, 0)]
            narrowed = [a, b, result]
            assert assume([*steps, Step(operation, result_mask, 0, 1)], narrowed, 2, exact)
            assert covers(narrowed[0], x) and covers(narrowed[1], y)


def test_the_possibilities_are_all_that_a_value_covers():
    rng = random.Random(0)
    for _ in range(200):
        value = v.as_partial(draw(rng, 0xFF)[1], 0xFF)
        expected = [word for word in range(256) if covers(value, word)]
        if len(expected) == 256:
            continue
        assert sorted(v.possibilities(value, 256)) == expected
        assert v.possibilities(value, len(expected) - 1) is None
