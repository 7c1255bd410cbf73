"""The columns that `predict_file` adds for contributions and for reasons."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from treec.data.text import stored_text
from treec.errors import OptionError, option, warn
from treec.inputs import RowEncoder
from treec.inputs.answers import score_names
from treec.inputs.notes import TableNotes
from treec.inputs.reasons import check_reasons, rank_reasons
from treec.inputs.tables import Table
from treec.ir import Array, Label, Model
from treec.reference.contributions import what_follows
from treec.runtime.answering import BaseModel


@dataclass(frozen=True)
class ExplanationColumns:
    model: Model
    contributions: bool
    reasons: int | None  # how many for each row
    toward: Label | None
    background: Table | None

    def __post_init__(self) -> None:
        if self.reasons is not None:
            check_reasons(self.model, self.reasons, self.toward)
        elif self.toward is not None:
            raise OptionError(f"{option('toward')} chooses reasons; add {option('reasons')}")
        for note in what_follows(self.model) if self else ():
            warn(note)
        if self.background and not self:
            wanted = f"{option('contributions', True)} or {option('reasons')}"
            raise OptionError(f"{option('background')} is for explaining rows; add {wanted}")

    def __bool__(self) -> bool:
        return self.contributions or self.reasons is not None

    @property
    def names(self) -> list[str]:
        found = []
        if self.contributions:
            stems = [*(f"contribution_{column.name}" for column in self.model.inputs), "base"]
            scores = [name.removeprefix("score") for name in score_names(self.model)]
            found += [stem + score for stem in stems for score in scores]
        for rank in range(1, self._reason_count + 1):
            found += [f"reason_{rank}", f"reason_{rank}_value", f"reason_{rank}_contribution"]
        return found

    def columns(self, explainer: BaseModel, table: Table) -> Iterator[pa.Array]:
        """The caller has predicted these rows, and so has heard of their unseen labels."""
        values = explainer.explain_rows(table, self.background, TableNotes())
        if self.contributions:
            yield from (pa.array(x, mask=np.isnan(x)) for x in values.reshape(len(values), -1).T)
        if self.reasons is not None:
            inputs, sizes = rank_reasons(self.model, values, self._reason_count, self.toward)
            names = pa.array([column.name for column in self.model.inputs])
            cells = RowEncoder(self.model).cells(table, np.unique(inputs[inputs >= 0]).tolist())
            for own, size in zip(inputs.T, sizes.T, strict=True):
                yield names.take(pa.array(own, mask=own < 0))
                yield _texts(cells, own)
                yield pa.array(size, mask=own < 0)

    @property
    def _reason_count(self) -> int:
        return min(self.reasons or 0, len(self.model.inputs))


def _texts(cells: dict[int, list[object]], inputs: Array) -> pa.Array:
    """Each row's cell of its own input."""
    chosen = (
        cells[index][row] if index >= 0 else None for row, index in enumerate(inputs.tolist())
    )
    return pa.array([None if cell is None else stored_text(cell) for cell in chosen], pa.string())
