"""Every third-party model gives the outputs that were published or computed for it."""

import functools
import io
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from tests.support import SHARED, read_csv, shared
from tests.support.spss import recorded_nodes
from treec import importers
from treec.cli.predict import command as predict
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.data import TableOptions
from treec.errors import UnsupportedError
from treec.importers import detect
from treec.inputs import encode
from treec.inputs.files import read_inputs
from treec.reference import answer
from treec.runtime.host import run_on_host
from treec.verification.compare import differing, tolerance

FOLDERS = sorted(f"{p.parent.name}/{p.name}" for p in SHARED.glob("models/*/*") if p.is_dir())
EXCEPTIONS = ("xgboost/dump_iris", "pmml/spss_chaid_credit")
SCORED = [folder for folder in FOLDERS if folder not in EXCEPTIONS] or ["absent"]


def model_file(folder):
    return next(shared(f"models/{folder}").glob("model.*"))


def run_predict(*arguments):
    done = CliRunner().invoke(predict, list(map(str, arguments)), catch_exceptions=False)
    return pd.read_csv(io.StringIO(done.stdout), skip_blank_lines=False, dtype=str)


def references(folder):
    """Each table of outputs, with the rows to trust. pypmml counts where JPMML reads no row."""
    names = ["expected", "computed", "computed_jpmml"]
    if not (SHARED / "models" / folder / "computed_jpmml.csv").exists():
        names.append("computed_pypmml")
    for path in (p for name in names for p in shared(f"models/{folder}").glob(f"{name}.csv*")):
        table = pd.read_csv(path, skip_blank_lines=False, dtype=str)
        yield table, table.pop("refused") == "0" if "refused" in table else slice(None)


def as_numbers(table):
    return table.to_numpy(object).astype(np.float64)


def as_labels(table):
    return [text.removesuffix(".0") for text in table.iloc[:, 0].fillna("")]


def assert_gives(model, predicted, shares, raw, theirs):
    """`predicted` is a table of text; the others are arrays."""
    allowed = 1e-6 if model.combine.score_type == "float32" else 1e-11
    close = {"rtol": allowed, "atol": allowed}
    their_raw, outputs = theirs.filter(regex=r"^raw\d"), theirs.filter(regex=r"^output\d")
    if their_raw.size:
        rounded = as_numbers(their_raw).astype(raw.dtype)
        # CatBoost computed these from its own JSON, which it reads inexactly.
        np.testing.assert_allclose(
            raw, rounded, 0, 1e-14 * (model.provenance.library == "CatBoost")
        )
    if not model.is_classifier:
        values = outputs if outputs.size else theirs.iloc[:, : predicted.shape[1]]
        np.testing.assert_allclose(as_numbers(predicted), as_numbers(values), **close)
        return
    if outputs.size:
        np.testing.assert_allclose(shares[:, -outputs.shape[1] :], as_numbers(outputs), **close)
    labels = [str(label) for label in model.outputs[0].labels]
    for name in theirs:
        share = re.fullmatch(r"(?:probability|confidence)[_(](.*?)\)?", name, re.IGNORECASE)
        if share:
            ours = shares[:, labels.index(share[1])]
            np.testing.assert_allclose(ours, as_numbers(theirs[name]), **close)
    classes = theirs.filter(regex=r"^(?!output\d|raw\d|confidence|[Pp]robability)")
    if classes.size:
        assert as_labels(predicted) == as_labels(classes)


def test_all_fifty_are_here():
    shared("models")
    assert len(FOLDERS) == 50


@pytest.mark.parametrize("folder", SCORED)
def test_predict_gives_the_known_outputs_and_the_c_agrees(folder, monkeypatch):
    monkeypatch.setattr(detect, "read", functools.cache(detect.read))  # read each file once
    path, rows = model_file(folder), shared(f"models/{folder}/input.csv")
    model = importers.load(path)
    written = run_predict(
        path, rows, "--no-strict", "--raw", *["--proba"] * model.has_probabilities
    )
    ends = len(model.outputs), written.shape[1] - model.score_count
    predicted = written.iloc[:, : ends[0]]
    shares = as_numbers(written.iloc[:, ends[0] : ends[1]])
    raw = as_numbers(written.iloc[:, ends[1] :]).astype(model.combine.score_type)
    tables = list(references(folder))
    assert tables
    for theirs, trusted in tables:
        assert_gives(model, predicted[trusted], shares[trusted], raw[trusted], theirs[trusted])

    encoded = encode(model, read_inputs(model, rows, TableOptions()))
    expected = answer(model, encoded, leaves=True)
    np.testing.assert_array_equal(expected.scores, raw)
    sources = generate(model, CodeOptions())
    for found in run_on_host(sources, sources.interface.as_inputs(encoded), ["-O0"]).values():
        differences = differing(model, found, expected, tolerance(model))
        assert [kind for kind, rows in differences.items() if rows.any()] == []


def test_the_xgboost_dump_is_refused_with_the_remedy():
    with pytest.raises(UnsupportedError, match="save_model"):
        importers.load(model_file("xgboost/dump_iris"))


def test_the_credit_tree_fills_its_recorded_nodes():
    path = model_file("pmml/spss_chaid_credit")
    reached = run_predict(path, path.with_name("train.sav"), "--leaf")["leaf"].astype(int)
    nodes = recorded_nodes("spss_chaid_credit")
    leaves = {number: node.rows for number, node in enumerate(nodes) if node.column is None}
    assert reached.value_counts().to_dict() == leaves
    blank = pd.DataFrame({column.name: [np.nan] for column in importers.load(path).inputs})
    assert treec.compile(path, "branches").predict_leaf(blank).item() in leaves


@pytest.mark.parametrize("name", ["spss_c5_a", "spss_c5_b", "dmg_weighted_confidence"])
def test_pypmml_is_met_where_a_blend_is_one_level_deep(name):
    """pypmml weighs a node's children and stops. The standard, and treec, go on down each."""
    path = model_file(f"pmml/{name}")
    model, theirs = importers.load(path), read_csv(path.with_name("computed_pypmml.csv"))
    rows, (tree,), loaded = read_csv(path.with_name("input.csv")), model.trees, treec.load(model)
    blended = theirs["node_id"].isna() & theirs.iloc[:, 0].notna()
    rows, theirs = rows[blended], theirs[blended]
    families = dict(zip(tree.node_ids.tolist(), tree.children(), strict=True))
    children = [families[node] for node in loaded.predict_leaf(rows).ravel().tolist()]
    one_level = np.array([tree.blend_weights[own] @ tree.values[own] for own in children])
    assert [model.outputs[0].labels[n] for n in one_level.argmax(1)] == theirs.iloc[:, 0].tolist()
    shallow = np.array([tree.is_leaf[own].all() for own in children])
    assert shallow.any() == (name != "spss_c5_b")
    confidences = loaded.predict_proba(rows).max(1)
    np.testing.assert_allclose(confidences[shallow], theirs["confidence"][shallow])
