"""Telling a file's format, and files that hold Python objects."""

import codecs
import gzip
import json
import os
import pickle
import struct
import subprocess
import sys
import threading
import zipfile

import joblib
import lightgbm
import pytest
import skops.io
import xgboost
from sklearn import ensemble
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import treec
from tests.support import assert_same_bits, pmml
from tests.support.libraries import assert_matches_library, blobs
from treec.errors import FileError, ModelError, UnsupportedError
from treec.importers import detect, pickles
from treec.ir import file

X, Y = blobs()


@pytest.fixture(scope="module")
def saved():
    """Each format's bytes, and the values that its model predicts for X."""
    first = xgboost.XGBRegressor(n_estimators=2, max_depth=2).fit(X, Y)
    second = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(X, Y)
    return {
        "json": (bytes(first.get_booster().save_raw("json")), first.predict(X)),
        "ubj": (bytes(first.get_booster().save_raw("ubj")), first.predict(X)),
        "text": (second.booster_.model_to_string().encode(), second.predict(X)),
        "own": (file.dumps(treec.load(second).to_ir()), second.predict(X)),
    }


@pytest.fixture
def load(tmp_path):
    def load(data, **options):
        (tmp_path / "model.dat").write_bytes(data)
        return treec.load(tmp_path / "model.dat", **options)

    return load


@pytest.mark.parametrize("pack", [bytes, gzip.compress, codecs.BOM_UTF8.__add__])
@pytest.mark.parametrize("form", ["json", "ubj", "text", "own"])
def test_the_content_tells_the_format(saved, load, form, pack):
    data, expected = saved[form]
    assert_same_bits(load(pack(data)).predict(X), expected)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", ["json", "ubj", "text"])
def test_a_cut_off_file_is_refused_in_one_line(saved, load, form, pack):
    data = pack(saved[form][0])
    for length in range(0, len(data) - 3, len(data) // 23):
        with pytest.raises(ModelError) as refusal:
            load(data[:length])
        assert "\n" not in str(refusal.value)


def test_a_file_that_unpacks_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(detect, "MAX_INFLATED_BYTES", 1000)
    with pytest.raises(ModelError, match="more than 1,000 bytes"):
        load(gzip.compress(bytes(1001)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"x,y\n1,2\n", "not a model"),
        (b"x^2,y\n1,2\n", "not a model"),
        (b'{"some": "json"}', "not a model"),
        (b'{"learner":' + b"[" * 100_000, "damaged"),
        (b"{i\x01a" + b"[" * 100_000, "nested too deeply"),
        (b"{i\x01a[$d#L" + struct.pack(">q", 2**60), "ends too soon"),
        (b"{i\x01a[#L" + struct.pack(">q", -1), "ends too soon"),
        (b"PK\x03\x04 no archive", "damaged"),
        (b"binf" + bytes(200), "old binary format"),
        (bytes(136) + struct.pack("<q", 6) + b"gbtree" + bytes(99), "old binary format"),
        (b"booster[0]:\n0:leaf=1\n", "dump"),
    ],
    ids=range(12),
)
def test_other_content_is_refused(load, data, cause):
    with pytest.raises(ModelError, match=cause):
        load(data)


def test_a_lightgbm_dump_is_refused(load):
    dump = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).fit(X, Y).booster_.dump_model()
    with pytest.raises(UnsupportedError, match="save_model"):
        load(json.dumps(dump).encode())


def test_a_path_that_is_no_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(FileError, match="cannot read"):
            treec.load(path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_text_in_a_wide_encoding(saved, load, encoding):
    for form in ("json", "text", "own"):
        data, expected = saved[form]
        assert_same_bits(load(f"\ufeff{data.decode()}".encode(encoding)).predict(X), expected)
    stump = pmml.document(pmml.stump("a", 0, 1, 2)).decode()
    for declared in ("UTF-8", "UTF-16"):  # a shell that recodes a file leaves its declaration
        text = f'\ufeff<?xml version="1.0" encoding="{declared}"?>{stump}'
        assert load(text.encode(encoding)).predict(pmml.table(a=[0, 1])).tolist() == [1, 2]


def test_a_pipe_is_read_once_for_each_load(saved, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for form in ("json", "text"):
        data, expected = saved[form]
        threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
        assert_same_bits(treec.load(pipe).predict(X), expected)
        assert detect.open_file(pipe)[1] == data


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_piped_model_is_verified_against_its_library(saved, name):
    command = [sys.executable, "-m", "treec", "verify", name]
    assert b"XGBoost" in subprocess.check_output(command, input=saved["json"][0])


def test_a_saved_predictor_opens_as_its_model_without_its_code(saved, load, tmp_path):
    data, expected = saved["own"]
    treec.compile(load(data)).save(path := tmp_path / "model.treec")
    assert_same_bits(treec.load(path).predict(X), expected)
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "other.treec", "w") as other:
        for name in whole.namelist():
            other.writestr(name, whole.read(name) if name == "model.json" else "no code")
    assert_same_bits(treec.load(tmp_path / "other.treec").predict(X), expected)
    with pytest.raises(ModelError, match="cut off"):
        load(path.read_bytes()[:-30])


def test_an_unsupported_object_is_named_with_its_package():
    with pytest.raises(UnsupportedError, match=r"Ridge \(from scikit-learn\) is not"):
        treec.load(Ridge().fit(X, Y))
    members = {"__module__": "homemade", "predict": lambda self, rows: rows}
    with pytest.raises(UnsupportedError, match=r"Pipeline \(from homemade\).*of its own"):
        treec.load(type("Pipeline", (Pipeline,), members)([]))


class Trap:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_a_pickle_is_not_opened_without_trust(tmp_path, load):
    with pytest.raises(ModelError, match=r"trust_pickle=True to treec\.load"):
        load(pickle.dumps(Trap(tmp_path / "sprung")))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("compress", [0, 3, "gzip", "bz2", "xz"])
def test_a_trusted_joblib_file(tmp_path, compress):
    forest = ensemble.RandomForestClassifier(2).fit(X, Y)
    joblib.dump(forest, path := tmp_path / "model.joblib", compress=compress)
    assert_matches_library(path, X, [], trust_pickle=True)


@pytest.mark.parametrize(
    "final",
    [
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=[0]),
        xgboost.XGBClassifier(n_estimators=2),
        lightgbm.LGBMClassifier(n_estimators=2, verbose=-1),
    ],
)
def test_a_skops_file_needs_no_trust(tmp_path, final):
    pipeline = make_pipeline(StandardScaler(), final).fit(X.round(), Y)
    skops.io.dump(pipeline, path := tmp_path / "model.skops")
    assert_matches_library(path, X.round(), [])


def test_a_skops_file_that_names_other_code_needs_trust(load):
    with pytest.raises(ModelError, match=r"json\.dumps.*trust_pickle=True"):
        load(skops.io.dumps(FunctionTransformer(json.dumps)))


def test_a_harmless_module_does_not_vouch_for_what_it_imports():
    assert pickles._is_harmless("sklearn.model_selection._split.KFold")
    assert not pickles._is_harmless("sklearn.model_selection._search.Parallel")
