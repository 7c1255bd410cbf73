"""A whole model: inputs, steps, trees, how they combine, and what comes out."""

from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from treec.errors import OptionError
from treec.ir.arrays import Array, FloatType, Record
from treec.ir.checks import check_model
from treec.ir.conventions import Conventions
from treec.ir.output_steps import OutputSteps
from treec.ir.steps import Feedback, Origin, Step
from treec.ir.text import TextEncoder
from treec.ir.tree import BLEND, DECLINE, Tree
from treec.ir.window import Window

Label = str | int | float | bool

LOST_CHARACTER = "\ufffd"  # stands for each character that a garbled name lost
GAP_LABELS = {"None": "(None)", "NaN": "(NaN)"}  # see `Input.labelled_gap`


class Input(Record, frozen=True):
    """One column of the user's table. It fills one slot of a row, or its encoder's several.

    With `categories`, the slot holds a label's index among them; a label never seen gets
    `len(categories)`. Without, the slot holds the number itself, even in a nominal column.
    """

    # What the column holds. The fields after these four do not affect what the trees compute.
    name: str
    kind: Literal["number", "ordinal", "nominal", "text"] = "number"
    categories: tuple[Label, ...] = ()
    encoder: TextEncoder | None = None

    # What training saw; None if that is not known.
    seen: tuple[float, float] | None = None  # the range of its finite values
    whole: bool | None = None  # whether it held whole numbers only

    # How `treec fit` read the cells, so that they are read in the same way to predict.
    trimmed: bool = False  # whether the spaces around a label are ignored
    missing_texts: tuple[str, ...] = ()  # cells that stand for a missing value
    codes: tuple[Label, ...] = ()  # the code that an SPSS file stores for each category

    # What the source library raises an error for. C cannot raise, and answers such cells too.
    refuses_missing: bool = False
    refuses_unseen: bool = False
    known_numbers: tuple[float, ...] = ()  # the labels seen, in a column without `categories`

    # Where the source tells None from NaN: the one that is a label, and not the missing value.
    labelled_gap: Literal["None", "NaN"] | None = None  # its label is in GAP_LABELS
    # Where the source garbled the category names: each possible reading of them.
    garbled_names: tuple[tuple[str, ...], ...] = ()

    # For people to read, where the source has them. Tables and code go by names and categories.
    title: str = ""  # SPSS's variable label, or PMML's displayName
    value_titles: tuple[tuple[Label, str], ...] = ()  # values, each with PMML's displayValue

    is_offset: bool = False  # it is added to a raw score, and was no column in training

    @property
    def slot_names(self) -> list[str]:
        if self.encoder:
            return [f"{self.name} {part}" for part in self.encoder.slot_names]
        return [self.name]

    @property
    def slot_count(self) -> int:
        return len(self.encoder.slot_names) if self.encoder else 1


# The one input of a constant model whose source lists none, since a row needs a slot.
UNUSED_INPUT = Input("unused", "nominal", ("",))


class Slot(NamedTuple):
    """One number in a row, and the input that fills it."""

    name: str
    input: Input


class Combine(Record, frozen=True):
    """How trees become raw scores. Every operation rounds to `score_type`.

    - sum: from `base`, add each tree's values in order. Then divide by `divisor` and multiply by
      `scale`. With `base_last`, start from zero and add `base` at the very end.
    - vote: the same, but each tree adds only its weight, to the score of its largest value.
      Where classes tie for the largest sum, the one that got a vote first gains `tie_break`.
    - median: sort the trees' values (stably), and take the first at which the running total of
      their weights is at least half of the last such total.

    If any tree declines, every score is NaN. Where members of different libraries share a
    float64 sum, the `float32_scores` round to float32 after each tree.
    """

    base: tuple[float, ...]  # one for each score
    score_type: FloatType = "float64"
    method: Literal["sum", "vote", "median"] = "sum"
    weights: tuple[float, ...] = ()  # one for each tree, in a vote or median
    base_last: bool = False
    divisor: float = 1.0
    scale: float = 1.0
    tie_break: float = 0.0  # a few units in the last digit, so that it decides only ties
    float32_scores: tuple[int, ...] = ()

    def adds_in_float32(self, score: int) -> bool:
        return self.score_type == "float32" or score in self.float32_scores


Link = Literal[
    "identity",
    "sigmoid",  # 1 / (1 + exp(-z)), for each score
    "softmax",
    "normalize",  # z / sum(z)
    "exp",
    "softplus",  # log1p(exp(z))
    "signed_square",
    "step",  # 1 where z > 0, else 0
]


class Output(Record, frozen=True):
    """One target. It takes the next `width` raw scores, and links `raw / divisor * scale`.

    Without labels it is a regression on one score. With two labels and one score, the second
    label wins where the raw score is above `cutoff`, and the probabilities are `1 - p, p`.
    Otherwise each label has a score, and the first of the largest wins. With `abstains` one more
    score follows, for trees that gave no vote: it is not linked, and if it wins no class does.
    A value that is `ordered` is sorted in among all those before it, as quantiles are.

    Where the model's output steps give its prediction, its width is 0.
    """

    name: str = ""
    labels: tuple[Label, ...] = ()
    width: int = 1
    link: Link = "identity"
    divisor: float = 1.0
    scale: float = 1.0
    cutoff: float = 0.0
    has_probabilities: bool = True
    abstains: bool = False
    ordered: bool = False

    # As in `Input`.
    codes: tuple[Label, ...] = ()
    title: str = ""
    value_titles: tuple[tuple[Label, str], ...] = ()

    @property
    def is_binary_margin(self) -> bool:
        """Whether one score decides between two labels."""
        return len(self.labels) == 2 and self.width == 1


class Provenance(Record, frozen=True):
    """Where a model came from, for people to read."""

    library: str = "treec"
    version: str = ""
    method: str = ""  # "CHAID", "RandomForestClassifier", "gbtree binary:logistic"...
    settings: dict[str, Label] = {}  # noqa: RUF012 (msgspec copies it)
    notes: tuple[str, ...] = ()  # what a user should hear on loading it


class Model(Record, frozen=True, kw_only=True):
    """Inputs fill a row's slots, steps add features, trees give scores, and outputs link those."""

    inputs: tuple[Input, ...]
    steps: tuple[Step, ...] = ()
    trees: tuple[Tree, ...]
    combine: Combine
    outputs: tuple[Output, ...]
    output_steps: OutputSteps | None = None  # in place of the outputs' links
    value_type: FloatType = "float64"  # the type in which the source compares a value with a cut
    integers_as: FloatType = "float64"  # the type that the source converts an integer array to
    named_inputs: bool = True  # if not, the names are made up and frames match by position
    conventions: Conventions = Conventions()
    provenance: Provenance = Provenance()
    window: Window | None = None  # if the inputs are features of a window of samples

    @property
    def slots(self) -> list[Slot]:
        return [Slot(name, column) for column in self.inputs for name in column.slot_names]

    @property
    def slot_count(self) -> int:
        return sum(column.slot_count for column in self.inputs)

    @property
    def first_slots(self) -> list[int]:
        """Where each input's slots start in a row."""
        return list(accumulate((column.slot_count for column in self.inputs[:-1]), initial=0))

    @property
    def score_count(self) -> int:
        return len(self.combine.base)

    @property
    def node_count(self) -> int:
        return sum(tree.node_count for tree in self.trees)

    @property
    def is_classifier(self) -> bool:
        return bool(self.outputs[0].labels)

    @property
    def has_probabilities(self) -> bool:
        return self.is_classifier and all(output.has_probabilities for output in self.outputs)

    @property
    def links_nothing(self) -> bool:
        """Whether every output's link leaves its raw scores as they are."""
        is_plain = all(o.link == "identity" and o.divisor == o.scale == 1 for o in self.outputs)
        return is_plain and not self.output_steps

    @property
    def steps_decide(self) -> bool:
        """Whether output steps give the predictions, and not only the probabilities."""
        return bool(self.output_steps and self.output_steps.predictions)

    @property
    def feedback(self) -> list[Feedback]:
        return [step for step in self.steps if isinstance(step, Feedback)]

    @property
    def can_decline(self) -> bool:
        return any(tree.uses(DECLINE) for tree in self.trees)

    @property
    def blends(self) -> bool:
        return any(tree.blend_weights is not None and tree.uses(BLEND) for tree in self.trees)

    @property
    def names_classes(self) -> bool:
        """Whether its one tree names each node's class, in place of the largest score."""
        return len(self.trees) == 1 and self.trees[0].classes is not None

    def origins(self) -> list[Origin]:
        """For each feature, the step and output that make it; None for a slot."""
        made = [(step, output) for step in self.steps for output in range(step.width)]
        return [*[None] * self.slot_count, *made]

    def tree_features(self) -> Array:
        """The features that the trees read, in ascending order."""
        return np.flatnonzero(np.bincount(np.concatenate([t.features_read for t in self.trees])))

    def trees_behind(self, values: Iterable[int]) -> list[int]:
        """The indices of the trees that these values of the output steps are computed from."""
        assert self.output_steps
        needed = set(self.output_steps.with_sources(values))
        spans = (range(tree.first_score, tree.first_score + tree.width) for tree in self.trees)
        return [index for index, scores in enumerate(spans) if not needed.isdisjoint(scores)]

    def stages(self) -> Array:
        """For each feature, how many `Feedback` steps must be taken before it is known."""
        stages, taken = [0] * self.slot_count, 0
        for step in self.steps:
            if isinstance(step, Feedback):
                stages += [taken := taken + 1] * step.width
            else:
                sources = (step.sources(k) if taken else () for k in range(step.width))
                stages += [max((stages[x] for x in own), default=0) for own in sources]
        return np.array(stages)

    def with_sources(self, features: Iterable[int]) -> list[int]:
        """These features and all that they are computed from, in ascending order."""
        origins, found, pending = self.origins(), set(), [int(feature) for feature in features]
        while pending:
            feature = pending.pop()
            if feature not in found:
                found.add(feature)
                if origin := origins[feature]:
                    pending += origin[0].sources(origin[1])
        return sorted(found)

    def used_inputs(self) -> set[int]:
        """The indices of the inputs that some tree depends on."""
        first_slots, slot_count = self.first_slots, self.slot_count
        features = self.with_sources(self.tree_features())
        return {bisect(first_slots, feature) - 1 for feature in features if feature < slot_count}

    def require_probabilities(self) -> None:
        if not self.has_probabilities:
            raise OptionError("this model gives no probabilities; use its prediction or raw score")

    def check(self) -> None:
        """Refuse a model whose parts do not fit together, or that is past a limit."""
        check_model(self)
