"""Tables as users have them, and a model of any library fitted on each, drawn from a seed."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from tests.support import SHARED, dataset
from tests.support import random_models as models

NAMES = [" BMI ", "my col", "score", "prediction", "größe", "a.b", "Age", "x1", "7", "select", "%"]
WORDS = ["red", "Red", "two words", "NA", "None", "é", "o'clock", "a,b", "*/", "1st", "≥65", "+ve"]
REAL_TABLES = ("adult", "california_housing", "letter", "satellite", "wbcd")
_FITS = 20  # tries at a table and a model that its library can fit


class Case(NamedTuple):
    kind: str
    source: object
    form: str  # what it was fitted on: "pandas", "polars" or "array"
    table: pd.DataFrame  # held-out rows, and some of those that it was fitted on


def in_form(frame, form):
    if form == "polars":
        import polars as pl

        return pl.from_pandas(frame)
    return frame.to_numpy() if form == "array" else frame


def draw_case(seed):
    kind = list(SOURCES)[seed % len(SOURCES)]
    for attempt in range(_FITS):
        dice = models.Dice([seed, attempt])
        dice.rows = 240
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return _fit(dice, kind)
        except Exception as error:  # the library does not take this table
            refusal = error
    raise refusal


def _fit(dice, kind):
    make, label_types, has_gaps = SOURCES[kind]
    frame, labels = (_real if dice.chance(0.3) else _random)(dice, label_types, has_gaps)
    if kind == "catboost":
        frame = frame.apply(lambda c: _filled(c) if c.name in labels else c)
    codes = frame.apply(lambda c: c.astype("category") if c.name in labels else c.astype(float))
    y = dice.target(codes, codes=True, positive=True)
    form = dice.pick("pandas", "pandas", "pandas", "polars", "pandas" if labels else "array")
    if form == "polars" and kind in ("lightgbm", "catboost") and labels:
        form = "pandas"  # these two libraries can crash on Polars's labels
    if form == "pandas" and "column" not in kind and dice.chance(0.1):
        numbers = dict(zip(frame, dice.rng.permutation(frame.shape[1]).tolist(), strict=True))
        frame, labels = frame.rename(columns=numbers), [numbers[name] for name in labels]
    source = make(dice, frame, labels).fit(in_form(frame[:160], form), y[:160])
    table = frame[120:].reset_index(drop=True)
    return Case(kind, source, form, _spoiled(dice, table, labels) if dice.chance(0.3) else table)


def _real(dice, label_types, has_gaps):
    name = dice.pick(*REAL_TABLES)
    if not (SHARED / "data").exists():
        return _random(dice, label_types, has_gaps)
    frame = dataset(name)[0].sample(dice.rows, random_state=dice.between(0, 99), ignore_index=True)
    frame = frame.iloc[:, :14]
    texts = list(frame.select_dtypes(exclude="number"))
    if not label_types:
        frame, texts = frame.drop(columns=texts), []
    frame = frame if has_gaps else frame.ffill().bfill()
    singles = frame.select_dtypes("number").columns[: dice.pick(0, 0, 3, 99)]
    frame = frame.astype(dict.fromkeys(singles, "float32"))
    for column in texts:
        frame[column] = _typed(frame[column], dice.pick(*label_types))
    return frame, texts


def _random(dice, label_types, has_gaps):
    names = dice.rng.permutation(NAMES).tolist()
    is_single = dice.pick(0, 0, 0, 0.5, 1)
    columns = {}
    for _ in range(dice.between(2, 5)):
        columns[names.pop()] = _gaps(dice, _numbers(dice, dice.chance(is_single)), has_gaps)
    labels = [names.pop() for _ in range(dice.between(1, 3) if label_types else 0)]
    for name in labels:
        cells = _gaps(dice, _labels(dice), has_gaps)
        columns[name] = _typed(cells, dice.pick(*label_types))
    return pd.DataFrame(columns).iloc[:, dice.rng.permutation(len(columns))], labels


def _numbers(dice, is_single):
    rng, rows = dice.rng, dice.rows
    fractions = dice.pick(
        rng.normal(50, 20, rows).round(dice.between(0, 4)),
        rng.integers(0, 30, rows) / 10,
        rng.integers(0, 16, rows).astype(float),
        rng.lognormal(0, 2, rows).round(2),
        rng.normal(size=rows),
    )
    if is_single:
        return pd.Series(fractions, dtype="float32")
    whole = pd.Series(rng.integers(-3, 12, rows), dtype=dice.pick("int64", "int16", "Int64"))
    others = (
        whole,
        whole,
        pd.Series(rng.random(rows) < 0.4),
        pd.Series(fractions, dtype="Float64"),
    )
    return pd.Series(fractions) if dice.chance(0.6) else dice.pick(*others)


def _labels(dice):
    pool = dice.pick(
        *(WORDS, WORDS[:3], WORDS[5:], [f"w{n}" for n in range(30)], ["01", "1", "2", "10"]),
        *([3, 40, -7, 1000], [0, 1, 2], [False, True], [0.5, 2.0, 7.25]),
        list(pd.date_range("2024-01-01", periods=4)),
    )
    return pd.Series([dice.pick(*pool) for _ in range(dice.rows)])


def _gaps(dice, cells, has_gaps):
    share = dice.pick(0, 0, 0.1, 0.3) if has_gaps and cells.dtype != bool else 0
    return cells.mask(dice.rng.random(len(cells)) < share)


def _typed(cells, label_type):
    is_text = pd.api.types.infer_dtype(cells) == "string"
    if label_type in ("category", "ordered"):
        return pd.Series(pd.Categorical(cells, ordered=label_type == "ordered"))
    if not is_text:
        return cells
    if label_type == "None":
        return cells.astype(object).where(cells.notna(), None)
    return cells.astype(label_type)


def _filled(cells):
    filled = cells.astype(object).fillna("absent")
    return filled.astype("category") if cells.dtype == "category" else filled


def _spoiled(dice, table, labels):
    """With a label, or a gap, that training may not have had."""
    name = dice.pick(*labels, *labels, *table.select_dtypes("floating"), *table.columns[:1])
    cells = table[name]
    is_text = pd.api.types.infer_dtype(cells.astype(object)) == "string"
    if is_text and dice.chance(0.7):
        cells = cells.cat.add_categories("new") if cells.dtype == "category" else cells
        table[name] = cells.mask(table.index % 17 == 3, "new")
    elif cells.dtype != bool and not (cells.dtype == object and cells.isna().any()):
        table[name] = cells.mask(table.index % 17 == 3)
    return table


def _scaler(dice):
    return dice.pick(preprocessing.StandardScaler(), models.draw_scaler(dice))


def _number_pipeline(dice, frame, labels):
    steps = [models.draw_imputer(dice)] if dice.chance(0.7) else []
    final = dice.pick(models.draw_final, models.draw_histogram_boosting)(dice)
    return make_pipeline(*steps, _scaler(dice), final)


def _column_pipeline(dice, frame, labels):
    numbers = [name for name in frame if name not in labels]
    split = dice.between(1, len(numbers))
    fillers = [SimpleImputer(strategy=dice.pick("most_frequent", "constant"))]
    parts = [
        (
            f"labels {place}",
            make_pipeline(*fillers[: dice.pick(0, 1)], models.draw_encoder(dice)),
            [name],
        )
        for place, name in enumerate(labels)
    ]
    for place, group in enumerate([numbers[:split], numbers[split:]][: dice.between(1, 2)]):
        steps = [models.draw_imputer(dice)] if dice.chance() else []
        parts.append((f"numbers {place}", make_pipeline(*steps, _scaler(dice)), group))
    router = ColumnTransformer(
        parts, remainder=dice.pick("drop", "passthrough"), sparse_threshold=0
    )
    after = [preprocessing.MaxAbsScaler()] if dice.chance(0.2) else []
    return make_pipeline(router, *after, models.draw_final(dice))


def _other_ensemble(dice, frame, labels):
    adaboost = dice.by_task(ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
    bagging = dice.by_task(ensemble.BaggingClassifier, ensemble.BaggingRegressor)
    settings = {"n_estimators": 4, "random_state": 0}
    return dice.pick(models.draw_gradient_boosting(dice), adaboost(**settings), bagging(**settings))


def _xgboost(dice, frame, labels):
    return models.draw_xgboost(dice, enable_categorical=True, missing=dice.pick(np.nan, -3.0))


def _catboost(dice, frame, labels):
    return models.draw_catboost(dice, [list(frame).index(name) for name in labels])


_CATEGORY = ("category", "ordered")
_ANY = ("category", "str", "object", "None", "string")

# Each with its maker, the types of its label columns, and whether it is fitted on gaps.
SOURCES = {
    "forest": (lambda dice, *_: dice.pick(models.draw_tree, models.draw_forest)(dice), (), True),
    "other ensemble": (_other_ensemble, (), False),
    "histogram boosting": (lambda dice, *_: models.draw_histogram_boosting(dice), _CATEGORY, True),
    "xgboost": (_xgboost, _CATEGORY, True),
    "lightgbm": (lambda dice, *_: models.draw_lightgbm(dice), _CATEGORY, True),
    "catboost": (_catboost, _ANY, True),
    "number pipeline": (_number_pipeline, (), True),
    "column pipeline": (_column_pipeline, _ANY, True),
    "column pipeline without gaps": (_column_pipeline, _ANY, False),
    "column pipeline of text": (_column_pipeline, ("str", "None"), True),
    "treec": (lambda dice, *_: models.draw_learner(dice), _ANY, True),
}
