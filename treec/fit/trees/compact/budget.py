"""The limits on a compact model, and measuring its C against them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.codegen.embedded.rules.nesting import is_rule_model
from treec.codegen.input_type import fitted_for
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.footprint import Footprint
from treec.errors import ToolError
from treec.fit.trees.feature_costs import FeatureCosts
from treec.ir import Array, Model
from treec.runtime.chip import build_predictor, function_names
from treec.targets import Chip
from treec.toolchain.cross import find_cross_compiler

_MOST_FLASH = 65_536  # for a model whose instructions alone are limited
_START_UP_BYTES = 1024  # of a chip's own flash, which any program needs
# Each family's code takes up to these times a Cortex-M0's flash and instructions.
_FAMILY_FACTORS = {"arm": (1.0, 1.0), "riscv": (1.35, 1.0), "avr": (2.6, 7.0)}


class Cost(NamedTuple):
    """What a model's `predict` takes."""

    flash: float  # bytes
    instructions: float  # in the worst case; cycles on AVR


class Fitted(NamedTuple):
    model: Model
    cost: Cost


class Trial(NamedTuple):
    """A model of some shape and size, as it did on the validation rows."""

    shape: str
    cost: Cost  # an estimate
    errors: Array  # per row: 1 for a wrong class, or else the squared error
    loss: float  # by which the sizes of one shape are compared
    finish: Callable[[Callable[[float], object]], Fitted | None]  # fits it on all rows
    columns: Array  # that it tests
    planned_share: float = 0.0  # of the budget, where that may be more than it takes


@dataclass(frozen=True)
class ChipBudget:
    """A chip, and the most that a model may take of it."""

    chip: Chip
    input_type: str
    max_flash: int | None
    max_instructions: int | None
    features: FeatureCosts | None = None  # if the C computes the columns from samples

    @property
    def flash(self) -> int:
        room = self.chip.flash - _START_UP_BYTES if self.chip.flash else np.inf
        return int(min(self.max_flash or _MOST_FLASH, room))

    @property
    def instructions(self) -> float:
        return self.max_instructions or np.inf

    @property
    def dtype(self) -> np.dtype:
        return np.dtype("float32" if self.input_type == "float" else self.input_type)

    def on_this_chip(self, cost: Cost) -> Cost:
        """The most that code may take here, if it takes this on a Cortex-M0."""
        return Cost(*np.multiply(cost, _FAMILY_FACTORS[self.chip.family]))

    @cached_property
    def missing_tool(self) -> str | None:
        """Why nothing can be measured, if that is so."""
        try:
            find_cross_compiler(self.chip.name)
            import elftools  # noqa: F401
        except ToolError as error:
            return str(error)
        except ImportError:
            return "reading a linked program needs pyelftools: run pip install 'treec[chips]'"
        return None

    def share(self, cost: Cost) -> float:
        """The largest part of a limit that a cost takes. Above 1 it does not fit."""
        return max(cost.flash / self.flash, cost.instructions / self.instructions)

    def left_for(self, part: Cost, whole: Cost) -> dict[str, int | None]:
        """Limits for a part, with which a whole that is over the budget may fit."""

        def left(limit: int, own: float, total: float) -> int:
            # The rest is either fixed, as a projection is, or grows with the part.
            room = limit - (total - own)
            return max(int(0.98 * (room if room > own / 4 else own * limit / total)), 1)

        time = self.max_instructions
        return {
            "max_flash": left(self.flash, part.flash, whole.flash),
            "max_instructions": time and left(time, part.instructions, whole.instructions),
        }

    def feature_cost(self, columns: Array) -> Cost:
        return Cost(*self.features.total(columns)) if self.features else Cost(0, 0)

    def measure(self, model: Model, backend: str, estimate: Cost) -> Fitted:
        """The model, marked so that `emit` writes the same C, and what that C takes.

        The `estimate` errs high. It stands where there are no tools, and for unlimited time.
        """
        settings = {"cpu": self.chip.name, "input_type": self.input_type, "backend": backend}
        model = replace(model, provenance=replace(model.provenance, settings=settings))
        if self.missing_tool:
            return Fitted(model, estimate)
        return Fitted(
            model,
            self.linked_cost(self.features.attach(model) if self.features else model, estimate),
        )

    def linked_cost(self, model: Model, estimate: Cost) -> Cost:
        """What the C that `emit` writes takes. Time that has no bound counts as infinite."""
        # Other functions change how code is inlined, but not a table of rules, which may be long.
        is_table = fitted_for(model, "backend") == "tables" and is_rule_model(model)
        functions = ("predict",) if is_table and not (model.window or model.steps) else None
        sources = generate(model, CodeOptions(cpu=self.chip.name, functions=functions))
        footprint = Footprint(build_predictor(sources, function=function_names(sources)[0]))
        if not self.max_instructions:
            return Cost(footprint.flash, estimate.instructions)
        return Cost(footprint.flash, footprint.bound.worst if footprint.bound else np.inf)
