"""Choosing the encoding that meets a budget of flash and instructions."""

from dataclasses import dataclass

from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.costs.encodings import label, measure_each
from treec.costs.profiler import Cost, Profiler
from treec.costs.savings import describe_savings
from treec.errors import ModelError, OptionError, ToolError
from treec.ir import Array, Model
from treec.runtime.emulation import TooBigError
from treec.targets import CHIPS, find_chip


class BudgetError(ModelError):
    """No encoding meets the budget."""


@dataclass(frozen=True)
class Budget:
    flash: int | None = None  # bytes
    instructions: int | None = None  # in the worst case; cycles on AVR

    def __post_init__(self) -> None:
        for limit in (self.flash, self.instructions):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise OptionError(f"a budget must be a positive whole number, not {limit!r}")

    def __bool__(self) -> bool:
        return self.flash is not None or self.instructions is not None

    def excesses(self, cost: Cost) -> list[tuple[int, int, str]]:
        """For each limit that a build is over: what it takes, the limit, and of what."""
        chip = find_chip(cost.sources.options.cpu)
        needs = [(cost.flash, self.flash, "bytes of flash")]
        if cost.timing:
            needs.append((cost.timing.worst, self.instructions, f"{chip.unit} at worst"))
        return [(taken, limit, what) for taken, limit, what in needs if limit and taken > limit]

    def allows(self, cost: Cost) -> bool:
        return cost.timing is not None and not self.excesses(cost)


def generate_within(
    model: Model, options: CodeOptions, budget: Budget, rows: Array | None = None
) -> Sources:
    """`generate`, for a build that meets the budget and fits its chip. `rows` are encoded."""
    if not options.on_chip:
        if budget:
            raise OptionError(f"a budget needs a chip: pass --cpu with one of {', '.join(CHIPS)}")
        return generate(model, options)
    sources = generate(model, options)
    profiler, chip = Profiler(model, sources, rows), find_chip(options.cpu)
    if budget:
        sources = _pick(model, options, budget, profiler)
    elif chip.flash:
        too_big = None
        try:
            if too_big := profiler.cost(sources).too_big:
                sources = _pick(model, options, budget, profiler)
        except ToolError as error:  # writing C needs no compiler or emulator
            if too_big:
                raise too_big from error
            sources = sources.with_notes([f"whether it fits was not checked: {error}"])
    return sources.with_notes(describe_savings(model, sources, profiler), are_cautions=True)


def _pick(model: Model, options: CodeOptions, budget: Budget, profiler: Profiler) -> Sources:
    flash = budget.flash or find_chip(options.cpu).flash
    chosen = choose(measure_each(model, options, profiler, flash), budget, options.optimize)
    return chosen.sources.with_notes([_describe_choice(chosen, budget)])


def choose(costs: list[Cost], budget: Budget, optimize: str | None) -> Cost:
    """The best build within the budget; unless told, the best by what the budget leaves open."""
    allowed = [cost for cost in costs if budget.allows(cost)]
    if not allowed:
        raise _nearest_miss(costs, budget)
    only_flash = budget.flash is not None and budget.instructions is None
    if optimize == "speed" or (optimize is None and only_flash):
        return min(allowed, key=lambda cost: (cost.timing and cost.timing.mean, cost.flash))
    return min(allowed, key=lambda cost: cost.flash)


def _nearest_miss(costs: list[Cost], budget: Budget) -> ModelError:
    fitting = [cost for cost in costs if cost.timing]
    if not fitting:
        smallest = min(costs, key=lambda cost: cost.flash)
        return TooBigError(
            f"in its smallest encoding, {label(smallest.sources)}, {smallest.too_big}"
        )
    nearest = min(fitting, key=lambda cost: max(n / limit for n, limit, _ in budget.excesses(cost)))
    misses = [
        f"{taken:,} {what}, {taken - limit:,} over"
        for taken, limit, what in budget.excesses(nearest)
    ]
    return BudgetError(
        f"no encoding meets the budget: the nearest, {label(nearest.sources)}, takes "
        f"{' and '.join(misses)}; raise the budget, or use a smaller model"
    )


def _describe_choice(cost: Cost, budget: Budget) -> str:
    assert cost.timing
    chip = find_chip(cost.sources.options.cpu)
    purpose = "for the budget" if budget else f"to fit the {chip.name}"
    return (
        f"picked {label(cost.sources)} {purpose}: "
        f"{cost.flash:,} bytes of flash, {cost.timing.worst:,} {chip.unit} at worst "
        f"({cost.timing.worst_is})"
    )
