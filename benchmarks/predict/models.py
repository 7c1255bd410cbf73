"""The models that are timed. Each is fitted once, into a folder that any environment can read."""

import gzip
import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SHARED = Path(__file__).parents[3] / "shared"
ROWS = 32_768
_TRAINING_ROWS = 130_000


class Recipe(NamedTuple):
    title: str
    library: str
    make: Callable[[], tuple[Any, Any]]  # the model or the text of its file, and rows to score


def _table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    path = next((SHARED / "data").glob(f"{name}.csv*"))
    table = pd.read_csv(path, keep_default_na=False, na_values=[""]).sample(frac=1, random_state=0)
    return table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]


def _fit(model: Any, name: str = "flights", rows: int = _TRAINING_ROWS) -> tuple[Any, Any]:
    X, y = _table(name)
    return model.fit(X.to_numpy(np.float32)[:rows], y[:rows]), X.to_numpy(np.float64)[-ROWS:]


def _lightgbm(trees: int, leaves: int) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_estimators=trees, num_leaves=leaves, verbose=-1, random_state=0)


def _xgboost(trees: int, depth: int, **settings: Any) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=trees, max_depth=depth, random_state=0, **settings)


def _catboost() -> tuple[Any, Any]:
    from catboost import CatBoostClassifier

    return _fit(CatBoostClassifier(500, verbose=0, allow_writing_files=False), rows=40_000)


def _statistics() -> tuple[Any, Any]:
    from catboost import CatBoostClassifier

    X, y = _table("adult")
    texts = list(X.select_dtypes(exclude="number"))
    X = X.fillna(dict.fromkeys(texts, "unknown"))
    model = CatBoostClassifier(500, cat_features=texts, verbose=0, allow_writing_files=False)
    return model.fit(X[:8000], y[:8000]), X[-ROWS:]


def _tree() -> tuple[Any, Any]:
    from sklearn.tree import DecisionTreeClassifier

    return _fit(DecisionTreeClassifier(max_depth=8, random_state=0))


def _forest(trees: int, leaves: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(trees, max_leaf_nodes=leaves, random_state=0)


def _adult() -> tuple[Any, Any]:
    X, y = _table("adult")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return _lightgbm(300, 31).fit(X, y), X[-ROWS:]


def _wide() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 1000)).astype(np.float32)
    y = X @ (rng.normal(size=1000) / np.arange(1, 1001) ** 0.5) > 0
    return _xgboost(300, 6, max_bin=64, colsample_bytree=0.1).fit(X[:8000], y[:8000]), X


def _pixels() -> tuple[Any, Any]:
    """Like small pictures: whole numbers up to 255, most of them zero."""
    rng = np.random.default_rng(1)
    X = rng.integers(1, 256, (ROWS, 784)) * (rng.random((ROWS, 784)) < 0.3)
    score = X @ (rng.normal(size=784) / np.arange(1, 785) ** 0.3)
    model = _lightgbm(200, 31).set_params(colsample_bytree=0.1)
    return model.fit(X[:8000], score[:8000] > np.median(score)), X.astype(np.float32)


def _pipeline() -> tuple[Any, Any]:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    X, y = _table("adult")
    numbers, texts = list(X.select_dtypes("number")), list(X.select_dtypes(exclude="number"))
    X = X.astype(dict.fromkeys(numbers, np.float32)).fillna(dict.fromkeys(texts, "unknown"))
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts),
    )
    return make_pipeline(prepare, _forest(50, 200)).fit(X[:16_000], y[:16_000]), X[-ROWS:]


def _published(name: str) -> tuple[Any, Any]:
    """These come without their data, so rows are drawn evenly among the trees' own thresholds."""
    from lightgbm import Booster

    path = next((SHARED / "models" / "lightgbm" / name).glob("model.txt*"))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        text = file.read()
    booster, rng = Booster(model_str=text), np.random.default_rng(0)
    splits = booster.trees_to_dataframe().dropna(subset="split_feature")
    X = np.zeros((ROWS, booster.num_feature()))
    for feature, own in splits.groupby("split_feature"):
        if (own.decision_type == "==").any():
            codes = {int(code) for codes in own.threshold for code in str(codes).split("||")}
            values = rng.choice(sorted(codes), ROWS)
        else:
            cuts = np.unique(own.threshold.astype(float))
            edges = [cuts[0] - 1, *cuts, cuts[-1] + 1]
            values = np.interp(rng.uniform(0, len(edges) - 1, ROWS), range(len(edges)), edges)
        X[:, booster.feature_name().index(feature)] = values
    return text, X


RECIPES = {
    "lightgbm": Recipe("LightGBM, 300 x 31 leaves", "lightgbm", lambda: _fit(_lightgbm(300, 31))),
    "xgboost": Recipe("XGBoost, 300 x depth 6", "xgboost", lambda: _fit(_xgboost(300, 6))),
    "shallow": Recipe("XGBoost, 66 x depth 2", "xgboost", lambda: _fit(_xgboost(66, 2))),
    "leafy": Recipe("LightGBM, 100 x 255 leaves", "lightgbm", lambda: _fit(_lightgbm(100, 255))),
    "letter": Recipe(
        "LightGBM, letter: 26 classes x 32", "lightgbm", lambda: _fit(_lightgbm(32, 31), "letter")
    ),
    "adult": Recipe("LightGBM, adult: categories, missing", "lightgbm", _adult),
    "airline": Recipe("LightGBM, airline: categories", "lightgbm", lambda: _published("airline")),
    "nyc_taxi": Recipe("LightGBM, nyc_taxi", "lightgbm", lambda: _published("nyc_taxi")),
    "mtpl2": Recipe("LightGBM, mtpl2: 1,000 trees", "lightgbm", lambda: _published("mtpl2")),
    "wide": Recipe("XGBoost, 1,000 features", "xgboost", _wide),
    "pixels": Recipe("LightGBM, 784 features", "lightgbm", _pixels),
    "catboost": Recipe("CatBoost, 500 x depth 6", "catboost", _catboost),
    "statistics": Recipe("CatBoost, adult: target statistics", "catboost", _statistics),
    "tree": Recipe("One tree of depth 8", "sklearn", _tree),
    "pipeline": Recipe("Pipeline with a forest, adult", "sklearn", _pipeline),
    "forest": Recipe("Forest, 50 x 2,000 leaves", "sklearn", lambda: _fit(_forest(50, 2000))),
    "deep": Recipe("Forest, 20 x 16,000 leaves", "sklearn", lambda: _fit(_forest(20, 16_000))),
}


def prepare(name: str, work: Path) -> Path:
    """The folder of a model's file, its rows and `about.json`, which is written last."""
    folder, recipe = work / "models" / name, RECIPES[name]
    if not (folder / "about.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        model, X = recipe.make()
        if isinstance(X, pd.DataFrame):
            X.to_csv(folder / "frame.csv", index=False)
            X = X.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c)
        if name not in ("pipeline", "statistics"):  # these two take only text
            np.save(folder / "rows.npy", np.ascontiguousarray(np.asarray(X)))
        about = {"library": recipe.library, "file": _save(model, recipe.library, folder).name}
        (folder / "about.json").write_text(json.dumps(about))
    return folder


def _save(model: Any, library: str, folder: Path) -> Path:
    suffix = {"lightgbm": "txt", "xgboost": "json", "catboost": "cbm", "sklearn": "pkl"}[library]
    path = folder / f"model.{suffix}"
    if library == "lightgbm":
        path.write_text(model if isinstance(model, str) else model.booster_.model_to_string())
    elif library == "sklearn":
        path.write_bytes(pickle.dumps(model))
    else:
        model.save_model(path)
    return path


def prepare_ydf_data(work: Path) -> None:
    """The training rows of the flights models, for YDF, which runs only its own models."""
    if not (path := work / "models" / "flights.npz").exists():
        X, y = _table("flights")
        np.savez(path, X=X.to_numpy(np.float32)[:_TRAINING_ROWS], y=y[:_TRAINING_ROWS])
