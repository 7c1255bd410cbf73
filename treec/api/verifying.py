"""Checking a model's C."""

from dataclasses import replace
from typing import Any, Unpack

from treec.api.compiling import compile
from treec.api.generating import CodeKeywords, generate_sources, prepare
from treec.api.loading import load
from treec.codegen.options import CodeOptions
from treec.costs.budget import Budget
from treec.data import TableOptions
from treec.errors import option
from treec.ir.floats import default_float_errors
from treec.keywords import with_checked_keywords
from treec.runtime.model import Model
from treec.runtime.predictor import Predictor
from treec.verification.checking import check, check_predictor
from treec.verification.contributions import check_contributions
from treec.verification.libraries import LibraryAdapter, open_library
from treec.verification.result import Verification
from treec.verification.tables import UserTable, compare_on_table
from treec.verification.texts import check_texts


@with_checked_keywords
@default_float_errors
def verify(
    source: object,
    X: Any = None,
    backend: str = "auto",
    cpu: str = "host",
    *,
    table_options: TableOptions | None = None,
    everything: bool = False,
    optimize: str | None = None,
    input_type: str | None = None,
    max_flash: int | None = None,
    max_instructions: int | None = None,
    **keywords: Unpack[CodeKeywords],
) -> Verification:
    """Compare the C, the reference and the source library, on X and on rows built from the model.

    The library is given X untouched, or as pandas reads it if X is a path. A large model's splits
    are sampled, unless `everything`. The other options are as for `emit`; with none of them, what
    `compile` runs is checked too.
    """
    options = CodeOptions("model", backend, cpu, optimize, input_type, **keywords)
    budget = Budget(max_flash, max_instructions)
    loaded = load(source)
    job = prepare(loaded, options, X, table_options)
    ir, sources = job.model.to_ir(), generate_sources(job, budget)
    library = open_library(job.model.source, ir, job.model.load_options)
    result = check(ir, sources, job.rows, library, everything=everything)
    comparisons = [*result.comparisons, *check_texts(ir, sources, job.table)]
    notes = [*result.notes, *_assumptions(job.model, library), *sources.cautions]
    explained, omissions = check_contributions(ir, sources, job.rows, library)
    comparisons, notes = comparisons + explained, notes + omissions

    predictor = source.not_strict() if isinstance(source, Predictor) else None
    if not predictor and options == CodeOptions():
        predictor = compile(loaded, strict=False)
    if predictor:
        comparisons += check_predictor(predictor, everything)

    if job.rows is not None and len(job.rows):
        table = UserTable(X, table_options or TableOptions(), loaded.to_ir(), job.table, job.rows)
        on_table, omissions = compare_on_table(ir, sources, predictor, library, table)
        comparisons += on_table
        notes += omissions
    return replace(result, comparisons=tuple(comparisons), notes=tuple(notes))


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
