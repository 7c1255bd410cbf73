"""WindowFeatures against its definition, and as a step before each library's models."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treec
from tests.support.windows import labelled_windows, small_pipeline
from treec.errors import DataError, ModelError, OptionError, UnsupportedError
from treec.witness.windows import witness_windows


def ratio(part, whole):
    return min(1024 * part // whole, 1023) if whole else 0


def by_definition(x, y):
    """The features of x, and of x with y, in Python's own integers, as the manual words them."""
    n = len(x)
    mean, y_mean = sum(x) // n, sum(y) // n
    variance = sum((a - mean) ** 2 for a in x) // n
    y_variance = sum((b - y_mean) ** 2 for b in y) // n
    covariance = sum((a - mean) * (b - y_mean) for a, b in zip(x, y, strict=True)) // n
    correlation = ratio(abs(covariance), math.isqrt(variance) * math.isqrt(y_variance))
    norms = [math.isqrt(a * a + b * b) for a, b in zip(x, y, strict=True)]
    loop = [*list(zip(x, y, strict=True))[:: max(1, n // 32)], (x[0], y[0])]
    found = {
        "x mean": mean,
        "x variance": variance,
        "x minimum": min(x),
        "x maximum": max(x),
        "x range": max(x) - min(x),
        "x energy": sum(a * a for a in x) // n,
        "x mean step": sum(abs(a - b) for a, b in pairwise(x)) // n,
        "x crossings": sum((a > mean) != (b > mean) for a, b in pairwise(x)),
        "x peaks": sum(max(mean, x[i - 1]) < x[i] >= x[i + 1] for i in range(1, n - 1)),
        "x y covariance": covariance,
        "x y correlation": -correlation if covariance < 0 else correlation,
        "x y signed area": sum(a * d - c * b for (a, b), (c, d) in pairwise(loop)) // n,
        "x variance share": ratio(variance, variance + y_variance),
        "x y norm minimum": min(norms),
        "x y norm maximum": max(norms),
        "x y norm range": max(norms) - min(norms),
        "x y norm rms": math.isqrt(sum(a * a for a in x) // n + sum(b * b for b in y) // n),
    }
    for level in range(1, 5):
        size, half = 2**level, 2 ** (level - 1)
        blocks = [x[start : start + size] for start in range(0, n - size + 1, size)]
        details = [abs(sum(block[:half]) - sum(block[half:])) // size for block in blocks]
        found[f"x band {level} energy"] = sum(size * d * d for d in details) // n
    return found


@pytest.mark.parametrize("length", [32, 101])
def test_features_are_as_defined(length):
    step = treec.WindowFeatures().fit(np.zeros((1, length, 2), int))
    windows = witness_windows(step.window_, 20)
    expected = pd.DataFrame([by_definition(*window.T.tolist()) for window in windows])
    found = step.transform(windows)
    assert {name for name in found if not name.startswith("y")} == set(expected)
    pd.testing.assert_frame_equal(found[list(expected)].astype(np.int64), expected)


def test_a_sensors_axes_share_the_largest_power_of_ten_that_fits():
    names = ["acc_x", "acc_y", "gyroX", "gyroY", "light", "pressure"]
    X = np.tile([0.5, -3.9, 250.5, 1, 700, 101_325], (1, 8, 1))
    step = treec.WindowFeatures(channels=names).fit(X)
    assert [c.scale for c in step.window_.channels] == [1000, 1000, 100, 100, 1, 0.1]
    means = step.transform(X).filter(regex="mean$").iloc[0]
    assert means.tolist() == [500, -3900, 25050, 100, 700, 10133]
    assert "gyroX gyroY norm rms" in step.get_feature_names_out()


def test_readings_that_lose_more_than_in_training_are_warned_of():
    step = treec.WindowFeatures().fit(np.ones((1, 4, 1), int))
    with pytest.warns(treec.TreecWarning, match="beyond int16"):
        assert step.transform(np.full((1, 4, 1), 40_000))["x mean"][0] == 32767
    with pytest.warns(treec.TreecWarning, match="fractions are rounded away"):
        assert step.transform(np.full((1, 4, 1), -2.5))["x mean"][0] == -3


def final_steps(name):
    if name == "xgboost":
        return [pytest.importorskip(name).XGBClassifier(n_estimators=3, max_depth=2)]
    if name == "lightgbm":
        return [pytest.importorskip(name).LGBMRegressor(n_estimators=4, verbose=-1)]
    if name == "catboost":
        kind = pytest.importorskip(name).CatBoostClassifier
        return [kind(3, depth=2, verbose=0, allow_writing_files=False, thread_count=1)]
    return [StandardScaler(), RandomForestClassifier(3, max_depth=3, random_state=0)]


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost", "scaled forest"])
def test_a_saved_pipeline_answers_as_the_pipeline_does(name, tmp_path):
    X, y = labelled_windows()
    features = treec.WindowFeatures(channels=["a[x]", "a[y]", "a[z]"])
    pipeline = make_pipeline(features, *final_steps(name)).fit(X[::2], y[::2])
    treec.load(pipeline).save(tmp_path / "model.json")
    model = treec.load(tmp_path / "model.json")
    np.testing.assert_array_equal(model.predict(X), pipeline.predict(X).ravel())
    assert set(model.feature_names) < set(features.get_feature_names_out())


def test_a_predictor_takes_windows_lists_and_recordings():
    pipeline, (X, _) = small_pipeline(), labelled_windows()
    fast, expected = treec.compile(pipeline), pipeline.predict(X)
    np.testing.assert_array_equal(fast.predict(X), expected)
    np.testing.assert_array_equal(fast.predict(X[:3].tolist()), expected[:3])
    assert fast.predict_one(X[5]) == fast.predict_one(X[5].tolist()) == expected[5]
    recording = pd.DataFrame(np.vstack(X[:9]), columns=["x", "y", "z"])[["z", "x", "y"]]
    np.testing.assert_array_equal(fast.predict(recording)[::2], expected[:9])
    with pytest.raises(DataError, match="windows x 20 samples x 3 channels"):
        fast.predict(X[0])


def test_explanations_use_the_features_names():
    pipeline, (X, _) = small_pipeline(), labelled_windows()
    model = treec.load(pipeline)
    totals = model.contributions(X[:5]).sum(axis=1)
    np.testing.assert_allclose(totals, model.predict_raw(X[:5]), atol=1e-12)
    [[reason]] = model.reasons(X[:1], top=1)
    assert reason[1] == pipeline[0].transform(X[:1])[reason[0]][0]
    text = treec.explain.text(model)
    assert any(f"] {name} <=" in text for name in model.feature_names)
    assert "x times 1000" in text and "missing" not in text


def test_a_wrapper_around_the_step_is_refused_by_name():
    voting = VotingClassifier([("a", small_pipeline())]).fit(*labelled_windows())
    with pytest.raises(UnsupportedError, match=r"WindowFeatures.* first step"):
        treec.load(voting)


@pytest.mark.parametrize("export", ["sql", "prolog", "pmml", "spss"])
def test_exports_refuse_by_name(export):
    with pytest.raises(UnsupportedError, match="WindowFeatures"):
        getattr(treec.explain, export)(small_pipeline(), tree=0)


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, np.zeros((5, 8)), "windows x samples x channels"),
        ({}, [[[1]] * 8, [[1]] * 7], "same length"),
        ({}, np.full((1, 8, 1), np.nan), r"gap: X\[0, 0, 0\]"),
        ({}, np.zeros((1, 3, 2)), "from 4 to 4,096"),
        ({}, np.zeros((1, 8, 128)), "in that order"),
        ({"step": 9}, np.zeros((1, 8, 2)), "step=9"),
        ({"scale": [1, 0]}, np.zeros((1, 8, 2)), "above zero"),
        ({"channels": ["a"]}, np.zeros((1, 8, 2)), "each of 2 channels"),
        ({"channels": ["a", "a"]}, np.zeros((1, 8, 2)), "same name"),
    ],
)
def test_bad_windows_and_settings(settings, X, message):
    with pytest.raises((DataError, OptionError), match=message):
        treec.WindowFeatures(**settings).fit(X)


@pytest.mark.parametrize("damage", [(b'"step":10', b'"step":0'), (b",[0]]", b",[7]]")])
def test_a_damaged_window_is_refused(damage, tmp_path):
    X, y = labelled_windows()
    pipeline = make_pipeline(treec.WindowFeatures(), DecisionTreeClassifier(random_state=0))
    treec.load(pipeline.fit(X[..., :1], y)).save(path := tmp_path / "model.json")
    path.write_bytes(path.read_bytes().replace(*damage))
    with pytest.raises(ModelError, match="damaged"):
        treec.load(path)
