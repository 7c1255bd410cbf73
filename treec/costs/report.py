"""Every encoding's costs side by side: what `treec.cost` returns."""

from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources
from treec.costs.budget import Budget, choose
from treec.costs.profiler import EncodingCost, Profiler
from treec.costs.savings import describe_savings
from treec.errors import ModelError
from treec.runtime.chip import describe_tools
from treec.targets import Chip

_CHOICES = ("backend", "layout", "optimize")
_METRICS = ("flash", "ram", "stack", "mean", "worst", "worst_is")


@dataclass(frozen=True, repr=False)
class CostReport:
    """What one function of a model's C takes on a chip, in each encoding. It prints as a table.

    `flash`, `stack`, `mean` and `worst` are those of the `chosen` encoding.
    """

    chip: Chip
    function: str
    measured_with: str  # the compiler and the emulator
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
            "unit": self.chip.unit,
            "mean_over": self.mean_over,
            "encodings": encodings,
            "refusal": self.refusal and str(self.refusal),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        table = [["  encoding", "flash", "RAM", "stack", "mean", "worst", ""]]
        table += map(self._cells, self.encodings)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [f"{self.chip.name}, at -Os ({self.measured_with})", ""]
        for name, *numbers, remark in table:
            cells = [name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), remark]
            lines.append("  ".join(cells).rstrip())
        lines += [
            f"\nFlash, RAM and stack are bytes, for {self.function} alone, "
            "with every helper that it links.",
            f"Mean and worst are {self.chip.unit} for one row; the mean is over {self.mean_over}.",
        ]
        if not self.refusal:
            lines.append("* is what emit writes with these options.")
        return "\n".join(lines)

    def _cells(self, cost: EncodingCost) -> list[str]:
        numbers = (cost.flash, cost.ram, cost.stack, cost.mean, cost.worst)
        mark = "*" if not self.refusal and cost is self.chosen else " "
        return [
            f"{mark} {cost.label}",
            *("-" if number is None else f"{number:,.0f}" for number in numbers),
            cost.too_big.shortfall if cost.too_big else str(cost.worst_is),
        ]


def report_costs(
    sources: Sources, options: CodeOptions, budget: Budget, profiler: Profiler, function: str
) -> CostReport:
    """Measure each encoding. `sources` is the C that the options give without a budget."""
    costs, chip = profiler.each_encoding(options, function=function), profiler.chip
    mean_over = f"{len(profiler.typical_rows):,} {profiler.typical_kind}"
    report = partial(CostReport, chip, function, describe_tools(chip.name), mean_over)
    if budget or (chip.flash and profiler.cost(sources).too_big):
        # As in `emit`, the choice rests on `predict`, whichever function is measured.
        of_predict = costs if function == "predict" else profiler.each_encoding(options)
        try:
            sources = choose(of_predict, budget, options.optimize).sources
        except ModelError as refusal:
            return report(costs, [], refusal=refusal)
    written = profiler.cost(sources, function)
    if all(cost.program != written.program for cost in costs):
        costs = sorted([*costs, written], key=lambda cost: cost.flash)
    notes = [*sources.notes, *describe_savings(sources, profiler)]
    return report(costs, notes, [cost.program for cost in costs].index(written.program))
