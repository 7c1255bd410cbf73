"""Telling which texts a model has seen, where it keeps only their hashes."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from treec.ir import Array, Input, Model
from treec.ir.steps import HashLookup
from treec.reference.steps import combined_keys
from treec.reference.text_hash import hash_slots, join_halves


def hashed_labels(model: Model, column: Input) -> Callable[[Iterable[str]], Array] | None:
    """A function that flags the texts seen in training; None if no table has just this column."""
    halves = [index for index, slot in enumerate(model.slots) if slot.input is column]
    tables = [s for s in model.steps if isinstance(s, HashLookup) and s.features.tolist() == halves]
    return partial(_are_among, np.concatenate([table.keys for table in tables])) if tables else None


def _are_among(keys: Array, texts: Iterable[str]) -> Array:
    return np.isin(combined_keys([join_halves(*hash_slots(texts).T)]), keys)
