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
    return evolve(rows, lambda brood: margins(model, brood), generations=12, size=1000)[:count]


@np.errstate(invalid="ignore")  # infinite scores give a NaN, which fmin passes over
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


def evolve(rows: Array, loss: Callable[[Array], Array], generations: int, size: int) -> Array:
    """Distinct rows with a low loss, the lowest first. The same on every run."""
    rng = np.random.default_rng(0)
    order = np.argsort(rows, axis=0, kind="stable")
    ladders, given = np.take_along_axis(rows, order, 0), np.argsort(order, axis=0)

    def values(ranks: Array) -> Array:
        return np.take_along_axis(ladders, ranks, 0)

    best, losses = given, loss(rows)
    for _ in range(generations):
        mothers, mates = best[rng.choice(_unlike(losses), (2, size))]
        strangers = given[rng.integers(0, len(given), size)]
        brood = _vary(mothers, mates, strangers, len(given), rng)
        # The young come first, so that they replace elders who do no better.
        best, losses = np.vstack([brood, best]), np.append(loss(values(brood)), losses)
        kept = np.union1d(np.argsort(losses, kind="stable")[:size], _unlike(losses))
        best, losses = best[kept], losses[kept]
    bred = values(best[np.argsort(losses, kind="stable")])
    as_bytes = np.ascontiguousarray(bred).view(f"V{bred[0].nbytes}")
    return bred[np.sort(np.unique(as_bytes, return_index=True)[1])]


def _unlike(losses: Array) -> Array:
    """The best parents, one for each loss, or one lineage would soon crowd out the rest."""
    return np.unique(losses, return_index=True)[1][:_PARENTS]


def _vary(
    mothers: Array, mates: Array, strangers: Array, rungs: int, rng: np.random.Generator
) -> Array:
    """Ranks within columns: half crossed with a mate's, then a few swapped or moved a little."""
    count, width = mothers.shape
    brood = np.where(rng.random((count, width)) < rng.choice([0, 0.5], (count, 1)), mates, mothers)
    steps = rng.normal(size=(count, width)) * rungs ** rng.uniform(0.2, 0.8, (count, 1))
    moved = np.clip(brood + np.rint(steps).astype(int), 0, rungs - 1)
    changed = np.where(rng.random((count, 1)) < 0.5, strangers, moved)
    share = 2 / (width + 1) + rng.random((count, 1)) ** 4 / 2
    return np.where(rng.random((count, width)) < share, changed, brood)
