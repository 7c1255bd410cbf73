"""The output steps in soft float, so that a chip gets the same bits, and the same class, as a host.

They have routines of their own, which assume nothing about their operands. So the routines that add
up the trees stay as small as they were, and a program that asks only for a class that a cutoff
decides links none of this.
"""

from dataclasses import dataclass, replace

from treec.codegen.common.context import Context
from treec.codegen.common.output_steps import StepArithmetic, StepsPlan, plan_output_steps
from treec.codegen.embedded.soft_float import FormatRoutines, SoftFloatRoutines, SoftFloats

# The routines that each operation calls. c/embedded/output_steps.c.j2 has "quotient" and "widen32".
_ROUTINES = {
    "add": {"add"},
    "subtract": {"add"},
    "multiply": {"multiply"},
    "divide": {"divide", "quotient"},
    "choose": set(),
    "float32": {"narrow", "widen32"},
    "exp": {"add", "multiply"},
    "log": {"add", "multiply", "divide", "quotient"},
    "median": {"add", "divide"},
}


class SoftStepArithmetic(StepArithmetic):
    """Builds C expressions on the bits of float64 values."""

    def literal(self, value: float) -> str:
        return self.floats.literal(value)

    def greater(self, a: str, b: str) -> str:
        return self.floats.apply("greater", a, b)

    def apply(self, operation: str, *operands: str) -> str:
        prefix = self.floats.prefix
        match operation:
            case "choose":
                return super().apply(operation, *operands)
            case "subtract":
                return self.floats.apply("add", operands[0], f"{operands[1]} ^ 0x8000000000000000u")
            case "add" | "multiply":
                return self.floats.apply(operation, *operands)
            case "float32":
                return f"{prefix}__widen32({prefix}__narrow({operands[0]}))"
        routine = "quotient" if operation == "divide" else operation
        return f"{prefix}__{routine}({', '.join(operands)})"

    def from_score(self, score: str) -> str:
        return score if self.sums.bits == 64 else f"{self.floats.prefix}__widen32({score})"

    def to_score(self, value: str) -> str:
        bits = value if self.score_type == "double" else f"{self.floats.prefix}__narrow({value})"
        return f"{self.sums.prefix}__from_bits({bits})"

    def to_double(self, value: str) -> str:
        return f"{self.floats.prefix}__to_double({value})"


@dataclass(frozen=True)
class StepRoutines:
    routines: SoftFloatRoutines
    used: frozenset[str]


def plan_soft_steps(context: Context, sums: SoftFloats, decides: bool) -> StepsPlan | None:
    own = replace(sums, prefix=f"{sums.prefix}__step", bits=64)
    arithmetic = SoftStepArithmetic(own, sums, context.interface.score_type)
    return plan_output_steps(context, arithmetic, decides)


def plan_step_routines(steps: StepsPlan, sums: SoftFloats) -> StepRoutines:
    used = {"greater"}.union(*(_ROUTINES[operation] for operation in steps.operations))
    if sums.bits == 32 and steps.reads_scores:
        used.add("widen32")
    if steps.link and steps.arithmetic.score_type == "float":
        used.add("narrow")
    own = replace(sums, prefix=steps.arithmetic.floats.prefix)
    formats = [FormatRoutines(own.wide, frozenset(used - {"narrow"}), {})]
    if "narrow" in used:
        formats.append(FormatRoutines(replace(own, bits=32), frozenset({"narrow"}), {}))
    routines = SoftFloatRoutines(
        tuple(formats), 0, is_bounded=False, is_signed=True, skips_zeros=False
    )
    return StepRoutines(routines, frozenset(used))
