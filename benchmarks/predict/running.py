"""Deciding who runs which cell, and gathering their times."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.predict.cells import HUGE, LARGE, QUICK, TABLE_FORMS, Cell
from benchmarks.predict.environments import ONE_THREAD, PEERS, ROOT, build, worker_command
from benchmarks.predict.models import RECIPES, prepare, prepare_ydf_data
from treec.runtime.cpu import core_count, present_sets
from treec.toolchain.compiler import build_library

Results = dict[str, dict[str, dict[str, Any]]]  # by cell, then by predictor
_NO_TEXT = {  # peers that take no text in some form of table, for one library's models
    ("own", "lightgbm", "polars"),
    ("own", "lightgbm", "arrow"),
    ("lignum", "lightgbm", "frame"),
}
_CONTENDER = 1.5  # on millions of rows, only peers this close to the fastest are worth the wait


def treec_variants(cell: Cell) -> list[str]:
    others = [f"treec {name}" for name in present_sets()[1:]]
    if cell.form == "csv":
        return ["treec"]
    if cell.rows < LARGE or cell.form != "array":
        return ["treec", *others[:-1]]
    threads = ["treec 2 threads"] * (core_count() > 1)
    return ["treec", *threads, *(others if cell.rows == LARGE else others[:-1])]


def peers_for(cell: Cell) -> list[str]:
    if cell.model == "pipeline":
        return ["own", "onnxruntime"]
    return [
        name
        for name, peer in PEERS.items()
        if RECIPES[cell.model].library in peer.libraries
        and (cell.form in peer.takes or cell.form not in (*TABLE_FORMS, "csv", "c"))
        and (name, RECIPES[cell.model].library, cell.form) not in _NO_TEXT
        and (name != "ydf" or cell.model in {entry.model for entry in QUICK})
    ]


def build_all(cells: list[Cell], work: Path, seconds: float) -> Results:
    """Fit the models and build the peers. Returns a note for each peer that cannot run a cell."""
    results: Results = {cell.name: {} for cell in cells}
    folders = {cell.model: prepare(cell.model, work) for cell in cells}
    prepare_ydf_data(work)
    for cell in cells:
        for name in peers_for(cell):
            if problem := build(name, folders[cell.model], work, seconds):
                results[cell.name][name] = {"note": problem}
    return results


def time_all(cells: list[Cell], work: Path, results: Results) -> None:
    for is_huge in (False, True):
        jobs: dict[str, list[Cell]] = {}
        for cell in (cell for cell in cells if (cell.rows == HUGE) == is_huge):
            peers = [name for name in peers_for(cell) if name not in results[cell.name]]
            peers = _contenders(peers, results.get(Cell(cell.model).name, {})) if is_huge else peers
            for name in treec_variants(cell) + peers:
                jobs.setdefault(name, []).append(cell)
        for name, own in jobs.items():
            _time(name, own, work, results)
    for cell in cells:
        _compare_answers(results[cell.name])


def _contenders(peers: list[str], large: dict[str, dict[str, Any]]) -> list[str]:
    times = {name: large[name]["ns"] for name in peers if "ns" in large.get(name, {})}
    return [n for n in peers if n not in times or times[n] <= _CONTENDER * min(times.values())]


def _time(name: str, cells: list[Cell], work: Path, results: Results) -> None:
    print(f"timing {name}: {len(cells)} cells", file=sys.stderr)
    timer = build_library({"timer.c": Path(__file__).with_name("timer.c").read_text()})
    command = [*worker_command(name, work), "time", work, timer, *(cell.name for cell in cells)]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | ONE_THREAD, text=True)
    for found in (json.loads(line) for line in output.splitlines() if line.startswith("{")):
        results[found.pop("cell")][name] = found


def _compare_answers(found: dict[str, dict[str, Any]]) -> None:
    """A time counts only for the same answers; a peer that rounds thresholds may miss a few."""
    expected = found["treec"]["answers"]
    for name, entry in found.items():
        answers = entry.pop("answers", expected)
        if name != "ydf" and (share := np.isclose(answers, expected, 1e-3, 1e-4).mean()) < 0.8:
            entry["note"] = f"its answers differ on {1 - share:.0%} of the rows"
