"""Following a table through meta-estimators and pipelines, down to their members."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from treec.errors import UnsupportedError
from treec.importers import estimators
from treec.importers.common import ImportOptions, replacing
from treec.importers.composite import Composite, Response, Value, values
from treec.importers.sklearn import linear
from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import Columns, Precision, TracedColumn, common_precision
from treec.importers.sklearn.fitted import require_fitted, unwrap
from treec.importers.sklearn.pipelines import graft
from treec.importers.sklearn.transformers import TracedTable, Tracer, passes_through
from treec.ir import Model
from treec.ir.guards import require
from treec.ir.steps import Cast


class Table(NamedTuple):
    """What an estimator is given: columns, and in a stack or a chain, other members' answers."""

    columns: Sequence[TracedColumn | Value]
    sparse: bool = False

    def take(self, indices: Iterable[int]) -> "Table":
        return Table([self.columns[index] for index in indices], self.sparse)


# Gives a meta-estimator's answers for each target. The text is its name, which its members extend.
Wrapper = Callable[["MemberTracer", Any, Table, str], list[Response]]


class MemberTracer:
    """Adds the steps of every pipeline to one builder, and every member to one composite."""

    def __init__(
        self,
        builder: StepBuilder,
        named: bool,
        options: ImportOptions,
        wrapper_of: Callable[[Any], Wrapper | None],
        converted: dict[int, Model],
    ) -> None:
        """`named` if the builder's columns have names. `converted` keeps members by identity."""
        self.builder, self.composite = builder, Composite()
        self.transforms = False  # whether any member has a step in front of it
        self._named, self._options, self._wrapper_of = named, options, wrapper_of
        self._converted = converted
        self._fed_back: dict[Value, TracedColumn] = {}
        self._phrases: list[str] = []

    @property
    def description(self) -> str:
        return ", then ".join(self._phrases)

    def say(self, phrase: str) -> None:
        """Add to the description of what follows the trees."""
        if phrase in self._phrases:
            self._phrases.remove(phrase)
        self._phrases.append(phrase)

    def respond(self, estimator: Any, table: Table, name: str) -> list[Response]:
        """An estimator's answers for each of its targets."""
        front, final = unwrap(estimator)
        front = [step for step in front if not passes_through(step)]
        wrapper = self._wrapper_of(final)
        if front or not wrapper:
            first = front[0] if front else final
            table = self._by_name(getattr(first, "feature_names_in_", ()), table)
        for step in front:
            self.transforms = True
            traced = TracedTable(self._as_columns(table), table.sparse)
            table = Table(*Tracer(self.builder, tracks_absence=True).through(step, traced))
        if wrapper:
            return wrapper(self, final, table, name)
        if linear.is_constant(final):
            return linear.constant_responses(final, self.composite.recorder)
        if linear.is_linear(final):
            return linear.responses(final, self._linear_scores(final, table, name))
        if id(final) not in self._converted:
            options = self._options._replace(sparse=table.sparse)
            self._converted[id(final)] = estimators.convert(final, options)
        takes_absence = estimators.library_class(final)[0] == "xgboost"
        return self.add(self._converted[id(final)], table, name, takes_absence)

    def one(self, estimator: Any, table: Table, name: str, part: object = "") -> Response:
        """The answers of a member that has one target. `part` extends the name of its scores."""
        [response, *others] = self.respond(estimator, table, f"{name}_{part}".strip("_"))
        if others:
            raise UnsupportedError(
                f"{estimators.describe_class(estimator)} has several targets, which is not "
                "supported inside this meta-estimator; put it in a MultiOutputClassifier"
            )
        return response

    def add(
        self, model: Model, table: Table, name: str, takes_absence: bool = False
    ) -> list[Response]:
        """Graft a member. `takes_absence` if a sparse matrix's absent entries are missing to it."""
        if model.feedback or model.window:
            raise UnsupportedError(
                "a loaded stack, chain or model of windows cannot be a member of another model; "
                "use the fitted estimators themselves"
            )
        names = [column.name for column in model.inputs] if model.named_inputs else []
        columns = self._as_columns(self._by_name(names, table))
        if not takes_absence:
            columns = [replace(column, sparse_feature=None) for column in columns]
        return self.composite.add(model, graft(self.builder, columns, model), name)

    def as_array(self, table: Table, precision: Precision | None = None) -> Table:
        """The table as one array of one type, as some wrappers hand it on."""
        columns = [column for column in table.columns if isinstance(column, TracedColumn)]
        precision, like = precision or common_precision(columns), self.builder.common_like(columns)
        joined = [
            x if isinstance(x, Value) else replace(x, precision=precision, like=like, frame=None)
            for x in table.columns
        ]
        return Table(joined, table.sparse)

    def as_float32(self, table: Table) -> Table:
        columns = [self.builder.number(column) for column in self._as_columns(table)]
        columns = self.builder.apply(columns, lambda features: Cast(features, "float32"))
        narrow = [replace(column, precision="float32", has_row_type=False) for column in columns]
        return Table(narrow, table.sparse)

    def _by_name(self, names: Sequence[str], table: Table) -> Table:
        """A member that was fitted apart may know the user's columns in an order of its own."""
        known = list(self.builder.names)
        if self._named and len(names) and set(names) <= set(known):
            raw = self.builder.raw_columns()
            if list(table.columns) == raw:
                return table.take(map(known.index, names))
        return table

    def _linear_scores(self, estimator: Any, table: Table, name: str) -> list[Value]:
        """Columns go in a linear leaf, and other members' answers in output steps."""
        require_fitted(estimator)
        weights, intercepts = linear.coefficients(estimator)
        require(weights.shape[1] == len(table.columns), "its steps were not fitted together")
        is_column = np.array([isinstance(column, TracedColumn) for column in table.columns])
        scores = [self.composite.recorder.constant(start) for start in intercepts]
        if is_column.any():
            model = linear.linear_model(estimator, weights[:, is_column], intercepts)
            scores = [
                own.prediction
                for own in self.add(model, table.take(np.flatnonzero(is_column)), name)
            ]
        for index, column in enumerate(table.columns):
            if isinstance(column, Value):
                scores = [
                    x + column * weight for x, weight in zip(scores, weights[:, index], strict=True)
                ]
        return scores

    def _as_columns(self, table: Table) -> Columns:
        """Other members' answers become features, which trees and transformers can read."""
        answers = (x for x in table.columns if isinstance(x, Value) and x not in self._fed_back)
        if fresh := list(dict.fromkeys(answers)):
            features = self.builder.steps.add(self.composite.feed_back(fresh))
            for value, feature in zip(fresh, features.tolist(), strict=True):
                self._fed_back[value] = self._column(feature, value.is_float32, table.sparse)
        return [self._fed_back[x] if isinstance(x, Value) else x for x in table.columns]

    def _column(self, feature: int, is_float32: bool, sparse: bool) -> TracedColumn:
        column = TracedColumn(feature, "float32" if is_float32 else "float64", has_row_type=False)
        if is_float32:
            [column] = self.builder.apply([column], lambda features: Cast(features, "float32"))
        if sparse:
            [absent] = self.builder.apply([column], replacing(0, 0, np.nan))
            column = replace(column, sparse_feature=absent.feature)
        return column


def response_values(member: Any, response: Response, *methods: str) -> Sequence[Value]:
    """What the first of these methods that the member has gives; of two classes, the second's."""
    method = next(method for method in methods if hasattr(member, method))
    match method:
        case "predict":
            return [label_value(response)]
        case "decision_function":
            found = response.decision
        case _:
            found = response.probabilities[len(response.labels) == 2 :]
    if not found:
        raise UnsupportedError(
            f"treec cannot reproduce the {method} of {estimators.describe_class(member)}; "
            "have the meta-estimator use another method"
        )
    return [values.log(p) for p in found] if method == "predict_log_proba" else found


def label_value(response: Response) -> Value:
    """What `predict` gives, where that is a number."""
    if not response.labels:
        return response.prediction
    return values.take([float(label) for label in response.labels], response.prediction)
