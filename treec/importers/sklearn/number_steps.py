"""Steps that are asked what they make of a number.

Each output takes the first of three forms that fits it: the number itself, capped or filled in; a
complete table, if it has few values; or a curve, as `importers.tabulation` describes.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import Columns, Gap, TracedColumn, precision_of
from treec.importers.sklearn.probing import Probe, as_keys
from treec.importers.tabulation import (
    DOUBLE,
    FLOAT_TYPES,
    SINGLE,
    Curve,
    Functions,
    Points,
    complete_tables,
    near_knots,
)
from treec.ir import Array, Label
from treec.ir.build import renumber_step
from treec.ir.steps import Cast, Impute, Lookup, Replace, UnaryStep
from treec.reference.steps import apply_unary

Domain = Callable[[int, Array], Array]  # which numbers a step takes, in the nth column it reads

_ORDINARY = np.outer([-1, 1], np.geomspace(1e-3, 1e7, 23)).ravel()
_HUGE = 1e30  # well within float32's range
_FEATURE = np.zeros(1, int)  # steps are first written for feature 0


class _Evaluator:
    """Asks a step about the numbers that it takes, and gives NaN for the others."""

    def __init__(self, probe: Probe, knots: Sequence[Array], domain: Domain) -> None:
        self._probe, self._domain = probe, domain
        self._usual = []  # for each column, a number that the step takes
        for index, own in enumerate(knots):
            points = np.append(0.5, _sample(own, SINGLE))
            self._usual.append(points[domain(index, points) & (np.abs(points) < _HUGE)][:1])
        self.takes_missing = probe.accepts([np.append(x, np.nan) for x in self._usual])
        self._takes_infinity = probe.accepts([np.append(x, [-np.inf, np.inf]) for x in self._usual])
        self.origins = {
            dtype: probe.origins(
                [self._askable(n, _sample(own, dtype))[0] for n, own in enumerate(knots)]
            )
            for dtype in FLOAT_TYPES
        }
        made = [(k, o) for k, o in enumerate(self.origins[DOUBLE]) if o.results is not None]
        self.columns = {output: probe.read.index(origin.column) for output, origin in made}
        self.labels: dict[int, list[Label]] = defaultdict(list)  # of outputs that are text

    def keeps_type(self, output: int) -> bool:
        """Whether an output is narrower than float64 for a float32 column."""
        results = self.origins[SINGLE][output].results
        return results is not None and precision_of(results.dtype) != "float64"

    def takes(self, output: int, x: Array) -> Array:
        """Which of these numbers the step has a result of its own for."""
        cells, taken = self._askable(self.columns[output], x)
        return np.asarray(taken & ~(np.isinf(x) & np.isfinite(cells)))

    def __call__(self, points: Points) -> Points:
        dtype = next((x.dtype for x in points.values()), DOUBLE)
        parts = [[usual.astype(dtype)] for usual in self._usual]
        places = {}
        for output, x in points.items():
            own = parts[self.columns[output]]
            cells, taken = self._askable(self.columns[output], x)
            places[output] = sum(map(len, own)), taken
            own.append(cells)
        results = self._probe.ask([np.concatenate(own) for own in parts])
        return {
            output: np.where(
                taken, self._numbers(output, results[output][at:][: len(taken)]), np.nan
            )
            for output, (at, taken) in places.items()
        }

    def _askable(self, index: int, x: Array) -> tuple[Array, Array]:
        """The numbers, with a usual one for each that the step refuses; and which those are not."""
        if not self._takes_infinity:
            x = np.clip(x, np.finfo(x.dtype).min, np.finfo(x.dtype).max)
        taken = np.where(np.isnan(x), self.takes_missing, self._domain(index, x))
        return np.where(taken, x, self._usual[index].astype(x.dtype)), taken

    def _numbers(self, output: int, results: Array) -> Array:
        """The results, with a code for each text."""
        if results.dtype != object:
            return results.astype(np.float64)
        keys, labels = as_keys(results), self.labels[output]
        labels += [k for k in dict.fromkeys(keys) if isinstance(k, str) and k not in labels]
        codes = dict.fromkeys(Gap, np.nan) | {label: code for code, label in enumerate(labels)}
        return np.array([codes.get(key, key) for key in keys], np.float64)


def trace_numbers(
    builder: StepBuilder, probe: Probe, columns: Columns, knots: Sequence[Array], domain: Domain
) -> Columns:
    """A step's outputs. The columns that it reads must be `operands`, and each has its `knots`."""
    evaluate = _Evaluator(probe, knots, domain)
    if not evaluate.takes_missing:
        for position in probe.read:
            builder.refuse_missing(columns[position])
    steps, made = _fitting_steps(evaluate, probe.name, knots), []
    for output, (position, results) in enumerate(evaluate.origins[DOUBLE]):
        column = columns[position]
        if results is not None:
            for step in steps[output]:
                [feature] = builder.steps.add(renumber_step(step, np.array([column.feature])))
                column = replace(column, feature=int(feature))
            if not evaluate.keeps_type(output):
                labels = tuple(evaluate.labels[output])
                column = TracedColumn(column.feature, "float64", False, labels)
            elif results.dtype != DOUBLE:  # a narrow type, whatever it is given
                column = replace(column, precision=precision_of(results.dtype), like=frozenset())
        made.append(column)
    return made


def _fitting_steps(
    evaluate: _Evaluator, name: str, knots: Sequence[Array]
) -> dict[int, list[UnaryStep]]:
    """For each output that is not just handed on, the steps that make it."""
    # What a step makes of the extremes are the values at which it caps, and so further knots.
    ends = evaluate(dict.fromkeys(evaluate.columns, np.array([-np.inf, np.inf, np.nan])))
    all_knots = {k: np.append(knots[index], ends[k][:2]) for k, index in evaluate.columns.items()}
    functions = Functions(name, evaluate, all_knots)
    points = [{k: _sample(own, dtype) for k, own in all_knots.items()} for dtype in FLOAT_TYPES]
    samples = [(x, evaluate(x)) for x in points]
    steps, blanks = {}, {}
    for k, (low, high, fill) in ends.items():
        steps[k] = _capping(low, high, fill, evaluate.keeps_type(k))
        if all(_gives(steps[k], x[k], y[k], evaluate.takes(k, x[k])) for x, y in samples):
            continue
        blank = (_FEATURE, np.zeros(0), np.array([0, fill]), False, evaluate.keeps_type(k))
        value_count = max(len(np.unique(y[k][~np.isnan(y[k])])) for _, y in samples)
        piece_count = len(np.unique(knots[evaluate.columns[k]])) + 1
        if value_count <= max(piece_count, 2):  # a flag has two values, and may have no knot
            blanks[k] = Lookup(*blank)
        else:
            steps[k] = [Curve(*blank, functions=functions, output=k)]
    return steps | {k: [table] for k, table in complete_tables(functions, blanks).items()}


def _sample(knots: Array, dtype: np.dtype) -> Array:
    """Numbers at, between and far from the knots, and NaN."""
    finite = np.unique(knots[np.abs(knots) < _HUGE])
    between = finite[:-1, None] + np.diff(finite)[:, None] * np.array([0.3, 0.5, 0.7])
    others = np.concatenate([between.ravel(), _ORDINARY, [np.nan]])
    return np.append(near_knots(knots, dtype), others.astype(dtype))


def _capping(low: float, high: float, fill: float, keeps_type: bool) -> list[UnaryStep]:
    """The steps that keep a number from `low` to `high`, and put `fill` in place of NaN."""
    steps: list[UnaryStep] = [] if keeps_type else [Cast(_FEATURE, "float64")]
    largest = np.finfo(np.float64).max
    if low > -largest:
        steps.append(Replace(_FEATURE, *np.array([[-np.inf], [low], [low]])))
    if high < largest:
        steps.append(Replace(_FEATURE, *np.array([[high], [np.inf], [high]])))
    return steps if np.isnan(fill) else [*steps, Impute(_FEATURE, np.array([fill]))]


def _gives(steps: list[UnaryStep], x: Array, expected: Array, where: Array) -> bool:
    for step in steps:
        x = apply_unary(step, 0, x)
    return np.array_equal(x[where], expected[where], equal_nan=True)
