"""`treec edit`: prune, split and grow the nodes of a tree, or list a node's competing splits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import treec
from treec.cli import fit_values
from treec.cli.common import json_option, note, print_json, progress
from treec.cli.fit_running import check_outputs
from treec.cli.process import echo
from treec.cli.table_options import table_options
from treec.data import TableOptions
from treec.errors import OptionError


def _splits(texts: Sequence[str], columns: Sequence[str]) -> dict[int, tuple[str, list[str]]]:
    """Each NODE:COLUMN[=CUT,...]. A column's own name may hold a colon or an equals sign."""
    splits = {}
    for text in texts:
        node, _, rest = text.partition(":")
        named = [name for name in columns if f"{rest}=".startswith(f"{name}=")]
        column = max(named, key=len, default=rest.partition("=")[0])
        parts = fit_values.names([rest[len(column) + 1 :]])
        if not (node.isdecimal() and column and (parts or rest == column)):
            raise OptionError(f"cannot read the split {text!r}; write it as 2:age or 2:age=30,50")
        if int(node) in splits:
            raise OptionError(f"node {node} is given two splits; keep one")
        splits[int(node)] = (column, parts)
    return splits


@click.command("edit")
@click.argument("model")
@click.option("--data", metavar="DATA", required=True, help="The table that it was fitted on.")
@click.option("--prune", metavar="NODE", type=int, multiple=True, help="Make a node a leaf.")
@click.option(
    "--split",
    metavar="NODE:COLUMN[=CUT,...]",
    multiple=True,
    help="Split a node on a column: at its best split, at these cuts, or in groups: a+b,c.",
)
@click.option(
    "--grow", metavar="NODE", type=int, multiple=True, help="Grow on from the leaves under a node."
)
@click.option("--competing", metavar="NODE", type=int, help="List each column's best split there.")
@click.option("-o", "--output", metavar="MODEL", help="The file for the edited tree.")
@json_option
@click.option("--max-depth", metavar="N", type=int, help="In place of the fit's, for this edit.")
@click.option("--min-samples-split", metavar="N", type=int, help="Likewise.")
@click.option("--min-samples-leaf", metavar="N", type=int, help="Likewise.")
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=lambda context, option, texts: fit_values.settings(texts),
    help="Likewise, another parameter, such as alpha_split or cp.",
)
@click.option("-t", "--target", metavar="COLUMN", help="The target.  [default: the model's]")
@click.option("--weight", metavar="COLUMN", help="Each row's weight.  [default: the model's]")
@click.option(
    "--weight-type", type=click.Choice(["frequency", "sampling"]), help="[default: the model's]"
)
@table_options
def command(
    model: str,
    data: str,
    prune: Sequence[int],
    split: Sequence[str],
    grow: Sequence[int],
    competing: int | None,
    output: str | None,
    as_json: bool,
    table: TableOptions,
    **options: Any,
) -> None:
    """Shape a CHAID, CART or C4.5 tree by hand, with its counts recomputed from the table.

    Nodes are pruned, then split, then grown; each option is repeatable. Every NODE is a number
    that `treec show MODEL` gives, and the edited tree is numbered afresh.

    \b
    Examples:
      treec edit risk.json --data loans.csv --competing 2
      treec edit risk.json --data loans.csv --prune 3 -o smaller.json
      treec edit risk.json --data loans.csv --split 2:age=30,50 --grow 2 -o risk.json
      treec edit risk.json --data loans.csv --split 0:region=north+east,south -o regions.json
    """
    options["table_options"] = table
    if competing is not None:
        if prune or split or grow or output:
            raise OptionError("--competing only lists splits; make the edits in another command")
        with progress("Searching"):
            found = treec.competing_splits(model, data, competing, **options)
        if as_json:
            print_json(found.table.to_dict("records"))
        else:
            echo(str(found))
        return
    if as_json:
        raise OptionError("--json is for a list of splits; add --competing NODE, or leave it out")
    if not output:
        raise OptionError("name a file for the edited tree with -o, or list with --competing NODE")
    check_outputs({"table": data}, output)
    loaded = treec.load(model)
    options |= {"prune": prune, "split": _splits(split, loaded.feature_names), "grow": grow}
    with progress("Editing"):
        edited = treec.edit(loaded, data, output=Path(output), **options)
    echo(_listing(edited))
    note(f"wrote {output}")


def _listing(model: "treec.Model") -> str:
    """A small tree in full, and of a large one its title."""
    from treec.fit.report.summary import MOST_NODES_SHOWN

    listing = treec.explain.text(model).rstrip("\n")
    return listing if model.to_ir().node_count <= MOST_NODES_SHOWN else listing.partition("\n")[0]
