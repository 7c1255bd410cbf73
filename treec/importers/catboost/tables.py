"""The counts behind each category statistic, from JSON or from the binary form of a model.

JSON names a table by its columns and type alone. Where there is one for each of several targets,
it keeps just one of them, so the binary form is read wherever it is at hand.

The statistics (CTRs) are worked out at import, for every combination seen in training. Trees only
compare a statistic with its borders, so the IR need hold only its rank among them.
"""

import struct
from typing import NamedTuple

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.catboost.outputs import has_several_targets
from treec.importers.catboost.schema import Counts, ModelJson, Statistic
from treec.ir import Array
from treec.ir.guards import require, require_limit

MAX_RANKS = 200_000_000  # in one table

_CUT_OFF = "a table of category statistics is cut off"
_EMPTY_BUCKET = -1
_BUCKET = np.dtype([("key", "<i8"), ("row", "<u4")])
_MEAN = np.dtype([("sum", "<f4"), ("count", "<i4")])
_MEAN_TYPES, _COUNTER_TYPES = (2, 3), (4, 5)  # values of CatBoost's ECtrType


class CountTable(NamedTuple):
    """What training counted for each combination of categories."""

    keys: Array
    counts: Array  # a row for each key
    denominator: int


def json_tables(document: ModelJson) -> list[CountTable]:
    """A table for each statistic."""
    statistics = document.features_info.ctrs
    needs_target = any(s.ctr_type not in ("Counter", "FeatureFreq") for s in statistics)
    if needs_target and has_several_targets(document.model_info):
        raise UnsupportedError(
            "CatBoost's JSON leaves out the category statistics of all but one target or "
            "binning of the target; save this model as .cbm"
        )
    tables = {name: _listed_table(counts) for name, counts in (document.ctr_data or {}).items()}
    require([s.identifier in tables for s in statistics], "a statistic lacks its table")
    return [tables[statistic.identifier] for statistic in statistics]


def binary_tables(data: bytes) -> list[CountTable]:
    """A .cbm file is a magic number, the model, a count of tables and those; each has its size."""
    model, end = _sized(data, 4)
    bases = [ctr.table(0).table(0) for ctr in model.table(1).tables(7)]
    tables = {}
    count, end = (_number(data, end, "<I"), end + 4) if bases else (0, end)
    for _ in range(count):
        record, end = _sized(data, end)
        tables[_identity(record.table(0))] = _packed_table(record)
    return [tables[_identity(base)] for base in bases]


def _listed_table(table: Counts) -> CountTable:
    cells, stride = table.hash_map, table.hash_stride
    whole = 1 < stride <= max(len(cells), 3) and len(cells) % stride == 0
    require(whole, _CUT_OFF)
    keys = np.array([int(key) for key in cells[::stride]], np.uint64).view(np.int64)
    counts = np.array([cells[column::stride] for column in range(1, stride)], np.float64).T
    filled = keys != _EMPTY_BUCKET
    return CountTable(keys[filled], counts[filled], table.counter_denominator)


class _FlatTable(NamedTuple):
    """A table of FlatBuffers, whose fields go by number."""

    data: bytes
    start: int

    def number(self, field: int, kind: str = "<i") -> int:
        offset = self._offset(field)
        return _number(self.data, offset, kind) if offset else 0

    def table(self, field: int) -> "_FlatTable":
        return _FlatTable(self.data, _follow(self.data, self._offset(field)))

    def tables(self, field: int) -> list["_FlatTable"]:
        start, count = self._vector(field)
        return [
            _FlatTable(self.data, _follow(self.data, start + 4 * item)) for item in range(count)
        ]

    def raw(self, field: int, item_size: int = 1) -> bytes:
        start, count = self._vector(field)
        return self.data[start : start + count * item_size]

    def _vector(self, field: int) -> tuple[int, int]:
        if not (offset := self._offset(field)):
            return 0, 0
        start = _follow(self.data, offset)
        return start + 4, _number(self.data, start, "<I")

    def _offset(self, field: int) -> int:
        """Where a field is; 0 if it is absent."""
        directory, entry = self.start - _number(self.data, self.start, "<i"), 4 + 2 * field
        listed = entry < _number(self.data, directory, "<H")
        distance = _number(self.data, directory + entry, "<H") if listed else 0
        return self.start + distance if distance else 0


def _number(data: bytes, offset: int, kind: str) -> int:
    require(0 <= offset <= len(data) - struct.calcsize(kind), _CUT_OFF)
    return int(struct.unpack_from(kind, data, offset)[0])


def _follow(data: bytes, offset: int) -> int:
    return offset + _number(data, offset, "<I")


def _sized(data: bytes, start: int) -> tuple[_FlatTable, int]:
    return _FlatTable(data, _follow(data, start + 4)), start + 4 + _number(data, start, "<I")


def _identity(base: _FlatTable) -> tuple[object, ...]:
    """The categories, the borders, the one-hot values, the type and the binning of the target."""
    parts = base.table(0)
    return parts.raw(0, 4), parts.raw(1, 8), parts.raw(2, 8), base.number(1, "<b"), base.number(2)


def _packed_table(record: _FlatTable) -> CountTable:
    buckets, kind = np.frombuffer(record.raw(1), _BUCKET), record.table(0).number(1, "<b")
    buckets = buckets[buckets["key"] != _EMPTY_BUCKET]
    if kind in _MEAN_TYPES:
        means = np.frombuffer(record.raw(2), _MEAN)
        counts = np.stack([means["sum"], means["count"]], axis=1)
    else:
        width = 1 if kind in _COUNTER_TYPES else record.number(4)
        counts = np.frombuffer(record.raw(2), "<i4").reshape(-1, width)
    require(len(buckets) <= len(counts), _CUT_OFF)
    return CountTable(buckets["key"], counts[buckets["row"]].astype(np.float64), record.number(3))


def rank_table(statistics: list[tuple[Statistic, CountTable]]) -> tuple[Array, Array]:
    """The keys of one combination, and a row of ranks for each key and then for any other."""
    keys = np.unique(np.concatenate([table.keys for _, table in statistics]))
    require_limit(len(keys) * len(statistics), MAX_RANKS, "ranks in one table")
    ranks = np.empty((len(keys) + 1, len(statistics)), np.int32)
    for index, (statistic, table) in enumerate(statistics):
        own_ranks = _ranks(statistic, np.pad(table.counts, ((0, 1), (0, 0))), table.denominator)
        ranks[:, index] = own_ranks[-1]
        ranks[np.searchsorted(keys, table.keys), index] = own_ranks[:-1]
    telling = (ranks[:-1] != ranks[-1]).any(1)
    return keys[telling], ranks[np.append(telling, True)]


@np.errstate(all="ignore")
def _ranks(statistic: Statistic, counts: Array, denominator: int) -> Array:
    border = statistic.target_border_idx
    match statistic.ctr_type:
        case "Borders":
            good, total = counts[:, border + 1 :].sum(1), counts.sum(1)
        case "Buckets":
            good, total = counts[:, border : border + 1].sum(1), counts.sum(1)
        case "Counter" | "FeatureFreq":
            good, total = counts[:, 0], np.full(len(counts), denominator)
        case "BinarizedTargetMeanValue" | "FloatTargetMeanValue":
            good, total = counts[:, 0], counts[:, -1]
        case other:
            raise UnsupportedError(
                f"CatBoost's category statistic {other!r} is not supported; train without it"
            )
    single = np.float32
    ratio = (good.astype(single) + single(statistic.prior_numerator)) / (
        total.astype(single) + single(statistic.prior_denomerator)
    )
    value = (ratio + single(statistic.shift)) * single(statistic.scale)
    ranks = np.searchsorted(np.sort(np.array(statistic.borders, single)), value)
    return np.where(np.isnan(value), 0, ranks)
