"""Measuring a model's C on a microcontroller."""

from typing import Any, Unpack

from treec.api.generating import CodeKeywords, prepare
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.budget import Budget
from treec.costs.report import CostReport, report_costs
from treec.data import TableOptions
from treec.ir.floats import default_float_errors
from treec.keywords import with_checked_keywords
from treec.targets import find_chip


@with_checked_keywords
@default_float_errors
def cost(
    source: object,
    cpu: str = "host",
    X: Any = None,
    function: str | None = None,
    *,
    table_options: TableOptions | None = None,
    name: str = "model",
    backend: str = "auto",
    optimize: str | None = None,
    input_type: str | None = None,
    self_test: bool = False,
    max_flash: int | None = None,
    max_instructions: int | None = None,
    **keywords: Unpack[CodeKeywords],
) -> CostReport:
    """Measure the flash, stack and instructions of each encoding, on an emulator of the chip `cpu`.

    The worst case and the stack are proven bounds, unless an encoding's `no_bound` says why not.
    `function` is "predict" (the default), "predict_raw", "predict_proba", "predict_leaf",
    "predict_confidence" or "predict_fixed". The mean is over `X`, or else over rows built from the
    model. The other options are as for `emit`.
    """
    options = CodeOptions(name, backend, cpu, optimize, input_type, self_test=self_test, **keywords)
    options = options.with_function(function)
    budget = Budget(max_flash, max_instructions, function)
    find_chip(cpu, "measuring costs")
    job = prepare(source, options, X, table_options)
    sources = generate(job.model.to_ir(), job.options)
    profiler = job.profiler(sources, function)
    report = report_costs(sources, job.options, budget, profiler)
    report.notes.extend(job.cautions)
    return report
