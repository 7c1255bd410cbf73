"""The habits of a model's source library that matter after it is imported.

Importers state them here, so that no later stage has to know a library by its name.
"""

from typing import Literal

from treec.ir.arrays import Record

CategoryNumbers = Literal[
    "neither",  # a numeric array holds codes, and any other table must hold labels
    "codes",  # the source sees only codes, so any table may hold them in place of labels
    "labels",  # even an array of integers holds labels; only an array of floats holds codes
]

CutPosition = Literal[
    "unknown",
    "midway",  # between two training values, or at the lower of them
    "at_value",  # just below a training value, and perhaps once beyond all of them
    "random",  # anywhere in the range of the training values
]


class Conventions(Record, frozen=True, kw_only=True):
    """How the source reads a table and where it cuts. The defaults describe treec's learners."""

    category_numbers: CategoryNumbers = "neither"  # what numbers in a category column stand for
    dates_as_numbers: bool = False  # whether a date or duration is read as its count of units
    cut_position: CutPosition = "midway"
    records_ranges: bool = True  # whether `Input.seen` and `Input.whole` describe the training data

    @property
    def takes_codes(self) -> bool:
        return self.category_numbers == "codes"

    @property
    def cuts_at_values(self) -> bool:
        return self.cut_position == "at_value"


SCIKIT_LEARN = Conventions(dates_as_numbers=True, records_ranges=False)
XGBOOST = Conventions(category_numbers="codes", cut_position="at_value", records_ranges=False)
LIGHTGBM = Conventions(category_numbers="codes", records_ranges=False)
CATBOOST = Conventions(category_numbers="labels", records_ranges=False)
# PMML and ONNX files come from any learner.
EXCHANGE_FORMAT = Conventions(cut_position="unknown", records_ranges=False)
