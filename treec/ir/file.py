"""treec's own model file: the IR as JSON, one array per field."""

import hashlib
from functools import cache
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from treec.errors import ModelError, UnsupportedError
from treec.ir import conventions
from treec.ir.model import Model, Provenance

FORMAT_VERSION = 2  # format 1 lacks some fields; all but `conventions` take their defaults

_LIBRARY_CONVENTIONS = {
    "treec": conventions.Conventions(),
    "scikit-learn": conventions.SCIKIT_LEARN,
    "XGBoost": conventions.XGBOOST,
    "LightGBM": conventions.LIGHTGBM,
    "CatBoost": conventions.CATBOOST,
}


class _Envelope(msgspec.Struct):
    treec: int  # the format's version
    model: msgspec.Raw


class _NewerFields(msgspec.Struct):
    """The fields that an older file lacks, and whose defaults would change its meaning."""

    conventions: dict[str, object] | None = None


def dumps(model: Model) -> bytes:
    envelope = {"treec": FORMAT_VERSION, "model": model}
    return msgspec.json.encode(envelope, enc_hook=_to_json) + b"\n"


def loads(data: bytes) -> Model:
    """The checked model in a file of this format or an earlier one."""
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if not 1 <= envelope.treec <= FORMAT_VERSION:
            raise UnsupportedError(
                f"the model file has format {envelope.treec}, and this treec reads formats "
                f"up to {FORMAT_VERSION}: upgrade treec"
            )
        model = msgspec.json.decode(envelope.model, type=Model, dec_hook=_from_json)
        if msgspec.json.decode(envelope.model, type=_NewerFields).conventions is None:
            model = replace(model, conventions=_implied_conventions(model.provenance))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverflowError) as error:
        raise ModelError(f"the model file is cut off or damaged ({error}); save it again") from None
    model.check()
    return model


def digest(model: Model) -> str:
    """A hash of the model's content, which saving and loading do not change.

    A field at its default does not count, so adding one to the IR changes no model's digest. Nor
    do the notes, whose wording differs between Python and the commands.
    """
    model = replace(model, provenance=replace(model.provenance, notes=()))
    return hashlib.sha256(msgspec.msgpack.encode(_content(model))).hexdigest()


def _content(part: Any) -> Any:
    """Plain values to hash. A record gives its tag, and by name its fields not at their default."""
    if isinstance(part, np.ndarray):
        if part.dtype.kind == "f":
            part = np.where(np.isnan(part), np.nan, part)  # NaNs differ in sign and payload
        return part.tobytes()
    if isinstance(part, msgspec.Struct):
        fields = [(name, _content(getattr(part, name))) for name in sorted(part.__struct_fields__)]
        defaults = _defaults(type(part))
        return [part.__struct_config__.tag, {n: v for n, v in fields if v != defaults[n]}]
    if isinstance(part, tuple | list):
        return [_content(item) for item in part]
    if isinstance(part, dict):
        return {key: _content(value) for key, value in part.items()}
    return part.item() if isinstance(part, np.generic) else part


@cache
def _defaults(record: type[msgspec.Struct]) -> dict[str, Any]:
    """The content of each field's default. A required field has NODEFAULT, which nothing equals."""
    defaults = {}
    for field in msgspec.structs.fields(record):
        has_factory = field.default_factory is not msgspec.NODEFAULT
        defaults[field.name] = _content(field.default_factory() if has_factory else field.default)
    return defaults


def _implied_conventions(source: Provenance) -> conventions.Conventions:
    """The conventions of a model whose file names its library, but does not state them."""
    implied = _LIBRARY_CONVENTIONS.get(source.library, conventions.EXCHANGE_FORMAT)
    if source.method.startswith("Pipeline ending in") and "XGBoost" in source.method:
        return replace(implied, cut_position="at_value")
    if source.library == "scikit-learn" and source.settings.get("splitter") == "random":
        return replace(implied, cut_position="random")
    return implied


def _to_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so arrays hold them as text."""
    if not isinstance(value, np.ndarray):
        return value.item()
    if value.dtype.kind != "f" or np.isfinite(value).all():
        return value.tolist()
    cells, odd = value.astype(object), ~np.isfinite(value)
    cells[odd] = [str(number) for number in value[odd].tolist()]
    return cells.tolist()


def _from_json(_: type, cells: Any) -> Any:
    if not isinstance(cells, list):
        raise TypeError("expected an array")
    array = np.array(cells)
    return array if array.dtype.kind in "iuf" else np.array(cells, np.float64)
