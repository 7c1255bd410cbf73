"""Time SHAP values beside the libraries, oneDAL, shap and WOODELF, and print a Markdown table.

    python -m benchmarks.contributions [--work FOLDER] [--newer-python PYTHON] [MODELS]...

Every figure is CPU time on one thread. treec, WOODELF and CatBoost share a set-up among the rows,
and so get every row. Any other peer gets as many rows as take it about a second. XGBoost 3.4 needs
Python 3.12, so it is timed only if --newer-python names an interpreter that has it.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SIZES = (1, 1000, 32_768)
BACKGROUND_ROWS = 100
PACKAGES = ("shap", "woodelf-explainer", "scikit-learn-intelex", "treelite", "catboost", "pandas")
MODES = ("path-dependent", "interventional")


def library_model(path):
    if path.suffix == ".json":
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=path)
    if path.suffix == ".txt":
        import lightgbm

        return lightgbm.Booster(model_file=path)
    if path.suffix == ".cbm":
        import catboost

        return catboost.CatBoostClassifier().load_model(path)
    return pickle.loads(path.read_bytes())


def with_treec(path, background, instructions=None):
    import treec

    model = treec.load(path, trust_pickle=True).to_ir()
    fast = treec.Predictor(model, threads=1, instructions=instructions)
    return lambda X: fast.contributions(X, background)


def with_library(path, background):
    model = library_model(path)
    if path.suffix == ".cbm":
        from catboost import Pool

        def pool(X):  # with a background, it asks for labels that it does not use
            return Pool(X, np.arange(len(X)) % 2)

        others = {} if background is None else {"reference_data": pool(background)}
        return lambda X: model.get_feature_importance(
            pool(X), "ShapValues", thread_count=1, **others
        )
    if background is not None or path.suffix == ".pkl":
        return None
    if path.suffix == ".txt":
        return lambda X: model.predict(X, pred_contrib=True, num_threads=1)
    from xgboost import DMatrix

    return lambda X: model.predict(DMatrix(X, nthread=1), pred_contribs=True)


def with_onedal(path, background):
    import daal4py

    if background is not None or path.suffix in (".pkl", ".cbm"):
        return None
    daal4py.daalinit(1)
    model = daal4py.mb.convert_model(library_model(path))
    return lambda X: model.predict(X, pred_contribs=True)


def with_shap(path, background):
    import shap

    if background is None and path.suffix != ".pkl":
        return None  # it calls the library
    explainer = shap.TreeExplainer(library_model(path), background)
    return lambda X: explainer.shap_values(X, check_additivity=False)


def with_woodelf(path, background):
    import pandas as pd
    from woodelf import WoodelfExplainer

    model, others = library_model(path), None if background is None else pd.DataFrame(background)
    return lambda X: WoodelfExplainer(model, others).shap_values(pd.DataFrame(X), verbose=False)


EXPLAINERS = {
    "treec": with_treec,
    "treec, AVX2": lambda path, background: with_treec(path, background, "avx2"),
    "own library": with_library,
    "XGBoost 3.4": with_library,
    "oneDAL": with_onedal,
    "shap": with_shap,
    "WOODELF": with_woodelf,
}


def seconds(explain, X):
    """The least of the runs that fit in a third of a second, and at least one."""
    times = []
    while sum(times) < 0.3 and len(times) < 50:
        start = time.process_time()
        explain(X)
        times.append(time.process_time() - start)
    return min(times)


def work(name, path, mode):
    """In the peer's own environment: print microseconds a row for each size."""
    X = np.load(path.with_name("rows.npy"))
    explain = EXPLAINERS[name](path, X[-BACKGROUND_ROWS:] if mode == MODES[1] else None)
    if explain is None:
        return
    found = {}
    if name == "WOODELF":  # its set-up alone takes seconds, so one row is not timed
        found = {size: seconds(explain, X[:size]) / size for size in SIZES[1:]}
    else:
        explain(X[:1])
        found[1] = seconds(explain, X[:1])
        rate = max((seconds(explain, X[:9]) - found[1]) / 8, 1e-6)
        has_set_up = name.startswith("treec") or (path.suffix == ".cbm" and mode == MODES[0])
        for size in SIZES[1:]:
            count = size if has_set_up else min(size, max(10, int(1 / rate)))
            is_timed = size > SIZES[1] and count <= SIZES[1]
            found[size] = found[SIZES[1]] if is_timed else seconds(explain, X[:count]) / count
    print(json.dumps({size: 1e6 * each for size, each in found.items()}))


def measure(python, name, path, mode, limit):
    from benchmarks.predict.environments import ONE_THREAD, ROOT

    command = [python, "-m", "benchmarks.contributions", "--worker", name, path, mode]
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | ONE_THREAD, capture_output=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        print(f"{name}, {path.parent.name}, {mode}: over {limit} s", file=sys.stderr)
        return {}
    if done.returncode:
        cause = done.stderr.decode().strip().splitlines()[-1:]
        print(f"{name}, {path.parent.name}, {mode}: {cause}", file=sys.stderr)
    lines = [line for line in done.stdout.splitlines() if line.startswith(b"{")]
    return json.loads(lines[-1]) if lines else {}


def main():
    import platformdirs

    from benchmarks.predict.environments import Peer, environment
    from benchmarks.predict.models import RECIPES, prepare

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["xgboost", "lightgbm", "forest", "catboost"])
    default = platformdirs.user_cache_path("treec") / "benchmark"
    parser.add_argument("--work", type=Path, default=default)
    parser.add_argument("--newer-python")
    parser.add_argument("--seconds", type=int, default=300, help="for one peer, model and mode")
    given = parser.parse_args()
    packages = (*PACKAGES, "scikit-learn", "lightgbm", "xgboost-cpu")
    peers = environment(given.work / "environments" / "shap", Peer("SHAP's peers", (), packages))
    print(f"| model | mode | rows | {' | '.join(EXPLAINERS)} | fastest peer / treec |")
    print(f"|---|---|{'--:|' * (len(EXPLAINERS) + 2)}")
    for model in given.models:
        folder = prepare(model, given.work)
        path = folder / json.loads((folder / "about.json").read_text())["file"]
        pythons = {name: sys.executable if "treec" in name else peers for name in EXPLAINERS}
        pythons["XGBoost 3.4"] = path.suffix == ".json" and given.newer_python
        for mode in MODES:
            found = [
                measure(python, name, path, mode, given.seconds) if python else {}
                for name, python in pythons.items()
            ]
            for size in SIZES:
                times = [own.get(str(size)) for own in found]
                cells = " | ".join(f"{t:,.{1 if t < 100 else 0}f}" if t else "" for t in times)
                ratio = min(filter(None, times[2:]), default=np.nan) / times[0]
                line = f"| {RECIPES[model].title} | {mode} | {size:,} | {cells} | {ratio:,.0f}x |"
                print(line, flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        work(sys.argv[2], Path(sys.argv[3]), sys.argv[4])
    else:
        main()
