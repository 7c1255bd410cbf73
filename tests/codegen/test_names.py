import re
import subprocess

import msgspec
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import IsolationForest, RandomForestClassifier

import treec
from tests.support import tool
from tests.support.ir_models import random_ir
from tests.support.programs import WARNINGS, assert_no_warnings
from tests.support.rigs import need_chip
from treec.codegen.common.literals import number
from treec.codegen.common.names import Names, comment, model_prefix
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.ir import Combine, Input, Model, Output, Provenance, tree_from_tests
from treec.ir import Test as Split
from treec.verification.checking import check

HOSTILE = [
    *('say "hi"', "*/ evil /*", "what??/", "back\\", "two\nlines", "<script>", "{{ 7 * 7 }}"),
    *(
        "int",
        "class",
        "template",
        "1st",
        "年龄",
        "Ωμέγα",
        "\u202eevil",
        "nul\0byte",
        "",
        " ",
        "%s%n",
    ),
    *("age", "Age", "âge", "age_2", "h", "none", "feature count", "value", "predict", "tree 0"),
    *("flash", "leaf values", "workspace size", "x" * 500),
]


def hostile_model(words=HOSTILE, target="*/ target\\", categories=HOSTILE):
    inputs = tuple(Input(name, "nominal", tuple(categories)) for name in words)
    tests = [[Split(1, [0, 4, 9], [1, 1, 1, 2], 2, match=True)], [], []]
    return Model(
        inputs=inputs,
        trees=(tree_from_tests([-1, 0, 0], tests, np.eye(len(words))[:3]),),
        combine=Combine((0.0,) * len(words)),
        outputs=(Output(target, tuple(words), len(words)),),
        provenance=Provenance("*/", "\n", "??/"),
    )


@pytest.mark.parametrize("backend", ["branches", "tables", "batch"])
def test_hostile_names_stay_text(backend):
    model = hostile_model()
    sources = generate(model, CodeOptions('../9 "lives" */', backend))
    assert set(sources.files) == {"model_9_lives.c", "model_9_lives.h"}
    assert_no_warnings(sources, compilers=["gcc", "clang++"])
    assert check(model, sources).ok


@pytest.mark.parametrize(
    "choices",
    [{"backend": backend} for backend in ("branches", "tables", "batch")]
    + [{"cpu": "cortex-m0", "layout": layout} for layout in ("ranks", "code")],
)
def test_columns_may_be_named_after_every_identifier_in_the_c(choices):
    options = CodeOptions("fit", self_test=True, **choices)
    models = [hostile_model(list("abc")), *map(random_ir, range(6))]
    text = "".join(generate(model, options).files["fit.c"] for model in models)
    stems = {stem.lower() for stem in re.findall(r"\bfit_+(\w+)", text, re.IGNORECASE)}
    words = [
        "steps",
        "words",
        "start",
        "expf",
        *sorted(stems - {"steps", "words", "start", "expf"}),
    ]
    # A category or a class follows its column's name, so these spell the ends of identifiers.
    endings = sorted({word.partition("_")[2] for word in words} - {""})
    sources = generate(hostile_model(words, "predict", endings), options)
    slots = [slot.identifier for slot in sources.interface.slots]
    assert slots[:4] == ["FIT_STEPS", "FIT_WORDS", "FIT_START", "FIT_EXPF"]
    assert_no_warnings(sources, "-fsyntax-only", compilers=["gcc"])


def test_identifiers_are_distinct_and_readable():
    names = Names("pump")
    wanted = ["Oil temp (°C)", "age", "Âge", "<=50K", ">50K", -1, 1, "年龄", "feature count"]
    assert [names.constant(word).removeprefix("PUMP_") for word in wanted] == [
        *("OIL_TEMP_DEGC", "AGE", "AGE_2", "LE_50K", "GT_50K", "MINUS_1", "1", "NIANLING"),
        "FEATURE_COUNT_2",
    ]


@pytest.mark.parametrize("name", ["math", "m", "INT8", "stdint"])
def test_a_name_cannot_shadow_the_standard_library(name):
    assert model_prefix(name) == f"{name}_model"


@pytest.mark.parametrize(("name", "prefix"), [("m", "m_model"), ("3d", "model_3d"), ("a b", "")])
def test_emit_says_when_it_changes_a_name_beyond_its_punctuation(name, prefix, tmp_path):
    notes = treec.emit(hostile_model(list("abc")), tmp_path, name).notes
    assert [note.split(",")[0] for note in notes] == [f"the C is named {prefix}"] * bool(prefix)


def test_a_name_that_holds_a_word_of_c_builds_for_an_atmega():
    X = pd.DataFrame({"double": list("abc") * 20, "expf": list("xy") * 30})
    booster = CatBoostClassifier(2, depth=2, verbose=0, allow_writing_files=False)
    booster.fit(X, X["double"] == "a", cat_features=list(X))
    assert treec.verify(booster, X, cpu=need_chip("atmega328p"), name="double_tap").ok


def compiles(source, body, folder):
    """Whether the model's header lets this C compile, and the notes of `emit`."""
    notes = treec.emit(source, folder, "md", cpu="cortex-m0").notes
    (folder / "main.c").write_text(f'#include "md.h"\n{body}\n')
    command = [tool("gcc"), "-std=c11", "-fsyntax-only", "main.c"]
    return subprocess.run(command, cwd=folder).returncode == 0, notes


def test_every_model_of_one_table_has_the_same_classes(tmp_path):
    X, y = pd.DataFrame({"x": np.arange(40.0)}), pd.Series(["ir", "abd"] * 20, name="activity")
    tree, forest = treec.CARTClassifier().fit(X, y), RandomForestClassifier(2).fit(X, y)
    common = '_Static_assert(MD_CLASS_ABD == 0 && MD_CLASS_IR == 1, "");'
    named = '_Static_assert(MD_ACTIVITY_IR == MD_CLASS_IR, "");'
    assert compiles(tree, common + named, tmp_path) == (True, ())
    assert compiles(forest, common, tmp_path) == (True, ())


def test_an_isolation_forests_classes_are_named_and_its_numbers_warned_of(tmp_path):
    forest = IsolationForest(n_estimators=2).fit(np.arange(20.0)[:, None])
    body = '_Static_assert(MD_CLASS_ANOMALY == MD_CLASS_MINUS_1 && MD_CLASS_INLIER == 0, "");'
    ok, notes = compiles(forest, body, tmp_path)
    assert ok and notes[0].endswith("not a label: 0 is MD_CLASS_1, 1 is MD_CLASS_MINUS_1")
    assert "NOT its label" in (tmp_path / "md.h").read_text()


@given(st.text(alphabet="*/?\\\n\r a"))
def test_a_comment_cannot_end_early(text):
    shown = f"/* {comment(text)} */"
    assert shown.count("*/") == shown.count("/*") == 1
    assert "??" not in shown and shown.isprintable()


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_float_literal_reads_back(value):
    assert np.float32(number(value, np.float32).removesuffix("f")) == value


def test_models_of_every_back_end_share_one_program_and_one_source_file(tmp_path):
    model, names = msgspec.structs.replace(random_ir(3), value_type="float32"), []
    for backend in ["branches", "tables", "batch"]:
        for name in (f"{backend}_one", f"{backend}_two"):
            names.append(name)
            for file, text in generate(model, CodeOptions(name, backend)).files.items():
                (tmp_path / file).write_text(text)
    calls = "".join(f"{name}_predict_raw(x, scores[{i}]);" for i, name in enumerate(names))
    main = (
        f"int main(void) {{ const float x[8] = {{1}}; {names[0]}_score scores[6][8]; {calls} "
        "for (int i = 1; i < 6; i++) { if (scores[i][0] != scores[0][0]) return 1; } return 0; }\n"
    )
    for suffix, others in (("h", [f"{name}.c" for name in names]), ("c", [])):
        includes = "".join(f'#include "{name}.{suffix}"\n' for name in names)
        (tmp_path / "main.c").write_text(includes + main)
        command = [tool("gcc"), "-std=c99", *WARNINGS, "main.c", *others, "-o", "both", "-lm"]
        subprocess.run(command, cwd=tmp_path, check=True)
        assert subprocess.run(tmp_path / "both").returncode == 0
