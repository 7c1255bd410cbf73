"""Small sound files for each parser, which between them use most of its format."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import pmml
from tests.support.ir_models import random_ir
from treec.ir import file

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "a": np.where(_rng.random(90) < 0.2, np.nan, _rng.normal(size=90).round(1)),
        "b": pd.Categorical(_rng.choice(["u", "v", "w", "x"], 90)),
        "c": pd.Categorical(_rng.choice(["no", "yes"], 90)),
    }
)
GRADE = ((TABLE.a > 0) + TABLE.b.cat.codes % 2 + (TABLE.c == "no")).to_numpy() % 3


def own_file():
    return [file.dumps(random_ir(seed, blends=seed == 0)) for seed in range(6)]


def lightgbm():
    from lightgbm import LGBMClassifier, LGBMRegressor

    small = {"n_estimators": 2, "num_leaves": 3, "min_data_per_group": 2, "verbose": -1}
    models = LGBMClassifier(**small), LGBMRegressor(linear_tree=True, **small)
    return [model.fit(TABLE, GRADE).booster_.model_to_string().encode() for model in models]


def _xgboost(form):
    from xgboost import XGBClassifier, XGBRegressor

    small = {"n_estimators": 2, "max_depth": 2, "enable_categorical": True}
    vectors = XGBRegressor(multi_strategy="multi_output_tree", **small)
    models = [
        XGBClassifier(**small).fit(TABLE, GRADE),
        XGBRegressor(booster="dart", objective="count:poisson", **small).fit(TABLE, GRADE),
        vectors.fit(TABLE[["a"]], np.c_[GRADE, -GRADE]),
    ]
    return [bytes(model.get_booster().save_raw(form)) for model in models]


def catboost():
    import json

    from catboost import CatBoostClassifier, Pool

    seeds, pool = [], Pool(TABLE, GRADE, cat_features=["b", "c"])
    for policy in ("SymmetricTree", "Lossguide"):
        quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
        model = CatBoostClassifier(3, depth=3, grow_policy=policy, **quiet).fit(pool)
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(Path(folder, "model"), "json", pool=pool)
            document = json.loads(Path(folder, "model").read_bytes())
        # Mutations of the training log would be wasted.
        info = document["model_info"]
        loss = {"loss_function": info["params"]["loss_function"]}
        document["model_info"] = {"class_params": info["class_params"], "params": loss}
        seeds.append(json.dumps(document).encode())
    return seeds


def pmml_files():
    from tests.importers import test_pmml_ensembles as ensembles
    from tests.importers import test_pmml_fields as fields

    seeds = [
        pmml.random_tree(np.random.default_rng(3), s) for s in ("defaultChild", *pmml.BLENDING)
    ]
    use = {"a": 'invalidValueTreatment="asMissing" outliers="asExtremeValues" lowValue="1"'}
    seeds += [
        pmml.document(pmml.stump("d", 0, 1, 2, uses=use), {"a": fields.RANGE}, fields.derived(text))
        for text, _ in fields.EXPRESSIONS[:-1:2]
    ]
    voters = [pmml.stump(field, 0, "no", "yes", classifies=True) for field in "ab"]
    tables = [ensembles.table(name, 1, first=n) for n, name in enumerate(pmml.CLASSES)]
    return [
        *seeds,
        ensembles.forest("weightedMajorityVote", voters, classifies=True),
        ensembles.chain([ensembles.scoring("first")], "softmax", *tables),
    ]


def onnx():
    from tests.support.onnx_graphs import graph, listed_trees, new_ensemble, operator, regressor

    rng = np.random.default_rng(0)
    classes = listed_trees(rng, "class", [0], trees=1) | {"classlabels_strings": ["no", "yes"]}
    prepared = [
        operator("Imputer", "x", "full", imputed_value_floats=[1.0], replaced_value_float=np.nan),
        operator("Scaler", "full", "scaled", offset=[1.0, 2, 3], scale=[0.5, 2, 4]),
        operator("Gather", "x one", "code", axis=1),
        operator("OneHotEncoder", "code", "hot", cats_int64s=[0, 1]),
        operator("Reshape", "hot shape", "flat"),
        operator("Concat", "flat scaled", "row", axis=1),
        regressor(rng, "row", "sum"),
        operator("Exp", "sum", "y"),
    ]
    graphs = [
        graph(prepared, constants={"one": [1], "shape": [-1, 2]}),
        graph([operator("TreeEnsembleClassifier", "x", "y shares", **classes)], "y shares"),
        graph([new_ensemble(rng, np.float32, trees=2)]),
    ]
    return [proto.SerializeToString() for proto in graphs]


SEEDS = {
    "treec": own_file,
    "lightgbm": lightgbm,
    "xgboost-json": lambda: _xgboost("json"),
    "xgboost-ubjson": lambda: _xgboost("ubj"),
    "catboost": catboost,
    "pmml": pmml_files,
    "onnx": onnx,
}
