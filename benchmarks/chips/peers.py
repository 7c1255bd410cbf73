"""Other exporters' C for a model, behind one function: `int peer_class(const void *row)`.

Each peer is handed rows in its own type, converted beforehand at no charge.
"""

import copy
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.chips.models import Case

PACKAGES = ("emlearn", "m2cgen", "micromlgen", "tl2cgen", "treelite")
_HEADER = {"peer.h": "int peer_class(const void *row);\n"}
_INT16_PEAK = 16000


@dataclass(frozen=True)
class Port:
    files: dict[str, str]
    rows: np.ndarray  # the held-out rows, as the C takes them


def _port(name, code, body, rows, **more_files):
    linkage = 'extern "C" ' if name.endswith(".cpp") else ""
    source = f"{code}\n{linkage}int peer_class(const void *row)\n{{\n{body}\n}}\n"
    return Port({**_HEADER, name: source, **more_files}, np.ascontiguousarray(rows))


def _first_largest(count):
    return (
        f"int best = 0; for (int i = 1; i < {count}; i++) if (scores[i] > scores[best]) best = i;"
        " return best;"
    )


def _with_thresholds(estimator, change):
    """A copy of a tree or forest whose thresholds are `change(thresholds, features)`."""
    estimator = copy.deepcopy(estimator)
    for member in getattr(estimator, "estimators_", [estimator]):
        tree = member.tree_
        splits = tree.feature >= 0
        tree.threshold[splits] = change(tree.threshold[splits], tree.feature[splits])
    return estimator


def _emlearn(estimator, method, c_type, rows):
    import emlearn

    code = emlearn.convert(estimator, method=method, dtype=c_type).save(name="model")
    headers = {path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")}
    return _port("peer.c", code, f"return model_predict(row, {rows.shape[1]});", rows, **headers)


def _emlearn_int16(case, method):
    estimator, rows = case.estimator, case.held_out
    if case.input_type == "float" and case.kind != "boosted":
        scale = _INT16_PEAK / np.abs(np.vstack([case.train, rows])).max(axis=0)
        estimator = _with_thresholds(estimator, lambda cuts, features: cuts * scale[features])
        rows = np.round(rows * scale)
    return _emlearn(estimator, method, "int16_t", rows.astype(np.int16))


def _emlearn_uint8(case):
    """As shipped it tests x < 3 for x <= 3.5, and the compiler deletes all that lies past x < 0."""
    if case.input_type != "uint8" or case.kind == "boosted":
        return None
    repaired = _with_thresholds(case.estimator, lambda cuts, _: np.floor(cuts) + 1)
    return _emlearn(repaired, "inline", "uint8_t", case.held_out.astype(np.uint8))


def _m2cgen(case):
    import m2cgen

    estimator = copy.deepcopy(case.estimator)
    if hasattr(estimator, "get_booster"):  # m2cgen reads two settings that XGBoost 3 leaves unset
        learner = json.loads(estimator.get_booster().save_config())["learner"]
        estimator.base_score = json.loads(learner["learner_model_param"]["base_score"])[0]
        estimator.num_parallel_tree = 1
    count = len(estimator.classes_)
    body = f"double scores[{count}]; score((double *)row, scores); {_first_largest(count)}"
    return _port("peer.c", m2cgen.export_to_c(estimator), body, case.held_out.astype(np.float64))


def _micromlgen(case):
    import micromlgen

    code = micromlgen.port(case.estimator, classname="Model").replace("#pragma once", "")
    body = "return Eloquent::ML::Port::Model().predict((float *)row);"
    shim = "#include <stdarg.h>\n#include <stdint.h>\n"  # what the Arduino core would supply
    return _port("peer.cpp", code, body, case.held_out, cstdarg=shim)


def _tl2cgen(case):
    import tl2cgen
    import treelite

    estimator = case.estimator
    if hasattr(estimator, "get_booster"):
        model = treelite.frontend.from_xgboost(estimator.get_booster())
    elif hasattr(estimator, "booster_"):
        model = treelite.frontend.from_lightgbm(estimator.booster_)
    else:
        model = treelite.sklearn.import_model(estimator)
    with tempfile.TemporaryDirectory() as folder:
        tl2cgen.generate_c_code(model, dirpath=folder, params={})
        header, code = ((Path(folder) / name).read_text() for name in ("header.h", "main.c"))
    c_type, dtype = ("float", np.float32) if "float fvalue" in header else ("double", np.float64)
    count = 1 if "MAX_N_CLASS 1\n" in header else len(estimator.classes_)
    body = f"{c_type} scores[{count}] = {{0}}; predict((union Entry *)row, 1, scores);"
    body += "return scores[0] > 0;" if count == 1 else _first_largest(count)
    return _port("peer.c", code, body, case.held_out.astype(dtype), **{"header.h": header})


# Each gives None where it does not apply, and raises where the peer refuses the model.
PEERS: dict[str, Callable[[Case], Port | None]] = {
    "emlearn float": lambda case: _emlearn(case.estimator, "inline", "float", case.held_out),
    "emlearn int16": lambda case: _emlearn_int16(case, "inline"),
    "emlearn uint8, repaired": _emlearn_uint8,
    "emlearn loadable": lambda case: _emlearn_int16(case, "loadable"),
    "m2cgen": _m2cgen,
    "micromlgen": _micromlgen,
    "tl2cgen": _tl2cgen,
}
