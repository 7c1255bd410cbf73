"""Building a model's C for this machine."""

from typing import TYPE_CHECKING, Any

from treec import importers
from treec.api.model import load
from treec.ir.floats import default_float_errors

if TYPE_CHECKING:
    from treec.runtime.predictor import Predictor


@default_float_errors
def compile(source: Any, backend: str = "auto", threads: int | None = None) -> "Predictor":
    """Build the model's C for this machine, or find it in the cache, and load it."""
    from treec.runtime.predictor import Predictor

    model = load(source)
    form = model.to_ir()
    # Only such a pipeline may need its source again; any other predictor pickles without it.
    may_vary = importers.SCALES_GROUPS in form.provenance.settings
    return Predictor(form, backend, threads, model.ir_for_table if may_vary else None)
