"""What each step computes."""

from collections.abc import Sequence

import numpy as np

from treec.ir import Array, Model, steps
from treec.ir.steps import KEY_FACTOR, Step, UnaryStep
from treec.reference.text_hash import join_halves

_OPERATIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "min": np.fmin,
    "max": np.fmax,
}


class Features:
    """The features of some rows, each computed when it is first wanted."""

    def __init__(self, model: Model, rows: Array) -> None:
        self._rows = rows if rows.dtype.kind == "f" else rows.astype(model.integers_as)
        self._model, self._origins = model, model.origins()
        self._columns: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, feature: int) -> Array:
        pending = [feature]
        while pending:
            wanted = pending.pop()
            if wanted in self._columns:
                continue
            origin = self._origins[wanted]
            if origin is None:
                self._columns[wanted] = self._rows[:, wanted]
                continue
            step, output = origin
            if isinstance(step, steps.Feedback):
                self._columns.update(enumerate(self._fed_back(step).T, wanted - output))
                continue
            sources = step.sources(output)
            if absent := [source for source in sources if source not in self._columns]:
                pending += [wanted, *absent]
            else:
                columns = [self._columns[source] for source in sources]
                self._columns[wanted] = apply_step(step, output, columns, len(self))
        return self._columns[feature]

    def _fed_back(self, step: steps.Feedback) -> Array:
        from treec.reference.scores import fed_back  # which needs the features before this step

        return fed_back(self._model, step, self) if len(self) else np.empty((0, step.width))


@np.errstate(all="ignore")
def apply_step(step: Step, output: int, columns: list[Array], row_count: int) -> Array:
    """One output of a step, from the columns of `step.sources(output)`."""
    if isinstance(step, steps.Affine):
        total = np.full(row_count, step.offsets[output])
        for weight, column in zip(step.weights[output], columns, strict=True):
            total += weight * column.astype(np.float64)
        return total
    if isinstance(step, steps.Calculate):
        # Rounding float32 arithmetic through float64 changes nothing.
        result = _calculate(step, *(column.astype(np.float64) for column in columns))
        return result.astype(columns[0].dtype) if step.keep_type else result
    if isinstance(step, steps.HashLookup):
        return step.values[_table_rows(step, columns), output].astype(np.float32)
    assert not isinstance(step, steps.Feedback)
    return apply_unary(step, output, columns[0])


def _calculate(step: steps.Calculate, first: Array, *others: Array) -> Array:
    if step.operation == "choose":
        return np.where(np.isnan(first), np.nan, np.where(first != 0, *others))
    if step.operation in ("min", "max"):  # numpy may give either of two zeros; C gives the first
        return np.where(first == others[0], first, _OPERATIONS[step.operation](first, *others))
    return np.asarray(_OPERATIONS[step.operation](first, *others))


def combined_keys(parts: Sequence[Array]) -> Array:
    """The keys of a `HashLookup`, from columns of signed hashes and conditions."""
    factor, key = np.int64(KEY_FACTOR), np.zeros(len(parts[0]), np.int64)
    for part in parts:
        key = factor * (key + factor * part.astype(np.int64))
    return key


def key_parts(step: steps.HashLookup, columns: list[Array]) -> tuple[list[Array], Array]:
    """The columns that make a step's keys, and whether each row's halves are in range."""
    halves = np.stack(columns[: 2 * step.text_count])
    usable = ((halves >= 0) & (halves < 2**16)).all(0)
    halves = np.where(usable, halves, 0)
    parts = list(join_halves(halves[0::2], halves[1::2]))
    conditions = zip(columns[len(halves) :], step.thresholds, step.missing, strict=True)
    parts += [np.where(np.isnan(x), missing, x > threshold) for x, threshold, missing in conditions]
    return parts, np.asarray(usable)


def _table_rows(step: steps.HashLookup, columns: list[Array]) -> Array:
    parts, usable = key_parts(step, columns)
    return np.where(usable, find_keys(step, combined_keys(parts)), len(step.keys))


def find_keys(step: steps.HashLookup, keys: Array) -> Array:
    """The row of `step.values` for each key."""
    row = np.searchsorted(step.keys, keys)
    return np.where(np.append(step.keys, 0)[row] == keys, row, len(step.keys))


@np.errstate(all="ignore")
def apply_unary(step: UnaryStep, output: int | Array, x: Array) -> Array:
    """One output of a step for the values x. `output` may be an array, with one for each value."""
    own_type = x.dtype.type
    match step:
        case steps.Cast():
            return x.astype(step.to or own_type, copy=False)
        case steps.Truncate():
            return np.trunc(x)
        case steps.Arithmetic():
            work = np.float64 if step.wide else own_type
            result = _OPERATIONS[step.operation](x.astype(work), work(step.operands[output]))
            return np.asarray(result, own_type)
        case steps.Function():
            return np.asarray(getattr(np, step.name)(x))
        case steps.Impute():
            return np.where(np.isnan(x), own_type(step.values[output]), x)
        case steps.Replace():
            inside = (x >= step.lows[output]) & (x <= step.highs[output])
            return np.where(inside, own_type(step.values[output]), x)
        case steps.Lookup():
            step = step.for_type(x.dtype)
            bucket = np.searchsorted(step.cuts, x.astype(np.float64))
            if step.match:
                bucket[np.append(step.cuts, np.nan)[bucket] != x] = len(step.cuts)
            found = step.values[np.where(np.isnan(x), -1, bucket)]
            return found.astype(own_type if step.keep_type else np.float64)
        case steps.OneHot():
            return (x == output).astype(own_type)
