"""What is timed. A cell is one model, one batch size and one form of input."""

from typing import NamedTuple

LARGE, HUGE = 32_768, 5_000_000
FORMS = {
    "array": "",  # row-major, of the type that the model's library compares in
    "float32": "float32",
    "float64": "float64",
    "columns": "column-major",
    "frame": "pandas with text",
    "categories": "pandas with `category` columns",
    "polars": "Polars with text",
    "arrow": "Arrow with text",
    "record": "records with text",
    "csv": "CSV to CSV, whole process",
    "one": "predict_one",
    "c": "from C",
}
TABLE_FORMS = ("frame", "categories", "polars", "arrow", "record")  # these hold labels


class Cell(NamedTuple):
    model: str
    rows: int = LARGE
    form: str = "array"

    @property
    def name(self) -> str:
        return f"{self.model}/{self.rows}/{self.form}"


_HEADLINE = ("lightgbm", "xgboost")
_OTHERS = ("shallow", "leafy", "letter", "adult", "airline", "nyc_taxi", "mtpl2", "wide", "pixels")
QUICK = [Cell(model, rows) for model in _HEADLINE for rows in (LARGE, 1)]
CELLS = [
    *(Cell(model) for model in (*_HEADLINE, *_OTHERS, "catboost", "tree", "forest", "deep")),
    Cell("pipeline", form="frame"),
    *(Cell(model, rows) for model in _HEADLINE for rows in (1, 8, 64, 1000, HUGE)),
    Cell("lightgbm", 1, "one"),
    *(Cell(model, 1, "c") for model in (*_HEADLINE, "leafy")),
    *(Cell(model, 1) for model in ("tree", "forest", "wide")),
    Cell("lightgbm", form="float32"),
    Cell("xgboost", form="float64"),
    *(Cell(model, form="columns") for model in (*_HEADLINE, "catboost")),
    *(Cell("adult", form=form) for form in ("frame", "polars", "arrow")),
    *(Cell("adult", 1, form) for form in ("array", "record", "frame")),
    Cell("adult", 1000, "record"),
    *(Cell("statistics", form=form) for form in ("frame", "categories")),
    Cell("statistics", 1, "record"),
    Cell("lightgbm", 1_000_000, "csv"),
]
