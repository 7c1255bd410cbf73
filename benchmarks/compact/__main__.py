"""Held-out accuracy against linked flash on a Cortex-M0, for compact models and for others.

    pip install emlearn hessboost
    python -m benchmarks.compact [TABLE ...] [--only compact]

A table is one of the five that are named in `cases`, or a CSV file whose last column is the target.
The other models' results are kept in treec's build cache, so they are computed once.
"""

import argparse
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np

import treec
from benchmarks.chips.memo import remember
from benchmarks.compact import baselines
from benchmarks.compact.baselines import Result, best_within
from benchmarks.compact.cases import CPU, TABLES, Case, load_case
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.inputs import encode
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure
from treec.toolchain.cache import make_key

BUDGETS = (1024, 4096, 16384)
# Each column of other models: its family, and how many times the budget it gets.
COLUMNS = {
    "imported, 3x": ("treec", 3),
    "imported, 6x": ("treec", 6),
    "emlearn, 1x": ("emlearn", 1),
    "hessboost, 1x": ("hessboost", 1),
}
_PACKAGES = ("treec", "scikit-learn", "emlearn", "hessboost")
_EMULATED_ROWS = 50


def compact_cells(case: Case, budget: int) -> list[str]:
    """Its score, flash, mean instructions and seconds of fitting. The C must agree with Python."""
    kind = treec.CompactClassifier if case.train.classifies else treec.CompactRegressor
    estimator = kind(max_flash=budget, cpu=CPU, input_type=case.input_type, larger_budgets=False)
    start = time.process_time()
    model = estimator.fit(case.train.frame, case.train.target).to_ir()
    seconds, predictions = time.process_time() - start, estimator.predict(case.test.frame)
    sources = generate(model, CodeOptions(cpu=CPU))
    firmware = build_predictor(sources)
    trace = measure(
        firmware, sources.interface.as_inputs(encode(model, case.test.frame[:_EMULATED_ROWS]))
    )
    assert np.array_equal(trace.results[:, 0], predictions[:_EMULATED_ROWS])
    numbers = (firmware.image.flash, trace.counts.mean(), seconds)
    return [_spelled(case, case.test.score(predictions)), *(f"{n:,.0f}" for n in numbers)]


def others(case: Case, family: str) -> dict[int, Result | None]:
    budgets = [n * budget for name, n in COLUMNS.values() if name == family for budget in BUDGETS]
    rows = [case.train.numbers, case.train.target, case.test.numbers, case.test.target]
    recipe = [Path(baselines.__file__).read_bytes(), *map(version, _PACKAGES), case.input_type]
    key = make_key(family, str(budgets), *recipe, *(array.tobytes() for array in rows))
    return remember(key, ".baseline", lambda: best_within(case, family, budgets))


def _spelled(case: Case, score: float) -> str:
    return f"{score:.4f}" if case.train.classifies else f"{-score:,.5g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--only", choices=("compact", "others"))
    arguments = parser.parse_args()
    own = [] if arguments.only == "others" else ["compact", "flash", "instructions", "seconds"]
    columns = {} if arguments.only == "compact" else COLUMNS
    print("| table | budget |", " | ".join([*own, *columns]), "|")
    print("|---|" + "--:|" * (1 + len(own) + len(columns)))
    for case in map(load_case, arguments.tables):
        for budget in BUDGETS:
            cells = compact_cells(case, budget) if own else []
            for family, times in columns.values():
                found = others(case, family)[times * budget]
                cells.append(_spelled(case, found.score) if found else "none fits")
            print(
                f"| {Path(case.name).name} | {budget // 1024} KB |",
                " | ".join(cells),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
