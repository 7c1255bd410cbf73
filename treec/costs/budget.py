"""Choosing the encoding that meets a budget of flash and instructions."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.costs.profiler import EncodingCost, Profiler
from treec.errors import ModelError, OptionError, ToolError, option
from treec.runtime.emulation import TooBigError

# Options that may bring an encoding within a budget. Those that give up least come first.
_SAVINGS: tuple[dict[str, Any], ...] = (
    {"early_exit": False},
    {"replay": False},
    {"missing": False},
    {"replay": False, "missing": False, "early_exit": False},
)
_QUICK_TO_BUILD = 2000  # nodes; a larger model tries them in its nearest encoding alone
_PRICES = {"replay": "gives up exact close calls", "missing": "allows no NaN"}


class BudgetError(ModelError):
    """No encoding meets the budget."""


@dataclass(frozen=True)
class Budget:
    """Limits on one function of the C. A budget with no limit is false."""

    max_flash: int | None = None  # bytes
    max_instructions: int | None = None  # for the proven bound; cycles on AVR
    function: str | None = None  # None is the first that the C has, which is usually predict

    def __post_init__(self) -> None:
        for limit in (self.max_flash, self.max_instructions):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise OptionError(f"a budget must be a positive whole number, not {limit!r}")
        if not isinstance(self.function, str | None):
            raise OptionError(f"function must be a name, not {self.function!r}")

    def __bool__(self) -> bool:
        return self.max_flash is not None or self.max_instructions is not None

    def allows(self, cost: EncodingCost) -> bool:
        """It proves nothing for an encoding that is too large anyway."""
        if self.max_flash and cost.flash > self.max_flash:
            return False
        return not cost.too_big and not self.misses(cost)

    def misses(self, cost: EncodingCost) -> dict[str, float]:
        """How an encoding fails each limit, as in "takes 90 bytes of flash", and by what factor."""
        misses, needs = {}, [(cost.flash, self.max_flash, "bytes of flash")]
        if self.max_instructions and (bound := cost.footprint.bound):
            unit = cost.footprint.firmware.chip.unit
            needs.append((bound.worst, self.max_instructions, f"{unit} at worst"))
        elif self.max_instructions:
            misses[f"has no proven bound, as {cost.no_bound}"] = float("inf")
        for taken, limit, what in needs:
            if limit and taken > limit:
                misses[f"takes {taken:,} {what}, {taken - limit:,} over"] = taken / limit
        return misses


def fit_on_chip(
    sources: Sources, options: CodeOptions, budget: Budget, profiler: Profiler
) -> Sources:
    """The encoding that a budget calls for; without one, the C that the options gave."""
    if budget:
        costs = profiler.each_encoding(options, budget.max_flash)
        chosen = choose(costs, budget, options.optimize, profiler)
        return chosen.sources.with_notes(
            [f"picked {chosen.label} for the budget: {_takes(chosen)}"]
        )
    try:
        return sources.with_notes(check_fit(sources, options, profiler), are_cautions=True)
    except ToolError as error:  # writing C needs no compiler or emulator
        return sources.with_notes([f"whether it fits was not checked: {error}"])


def check_fit(sources: Sources, options: CodeOptions, profiler: Profiler) -> list[str]:
    """A warning if the chip cannot hold this C but could another encoding; an error if none.

    It never changes the C, which must not depend on the tools that are installed.
    """
    if not profiler.chip.flash or not (too_big := profiler.cost(sources).too_big):
        return []
    other = choose(profiler.each_encoding(options), Budget(), options.optimize, profiler)
    return [f"this C is {too_big.shortfall}; {other.label} fits, with {_takes(other)}"]


def choose(
    costs: list[EncodingCost], budget: Budget, optimize: str | None, profiler: Profiler
) -> EncodingCost:
    """The smallest encoding within the budget; the fastest if asked, or if only flash is limited.

    `costs` has the smallest first.
    """
    allowed = filter(budget.allows, costs)
    limits_only_flash = budget.max_flash and not budget.max_instructions
    if optimize == "speed" or (optimize is None and limits_only_flash):
        allowed = filter(None, sorted(allowed, key=lambda cost: cost.mean or 0))
    if chosen := next(allowed, None):
        return chosen
    raise _refusal(costs, budget, profiler)


def _takes(cost: EncodingCost) -> str:
    worst = f"{cost.worst:,} {cost.footprint.firmware.chip.unit} at worst ({cost.worst_is})"
    return f"{cost.flash:,} bytes of flash, {worst}"


def _refusal(costs: list[EncodingCost], budget: Budget, profiler: Profiler) -> ModelError:
    fitting = [cost for cost in costs if not cost.too_big]
    if not fitting:
        message = f"in its smallest encoding, {costs[0].label}, {costs[0].too_big}"
        return TooBigError(message + _way_out(costs[:1], budget, profiler))
    nearest = min(fitting, key=lambda cost: max(budget.misses(cost).values()))
    remedy = "raise the budget, or use a smaller model"
    if budget.max_instructions and nearest.no_bound:
        remedy = f"leave out {option('max_instructions')}"
        if nearest.options.cflags:
            remedy = f"try other {option('cflags')}, or {remedy}"
    return BudgetError(
        f"no encoding meets the budget: the nearest, {nearest.label}, "
        f"{' and '.join(budget.misses(nearest))}; {remedy}"
        + _way_out(sorted(fitting, key=lambda cost: cost is not nearest), budget, profiler)
    )


def _way_out(costs: list[EncodingCost], budget: Budget, profiler: Profiler) -> str:
    """The end of a refusal, which names any options that would let one of the encodings fit."""
    if profiler.model.node_count > _QUICK_TO_BUILD:
        costs = costs[:1]
    for changes, cost in itertools.product(_SAVINGS, costs):
        needed = [name for name in changes if getattr(cost.options, name)]
        options = replace(cost.options, **changes)
        if needed and budget.allows(profiler.cost(generate(profiler.model, options))):
            way = f"; it fits with {' '.join(option(name, False) for name in needed)}"
            prices = [_PRICES[name] for name in needed if name in _PRICES]
            return f"{way}, which {' and '.join(prices)}" if prices else way
    return ""
