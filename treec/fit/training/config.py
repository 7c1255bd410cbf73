"""What a user can choose about a fit. It imports nothing heavy, so that `--help` is quick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from treec.data import TableOptions

OWN_METHODS = ("cart", "chaid", "exhaustive-chaid", "c45")
TREE_METHODS = (*OWN_METHODS, "forest", "adaboost", "xgboost", "lightgbm")
BASELINES = ("knn", "lda", "naive-bayes")  # for comparison only: they do not become C
METHODS = (*TREE_METHODS, *BASELINES)
SELECTORS = ("pca-importance", "varimax")
PROJECTIONS = ("lda", "pca")
TASKS = ("classify", "regress")
WEIGHT_TYPES = ("frequency", "sampling")


@dataclass(frozen=True)
class Roles:
    """What each column of the table is for. Unlisted columns go by their cells."""

    target: str = ""
    task: str | None = None
    nominal: Sequence[str] = ()
    ordinal: Mapping[str, Sequence[str]] = field(default_factory=dict)  # levels, if given
    text: Sequence[str] = ()
    keep: Sequence[str] = ()  # even if they look like identifiers
    drop: Sequence[str] = ()
    weight: str | None = None
    weight_type: Literal["frequency", "sampling"] | None = None
    positive: str | None = None
    group_by: str | None = None  # rows with one value here stay in one fold
    order_by: str | None = None  # test rows come after training rows here
    independent: bool = False  # look for no groups of rows


@dataclass(frozen=True)
class PipelineConfig:
    """The steps of a pipeline, all but the choice of its method."""

    cleaning: Mapping[str, Any] = field(default_factory=dict)  # for TableCleaner; empty for none
    spelling: Mapping[str, Any] = field(default_factory=dict)  # for DirtyCategoryEncoder
    select: str | None = None
    select_with: str | None = None  # the method that scores subsets, if not the one fitted
    variance: float | None = None
    project: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # for each method that has them
    search: bool = False  # over the method's usual grid
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class Splitting:
    """k-fold cross-validation or, with `holdout`, that share of the rows held out."""

    folds: int | None = None
    holdout: float | None = None
    repeats: int = 1
    seed: int = 0

    def otherwise(self, **default: Any) -> "Splitting":
        """This splitting if the user chose a kind, else the default kind."""
        return self if self.folds or self.holdout else replace(self, **default)

    def __str__(self) -> str:
        if self.holdout is None:
            times = f", repeated {self.repeats} times" * (self.repeats > 1)
            return f"{self.folds}-fold cross-validation{times}"
        splits = "one split" if self.repeats == 1 else f"{self.repeats:,} splits"
        return f"{splits} with {100 * self.holdout:g}% of the rows held out"


@dataclass(frozen=True, kw_only=True)
class ExperimentConfig:
    """All that `fit` and `evaluate` are told in common."""

    data: str = ""
    table: TableOptions = field(default_factory=TableOptions)
    roles: Roles
    recipe: PipelineConfig
    costs: Sequence[str] = ()  # as the user wrote them: they make sense once the classes are known
    splitting: Splitting
    test: str | None = None  # a table to score on, in place of any splitting
    report: str | None = None
