"""Free text that lists things, as one column for each group of variants."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from treec.data.names import find_columns, unique_name
from treec.errors import DataError, OptionError
from treec.files import PathLike
from treec.fit.preprocessing.free_text import clustering
from treec.fit.preprocessing.free_text.files import read_abbreviations, read_groups, write_groups
from treec.fit.trees.columns import TableLike
from treec.importers.common import ColumnSteps
from treec.ir import Array
from treec.ir.text import IDENTICAL
from treec.reference.text import cell_text, encode_text
from treec.reference.text_groups import ItemSplitter, find_groups, similarity_blocks
from treec.wording import quoted_list


@dataclass(repr=False, eq=False)
class DirtyCategoryEncoder(TransformerMixin, BaseEstimator):
    """Splits each cell into items, groups their spellings, and marks the groups that it names.

    Parameters
    ----------
    threshold : Two spellings are alike if they share this fraction of their runs of three
        characters. Case, accents and punctuation are ignored.
    abbreviations : A mapping from a word to what it stands for, or a file of such pairs.
    separators, conjunctions : The characters and the words that end an item.
    min_frequency : A group gets a column if this many rows name it; a float is a fraction of all.
    max_groups : The most columns that one input column becomes.
    groups : A corrected copy of what `save_groups` wrote, or such a frame. Its groups are used as
        they stand, and a spelling that it lacks joins the group that it is most like.

    Attributes
    ----------
    encoders_ : A `treec.ir.text.TextGroups` for each input column.
    spellings_ : For each input column, the number of rows with each spelling, commonest first.
    groups_ : A frame of each spelling seen or listed: its column, group ("" for none) and rows.
    """

    threshold: float = 0.44
    _: KW_ONLY
    abbreviations: Mapping[str, str] | PathLike | None = None
    separators: str = ",;.+/|&()\n"
    conjunctions: Sequence[str] = ("and", "or", "with", "on")
    min_frequency: float = 0.001
    max_groups: int = 300
    groups: pd.DataFrame | PathLike | None = None

    def fit(self, X: TableLike, y: object = None) -> Self:
        if not 0.001 <= self.threshold <= 1:
            raise OptionError(f"the similarity is {self.threshold}; give a number from 0.001 to 1")
        if self.max_groups < 1:
            raise OptionError(f"the limit on groups is {self.max_groups}; give at least 1")
        columns = self._texts(X, reset=True)
        abbreviations = read_abbreviations(self.abbreviations)
        given = read_groups(self.groups, self._names())
        threshold, least = round(self.threshold * IDENTICAL), self.min_frequency
        least = math.ceil(least * len(columns[0]) if isinstance(least, float) else least)
        encoders, spellings = [], []
        for name, texts in zip(self._names(), columns, strict=True):
            pairs = given.get(name, [])
            vocabulary = clustering.read_vocabulary(
                texts, self.separators, self.conjunctions, abbreviations, [s for s, _ in pairs]
            )
            if pairs:
                encoder = clustering.given_groups(vocabulary, threshold, pairs)
            elif vocabulary.rows:
                encoder = clustering.learn_groups(vocabulary, threshold, least, self.max_groups)
            else:
                raise DataError(f"the text column {name!r} holds no words; leave it out")
            encoders.append(encoder)
            spellings.append(vocabulary.rows)
        self.encoders_, self.spellings_ = encoders, spellings
        return self

    def transform(self, X: TableLike) -> Array:
        check_is_fitted(self)
        columns = zip(self.encoders_, self._texts(X, reset=False), strict=True)
        parts = [encode_text(encoder, texts) for encoder, texts in columns]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        check_is_fitted(self)
        columns = zip(_check_feature_names_in(self, input_features), self.encoders_, strict=True)
        names: dict[str, None] = {}
        for column, encoder in columns:
            for group in encoder.names:
                names[unique_name(f"{column} {group}", names)] = None
        return np.array(list(names), object)

    def column_steps(self) -> list[ColumnSteps]:
        """How the importer, and so the C, reads each column."""
        return [ColumnSteps(index, encoder=encoder) for index, encoder in enumerate(self.encoders_)]

    @property
    def groups_(self) -> pd.DataFrame:
        check_is_fitted(self)
        lines = []
        fitted = zip(self._names(), self.encoders_, self.spellings_, strict=True)
        for column, encoder, rows in fitted:
            spellings = list(dict.fromkeys([*encoder.spellings, *rows]))
            names = [*encoder.names, ""]
            found = zip(find_groups(encoder, spellings), spellings, strict=True)
            for group, spelling in sorted(found, key=lambda pair: pair[0] % len(names)):
                lines.append((column, names[group], spelling, rows.get(spelling, 0)))
        return pd.DataFrame(lines, columns=["column", "group", "spelling", "rows"])

    def save_groups(self, path: PathLike) -> None:
        """Write `groups_` as CSV, to be corrected and passed back as `groups`."""
        write_groups(self.groups_, path)

    def similarities(self, count: int = 25, column: str | None = None) -> pd.DataFrame:
        """The similarity of each pair among a column's commonest spellings, group by group."""
        index = self._column_index(column)
        common = list(self.spellings_[index])[:count]
        groups = find_groups(self.encoders_[index], common)
        common = [common[i] for i in np.argsort(groups, kind="stable")]
        table = np.vstack([np.zeros((0, len(common))), *similarity_blocks(common, common)])
        return pd.DataFrame(table / IDENTICAL, common, common)

    def neighbours(
        self, texts: Sequence[str] | str | None = None, count: int = 4, column: str | None = None
    ) -> pd.DataFrame:
        """The known spellings most like each item of `texts`, or like each known spelling."""
        index = self._column_index(column)
        encoder, known = self.encoders_[index], list(self.spellings_[index])
        items = known
        if texts is not None:
            splitter = ItemSplitter(encoder.folds, encoder.expansions)
            cells = [texts] if isinstance(texts, str) else texts
            items = list(dict.fromkeys(item for cell in cells for item in splitter.items(cell)))
        lines = []
        scores = (row for block in similarity_blocks(items, known) for row in block)
        for item, row in zip(items, scores, strict=True):
            related = np.flatnonzero(row)
            closest = related[np.argsort(-row[related], kind="stable")[: count + 1]]
            near = [(item, known[i], row[i] / IDENTICAL) for i in closest if known[i] != item]
            lines += near[:count]
        return pd.DataFrame(lines, columns=["spelling", "neighbour", "similarity"])

    def heat_map(self, count: int = 25, column: str | None = None) -> Any:
        """`similarities` as a matplotlib figure."""
        from treec.explain.pictures.heat_map import heat_map

        return heat_map(self.similarities(count, column))

    def _names(self) -> list[str]:
        return list(_check_feature_names_in(self, None))

    def _column_index(self, column: str | None) -> int:
        check_is_fitted(self)
        if column is None and len(self.encoders_) > 1:
            raise OptionError(f"say which column: {quoted_list(self._names())}")
        return 0 if column is None else find_columns([column], self._names())[0]

    def _texts(self, X: TableLike, reset: bool) -> list[list[str]]:
        cells = np.asarray(X, object)
        if cells.ndim != 2 or not cells.shape[1] or (reset and not len(cells)):
            raise DataError(
                f"the text has shape {cells.shape}; give a table with rows, as in frame[['notes']]"
            )
        table = X if isinstance(X, pd.DataFrame) else cells
        validate_data(self, table, skip_check_array=True, reset=reset)
        return [[cell_text(cell) for cell in column] for column in cells.T]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags
