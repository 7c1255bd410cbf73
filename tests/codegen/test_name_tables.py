"""A caller in another language, here ctypes, learns the names without the header."""

import ctypes
import itertools

import pytest
from msgspec.structs import replace

from tests.support.kernel_models import varied_model
from tests.support.programs import assert_no_warnings
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.ir import Combine, Input, Output
from treec.ir.text import TextHash
from treec.toolchain.compiler import build_library

LONG = "é" * 3000
INPUTS = (
    Input('größe "*/ ??/\\'),
    Input("class name", "nominal", ("red", "", "日本\n")),
    Input(LONG, "nominal", (10, 2.5, 3.0, True)),
    Input("city", "text", encoder=TextHash()),
    *(Input(f"x{number}") for number in range(4)),
)


def with_outputs(*outputs):
    model = varied_model("float32", [5])
    return replace(model, inputs=INPUTS, outputs=outputs, combine=Combine((0.0,) * len(outputs)))


def lister(model, backend):
    sources = generate(model, CodeOptions("pump", backend))
    assert_no_warnings(sources, compilers=["gcc", "clang++"])
    library = ctypes.CDLL(str(build_library(sources.files, ["-O0"])))

    def names(kind, *arguments):
        function = getattr(library, f"pump_{kind}_name")
        function.restype = ctypes.c_char_p
        assert function(*arguments, -1) is None
        found = (function(*arguments, number) for number in itertools.count())
        return [name.decode() for name in itertools.takewhile(lambda name: name is not None, found)]

    return names


@pytest.mark.parametrize("backend", ["branches", "tables"])
def test_the_names_are_the_users_own(backend):
    names = lister(with_outputs(Output("y", ("<=50K", ">50K"), link="sigmoid")), backend)
    assert names("column")[:6] == [INPUTS[0].name, "class name", LONG, "city", "city", "x0"]
    assert len(names("column")) == 9
    assert names("category", 1) == ["red", "", "日本\n"]
    assert names("category", 2) == ["10", "2.5", "3", "True"]
    assert [names("category", feature) for feature in (-1, 0, 3, 9)] == [[]] * 4
    assert names("class") == ["<=50K", ">50K"]


def test_each_output_has_its_own_classes():
    outputs = Output("y", ("no", "yes"), link="sigmoid"), Output("z", (3, 7), link="sigmoid")
    names = lister(with_outputs(*outputs), "branches")
    assert [names("class", output) for output in range(-1, 3)] == [
        [],
        ["no", "yes"],
        ["3", "7"],
        [],
    ]


def test_a_chip_spends_no_flash_on_names():
    files = generate(varied_model("float32", [5]), CodeOptions("pump", cpu="cortex-m0")).files
    assert "pump_column_name" not in "".join(files.values())
