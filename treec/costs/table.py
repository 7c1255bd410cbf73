"""Every encoding's costs side by side: what `treec cost` prints."""

from dataclasses import dataclass
from typing import Any

from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.budget import Budget, choose
from treec.costs.encodings import label, measure_each
from treec.costs.profiler import Cost, Profiler
from treec.costs.savings import describe_savings
from treec.errors import ModelError
from treec.ir import Array, Model
from treec.runtime.chip import describe_tools
from treec.targets import Chip, find_chip


@dataclass(frozen=True)
class CostTable:
    chip: Chip
    rig: str  # the compiler and the emulator
    mean_over: str
    costs: list[Cost]  # smallest first
    chosen: Cost | None  # what `emit` writes, given the same options
    refusal: ModelError | None  # why there is none
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        return {
            "cpu": self.chip.name,
            "measured_with": self.rig,
            "unit": self.chip.unit,
            "mean_over": self.mean_over,
            "encodings": [self._figures(cost) for cost in self.costs],
            "refusal": self.refusal and str(self.refusal),
            "notes": self.notes,
        }

    def _figures(self, cost: Cost) -> dict[str, Any]:
        options = cost.sources.options
        timing = ("stack", "mean", "worst", "worst_is")
        return {
            "backend": options.backend,
            "layout": options.layout,
            "optimize": options.optimize,
            "chosen": cost is self.chosen,
            "flash": cost.flash,
            "ram": cost.ram,
            **{name: cost.timing and getattr(cost.timing, name) for name in timing},
            "too_big": cost.too_big and str(cost.too_big),
        }

    def __str__(self) -> str:
        unit = self.chip.unit
        lines = [["  encoding", "flash", "RAM", "stack", "mean", "worst", ""]]
        lines += [self._cells(cost) for cost in self.costs]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = [
            "  ".join(
                [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), remark]
            ).rstrip()
            for name, *numbers, remark in lines
        ]
        legend = [
            "Flash, RAM and stack are bytes, for predict alone, with every helper that it links.",
            f"Mean and worst are {unit} for one row; the mean is over {self.mean_over}.",
            *(["* is what emit writes with these options."] if self.chosen else []),
        ]
        return "\n".join([f"{self.chip.name}, at -Os ({self.rig})", "", *table, "", *legend])

    def _cells(self, cost: Cost) -> list[str]:
        name = f"{'*' if cost is self.chosen else ' '} {label(cost.sources)}"
        cells, timing = [name, f"{cost.flash:,}", f"{cost.ram:,}"], cost.timing
        if timing is None:
            return [*cells, "-", "-", "-", cost.too_big.shortfall if cost.too_big else ""]
        figures = (timing.stack, round(timing.mean), timing.worst)
        return [*cells, *(f"{figure:,}" for figure in figures), timing.worst_is]


def tabulate(model: Model, options: CodeOptions, budget: Budget, rows: Array | None) -> CostTable:
    """`rows` are encoded."""
    chip, rig = find_chip(options.cpu), describe_tools(options.cpu)
    default = generate(model, options)
    profiler = Profiler(model, default, rows)
    chosen = profiler.cost(default)
    costs = measure_each(model, options, profiler, chip.flash)
    if same := [cost for cost in costs if cost.program == chosen.program]:
        chosen = same[0]
    else:
        costs = sorted([*costs, chosen], key=lambda cost: cost.flash)
    mean_over = f"{len(profiler.typical_rows):,} {profiler.typical_kind}"
    if budget or chosen.too_big:
        try:
            chosen = choose(costs, budget, options.optimize)
        except ModelError as refusal:
            return CostTable(chip, rig, mean_over, costs, None, refusal, [])
    notes = [*chosen.sources.notes, *describe_savings(model, chosen.sources, profiler)]
    return CostTable(chip, rig, mean_over, costs, chosen, None, notes)
