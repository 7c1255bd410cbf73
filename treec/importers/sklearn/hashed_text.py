"""Text that a pipeline changes, or also reads as labels, before CatBoost hashes it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from treec.importers.sklearn.columns import Gap, Key
from treec.ir import Label
from treec.ir.steps import HashLookup, Step
from treec.ir.text import TextHash
from treec.reference.steps import combined_keys
from treec.reference.text import cell_text, encode_text
from treec.reference.text_hash import join_halves

Halves = Sequence[Mapping[Key, float]]  # for each half of the hash, its value for each cell


def after_imputing(encoder: TextHash, swaps: Iterable[tuple[Key, Key]]) -> TextHash:
    """The encoder, behind imputers that put each new cell in place of the old."""
    texts = dict.fromkeys((_text(old), _text(new) or "") for old, new in swaps)
    return TextHash((*texts, *encoder.swaps))


def hash_tables(encoder: TextHash, labels: Sequence[Label]) -> Halves:
    """The hashes of these labels, of the imputed ones and of a gap."""
    imputed = [text for swap in encoder.swaps for text in swap if text is not None]
    are_texts = any(isinstance(label, str) for label in labels)
    keys: list[Key] = [*labels, *(imputed if are_texts else ()), *Gap]
    halves = encode_text(encoder, map(_text, keys)).T.tolist()
    return [dict(zip(keys, half, strict=True)) for half in halves]


def knows_no_others(steps: Iterable[Step], slots: range, halves: Halves) -> bool:
    """Whether the steps that read a hash's slots take any hash but these for an unseen one.

    The tables of that text alone show it, since they list every text that training saw.
    """
    keys = combined_keys([join_halves(*(np.array([*half.values()]) for half in halves))])
    readers = [step for step in steps if isinstance(step, HashLookup) and slots[0] in step.features]
    alone = [step for step in readers if len(step.features) == len(slots)]
    return not readers or (bool(alone) and all(np.isin(step.keys, keys).all() for step in alone))


def _text(key: Key) -> str | None:
    return None if isinstance(key, Gap) else cell_text(key)
