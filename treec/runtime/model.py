"""The model that users hold."""

from typing import Any, Self

from treec import ir
from treec.files import PathLike, replacing
from treec.inputs.notes import TableNotes
from treec.inputs.tables import Table
from treec.ir.file import dumps
from treec.reference import Answers, answer
from treec.runtime.answering import AnswerKind, BaseModel, Convert


class Model(BaseModel):
    """A loaded model. Its predictions are the numpy reference; `treec.compile` makes them fast."""

    def __init__(
        self, form: ir.Model, source: Any = None, *, strict: bool = True, **load_options: Any
    ) -> None:
        super().__init__(form, strict)
        self.source = source  # the object or path that it came from, for `verify` to compare with
        self.load_options = load_options

    def save(self, path: PathLike) -> None:
        """Write treec's own file, which every later treec can load."""
        with replacing(path) as scratch:
            scratch.write_bytes(dumps(self._form))

    def _variant(self, form: ir.Model, dtypes: dict[str, Any]) -> Self:
        options = self.load_options | {"dtypes": dtypes}
        return type(self)(form, self.source, strict=self.strict, **options)

    def _answer_rows(self, rows: ir.Array, leaves: bool) -> Answers:
        return answer(self._form, rows, leaves=leaves)

    def _answer_table(
        self, table: Table, notes: TableNotes, kind: AnswerKind, convert: Convert | None
    ) -> ir.Array:
        rows = self._encoder.rows(table, notes)
        found: ir.Array = getattr(self._answer_rows(rows, kind == "leaves"), kind)
        return convert(found) if convert else found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_variants": {}}  # they are found by identity, which a copy loses

    def _repr_svg_(self) -> str | None:
        from treec import explain

        return explain.svg(self._form) if len(self._form.trees) == 1 else None
