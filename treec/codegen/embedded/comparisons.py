"""Comparing with integers only: a value's key sorts as the value does, and its rank counts cuts."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.embedded.storage import Stored, count_type, store
from treec.ir import Array
from treec.lowering.diagram import Split


@dataclass(frozen=True)
class Keys:
    """A float's key is its bits as a signed integer, with the magnitude flipped if negative."""

    row_dtype: np.dtype
    takes_missing: bool

    @property
    def is_float(self) -> bool:
        return self.row_dtype.kind == "f"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"i{self.row_dtype.itemsize}") if self.is_float else self.row_dtype

    @property
    def type(self) -> str:
        return c_type(self.dtype)

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def infinity(self) -> int:
        return int(self.of([np.inf])[0])

    def of(self, cuts: Any) -> Array:
        keys = (np.asarray(cuts, np.float64) + 0.0).astype(self.row_dtype).view(self.dtype)
        return np.where(keys < 0, keys ^ np.iinfo(keys.dtype).max, keys) if self.is_float else keys

    def thresholds(self, splits: list[Split]) -> Array:
        """The key of each split's one edge. Nothing is above the key of one that has none."""
        return self.of([split.edges[0] if split.edges else np.inf for split in splits])

    def must_flip(self, keys: Array) -> bool:
        """Against keys that are not negative, a float's own bits compare rightly."""
        return self.is_float and bool((keys < 0).any())


def plan_keys(context: Context) -> Keys:
    return Keys(context.row.dtype, context.interface.takes_missing or bool(context.row.computed))


@dataclass(frozen=True)
class Ranking:
    """Turns a row into a rank for each *lane*: a feature, and the rank that NaN takes in it."""

    stem: str
    lane_count: int
    rank_type: str
    index_type: str
    positions: Stored
    ends: Stored  # of each lane's cuts
    cuts: Stored
    missing_ranks: Stored | None
    flips: bool
    masks: Stored | None  # a bit for each rank, for each split that has several edges


class Ranked(NamedTuple):
    """A split on a lane. It goes right above a rank or, with `is_set`, by the mask at an offset."""

    lane: int
    operand: int
    is_set: bool


class _Lane(NamedTuple):
    splits: list[Split]
    cuts: list[float]
    missing_rank: int


def plan_ranking(stem: str, splits: list[Split], keys: Keys) -> tuple[Ranking, dict[Split, Ranked]]:
    by_position = defaultdict(list)
    for split in splits:
        by_position[split.position].append(split)
    lanes = [lane for position in sorted(by_position) for lane in _lanes(by_position[position])]
    ranked, masks = {}, bytearray()
    for number, lane in enumerate(lanes):
        rank = {cut: place for place, cut in enumerate(lane.cuts)}
        for split in lane.splits:
            if len(split.edges) > 1:
                ranked[split] = Ranked(number, len(masks), True)
                masks += _mask(split, lane)
            else:
                operand = rank[split.edges[0]] if split.edges else len(lane.cuts)
                ranked[split] = Ranked(number, operand, False)
    cuts = keys.of([cut for lane in lanes for cut in lane.cuts])
    missing_ranks = [lane.missing_rank for lane in lanes]
    ranking = Ranking(
        stem=stem,
        lane_count=len(lanes),
        rank_type=c_type(narrowest_type(0, max(len(lane.cuts) + 1 for lane in lanes))),
        index_type=count_type(2 * len(cuts) + len(lanes)),
        positions=store(f"{stem}_positions", [lane.splits[0].position for lane in lanes]),
        ends=store(f"{stem}_ends", np.cumsum([len(lane.cuts) for lane in lanes])),
        cuts=store(f"{stem}_cuts", cuts, keys.dtype),
        missing_ranks=store(f"{stem}_missing", missing_ranks) if keys.takes_missing else None,
        flips=keys.must_flip(cuts),
        masks=store(f"{stem}_masks", np.frombuffer(masks, np.uint8)) if masks else None,
    )
    return ranking, ranked


def _lanes(splits: list[Split]) -> list[_Lane]:
    """One lane if NaN goes as some number would; else one where it is lowest, one where highest."""
    low = [split for split in splits if len(split.edges) == 1 and not split.missing_right]
    high = [split for split in splits if len(split.edges) != 1 or split.missing_right]
    if all(len(split.edges) == 1 for split in high):
        passed = _cuts(high)
        if not passed or all(split.edges[0] > passed[-1] for split in low):
            return [_Lane(splits, _cuts(splits), len(passed))]
    lanes = [_Lane(low, _cuts(low), 0), _Lane(high, _cuts(high), len(_cuts(high)) + 1)]
    return [lane for lane in lanes if lane.splits]


def _cuts(splits: list[Split]) -> list[float]:
    return sorted({edge for split in splits for edge in split.edges})


def _mask(split: Split, lane: _Lane) -> bytes:
    goes_right = np.searchsorted(split.edges, [*lane.cuts, np.inf]) % 2
    return np.packbits(np.append(goes_right, split.missing_right), bitorder="little").tobytes()
