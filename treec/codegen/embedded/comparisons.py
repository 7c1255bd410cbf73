"""Comparing with integers only.

A value's *key* is an integer that sorts as the value does. Its *rank* is the number of its
feature's cuts that lie below it, which usually fits a byte.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.embedded.storage import count_type, each_as, store
from treec.codegen.embedded.traversal import Buffer
from treec.ir import Array
from treec.ir.floats import order_keys
from treec.lowering.diagram import BinarySplit


@dataclass(frozen=True)
class Keys:
    """A float's key is its bits as a signed integer, with the magnitude flipped if negative."""

    prefix: str
    row: str  # the C's name for the row
    row_dtype: np.dtype
    takes_missing: bool
    slot_names: tuple[str, ...]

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

    def name(self, position: int) -> str:
        """A value of the row, for a comment."""
        return self.slot_names[position] if position < len(self.slot_names) else f"row[{position}]"

    def shown(self, cut: float) -> str:
        """A cut, for a comment."""
        return str(self.row_dtype.type(cut))

    def of(self, cuts: Sequence[float]) -> Array:
        """The keys of these values."""
        values = np.asarray(cuts, np.float64).astype(self.row_dtype)
        if not self.is_float:
            return values
        # The C flips a negative magnitude, which gives one less than negating it.
        return (order_keys(values) - (values < 0)).astype(self.dtype)

    def must_flip(self, keys: Array) -> bool:
        """Against keys that are not negative, a float's own bits compare rightly."""
        return self.is_float and bool((keys < 0).any())

    def bits_of(self, value: str) -> str:
        """The C for a value of the row as an integer."""
        return f"{self.prefix}__bits({value})" if self.is_float else value

    def key_of(self, bits: str, flips: bool) -> str:
        """The C for a value's key, given its bits and the answer of `must_flip`."""
        return f"{self.prefix}__key({bits})" if flips else bits

    def is_missing(self, bits: str) -> str:
        return f"{self.prefix}__is_missing({bits})"


def plan_keys(context: Context) -> Keys:
    """A computed feature can be NaN even where no input is."""
    computes = bool(context.row.computed)
    takes_missing = context.interface.takes_missing or computes
    row, names = "row" if computes else "x", tuple(s.identifier for s in context.interface.slots)
    return Keys(context.names.prefix, row, context.row.dtype, takes_missing, names)


@dataclass(frozen=True)
class Ranking:
    """Turns a row into a rank for each *column*: a feature, and the rank that NaN takes in it."""

    buffer: Buffer  # holds the ranks
    index_type: str
    positions: CArray  # of each column's feature in the row
    ends: CArray  # of each column's cuts
    cuts: CArray
    missing_ranks: CArray | None
    flips: bool
    masks: CArray | None  # a bit for each rank, for each split that has several edges

    def in_mask(self, start: str, rank: str) -> str:
        """Whether a rank's bit is set in the mask that begins at byte `start`."""
        assert self.masks
        byte = self.masks.at(f"{start} + ({rank} / 8u)")
        return f"(((unsigned){byte} >> ({rank} % 8u)) & 1u) != 0u"


class RankedSplit(NamedTuple):
    """It goes right above the rank `operand` or, with `is_set`, by the mask at that offset."""

    column: int
    operand: int
    is_set: bool


class _Column(NamedTuple):
    splits: list[BinarySplit]
    cuts: list[float]
    missing_rank: int


def plan_ranking(
    stem: str, splits: list[BinarySplit], keys: Keys
) -> tuple[Ranking, dict[BinarySplit, RankedSplit]]:
    """The tables that rank a row for these splits, and each split as a test of a rank."""
    by_position = defaultdict(list)
    for split in splits:
        by_position[split.position].append(split)
    columns = [column for _, group in sorted(by_position.items()) for column in _columns(group)]
    ranked, masks = {}, bytearray()
    for number, column in enumerate(columns):
        rank = {cut: index for index, cut in enumerate(column.cuts)}
        for split in column.splits:
            if len(split.edges) > 1:
                ranked[split] = RankedSplit(number, len(masks), True)
                masks += _mask(split, column)
            else:
                operand = rank[split.edges[0]] if split.edges else len(column.cuts)
                ranked[split] = RankedSplit(number, operand, False)
    prefix, cuts = keys.prefix, keys.of([cut for column in columns for cut in column.cuts])
    cut_counts = [len(column.cuts) for column in columns]
    rank_type = c_type(narrowest_type(0, max(cut_counts) + 1))
    missing_ranks = store(prefix, f"{stem}_missing", [column.missing_rank for column in columns])
    positions = [column.splits[0].position for column in columns]

    def describe_cuts() -> Iterator[tuple[int, str]]:
        for position, column in zip(positions, columns, strict=True):
            for rank, cut in enumerate(column.cuts):
                yield 1, f"{keys.name(position)} > {keys.shown(cut)}: a rank above {rank}"

    ranking = Ranking(
        buffer=Buffer(rank_type, "ranks", len(columns), f"{prefix}__{stem}_rank"),
        index_type=count_type(2 * len(cuts) + len(columns)),
        positions=store(
            prefix, f"{stem}_positions", positions, None, each_as(keys.name, positions)
        ),
        ends=store(prefix, f"{stem}_ends", np.cumsum(cut_counts)),
        cuts=store(prefix, f"{stem}_cuts", cuts, keys.dtype, describe_cuts),
        missing_ranks=missing_ranks if keys.takes_missing else None,
        flips=keys.must_flip(cuts),
        masks=store(prefix, f"{stem}_masks", np.frombuffer(masks, np.uint8)) if masks else None,
    )
    return ranking, ranked


def _columns(splits: list[BinarySplit]) -> list[_Column]:
    """A feature needs one column if its splits all treat NaN like some one number.

    Otherwise it gets two: NaN has the lowest rank in the first, and the highest in the second.
    """
    low = [split for split in splits if len(split.edges) == 1 and not split.missing_right]
    high = [split for split in splits if len(split.edges) != 1 or split.missing_right]
    if all(len(split.edges) == 1 for split in high):
        passed = _cuts(high)
        if not passed or all(split.edges[0] > passed[-1] for split in low):
            return [_Column(splits, _cuts(splits), len(passed))]
    columns = [_Column(low, _cuts(low), 0), _Column(high, _cuts(high), len(_cuts(high)) + 1)]
    return [column for column in columns if column.splits]


def _cuts(splits: list[BinarySplit]) -> list[float]:
    return sorted({edge for split in splits for edge in split.edges})


def _mask(split: BinarySplit, column: _Column) -> bytes:
    goes_right = np.searchsorted(split.edges, [*column.cuts, np.inf]) % 2
    return np.packbits(np.append(goes_right, split.missing_right), bitorder="little").tobytes()
