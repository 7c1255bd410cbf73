"""Ensembles whose rows choose their leaves freely, so that sums tie, cancel and round badly."""

import numpy as np

from treec.ir import Combine, Input, Model, Output, Test, tree_from_tests


def chosen_leaves(values, combine, output, turns=1):
    """Tree t gives `values[t][x[t]]`, to the scores from `t % turns` on."""
    trees = []
    for number, leaves in enumerate(values):
        count = len(leaves)
        split = Test(number, np.arange(count - 1.0), np.arange(1, count + 1), 1)
        tests = [[split], *[[]] * count]
        own = np.concatenate([leaves[:1], leaves])
        trees.append(tree_from_tests([-1, *[0] * count], tests, own, first_score=number % turns))
    inputs = tuple(Input(f"x{number}") for number in range(len(trees)))
    model = Model(inputs=inputs, trees=tuple(trees), combine=combine, outputs=(output,))
    model.check()
    return model


def choices(model, count, dtype=np.float32):
    leaves = model.trees[0].node_count - 1
    return np.random.default_rng(0).integers(0, leaves, (count, len(model.trees))).astype(dtype)


def _classes(count, width=None, **fields):
    return Output("y", tuple(range(count)), width or count, **fields)


def _tenths(rng, *shape):
    """Their sums tie as numbers, and as floats are a rounding apart."""
    return rng.integers(-4, 5, shape) / 10


def _shares(rng, trees, classes, most):
    counts = rng.integers(0, most, (trees, 8, classes)) * (rng.random((trees, 8, classes)) < 0.5)
    counts[..., 0] += counts.sum(2) == 0
    return counts / counts.sum(2, keepdims=True)


def _forest(values, score_type="float64"):
    trees, _, classes = values.shape
    combine = Combine((0.0,) * classes, score_type, divisor=float(trees))
    return chosen_leaves(values, combine, _classes(classes))


def _margin(values, score_type, cutoff=0.0, **fields):
    output = _classes(2, 1, link="sigmoid", cutoff=cutoff)
    return chosen_leaves(values, Combine((0.1,), score_type, **fields), output)


def _boosted(values, score_type, classes, turns=None):
    combine = Combine(tuple(np.arange(classes) / 10), score_type)
    return chosen_leaves(values, combine, _classes(classes, link="softmax"), turns or classes)


def _voters(rng):
    weights = tuple((rng.integers(1, 4, 8) / 10).tolist())
    return chosen_leaves(
        rng.random((8, 8, 3)), Combine((0.0,) * 3, method="vote", weights=weights), _classes(3)
    )


def _tied_voters(rng, classes, weights):
    combine = Combine((0.0,) * classes, "float64", "vote", weights, divisor=6.0, tie_break=3e-15)
    return chosen_leaves(rng.random((len(weights), 8, classes)), combine, _classes(classes))


_FADING = np.repeat([10, 3, 1, 1], 4)[:, None]  # late trees are small, so rows leave early
_MAKERS = {
    "pure forest": lambda rng: _forest(np.eye(3)[rng.integers(0, 3, (36, 8))]),
    "pure forest of two": lambda rng: _forest(np.eye(2)[rng.integers(0, 2, (8, 8))]),
    "mixed forest": lambda rng: _forest(_shares(rng, 7, 4, 4)),
    "mixed forest of two": lambda rng: _forest(_shares(rng, 7, 2, 4), "float32"),
    "forest of large counts": lambda rng: _forest(_shares(rng, 5, 20, 90)),
    "weighted forest": lambda rng: _forest(np.abs(_tenths(rng, 6, 8, 3)) / np.pi),
    "float margin": lambda rng: _margin(_tenths(rng, 16, 8) * _FADING, "float32"),
    "double margin": lambda rng: _margin(_tenths(rng, 16, 8) * _FADING, "float64"),
    "scaled margin": lambda rng: _margin(
        _tenths(rng, 9, 8), "float64", 0.17, base_last=True, divisor=3.0, scale=0.7
    ),
    "multiclass": lambda rng: _boosted(_tenths(rng, 16, 8) * _FADING, "float32", 4),
    "multiclass of two": lambda rng: _boosted(_tenths(rng, 8, 8), "float64", 2),
    "multiclass out of turn": lambda rng: _boosted(_tenths(rng, 8, 8), "float64", 4, turns=3),
    "vector boosting": lambda rng: _boosted(_tenths(rng, 6, 8, 3), "float64", 3, turns=1),
    "weighted vote": _voters,
    "tied vote": lambda rng: _tied_voters(rng, 4, (1.0,) * 6),
    "tied vote of two": lambda rng: _tied_voters(rng, 2, (1.0, 2.0, 1.0, 2.0)),
}
KINDS = list(_MAKERS)


def close_ensemble(kind, seed=0):
    return _MAKERS[kind](np.random.default_rng(seed))
