"""Putting the trees of several models into one, each member with raw scores of its own."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.errors import UnsupportedError
from treec.importers.composite import values
from treec.importers.composite.groups import Group, add_alike, finished, join
from treec.importers.composite.responses import Response, respond
from treec.importers.composite.values import Recorder, Value
from treec.inputs.answers import score_names
from treec.ir import Combine, Model, Output, Tree
from treec.ir.output_steps import Bucket, Operation, OutputSteps
from treec.ir.steps import Feedback, Step
from treec.lowering.cutoff import find_cutoff
from treec.reference.scores import votes


class _Member(NamedTuple):
    model: Model
    trees: Sequence[Tree]
    responses: list[Response]


class Assembly(NamedTuple):
    """The parts of a model that a `Composite` decides."""

    trees: tuple[Tree, ...]
    combine: Combine
    outputs: tuple[Output, ...]
    output_steps: OutputSteps | None
    fed_back: dict[int, int]  # the final number of each value that later trees read

    def complete(self, model: Model) -> Model:
        """The model, which already has these trees, with the other parts."""

        def renumbered(step: Step) -> Step:
            if not isinstance(step, Feedback):
                return step
            return replace(step, values=tuple(self.fed_back[value] for value in step.values))

        return replace(
            model,
            steps=tuple(map(renumbered, model.steps)),
            combine=self.combine,
            outputs=self.outputs,
            output_steps=self.output_steps,
        )


class Composite:
    """Collects members. Their trees must already read the features of the whole model."""

    def __init__(self) -> None:
        self.recorder = Recorder()
        self._members: list[_Member] = []
        self._groups: list[Group] = []
        self._fed_back: dict[int, int] = {}  # by the number that a Feedback step knows it by
        self._unknown: set[int] = set()  # values that no answer may depend on

    @property
    def models(self) -> list[Model]:
        return [member.model for member in self._members]

    def add(self, model: Model, trees: Sequence[Tree], name: str) -> list[Response]:
        """A member's answers for each of its outputs."""
        if any(output.ordered or output.abstains for output in model.outputs):
            raise UnsupportedError(
                "a model with sorted quantiles, or whose trees may abstain, cannot be part of "
                "another; give treec that model by itself"
            )
        names = [f"{name}{own.removeprefix('score')}".lstrip("_") for own in score_names(model)]
        scores = self.scores(model.combine, trees, names)
        if model.output_steps:
            responses = self._replay(model, model.output_steps, scores)
        else:
            remaining = iter(scores)
            responses = [respond(o, list(islice(remaining, o.width))) for o in model.outputs]
        if model.names_classes:
            responses = [self._named_class(responses[0], trees[0], model, name)]
        self._members.append(_Member(model, trees, responses))
        return responses

    def scores(self, combine: Combine, trees: Sequence[Tree], names: Sequence[str]) -> list[Value]:
        """The raw scores that these trees give, in terms of plain sums."""
        trees = [replace(tree, classes=None) for tree in trees]
        if combine.method == "sum":
            return self._sums(combine, trees, names)
        if combine.method == "vote" and all(tree.blend_weights is None for tree in trees):
            pairs = zip(trees, combine.weights, strict=True)
            trees = [replace(tree, values=votes(tree.values, weight)) for tree, weight in pairs]
            return self._sums(replace(combine, method="sum", weights=(), tie_break=0), trees, names)
        each = [
            self._sums(
                Combine((0.0,) * tree.width, combine.score_type),
                [replace(tree, first_score=0)],
                [f"{name}_tree_{index}" for name in names[tree.first_score :][: tree.width]],
            )
            for index, tree in enumerate(trees)
        ]
        if combine.method == "median":
            return finished(combine, [values.median([own for [own] in each], combine.weights)])
        ballots = [Response(values.argmax(own), tuple(range(len(names)))) for own in each]
        counts = [
            values.total(b.if_class(k, w) for b, w in zip(ballots, combine.weights, strict=True))
            for k in range(len(names))
        ]
        return finished(combine, counts)

    def feed_back(self, given: Sequence[Value]) -> Feedback:
        """The step that lets later trees read these values."""
        self._fed_back |= {value.number: value.number for value in given}
        return Feedback(np.zeros(0), tuple(x.number for x in given), tuple(map(self._name, given)))

    def _name(self, value: Value) -> str:
        """For people to read: what the names of the scores behind a value have in common."""
        behind = self.recorder.with_sources([value.number], ())
        pairs = (
            pair for group in self._groups for pair in zip(group.sums, group.names, strict=True)
        )
        words = zip(*(name.split("_") for x, name in pairs if x.number in behind), strict=False)
        return "_".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, words))

    def finish(self, responses: Sequence[Response], description: str) -> Assembly:
        """The model that gives these answers, without output steps if it needs none."""
        if plain := self._without_steps(responses):
            return plain
        predictions = [_as_answer(response) for response in responses]
        has_probabilities = all(response.probabilities for response in responses)
        probabilities = [p.number for r in responses for p in r.probabilities if has_probabilities]
        outputs = tuple(
            Output("", r.labels, 0, has_probabilities=has_probabilities) for r in responses
        )
        chosen, others = [x.number for x in predictions], [*probabilities, *self._fed_back.values()]
        needed = self.recorder.with_sources(chosen + others, ())
        if needed & self._unknown:
            raise UnsupportedError(
                "a tree that blends its branches and weighs its errors cannot give its class to "
                "another model; fit it without costs, or use its probabilities"
            )
        trees, combine, scores = join(self._groups, needed)

        def assembled(chosen: list[int], outputs: tuple[Output, ...]) -> Assembly:
            steps, final = self.recorder.steps_for(chosen + others, list(scores))
            after = OutputSteps(
                steps=steps,
                predictions=tuple(final[value] for value in chosen),
                probabilities=tuple(final[value] for value in probabilities),
                score_names=tuple(scores.values()),
                description=description,
            )
            fed_back = {known: final[value] for known, value in self._fed_back.items()}
            return Assembly(trees, combine, outputs, after if chosen + others else None, fed_back)

        whole = assembled(chosen, outputs)
        rises = all(x.trend in (0, 1) for x in (*predictions, *responses[0].probabilities[1:]))
        may_fold = len(scores) == len(outputs) == 1 and len(outputs[0].labels) == 2
        if not (may_fold and rises and whole.output_steps):
            return whole
        if (cutoff := find_cutoff(whole.output_steps, combine.score_type)) is None:
            return whole
        if own := self._output_that_links(responses[0]):
            return Assembly(trees, combine, (replace(own, cutoff=cutoff),), None, {})
        return assembled([], (replace(outputs[0], width=1, cutoff=cutoff),))

    def _output_that_links(self, response: Response) -> Output | None:
        """A lone member's output, if its own link gives these probabilities from its one score."""
        if len(self._members) != 1:
            return None
        [(model, _, [own, *_])] = self._members
        is_same = (own.labels, own.probabilities) == (response.labels, response.probabilities)
        is_plain = model.outputs[0].is_binary_margin and not model.output_steps
        return model.outputs[0] if is_same and is_plain else None

    def _sums(self, combine: Combine, trees: Sequence[Tree], names: Sequence[str]) -> list[Value]:
        narrow = [combine.adds_in_float32(score) for score in range(len(names))]
        sums = [self.recorder.score(is_float32) for is_float32 in narrow]
        self._groups.append(Group(trees, combine, names, sums, finished(combine, sums)))
        return list(self._groups[-1].scores)

    def _named_class(self, response: Response, tree: Tree, model: Model, name: str) -> Response:
        """A copy of the tree gives the class, where that is not always the most probable."""
        assert tree.classes is not None
        if np.array_equal(tree.classes, tree.values.argmax(1)):
            return response
        naming = replace(tree, values=tree.classes[:, None], first_score=0)
        [named] = self.scores(Combine((0.0,)), [naming], [f"{name}_class"])
        if model.blends:
            self._unknown.add(named.number)
        return Response(named, response.labels, response.probabilities, response.decision)

    def _replay(self, model: Model, after: OutputSteps, scores: list[Value]) -> list[Response]:
        """The answers of a member that has output steps of its own."""
        made = list(scores)
        for step in after.steps:
            sources = tuple(made[source].number for source in step.sources)
            is_float32 = isinstance(step, Operation) and step.name == "float32"
            made.append(self.recorder.add(replace(step, sources=sources), is_float32, None))
        self._fed_back |= {v: made[v].number for fed in model.feedback for v in fed.values}
        probabilities = iter(made[value] for value in after.probabilities)
        if not after.predictions:
            first, second = probabilities
            prediction = respond(model.outputs[0], scores).prediction
            return [
                Response(prediction, model.outputs[0].labels, [first.moving(-1), second.moving(1)])
            ]
        responses = []
        for output, value in zip(model.outputs, after.predictions, strict=True):
            last = after.step(value)
            prediction = made[last.sources[0] if isinstance(last, Bucket) else value]
            responses.append(
                Response(prediction, output.labels, list(islice(probabilities, len(output.labels))))
            )
        return responses

    def _without_steps(self, responses: Sequence[Response]) -> Assembly | None:
        """The members side by side, if their own answers are the answers, and they add alike."""
        models, own = self.models, [r for member in self._members for r in member.responses]
        if own != list(responses) or self._fed_back or any(m.output_steps for m in models):
            return None
        is_sum = all(m.combine.method == "sum" and not m.names_classes for m in models)
        if len(models) > 1 and not (is_sum and add_alike(model.combine for model in models)):
            return None
        trees: list[Tree] = []
        base: list[float] = []
        for model, member_trees, _ in self._members:
            trees += [replace(t, first_score=t.first_score + len(base)) for t in member_trees]
            base += model.combine.base
        outputs = tuple(output for model in models for output in model.outputs)
        return Assembly(
            tuple(trees), replace(models[0].combine, base=tuple(base)), outputs, None, {}
        )


def _as_answer(response: Response) -> Value:
    """A class becomes a bucket, which cannot be out of range."""
    if not response.labels:
        return response.prediction
    return values.bucket(response.prediction, np.arange(len(response.labels) - 1) + 0.5)
