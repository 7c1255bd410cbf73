"""Times reading memory, and adding leaves one by one: python -m benchmarks.predict.limits"""

import ctypes
from pathlib import Path

import numpy as np

from benchmarks.predict.cells import LARGE
from benchmarks.predict.worker import best_seconds
from treec.toolchain.compiler import build_library

ROW_BYTES = {"9 floats": 36, "1,000 floats": 4000, "784 doubles": 6272}
TREES = 500
ROW_LINES, TABLE_LINES = 351, 11_346  # of QuickScorer's bitvectors, for the XGBoost of 300 trees


def main() -> None:
    source = {"limits.c": Path(__file__).with_name("limits.c").read_text()}
    code = ctypes.CDLL(str(build_library(source, ("-O3", "-march=native"))))
    for title, size in ROW_BYTES.items():
        words = np.ones(LARGE * size // 8, np.uint64)
        seconds = best_seconds(lambda x=words: code.read_all(x.ctypes, ctypes.c_size_t(len(x))))
        print(f"reading rows of {title}: {seconds / LARGE * 1e9:.1f} ns a row")
    values, leaves = np.ones(64), np.random.default_rng(0).integers(0, 64, 8 * TREES, np.uint8)
    sizes = ctypes.c_size_t(TREES), ctypes.c_size_t(LARGE)
    seconds = best_seconds(lambda: code.add_all(values.ctypes, leaves.ctypes, *sizes))
    print(f"adding {TREES} doubles: {seconds / LARGE * 1e9:.1f} ns a row")
    table = np.ones(64 * (TABLE_LINES + 1), np.uint8)
    table = table[-table.ctypes.data % 64 :]
    places = 64 * np.random.default_rng(0).integers(0, TABLE_LINES, LARGE, np.uint32)
    seconds = best_seconds(
        lambda: code.read_lines(table.ctypes, places.ctypes, ctypes.c_size_t(LARGE))
    )
    print(f"reading {ROW_LINES} scattered lines: {seconds / LARGE * ROW_LINES * 1e9:.1f} ns a row")


if __name__ == "__main__":
    main()
