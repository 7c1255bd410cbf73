"""The benchmark's tables, each split once into training and test rows."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

CPU = "cortex-m0"
DATA = Path(__file__).parents[3] / "shared/data"
# Each table's file, and the narrowest input type that holds it.
TABLES = {
    "satellite": ("satellite.csv", "uint8"),
    "letter": ("letter.csv", "uint8"),
    "adult": ("adult.csv.gz", "float"),
    "shuttle": ("shuttle.csv.gz", "int16"),
    "california_housing": ("california_housing.csv.gz", "float"),
}


@dataclass(frozen=True)
class Rows:
    """Some of a table's rows."""

    frame: pd.DataFrame
    numbers: np.ndarray  # the same cells, with a code for each label
    target: np.ndarray  # class numbers, or quantities

    @property
    def classifies(self) -> bool:
        return self.target.dtype.kind == "i"

    def split(self, held_out: float) -> list["Rows"]:
        parts = train_test_split(
            np.arange(len(self.target)),
            test_size=held_out,
            random_state=0,
            stratify=self.target if self.classifies else None,
        )
        return [
            replace(self, frame=self.frame.iloc[p], numbers=self.numbers[p], target=self.target[p])
            for p in parts
        ]

    def score(self, predictions: np.ndarray) -> float:
        """The accuracy, or else minus the RMSE, so that more is better."""
        if self.classifies:
            return float(np.mean(predictions == self.target))
        return -float(np.sqrt(np.mean((predictions - self.target) ** 2)))


@dataclass(frozen=True)
class Case:
    name: str
    input_type: str
    train: Rows
    test: Rows


def load_case(name: str) -> Case:
    """One of `TABLES`, or the path of any CSV file whose last column is the target."""
    file, input_type = TABLES.get(name, (Path(name).absolute(), "float"))
    table = pd.read_csv(DATA / file, keep_default_na=False, na_values=[""])
    frame, target = table.iloc[:, :-1], table.iloc[:, -1]
    is_quantity = target.dtype.kind in "if" and target.nunique() > 30
    values = target.to_numpy(float) if is_quantity else pd.factorize(target, sort=True)[0]
    numbers = frame.apply(_as_numbers).to_numpy(np.float32)
    return Case(name, input_type, *Rows(frame, numbers, values).split(0.25))


def _as_numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "if":
        return column
    return column.astype("category").cat.codes.where(column.notna())
