"""Which back end writes a model's C, and which other builds are worth measuring."""

from dataclasses import replace

import numpy as np

from treec.codegen.embedded.rules.nesting import is_rule_model
from treec.codegen.input_type import fitted_for
from treec.codegen.options import GOALS, LAYOUTS, CodeOptions
from treec.errors import OptionError
from treec.ir import Model

MAX_READABLE_NODES = 1024  # nobody reads a larger tree as if/else
_MAX_READABLE_TESTS = 12  # in one split, which is written as one condition
MAX_CODED_NODES = 40_000  # as code, more would take a compiler minutes


def choose_backend(model: Model, options: CodeOptions) -> str:
    """The back end that was asked for, or else the one that suits the model and the goal."""
    if options.backend == "batch" and options.on_chip:
        raise OptionError(f"the batch back end is for servers; on {options.cpu} use auto")
    if options.layout:
        return LAYOUTS[options.layout]
    if options.backend != "auto":
        return options.backend
    if model.blends or options.optimize == "size":
        return "tables"
    is_small_tree = len(model.trees) == 1 and model.node_count <= MAX_READABLE_NODES
    if options.on_chip:
        if not options.optimize and (fitted := fitted_for(model, "backend")):
            return fitted
        is_coded = is_small_tree or options.optimize == "speed"
        return "branches" if is_coded and _can_be_coded(model) else "tables"
    has_short_splits = np.diff(model.trees[0].first_test).max() <= _MAX_READABLE_TESTS
    is_readable = is_small_tree and has_short_splits and options.optimize is None
    return "branches" if is_readable else "batch"


def candidates(model: Model, options: CodeOptions) -> list[CodeOptions]:
    """The builds for a chip that keep the back end and layout, where the user fixed them.

    A table is tried packed, for size, and in whole bytes, for speed. Two may give the same C.
    """
    wanted = LAYOUTS[options.layout] if options.layout else options.backend
    if wanted == "auto" and not _can_be_coded(model):
        wanted = "tables"
    as_rules = [
        replace(options, backend=backend)
        for backend in ("tables", "branches")
        if not options.layout and wanted in ("auto", backend) and is_rule_model(model)
    ]
    return as_rules + [
        replace(options, backend=backend, layout=layout, optimize=goal)
        for layout, backend in LAYOUTS.items()
        if options.layout in (None, layout) and wanted in ("auto", backend)
        for goal in (GOALS if backend == "tables" else ["speed"])
    ]


def _can_be_coded(model: Model) -> bool:
    return not model.blends and model.node_count <= MAX_CODED_NODES
