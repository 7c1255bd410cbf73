"""Measuring each build of a model that is worth it."""

from treec.codegen.choice import candidates
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.costs.profiler import Cost, Profiler
from treec.ir import Model

_CODE_OUTGROWS_TABLES = 1024  # bytes of tables, past which code is always the larger


def measure_each(
    model: Model, options: CodeOptions, profiler: Profiler, flash: int | None
) -> list[Cost]:
    """One cost for each distinct program, the smallest first.

    Code is slow to compile, and is left out where even the tables are over `flash`.
    """
    distinct: dict[bytes, Cost] = {}
    for candidate in sorted(candidates(model, options), key=lambda c: c.backend != "tables"):
        smallest = min((cost.flash for cost in distinct.values()), default=0)
        is_hopeless = flash is not None and smallest > max(flash, _CODE_OUTGROWS_TABLES)
        if candidate.backend == "tables" or not is_hopeless:
            cost = profiler.cost(generate(model, candidate))
            distinct.setdefault(cost.program, cost)
    return sorted(distinct.values(), key=lambda cost: cost.flash)


def label(sources: Sources) -> str:
    """The options that give this build."""
    options = sources.options
    words = [f"--layout {options.layout}" if options.layout else f"--backend {options.backend}"]
    if options.backend == "tables" and options.optimize == "speed":
        words.append("--optimize speed")
    return " ".join(words)
