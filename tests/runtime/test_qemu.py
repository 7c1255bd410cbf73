"""The very image that unicorn runs, on qemu's models of real boards."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import tool
from tests.support.rigs import need_chip, small_forest
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.reference import answer
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure
from treec.witness import find_witnesses
from treec.witness.close_calls import close_calls

# The emulator, its board, and the address that the board starts from.
BOARDS = {
    "cortex-m0": ("qemu-system-arm", ["-M", "microbit"], 0),
    "cortex-m3": ("qemu-system-arm", ["-M", "mps2-an385"], 0),
    "cortex-m7": ("qemu-system-arm", ["-M", "mps2-an500"], 0),
    "cortex-m4f": ("qemu-system-arm", ["-M", "mps2-an386"], 0),
    "cortex-m33": ("qemu-system-arm", ["-M", "mps2-an505"], 0x1000_0000),
    "rv32imc": ("qemu-system-riscv32", ["-M", "virt", "-bios", "none"], 0x8000_0000),
}


def run_under_qemu(firmware, rows, folder):
    """The results, and the count of instructions run in the image but outside its harness."""
    program, board, origin = BOARDS[firmware.chip.name]
    code, harness, rows_at = firmware.image.code, firmware.image.harness, origin + 0x20000
    (folder / "code").write_bytes(code.data)
    (folder / "rows").write_bytes(rows.tobytes())
    (folder / "start.c").write_bytes(Path(__file__).with_name("qemu_start.c").read_bytes())
    layout = f"SECTIONS {{ .text {origin} : {{ *(.text.start) *(.text.*) }} }}"
    (folder / "start.ld").write_text(layout)
    entry = harness.address | (firmware.chip.family == "arm")
    defines = [f"-DHARNESS={entry}u", f"-DROWS={rows_at}u", f"-DCOUNT={len(rows)}"]
    start = firmware.compiler.compile(folder, "start.c", defines)
    firmware.compiler.link(folder, [start], ["-Wl,-e,start", "-Wl,-T,start.ld"], folder / "start")

    usage = subprocess.run([tool(program), "-help"], capture_output=True, text=True).stdout
    stepping = ["-accel", "tcg,one-insn-per-tb=on"] if "one-insn" in usage else ["-singlestep"]
    command = [
        *(program, *board, "-display", "none", "-nic", "none", "-kernel", "start"),
        *("-device", f"loader,file=code,addr={code.address},force-raw=on"),
        *("-device", f"loader,file=rows,addr={rows_at},force-raw=on"),
        *("-chardev", "file,id=out,path=results", "-semihosting-config", "enable=on,chardev=out"),
        *(*stepping, "-d", "exec,nochain", "-D", "trace"),
    ]
    subprocess.run(command, cwd=folder, check=True, timeout=60, capture_output=True)
    found = re.findall(r"\[[0-9a-f]+/([0-9a-f]+)/", (folder / "trace").read_text())
    addresses = np.array([int(address, 16) for address in found])
    code_end = code.address + len(code.data)
    is_model = (addresses >= harness.address + harness.size) & (addresses < code_end)
    return np.fromfile(folder / "results", np.int32), is_model.sum()


@pytest.mark.parametrize("cpu", BOARDS)
def test_qemu_agrees_on_every_class_and_instruction(cpu, tmp_path):
    model, rows = small_forest()
    witnesses = find_witnesses(model, np.float32).rows
    rows = np.vstack([rows[:10], witnesses[:: len(witnesses) // 15], close_calls(model, rows, 1)])
    firmware = build_predictor(generate(model, CodeOptions(cpu=need_chip(cpu))))
    classes, instructions = run_under_qemu(firmware, rows, tmp_path)
    assert classes.tolist() == answer(model, rows).predictions[:, 0].tolist()
    assert instructions == measure(firmware, rows).counts.sum()
