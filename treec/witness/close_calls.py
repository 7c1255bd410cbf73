"""A genetic search for rows whose class is almost tied, or that do worst by any other measure.

Each value of a new row comes from the same column of a given row, so the model can take it.
"""

from collections.abc import Callable

import numpy as np

from treec.ir import Array, Model
from treec.reference import answer
from treec.reference.answers import split_scores

_PARENTS = 48  # of each generation


def close_calls(model: Model, rows: Array, count: int = 64) -> Array:
    """Up to `count` rows, the closest first. On a chip, only such rows reach the replay."""
    if not model.is_classifier or model.steps_decide or not len(rows):
        return rows[:0]
    return evolve(rows, lambda some: margins(model, some), generations=12, size=1000)[:count]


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
    sorted_columns, given = np.take_along_axis(rows, order, 0), np.argsort(order, axis=0)

    def values(ranks: Array) -> Array:
        return np.take_along_axis(sorted_columns, ranks, 0)

    best, losses = given, loss(rows)
    for _ in range(generations):
        parents, mates = best[rng.choice(_fittest(losses), (2, size))]
        strangers = given[rng.integers(0, len(given), size)]
        children = _offspring(parents, mates, strangers, len(given), rng)
        # Children come first, so that they replace parents that do no better.
        best, losses = np.vstack([children, best]), np.append(loss(values(children)), losses)
        kept = np.union1d(np.argsort(losses, kind="stable")[:size], _fittest(losses))
        best, losses = best[kept], losses[kept]
    found = values(best[np.argsort(losses, kind="stable")])
    as_bytes = np.ascontiguousarray(found).view(f"V{found[0].nbytes}")
    return found[np.sort(np.unique(as_bytes, return_index=True)[1])]


def _fittest(losses: Array) -> Array:
    """The best parents, one for each loss, or one lineage would soon crowd out the rest."""
    return np.unique(losses, return_index=True)[1][:_PARENTS]


def _offspring(
    parents: Array, mates: Array, strangers: Array, rank_count: int, rng: np.random.Generator
) -> Array:
    """New rows, as ranks within columns. Half are crossed with a mate; then all are mutated.

    A mutation takes a stranger's value, or moves a value by some ranks.
    """
    count, width = parents.shape
    is_crossed = rng.random((count, width)) < rng.choice([0, 0.5], (count, 1))
    children = np.where(is_crossed, mates, parents)
    steps = rng.normal(size=(count, width)) * rank_count ** rng.uniform(0.2, 0.8, (count, 1))
    moved = np.clip(children + np.rint(steps).astype(int), 0, rank_count - 1)
    changed = np.where(rng.random((count, 1)) < 0.5, strangers, moved)
    mutation_rate = 2 / (width + 1) + rng.random((count, 1)) ** 4 / 2
    return np.where(rng.random((count, width)) < mutation_rate, changed, children)
