"""What loading a model imports. Each test starts a fresh Python."""

import subprocess
import sys

import numpy as np
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treec
from tests.support import ROOT, pmml
from treec.ir import Combine, Input, Model, Output, file, tree_from_tests
from treec.ir import Test as Split
from treec.ir.text import TextGroups

X = np.random.default_rng(0).normal(size=(60, 2))
HEAVY = ["pandas", "scipy", "pyarrow", "sklearn", "numba", "xgboost", "lightgbm", "catboost"]


def run(script, *arguments, without=()):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({list(without)})); import treec\n"
    command = [sys.executable, "-c", blocked + script, *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True).splitlines()


def test_importing_the_api_imports_no_importer():
    functions = "from treec import compile, cost, emit, load, verify"
    modules = run(f"{functions}; print(*sys.modules, sep='\\n')")
    packages = {path.parent.name for path in ROOT.glob("treec/importers/*/__init__.py")}
    assert "xgboost" in packages
    assert not {f"treec.importers.{name}" for name in packages} & set(modules)


def test_model_files_load_and_predict_without_any_heavy_package(tmp_path):
    XGBRegressor(n_estimators=2).fit(X, X[:, 0]).save_model(tmp_path / "xgboost.ubj")
    booster = LGBMRegressor(n_estimators=2, verbose=-1).fit(X, X[:, 0]).booster_
    booster.save_model(tmp_path / "lightgbm.txt")
    catboost = CatBoostRegressor(2, verbose=0, allow_writing_files=False).fit(X, X[:, 0])
    catboost.save_model(tmp_path / "catboost.json", format="json")
    (tmp_path / "model.pmml").write_bytes(pmml.document(pmml.stump("a", 0.5, 1, 2)))
    treec.load(DecisionTreeRegressor().fit(X, X[:, 0])).save(tmp_path / "treec.json")
    paths = sorted(tmp_path.iterdir())
    script = (
        "import numpy as np\n"
        "for model in map(treec.load, sys.argv[1:]):\n"
        "    print(model.predict(np.ones((1, model.to_ir().slot_count))).item())"
    )
    models = [treec.load(path) for path in paths]
    expected = [model.predict(np.ones((1, model.to_ir().slot_count))).item() for model in models]
    assert list(map(float, run(script, *paths, without=HEAVY))) == expected


@pytest.mark.parametrize(("text", "expected"), [("diabetis", "1.0"), ("asthma", "0.0")])
def test_free_text_is_matched_without_any_heavy_package(tmp_path, text, expected):
    groups = TextGroups(("diabetes",), ("diabetes",), (0,), 1, 400, ((59, 59, 44),), {})
    tree = tree_from_tests([-1, 0, 0], [[Split(0, [0.5], [1, 2], 1)], [], []], [0, 0, 1])
    inputs = (Input("history", "text", encoder=groups),)
    model = Model(inputs=inputs, trees=(tree,), combine=Combine((0.0,)), outputs=(Output(),))
    (tmp_path / "model.json").write_bytes(file.dumps(model))
    script = "print(treec.load(sys.argv[1]).predict([{'history': sys.argv[2]}]).item())"
    assert run(script, tmp_path / "model.json", text, without=HEAVY) == [expected]


def test_a_scikit_learn_model_loads_without_pandas():
    script = (
        "from sklearn.tree import DecisionTreeRegressor\n"
        "fitted = DecisionTreeRegressor().fit([[0], [1]], [3, 4])\n"
        "print(treec.load(fitted).predict([[1]]).item())"
    )
    assert run(script, without=["pandas"]) == ["4.0"]
