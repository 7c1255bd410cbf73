"""A CatBoost model's columns, and the feature that each split tests."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.catboost import schema
from treec.importers.catboost.export import unsupported_text
from treec.importers.catboost.schema import CategoryColumn, ColumnInfo, CtrElement, Statistic
from treec.importers.catboost.tables import CountTable, rank_table
from treec.ir import Input, StepList
from treec.ir.arrays import offsets
from treec.ir.guards import MAX_FEATURES, require, require_limit
from treec.ir.steps import Cast, HashLookup
from treec.ir.text import TextHash
from treec.reference.steps import combined_keys

MAX_TABLE_CELLS = 500_000_000  # each statistic counts the whole of its table

_TEXT, _NUMBER, _ONE_HOT = "cat_feature_value", "float_feature", "cat_feature_exact_value"
_Statistics = list[tuple[Statistic, CountTable]]


class SplitCondition(NamedTuple):
    """True where `x > cut` or, with `match`, where `x == cut`."""

    feature: int
    cut: float
    if_missing: bool = False
    match: bool = False


class FeatureBuilder:
    """Makes the inputs, and each step when a split first needs it."""

    def __init__(self, info: schema.FeaturesInfo, tables: list[CountTable]) -> None:
        if info.text_features or info.embedding_features:
            raise unsupported_text()
        cell_count = sum(table.counts.size for table in tables)
        require_limit(cell_count, MAX_TABLE_CELLS, "counts behind its category statistics")
        self._numbers = {column.feature_index: column for column in info.float_features}
        self._categories = {column.feature_index: column for column in info.categorical_features}
        self._combinations: dict[tuple[CtrElement, ...], _Statistics] = defaultdict(list)
        splits = []  # for each border: its statistic, that one's output in its step, and its rank
        for statistic, table in zip(info.ctrs, tables, strict=True):
            siblings = self._combinations[statistic.elements]
            splits += [(statistic, len(siblings), rank) for rank in range(len(statistic.borders))]
            siblings.append((statistic, table))
        # A split names its statistic only by its index among all borders and one-hot values.
        first = sum(len(column.borders or ()) for column in self._numbers.values())
        first += sum(len(column.values or ()) for column in self._categories.values())
        self._statistic_splits = dict(enumerate(splits, first))
        self._hashed = {
            element.cat_feature_index
            for elements in self._combinations
            for element in elements
            if element.combination_element != _NUMBER
        }
        self._names = {_signed(name.hash): name.value for name in info.cat_features_hash or ()}
        self._codes = {
            index: {_signed(value): code for code, value in enumerate(column.values or ())}
            for index, column in self._categories.items()
        }
        self._lay_out_inputs()
        self._rank_features = cache(self._add_rank_features)
        self._code_feature = cache(self._add_code_feature)

    def condition(self, split: schema.SplitInfo) -> SplitCondition:
        match split.split_type:
            case "FloatFeature":
                return self._above(split.float_feature_index, split.border)
            case "OneHotFeature":
                index = split.cat_feature_index
                code = self._code(index, split.value)
                return SplitCondition(self._code_feature(index), code, match=True)
            case "OnlineCtr":
                require(split.split_index in self._statistic_splits, "a split has no statistic")
                statistic, output, rank = self._statistic_splits[split.split_index]
                same = np.float32(statistic.borders[rank]) == np.float32(split.border)
                require(same, "a split and its statistic differ")
                return SplitCondition(self._rank_features(statistic.elements)[output], rank)
        raise UnsupportedError(
            f"CatBoost's split type {split.split_type!r} is not supported; train without it"
        )

    def _lay_out_inputs(self) -> None:
        listed: list[ColumnInfo] = [*self._numbers.values(), *self._categories.values()]
        columns = {column.flat_feature_index: column for column in listed}
        require(len(columns) == len(listed) > 0, "its columns are misnumbered")
        require_limit(max(columns) + 1, MAX_FEATURES, "columns")
        self.named = any(c.feature_id not in ("", str(position)) for position, c in columns.items())
        # Unused columns may have been dropped; where columns go by position, they still take one.
        positions = sorted(columns) if self.named else range(max(columns) + 1)
        self._inputs = {
            position: self._input(position, columns.get(position)) for position in positions
        }
        self.inputs = tuple(self._inputs.values())
        first_slots = offsets([column.slot_count for column in self.inputs]).tolist()
        self._slots = dict(zip(positions, first_slots, strict=False))
        self.steps = StepList(first_slots[-1])
        used = [column for column in self._numbers.values() if column.borders]
        slots = np.array([self._slot(column) for column in used])
        rounded = self.steps.add(Cast(slots, "float32")).tolist() if used else []
        self._rounded = {c.feature_index: made for c, made in zip(used, rounded, strict=True)}

    def _input(self, position: int, column: ColumnInfo | None) -> Input:
        name = column.feature_id if self.named and column and column.feature_id else f"x{position}"
        if not isinstance(column, CategoryColumn):
            return Input(name)
        labels = tuple(self._names.get(value, "") for value in self._codes[column.feature_index])
        if labels and all(labels) and column.feature_index not in self._hashed:
            return Input(name, "nominal", labels, refuses_missing=True)
        return Input(name, "text", encoder=TextHash(), refuses_missing=True)

    def _slot(self, column: ColumnInfo) -> int:
        return self._slots[column.flat_feature_index]

    def _halves(self, index: int) -> list[int]:
        require(index in self._categories, "a statistic's column is unknown")
        slot = self._slot(self._categories[index])
        return [slot, slot + 1]

    def _above(self, index: int, border: float) -> SplitCondition:
        require(index in self._rounded, "a split's column is unknown")
        column = self._numbers[index]
        missing_is_high = column.has_nans and column.nan_value_treatment == "AsTrue"
        return SplitCondition(self._rounded[index], float(np.float32(border)), missing_is_high)

    def _code(self, index: int, value: int) -> int:
        require(_signed(value) in self._codes.get(index, ()), "a split's category is unknown")
        return self._codes[index][_signed(value)]

    def _add_code_feature(self, index: int) -> int:
        """The feature that holds a category's index among those that one-hot splits test."""
        column = self._categories[index]
        if not self._inputs[column.flat_feature_index].encoder:
            return self._slot(column)
        return self._look_up(index, self._codes[index], max(self._codes[index].values()) + 1)

    def _look_up(self, index: int, table: dict[int, int], other: int) -> int:
        """A new feature, which looks a column's hash up in a table."""
        keys = combined_keys([np.array(list(table))])
        order = np.argsort(keys)
        values = np.append(np.array(list(table.values()))[order], other)[:, None]
        halves, no_conditions = np.array(self._halves(index)), np.zeros(0)
        step = HashLookup(halves, no_conditions, no_conditions, keys[order], values)
        return int(self.steps.add(step)[0])

    def _add_rank_features(self, elements: tuple[CtrElement, ...]) -> list[int]:
        """New features, which hold the rank of each statistic of one combination."""
        parts = defaultdict(list)
        for element in elements:
            parts[element.combination_element].append(element)
        require(parts.keys() <= {_TEXT, _NUMBER, _ONE_HOT}, "a statistic has an unknown part")
        halves = [slot for part in parts[_TEXT] for slot in self._halves(part.cat_feature_index)]
        conditions = [self._above(part.float_feature_index, part.border) for part in parts[_NUMBER]]
        conditions += [
            SplitCondition(self._look_up(part.cat_feature_index, {_signed(part.value): 1}, 0), 0)
            for part in parts[_ONE_HOT]
        ]
        step = HashLookup(
            np.array(halves + [condition.feature for condition in conditions]),
            np.array([condition.cut for condition in conditions]),
            np.array([condition.if_missing for condition in conditions]),
            *rank_table(self._combinations[elements]),
        )
        return list(self.steps.add(step).tolist())


def _signed(value: int) -> int:
    """A 32-bit hash as a signed number."""
    return (value + (1 << 31)) % (1 << 32) - (1 << 31)
