"""Loading a model from any source."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from treec import importers
from treec.errors import OptionError, warn
from treec.inputs.number_types import with_column_types
from treec.ir.floats import default_float_errors
from treec.keywords import with_checked_keywords
from treec.runtime.answering import BaseModel
from treec.runtime.model import LoadOptions, Model


@with_checked_keywords
@default_float_errors
def load(
    source: Any,
    *,
    trust_pickle: bool = False,
    all_rounds: bool = False,
    missing: float | None = None,
    dtypes: Any = None,
    offset: str | Sequence[str] = (),
    threshold: float | None = None,
    strict: bool = True,
) -> Model:
    """Load a fitted estimator, Pipeline or Booster, or a model file.

    `trust_pickle` allows pickle and joblib files, which run code as they load. `all_rounds` keeps
    the trees after an early-stopped model's best round. `missing` is the number that an XGBoost
    model takes as missing, which its files do not record. `dtypes` are those of the frame that a
    pipeline was fitted on. Without `strict`, an unseen label or a missing value that the source
    library raises an error for gets the answer that the C gives.

    `offset` names a further column, or one for each raw score, that holds a booster's
    `base_margin`, `init_score` or `baseline`. With `threshold`, a binary classifier predicts its
    second class wherever that class's probability is at least this.
    """
    if threshold is not None or not (isinstance(offset, tuple) and offset == ()):
        plain = load(
            source,
            trust_pickle=trust_pickle,
            all_rounds=all_rounds,
            missing=missing,
            dtypes=dtypes,
            strict=strict,
        )
        return _adjusted(plain, offset, threshold)
    if isinstance(source, BaseModel):
        if all_rounds or missing is not None or dtypes is not None:
            raise OptionError("this model is already loaded; give the options with its source")
        if not isinstance(source, Model):
            return Model(source.to_ir(), strict=strict and source.strict)
        if strict or not source.strict:
            return source
        return Model(source.to_ir(), source.source, source.load_options, strict=False)
    if isinstance(missing, bool | str):
        raise OptionError(f"missing must be the number that stands for no value, not {missing!r}")
    if dtypes is not None and not hasattr(dtypes, "items"):
        raise OptionError("dtypes must map column names to types, as X.dtypes or X.schema does")
    ir_model = importers.load(
        source, trust_pickle=trust_pickle, all_rounds=all_rounds, missing=missing
    )
    if dtypes is not None:
        dtypes = dict(dtypes.items())
        ir_model = with_column_types(ir_model, dtypes)
    for note in ir_model.provenance.notes:
        warn(note)
    return Model(ir_model, source, LoadOptions(trust_pickle, all_rounds, missing, dtypes), strict)


def _adjusted(model: Model, offset: object, threshold: object) -> Model:
    from treec.importers.composite.threshold import with_threshold
    from treec.importers.offsets import with_offsets

    ir_model, options = model.to_ir(), model.load_options
    names = [offset] if isinstance(offset, str) else offset
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise OptionError("offset must name columns here; give its numbers to predict(X, offset=)")
    if names:
        ir_model, options = with_offsets(ir_model, names), options._replace(offset=tuple(names))
    if threshold is not None:
        if isinstance(threshold, bool) or not isinstance(threshold, Real):
            raise OptionError(f"threshold must be a number from 0 to 1, not {threshold!r}")
        options = options._replace(threshold=float(threshold))
        ir_model = with_threshold(ir_model, float(threshold))
    ir_model.check()
    return Model(ir_model, model.source, options, model.strict)
