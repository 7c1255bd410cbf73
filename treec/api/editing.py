"""Shaping one of treec's own trees by hand."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from treec.api.loading import load
from treec.data import TableOptions
from treec.errors import OptionError, option
from treec.files import PathLike
from treec.fit.editing.competing import CompetingSplits
from treec.fit.editing.editor import Editor, ForcedSplit
from treec.fit.training.config import make_config
from treec.fit.training.options import FrameOrPath
from treec.keywords import with_checked_keywords
from treec.runtime.model import Model

Nodes = int | Iterable[int]
Splits = Mapping[int, str | tuple[str, Sequence[Any]]]


class EditOptions(TypedDict, total=False):
    """How to read the table, and the settings that differ from the fit's for this one call."""

    target: str | None  # where the model does not name its own
    weight: str | None  # likewise
    weight_type: Literal["frequency", "sampling"] | None
    table_options: TableOptions | None
    max_depth: int | None
    min_samples_split: int | None
    min_samples_leaf: int | None
    settings: Mapping[str, Any] | None  # others of the learner's, such as alpha_split or cp


@with_checked_keywords
def edit(
    model: Any,
    data: FrameOrPath,
    *,
    prune: Nodes = (),
    split: Splits | None = None,
    grow: Nodes = (),
    output: PathLike | None = None,
    **options: Unpack[EditOptions],
) -> Model:
    """A copy of a CHAID, CART or C4.5 tree with some nodes pruned, then split, then grown on.

    `data` is the training table, with its target and any weights: a frame or a file's path. Node
    numbers are those that `model` shows. `prune` makes nodes leaves. `split` maps a node to a
    column, for that column's best split, or to a column with a list of cuts or of groups:
    `{1: "age", 2: ("age", [30, 50]), 3: ("ward", [["north", "east"], ["south"]])}`. `grow` lets
    the learner go on from every leaf under these nodes. `output` is a file to save the result to.
    """
    if not isinstance(split, Mapping | None):
        raise OptionError("split must map nodes to columns, as in {0: 'age'} or {0: ('age', [30])}")
    pruned, grown = _listed(prune), _listed(grow)
    forced = {node: _forced_split(given) for node, given in (split or {}).items()}
    if not (pruned or forced or grown):
        edits = f"{option('prune')}, {option('split')} or {option('grow')}"
        raise OptionError(f"there is nothing to do; name a node with {edits}")
    edited = Model(_editor(model, data, options).edited(pruned, forced, grown))
    if output is not None:
        edited.save(output)
    return edited


@with_checked_keywords
def competing_splits(
    model: Any, data: FrameOrPath, node: int = 0, **options: Unpack[EditOptions]
) -> CompetingSplits:
    """Each column's best split at a node, with its statistic. See `treec.edit` for the rest."""
    return CompetingSplits(_editor(model, data, options), node)


def _editor(model: Any, data: FrameOrPath, options: EditOptions) -> Editor:
    keywords: dict[str, Any] = dict(options)
    reading = keywords.pop("table_options", None) or TableOptions()
    config = make_config(keywords | vars(reading))
    return Editor(load(model).to_ir(), data, config, config.pipeline.settings)


def _listed(nodes: Any) -> list[int]:
    is_many = isinstance(nodes, Iterable) and not isinstance(nodes, str)
    return list(nodes) if is_many else [] if nodes is None else [nodes]


def _forced_split(given: object) -> ForcedSplit:
    match given:
        case str():
            return ForcedSplit(given)
        case (str(column), list() | tuple() | range() | np.ndarray() as parts):
            return ForcedSplit(column, list(parts))
    raise OptionError(
        f"cannot split on {given!r}; give a column, or a column and a list: ('age', [30, 50])"
    )
