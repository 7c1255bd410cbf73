"""The three encodings of a split's threshold: in the node, in a shared table, or as a rank."""

import functools
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.freestanding.diagram import Split
from treec.codegen.freestanding.keys import Keys, Ranking, plan_ranking
from treec.codegen.freestanding.storage import Stored, store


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


def encode(encoding: str, stem: str, splits: list[Split], keys: Keys, tight: bool) -> Encoded:
    """Only `ranks` takes splits that have several edges."""
    if encoding == "ranks":
        return _as_ranks(stem, splits, keys)
    thresholds = keys.thresholds(splits)
    ways = {split.missing_right for split in splits}
    way, flips = None if len(ways) > 1 else any(ways), keys.must_flip(thresholds)
    if encoding == "shared":
        cuts, places = np.unique(thresholds, return_inverse=True)
        comparison = Comparison(encoding, way, flips, cuts=store(f"{stem}_cuts", cuts, keys.dtype))
        operands = places.tolist()
    else:
        shift, base = _narrow(thresholds.tolist(), keys, tight)
        comparison = Comparison(encoding, way, flips, shift, base % (1 << keys.bits))
        operands = [(key - base) % (1 << keys.bits) >> shift for key in thresholds.tolist()]
    fields = zip((split.position for split in splits), operands, strict=True)
    return Encoded(comparison, dict(zip(splits, fields, strict=True)))


def _narrow(thresholds: list[int], keys: Keys, tight: bool) -> tuple[int, int]:
    """A shift and a base, where they make the operands shorter."""
    base = min(thresholds, default=0)
    varying = functools.reduce(operator.or_, (key - base for key in thresholds), 0)
    shift = max(0, (varying & -varying).bit_length() - 1)
    plain = keys.bits if base < 0 else max(thresholds, default=0).bit_length()
    narrow = (varying >> shift).bit_length()
    pays = narrow < plain if tight else (narrow + 7) // 8 < (plain + 7) // 8
    return (shift, base) if pays else (0, 0)


def _as_ranks(stem: str, splits: list[Split], keys: Keys) -> Encoded:
    """The features from `lane_count` up stand for the same lanes, tested against a mask."""
    ranking, ranked = plan_ranking(stem, splits, keys)
    fields = {
        split: (lane + is_set * ranking.lane_count, operand)
        for split, (lane, operand, is_set) in ranked.items()
    }
    return Encoded(Comparison("ranks", ranking=ranking), fields)
