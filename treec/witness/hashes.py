"""Rows whose texts are in a model's hash tables, found by solving the tables' keys for a hash."""

import numpy as np

from treec.ir import Array, Model
from treec.ir.steps import HashLookup
from treec.reference.steps import Features, combined_keys, key_parts
from treec.reference.text_hash import split_halves

_MOST_TRIALS = 4_000_000  # of a row against a key, shared out among the tables
_UNSEEN_PROPORTION = 0.1  # of rows, which keep a text that no table holds


def table_rows(model: Model, rows: Array, rng: np.random.Generator) -> Array:
    """The rows, with most of their texts changed to ones that the tables hold."""
    rows = rows.copy()
    steps = [step for step in model.steps if isinstance(step, HashLookup) and len(step.keys)]
    steps = [s for s in steps if s.features[: 2 * s.text_count].max() < model.slot_count]
    singles = [step for step in steps if len(step.features) == 2]
    for step in singles:
        chosen = np.flatnonzero(rng.random(len(rows)) > _UNSEEN_PROPORTION)
        hashes = rng.choice(step.keys, len(chosen)) * step.inverse_weight(0)
        rows[chosen[:, None], step.features] = split_halves(hashes)
    # A combination is likelier to be completed once smaller ones have made the row plausible.
    combinations = sorted(set(steps) - set(singles), key=lambda s: (s.text_count, steps.index(s)))
    for step in combinations:
        count = min(_MOST_TRIALS // len(combinations) // len(step.keys) + 1, len(rows) // 4 + 1)
        chosen = rng.permutation(len(rows))[:count]
        rows[chosen] = _completed(model, step, rows[chosen], rng)
    return rows


def _completed(model: Model, step: HashLookup, rows: Array, rng: np.random.Generator) -> Array:
    """Change one text in each row so that it has a key, where some text would do that."""
    features, text = Features(model, rows), int(rng.integers(step.text_count))
    parts, _ = key_parts(step, [features[feature] for feature in step.features.tolist()])
    parts[text] = np.zeros(len(rows))
    remainders = rng.permutation(step.keys) - combined_keys(parts)[:, None]
    hashes = remainders * step.inverse_weight(text)
    fits = hashes == hashes.astype(np.int32)
    solved = np.flatnonzero(fits.any(1))
    slots = step.features[2 * text : 2 * text + 2]
    rows[solved[:, None], slots] = split_halves(hashes[solved, fits[solved].argmax(1)])
    return rows
