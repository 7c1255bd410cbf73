"""Steps that are asked what they make of each label, of an unseen one, and of a missing value."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import (
    Columns,
    Gap,
    Key,
    TracedColumn,
    as_key,
    precision_of,
)
from treec.importers.sklearn.probing import Probe, as_keys
from treec.ir import Array, Label

_GAPS = [np.nan, None]


class _Cells:
    """What to try in one column: its known labels, and the other cells that the step accepts."""

    def __init__(self, labels: Iterable[object]) -> None:
        known = ((as_key(label), label) for label in labels)
        self.labels = {key: cell for key, cell in known if not isinstance(key, Gap)}
        self.gaps, self.unseen = _GAPS, _unseen_labels(list(self.labels))

    @property
    def keys(self) -> list[Key]:
        return [*self.labels, *map(as_key, self.gaps)]

    def array(self) -> Array:
        """The cell for each of `keys`, and then the unseen labels."""
        return np.fromiter([*self.labels.values(), *self.gaps, *self.unseen], object)


def trace_labels(
    builder: StepBuilder, probe: Probe, columns: Columns, labels: Sequence[Iterable[object]]
) -> Columns:
    """A step's outputs. `labels` are those that it knows, for each column that it reads."""
    tried = dict(zip(probe.read, map(_Cells, labels), strict=True))
    _leave_out_refused(probe, list(tried.values()))
    for position, cells in tried.items():
        builder.note_labels(columns[position], list(cells.labels))
        if not cells.unseen:
            builder.refuse_others(columns[position], cells.keys)
        elif not cells.gaps:
            builder.refuse_missing(columns[position])
    return [
        columns[at] if results is None else _output(builder, probe, columns[at], tried[at], results)
        for at, results in probe.origins([cells.array() for cells in tried.values()])
    ]


def _leave_out_refused(probe: Probe, tried: list[_Cells]) -> None:
    usual = [np.fromiter([*c.labels.values(), *c.unseen][:1], object) for c in tried]
    for kind in ("gaps", "unseen"):
        odd = [
            np.fromiter([*x, *getattr(c, kind)], object) for x, c in zip(usual, tried, strict=True)
        ]
        if probe.accepts(odd):
            continue
        for index, cells in enumerate(tried):
            if not probe.accepts([*usual[:index], odd[index], *usual[index + 1 :]]):
                setattr(cells, kind, [])


def _output(
    builder: StepBuilder, probe: Probe, column: TracedColumn, cells: _Cells, results: Array
) -> TracedColumn:
    keys, found = cells.keys, as_keys(results)
    table, unseen = dict(zip(keys, found, strict=False)), found[len(keys) :]
    if unseen and unseen == cells.unseen:  # it hands most cells on, as an imputer does
        filled = {old: new for old, new in table.items() if old != new and not isinstance(new, Gap)}
        return replace(column, swaps=(*column.swaps, *filled.items()))
    if len(set(unseen)) > 1:
        raise probe.refusal("computes its result from the text of a label")
    table = dict.fromkeys(Gap, Gap.NAN) | table
    made = [key for key in dict.fromkeys(found) if not isinstance(key, Gap)]
    labels = tuple(made) if any(isinstance(key, str) for key in made) else ()
    numbers: dict[Key, float] = dict.fromkeys(Gap, np.nan)
    numbers |= {key: code if labels else float(key) for code, key in enumerate(made)}
    other = numbers[unseen[0]] if unseen else np.nan
    # Each of a one-hot encoder's tables needs only its own label.
    values = {k: numbers[x] for k, x in table.items() if numbers[x] != other or isinstance(k, Gap)}
    looked_up = builder.lookup(column, values, other, precision_of(results.dtype))
    return replace(looked_up, labels=labels)


def _unseen_labels(labels: list[Label]) -> list[object]:
    """Two that are unlike each other, and of the same kind as the known ones."""
    numbers = [abs(label) for label in labels if not isinstance(label, str)]
    if numbers:
        return [2 * max(numbers) + 2, -2 * max(numbers) - 3]
    longest = max(map(str, labels), key=len, default="")
    return [f"{longest}?", "#" * (len(longest) + 2)]
