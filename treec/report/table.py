"""A table made ready to fit: its target, its weights, and each column's type."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from treec.data.missing import MISSING_WORDS
from treec.data.names import find_columns, listing
from treec.errors import DataError, OptionError
from treec.inputs.labels import Codes
from treec.ir import Array, Label
from treec.report.recipe import Roles

MOST_NUMERIC_CLASSES = 10  # a numeric target with more values than this is a quantity
MOST_CLASSES = 1000
_YES = ("1", "true", "yes", "y", "positive", "sí", "si", "sim", "oui", "ja")
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(u?u?id|key|mrn|index|rownames|unnamed)($|[\W_])|(^|[\W_])(no|nr|number|code)\W*$)"
    r"|[a-z](Id|ID)$"
)
_DATE = re.compile(
    r"((19|20)\d\d[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d)([ T]\d\d?:\d\d.*)?"
)


@dataclass(frozen=True)
class Target:
    name: str
    values: Array  # each row's class number, or its value
    labels: tuple[Label, ...] = ()  # none in a regression
    ordered: bool = False
    positive: int | None = None  # with None, figures are means over the classes

    def as_series(self) -> pd.Series:
        if not self.labels:
            return pd.Series(self.values, name=self.name)
        labels = pd.Series(pd.Categorical.from_codes(self.values, self.labels, self.ordered))
        return (labels if self.ordered else pd.Series(labels.to_numpy())).rename(self.name)

    def find(self, label: str) -> int:
        """The number of the class that a user names."""
        if not self.labels:
            raise OptionError(f"{self.name!r} is a quantity, with no class {label!r}; see --task")
        number = int(Codes(self.labels)(label))
        if number == len(self.labels):
            raise OptionError(f"there is no class {label!r}; choose from {listing(self.labels)}")
        return number

    def phrase(self, number: int) -> str:
        """A class in running text, where a bare 1 or "yes" would say nothing."""
        return f"{self.name} = {self.labels[number]}"

    def with_positive(self, label: str | None) -> Self:
        """Unless named, of two classes: the larger number, the word for yes, or the rarer."""
        if label is not None:
            return replace(self, positive=self.find(label))
        if len(self.labels) != 2:
            return self
        if not any(isinstance(label, str) for label in self.labels):
            return replace(self, positive=int(np.argmax(self.labels)))
        yes = [number for number, word in enumerate(self.labels) if str(word).lower() in _YES]
        rarer = int((self.values == 1).sum() <= (self.values == 0).sum())
        return replace(self, positive=yes[0] if yes else rarer)


@dataclass(frozen=True)
class Table:
    inputs: pd.DataFrame  # numbers, Categoricals, and free text as it came
    target: Target
    weights: Array | None = None
    notes: tuple[str, ...] = ()

    @property
    def kinds(self) -> dict[str, str]:
        return {name: kind_of(column) for name, column in self.inputs.items()}

    def take(self, rows: Array) -> "Table":
        return Table(
            self.inputs.iloc[rows].reset_index(drop=True),
            replace(self.target, values=self.target.values[rows]),
            None if self.weights is None else self.weights[rows],
        )


def kind_of(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordinal" if column.dtype.ordered else "nominal"
    return "number" if column.dtype.kind in "iuf" else "text"


def prepare(frame: pd.DataFrame, roles: Roles) -> Table:
    """Nothing here looks at how a column bears on the target, so it may precede the folds."""
    roles = _with_exact_names(roles, list(frame.columns))
    frame, weights, notes = usable_rows(frame, roles.target, roles.weight)
    target = _target(frame[roles.target], roles).with_positive(roles.positive)
    notes += [
        f"{label!r} counts as a class; if it marks a missing value, pass --missing-text {label!r}"
        for label in target.labels
        if str(label).lower() in MISSING_WORDS
    ]
    declared = {*roles.nominal, *roles.ordinal, *roles.text, *roles.keep}
    names = [name for name in frame.columns if name not in (roles.target, roles.weight)]
    inputs = {}
    for name in names:
        if frame[name].isna().all():
            notes.append(f"left out {name!r}: it is empty")
        elif name not in declared and _holds_dates(frame[name]):
            notes.append(f"left out {name!r}: it holds dates; give it as a number, such as days")
        elif name not in declared and (remedy := _identifier_remedy(frame[name], len(names))):
            notes.append(f"left out {name!r}: it looks like an identifier ({remedy})")
        else:
            inputs[name] = _typed(frame[name], roles)
    if not inputs:
        raise DataError("; ".join([f"no column is left to predict {roles.target!r} from", *notes]))
    table = Table(pd.DataFrame(inputs, copy=False), target, weights, tuple(notes))
    if not any(column.nunique(dropna=False) > 1 for _, column in table.inputs.items()):
        raise DataError(f"no column to predict {roles.target!r} from varies; add one that does")
    return table


def usable_rows(
    frame: pd.DataFrame, target: str, weight: str | None
) -> tuple[pd.DataFrame, Array | None, list[str]]:
    """The rows with a target and a weight above zero, their weights, and a note of the others."""
    usable = frame[target].notna()
    if weight is not None:
        if (
            frame[weight].dtype.kind not in "iuf"
            or not frame[weight].dropna().between(0, 1e100).all()
        ):
            raise DataError(f"the weights in {weight!r} must be finite numbers, none below zero")
        usable &= frame[weight] > 0
    wanted = repr(target) + (" and a weight" if weight else "")
    if not usable.any():
        raise DataError(f"no row has {wanted}; check the column, or choose another")
    notes = []
    if not usable.all():
        notes.append(f"left out {(~usable).sum():,} of {len(frame):,} rows: they need {wanted}")
        frame = frame[usable].reset_index(drop=True)
    return frame, None if weight is None else frame[weight].to_numpy(np.float64), notes


def _with_exact_names(roles: Roles, present: list[str]) -> Roles:
    def exact(names: Sequence[str]) -> list[str]:
        return [present[find_columns([name], present)[0]] for name in names]

    roles = replace(
        roles,
        target=exact([roles.target])[0],
        nominal=exact(roles.nominal),
        ordinal=dict(zip(exact(list(roles.ordinal)), roles.ordinal.values(), strict=True)),
        text=exact(roles.text),
        keep=exact(roles.keep),
        weight=roles.weight and exact([roles.weight])[0],
    )
    listed = [*set(roles.nominal), *roles.ordinal, *set(roles.text), roles.weight]
    twice = [name for name in listed if name and listed.count(name) > 1]
    if twice := twice or [roles.target] * (roles.target in (*roles.text, roles.weight)):
        raise OptionError(f"the column {twice[0]!r} is given two roles; keep one")
    return roles


def _target(column: pd.Series, roles: Roles) -> Target:
    name, distinct = str(column.name), column.nunique()
    if distinct < 2:
        raise DataError(
            f"{name!r} is {listing(column[:1].tolist())} in every row, so there is nothing to "
            "learn; choose another target, or add rows"
        )
    numeric = column.dtype.kind in "iuf"
    quantity = numeric and (distinct > MOST_NUMERIC_CLASSES or bool((column % 1 != 0).any()))
    quantity = quantity and name not in (*roles.nominal, *roles.ordinal)
    if roles.task == "regress" or (roles.task is None and quantity):
        if not numeric or not np.isfinite(column).all():
            raise DataError(f"{name!r} must hold finite numbers for a regression; mend its cells")
        return Target(name, column.to_numpy(np.float64))
    if distinct > MOST_CLASSES:
        raise DataError(
            f"{name!r} has {distinct:,} classes, and the limit is {MOST_CLASSES:,}; "
            "choose another target, or merge its rare values"
        )
    classes = _categorical(column, roles).remove_unused_categories()
    labels = tuple(classes.categories.tolist())
    return Target(name, classes.codes.astype(np.intp), labels, classes.ordered)


def _typed(column: pd.Series, roles: Roles) -> Any:
    if column.name in roles.text:
        return column.astype(object)
    if column.dtype.kind in "iuf" and column.name not in (*roles.nominal, *roles.ordinal):
        return column
    cells = _categorical(column, roles)
    if any(isinstance(label, int) and abs(label) > 2**53 for label in cells.categories.tolist()):
        return cells.rename_categories(str)  # a float cannot tell such codes apart
    return cells


def _categorical(column: pd.Series, roles: Roles) -> pd.Categorical:
    name, cells = str(column.name), pd.Categorical(column)
    if cells.categories.dtype.kind == "f" and (cells.categories.to_numpy() % 1 == 0).all():
        cells = cells.rename_categories([int(number) for number in cells.categories])
    if name not in roles.ordinal:
        return cells.as_unordered() if name in roles.nominal else cells
    labels = cells.categories.tolist()
    if not (levels := roles.ordinal[name]):
        if isinstance(labels[0], str) and not isinstance(column.dtype, pd.CategoricalDtype):
            raise OptionError(
                f"{name!r} holds words, whose order is unknown; list {listing(labels)} in "
                f"order, as in --ordinal '{name}=low,middle,high'"
            )
        return cells.as_ordered()
    ranks = np.array([Codes(levels)(label) for label in labels])
    if unlisted := [labels[place] for place in np.flatnonzero(ranks == len(levels))]:
        raise OptionError(f"{name!r} also holds {listing(unlisted)}; list every level in order")
    return cells.reorder_categories([labels[place] for place in ranks.argsort()], ordered=True)


def _holds_dates(column: pd.Series) -> bool:
    """The reader gives dates as text, from every format."""
    if column.dtype.kind in "iufb":
        return False
    texts = {str(cell) for cell in column.dropna().unique()}
    texts = {text for text in texts if text.lower() not in MISSING_WORDS}
    return bool(texts) and all(map(_DATE.fullmatch, texts))


def _identifier_remedy(column: pd.Series, column_count: int) -> str | None:
    """How to use a column that seems to name rows, not describe them; None for any other."""
    known = column.dropna()
    if len(known) < 20 or column.dtype.kind == "b":
        return None
    if column.dtype.kind not in "iuf":
        # Hundreds of labels with two or three rows each let a tree learn the rows by heart.
        is_label = known.nunique() > min(max(15, len(known) / 2), max(100, len(known) / 3))
        return "--keep uses it as it is, and --text as free text" if is_label else None
    if (known % 1 != 0).any() or (distinct := known.nunique()) < 0.8 * len(known):
        return None
    counts_rows = distinct == len(column) == known.max() - known.min() + 1 and column_count > 1
    return "--keep uses it" if counts_rows or _IDENTIFIER.search(str(column.name)) else None
