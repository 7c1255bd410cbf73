"""One function for each format of `treec show`."""

from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from treec import importers
from treec.errors import OptionError, option, warn
from treec.explain import listings
from treec.explain.describe.tree_view import TreeView
from treec.explain.pictures import drawing, graphviz, images
from treec.files import PathLike
from treec.ir import Label, Model
from treec.keywords import with_checked_keywords

if TYPE_CHECKING:
    import pandas as pd

_LISTING_DIGITS = 12  # of a threshold: all but the noise of binary fractions


@with_checked_keywords
def text(
    source: object,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    node: int | None = None,
) -> str:
    """One tree as indented text: a line for each node, and one for each split's statistics.

    `tree` is the index of a tree in an ensemble; the default is the first. `node` is the number of
    the node whose branch to show; the default is the root. `max_depth` is the number of levels to
    show below it; the default is all.
    """
    return listings.text(TreeView(_load(source), tree, _checked(max_depth), _LISTING_DIGITS, node))


@with_checked_keywords
def rules(
    source: object,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    node: int | None = None,
) -> str:
    """An if-then rule for each leaf, with its support and confidence in training.

    `tree`, `max_depth` and `node` are as for `text`. A rule's conditions start at the root.
    """
    return listings.rules(TreeView(_load(source), tree, _checked(max_depth), _LISTING_DIGITS, node))


@with_checked_keywords
def dot(
    source: object,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    node: int | None = None,
    left_to_right: bool = False,
) -> str:
    """One tree as a graph for Graphviz to lay out.

    `tree`, `max_depth` and `node` are as for `text`, and `left_to_right` as for `svg`.
    """
    view = TreeView(_load(source), tree, _checked(max_depth), node=node)
    return graphviz.dot(view, left_to_right)


@with_checked_keywords
def svg(
    source: object,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    node: int | None = None,
    left_to_right: bool = False,
) -> str:
    """A picture of one tree, as an <svg> element. `left_to_right` puts the root at the left.

    `tree` and `node` are as for `text`. Without `max_depth`, a large tree is cut where it grows
    too wide.
    """
    canvas = drawing.draw_tree(_load(source), tree, _checked(max_depth), node, left_to_right)
    return images.svg(canvas)


@with_checked_keywords
def png(
    source: object,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    node: int | None = None,
    left_to_right: bool = False,
) -> bytes:
    """A PNG file of the picture that `svg` gives. Needs matplotlib.

    `tree`, `max_depth`, `node` and `left_to_right` are as for `svg`.
    """
    canvas = drawing.draw_tree(_load(source), tree, _checked(max_depth), node, left_to_right)
    return images.png(canvas)


@with_checked_keywords
def prolog(
    source: object, *, tree: int | None = None, advance: Callable[[], object] = lambda: None
) -> str:
    """A Prolog program that defines predict/2 and, for a classifier, probabilities/2.

    `tree` is the index of one tree to write; the default is the whole model. `advance` is called
    after each tree of an ensemble is written, for a progress bar.
    """
    from treec.export.prolog import program

    return program(_load(source), tree, advance)


@with_checked_keywords
def sql(
    source: object,
    *,
    tree: int | None = None,
    table: str = "data",
    probabilities: bool = False,
    leaf: bool = False,
    columns: Mapping[str, str] | None = None,
    X: object = None,
    advance: Callable[[], object] = lambda: None,
) -> str:
    """An SQL query that gives each row of `table`, which may be "schema.name", with its prediction.

    `probabilities` adds a column for each class, and `leaf` one for each tree's node. `columns`
    maps an input's name to the table's name for it, where they differ. `X` is some rows of the
    table, from which the query learns its names and types: a pandas, Polars or Arrow table, an
    array, records, or a file's path. `tree` and `advance` are as for `prolog`.
    """
    from treec.export.sql.query import query

    return query(_load(source), tree, table, probabilities, leaf, columns or {}, X, advance)


@with_checked_keywords
def spss(
    source: object,
    *,
    tree: int | None = None,
    columns: Mapping[str, str] | None = None,
    advance: Callable[[], object] = lambda: None,
) -> str:
    """SPSS syntax that adds the node, prediction and probabilities to each case of the open data.

    The model is a tree or a forest. `tree`, `columns` and `advance` are as for `sql`.
    """
    from treec.export.spss.program import program

    return program(_load(source), tree, columns or {}, advance)


@with_checked_keywords
def pmml(
    source: object, *, tree: int | None = None, advance: Callable[[], object] = lambda: None
) -> str:
    """A tree or a forest as PMML 4.4, to save as UTF-8. The options are as for `prolog`."""
    from treec.export.pmml.document import document

    return document(_load(source), tree, advance)


@with_checked_keywords
def gains(
    source: object, *, tree: int | None = None, positive: Label | None = None
) -> "pd.DataFrame":
    """The gains table of a tree's training rows: a line for each leaf, then one for each decile.

    `positive` is the class to find; the default is the rarest. A forest needs a `tree`.
    """
    import pandas as pd

    from treec.export.gains import gains_table

    return pd.DataFrame(gains_table(_load(source), tree, positive))


@with_checked_keywords
def write_gains(
    source: object,
    output: PathLike | None = None,
    *,
    tree: int | None = None,
    positive: Label | None = None,
) -> None:
    """Write the table that `gains` gives to a file such as CSV or Excel, or to standard output."""
    import pyarrow as pa

    from treec.data.writer import table_writer
    from treec.export.gains import gains_table

    table = gains_table(_load(source), tree, positive)
    with table_writer(None if output is None else Path(output), list(table)) as write:
        write([pa.array(column) for column in table.values()])


def _checked(max_depth: int | None) -> int | None:
    if max_depth is not None and not (isinstance(max_depth, Real) and max_depth >= 0):
        raise OptionError(f"{option('max_depth', max_depth)} is not a depth; give 0 or more")
    return max_depth


def _load(source: object) -> Model:
    """The IR of any source. The importer's warnings are not repeated for a loaded model."""
    if isinstance(source, Model):
        return source
    model = importers.load(source)
    if not hasattr(source, "to_ir"):
        for note in model.provenance.notes:
            warn(note)
    return model
