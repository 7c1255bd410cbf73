"""What a user can choose about the C."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from treec.codegen.answer_kinds import ANSWER_KINDS, FUNCTIONS
from treec.errors import OptionError, option
from treec.targets import CHIPS, TARGETS, Cpu, find_chip

if TYPE_CHECKING:
    from treec.lowering.conversion import Conversion

BACKENDS = ("auto", "branches", "tables", "batch")
CPUS = tuple(TARGETS)
INPUT_TYPES = ("float", "double", "int8", "uint8", "int16", "uint16", "int32")
ARITHMETICS = ("float", "double")
GOALS = ("size", "speed")
# Each layout, with its back end. docs/encodings.md describes them.
LAYOUTS = {
    "inline": "tables",
    "shared": "tables",
    "ranks": "tables",
    "code": "branches",
    "ranked-code": "branches",
}


class Invocation(NamedTuple):
    """The rest of the command that writes the C. It changes only the C's first comment."""

    model: tuple[str, ...] = ("MODEL",)  # the file's name, and the options for reading it
    data: tuple[str, ...] = ("DATA",)  # likewise
    package: str | None = None


@dataclass(frozen=True)
class CodeOptions:
    """The choices of `emit` that shape the C. None leaves a choice to treec."""

    name: str = "model"
    backend: str = "auto"
    cpu: str = "host"
    optimize: str | None = None
    input_type: str | None = None
    layout: str | None = None  # one of the back end's encodings, in place of its choice
    missing: bool = True  # False: the caller promises never to pass NaN
    replay: bool = True  # False: no exact fallback where the fixed-point sums nearly tie
    early_exit: bool = True
    self_test: bool = False
    contributions: bool = False
    functions: Sequence[str] | None = None  # the only ones to write, or those with commas between
    arithmetic: str | None = None  # the table's float type, in place of what the model shows
    # What inputs stand for, where the user's data shows more than the model does.
    conversion: "Conversion | None" = field(default=None, repr=False)
    # The user's flags for the cross-compiler, or all in one text. They do not change the C.
    cflags: Sequence[str] = field(default=(), repr=False)
    invocation: Invocation = field(default=Invocation(), repr=False, compare=False)

    def __post_init__(self) -> None:
        for keyword, choices in (
            ("backend", BACKENDS),
            ("cpu", CPUS),
            ("optimize", (None, *GOALS)),
            ("input_type", (None, *INPUT_TYPES)),
            ("layout", (None, *LAYOUTS)),
            ("arithmetic", (None, *ARITHMETICS)),
        ):
            value = getattr(self, keyword)
            if not isinstance(value, str | None) or value not in choices:
                listed = ", ".join(filter(None, choices))
                raise OptionError(f"unknown {keyword} {value!r}; choose from {listed}")
        if not isinstance(self.name, str):
            raise OptionError(f"name must be text, not {self.name!r}")
        for keyword in ("missing", "replay", "early_exit", "self_test", "contributions"):
            if not isinstance(value := getattr(self, keyword), bool):
                problem = f"{keyword} must be True or False, not {value!r}"
                if keyword == "missing":
                    problem += "; give a number that means missing to treec.load(..., missing=)"
                raise OptionError(problem)
        if self.layout:
            self._check_layout(self.layout)
        if self.functions is not None:
            object.__setattr__(self, "functions", self._checked_functions(self.functions))
        object.__setattr__(self, "cflags", self._checked_cflags(self.cflags))

    def _checked_cflags(self, given: object) -> tuple[str, ...]:
        with suppress(ValueError):  # an open quote
            given = shlex.split(given) if isinstance(given, str) else given or ()
        if not isinstance(given, list | tuple) or not all(isinstance(f, str) for f in given):
            raise OptionError(f"{option('cflags')} takes flags such as '-O2 -g', not {given!r}")
        if given:
            find_chip(self.cpu, option("cflags"))
        return tuple(given)

    def _checked_functions(self, given: object) -> tuple[str, ...]:
        names = given.replace(",", " ").split() if isinstance(given, str) else given
        known = list(FUNCTIONS)
        if not (isinstance(names, list | tuple) and names and all(n in known for n in names)):
            listed = ", ".join(known)
            raise OptionError(f"{option('functions')} takes some of {listed}; not {given!r}")
        if not self.on_chip:
            raise OptionError(
                f"{option('functions')} is for a microcontroller; choose one with {option('cpu')}"
            )
        return tuple(name for name in FUNCTIONS if name in names)

    def with_function(self, name: str | None) -> "CodeOptions":
        """Unless the user chose the functions, add one that is written only on request."""
        is_optional = any(a.function == name and a.cell == "fixed" for a in ANSWER_KINDS.values())
        if self.functions or not (name and is_optional):
            return self
        return replace(self, functions=("predict", name))

    def _check_layout(self, layout: str) -> None:
        if self.backend not in ("auto", LAYOUTS[layout]):
            raise OptionError(
                f"the layout {layout} belongs to the {LAYOUTS[layout]} back end, not to "
                f"{self.backend}; leave out one of the two options"
            )
        if LAYOUTS[layout] == "branches" and not self.on_chip:
            raise OptionError(
                f"the layout {layout} is for a microcontroller; choose one with {option('cpu')}"
            )

    @property
    def target(self) -> Cpu:
        return TARGETS[self.cpu]

    @property
    def on_chip(self) -> bool:
        """Whether the C is for firmware, as it is for "generic" too."""
        return not self.target.is_host

    @property
    def is_emulated(self) -> bool:
        """Whether treec runs the C on an emulator. It runs any other on this computer."""
        return self.cpu in CHIPS

    def arguments(self) -> list[str]:
        """The same choices on the command line, the name first."""
        words = []
        for entry in filter(lambda entry: entry.repr, fields(self)):
            value, flag = getattr(self, entry.name), entry.name.replace("_", "-")
            if value != entry.default and isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif value != entry.default or entry.name == "name":
                words += [f"--{flag}", value if isinstance(value, str) else ",".join(value)]
        return words

    @classmethod
    def from_arguments(cls, words: list[str]) -> "CodeOptions":
        """The reverse of `arguments`."""
        defaults = {entry.name: entry.default for entry in fields(cls) if entry.repr}
        chosen: dict[str, Any] = {}
        remaining = iter(words)
        for word in remaining:
            keyword = word.removeprefix("--").removeprefix("no-").replace("-", "_")
            if keyword not in defaults:
                raise OptionError(f"unknown option {word}")
            if isinstance(defaults[keyword], bool):
                chosen[keyword] = not word.startswith("--no-")
            else:
                chosen[keyword] = next(remaining, "")
        return cls(**chosen)
