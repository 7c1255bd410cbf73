# ruff: noqa: RUF001
import subprocess
import sys

import cffi
import msgspec
import numpy as np
import pandas as pd
import pytest

from tests.support import dataset, tool
from tests.support.programs import SANITIZERS, assert_no_warnings
from tests.support.rigs import need_chip
from tests.support.texts import CONTRASTED
from treec import DirtyCategoryEncoder
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.ir import Combine, Input, Model, Output, tree_from_tests
from treec.ir import Test as Split
from treec.ir.text import TextHash
from treec.reference.text import encode_text
from treec.toolchain.compiler import Compiler, build, build_library
from treec.verification.texts import check_texts

# Each text is copied to the heap, where the sanitizer sees a read past its end.
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "ward.h"
int main(void) {
    uint32_t size;
    ward_value x[WARD_FEATURE_COUNT];
    while (fread(&size, sizeof size, 1, stdin) == 1) {
        char *text = calloc(size + 1, 1);
        if (fread(text, 1, size, stdin) != size) return 1;
        ward_encode_notes(NULL, x);
        ward_encode_notes(text, x);
        fwrite(x, sizeof x, 1, stdout);
        free(text);
    }
    return 0;
}
"""
FOREIGN = [
    "Cardiopatía isquémica",
    "ΣΑΚΧΑΡΏΔΗΣ διαβήτης",
    "Гипертония",
    "肺癌，高血压",
    "straße \U00020000",
    "a very long item that runs on well beyond the forty eight characters that count",
    "aaaaaaaa */ ??/ \\",
]


def model_of(*inputs):
    stump = tree_from_tests([-1, 0, 0], [[Split(0, [0.5], [1, 2], 1)], [], []], [0, 0, 1])
    return Model(inputs=inputs, trees=(stump,), combine=Combine((0.0,)), outputs=(Output(),))


def text_input(cells, **options):
    [encoder] = DirtyCategoryEncoder(**options).fit(pd.DataFrame({"notes": cells})).encoders_
    return Input("notes", "text", encoder=encoder)


def assert_c_agrees(column, texts):
    sources = generate(model_of(column), CodeOptions("ward", "branches"))
    files = {**sources.files, "driver.c": DRIVER}
    program = build(Compiler((tool("gcc"),)), files, ["-O1", *SANITIZERS], "", ["-lm"])
    stream = b"".join(np.uint32(len(text)).tobytes() + text for text in texts)
    done = subprocess.run([program], input=stream, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    expected = encode_text(column.encoder, texts)
    wrong = (np.frombuffer(done.stdout).reshape(expected.shape) != expected).any(1)
    assert [text for text, differs in zip(texts, wrong, strict=True) if differs] == []
    return expected


def mutations(texts, count):
    """Texts with bytes lost, repeated and thrown in, so that many are not even UTF-8."""
    random, data = np.random.default_rng(0), [text.encode() for text in texts]
    extras = [b" ", b",", b" and ", b"\xcc\x81", b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80"]
    extras += ["É\N{EM DASH}ſ\U0001f600"[i].encode() for i in range(4)] + [b"y" * 44, b"\0"]
    for _ in range(count):
        text = data[random.integers(len(data))]
        for _ in range(random.integers(4)):
            at, pool = random.integers(len(text) + 1), [extras, data, [random.bytes(1), b""]]
            choices = pool[random.integers(3)]
            text = (
                text[:at] + choices[random.integers(len(choices))] + text[at + random.integers(2) :]
            )
        yield text


def test_c_groups_real_text_as_python_does_seen_or_not():
    cells = dataset("tate")[0].medium
    distinct = cells.unique().tolist()[::2]
    texts = [*(cell.encode() for cell in distinct), *mutations(distinct, 500)]
    slots = assert_c_agrees(text_input(cells[::3]), texts)
    assert slots.any(0).mean() > 0.8 and slots.any(1).mean() > 0.8


def test_c_agrees_on_any_bytes_with_abbreviations_and_corrections():
    spellings = ["cardiopatia", "cardiopatias", "ictus", "acv", *FOREIGN]
    groups = pd.DataFrame({"spelling": spellings, "group": ["a", "", "b", "b", *"cdefghi"]})
    abbreviations = {"ГБ": "Гипертония", "x": "", "ci": "cardiopatia, ictus", "y" * 47: "acv"}
    column = text_input(FOREIGN, groups=groups, abbreviations=abbreviations, separators=",")
    samples = [*spellings, *abbreviations, "гб x CI", "", "y" * 100_000, "w " * 30]
    slots = assert_c_agrees(
        column, [*(s.encode() for s in samples), *mutations(samples[:-2], 4000)]
    )
    assert slots.any(0).all()


def test_c_keeps_opposites_apart_unless_the_model_has_no_contrasts():
    seen, unseen = map(list, zip(*CONTRASTED, strict=True))
    column = text_input(seen)
    texts = [*(text.encode() for text in unseen), *mutations([*seen, *unseen, "un", "a"], 4000)]
    assert not assert_c_agrees(column, texts)[: len(unseen)].any()
    stored = msgspec.to_builtins(column.encoder)
    del stored["contrasts"]
    older = Input("notes", "text", encoder=msgspec.convert(stored, type(column.encoder)))
    assert assert_c_agrees(older, texts)[:2].any(1).all()


def every_kind():
    return model_of(
        text_input([*FOREIGN, "asthma", "heart failure"], abbreviations={"hf": "heart failure"}),
        Input("ward", "nominal", ("north", "São João", 'a"b')),
        Input("sex", "nominal", ("man", "woman"), trimmed=True, missing_texts=("ma",)),
        Input("code", "text", encoder=TextHash()),
    )


def test_every_kind_of_string_column_compiles_without_warnings():
    assert_no_warnings(generate(every_kind(), CodeOptions("ward", "branches")))


@pytest.mark.parametrize("cpu", ["host", "cortex-m0", "atmega328p"])
def test_every_kind_of_string_column_is_verified(cpu):
    model = every_kind()
    sources = generate(model, CodeOptions("ward", cpu=cpu if cpu == "host" else need_chip(cpu)))
    [comparison] = check_texts(model, sources)
    assert comparison.rows > 50 and comparison.difference is None


def test_verification_names_the_text_on_which_the_c_differs():
    model = model_of(text_input(["asthma", "heart failure"]))
    sources = generate(model, CodeOptions("ward", "branches"))
    sources.files["ward.c"] = sources.files["ward.c"].replace("threshold = 440", "threshold = 999")
    [comparison] = check_texts(model, sources)
    assert "'asthm'" in comparison.difference.origin


def encoder_in_c(column, **choices):
    """A function from a text to what the C returns for it and puts in the first slot."""
    sources = generate(model_of(column), CodeOptions("ward", "branches", **choices))
    value_type, ffi = sources.interface.value_type, cffi.FFI()
    ffi.cdef(f"int ward_encode_notes(const char *, {value_type} *);")
    library = ffi.dlopen(str(build_library(sources.files, ["-O1"])))

    def encode(text):
        row = ffi.new(f"{value_type}[]", len(sources.interface.slots))
        result = library.ward_encode_notes(ffi.NULL if text is None else text.encode(), row)
        return result, None if np.isnan(row[0]) else row[0]

    return encode


SEX = {"name": "notes", "kind": "nominal", "categories": ("male", "female")}


def test_an_encoder_says_whether_it_knew_the_label():
    encode = encoder_in_c(Input(**SEX, codes=(1.0, 2.0), missing_texts=("-9",)))
    assert [encode(text) for text in ("male", "female", "2")] == [(1, 0), (1, 1), (1, 1)]
    assert {encode(text) for text in ("Male", " male", "mal", "males", "3")} == {(0, 2)}
    assert {encode(text) for text in (None, "", "-9")} == {(1, None)}


def test_a_trimmed_column_loses_the_spaces_that_python_strips():
    column = Input("notes", "nominal", ("new york", "à"), trimmed=True)
    assert_no_warnings(generate(model_of(column), CodeOptions("ward", "branches")))
    encode = encoder_in_c(column)
    spaces = [space for space in map(chr, range(sys.maxunicode)) if space.isspace()]
    assert {encode(f"{space} new york{space}") for space in spaces} == {(1, 0)}
    assert [encode(text) for text in (" à ", "à\u200b", "  ")] == [(1, 1), (0, 2), (1, None)]


def test_a_missing_value_that_cannot_be_taken_is_not_known():
    refusing = Input(**SEX, refuses_missing=True, refuses_unseen=True)
    for encode in (encoder_in_c(refusing), encoder_in_c(Input(**SEX), input_type="uint8")):
        assert [encode(text)[0] for text in (None, "", "male")] == [0, 0, 1]
    header = generate(model_of(refusing), CodeOptions()).files["model.h"]
    assert "the source library refuses a missing value or an unseen label" in header


def test_free_text_is_known_if_every_item_has_a_group_and_a_hash_cannot_tell():
    encode = encoder_in_c(text_input(["asthma", "heart failure"]))
    assert [encode(text)[0] for text in ("Asthma, heart failur", "asthma, gout", None)] == [1, 0, 1]
    encode = encoder_in_c(Input("notes", "text", encoder=TextHash(), refuses_missing=True))
    assert [encode(text)[0] for text in ("anything", None)] == [-1, 0]
