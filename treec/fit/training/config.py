"""The user's keywords, checked, and sorted by the part of an experiment that needs them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, Literal

import msgspec

from treec.data import TableOptions
from treec.errors import OptionError, option
from treec.fit.folds import Splitting
from treec.fit.training.options import FitOptions, FrameOrPath, Name, Value

_COLUMNS = ("target", "weight", "group_by", "order_by", "first_split", "recording")
_LISTS = ("nominal", "ordinal", "text", "use", "drop", "keep", "conjunctions", "missing_texts")
_CLEANING = ("impute", "outliers", "rare", "max_missing", "bins", "cuts")
_SPELLING = ("similarity", "abbreviations", "groups", "conjunctions")
_SETTINGS = ("max_depth", "min_samples_split", "min_samples_leaf", "trees")
_LEARNER_SETTINGS = ("first_split", "criterion", "confidence", "prune")
_BUDGET = ("cpu", "max_flash", "max_instructions", "input_type")
_CHECKED_WHEN_READ = ("test", "groups", "abbreviations")
_TYPES = FitOptions.__annotations__ | {"target": Name, "group_by": Name}

# Two options that exclude each other, and why.
_CONFLICTS = [
    ("folds", "holdout", "{} and {} are two ways to split; choose one"),
    ("use", "drop", "{} already leaves out every other column; leave out {}"),
    ("use", "keep", "{} names every column to predict from; list there those of {}"),
    ("group_by", "independent", "{} and {} contradict each other; choose one"),
    ("order_by", "repeats", "{} splits the rows in one way only; leave out {}"),
    *(("test", n, "{} gives the test rows; leave out {}") for n in ("folds", "holdout", "repeats")),
    ("window", "independent", "the windows of {} overlap, and so are related; leave out {}"),
    *(
        ("window", name, "{} makes the columns to fit on; leave out {}")
        for name in ("text", "select", "project", "first_split", *_CLEANING)
    ),
]


@dataclass(frozen=True)
class Roles:
    """What the columns of the table are for. `FitOptions` describes each field."""

    target: str = ""
    task: str | None = None
    nominal: Sequence[str] = ()
    ordinal: Mapping[str, Sequence[Value]] = field(default_factory=dict)  # levels, if given
    text: Sequence[str] = ()
    use: Sequence[str] = ()
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    weight: str | None = None
    weight_type: Literal["frequency", "sampling"] | None = None
    positive: Value | None = None
    group_by: str | None = None
    order_by: str | None = None
    independent: bool = False


@dataclass(frozen=True)
class Windowing:
    """How recordings become windows. `FitOptions` describes each field."""

    window: int
    step: int | None = None
    recording: str = ""
    scale: float | Sequence[float] | None = None


@dataclass(frozen=True)
class PipelineConfig:
    """The steps of a pipeline, all but the choice of its method."""

    cleaning: Mapping[str, Any] = field(default_factory=dict)  # for TableCleaner; empty for none
    spelling: Mapping[str, Any] = field(default_factory=dict)  # for DirtyCategoryEncoder
    select: str | None = None
    select_with: str | None = None
    variance: float | None = None
    project: str | None = None
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # for each method that has them
    search: bool = False
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    seed: int = 0

    @property
    def has_budget(self) -> bool:
        return not self.settings.keys().isdisjoint({"max_flash", "max_instructions"})

    def with_settings(self, chosen: Mapping[str, Any]) -> "PipelineConfig":
        return replace(self, settings={**self.settings, **chosen})


@dataclass(frozen=True)
class ExperimentConfig:
    """All that `train` and `evaluate` are told in common."""

    reading: TableOptions
    roles: Roles
    pipeline: PipelineConfig
    splitting: Splitting
    costs: Mapping[Any, float]  # as the user gave them, since the classes are not known yet
    test: FrameOrPath | None
    windowing: Windowing | None = None

    @property
    def asks_for_fitting(self) -> bool:
        """Whether it has an option that would mean nothing to a saved model."""
        roles = self.roles
        columns = (roles.task, roles.nominal, roles.ordinal, roles.text, roles.keep, roles.drop)
        if any(columns) or roles.use or roles.order_by or self.costs or self.test is not None:
            return True
        fitting = self.pipeline, self.splitting, self.windowing
        return fitting != (PipelineConfig(), Splitting(), None)


def make_config(keywords: Mapping[str, Any]) -> ExperimentConfig:
    """From the `FitOptions`, `target` and `group_by`."""
    given = {name: _checked(name, value) for name, value in keywords.items() if value is not None}
    given = {name: value for name, value in given.items() if value is not False or name == "header"}
    if keywords.get("prune", "cv") in (None, "none"):
        given["prune"] = None
    _refuse_idle_options(given)

    def among(names: Iterable[str]) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    def build(kind: type) -> Any:
        return kind(**among(member.name for member in fields(kind)))

    given["settings"] = among([*_SETTINGS, *_LEARNER_SETTINGS, *_BUDGET]) | given.get(
        "settings", {}
    )
    if "max_instructions" in given:  # the estimator's usual limit on flash does not apply
        given["settings"].setdefault("max_flash", None)
    given["cleaning"], given["spelling"] = among(_CLEANING), among(_SPELLING)
    return ExperimentConfig(
        reading=build(TableOptions),
        roles=build(Roles),
        pipeline=build(PipelineConfig),
        splitting=build(Splitting),
        costs=given.get("costs", {}),
        test=given.get("test"),
        windowing=build(Windowing) if "window" in given else None,
    )


def _checked(name: str, value: Any) -> Any:
    """The value of a keyword in the one form that the rest of treec takes."""
    if name in _CHECKED_WHEN_READ:
        return value
    try:
        value = msgspec.convert(_without_numpy(value), _TYPES[name])
    except msgspec.ValidationError as error:
        if name in _COLUMNS:
            raise OptionError(f"{option(name)} takes the name of a column") from error
        raise OptionError(f"{option(name, value)} cannot be used: {error}") from error
    if name == "cuts" and not all(map(math.isfinite, chain(*value.values()))):
        raise OptionError(f"{option(name)} takes finite numbers")
    if isinstance(value, dict):
        return value if name == "costs" else {str(key): item for key, item in value.items()}
    if name in _LISTS:
        names = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
        return dict.fromkeys(names, ()) if name == "ordinal" else names
    return str(value) if name in _COLUMNS else value


def _without_numpy(value: Any) -> Any:
    """Arrays, ranges, pandas indexes and numpy scalars, as lists and Python's own numbers."""
    if isinstance(value, Mapping):
        return {key: _without_numpy(item) for key, item in value.items()}
    if isinstance(value, list | range):
        return [_without_numpy(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _refuse_idle_options(given: Mapping[str, Any]) -> None:
    for one, other, message in _CONFLICTS:
        if one in given and other in given:
            raise OptionError(message.format(option(one), option(other)))
    if "cpu" not in given and (limits := given.keys() & {"max_flash", "max_instructions"}):
        raise OptionError(f"{option(min(limits))} is a budget on a chip; add {option('cpu')}")
    if given.get("use") == ():
        raise OptionError(f"{option('use')} names no column; name one, or leave it out")
    if not given.get("text") and any(name in given for name in _SPELLING):
        raise OptionError(f"options for spellings need a column of free text; add {option('text')}")
    if "window" not in given and (idle := given.keys() & {"step", "recording", "scale"}):
        raise OptionError(f"{option(min(idle))} is for a sensor's samples; add {option('window')}")
    if "select_with" in given and given.get("select") != "pca-importance":
        raise OptionError(f"{option('select_with')} needs {option('select', 'pca-importance')}")
    if "variance" in given and "select" not in given and given.get("project") != "pca":
        needed = f"{option('select')} or {option('project', 'pca')}"
        raise OptionError(f"{option('variance')} needs {needed}")
