import functools
import multiprocessing
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import treec
from tests.support import ROOT, assert_same_bits, dataset
from tests.support.ir_models import probe_rows, random_ir
from treec.errors import DataError, ModelError, OptionError, UnsupportedError
from treec.runtime import builds, cpu, saved
from treec.runtime.predictor import Predictor

METHODS = ("predict", "predict_raw", "predict_leaf")


@functools.cache
def fitted():
    """A LightGBM classifier with text labels, categories and missing values, and its rows."""
    lightgbm = pytest.importorskip("lightgbm")
    X, y = dataset("titanic")
    X = X.drop(columns=["name", "ticket", "cabin"]).sample(3000, replace=True, random_state=0)
    X, y = X.reset_index(drop=True), y[X.index].map({0: "died", 1: "survived"}).to_numpy()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(X, y), X


@pytest.fixture(scope="module")
def model():
    return treec.load(fitted()[0])


@pytest.fixture(scope="module")
def fast(model):
    return treec.compile(model, threads=1)


@pytest.fixture(scope="module")
def rows(model):
    return np.ascontiguousarray(treec.inputs.encode(model.to_ir(), fitted()[1]))


@pytest.fixture(scope="module")
def file(fast, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "titanic.treec"
    fast.save(path)
    return path


def test_a_frame_gets_the_librarys_answers(fast):
    booster, X = fitted()
    shuffled = X[X.columns[::-1]].astype({"embarked": object})
    assert_same_bits(fast.predict_raw(shuffled), booster.predict(X, raw_score=True))
    np.testing.assert_array_equal(fast.predict(shuffled), booster.predict(X))
    np.testing.assert_array_equal(fast.predict_leaf(X), booster.predict(X, pred_leaf=True))
    np.testing.assert_allclose(fast.predict_proba(X), booster.predict_proba(X), atol=1e-15)


def unaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        unaligned,
        np.ndarray.tolist,
        lambda rows: rows.astype(np.float32),
        lambda rows: rows.astype(">f8"),
        lambda rows: np.nan_to_num(rows).astype(np.int64),
        lambda rows: rows[::-3],
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows: np.broadcast_to(rows[0], rows.shape),
        lambda rows: np.asfortranarray(rows)[:3],
    ],
)
def test_rows_may_come_in_any_form(model, fast, rows, form):
    assert_same_bits(fast.predict_raw(form(rows[:700])), model.predict_raw(form(rows[:700])))


def test_any_count_of_rows_works(model, fast, rows):
    for method in METHODS:
        expected = getattr(model, method)(rows[:1100])
        for count in [*range(131), 511, 512, 513, 600, 1100]:
            found = getattr(fast, method)(rows[:count])
            assert found.dtype == expected.dtype
            np.testing.assert_array_equal(found, expected[:count])


def test_one_row_may_be_an_array_a_list_or_a_mapping(fast, rows):
    booster, X = fitted()
    expected = booster.predict(X[:40]).tolist()
    assert len(set(expected)) == 2
    for forms in (
        rows[:40],
        np.asfortranarray(rows[:40], np.float32),
        X[:40].to_numpy().tolist(),
        X[:40].to_dict("records"),
    ):
        assert [fast.predict_one(row) for row in forms] == expected


@pytest.mark.parametrize("backend", ["branches", "tables"])
def test_other_back_ends_give_several_outputs_and_decline(backend):
    form = next(m for s in range(99) if len((m := random_ir(s)).outputs) > 1 and m.can_decline)
    model, X = treec.load(form), probe_rows(form, np.dtype(form.value_type))
    fast = treec.compile(model, backend)
    assert_same_bits(fast.predict_raw(X), model.predict_raw(X))
    assert fast.predict(X).shape == model.predict(X).shape
    np.testing.assert_array_equal(fast.predict_one(X[0]), fast.predict(X)[0])


@pytest.mark.parametrize("threads", [None, 7])
def test_any_count_of_threads_gives_the_same_bits(model, fast, rows, threads):
    threaded, frame = treec.compile(model, threads=threads), pd.concat([fitted()[1]] * 20)
    for method in METHODS:
        expected = np.concatenate([getattr(fast, method)(rows)] * 20)
        for X in np.tile(rows, (20, 1)), frame:
            assert np.array_equal(getattr(threaded, method)(X), expected)


def test_many_threads_may_call_one_predictor(fast, rows):
    expected, starts = fast.predict_raw(rows), range(0, 2000, 10)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(fast.predict_raw, [rows[start:] for start in starts]))
    for scores in found:
        assert_same_bits(scores, expected[-len(scores) :])


def test_a_bad_cell_in_a_later_chunk_is_reported(model):
    frame = pd.concat([fitted()[1]] * 20, ignore_index=True).astype({"age": object})
    frame.loc[59_000, "age"] = "old"
    with pytest.raises(DataError, match=r"'age'.*'old'"):
        treec.compile(model, threads=2).predict(frame)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_it_works_after_a_fork_in_the_midst_of_a_build(model, rows):
    threaded, many = treec.compile(model, threads=2), np.tile(rows, (20, 1))
    expected = threaded.predict_raw(many)

    def child():
        assert_same_bits(threaded.predict_raw(many), expected)
        assert_same_bits(treec.compile(model).predict_raw(many), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    with builds._building:
        process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_memory_does_not_grow_beyond_the_answers(fast, rows, dtype):
    def excess(count):
        X = np.asfortranarray(np.resize(np.nan_to_num(rows).astype(dtype), (count, rows.shape[1])))
        tracemalloc.start()
        size = fast.predict(X).nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - size

    assert excess(1_040_000) < 1.1 * excess(520_000)  # both are nearly whole chunks


def test_a_second_compile_generates_nothing(model, fast, monkeypatch):
    monkeypatch.delattr("treec.codegen.sources.generate")
    assert treec.compile(model).library(np.dtype("f8")).path == fast.library(np.dtype("f8")).path


def test_a_pickle_builds_for_the_cpu_that_it_lands_on(fast, rows, monkeypatch):
    data = pickle.dumps(fast)
    monkeypatch.setattr(cpu, "__cpu_features__", {})
    copy = pickle.loads(data)
    assert copy.instructions == "plain"
    assert_same_bits(copy.predict_raw(rows), fast.predict_raw(rows))


def test_a_saved_predictor_loads_and_pickles_with_no_compiler(
    fast, file, rows, tmp_path, monkeypatch
):
    expected = {dtype: fast.predict_raw(rows.astype(dtype)) for dtype in ("f4", "f8")}
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("TREEC_CACHE", str(tmp_path))
    Predictor.load(file).save(tmp_path / "again")
    loaded = pickle.loads(pickle.dumps(Predictor.load(tmp_path / "again")))
    for dtype, scores in expected.items():
        assert_same_bits(loaded.predict_raw(rows.astype(dtype)), scores)


@pytest.mark.parametrize(
    ("module", "name", "value", "words"),
    [
        (cpu, "__cpu_features__", {}, "CPU lacks; save it with instructions='plain'"),
        (saved, "system_name", lambda: "Plan 9", "save the model on Plan 9"),
    ],
)
def test_a_saved_predictor_that_cannot_run_here_needs_a_compiler(
    fast, file, rows, monkeypatch, module, name, value, words
):
    monkeypatch.setattr(module, name, value)
    assert_same_bits(Predictor.load(file).predict_raw(rows), fast.predict_raw(rows))
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(UnsupportedError, match=words):
        Predictor.load(file)


def test_a_predictor_saved_by_the_first_release_loads_with_no_compiler(monkeypatch):
    folder = ROOT / "tests/ir/released/1"
    kept = np.load(folder / "8-catboost.npz")
    if cpu.system_name() == "Linux x86_64":
        monkeypatch.setenv("CC", "no-such-compiler")
    loaded, model = (
        Predictor.load(folder / "8-catboost.treec"),
        treec.load(folder / "8-catboost.json"),
    )
    assert_same_bits(loaded.predict_raw(kept["rows"]), model.predict_raw(kept["rows"]))


def test_a_damaged_file_is_refused(file, tmp_path):
    data = file.read_bytes()
    for damaged in b"", data[:-40], data[:-900] + bytes(9) + data[-891:]:
        (tmp_path / "bad").write_bytes(damaged)
        with pytest.raises(ModelError, match="damaged"):
            Predictor.load(tmp_path / "bad")


def test_bad_arguments_are_named(model, fast, rows, tmp_path):
    with pytest.raises(OptionError, match="threads"):
        treec.compile(model, threads=0)
    with pytest.raises(OptionError, match="choose from avx512"):
        fast.save(tmp_path / "model", instructions="sse9")
    for call, X in (fast.predict, rows[:, 1:]), (fast.predict_one, rows[0, 1:]):
        with pytest.raises(DataError, match="7 columns"):
            call(X)


def test_the_dask_example_scores_on_two_worker_processes(model, fast, tmp_path):
    pytest.importorskip("distributed")
    booster, X = fitted()
    (tmp_path / "rows").mkdir()
    for part in range(4):
        X[750 * part : 750 * (part + 1)].to_parquet(tmp_path / f"rows/{part}.parquet", index=True)
    model.save(tmp_path / "model.json")
    paths = [tmp_path / name for name in ("model.json", "rows", "answers")]
    subprocess.run([sys.executable, "-m", "examples.dask_scoring", *paths], cwd=ROOT, check=True)
    answers = pd.read_parquet(tmp_path / "answers").sort_index()
    np.testing.assert_array_equal(answers["prediction"], booster.predict(X))
