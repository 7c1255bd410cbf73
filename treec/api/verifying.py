"""Checking a model's C."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from treec.api.emitting import generate_sources
from treec.api.model import load
from treec.inputs import encode
from treec.ir.floats import default_float_errors

if TYPE_CHECKING:
    from treec.verification.result import Verification


@default_float_errors
def verify(
    source: Any,
    X: Any = None,
    backend: str = "auto",
    cpu: str = "host",
    *,
    everything: bool = False,
    **choices: Any,
) -> "Verification":
    """Compare the C, the reference and the source library, on X and on rows built from the model.

    A large model's splits are sampled, unless `everything`. `choices` are as for `emit`.
    """
    from treec.verification.checking import check
    from treec.verification.sources import open_source
    from treec.verification.texts import check_texts

    model = load(source).for_table(X)
    form = model.to_ir()
    data = None if X is None else encode(form, X)
    sources = generate_sources(model, data, backend=backend, cpu=cpu, **choices)
    library = open_source(model.source, form, **model.load_options)
    result = check(form, sources, data, library, everything=everything)
    return replace(result, comparisons=(*result.comparisons, *check_texts(form, sources, X)))
