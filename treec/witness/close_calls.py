"""Rows bred from other rows: those whose class is all but tied, or that do worst by any measure.

Each value of a bred row comes from the same column of a given one, so the model can take it.
"""

from collections.abc import Callable

import numpy as np

from treec.ir import Array, Model
from treec.reference import answer
from treec.reference.outputs import split_scores

_PARENTS = 48


def close_calls(model: Model, rows: Array, count: int = 64) -> Array:
    """Up to `count` rows, the closest first. On a chip, only such rows reach the replay."""
    if not model.is_classifier or not len(rows):
        return rows[:0]
    return breed(rows, lambda brood: margins(model, brood), generations=12, size=1000)[:count]


def margins(model: Model, rows: Array) -> Array:
    """For each row, how far a score is from changing a class."""
    least = np.full(len(rows), np.inf)
    for output, scores in split_scores(model, np.asarray(answer(model, rows).scores, np.float64)):
        if output.is_binary_margin:
            least = np.fmin(least, np.abs(scores[:, 0] - output.cutoff))
        elif output.width > 1:
            second, first = np.sort(scores, axis=1)[:, -2:].T
            least = np.fmin(least, first - second)
    return least


def breed(rows: Array, loss: Callable[[Array], Array], generations: int, size: int) -> Array:
    """Distinct rows with a low loss, the lowest first. The same on every run."""
    rng = np.random.default_rng(0)
    order = np.argsort(rows, axis=0, kind="stable")
    ladders, given = np.take_along_axis(rows, order, 0), np.argsort(order, axis=0)

    def values(ranks: Array) -> Array:
        return np.take_along_axis(ladders, ranks, 0)

    best, losses = given, loss(rows)
    for _ in range(generations):
        # Parents of unlike loss, or one lineage would soon crowd out the rest.
        unlike = np.unique(losses, return_index=True)[1][:_PARENTS]
        brood = _vary(best[rng.choice(unlike, size)], given, rng)
        best, losses = np.vstack([best, brood]), np.append(losses, loss(values(brood)))
        kept = np.union1d(np.argsort(losses, kind="stable")[:size], unlike)
        best, losses = best[kept], losses[kept]
    bred = values(best[np.argsort(losses, kind="stable")])
    as_bytes = np.ascontiguousarray(bred).view(f"V{bred[0].nbytes}")
    return bred[np.sort(np.unique(as_bytes, return_index=True)[1])]


def _vary(mothers: Array, given: Array, rng: np.random.Generator) -> Array:
    """Ranks within columns. A third take some from a given row; the rest move a few a little."""
    count, width = mothers.shape
    is_crossed = rng.random((count, 1)) < 1 / 3
    share = 2 / (width + 1) + is_crossed * rng.random((count, 1)) ** 2 / 2
    steps = rng.normal(size=mothers.shape) * len(given) ** rng.uniform(0.2, 0.8, (count, 1))
    moved = np.clip(mothers + np.rint(steps).astype(int), 0, len(given) - 1)
    changed = np.where(is_crossed, given[rng.integers(0, len(given), count)], moved)
    return np.where(rng.random(mothers.shape) < share, changed, mothers)
