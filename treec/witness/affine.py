"""Steering features that an affine step computes, by moving the slots that they come from."""

import numpy as np

from treec.ir import Array, Model
from treec.reference.steps import Features


@np.errstate(all="ignore")
def steer(model: Model, rows: Array, features: list[int], free: Array, goals: Array) -> None:
    """Move the `free` slots of float64 rows, so that `features` come near `goals`."""

    def measure(points: Array) -> Array:
        computed = Features(model, points)
        return np.stack([computed[feature] for feature in features], axis=1)

    probes = np.tile(np.nan_to_num(rows[0]), (len(free) + 1, 1))
    probes[np.arange(len(free)) + 1, free] += 1
    measured = measure(probes)
    slopes = np.nan_to_num(measured[1:] - measured[0], posinf=0, neginf=0)
    moves = (goals - measure(rows)) @ np.linalg.pinv(slopes, rcond=1e-9)
    rows[:, free] += np.where(np.abs(moves) < 1e30, moves, 0)
