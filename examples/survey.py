"""A made-up survey of 2,000 customers, as an SPSS file with labels and user-missing codes.

python examples/survey.py survey.sav
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from treec.errors import import_optional

TITLES = {
    "id": "Respondent number",
    "Q1": "Age in years",
    "Q2": "Type of contract",
    "Q3": "Region",
    "Q17a": "Satisfaction with support",
    "Q20": "Renewed the contract",
}
VALUE_LABELS = {
    "Q1": {999: "Refused"},
    "Q2": {1: "Monthly", 2: "One year", 3: "Two years"},
    "Q3": {1: "North", 2: "South", 3: "East", 4: "West"},
    "Q17a": {1: "Low", 2: "Medium", 3: "High", 9: "Don't know"},
    "Q20": {1: "Yes", 2: "No"},
}
MEASURES = dict.fromkeys(TITLES, "nominal") | {"id": "scale", "Q1": "scale", "Q17a": "ordinal"}
USER_MISSING = {"Q1": [999], "Q17a": [9]}


def answers(count: int = 2000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    age, contract = rng.integers(18, 80, count), rng.integers(1, 4, count)
    region, satisfaction = rng.integers(1, 5, count), rng.integers(1, 4, count)
    log_odds = 1.5 * (satisfaction - 2) + 1.6 * (contract > 1) + 1.2 * (age > 45) - 1.3
    renewed = rng.random(count) < 1 / (1 + np.exp(-log_odds))
    age[rng.random(count) < 0.02] = 999
    satisfaction[rng.random(count) < 0.05] = 9
    columns = [np.arange(count) + 1, age, contract, region, satisfaction, np.where(renewed, 1, 2)]
    return pd.DataFrame(dict(zip(TITLES, columns, strict=True)))


def write(path: Path) -> None:
    import_optional("pyreadstat", "spss", "the sample survey").write_sav(
        answers(),
        path,
        column_labels=TITLES,
        variable_value_labels=VALUE_LABELS,
        variable_measure=MEASURES,
        missing_ranges=USER_MISSING,
        variable_format=dict.fromkeys(TITLES, "F4.0"),
        row_compress=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the sample survey as an SPSS file.")
    parser.add_argument("path", type=Path)
    write(parser.parse_args().path)
