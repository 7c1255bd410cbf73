"""Whether time and memory grow in step with a model: python -m benchmarks.scaling [AXIS...]

Each cell is the larger model's CPU seconds, then how many times the smaller one's time and peak
memory it takes. The larger has ten times as much of one thing.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable

from tests.support.ir_models import balanced, grown
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.ir import Model, file
from treec.witness import find_witnesses

AXES: dict[str, tuple[int, Callable[[int], Model]]] = {
    "trees": (200, lambda count: grown(balanced(31), classes=2, trees=count)),
    "nodes": (7_000, lambda count: grown(balanced(count // 2), features=16, classes=2)),
    "depth": (200, lambda count: grown(list(range(count - 1)))),
    "features": (500, lambda count: grown(balanced(count), features=count, classes=2)),
    "classes": (30, lambda count: grown(balanced(63), classes=count, trees=10)),
}
STAGES: dict[str, Callable[[Model], object]] = {
    "save, load": lambda model: file.loads(file.dumps(model)),
    "branches": lambda model: generate(model, CodeOptions(backend="branches")),
    "batch": lambda model: generate(model, CodeOptions(backend="batch")),
    "tables": lambda model: generate(model, CodeOptions(backend="tables", cpu="cortex-m0")),
    "witness rows": find_witnesses,
}


def measure(stage: Callable[[Model], object], model: Model) -> tuple[float, int]:
    start = time.process_time()
    stage(model)
    seconds = time.process_time() - start
    tracemalloc.start()
    stage(model)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak


def main() -> None:
    for stage in STAGES.values():
        stage(grown(balanced(7), trees=2))  # imports, and compiles the templates
    print("| model |", " | ".join(STAGES), "|\n|---" + "|--:" * len(STAGES) + "|")
    for axis in sys.argv[1:] or AXES:
        size, make = AXES[axis]
        small, large, cells = make(size), make(10 * size), []
        for stage in STAGES.values():
            time_one, peak_one = measure(stage, small)
            time_ten, peak_ten = measure(stage, large)
            cells.append(
                f"{time_ten:.2f} s, {time_ten / time_one:.0f}x, {peak_ten / peak_one:.0f}x"
            )
        print(f"| {10 * size:,} {axis} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
