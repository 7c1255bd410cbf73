"""From a source, a table and options to C: the steps that `emit`, `verify` and `cost` share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from treec import importers
from treec.api.loading import load
from treec.codegen.arithmetic import choose_conversion, rounds_to_float32_first
from treec.codegen.narrowing import check_default_type, options_for_data
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, generate
from treec.costs.budget import Budget, fit_on_chip
from treec.costs.profiler import Profiler
from treec.costs.savings import describe_savings
from treec.data import TableOptions
from treec.errors import DataError, OptionError
from treec.inputs import RowEncoder, encode
from treec.inputs.windows import windows_in
from treec.ir import Array
from treec.ir.window import Window
from treec.runtime.model import Model
from treec.targets import find_chip


class CodeKeywords(TypedDict, total=False):
    """The rarer options for the C. `emit` describes them, and `CodeOptions` has their defaults."""

    arithmetic: str | None
    layout: str | None
    missing: bool
    replay: bool
    early_exit: bool
    contributions: bool
    functions: Sequence[str] | None
    cflags: Sequence[str]


@dataclass(frozen=True)
class Job:
    """A model and the options for its C, both adjusted to what the user's table shows."""

    model: Model
    options: CodeOptions
    table: Any = None  # the user's, the cells of their file, or their windows of readings
    rows: Array | None = None  # the table, encoded
    cautions: tuple[str, ...] = ()

    def profiler(self, sources: Sources, function: str | None) -> Profiler:
        """Measures a function of this job's C on its table."""
        model = self.model.to_ir()
        return Profiler(model, sources, self.rows, function, self.table if model.window else None)


def prepare(
    source: object, options: CodeOptions, X: Any = None, table_options: TableOptions | None = None
) -> Job:
    """Load the model and X. It raises if the C's input type would change the answer for a row."""
    model = load(source)
    job = with_table(Job(model, options), X, table_options)
    if model.to_ir().window:  # its features are whole numbers, which the C holds exactly
        return job
    if options.target.is_wasm and not options.input_type:
        job = _for_records(job)
        options = job.options
    if job.rows is None:
        check_default_type(model.to_ir(), options)
        return job
    options, cautions = options_for_data(job.model.to_ir(), options, job.rows)
    if job.model.load_options.dtypes:  # the table's types shaped the model, so the C needs it
        options = replace(options, conversion=choose_conversion(job.model.to_ir(), options))
    return replace(job, options=options, cautions=tuple(cautions))


def _for_records(job: Job) -> Job:
    """JavaScript's numbers are doubles. Unless a table or an option gives their types, compute them
    as a Predictor does those of records."""
    model, options, ir = job.model, job.options, job.model.to_ir()
    if rounds_to_float32_first(ir):
        return job
    if job.rows is None and not options.arithmetic:
        blank = [dict.fromkeys(model.feature_names)]
        model, is_single = model.for_table(blank), RowEncoder(ir).rows(blank).dtype == "float32"
        options = replace(options, arithmetic="float" if is_single else "double")
    return replace(job, model=model, options=replace(options, input_type="double"))


def with_table(job: Job, X: Any, table_options: TableOptions | None) -> Job:
    """Read and encode X, and leave the options as they are."""
    model = job.model
    if not isinstance(table_options, TableOptions | None):
        raise OptionError(f"table_options must be a treec.TableOptions, not {table_options!r}")
    if X is None:
        return job
    if table_options and not importers.is_path(X):
        raise OptionError("table_options are for a file; give its path as X, or leave them out")
    if window := model.to_ir().window:
        X = _windows(window, X, table_options or TableOptions())
    elif importers.is_path(X):
        from treec.inputs.files import read_inputs

        X = read_inputs(model.to_ir(), X, table_options or TableOptions())
    model = model.for_table(X)
    return replace(job, model=model, table=X, rows=encode(model.to_ir(), X))


def _windows(window: Window, X: Any, table_options: TableOptions) -> Array:
    """The windows of readings in a file, a folder, a table or an array."""
    if importers.is_path(X):
        from treec.inputs.recordings import cut_windows, read_recordings

        return cut_windows(window, read_recordings(X, table_options, window.recording)).readings
    if (readings := windows_in(window, X)) is None:
        raise DataError("the C takes samples; give X as windows or recordings, not as features")
    return readings


def generate_sources(job: Job, budget: Budget | None = None) -> Sources:
    """The C that `emit` writes. On a chip, it is measured if it must meet a budget or fit."""
    budget = Budget() if budget is None else budget
    if budget or budget.function:
        find_chip(job.options.cpu, "a budget")
    sources = generate(job.model.to_ir(), job.options)
    if job.options.is_emulated:
        profiler = job.profiler(sources, budget.function)
        sources = fit_on_chip(sources, job.options, budget, profiler)
        sources = sources.with_notes(describe_savings(sources, profiler), are_cautions=True)
    return sources.with_notes(job.cautions, are_cautions=True)
