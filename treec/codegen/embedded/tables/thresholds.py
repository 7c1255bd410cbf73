"""The three encodings of a split's threshold: in the node, in a shared table, or as a rank."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treec.codegen.embedded.comparisons import Keys, Ranking, plan_ranking
from treec.codegen.embedded.storage import Stored, store
from treec.lowering.diagram import Split


@dataclass(frozen=True)
class Comparison:
    """How a walker gets from a node's operand to a threshold."""

    encoding: str
    missing_right: bool | None = False  # None where each node has a bit for it
    flips: bool = False
    shift: int = 0  # inline: the key is `(operand << shift) + base`, modulo the key's width
    base: int = 0
    cuts: Stored | None = None
    ranking: Ranking | None = None


class Encoded(NamedTuple):
    comparison: Comparison
    fields: dict[Split, tuple[int, int]]  # the feature and the operand


def encode(encoding: str, stem: str, splits: list[Split], keys: Keys) -> Iterator[Encoded]:
    """Its forms, from the quickest to read. Only `ranks` takes splits that have several edges."""
    if encoding == "ranks":
        yield _as_ranks(stem, splits, keys)
        return
    thresholds, ways = keys.thresholds(splits), {split.missing_right for split in splits}
    plain = Comparison(encoding, None if len(ways) > 1 else any(ways), keys.must_flip(thresholds))
    if encoding == "shared":
        cuts, places = np.unique(thresholds, return_inverse=True)
        stored = store(f"{stem}_cuts", cuts, keys.dtype)
        yield _with_operands(replace(plain, cuts=stored), splits, places.tolist())
        return
    whole = [key % (1 << keys.bits) for key in thresholds.tolist()]
    yield _with_operands(plain, splits, whole)
    base = min(thresholds.tolist(), default=0)
    above = [key - base for key in thresholds.tolist()]
    varying = functools.reduce(operator.or_, above, 0)
    shift = max(0, (varying & -varying).bit_length() - 1)
    if (varying >> shift).bit_length() < max(whole, default=0).bit_length():
        narrow = replace(plain, shift=shift, base=base % (1 << keys.bits))
        yield _with_operands(narrow, splits, [key >> shift for key in above])


def _with_operands(comparison: Comparison, splits: list[Split], operands: list[int]) -> Encoded:
    fields = zip((split.position for split in splits), operands, strict=True)
    return Encoded(comparison, dict(zip(splits, fields, strict=True)))


def _as_ranks(stem: str, splits: list[Split], keys: Keys) -> Encoded:
    """The features from `lane_count` up stand for the same lanes, tested against a mask."""
    ranking, ranked = plan_ranking(stem, splits, keys)
    fields = {
        split: (lane + is_set * ranking.lane_count, operand)
        for split, (lane, operand, is_set) in ranked.items()
    }
    return Encoded(Comparison("ranks", ranking=ranking), fields)
