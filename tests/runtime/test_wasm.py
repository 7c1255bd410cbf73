"""The WebAssembly package, in Node and in Chromium. Python's answers for the same records judge."""

import functools
import html
import http.server
import json
import os
import re
import subprocess
import threading
import warnings

import numpy as np
import pytest
from msgspec.structs import replace

import treec
from tests.support import ROOT, assert_same_bits, tool
from tests.support.kernel_models import varied_model, varied_rows
from tests.support.texts import ward
from treec.codegen import wasm
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import DataError, OptionError, StaleFilesError, ToolError, UnsupportedError
from treec.inputs import RowEncoder
from treec.inputs.notes import TableNotes
from treec.ir import Input, Output
from treec.ir.conventions import XGBOOST
from treec.ir.text import TextHash
from treec.reference import answer
from treec.runtime.wasm import run_in_node

pytest.importorskip("ziglang")

BOOSTER = ROOT / "examples/models/booster.json"
MARKUP = '</script><i>"\\ ${x} */\u2028'


def in_node(folder, script, data=None):
    """What the script returns. It has the package's `load`, and `data` by way of JSON."""
    program = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ load }} from "./model.js";
        const data = JSON.parse(readFileSync(0));
        const attempt = (work) => {{ try {{ return work(); }} catch (e) {{ return e.message; }} }};
        const plain = (_, x) => (ArrayBuffer.isView(x) ? Array.from(x, String) : x);
        console.log(JSON.stringify(await (async () => {{ {script} }})(), plain));"""
    command = [tool("node"), "--input-type=module", "-e", program]
    done = subprocess.run(command, cwd=folder, input=json.dumps(data).encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def package(source, folder, **options):
    treec.emit(source, folder, name="model", package="wasm", **options)
    return folder


def floats(texts, like):
    return np.array(list(map(float, texts))).astype(like.dtype).reshape(like.shape)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_simd128_gives_the_same_bits(dtype):
    tool("node")
    model = varied_model(dtype, [1, 2, 9, 15, 16, 17, 31, 32, 33, 256, 700])
    rows, sources = varied_rows(model, 1100), generate(model, CodeOptions(cpu="wasm"))
    expected, paths = answer(model, rows, leaves=True), run_in_node(sources, rows)
    assert list(paths) == ["one row", "batch"]
    for found in paths.values():
        assert_same_bits(found.scores, expected.scores)
        np.testing.assert_array_equal(found.leaves, expected.leaves)


@pytest.fixture(scope="module")
def pipeline():
    """It scales one column in float32 and one in float64, and refuses an unseen label."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

    table = ward().rename(columns={"pain": MARKUP}).astype({"frailty": "float32"})
    X, y = table[["age", "frailty", MARKUP]], table.outcome.replace("well", MARKUP)
    steps = (MinMaxScaler(), ["age"]), (MinMaxScaler(), ["frailty"]), (OneHotEncoder(), [MARKUP])
    booster = HistGradientBoostingClassifier(max_iter=15, min_samples_leaf=2)
    fitted = make_pipeline(make_column_transformer(*steps), booster).fit(X, y)
    return fitted, X, json.loads(X.to_json(orient="records", double_precision=2))


@pytest.fixture(scope="module")
def folder(pipeline, tmp_path_factory):
    return package(pipeline[0], tmp_path_factory.mktemp("package"))


def test_records_get_the_librarys_answers(pipeline, folder):
    fitted, X, records = pipeline
    script = """const model = await load(), rows = model.encode(data);
        return [model.predict(data), model.predictOne(data[0]), model.classes, model.featureNames,
            model.predict([]), model.predictRaw(data), model.predictRaw(rows),
            model.predictProba(data)];"""
    *found, scores, again, probabilities = in_node(folder, script, records)
    labels = list(fitted.predict(X))
    assert found == [labels, labels[0], list(fitted.classes_), list(X), []]
    expected = fitted.decision_function(X)
    assert_same_bits(floats(scores, expected), expected)
    assert again == scores
    expected = fitted.predict_proba(X)
    np.testing.assert_allclose(floats(probabilities, expected), expected, atol=1e-14, rtol=0)


def test_a_wrong_call_names_its_cause(pipeline, folder, tmp_path):
    other = package(BOOSTER, tmp_path) / "model.wasm"
    script = """const model = await load(), [record, other] = data;
        const calls = [record, [[1, 2, 3]], new Float64Array(4), [{ ...record, age: new Date() }]];
        return [...calls.map((call) => attempt(() => model.predict(call))),
            await load(readFileSync(other)).catch((error) => error.message)];"""
    messages = in_node(folder, script, [pipeline[2][0], str(other)])
    causes = ["array of objects", "array of objects", "a row has 3", '"age" holds', "copy both"]
    assert [cause in text for cause, text in zip(causes, messages, strict=True)] == [True] * 5


def test_the_package_runs_in_chromium(pipeline, folder, tmp_path):
    fitted, X, records = pipeline
    (folder / "records.json").write_text(json.dumps(records))
    (folder / "index.html").write_text(
        """<meta charset="utf-8"><img src="hold"><pre></pre><script type="module">
        import { load } from "./model.js";
        try {
            const model = await load(), data = await (await fetch("records.json")).json();
            const found = [model.predict(data), Array.from(model.predictRaw(data))];
            document.querySelector("pre").textContent = JSON.stringify(found);
        } finally { fetch("done"); }</script>"""
    )
    is_done = threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):  # Chromium prints the page once its picture has come
            if self.path == "/done":
                is_done.set()
            elif self.path == "/hold":
                is_done.wait(60)
            super().do_GET()

    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [tool("chromium"), *flags.split(), f"--user-data-dir={tmp_path}"]
    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command.append(f"http://127.0.0.1:{server.server_port}/")
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
        server.shutdown()
    labels, scores = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert labels == list(fitted.predict(X))
    assert_same_bits(np.array(scores), fitted.decision_function(X))


COLUMNS = (
    Input("plain number"),
    Input("Trimmed", trimmed=True, missing_texts=("-99", "n.a."), refuses_missing=True),
    Input("coded", "nominal", known_numbers=(1.0, 2.5), refuses_unseen=True),
    Input("words", "nominal", ("red", " red", "é", "NA", "__proto__", "2020-01-01")),
    Input("mixed", "nominal", ("1", "2.50", "true", "x y"), trimmed=True, missing_texts=("-99",)),
    Input("constructor", "nominal", (1, 0, 1000, 2.5), trimmed=True),
    Input("spss", "nominal", ("red", "é"), codes=(1, 2.5), refuses_unseen=True),
    Input("hashed", "text", encoder=TextHash(), missing_texts=("-99",), refuses_missing=True),
)
ORDINARY = dict(zip((c.name for c in COLUMNS), (1, 1, 1, "red", "1", 1, "red", "a"), strict=True))
CELLS = [
    *(None, True, False, 0, 1, 2, 2.5, -0.5, -99, 1000, 1e-7, 1.5e-5, 1e22, 0.1, 4.9),
    *("", " ", "red", " red", "red\xa0", "\ufeffred", "Red", "e\u0301", "NA", "na", "None", "."),
    *("1", "1.0", " 01 ", "+1e0", "\uff11", "1_000", "1,000", "2,5", "2.5", "0x1", "1e", "-inf"),
    *("nan", "TRUE", "false", "-99", " -99", "-99.0", "n.a.", "x\xa0y", "__proto__", "toString"),
    *("2020-01-01 00:00:00", "\U0001f600" * 20_000),
]


def with_inputs(inputs, **changes):
    return replace(varied_model("float64", [120]), inputs=inputs, **changes)


def in_python(encoder, records):
    """The rows and whether there was a warning, or None for an error."""
    notes = TableNotes()
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            rows = encoder.encode(encoder.table(records), notes).rows
            notes.report()
    except DataError:
        return None
    return rows, any("not seen" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("strict", [True, False])
def test_every_kind_of_cell_and_key_is_read_as_in_python(strict, tmp_path):
    model = with_inputs(COLUMNS, **({} if strict else {"conventions": XGBOOST}))
    others = {name: cell for name, cell in ORDINARY.items() if name != "constructor"}
    batches = [[ORDINARY | {name: cell}] for name in ORDINARY for cell in CELLS]
    batches += [[ORDINARY, ORDINARY | {"words": 1}], [ORDINARY | {"mixed": "new"}] * 10]
    batches += [[others], [others, ORDINARY], [ORDINARY | {"Constructor": 0, "more": [1]}]]
    for keys in (["CONSTRUCTOR"], ["_constructor "], ["Constructor", "CONSTRUCTOR"]):
        batches.append([others | dict.fromkeys(keys, 0)])
    batches.append([{name.replace(" ", "_"): cell for name, cell in ORDINARY.items()}])
    script = """let warned;
        const model = await load(undefined, { strict: data.strict, warn: () => (warned = true) });
        const read = (records) => ((warned = false), [model.encode(records), warned]);
        return data.batches.map((records) => attempt(() => read(records)));"""
    folder = package(treec.Model(model), tmp_path, backend="branches")
    outcomes = in_node(folder, script, {"strict": strict, "batches": batches})
    encoder = RowEncoder(model, strict)
    for records, found in zip(batches, outcomes, strict=True):
        if (expected := in_python(encoder, records)) is None:
            assert isinstance(found, str) and re.match("column|the records", found), records
        else:
            assert not isinstance(found, str) and found[1] == expected[1], (records, found)
            np.testing.assert_array_equal(floats(found[0], expected[0]), expected[0], str(records))


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (Input("odd", "nominal", garbled_names=(("a", "b"),)), "'odd', as XGBoost garbled"),
        (Input("odd", "nominal", ("1", "2"), codes=(0, 1)), "'odd', as one category's label"),
        (Input("odd", "nominal", (2**60, 2**60 + 1)), r"'odd', as it has labels beyond 2\*\*53"),
    ],
)
def test_a_column_that_javascript_cannot_read_is_refused_by_name(column, words, tmp_path):
    with pytest.raises(UnsupportedError, match=words):
        package(treec.Model(with_inputs((column, *COLUMNS[1:]))), tmp_path)
    assert not list(tmp_path.iterdir())


def test_other_refusals(tmp_path, monkeypatch):
    long_classes = (Output("y", (0, 2**60), link="sigmoid"),)
    with pytest.raises(UnsupportedError, match="classes beyond"):
        package(treec.Model(with_inputs(COLUMNS, outputs=long_classes)), tmp_path)
    for options in ({"cpu": "cortex-m0"}, {"input_type": "int16"}, {"missing": False}):
        with pytest.raises(OptionError, match=f"leave.*out|{next(iter(options))}="):
            package(BOOSTER, tmp_path, **options)
    with pytest.raises(OptionError, match="not for wasm"):
        treec.emit(BOOSTER, tmp_path, cpu="wasm", package="cmake")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match=r"needs Node\.js"):
        treec.verify(BOOSTER, cpu="wasm")


def test_a_package_can_be_checked_and_written_again(tmp_path):
    package(BOOSTER, tmp_path)
    package(BOOSTER, tmp_path, check=True)
    with (tmp_path / "model.wasm").open("ab") as binary:
        binary.write(b"\0")
    with pytest.raises(StaleFilesError, match=r"model\.wasm is stale"):
        package(BOOSTER, tmp_path, check=True)
    package(BOOSTER, tmp_path)  # with no need of `force`
    [example] = re.findall(
        r"(const model = .*?)console", (tmp_path / "README.md").read_text(), re.S
    )
    assert in_node(tmp_path, f"{example} return model.predictOne(record);") == 0


def test_verify_checks_free_text_and_notices_a_wrong_reader(monkeypatch):
    tool("node")
    table = ward()
    model = treec.train(table, "outcome", text=["history"], evaluate=False, max_depth=3).model
    result = treec.verify(model, table, cpu="wasm")
    assert result.ok and "Node" in result.subject, result
    assert [c.name for c in result.comparisons] == [
        "C, one row",
        "C, batch",
        "JavaScript, from records",
    ]
    describe, reordered = wasm._describe, {"categories": ["B", "A", "O"]}
    monkeypatch.setattr(
        wasm, "_describe", lambda c, *rest: describe(c, *rest) | (reordered if c.categories else {})
    )
    assert "JavaScript, from records: DIFFERS" in str(treec.verify(model, cpu="wasm"))
