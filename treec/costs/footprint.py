"""What a linked function takes, without running it: its memory, and its proven bounds."""

import functools
from dataclasses import asdict

from treec.codegen.sources import Sources
from treec.costs.bound import Bound, NoBoundError, prove
from treec.errors import ToolError
from treec.ir import Array
from treec.runtime.chip import build_predictor, function_names
from treec.runtime.emulation import Firmware, TooBigError, measure
from treec.runtime.emulation.trace import Trace


class Footprint:
    """The proof is made when it is first asked for."""

    def __init__(self, firmware: Firmware) -> None:
        self.firmware = firmware
        self.flash = firmware.image.flash  # bytes, with its tables and every helper
        self.ram = firmware.image.ram  # bytes of static variables

    @functools.cached_property
    def _proof(self) -> Bound | NoBoundError:
        try:
            self.firmware.check_flash()  # or else its addresses may be wrong
            return prove(self.firmware)
        except TooBigError as error:
            return NoBoundError(f"it is {error.shortfall}")
        except NoBoundError as error:
            return error

    @property
    def bound(self) -> Bound | None:
        return self._proof if isinstance(self._proof, Bound) else None

    @property
    def obstacle(self) -> str | None:
        """Why there is no bound, if there is none."""
        return None if self.bound else str(self._proof)

    def measure(self, rows: Array) -> Trace:
        """Run some rows. It is an error if one of them shows the bound to be wrong."""
        trace = measure(self.firmware, rows)
        if bound := self.bound:
            for seen, limit, unit in (
                (int(trace.counts.max()), bound.worst, self.firmware.chip.unit),
                (trace.stack, bound.stack, "bytes of stack"),
            ):
                if seen > limit:
                    raise ToolError(
                        f"{self.firmware.entry.function} took {seen:,} {unit}, above its bound of "
                        f"{limit:,}, so the proof is wrong; please report this with the model"
                    )
        return trace

    def as_dict(self) -> dict[str, object]:
        bounds = asdict(self.bound) if self.bound else dict.fromkeys(("worst", "stack", "cycles"))
        return {"flash": self.flash, "ram": self.ram, **bounds, "no_bound": self.obstacle}


def footprints(sources: Sources) -> dict[str, Footprint]:
    """Of each function that answers for a row, by its name without the prefix."""
    return {
        name: Footprint(build_predictor(sources, function=name)) for name in function_names(sources)
    }
