import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import treec
from tests.support import ROOT, tool
from tests.support.ir_models import random_ir
from tests.support.programs import WARNINGS
from tests.support.rigs import need_chip, small_forest, small_tree
from treec.codegen.options import CodeOptions
from treec.codegen.packages import C_PACKAGES, package, package_name
from treec.codegen.sources import generate
from treec.errors import OptionError


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cmake_build(source, build, *settings):
    call(tool("cmake"), "-S", source, "-B", build, *settings)
    return call("cmake", "--build", build)


def serial_lines(firmware, count):
    """The first lines that a sketch prints on an emulated Uno."""
    command = [tool("simavr"), "-m", "atmega328p", "-f", "16000000", firmware]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as uno:
        watchdog = threading.Timer(60, uno.kill)
        watchdog.start()
        lines = [uno.stderr.readline().decode() for _ in range(count)]
        watchdog.cancel()
        uno.kill()
    return [re.sub(r"\x1b\[\d+m", "", line).strip(".\n") for line in lines]


@pytest.mark.parametrize("kind", ["arduino", "platformio"])
def test_a_library_takes_the_name_of_no_header_of_the_arduino_core(kind):
    tool("arduino-builder")
    core = Path("/usr/share/arduino/hardware/arduino/avr")
    headers = [*core.glob("cores/arduino/*.h"), *core.glob("libraries/*/src/*.h")]
    names = {path.stem for path in [*headers, *Path("/usr/lib/avr/include").glob("*.h")]}
    assert {"binary", "signal", "Wire"} <= names
    for name in filter(str.isidentifier, names):
        assert package_name(name.lower(), kind) == f"{name.lower()}_model"
    assert package_name("binary", "cmake") == "binary"


def test_the_sketch_waits_for_a_native_usb_port(tmp_path):
    treec.emit(small_tree()[0], tmp_path, "pump", package="arduino", self_test=True)
    (tmp_path / "Arduino.h").write_text("""
        #include <stdio.h>
        #define F(text) text
        static unsigned long now;
        static unsigned long millis() { return ++now; }
        static void delay(int) {}
        static struct {
            void begin(int) {}
            operator bool() { return now > 1500; }
            void println(const char *text) { if (*this) puts(text); }
        } Serial;
        void setup();
        int main() { setup(); }
    """)
    sketch = "examples/pump_example/pump_example.ino"
    call(tool("g++"), "-I.", "-Isrc", "-xc++", sketch, "src/pump.c", cwd=tmp_path)
    assert call(tmp_path / "a.out") == "self-test passed\n"


def test_packages_have_what_their_tools_ask_for():
    regressor = next(m for seed in range(9) if not (m := random_ir(seed)).is_classifier)
    sources = generate(regressor, CodeOptions("pump", cpu="rv32imc"))
    lines = package(sources, "arduino")["library.properties"].splitlines()[1:]
    properties = dict(line.split("=") for line in lines)
    assert all(properties.values()) and properties["url"].startswith("https://")
    settings = package(sources, "zephyr")["samples/predict/prj.conf"]
    assert "CONFIG_REQUIRES_FLOAT_PRINTF=y" in settings
    assert "set-target" in package(sources, "esp-idf")["README.md"]


def test_arduino_example_builds_and_runs_on_an_uno(tmp_path):
    """Its name is that of a header of the core, which would hide the library's."""
    need_chip("atmega328p")
    model, rows = small_forest()
    library, build = tmp_path / "libraries" / "binary", tmp_path / "build"
    treec.emit(model, library, "binary", package="arduino", input_type="uint8", self_test=True)
    build.mkdir()
    call(
        *(tool("arduino-builder"), "-compile", "-fqbn", "arduino:avr:uno", "-build-path", build),
        *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
        *("-tools", "/usr/bin", "-libraries", library.parent),
        # Debian's core needs a macro that its own avr-gcc lacks.
        *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
        library / "examples" / "binary_model_example" / "binary_model_example.ino",
    )
    expected = treec.load(model).predict(0 * rows[:1])[0]
    lines = serial_lines(build / "binary_model_example.ino.elf", 2)
    assert lines == ["self-test passed", f"BINARY_MODEL_CLASS_{expected}"]


def test_cmake_example_builds_and_runs(tmp_path):
    model, rows = small_tree()
    treec.emit(model, tmp_path / "a folder", "test", package="cmake", self_test=True)
    cmake_build(tmp_path / "a folder", tmp_path / "build")
    expected = treec.load(model).predict(0 * rows[:1])[0]
    printed = call(tmp_path / "build" / "test_example")
    assert printed == f"self-test passed\nTEST_CLASS_{expected}\n"


def test_cmake_regenerates_when_the_model_changes(tmp_path):
    treec.emit(small_tree()[0], tmp_path / "package", package="cmake")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "pump.h"\n'
        'int main(void) { printf("%d %d", PUMP_FEATURE_COUNT, (int)sizeof(pump_value)); }\n'
    )
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(app C)
        include(package/cmake/treec.cmake)
        treec_add_model(pump MODEL "my model.json" OPTIONS --backend branches --input-type double)
        add_executable(app main.c)
        target_link_libraries(app PRIVATE treec::pump)
    """)
    build, environment = tmp_path / "build", {**os.environ, "PYTHONPATH": str(ROOT)}
    call(tool("cmake"), "-S", tmp_path, "-B", build, f"-DTREEC_COMMAND={sys.executable};-m;treec")
    for model, printed in ((small_tree()[0], "30 8"), (small_forest()[0], "12 8")):
        treec.load(model).save(tmp_path / "my model.json")
        assert "Generating pump.c" in call("cmake", "--build", build, env=environment)
        assert call(build / "app") == printed
    assert "Generating" not in call("cmake", "--build", build, env=environment)


# Neither SDK installs from a package registry. These stand in for the CMake commands that the
# packages use, which checks their paths and their examples, though not the SDKs' own rules.
ZEPHYR = """
macro(zephyr_library_named name)
  add_library(${name} STATIC)
  target_link_libraries(app PRIVATE ${name})
  set(library ${name})
endmacro()
macro(zephyr_library_sources)
  target_sources(${library} PRIVATE ${ARGN})
endmacro()
macro(zephyr_include_directories)
  target_include_directories(${library} PUBLIC ${ARGN})
endmacro()
enable_language(C)
add_executable(app)
file(STRINGS prj.conf settings REGEX "=y$")
foreach(setting ${settings})
  string(REPLACE "=y" "" setting ${setting})
  set(${setting} y)
endforeach()
add_subdirectory(${EXTRA_ZEPHYR_MODULES}/zephyr module)
"""
ESP_IDF = """
function(idf_component_register)
  cmake_parse_arguments(ARG "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
  target_sources(app PRIVATE ${ARG_SRCS})
  target_include_directories(app PRIVATE ${ARG_INCLUDE_DIRS})
endfunction()
macro(project name)
  _project(${name} C)
  file(WRITE ${CMAKE_BINARY_DIR}/start.c "void app_main(void); int main(void) { app_main(); }")
  add_executable(app ${CMAKE_BINARY_DIR}/start.c)
  add_subdirectory(${EXTRA_COMPONENT_DIRS} component)
  add_subdirectory(main)
endmacro()
"""


@pytest.mark.parametrize(
    ("kind", "example", "hook", "text"),
    [
        ("zephyr", "samples/predict", "ZephyrConfig.cmake", ZEPHYR),
        ("esp-idf", "examples/predict", "tools/cmake/project.cmake", ESP_IDF),
    ],
    ids=["zephyr", "esp-idf"],
)
def test_sdk_example_builds_against_a_stand_in(tmp_path, monkeypatch, kind, example, hook, text):
    sdk = tmp_path / "sdk"
    (sdk / hook).parent.mkdir(parents=True)
    (sdk / hook).write_text(text)
    monkeypatch.setenv("ZEPHYR_BASE", str(sdk))
    monkeypatch.setenv("IDF_PATH", str(sdk))
    treec.emit(small_tree()[0], tmp_path / "digit", "digit", package=kind, self_test=True)
    cmake_build(tmp_path / "digit" / example, tmp_path / "build")
    assert call(tmp_path / "build" / "app").startswith("self-test passed\nDIGIT_CLASS_")


@pytest.mark.parametrize("seed", range(4))
def test_the_example_suits_any_model(tmp_path, seed):
    """Regressors, several outputs, categories, and models that decline."""
    treec.emit(random_ir(seed), tmp_path, backend="branches", package="cmake", self_test=True)
    sources = ["examples/main.c", "src/model.c"]
    call(tool("gcc"), "-std=c99", *WARNINGS, "-Isrc", *sources, "-lm", cwd=tmp_path)
    assert call(tmp_path / "a.out").startswith("self-test passed\n")


def test_platformio_example_has_the_chips_board():
    sources = generate(small_tree()[0], CodeOptions("pump", cpu="atmega2560"))
    files = package(sources, "platformio")
    assert json.loads(files["library.json"])["headers"] == "pump.h"
    assert "board = megaatmega2560" in files["examples/predict/platformio.ini"]


@pytest.mark.parametrize("kind", C_PACKAGES)
def test_a_package_can_be_written_over_an_older_one(tmp_path, kind):
    treec.emit(small_tree()[0], tmp_path, package=kind, cpu="cortex-m0")
    emitted = treec.emit(small_tree()[0], tmp_path, package=kind, cpu="rv32imc")
    assert all("Generated by treec" in path.read_text()[:1000] for path in emitted.paths)


def test_an_unknown_package_lists_the_choices(tmp_path):
    with pytest.raises(OptionError, match="arduino, platformio"):
        treec.emit(small_tree()[0], tmp_path, package="mbed")
