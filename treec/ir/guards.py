"""Refusing a model that is damaged, or too large to load in reasonable time and memory."""

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from treec.errors import ModelError

MAX_FEATURES = 1_000_000
MAX_SCORES = 100_000
MAX_TREES = 200_000
MAX_NODES = 50_000_000


def require(condition: ArrayLike, problem: str) -> None:
    """Refuse a model unless `condition` holds everywhere."""
    if condition is not True and not np.all(condition):
        raise damaged(problem)


def damaged(problem: str) -> ModelError:
    return ModelError(f"the model is damaged: {problem}; save it again from its source")


def require_shape(array: np.ndarray | None, shape: tuple[int, ...], what: str) -> None:
    require(array is None or array.shape == shape, f"{what} has the wrong length")


def require_offsets(first: np.ndarray, count: int, items: Sized, what: str) -> None:
    """`first` must cut `items` into `count` runs."""
    require_shape(first, (count + 1,), what)
    require(first[0] == 0 and first[-1] == len(items), f"{what} does not span its array")
    require(first[1:] >= first[:-1], f"{what} is out of order")


def require_limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise ModelError(f"the model has {count:,} {what}; treec's limit is {most:,}")
