import functools

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

import treec
from tests.support import ROOT, assert_same_bits, tool
from tests.support.ir_models import EXTREMES, probe_rows, random_ir
from tests.support.kernel_models import symmetric_model, varied_model, varied_rows
from tests.support.programs import SANITIZERS, assert_no_warnings, program_runner
from treec.codegen.common import arrays
from treec.codegen.common.context import make_context
from treec.codegen.common.literals import c_type
from treec.codegen.host import batch
from treec.codegen.host.batch.trees import COMPLETE
from treec.codegen.input_type import input_dtype
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import ToolError
from treec.inputs import encode
from treec.reference import answer
from treec.runtime.cpu import present_sets
from treec.runtime.host import run_on_host
from treec.verification.checking import check

INPUT_TYPES = [None, "float", "double", "uint8", "int32"]
AVX512 = ("-mavx512f", "-mavx512bw")
# Runs of eight trees that are all small, all larger, and then trees that go on below their tops.
SIZES = [1, 2, 9, 16, 17, 33, 49, 64, *range(65, 257, 26), 256, 3, 700, 257]

needs_avx2 = pytest.mark.skipif("avx2" not in present_sets(), reason="this CPU has no AVX2")


def on_host(*flags):
    return functools.partial(run_on_host, flags=flags)


def on_avx512(sources, rows):
    """Natively where the CPU has it, and otherwise through SIMDe's portable intrinsics."""
    if "avx512" in present_sets():
        return run_on_host(sources, rows, ("-O2", *AVX512))
    try:
        header = str(ROOT / "tests/support/simde_avx512.h")
        return run_on_host(sources, rows, ("-O0", "-mavx2", "-include", header))
    except ToolError as error:
        if "simde/" in str(error) and "No such file" in str(error):
            pytest.skip("libsimde-dev is not installed")
        raise


def on_neon(sources, rows):
    run = program_runner("aarch64-linux-gnu-gcc", ("-O1", "-static"), [tool("qemu-aarch64")])
    return run(sources, rows)


@functools.cache
def varied(dtype):
    model = varied_model(dtype, SIZES)
    return model, generate(model, CodeOptions(backend="batch")), varied_rows(model, 800)


def assert_reference_answers(model, rows, paths):
    expected = answer(model, rows, leaves=True)
    assert list(paths) == ["one row", "batch"]
    for found in paths.values():
        assert_same_bits(found.scores, expected.scores)
        np.testing.assert_array_equal(found.leaves, expected.leaves)


def plan_of(model):
    return batch.plan(make_context(model, CodeOptions(backend="batch")))


@pytest.mark.parametrize("seed", range(8))
def test_random_models_give_the_reference_answers(seed):
    model, options = random_ir(seed), CodeOptions(backend="batch", input_type=INPUT_TYPES[seed % 5])
    sources = generate(model, options)
    rows = probe_rows(model, input_dtype(model, options))
    result = check(model, sources, rows, run=on_host("-O0"))
    assert result.ok, result
    assert_no_warnings(sources, compilers=[("gcc", "clang", "g++", "clang++")[seed % 4]])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "run",
    [
        pytest.param(program_runner("gcc", ("-O0", *SANITIZERS)), id="plain"),
        pytest.param(
            program_runner("clang", ("-O0", "-mavx2", *SANITIZERS)), id="avx2", marks=needs_avx2
        ),
        pytest.param(on_avx512, id="avx512", marks=needs_avx2),
        pytest.param(on_neon, id="neon"),
    ],
)
def test_every_instruction_set_gives_the_same_bits(run, dtype):
    model, sources, rows = varied(dtype)
    assert_reference_answers(model, rows, run(sources, rows))


def test_the_varied_model_reaches_every_part_of_the_kernel():
    plan = plan_of(varied("float32")[0])
    assert {edges.levels for edges in plan.sets.bin_edges} == set(range(1, 9))
    assert len(plan.sets.bin_edges) > plan.block.positions.length
    assert plan.sets.term_counts and plan.trees.top_leaves and plan.walker.rank_keys


@needs_avx2
@pytest.mark.parametrize(
    ("compiler", "flags", "dtype"),
    [("g++", AVX512, "float64"), ("clang", AVX512, "float32"), ("gcc", ["-mavx2"], "float32")],
)
def test_the_optimized_vector_paths_give_no_warnings(compiler, flags, dtype):
    assert_no_warnings(varied(dtype)[1], "-O2", *flags, compilers=[compiler])


@pytest.mark.parametrize(
    ("dtype", "most_leaves"), [("float32", 32), ("float64", 64), ("float32", 128)]
)
def test_many_small_trees_take_one_row_by_quickscorer(dtype, most_leaves):
    model = varied_model(dtype, [1, 2, most_leaves] + [most_leaves - 12] * 44)
    assert plan_of(model).quickscorer.words == most_leaves // 32
    sources = generate(model, CodeOptions(backend="batch"))
    run = program_runner("gcc", ("-O0", *SANITIZERS))
    result = check(model, sources, varied_rows(model, 300), run=run)
    assert result.ok, result


@pytest.mark.parametrize(("column_count", "is_walked"), [(4, False), (40, True)])
def test_trees_of_depth_7_are_walked_only_if_they_test_many_columns(column_count, is_walked):
    xgboost = pytest.importorskip("xgboost")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, column_count)).astype(np.float32)
    y = np.sin(3 * X).sum(axis=1) + rng.normal(size=len(X))
    X[rng.random(X.shape) < 0.05] = np.nan
    booster = xgboost.XGBRegressor(n_estimators=48, max_depth=7, n_jobs=1).fit(X, y)
    model = treec.load(booster).to_ir()
    quickscorer = plan_of(model).quickscorer
    assert quickscorer is None if is_walked else quickscorer.words == 4
    for instructions in present_sets():
        fast = treec.Predictor(model, threads=1, instructions=instructions)
        found = [fast.predict(X[row : row + 5]) for row in range(0, len(X), 5)]
        assert_same_bits(np.concatenate(found), booster.predict(X))


@pytest.mark.parametrize(("tree_count", "dtype"), [(11, "float64"), (523, "float32")])
def test_one_row_walks_any_number_of_trees_with_many_keys(tree_count, dtype):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((90, 150)) < 0.1, np.nan, rng.normal(size=(90, 150)))
    forest = RandomForestRegressor(tree_count, max_features=2, min_samples_leaf=4, random_state=0)
    model, rows = treec.load(forest.fit(X, np.nansum(X, axis=1))).to_ir(), X.astype(dtype)
    walker = plan_of(model).walker
    assert walker.vector_keys and tree_count % walker.trees_abreast
    sources = generate(model, CodeOptions(backend="batch", input_type=c_type(rows.dtype)))
    assert_reference_answers(model, rows, program_runner("gcc")(sources, rows))


def test_leaves_with_the_same_vector_share_it():
    model = EXTREMES["300 classes"]()
    pure = [replace(t, values=np.eye(300)[np.arange(t.node_count) % 5]) for t in model.trees]
    model, rows = replace(model, trees=tuple(pure)), probe_rows(model, np.dtype("float32"))
    assert plan_of(model).combiner.values.length == 5 * 300
    sources = generate(model, CodeOptions(backend="batch"))
    assert_reference_answers(model, rows, run_on_host(sources, rows, ["-O0"]))


def test_huge_tables_are_written_as_bytes(monkeypatch):
    monkeypatch.setattr(arrays, "MOST_NUMBERS", 10)
    model, _, rows = varied("float64")
    sources = generate(model, CodeOptions(backend="batch"))
    assert sources.files["model.c"].count("static const union") == 12
    assert_reference_answers(model, rows, run_on_host(sources, rows, ["-O0"]))
    assert_no_warnings(sources, "-fsyntax-only")


@pytest.mark.parametrize(("columns", "dtype"), [(3, "float64"), (41, "float32")])
def test_nearly_complete_trees_are_filled_out(columns, dtype):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((700, columns)) < 0.02, np.nan, rng.normal(size=(700, columns)))
    forest = RandomForestRegressor(12, max_depth=5, min_samples_leaf=9, random_state=0)
    forest.fit(X, np.nansum(X, axis=1))
    model, rows = treec.load(forest).to_ir(), X.astype(dtype)
    shapes = {entry.shape for entry in plan_of(model).trees.slices}
    assert COMPLETE in shapes and min(tree.get_n_leaves() for tree in forest) < 32
    options = CodeOptions(backend="batch", input_type=c_type(rows.dtype))
    run = program_runner("gcc", ("-O0", "-march=native", *SANITIZERS))
    assert_reference_answers(model, rows, run(generate(model, options), rows))


def test_a_symmetric_tree_needs_one_test_for_each_level():
    model = symmetric_model(depth=8)
    assert plan_of(model).trees.branch_sets.length == 8 + 8  # and a spare group
    rows = varied_rows(model, 600)
    sources = generate(model, CodeOptions(backend="batch"))
    assert_reference_answers(model, rows, run_on_host(sources, rows, ["-O0"]))


@pytest.mark.parametrize("extreme", EXTREMES)
def test_extreme_models_work(extreme):
    model = EXTREMES[extreme]()
    rows = probe_rows(model, np.dtype("float32"))
    rows[:300] = np.linspace(-2001, 1, 300)[:, None]  # down the whole of a chain
    sources = generate(model, CodeOptions(backend="batch"))
    assert_reference_answers(model, sources.stands_for(rows), run_on_host(sources, rows, ["-O0"]))


def test_one_row_goes_through_symmetric_trees_by_the_blocks_tables():
    catboost = pytest.importorskip("catboost")
    rng = np.random.default_rng(0)
    X = pd.DataFrame(np.where(rng.random((300, 30)) < 0.1, np.nan, rng.normal(size=(300, 30))))
    X[30] = rng.choice(list("abc"), 300)
    y = (X[0] > 0) + X[1].isna() * 1 + (X[30] == "b")
    settings = {"cat_features": [30], "one_hot_max_size": 3, "allow_writing_files": False}
    booster = catboost.CatBoostClassifier(9, depth=4, verbose=0, **settings).fit(X, y)
    fast = treec.compile(booster, threads=1)
    plan = plan_of(fast.to_ir())
    assert not (plan.quickscorer or plan.walker)
    found = np.vstack([fast.predict_raw(X[row : row + 1]) for row in range(len(X))])
    assert_same_bits(found, booster.predict(X, prediction_type="RawFormulaVal"))


@pytest.mark.parametrize(
    ("depth", "dtype", "compiler"),
    [(1, "float32", "gcc"), (6, "float64", "clang"), (10, "float32", "gcc")],
)
def test_rows_are_walked_through_one_shallow_tree_in_place(depth, dtype, compiler):
    rng = np.random.default_rng(depth)
    X = np.where(rng.random((1101, 5)) < 0.1, np.nan, rng.normal(size=(1101, 5)))
    y = (np.nansum(X, axis=1) > 0) + np.isnan(X[:, 0]) * rng.integers(3, size=len(X))
    tree = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X, y)
    fast, rows = treec.compile(tree, threads=1), X.astype(dtype)
    assert plan_of(fast.to_ir()).single_tree.depth == depth
    for count in (15, 16, 17, len(rows)):
        np.testing.assert_array_equal(fast.predict(rows[:count]), tree.predict(rows[:count]))
    np.testing.assert_array_equal(fast.predict_proba(rows), tree.predict_proba(rows))
    np.testing.assert_array_equal(fast.predict_leaf(rows).ravel(), tree.apply(rows))
    sources = generate(fast.to_ir(), CodeOptions(backend="batch", input_type=c_type(rows.dtype)))
    run = program_runner(compiler, ("-O1", *SANITIZERS))
    assert_reference_answers(fast.to_ir(), rows, run(sources, rows))
    assert_no_warnings(sources, "-O2", compilers=[{"gcc": "g++"}.get(compiler, compiler)])


def with_statistics(many_categories, combined):
    """A CatBoost model, and a table for it with gaps and, in its first rows, unknown categories."""
    catboost = pytest.importorskip("catboost")
    rng, count = np.random.default_rng(0), 1500
    X = pd.DataFrame({"x": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count))})
    y = (X.x > 0) * 1.0 + X.x.isna()
    for name, size in {"a": 2, "b": 5, "c": 12, "d": many_categories}.items():
        codes = rng.integers(size, size=count)
        X[name], y = [f"{name}{code}" for code in codes], y + np.sin(codes * (1 + (X.x > 0.5)))
    settings = {"cat_features": list("abcd"), "allow_writing_files": False, "thread_count": 1}
    settings["max_ctr_complexity"] = combined
    booster = catboost.CatBoostClassifier(210, depth=5, verbose=0, **settings).fit(X, y > 1)
    for name in "abcd":
        X.loc[rng.integers(300, size=30), name] = "unknown"
    return booster, X[:1403]


@pytest.mark.parametrize(("many_categories", "combined"), [(20, 1), (400, 1), (400, 4)])
def test_tests_on_category_statistics_are_looked_up(many_categories, combined):
    booster, X = with_statistics(many_categories, combined)
    model = treec.load(booster).to_ir()
    expected = booster.predict(X, prediction_type="RawFormulaVal")
    for instructions in present_sets():
        fast = treec.Predictor(model, threads=1, instructions=instructions)
        assert_same_bits(fast.predict_raw(X), expected)
    statistics = plan_of(model).statistics
    assert statistics.table_count > 1 and bool(statistics.condition_count) == (combined > 1)
    assert statistics.category_count == 3  # CatBoost keeps no statistic for the column of two
    sources, rows = generate(model, CodeOptions(backend="batch")), encode(model, X)
    run = program_runner("clang", ("-O0", *SANITIZERS))
    assert_reference_answers(model, rows, run(sources, rows.astype(np.float32)))
    assert_no_warnings(sources, "-fsyntax-only")
