"""The column to predict."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from treec.errors import DataError, OptionError, option
from treec.inputs.labels import LabelMatcher
from treec.ir import Array, Label
from treec.wording import quoted_list

_YES = ("1", "true", "yes", "y", "positive", "sí", "si", "sim", "oui", "ja")


@dataclass(frozen=True)
class TargetColumn:
    """The column to predict, with its classes numbered."""

    name: str
    values: Array  # each row's class number, or its value
    labels: tuple[Label, ...] = ()  # none in a regression
    ordered: bool = False
    positive: int | None = None  # with None, metrics are means over the classes

    @property
    def focus(self) -> int | None:
        """The class that gains and SHAP values describe: the positive one, else the rarest."""
        if self.positive is not None or not self.labels:
            return self.positive
        present, counts = np.unique(self.values, return_counts=True)
        return int(present[counts.argmin()])

    def similar_labels(self) -> list[list[str]]:
        """The sets of classes that differ only in case, full-width letters or a trailing point."""
        spellings: dict[str, list[str]] = {}
        for label in map(str, self.labels):
            plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".。 ")
            spellings.setdefault(plain, []).append(label)
        return [labels for labels in spellings.values() if len(labels) > 1]

    def as_series(self) -> pd.Series:
        """The labels or values, as treec's own learners take them."""
        if not self.labels:
            return pd.Series(self.values, name=self.name)
        labels = pd.Series(pd.Categorical.from_codes(self.values, self.labels, self.ordered))
        return (labels if self.ordered else pd.Series(labels.to_numpy())).rename(self.name)

    def find(self, label: Label) -> int:
        """The number of the class that a user names."""
        if not self.labels:
            remedy = f"see {option('task')}"
            raise OptionError(f"{self.name!r} is a quantity, with no class {label!r}; {remedy}")
        number = int(LabelMatcher(self.labels)(label))
        if number == len(self.labels):
            raise OptionError(
                f"there is no class {label!r}; choose from {quoted_list(self.labels)}"
            )
        return number

    def error_costs(self, given: Mapping[Any, float]) -> dict[tuple[Label, Label], float]:
        """Costs by actual and predicted class. A key is a class, a pair, or "actual:predicted"."""
        costs = {}
        for key, cost in given.items():
            if not 0 <= cost < np.inf:
                raise OptionError(f"the cost of {key!r} is {cost}; give a finite one, 0 or more")
            if isinstance(key, str) and key not in self.labels:
                key = tuple(key.split(":", 1))
            actual, *predicted = map(self.find, key if isinstance(key, tuple) else [key])
            for number in predicted or set(range(len(self.labels))) - {actual}:
                costs[self.labels[actual], self.labels[number]] = cost
        return costs

    def phrase(self, number: int) -> str:
        """A class in running text, where a bare 1 or "yes" would say nothing."""
        return f"{self.name} = {self.labels[number]}"

    def with_positive(self, label: Label | None) -> Self:
        """Set the positive class. Of two, the default is the larger number, a yes, or the rarer."""
        if label is not None:
            return replace(self, positive=self.find(label))
        if len(self.labels) != 2:
            return self
        if not any(isinstance(label, str) for label in self.labels):
            return replace(self, positive=int(np.argmax(self.labels)))
        yes = [number for number, word in enumerate(self.labels) if str(word).lower() in _YES]
        rarer = int((self.values == 1).sum() <= (self.values == 0).sum())
        return replace(self, positive=yes[0] if yes else rarer)


def known_target(column: pd.Series, labels: tuple[Label, ...]) -> TargetColumn:
    """The target of new rows, for a model with these classes, or with none."""
    name = str(column.name)
    if not labels:
        if column.dtype.kind not in "iuf" or not np.isfinite(column).all():
            raise DataError(f"{name!r} must hold finite numbers for a regression; mend its cells")
        return TargetColumn(name, column.to_numpy(np.float64))
    numbers = LabelMatcher(labels).of(column).astype(np.intp)
    if len(unknown := column[numbers == len(labels)].unique()):
        raise DataError(
            f"{name!r} holds {quoted_list(unknown.tolist())}, and the model's classes are "
            f"{quoted_list(labels)}; give the column the model's labels"
        )
    return TargetColumn(name, numbers, labels)
