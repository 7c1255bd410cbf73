"""Loading a model from any source."""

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
    strict: bool = True,
) -> Model:
    """Load a fitted estimator, Pipeline or Booster, or a model file.

    `trust_pickle` allows pickle and joblib files, which run code as they load. `all_rounds` keeps
    the trees after an early-stopped model's best round. `missing` is the number that an XGBoost
    model takes as missing, which its files do not record. `dtypes` are those of the frame that a
    pipeline was fitted on. Without `strict`, an unseen label or a missing value that the source
    library raises an error for gets the answer that the C gives.
    """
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
