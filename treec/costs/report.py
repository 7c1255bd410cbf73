"""Every encoding's costs side by side: what `treec.cost` returns."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources
from treec.costs.budget import Budget, check_fit, choose
from treec.costs.profiler import EncodingCost, Profiler
from treec.costs.savings import describe_savings
from treec.errors import ModelError
from treec.runtime.chip import describe_tools
from treec.targets import Chip

_CHOICES = ("backend", "layout", "optimize")
_METRICS = ("flash", "ram", "stack", "mean", "worst", "cycles", "worst_is", "no_bound")


@dataclass(frozen=True, repr=False)
class CostReport:
    """What one function of a model's C takes on a chip, in each encoding. It prints as a table.

    `flash`, `stack`, `mean`, `worst` and `cycles` are those of the `chosen` encoding.
    """

    chip: Chip
    function: str
    measured_with: str  # the compiler and the emulator
    cflags: Sequence[str]  # the user's, which follow treec's own
    mean_over: str  # how many rows, and of which kind
    encodings: list[EncodingCost]  # smallest first
    notes: list[str]
    chosen_index: int = 0
    refusal: ModelError | None = None  # why `emit` would write no encoding

    @property
    def chosen(self) -> EncodingCost:
        """The encoding that `emit` would write. If there is none, this raises `emit`'s error."""
        if self.refusal:
            raise self.refusal
        return self.encodings[self.chosen_index]

    flash = property(attrgetter("chosen.flash"))
    stack = property(attrgetter("chosen.stack"))
    mean = property(attrgetter("chosen.mean"))
    worst = property(attrgetter("chosen.worst"))
    cycles = property(attrgetter("chosen.cycles"))

    def as_dict(self) -> dict[str, object]:
        """The same in plain values, as for JSON."""
        encodings = [
            {name: getattr(cost.options, name) for name in _CHOICES}
            | {"chosen": not self.refusal and cost is self.chosen}
            | {name: getattr(cost, name) for name in _METRICS}
            | {"too_big": cost.too_big and str(cost.too_big)}
            for cost in self.encodings
        ]
        return {
            "cpu": self.chip.name,
            "function": self.function,
            "measured_with": self.measured_with,
            "cflags": list(self.cflags),
            "unit": self.chip.unit,
            "mean_over": self.mean_over,
            "encodings": encodings,
            "refusal": self.refusal and str(self.refusal),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        columns = ["flash", "RAM", "stack", "mean", "worst"]
        if self.chip.has_known_cycles:
            columns.append("cycles")
        table = [["  encoding", *columns, ""]]
        table += (self._cells(cost, columns) for cost in self.encodings)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        flags = f"with {shlex.join(self.cflags)}" if self.cflags else "at -Os"
        lines = [f"{self.chip.name}, {flags} ({self.measured_with})", ""]
        for name, *numbers, remark in table:
            cells = [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), remark]
            lines.append("  ".join(cells).rstrip())
        lines += [
            f"\nFlash, RAM and stack are bytes, for {self.function} alone, "
            "with every helper that it links.",
            f"Mean and worst are {self.chip.unit} for one row; the mean is over {self.mean_over}.",
        ]
        if self.chip.has_known_cycles:
            lines.append(
                "Cycles are the worst case with no wait states and a one-cycle multiplier."
            )
        if not self.refusal:
            lines.append("* is what emit writes with these options.")
        return "\n".join(lines)

    def _cells(self, cost: EncodingCost, columns: list[str]) -> list[str]:
        numbers = (getattr(cost, column.lower()) for column in columns)
        mark = "*" if not self.refusal and cost is self.chosen else " "
        return [
            f"{mark} {cost.label}",
            *("-" if number is None else f"{number:,.0f}" for number in numbers),
            cost.too_big.shortfall if cost.too_big else str(cost.worst_is),
        ]


def report_costs(
    sources: Sources, options: CodeOptions, budget: Budget, profiler: Profiler
) -> CostReport:
    """Measure each encoding. `sources` is the C that the options give without a budget."""
    costs, chip = profiler.each_encoding(options), profiler.chip
    mean_over = f"{len(profiler.typical_rows):,} {profiler.typical_kind}"
    tools = describe_tools(chip.name)
    report = partial(CostReport, chip, profiler.function, tools, options.cflags, mean_over)
    try:
        if budget:
            written, notes = choose(costs, budget, options.optimize, profiler), []
        else:
            written, notes = profiler.cost(sources), check_fit(sources, options, profiler)
    except ModelError as refusal:
        return report(costs, _obstacles(costs), refusal=refusal)
    if all(cost.program != written.program for cost in costs):
        costs = sorted([*costs, written], key=lambda cost: cost.flash)
    notes += [*_obstacles(costs), *written.sources.notes]
    notes += describe_savings(written.sources, profiler)
    return report(costs, notes, [cost.program for cost in costs].index(written.program))


def _obstacles(costs: list[EncodingCost]) -> list[str]:
    """Why each encoding that was run has no bound, if it has none."""
    unproved = (cost for cost in costs if cost.mean is not None and cost.no_bound)
    return [f"{cost.label} has no proven bound, as {cost.no_bound}" for cost in unproved]
