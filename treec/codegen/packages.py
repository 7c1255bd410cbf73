"""The C as a ready library for a build system, with an example program."""

from dataclasses import dataclass

from treec.codegen.common.interface import Interface
from treec.codegen.common.names import model_prefix, string_literal
from treec.codegen.sources import MARK_LINE, Sources
from treec.errors import OptionError, option
from treec.ir.window import SAMPLE_TYPE
from treec.templating import render

# For each package, its files beside src/ and the README, and their templates in packages/.
_FILES = {
    "arduino": {
        "library.properties": "arduino/library.properties",
        "examples/{name}_example/{name}_example.ino": "sketch.c",
    },
    "platformio": {
        "library.json": "platformio/library.json",
        "examples/predict/platformio.ini": "platformio/platformio.ini",
        "examples/predict/src/main.c": "main.c",
        "examples/predict/src/sketch.cpp": "sketch.c",
    },
    "cmake": {
        "CMakeLists.txt": "cmake/CMakeLists.txt",
        "cmake/treec.cmake": "cmake/treec.cmake",
        "examples/main.c": "main.c",
    },
    "zephyr": {
        "zephyr/module.yml": "zephyr/module.yml",
        "zephyr/Kconfig": "zephyr/Kconfig",
        "zephyr/CMakeLists.txt": "zephyr/CMakeLists.txt",
        "samples/predict/CMakeLists.txt": "zephyr/sample.cmake",
        "samples/predict/prj.conf": "zephyr/prj.conf",
        "samples/predict/src/main.c": "main.c",
    },
    "esp-idf": {
        "CMakeLists.txt": "esp-idf/CMakeLists.txt",
        "idf_component.yml": "esp-idf/idf_component.yml",
        "examples/predict/CMakeLists.txt": "esp-idf/example.cmake",
        "examples/predict/main/CMakeLists.txt": "esp-idf/main.cmake",
        "examples/predict/main/main.c": "main.c",
    },
}
C_PACKAGES = tuple(_FILES)
PACKAGES = (*C_PACKAGES, "wasm")  # that one is built, by treec.runtime.wasm

# What each package's C is for, where the user names no chip.
DEFAULT_CPUS = {
    "arduino": "atmega328p",
    "platformio": "cortex-m0",
    "cmake": "host",
    "zephyr": "cortex-m0",
    "esp-idf": "rv32imc",
    "wasm": "wasm",
}

# A package's src/ is on the include path, where its header and one of these would hide each other.
_C_HEADERS = (
    "alloca assert complex ctype errno fcntl fenv inttypes iso646 locale setjmp signal stdalign "
    "stdarg stdatomic stdnoreturn strings tgmath threads uchar unistd wctype"
)
_ARDUINO_HEADERS = (
    "arduino binary client eeprom hardwareserial hardwareserial_private hid ipaddress new "
    "pins_arduino pluggableusb print printable server softwareserial spi stream udp usbapi usbcore "
    "usbdesc wcharacter wire wiring_private wstring"
)


def package_name(name: str, kind: str) -> str:
    """The name, changed if it is a system header's. Some file systems ignore case."""
    taken = _C_HEADERS.split()
    if kind in ("arduino", "platformio"):
        taken += _ARDUINO_HEADERS.split()
    prefix = model_prefix(name)
    return f"{prefix}_model" if prefix.lower() in taken else prefix


@dataclass(frozen=True)
class ExampleLine:
    """A line of the example that fills a slot, or has an encoder fill an input's slots."""

    value: str
    comment: str
    slot: str = ""
    encoder: str = ""


def package(sources: Sources, kind: str) -> dict[str, str]:
    """Every file of the package, by its path in the package's folder."""
    if kind not in _FILES:
        raise OptionError(f"unknown package {kind!r}; choose from {', '.join(C_PACKAGES)}")
    name, api, options = sources.name, sources.interface, sources.options
    if "predictions" not in api.functions:
        raise OptionError(f"a package's example calls predict; add that to {option('functions')}")
    window_bytes = sources.window.size * SAMPLE_TYPE.itemsize if sources.window else 0
    values = {
        "kind": kind,
        "name": name,
        "NAME": name.upper(),
        "api": api,
        "mark": MARK_LINE,
        "version": "1.0.0",
        "summary": sources.summary,
        "cpu": options.cpu,
        "arguments": " ".join(options.arguments()[2:])  # all but the name
        + (" --data path/to/table.csv" if options.conversion else ""),
        "self_test": options.self_test,
        "window": sources.window,
        "example_lines": _example_lines(api),
        "board": options.target.board,
        # Room for printf and the model's own frames, and for the example's and self-test's rows.
        "stack_size": 2048 + 2 * len(api.slots) * api.value_dtype.itemsize + 2 * window_bytes,
    }
    templates = {"README.md": f"{kind}/README.md", **_FILES[kind]}
    return {f"src/{file}": text for file, text in sources.files.items()} | {
        path.format(name=name): render(f"packages/{template}.j2", **values)
        for path, template in templates.items()
    }


def _example_lines(api: Interface) -> list[ExampleLine]:
    texts = {encoder.first_slot: encoder for encoder in api.encoders if encoder.input.encoder}
    lines, index = [], 0
    while index < len(api.slots):
        slot, width = api.slots[index], 1
        if (text := texts.get(index)) and text.input.encoder:
            lines.append(ExampleLine(string_literal("text"), text.subject, encoder=text.function))
            width = len(text.input.encoder.slot_names)
        else:
            value = api.categories[index].members[0].identifier if index in api.categories else "0"
            lines.append(ExampleLine(value, slot.comment, slot=slot.identifier))
        index += width
    return lines
