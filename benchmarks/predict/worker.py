"""Runs one predictor in its own process.

worker NAME build FOLDER
worker NAME time WORK TIMER CELL... prints a line of JSON for each cell
worker NAME csv FOLDER FROM TO      what a peer's user would write for `treec predict`
"""

import compileall
import ctypes
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.predict.cells import LARGE, TABLE_FORMS, Cell
from benchmarks.predict.environments import ROOT
from benchmarks.predict.peers import Opened, SavedModel, open_predictor, read_frame

SECONDS = 0.25  # for each cell, at least
SAMPLE = 512  # rows whose answers are reported, to be compared with treec's
DISTINCT_ROWS = 2048  # that small batches go through, so that no branch predictor learns them


def best_seconds(run: Callable[[], object]) -> float:
    """The least of three or more runs; of fewer, where they take seconds."""
    times: list[float] = []
    while sum(times) < SECONDS or (len(times) < 3 and sum(times) < 1.5):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def read_rows(saved: SavedModel, cell: Cell) -> Any:
    if cell.form in TABLE_FORMS:
        return read_frame(saved)
    own_type = "float64" if saved.library == "lightgbm" else "float32"
    rows = np.load(saved.folder / "rows.npy")
    rows = rows.astype(cell.form if cell.form.startswith("float") else own_type)
    rows = np.resize(rows, (max(cell.rows, LARGE), rows.shape[1]))
    return np.asfortranarray(rows) if cell.form == "columns" else rows


def in_form(
    X: Any, form: str, saved: SavedModel, opened: Opened
) -> tuple[Any, Callable[[Any], Any]]:
    """The frame as this form of table, and the predictor's quickest call for that.

    A peer that takes no records pays for turning them into what it does take.
    """
    texts = list(X.select_dtypes(exclude="number"))
    if form == "categories":
        return X.astype(dict.fromkeys(texts, "category")), opened.predict
    if form == "frame":
        return X, opened.predict
    plain = X.astype(dict.fromkeys(texts, "str"))
    if form == "record":
        records = json.loads(plain.to_json(orient="records"))
        return records, opened.predict if opened.takes_labels else _from_records(X, saved, opened)
    import polars
    import pyarrow

    frame = plain if opened.takes_labels else X  # a peer gets the categories' codes ready-made
    table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    if form == "polars":
        enums = {name: polars.Enum(X[name].cat.categories) for name in texts if frame is X}
        table = polars.from_arrow(table).cast(enums)
    return table, opened.predict


def _from_records(X: Any, saved: SavedModel, opened: Opened) -> Callable[[Any], Any]:
    if saved.library == "catboost":
        return lambda records: opened.predict([list(record.values()) for record in records])
    texts = X.select_dtypes("category")
    codes = {name: {x: code for code, x in enumerate(X[name].cat.categories)} for name in texts}

    def predict(records: Any) -> Any:
        rows = [[codes[n].get(x) if n in codes else x for n, x in r.items()] for r in records]
        return opened.predict(np.array(rows, np.float64))

    return predict


def time_python(opened: Opened, X: Any, cell: Cell) -> float:
    predict, rows = opened.predict, cell.rows
    batches = [X[start : start + rows] for start in range(0, DISTINCT_ROWS, rows)]
    if cell.form == "one" and opened.predict_one:
        predict, batches = opened.predict_one, list(X[:DISTINCT_ROWS])

    def run() -> None:
        for batch in batches:
            predict(batch)

    return best_seconds(run) / (len(batches) * rows)


def time_c(name: str, opened: Opened, X: Any, timer: str) -> float:
    loop, rows = getattr(ctypes.CDLL(timer), f"call_{name.split()[0]}"), X[:DISTINCT_ROWS]
    sizes = map(ctypes.c_size_t, (len(rows), rows.strides[0]))
    arguments = opened.c_function, ctypes.c_void_p(rows.ctypes.data), *sizes
    return best_seconds(lambda: loop(*arguments)) / len(rows)


def time_csv(name: str, saved: SavedModel, X: Any) -> float:
    source, target = saved.folder / f"rows-{len(X)}.csv", saved.folder / "answers.csv"
    if not source.exists():
        header = ",".join(f"Column_{column}" for column in range(X.shape[1]))
        np.savetxt(source, X, "%g", ",", header=header, comments="")
    if name == "treec":
        compileall.compile_dir(ROOT / "treec", quiet=1)  # as pip does for any package
        command = ["-m", "treec", "predict", saved.file, source, "--proba", "-o", target]
    else:
        command = ["-m", "benchmarks.predict.worker", name, "csv", saved.folder, source, target]

    def run() -> None:
        target.unlink(missing_ok=True)
        subprocess.run([sys.executable, *command], check=True, capture_output=True)

    run()  # which fills the cache of builds
    return best_seconds(run) / len(X)


def time_cell(
    name: str, saved: SavedModel, opened: Opened, cell: Cell, timer: str
) -> dict[str, Any]:
    X = read_rows(saved, cell)
    if cell.form in TABLE_FORMS:
        X, predict = in_form(X, cell.form, saved, opened)
        opened = opened._replace(predict=predict)
    answers = np.asarray(opened.predict(X[:SAMPLE])).reshape(SAMPLE, -1)[:, -1]
    if cell.form == "c":
        seconds = time_c(name, opened, X, timer)
    elif cell.form == "csv":
        seconds = time_csv(name, saved, X)
    else:
        seconds = time_python(opened, X, cell)
    return {"ns": seconds * 1e9, "version": opened.version, "answers": answers.tolist()}


def time_cells(name: str, work: str, timer: str, *cell_names: str) -> None:
    cells = [
        Cell(model, int(rows), form) for model, rows, form in (c.split("/") for c in cell_names)
    ]
    for model in dict.fromkeys(cell.model for cell in cells):
        saved = SavedModel(Path(work, "models", model))
        opened = open_predictor(name, saved)
        for cell in (cell for cell in cells if cell.model == model):
            found = time_cell(name, saved, opened, cell, timer)
            print(json.dumps({"cell": cell.name, **found}), flush=True)


def score_csv(name: str, folder: str, source: str, target: str) -> None:
    import pandas as pd

    predict = open_predictor(name, SavedModel(Path(folder))).predict
    probabilities = predict(pd.read_csv(source).to_numpy(np.float64))
    pd.DataFrame({"class": (probabilities > 0.5).astype(int), "p": probabilities}).to_csv(
        target, index=False
    )


def build(name: str, folder: str) -> None:
    saved = SavedModel(Path(folder))
    form = "array" if (saved.folder / "rows.npy").exists() else "frame"
    open_predictor(name, saved).predict(read_rows(saved, Cell("", form=form))[:SAMPLE])


if __name__ == "__main__":
    predictor, action, *arguments = sys.argv[1:]
    actions: dict[str, Any] = {"build": build, "time": time_cells, "csv": score_csv}
    actions[action](predictor, *arguments)
