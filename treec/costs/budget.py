"""Choosing the encoding that meets a budget of flash and instructions."""

from dataclasses import dataclass

from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources
from treec.costs.profiler import EncodingCost, Profiler
from treec.errors import ModelError, OptionError, ToolError
from treec.runtime.emulation import TooBigError
from treec.targets import find_chip


class BudgetError(ModelError):
    """No encoding meets the budget."""


@dataclass(frozen=True)
class Budget:
    """Limits on the C's `predict`. A budget with no limit is false."""

    max_flash: int | None = None  # bytes
    max_instructions: int | None = None  # in the worst case; cycles on AVR

    def __post_init__(self) -> None:
        for limit in (self.max_flash, self.max_instructions):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise OptionError(f"a budget must be a positive whole number, not {limit!r}")

    def __bool__(self) -> bool:
        return self.max_flash is not None or self.max_instructions is not None

    def excesses(self, cost: EncodingCost) -> list[tuple[int, int, str]]:
        """For each limit that an encoding is over: what it takes, the limit, and of what."""
        needs = [
            (cost.flash, self.max_flash, "bytes of flash"),
            (cost.worst, self.max_instructions, f"{find_chip(cost.options.cpu).unit} at worst"),
        ]
        return [(n, limit, what) for n, limit, what in needs if n and limit and n > limit]


def fit_on_chip(
    sources: Sources, options: CodeOptions, budget: Budget, profiler: Profiler
) -> Sources:
    """The C that the options gave, or the encoding that a budget or a small chip calls for."""
    chip, too_big = profiler.chip, None
    try:
        if chip.flash and not budget:
            too_big = profiler.cost(sources).too_big
        if not (budget or too_big):
            return sources
        chosen = choose(profiler.each_encoding(options, budget.max_flash), budget, options.optimize)
    except ToolError as error:
        if budget:
            raise
        if too_big:
            raise too_big from error
        # Writing C needs no compiler or emulator.
        return sources.with_notes([f"whether it fits was not checked: {error}"])
    purpose = "for the budget" if budget else f"to fit the {chip.name}"
    costs = f"{chosen.flash:,} bytes of flash, {chosen.worst:,} {chip.unit} at worst"
    note = f"picked {chosen.label} {purpose}: {costs} ({chosen.worst_is})"
    return chosen.sources.with_notes([note])


def choose(costs: list[EncodingCost], budget: Budget, optimize: str | None) -> EncodingCost:
    """The smallest encoding within the budget; the fastest if asked, or if only flash is limited.

    `costs` has the smallest first.
    """
    fitting = [cost for cost in costs if not cost.too_big]
    if not fitting:
        raise TooBigError(f"in its smallest encoding, {costs[0].label}, {costs[0].too_big}")
    allowed = [cost for cost in fitting if not budget.excesses(cost)]
    if not allowed:
        raise _nearest_miss(fitting, budget)
    limits_only_flash = budget.max_flash and not budget.max_instructions
    if optimize == "speed" or (optimize is None and limits_only_flash):
        return min(allowed, key=lambda cost: cost.mean or 0)
    return allowed[0]


def _nearest_miss(costs: list[EncodingCost], budget: Budget) -> BudgetError:
    nearest = min(costs, key=lambda cost: max(n / limit for n, limit, _ in budget.excesses(cost)))
    misses = [f"{n:,} {what}, {n - limit:,} over" for n, limit, what in budget.excesses(nearest)]
    return BudgetError(
        f"no encoding meets the budget: the nearest, {nearest.label}, takes "
        f"{' and '.join(misses)}; raise the budget, or use a smaller model"
    )
