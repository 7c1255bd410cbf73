"""A whole model: inputs, steps, trees, how they combine, and what comes out."""

from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from treec.errors import ModelError
from treec.ir.arrays import Array, FloatType, Record, require
from treec.ir.checks import check_trees
from treec.ir.conventions import Conventions
from treec.ir.steps import Cast, Step
from treec.ir.text import TextEncoder
from treec.ir.tree import BLEND, DECLINE, Tree

Label = str | int | float | bool

LOST_CHARACTER = "\ufffd"
GAP_LABELS = {"None": "(None)", "NaN": "(NaN)"}

MAX_FEATURES = 1_000_000
MAX_SCORES = 100_000
MAX_TREES = 200_000
MAX_NODES = 50_000_000


class Input(Record, frozen=True):
    """One column of the user's table. It fills one slot of a row, or its encoder's several.

    With `categories`, the slot holds a label's place among them; a label never seen gets
    `len(categories)`. Without, the slot holds the number itself, even in a nominal column.
    """

    name: str
    kind: Literal["number", "ordinal", "nominal", "text"] = "number"
    categories: tuple[Label, ...] = ()
    encoder: TextEncoder | None = None
    seen: tuple[float, float] | None = None  # finite range in training
    whole: bool | None = None  # whether training held whole numbers only

    # How `treec fit` read the column's cells. Every way in reads them so again.
    trimmed: bool = False  # whether the spaces around a label do not count
    missing_texts: tuple[str, ...] = ()  # cells that stand for a missing value
    codes: tuple[Label, ...] = ()  # the code that an SPSS file stores for each category

    # What the source library raises an error for. C cannot raise, and answers such cells too.
    refuses_missing: bool = False
    refuses_unseen: bool = False
    known_numbers: tuple[float, ...] = ()  # the labels seen, where they are numbers, not categories

    # scikit-learn tells None from NaN. The one that stood for training's gaps is the missing value.
    # The other is named here, and is read as its label in GAP_LABELS, which may be unseen.
    labelled_gap: Literal["None", "NaN"] | None = None

    # For a column that takes codes, as XGBoost garbled its names: each way to read what is left.
    # A name that was cut off ends in one LOST_CHARACTER for each that it lost.
    garbled_names: tuple[tuple[str, ...], ...] = ()

    @property
    def slot_count(self) -> int:
        return len(self.encoder.slot_names) if self.encoder else 1


# The one input of a constant model whose source lists none, since a row needs a slot.
UNUSED_INPUT = Input("unused", "nominal", ("",))


class Slot(NamedTuple):
    """One place in a row."""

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

    If any tree declines, every score is NaN.
    """

    base: tuple[float, ...]  # one for each score
    score_type: FloatType = "float64"
    method: Literal["sum", "vote", "median"] = "sum"
    weights: tuple[float, ...] = ()  # one for each tree, in a vote or median
    base_last: bool = False
    divisor: float = 1.0
    scale: float = 1.0
    tie_break: float = 0.0  # a few floats' worth, so that it decides ties and nothing else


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

    @property
    def is_binary_margin(self) -> bool:
        return len(self.labels) == 2 and self.width == 1


class Provenance(Record, frozen=True):
    library: str = "treec"
    version: str = ""
    method: str = ""  # "CHAID", "RandomForestClassifier", "gbtree binary:logistic"...
    settings: dict[str, Label] = {}  # noqa: RUF012 (msgspec copies it)
    notes: tuple[str, ...] = ()  # what a user should hear on loading it


class Model(Record, frozen=True, kw_only=True):
    inputs: tuple[Input, ...]
    steps: tuple[Step, ...] = ()
    trees: tuple[Tree, ...]
    combine: Combine
    outputs: tuple[Output, ...]
    value_type: FloatType = "float64"  # the type that the source compares in
    integers_as: FloatType = "float64"  # what the source makes of an integer array
    named_inputs: bool = True  # if not, the names are made up and frames match by position
    conventions: Conventions = Conventions()
    provenance: Provenance = Provenance()

    @property
    def slots(self) -> list[Slot]:
        slots = []
        for column in self.inputs:
            parts = column.encoder.slot_names if column.encoder else None
            names = [column.name] if parts is None else [f"{column.name} {p}" for p in parts]
            slots += [Slot(name, column) for name in names]
        return slots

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
        return all(o.link == "identity" and o.divisor == o.scale == 1 for o in self.outputs)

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

    def origins(self) -> list[tuple[Step, int] | None]:
        """For each feature, the step and output that make it; None for a slot."""
        made = [(step, output) for step in self.steps for output in range(step.width)]
        return [*[None] * self.slot_count, *made]

    def tree_features(self) -> Array:
        """The features that the trees read, in ascending order."""
        read = [tree.feature for tree in self.trees]
        read += [tree.linear.feature for tree in self.trees if tree.linear]
        return np.flatnonzero(np.bincount(np.concatenate(read)))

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

    def check(self) -> None:
        """Refuse a model whose parts do not fit together, or that is past a limit."""
        require_limit(len(self.trees), MAX_TREES, "trees")
        require_limit(self.node_count, MAX_NODES, "nodes")
        require_limit(self.score_count, MAX_SCORES, "scores")
        feature_count = self._check_features()
        self._check_scores()
        check_trees(self.trees, feature_count)
        is_median = self.combine.method == "median"
        for tree in self.trees:
            require(0 <= tree.first_score <= self.score_count - tree.width, "a tree has no score")
            if is_median or tree.linear:
                require(not tree.uses(BLEND), "a median or a linear tree blends")
                require(tree.classes is None, "a median or a linear tree names classes")
            if tree.classes is not None:
                require(self.names_classes and len(self.outputs) == 1, "several trees name classes")
                label_count = len(self.outputs[0].labels)
                require((tree.classes >= 0) & (tree.classes < label_count), "a class is unknown")

    def _check_features(self) -> int:
        require(len(self.inputs) > 0, "it has no inputs")
        for column in self.inputs:
            require((column.kind == "text") == bool(column.encoder), "text lacks its encoder")
            require(len(column.codes) in (0, len(column.categories)), "codes and labels differ")
            if column.encoder:
                column.encoder.check()
        count = self.slot_count
        for step in self.steps:
            require(step.features.ndim == 1, "a step's features are not a list")
            require((step.features >= 0) & (step.features < count), "a step's feature is unknown")
            if isinstance(step, Cast):
                require([0 <= other < count for other in step.like], "a cast's type is unknown")
            step.check()
            count += step.width
        require_limit(count, MAX_FEATURES, "features")
        return count

    def _check_scores(self) -> None:
        combine = self.combine
        require(len(self.outputs) > 0, "it has no output")
        require(len(self.trees) > 0, "it has no trees")
        require(sum(o.width for o in self.outputs) == self.score_count, "outputs and scores differ")
        constants = [
            *combine.base,
            *combine.weights,
            combine.divisor,
            combine.scale,
            combine.tie_break,
        ]
        for output in self.outputs:
            require(bool(output.labels) == self.is_classifier, "outputs differ in kind")
            wanted = len(output.labels) + output.abstains if output.labels else 1
            fits = output.width == wanted or (output.is_binary_margin and not output.abstains)
            require(self.is_classifier or not output.abstains, "a regression abstains")
            require(not (self.is_classifier and output.ordered), "classes are sorted as values")
            require(fits, "classes and scores differ")
            require(output.divisor != 0, "it divides by zero")
            constants += [output.divisor, output.scale, output.cutoff]
        require(np.isfinite(constants), "a constant is not finite")
        require(combine.divisor != 0, "it divides by zero")
        weight_count = 0 if combine.method == "sum" else len(self.trees)
        require(len(combine.weights) == weight_count, "trees and weights differ")
        if combine.tie_break:
            is_one_vote = combine.method == "vote" and len(self.outputs) == 1
            is_whole = all(t.first_score == 0 and t.width > 1 for t in self.trees)
            require(is_one_vote and is_whole and self.is_classifier, "a tie-break has no vote")
            require(min(combine.weights) > 0 and not any(combine.base), "tied votes are not counts")
        if combine.method == "median":
            require(self.score_count == 1 and weight_count > 0, "a median needs one score")


def require_limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise ModelError(f"the model has {count:,} {what}; treec's limit is {most:,}")
