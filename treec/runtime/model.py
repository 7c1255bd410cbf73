"""The model that users hold."""

from typing import Any, NamedTuple

from treec import ir
from treec.codegen.answer_kinds import AnswerKind
from treec.files import PathLike, replacing
from treec.inputs.rows import Encoded
from treec.inputs.tables import TableLike
from treec.ir.file import dumps
from treec.reference import Answers, answer
from treec.runtime.answering import BaseModel


class LoadOptions(NamedTuple):
    """What `treec.load` was told about a source, which `verify` tells the source's library too."""

    trust_pickle: bool = False
    all_rounds: bool = False
    missing: float | None = None
    dtypes: dict[Any, Any] | None = None
    offset: tuple[str, ...] = ()
    threshold: float | None = None


class Model(BaseModel):
    """A loaded model. Its predictions are the numpy reference; `treec.compile` makes them fast."""

    def __init__(
        self,
        ir_model: ir.Model,
        source: Any = None,
        options: LoadOptions | None = None,
        strict: bool = True,
    ) -> None:
        super().__init__(ir_model, strict)
        self.source = source  # the object or path that it came from, for `verify` to compare with
        self.load_options = options or LoadOptions()

    def save(self, path: PathLike) -> None:
        """Write treec's own file, which every later treec can load."""
        with replacing(path) as scratch:
            scratch.write_bytes(dumps(self._ir))

    def for_table(self, X: TableLike) -> "Model":
        """The model as its source computes it for X, which differs only for some pipelines.

        scikit-learn scales a frame's float32 columns in float32, whatever its other columns are.
        """
        if X is None:
            return self
        table = self._encoder.table(X)
        if (ir_model := self._encoder.model_for(table)) is self._ir:
            return self
        dtypes = zip(self.feature_names, self._encoder.row_types(table).input_types, strict=True)
        options = self.load_options._replace(dtypes=dict(dtypes))
        return Model(ir_model, self.source, options, self.strict)

    def _new_variant(self, ir_model: ir.Model) -> BaseModel:
        return Model(ir_model)

    def _answer_rows(self, rows: ir.Array, leaves: bool) -> Answers:
        return answer(self._ir, rows, leaves=leaves)

    def _answer_encoded(
        self, encoded: Encoded, kind: AnswerKind, out: ir.Array | None = None
    ) -> ir.Array:
        found: ir.Array = getattr(self._answer_rows(encoded.rows, kind == "leaves"), kind)
        if out is not None:
            out[:] = found
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_variants": {}, "_with_offsets": {}}  # a copy has other identities

    def _repr_svg_(self) -> str | None:
        from treec import explain

        return explain.svg(self._ir) if len(self._ir.trees) == 1 else None
