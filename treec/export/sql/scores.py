"""A query's stages, from the model's features to its raw scores.

Each stage selects from the one before, as `s`, and sees nothing of the user's table.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.explain.derived import FEEDBACK, Definition, linear_leaf
from treec.export.sql.language import Sql
from treec.export.sql.output_steps import write_steps
from treec.export.sql.syntax import (
    LONGEST_CHAIN,
    any_null,
    case,
    double,
    float32,
    largest,
    literal,
    median,
)
from treec.export.sql.trees import blended_sum, check_length, nested_case
from treec.ir import BLEND, STOP, Array, Tree
from treec.ir.steps import Feedback
from treec.templating import render

_MOST_COLUMNS = 1500  # in a stage, where each term may need one; PostgreSQL allows 1,664


class Stage(NamedTuple):
    """One SELECT of the query's WITH clause."""

    kept: list[str]  # columns of the stage before
    columns: list[tuple[str, str]]  # each new column's name and value


class Stages:
    """Builds the list of stages. A method that adds one returns its new columns."""

    def __init__(self, language: Sql, advance: Callable[[], object]) -> None:
        self.language, self.model = language, language.model
        self.stages: list[Stage] = []
        self.features = [language.reference(slot) for slot in language.read_slots]
        self.held: list[str] = []  # columns that every further stage passes on
        self._advance = advance
        self._is_float32 = self.model.combine.score_type == "float32"
        self._blends = self.model.blends
        self._first_votes: list[str] = []  # for each class, the first tree that voted for it
        self._size = 0
        self._define_features()

    def add(self, name: str, values: Sequence[str], kept: Sequence[str] = ()) -> list[str]:
        """Add a stage of numbered columns, and return how the next stage refers to them."""
        names = [f"{name}_{len(self.stages) + 1}_{index}" for index in range(len(values))]
        kept = list(dict.fromkeys([*self.held, *kept]))
        self.stages.append(Stage(kept, list(zip(names, values, strict=True))))
        return [f"s.{name}" for name in names]

    def hold(self, name: str, values: Sequence[str], kept: Sequence[str] = ()) -> list[str]:
        """Add a stage whose columns last to the end."""
        columns = self.add(name, values, kept)
        self.held += columns
        return columns

    def calculate(
        self, values: Sequence[str], operator: str, constants: Sequence[float]
    ) -> list[str]:
        """Apply an operator and a constant to each score, rounding as the model does."""
        if all(constant == (0 if operator == "+" else 1) for constant in constants):
            return list(values)
        pairs = zip(values, self._rounded(constants), strict=True)
        results = [f"{value} {operator} {literal(constant)}" for value, constant in pairs]
        return self._add_scores(results)

    def _add_scores(self, values: Sequence[str]) -> list[str]:
        if self._is_float32:
            values = [float32(column) for column in self.add("unrounded", values)]
        return self.add("score", values)

    def values(self, wanted: Sequence[int]) -> list[str]:
        """Add the stages for some values of the output steps, and for the trees behind them."""
        assert self.model.output_steps
        scores = self.scores(self.model.trees_behind(wanted) or [0])
        return write_steps(self.model.output_steps, scores, wanted, self.add)

    def scores(self, trees: Sequence[int] = ()) -> list[str]:
        """Add the stages that combine these trees' values, by default all, into raw scores."""
        trees = trees or range(len(self.model.trees))
        combine, count = self.model.combine, self.model.score_count
        scores = self._median() if combine.method == "median" else self._sums(trees)
        if combine.tie_break:
            scores = self._untied(scores)
        scores = self.calculate(scores, "/", [combine.divisor] * count)
        scores = self.calculate(scores, "*", [combine.scale] * count)
        if combine.base_last:
            scores = self.calculate(scores, "+", combine.base)
        if self.model.can_decline and count > 1:  # One tree's refusal voids every score.
            scores = self.add("score", [case([(any_null(scores), "NULL")], x) for x in scores])
        return scores

    def _define_features(self) -> None:
        """Add a stage for each level of derived features, after the ones that they read."""
        levels: dict[int, tuple[int, int]] = {}  # each begins with the feedback that it needs
        stages = self.model.stages().tolist()
        for definition in self.language.definitions:
            stage, is_fed = stages[definition.feature], definition.otherwise.function == FEEDBACK
            earlier = (
                levels[x][1] for x in definition.sources if x in levels and stages[x] == stage
            )
            levels[definition.feature] = stage, 0 if is_fed else 1 + max(earlier, default=0)
        for level in sorted(set(levels.values())):
            made = [d for d in self.language.definitions if levels[d.feature] == level]
            later = [d for d in self.language.definitions if levels[d.feature] > level]
            wanted = self.language.tree_features.union(*(d.sources for d in later))
            needed = {self.language.reference(feature) for feature in wanted}
            self.features = [column for column in self.features if column in needed]
            columns = map(self.language.define, made) if level[1] else self._fed_back(made)
            self.stages.append(Stage(self.features, list(columns)))
            self.features = self.features + [self.language.reference(d.feature) for d in made]

    def _fed_back(self, made: list[Definition]) -> list[tuple[str, str]]:
        """The names and values of some outputs of a `Feedback` step."""
        origins, wanted = self.model.origins(), []
        for step, output in filter(None, (origins[definition.feature] for definition in made)):
            assert isinstance(step, Feedback)
            wanted.append(step.values[output])
        self.held = list(self.features)
        values, self.held = self.values(wanted), []
        return [(self.language.names[d.feature], x) for d, x in zip(made, values, strict=True)]

    def _sums(self, trees: Sequence[int]) -> list[str]:
        """Add up the trees in order, in blocks small enough for every engine's limits."""
        combine = self.model.combine
        base = [0.0] * len(combine.base) if combine.base_last else self._rounded(combine.base)
        sums = [double(literal(value)) for value in base]
        block: list[tuple[int, Tree]] = []
        terms = np.zeros(len(sums), int)  # of each sum, in the block
        room = max(_MOST_COLUMNS - len(self.features) - len(sums), LONGEST_CHAIN // 4)
        for index in trees:
            tree = self.model.trees[index]
            if block and (terms.max() == LONGEST_CHAIN or terms.sum() + tree.width > room):
                sums, block = self._add_block(sums, block, trees), []
                terms[:] = 0
            block.append((index, tree))
            terms[tree.first_score : tree.first_score + tree.width] += 1
        return self._add_block(sums, block, trees)

    def _add_block(
        self, sums: list[str], block: list[tuple[int, Tree]], trees: Sequence[int]
    ) -> list[str]:
        """Add some of the `trees` to the sums. Values that are read twice get a stage first."""
        is_first, is_last = block[0][0] == trees[0], block[-1][0] == trees[-1]
        kept = self.features if is_first else [*self.features, *sums, *self._first_votes]
        values = [value for index, tree in block for value in self._values(index, tree)]
        if self.model.combine.method == "vote" and self._blends:
            values = self._votes(block, self.add("tree", values, kept))
        combine = self.model.combine
        if self._is_float32 or combine.float32_scores or combine.tie_break:
            values = self.add("tree", values, kept)
        if self._is_float32 and (self._blends or any(tree.linear for _, tree in block)):
            values = self.add("tree", [float32(value) for value in values], kept)
        terms = [[total] for total in sums]
        scores = (tree.first_score + score for _, tree in block for score in range(tree.width))
        for score, value in zip(scores, values, strict=True):
            terms[score].append(value)
        totals = [
            _float32_sum(own) if combine.adds_in_float32(score) else "\n    + ".join(own)
            for score, own in enumerate(terms)
        ]
        if self.model.combine.tie_break:
            totals += self._earliest_votes([index for index, _ in block], terms)
        columns = self.add("sum", totals, () if is_last else self.features)
        self._first_votes = columns[len(sums) :]
        return columns[: len(sums)]

    def _earliest_votes(self, indices: list[int], terms: list[list[str]]) -> list[str]:
        """For each class, the first tree so far that voted for it, or NULL."""
        found = [
            case((f"{vote} > 0", str(n)) for n, vote in zip(indices, votes, strict=False))
            for _, *votes in terms[: len(self.model.outputs[0].labels)]
        ]
        if not self._first_votes:
            return found
        return [f"COALESCE({a}, {b})" for a, b in zip(self._first_votes, found, strict=True)]

    def _untied(self, sums: list[str]) -> list[str]:
        """Of the classes that tie for the most votes, the first to get a vote wins narrowly."""
        classes = list(zip(sums, self._first_votes, strict=False))
        [gain] = self._rounded([self.model.combine.tie_break])
        scores = list(sums)
        for index, (own, first) in enumerate(classes):
            others = classes[:index] + classes[index + 1 :]
            leads = [f"({own} > {x} OR {own} = {x} AND {first} < {rival})" for x, rival in others]
            ties = self.language.any_of([f"{own} = {x}" for x, _ in others])
            wins = self.language.all_of([ties, *leads])
            scores[index] = case([(wins, f"{own} + {literal(gain)}")], own)
        return self._add_scores(scores)

    def _values(self, index: int, tree: Tree) -> list[str]:
        """What a tree adds to each of its scores; or its leaf values, if it votes later."""
        branches, combine = self.language.tree_branches(tree), self.model.combine
        scores = range(tree.width)
        if tree.blend_weights is not None and tree.uses(BLEND):
            values = [blended_sum(tree, branches, score) for score in scores]
        else:
            if combine.method == "vote":
                votes = tree.values.argmax(1)[:, None] == scores
                weight = 1.0 if self._blends else combine.weights[index]
                tree = replace(tree, values=votes * weight)
            values = [double(nested_case(branches, self._leaf_values(tree, x))) for x in scores]
        self._size += sum(map(len, values))
        check_length(self._size)
        self._advance()
        return values

    def _leaf_values(self, tree: Tree, score: int) -> dict[int, str]:
        """The value at each node where rows end. A linear leaf falls back on its plain value."""
        ends = np.flatnonzero(tree.is_leaf | tree.uses(STOP)).tolist()
        values = map(literal, self._rounded(tree.values[ends, score]))
        results = dict(zip(ends, values, strict=True))
        for node, plain in results.items():
            if formula := linear_leaf(tree, node):
                results[node] = f"COALESCE({self.language.compute(formula)}, {plain})"
        return results

    def _votes(self, block: list[tuple[int, Tree]], columns: list[str]) -> list[str]:
        votes: list[str] = []
        for index, tree in block:
            probabilities = columns[len(votes) : len(votes) + tree.width]
            weight = literal(self.model.combine.weights[index])
            for score in range(tree.width):
                results = [weight if winner == score else "0" for winner in range(tree.width)]
                votes.append(double(largest(probabilities, results)))
        return votes

    def _median(self) -> list[str]:
        answers = [self._values(index, tree)[0] for index, tree in enumerate(self.model.trees)]
        return self.add("median", [median(answers, self._rounded(self.model.combine.weights))])

    def _rounded(self, values: Sequence[float] | Array) -> list[float]:
        return list(np.array(values, self.model.combine.score_type).tolist())


def _float32_sum(terms: list[str]) -> str:
    if len(terms) == 1:
        return terms[0]
    return render("export/sql/float32_sum.sql.j2", terms=terms, rounded=float32("r.total")).strip()
