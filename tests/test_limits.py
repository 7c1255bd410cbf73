"""Small files that claim or unfold to something huge are refused, within a cap on memory."""

import gzip
import json
import re
import subprocess
import sys

import pytest

from tests.support import dataset

CAPPED = """
import resource, sys, treec
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        treec.load(path)
        print("loaded")
    except treec.TreecError as error:
        print(error)
"""
DEEP = 200_000


def with_count(text, key):
    changed = re.sub(rf'({key}"?[=:] ?"?)\d+', r"\g<1>2000000000", text)
    assert changed != text
    return changed.encode()


def own_file_with_one_hot(count):
    steps = [{"step": "onehot", "features": [0], "count": count}]
    empty = dict.fromkeys(["feature", "match", "missing", "cuts", "routes"], ())
    leaf = {"parent": [-1], "values": [[0]], "first_test": [0, 0], "first_cut": [0], **empty}
    model = {"inputs": [{"name": "x"}], "combine": {"base": [0]}, "outputs": [{}], "trees": [leaf]}
    return json.dumps({"treec": 1, "model": model | {"steps": steps}}).encode()


def test_each_is_refused_in_one_line(tmp_path):
    pytest.importorskip("resource")
    X, y = dataset("wdbc")
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2).fit(X, y == "benign")
    xgboost = booster.get_booster().save_raw("json").decode()
    booster = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=2, verbose=-1).fit(X, y)
    lightgbm = booster.booster_.model_to_string()
    files = {
        "features": own_file_with_one_hot(2_000_000_000),
        "nested treec": b'{"treec":1,"model":' + b"[" * DEEP,
        "nested json": b'{"learner":' + b"[" * DEEP,
        "nested ubjson": b"{L" + (7).to_bytes(8) + b"learner" + b"[" * DEEP,
        "long ubjson": b"{L" + (7).to_bytes(8) + b"learner[$d#L" + (1 << 40).to_bytes(8),
        "nested catboost": b'{"features_info":{},"trees":[' + b'{"left":' * DEEP,
        "nested xml": b'<PMML version="4.4">' + b"<MiningModel>" * DEEP,
        "entities": b'<!DOCTYPE PMML [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><PMML>&b;</PMML>',
        "gzip": gzip.compress(b" " * (1 << 24)) * 256,
        "xgboost features": with_count(xgboost, "num_feature"),
        "xgboost classes": with_count(xgboost, "num_class"),
        "xgboost nodes": with_count(xgboost, "num_nodes"),
        "lightgbm features": with_count(lightgbm, "max_feature_idx"),
        "lightgbm leaves": with_count(lightgbm, "num_leaves"),
        "lightgbm classes": with_count(lightgbm, "num_tree_per_iteration"),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    command = [sys.executable, "-c", CAPPED, *files]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    answers = dict(zip(files, done.stdout.splitlines(), strict=True))
    assert [name for name, answer in answers.items() if answer == "loaded"] == []
    assert "limit" in answers["features"] and "limit" in answers["gzip"]
