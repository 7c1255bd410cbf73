"""Checking a model's C."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack

from treec.api.compiling import compile
from treec.api.generating import CodeKeywords, Job, generate_sources, prepare, with_table
from treec.api.invocation import default_name, describe_call, stored_path
from treec.api.loading import load
from treec.codegen.narrowing import describe_loss
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.costs.budget import Budget
from treec.costs.footprint import footprints
from treec.data import TableOptions
from treec.errors import OptionError, option
from treec.files import PathLike
from treec.ir.floats import default_float_errors
from treec.keywords import with_checked_keywords
from treec.runtime.model import Model
from treec.runtime.predictor import Predictor
from treec.targets import find_chip
from treec.toolchain.cross import find_cross_compiler
from treec.verification.checking import check, check_predictor
from treec.verification.contributions import check_contributions
from treec.verification.emitted_files import EmittedFiles, find_files
from treec.verification.evidence import collect_evidence, with_files
from treec.verification.libraries import LibraryAdapter, open_library
from treec.verification.result import Verification
from treec.verification.tables import UserTable, compare_on_table
from treec.verification.texts import check_texts
from treec.verification.windows import check_windows


class _Request(NamedTuple):
    """What the user gave `verify`, apart from the choice of C."""

    model: Model
    X: Any
    table_options: TableOptions | None
    everything: bool


@with_checked_keywords
@default_float_errors
def verify(
    source: object,
    X: Any = None,
    backend: str = "auto",
    cpu: str = "host",
    *,
    files: PathLike | None = None,
    name: str | None = None,
    table_options: TableOptions | None = None,
    everything: bool = False,
    optimize: str | None = None,
    input_type: str | None = None,
    max_flash: int | None = None,
    max_instructions: int | None = None,
    function: str | None = None,
    **keywords: Unpack[CodeKeywords],
) -> Verification:
    """Compare the C, the reference and the source library, on X and on rows built from the model.

    The library is given X untouched, or as pandas reads it if X is a path. A large model's splits
    are sampled, unless `everything`. The other options are as for `emit`; with none of them, what
    `compile` runs is checked too.

    `files` is a folder that `emit` wrote to. The C that it holds now is then checked, under the
    options that its header gives, and against any budget. `name` picks one of several models there.
    The result's `as_dict()` is the evidence: hashes, versions, options, coverage and bounds.
    """
    model = load(source)
    found = None if files is None else find_files(files, name, model.to_ir())
    if found and cpu == "host":
        cpu = found.options.cpu
    options = CodeOptions("model", backend, cpu, optimize, input_type, **keywords)
    budget = Budget(max_flash, max_instructions, function)
    request = _Request(model, X, table_options, everything)
    if found:
        found = replace(found, options=replace(found.options, cflags=options.cflags))
        # Under a budget, `optimize` only told `emit` which encoding to pick.
        found.require_options(replace(options, optimize=None) if budget else options)
        return _verify_files(request, found, budget)

    name, invocation = name or default_name(model), describe_call(model, X, table_options)
    named = replace(options.with_function(function), name=name, invocation=invocation)
    job = prepare(model, named, X, table_options)
    sources = generate_sources(job, budget)
    predictor = source.not_strict() if isinstance(source, Predictor) else None
    if not predictor and options == CodeOptions():
        predictor = compile(model, strict=False)
    return _compare(request, job, sources, predictor)


def _verify_files(request: _Request, found: EmittedFiles, budget: Budget) -> Verification:
    """Generate the C again, to learn how to call the files, and then run the files in its place."""
    model, X, table_options, _ = request
    if not (table_words := found.options.invocation.data):
        job = with_table(Job(model, found.options), X, table_options)
    elif X is None:
        remedy = f"give that table with {option('X', flag='data')}"
        raise OptionError(f"the C in {found.folder} depends on {table_words[0]}; {remedy}")
    else:
        job = prepare(model, found.options, X, table_options)
    ir = job.model.to_ir()
    current = generate(ir, job.options)
    if fault := found.header_fault(current):
        return Verification(str(found.header), faults=(fault,))

    sources = replace(current, files=found.c_files(current))
    result, faults = _compare(request, job, sources), []
    if job.rows is not None and (loss := describe_loss(ir, job.options, job.rows)):
        faults.append(f"{loss}; emit again with {option('X', flag='data')}")
    if budget:
        find_chip(job.options.cpu, "a budget")
        cost = job.profiler(sources, budget.function).cost(sources)
        faults += [f"the C misses the budget: it {miss}" for miss in budget.misses(cost)]
    return with_files(replace(result, faults=tuple(faults)), found, current)


def _compare(
    request: _Request, job: Job, sources: Sources, predictor: Predictor | None = None
) -> Verification:
    model, X, table_options, everything = request
    ir = job.model.to_ir()
    library = open_library(job.model.source, ir, job.model.load_options)
    result = check(ir, sources, job.rows, library, everything=everything)
    comparisons = [*result.comparisons, *check_texts(ir, sources, job.table)]
    comparisons += check_windows(ir, sources, job.table)
    notes = [*result.notes, *_assumptions(job.model, library), *sources.cautions]
    explained, omissions = check_contributions(ir, sources, job.rows, library)
    comparisons, notes = comparisons + explained, notes + omissions
    if predictor:
        comparisons += check_predictor(predictor, everything)
    if job.rows is not None and len(job.rows):
        given = job.table if ir.window else X  # a pipeline takes windows, not recordings
        table = UserTable(
            given, table_options or TableOptions(), model.to_ir(), job.table, job.rows
        )
        on_table, omissions = compare_on_table(ir, sources, predictor, library, table)
        comparisons += on_table
        notes += omissions
    paths = stored_path(model.source), stored_path(X)
    evidence = collect_evidence(ir, sources, job.rows, library, *paths)
    if sources.options.is_emulated:
        result = replace(result, prove_bounds=partial(_bounds, sources))
    return replace(result, comparisons=tuple(comparisons), notes=tuple(notes), evidence=evidence)


def _bounds(sources: Sources) -> dict[str, Any]:
    """What each function takes, with the flags under which that was proved."""
    compiler = find_cross_compiler(sources.options.cpu)
    return {
        "unit": compiler.chip.unit,
        "flags": [*compiler.compile_flags, *sources.options.cflags],
        "functions": {name: found.as_dict() for name, found in footprints(sources).items()},
    }


def _assumptions(model: Model, library: LibraryAdapter | None) -> list[str]:
    """The library is told what treec assumed, so no comparison can show that it was wrong."""
    origin = model.to_ir().provenance
    is_known = model.load_options.missing is not None
    is_known |= library is not None and library.knows_missing
    if origin.library != "XGBoost" or origin.settings.get("missing") != "nan" or is_known:
        return []
    remedy = option("missing", flag="missing-value")
    return [
        "NaN was assumed to be the missing value, as XGBoost's files and Boosters do not record "
        f"it; if training used a number, load the model with {remedy}"
    ]
