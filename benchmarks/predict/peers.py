"""How each predictor is built and called: on one thread, by its quickest public call.

This runs in the peers' own environments. Each opener keeps what is slow to build in the model's
folder, and its `predict` gives probabilities, or values for a regressor.
"""

import ctypes
import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Opened(NamedTuple):
    predict: Callable[[Any], Any]
    version: str
    c_function: Any = None  # that scores one row, for timer.c
    predict_one: Callable[[Any], Any] | None = None  # if it has a call for one flat row
    takes_labels: bool = False  # as text; if not, a LightGBM model needs pandas categories


class SavedModel:
    def __init__(self, folder: Path) -> None:
        about = json.loads((folder / "about.json").read_text())
        self.folder, self.library, self.file = folder, about["library"], folder / about["file"]

    def load(self) -> Any:
        if self.library == "lightgbm":
            import lightgbm

            return lightgbm.Booster(model_file=self.file)
        if self.library == "xgboost":
            import xgboost

            return xgboost.Booster({"nthread": 1}, model_file=self.file)
        if self.library == "catboost":
            import catboost

            return catboost.CatBoostClassifier().load_model(str(self.file))
        return pickle.loads(self.file.read_bytes())

    def as_treelite(self) -> Any:
        import treelite

        if self.library == "sklearn":
            return treelite.sklearn.import_model(_as_forest(self.load()))
        return getattr(treelite.frontend, f"load_{self.library}_model")(self.file)


def _as_forest(model: Any) -> Any:
    """treelite takes a single tree only as a forest of one."""
    from sklearn.ensemble import RandomForestClassifier

    if not hasattr(model, "tree_"):
        return model
    forest = RandomForestClassifier(1).fit(np.eye(2, model.n_features_in_), [0, 1])
    forest.estimators_ = [model]
    return forest


def open_treec(saved: SavedModel, instructions: str | None = None, threads: int = 1) -> Opened:
    import treec
    from treec.runtime.predictor import Predictor

    model = treec.load(saved.file, trust_pickle=True).to_ir()
    fast = Predictor(model, threads=threads, instructions=instructions)
    library = fast.library(np.dtype(model.value_type))
    predict = fast.predict_proba if model.is_classifier else fast.predict
    c_function = ctypes.CDLL(str(library.path)).treec_host_each
    return Opened(predict, treec.__version__, c_function, fast.predict_one, takes_labels=True)


def open_own(saved: SavedModel) -> Opened:
    model, version = saved.load(), __import__(saved.library).__version__
    calls = {
        "lightgbm": lambda X: model.predict(X, num_threads=1),
        "xgboost": lambda X: model.inplace_predict(X),
        "catboost": lambda X: model.predict_proba(X, thread_count=1),
        "sklearn": lambda X: model.predict_proba(X),
    }
    return Opened(calls[saved.library], f"{saved.library} {version}")


def open_lignum(saved: SavedModel) -> Opened:
    """It compiles LightGBM and XGBoost, and then chooses by batch size whether to use that code."""
    from importlib.metadata import version

    import lignum

    model, path = lignum.load(str(saved.file)), saved.folder / "lignum.so"
    if saved.library != "catboost":
        model.load_compiled(str(path)) if path.exists() else model.compile(library=str(path))
        model.autotune(np.load(saved.folder / "rows.npy")[:4096], n_jobs=1, budget=0.5)
    return Opened(lambda X: model.predict(X, n_jobs=1), version("pylignum"))


def open_lleaves(saved: SavedModel) -> Opened:
    from importlib.metadata import version

    import lleaves

    model = lleaves.Model(model_file=str(saved.file))
    model.compile(cache=str(saved.folder / "lleaves.o"))
    return Opened(lambda X: model.predict(X, n_jobs=1), version("lleaves"), model._c_entry_func)


def open_onedal(saved: SavedModel) -> Opened:
    from importlib.metadata import version

    import daal4py

    daal4py.daalinit(1)
    source = saved.as_treelite() if saved.library == "sklearn" else saved.load()
    model = daal4py.mb.convert_model(source)
    return Opened(model.predict if model._is_regression else model.predict_proba, version("daal"))


def open_tl2cgen(saved: SavedModel) -> Opened:
    import tl2cgen

    path = saved.folder / "tl2cgen.so"
    if not path.exists():
        tl2cgen.export_lib(saved.as_treelite(), "gcc", path, params={"parallel_comp": 16})
    model = tl2cgen.Predictor(path, nthread=1)
    return Opened(
        lambda X: model.predict(tl2cgen.DMatrix(np.ascontiguousarray(X, model.threshold_type))),
        tl2cgen.__version__,
        ctypes.CDLL(str(path)).predict,
    )


def open_onnxruntime(saved: SavedModel) -> Opened:
    import onnxruntime

    path = saved.folder / "model.onnx"
    if not path.exists():
        path.write_bytes(to_onnx(saved).SerializeToString())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    inputs, wanted = [entry.name for entry in session.get_inputs()], session.get_outputs()[-1].name

    def predict(X: Any) -> Any:
        if len(inputs) == 1:
            return session.run([wanted], {inputs[0]: X.astype(np.float32, copy=False)})[0]
        columns = (np.asarray(column)[:, None] for _, column in X.items())
        return session.run([wanted], dict(zip(inputs, columns, strict=True)))[0]

    return Opened(predict, onnxruntime.__version__)


def to_onnx(saved: SavedModel) -> Any:
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    model = saved.load()
    if not (saved.folder / "rows.npy").exists():
        return skl2onnx.to_onnx(model, read_frame(saved)[:1], options={"zipmap": False})
    rows = np.load(saved.folder / "rows.npy")[:1].astype(np.float32)
    types = [("x", FloatTensorType([None, rows.shape[1]]))]
    if saved.library == "lightgbm":
        return onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False)
    if saved.library == "xgboost":
        return onnxmltools.convert_xgboost(model, initial_types=types)
    return skl2onnx.to_onnx(model, rows, options={"zipmap": False})


def open_ydf(saved: SavedModel) -> Opened:
    """YDF imports no other library's boosted trees, so it fits its own of the same shape."""
    import ydf

    path = saved.folder / "ydf"
    if not path.exists():
        best_first = {"growing_strategy": "BEST_FIRST_GLOBAL", "max_num_nodes": 31, "max_depth": -1}
        shape = best_first if saved.library == "lightgbm" else {"max_depth": 7}
        learner = ydf.GradientBoostedTreesLearner(
            "y", num_trees=300, validation_ratio=0.0, discretize_numerical_columns=True, **shape
        )
        learner.train(dict(np.load(saved.folder.parent / "flights.npz")), verbose=0).save(str(path))
    model = ydf.load_model(str(path))
    return Opened(lambda X: model.predict({"X": X}, num_threads=1), ydf.__version__)


def read_frame(saved: SavedModel) -> Any:
    """LightGBM and its peers take text only as pandas categories."""
    import pandas as pd

    frame = pd.read_csv(saved.folder / "frame.csv", keep_default_na=False, na_values=[""])
    if saved.library == "lightgbm":
        return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    if saved.library == "catboost":
        return frame
    return frame.astype(dict.fromkeys(frame.select_dtypes("number"), np.float32))


def open_predictor(name: str, saved: SavedModel) -> Opened:
    """`name` is a peer's, "treec", "treec INSTRUCTIONS" or "treec 2 threads"."""
    if name == "treec 2 threads":
        return open_treec(saved, threads=2)
    peer, *arguments = name.split()
    opened: Opened = globals()[f"open_{peer}"](saved, *arguments)
    return opened
