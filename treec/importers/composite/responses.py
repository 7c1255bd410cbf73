"""A model's answers for one target, as symbolic values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treec.importers.composite import values
from treec.importers.composite.values import Operand, Value
from treec.ir import Label, Output


@dataclass(frozen=True)
class Response:
    """What scikit-learn's `predict`, `predict_proba` and `decision_function` would give."""

    prediction: Value  # a class's index among the labels, or a quantity
    labels: tuple[Label, ...] = ()
    probabilities: Sequence[Value] = ()  # none, if the model has no such answer
    decision: Sequence[Value] = ()  # a score for each class, or one for the second of two
    sums_to_one: bool = True  # whether its probabilities do

    def if_class(self, label: Label, then: Operand, otherwise: Operand = 0.0) -> Value:
        """`then` where it predicts this label."""
        index = self.labels.index(label) if label in self.labels else len(self.labels)
        if index == 0:
            return values.choose(self.prediction, 0.5, otherwise, then)
        if index < len(self.labels) - 1:
            then = values.choose(self.prediction, index + 0.5, otherwise, then)
        return values.choose(self.prediction, index - 0.5, then, otherwise)

    def probability(self, label: Label) -> Value:
        """Zero for a class that this model never saw."""
        if label not in self.labels:
            return self.prediction.recorder.constant(0)
        return self.probabilities[self.labels.index(label)]

    def at_threshold(
        self, threshold: Operand, positive: int = 1, of_decision: bool = False
    ) -> "Response":
        """Of two classes, `positive` wins where its probability or score reaches the threshold."""
        if of_decision:
            score = self.decision[0] if positive else -self.decision[0]
        else:
            score = self.probabilities[positive]
        probabilities = self.probabilities
        if probabilities and self.sums_to_one:  # so that a forest needs only one score
            probabilities = [1 - probabilities[1], probabilities[1]]
        prediction = values.choose(threshold, score, 1 - positive, positive)
        return replace(self, prediction=prediction, probabilities=probabilities)


def most_probable(labels: tuple[Label, ...], probabilities: Sequence[Value]) -> Response:
    return Response(values.argmax(probabilities), labels, probabilities)


def respond(output: Output, scores: Sequence[Value]) -> Response:
    """An output's answers from its raw scores, as `reference.answers` has them."""
    linked = link(output, scores)
    if not output.labels:
        return Response(linked[0])
    if output.is_binary_margin:
        prediction = values.choose(scores[0], np.float64(output.cutoff), 1, 0)
        linked = [1 - linked[0], linked[0]]
    else:
        prediction = values.argmax(scores)
    probabilities = linked if output.has_probabilities else []
    sums_to_one = output.is_binary_margin or output.link != "sigmoid"
    return Response(prediction, output.labels, probabilities, scores, sums_to_one)


def link(output: Output, scores: Sequence[Value]) -> list[Value]:
    scaled = [score / float(output.divisor) * float(output.scale) for score in scores]
    match output.link:
        case "identity":
            return scaled
        case "sigmoid":
            return [values.sigmoid(z) for z in scaled]
        case "softmax":
            return values.softmax(scaled)
        case "normalize":
            return values.normalized(scaled)
        case "exp":
            return [values.exp(z) for z in scaled]
        case "softplus":
            return [
                values.log(values.exp(z).widened() + 1).rounded(z.is_float32).moving(z.trend)
                for z in scaled
            ]
        case "signed_square":
            return [(z * values.absolute(z)).moving(z.trend) for z in scaled]
        case "step":
            return [values.choose(z, 0, 1, 0) for z in scaled]
