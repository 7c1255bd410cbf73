"""Measuring a model's C on a microcontroller."""

from typing import Any

from treec.api.generating import prepare
from treec.api.keywords import gather, with_checked_keywords
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.budget import Budget
from treec.costs.profiler import Profiler
from treec.costs.report import CostReport, report_costs
from treec.data import TableOptions
from treec.ir.floats import default_float_errors
from treec.targets import find_chip


@with_checked_keywords
@default_float_errors
def cost(
    source: object,
    cpu: str = "host",
    X: Any = None,
    function: str = "predict",
    *,
    table_options: TableOptions | None = None,
    name: str = "model",
    backend: str = "auto",
    optimize: str | None = None,
    input_type: str | None = None,
    arithmetic: str | None = None,
    layout: str | None = None,
    missing: bool = True,
    replay: bool = True,
    early_exit: bool = True,
    self_test: bool = False,
    max_flash: int | None = None,
    max_instructions: int | None = None,
) -> CostReport:
    """Measure the flash, stack and instructions of each encoding, on an emulator of the chip `cpu`.

    `function` is "predict", "predict_raw", "predict_proba" or "predict_leaf". The mean is over `X`,
    or else over rows built from the model. The other options are as for `emit`.
    """
    options, budget = gather(CodeOptions, locals()), gather(Budget, locals())
    find_chip(cpu, "measuring costs")
    job = prepare(source, options, X, table_options)
    sources = generate(job.model.to_ir(), job.options)
    profiler = Profiler(job.model.to_ir(), sources, job.rows)
    report = report_costs(sources, job.options, budget, profiler, function)
    report.notes.extend(job.cautions)
    return report
