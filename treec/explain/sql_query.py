"""A model as one SQL query, which adds the prediction to each row of a table.

A lone tree is one CASE. Anything more is a series of stages, each adding columns to the last.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from treec.explain.derived import linear_leaf
from treec.explain.sql_language import (
    LONGEST_CHAIN,
    MAX_CHARACTERS,
    Sql,
    blended_sum,
    case,
    chain,
    identifier,
    literal,
    nested_case,
    too_long,
)
from treec.explain.subject import (
    demand_unordered,
    is_plain_tree,
    node_answers,
    prediction_names,
    probability_names,
    score_names,
)
from treec.ir import BLEND, Model, Output, Tree
from treec.reference.answers import demand_probabilities
from treec.templating import render

_LINKS = {
    "identity": "{z}",
    "sigmoid": "1 / (1 + EXP(-({z})))",
    "exp": "EXP({z})",
    "softplus": "LN(1 + EXP({z}))",
    "signed_square": "{z} * ABS({z})",
    "step": "CASE WHEN {z} > 0 THEN 1.0 WHEN {z} <= 0 THEN 0.0 END",
}


def sql(
    model: Model, *, tree: int | None = None, table: str = "data", probabilities: bool = False
) -> str:
    """A SELECT from `table`, which may be written schema.name. NULL is a missing value."""
    query = _Query(Sql(model, tree))
    if probabilities:
        demand_probabilities(query.model)
    compute = query.from_nodes if is_plain_tree(query.model) else query.from_scores
    names = prediction_names(query.model) + probability_names(query.model) * probabilities
    results = zip(names, compute(probabilities), strict=True)
    stages = [*query.stages, [(query.language.fresh(name), value) for name, value in results]]
    sources = [".".join(map(identifier, table.split(".")))]
    sources += [f"treec_stage_{number}" for number in range(1, len(stages))]
    return render(
        "explain/query.sql.j2", heading=query.language.heading, stages=stages, sources=sources
    )


class _Query:
    def __init__(self, language: Sql) -> None:
        self.language, self.model = language, language.model
        self.stages: list[list[tuple[str, str]]] = []
        self._size = 0
        levels: dict[int, int] = {}
        for definition in language.definitions:
            level = levels[definition.feature] = 1 + max(
                (levels.get(f, -1) for f in definition.sources), default=-1
            )
            self.stages += [[] for _ in range(level + 1 - len(self.stages))]
            self.stages[level].append(language.define(definition))

    def from_nodes(self, probabilities: bool) -> list[str]:
        """A lone tree's predictions and then, if wanted, its probabilities."""
        ways, answers = self.language.tree_ways(self.model.trees[0]), node_answers(self.model)
        assert answers.predictions is not None
        pairs = zip(self.model.outputs, answers.predictions.T.tolist(), strict=True)
        columns = [
            [(*o.labels, math.nan)[x] for x in found] if o.labels else found for o, found in pairs
        ]
        if probabilities and answers.probabilities is not None:
            columns += answers.probabilities.T.tolist()
        return [nested_case(ways, [*map(literal, column)].__getitem__, "  ") for column in columns]

    def from_scores(self, probabilities: bool) -> list[str]:
        """The same for any model, by way of its raw scores."""
        scores = iter(self._scores())
        parts = [(output, list(islice(scores, output.width))) for output in self.model.outputs]
        predictions = [_decide(o, z) if o.labels else _link(o, z)[0] for o, z in parts]
        if self.model.names_classes:
            predictions = [f"COALESCE({self._named_class()}, {predictions[0]})"]
        return predictions + [p for part in parts if probabilities for p in _probabilities(*part)]

    def _stage(self, names: Sequence[str], values: Sequence[str]) -> list[str]:
        """Add columns, and return how later stages refer to them."""
        columns = [self.language.fresh(name) for name in names]
        self.stages.append(list(zip(columns, values, strict=True)))
        return [f"t.{column}" for column in columns]

    def _scores(self) -> list[str]:
        combine, names = self.model.combine, score_names(self.model)
        sums = [[literal(0.0 if combine.base_last else base)] for base in combine.base]
        if combine.method == "median":
            sums = [[self._median()]]
        for number, tree in enumerate(self.model.trees if combine.method != "median" else ()):
            for score, value in enumerate(self._contributions(number, tree), tree.first_score):
                sums[score].append(value)
            if max(map(len, sums)) > LONGEST_CHAIN:
                partial_sums = ["\n    + ".join(terms) for terms in sums]
                sums = [[x] for x in self._stage([f"partial_{n}" for n in names], partial_sums)]
        totals = ["\n    + ".join(terms) for terms in sums]
        if (combine.divisor, combine.scale) != (1, 1):
            totals = [_scaled(f"({total})", combine.divisor, combine.scale) for total in totals]
        if combine.base_last:
            totals = [f"{x} + {literal(b)}" for x, b in zip(totals, combine.base, strict=True)]
        if self.model.can_decline and len(totals) > 1:  # one tree's refusal voids every score
            totals = self._stage([f"partial_{name}" for name in names], totals)
            totals = [case([(_any_null(totals), "NULL")], total) for total in totals]
        return self._stage(names, totals)

    def _contributions(self, number: int, tree: Tree) -> list[str]:
        """What a tree adds to each of its scores."""
        ways, combine = self.language.tree_ways(tree), self.model.combine
        scores = range(tree.width)
        if tree.blend_weights is not None and tree.uses(BLEND):
            values = [blended_sum(tree, ways, score) for score in scores]
            if combine.method == "vote":
                values = self._stage([f"tree_{number}_{score}" for score in scores], values)
                winner = _largest(values, [str(score) for score in scores])
                weight = literal(combine.weights[number])
                values = [
                    case([(f"{winner} = {score}", weight), (f"{values[0]} IS NOT NULL", "0.0")])
                    for score in scores
                ]
        else:
            if combine.method == "vote":
                votes = tree.values.argmax(1)[:, None] == scores
                tree = replace(tree, values=votes * combine.weights[number])
            values = [nested_case(ways, partial(self._value, tree, score)) for score in scores]
        self._size += sum(map(len, values))
        if self._size > MAX_CHARACTERS:
            raise too_long()
        return values

    def _value(self, tree: Tree, score: int, node: int) -> str:
        plain = literal(float(tree.values[node, score]))
        formula = linear_leaf(tree, node)
        return f"COALESCE({self.language.compute(formula)}, {plain})" if formula else plain

    def _median(self) -> str:
        trees = list(enumerate(self.model.trees))
        values = [self._contributions(number, tree)[0] for number, tree in trees]
        columns = self._stage([f"tree_{number}" for number, _ in trees], values)
        weights = map(literal, self.model.combine.weights)
        return render(
            "explain/median.sql.j2", trees=list(zip(columns, weights, strict=True))
        ).strip()

    def _named_class(self) -> str:
        [tree], [output] = self.model.trees, self.model.outputs
        assert tree.classes is not None
        labels = [literal(output.labels[number]) for number in tree.classes]
        return nested_case(self.language.tree_ways(tree), labels.__getitem__, "  ")


def _scaled(value: str, divisor: float, scale: float) -> str:
    value += f" / {literal(float(divisor))}" if divisor != 1 else ""
    return value + (f" * {literal(float(scale))}" if scale != 1 else "")


def _any_null(values: Sequence[str]) -> str:
    return chain([f"{value} IS NULL" for value in values], " OR ")


def _largest(scores: Sequence[str], results: Sequence[str]) -> str:
    """The result for the first of the largest scores; NULL if any score is."""
    beats_later = [
        chain([f"{score} >= {later}" for later in scores[place + 1 :]], " AND ")
        for place, score in enumerate(scores[:-1])
    ]
    return case(
        [(_any_null(scores), "NULL"), *zip(beats_later, results, strict=False)], results[-1]
    )


def _decide(output: Output, scores: Sequence[str]) -> str:
    labels = [literal(label) for label in output.labels]
    if not output.is_binary_margin:
        return _largest(scores, labels + ["NULL"] * output.abstains)
    score, cutoff = scores[0], literal(output.cutoff)
    return case([(f"{score} > {cutoff}", labels[1]), (f"{score} <= {cutoff}", labels[0])])


def _link(output: Output, scores: Sequence[str]) -> list[str]:
    demand_unordered(output)
    zs = [_scaled(score, output.divisor, output.scale) for score in scores]
    if output.link == "softmax":
        return [f"1 / ({chain([f'EXP({other} - {z})' for other in zs], ' + ')})" for z in zs]
    if output.link == "normalize":
        return [f"{z} / ({chain(zs, ' + ')})" for z in zs]
    return [_LINKS[output.link].format(z=z) for z in zs]


def _probabilities(output: Output, scores: Sequence[str]) -> list[str]:
    linked = _link(output, scores[: len(output.labels)])
    return [f"1 - {linked[0]}", linked[0]] if output.is_binary_margin else linked
