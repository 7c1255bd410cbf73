"""What every back end starts from, and what it hands back."""

from dataclasses import dataclass, field

from treec.codegen.answer_kinds import AnswerKind
from treec.codegen.arithmetic import choose_conversion
from treec.codegen.common.fixed_scale import FixedScale
from treec.codegen.common.interface import Interface, plan_interface
from treec.codegen.common.names import Names
from treec.codegen.input_type import require_input_type
from treec.codegen.options import CodeOptions
from treec.ir import Model
from treec.lowering.conversion import Conversion
from treec.lowering.passes import Lowered, lower


@dataclass(frozen=True)
class Context(Lowered):
    """A lowered model, with the options and the names of its C."""

    options: CodeOptions
    conversion: Conversion
    names: Names
    interface: Interface

    @property
    def math_scope(self) -> str:
        """What goes before NAN and INFINITY. C that needs no library has macros of its own."""
        is_freestanding = self.options.on_chip or self.options.backend == "tables"
        return f"{self.names.prefix.upper()}__" if is_freestanding else ""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A back end's decisions. Each back end adds its own fields, and its templates see them all."""

    template: str  # it extends c/common/source.c.j2
    summary: str = ""  # for the banner and for `emit`, as in "if/else"
    header_template: str = "c/common/interface.h.j2"
    freestanding: bool = False  # if so, it includes only <stdint.h> and links nothing
    flags: tuple[str, ...] = ()  # compiler flags that make it fast
    notes: tuple[str, ...] = ()  # on how an answer may differ from Python's
    scales: dict[AnswerKind, FixedScale] = field(default_factory=dict)  # of the integer answers


def make_context(model: Model, options: CodeOptions) -> Context:
    """Check the input type, lower the model for it, and name what the header declares."""
    require_input_type(model, options)
    conversion = choose_conversion(model, options)
    lowered = lower(model, conversion, missing=options.missing)
    names = Names(options.name)
    interface = plan_interface(lowered, options, conversion.stored, names)
    return Context(lowered.model, lowered.row, lowered.graph, options, conversion, names, interface)
