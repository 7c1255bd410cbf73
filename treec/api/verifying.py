"""Checking a model's C."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from treec.api.compiling import compile
from treec.api.emitting import generate_sources
from treec.api.keywords import with_checked_keywords
from treec.api.loading import load
from treec.codegen.options import CodeOptions
from treec.inputs import encode
from treec.ir.floats import default_float_errors
from treec.runtime.model import Model

if TYPE_CHECKING:
    from treec.verification.libraries import LibraryAdapter
    from treec.verification.result import Verification


@with_checked_keywords
@default_float_errors
def verify(
    source: Any,
    X: Any = None,
    backend: str = "auto",
    cpu: str = "host",
    *,
    everything: bool = False,
    optimize: str | None = None,
    input_type: str | None = None,
    arithmetic: str | None = None,
    layout: str | None = None,
    missing: bool = True,
    replay: bool = True,
    early_exit: bool = True,
    max_flash: int | None = None,
    max_instructions: int | None = None,
) -> "Verification":
    """Compare the C, the reference and the source library, on X and on rows built from the model.

    The library is given X untouched. A large model's splits are sampled, unless `everything`.
    The other options are as for `emit`; with none of them, what `compile` runs is checked too.
    """
    from treec.runtime.predictor import Predictor
    from treec.verification.checking import check
    from treec.verification.compiled import check_predictor
    from treec.verification.data_files import DataFile
    from treec.verification.libraries import open_library
    from treec.verification.tables import compare_on_table
    from treec.verification.texts import check_texts

    choices: dict[str, Any] = {
        "backend": backend,
        "cpu": cpu,
        "optimize": optimize,
        "input_type": input_type,
        "arithmetic": arithmetic,
        "layout": layout,
        "missing": missing,
        "replay": replay,
        "early_exit": early_exit,
    }
    cells = X.cells if isinstance(X, DataFile) else X
    loaded = load(source)
    model = loaded.for_table(cells)
    form = model.to_ir()
    rows = None if X is None else encode(form, cells)
    sources = generate_sources(
        model, rows, max_flash=max_flash, max_instructions=max_instructions, **choices
    )
    library = open_library(model.source, form, **model.load_options)
    result = check(form, sources, rows, library, everything=everything)
    comparisons = [*result.comparisons, *check_texts(form, sources, cells)]
    notes = [*result.notes, *_assumptions(model, library), *sources.cautions]

    predictor = source.not_strict() if isinstance(source, Predictor) else None
    if not predictor and CodeOptions(**choices) == CodeOptions():
        predictor = compile(loaded, strict=False)
    if predictor:
        comparisons += check_predictor(predictor, everything)

    if rows is not None and len(rows):
        on_table, omissions = compare_on_table(form, sources, predictor, library, X, rows)
        comparisons += on_table
        notes += omissions
    return replace(result, comparisons=tuple(comparisons), notes=tuple(notes))


def _assumptions(model: Model, library: "LibraryAdapter | None") -> list[str]:
    """The library is told what treec assumed, so no comparison can show that it was wrong."""
    origin = model.to_ir().provenance
    is_known = model.load_options.get("missing") is not None
    is_known |= getattr(library, "knows_missing", False)
    if origin.library != "XGBoost" or origin.settings.get("missing") != "nan" or is_known:
        return []
    return [
        "NaN was assumed to be the missing value, as XGBoost's files and Boosters do not record "
        "it; if training used a number, give --missing-value (in Python, treec.load's missing=)"
    ]
