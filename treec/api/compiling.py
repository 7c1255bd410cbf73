"""Building a model's C for this machine."""

from treec.api.loading import load
from treec.ir.floats import default_float_errors
from treec.keywords import with_checked_keywords
from treec.runtime.predictor import Predictor


@with_checked_keywords
@default_float_errors
def compile(
    source: object, backend: str = "auto", threads: int | None = None, *, strict: bool = True
) -> Predictor:
    """Build the model's C for this machine, or find it in the cache, and load it.

    `strict` is as for `load`.
    """
    model = load(source, strict=strict)
    return Predictor(model.to_ir(), backend, threads, model.strict)
