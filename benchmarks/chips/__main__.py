"""python -m benchmarks.chips [MODEL...]: print the comparison as Markdown.

Builds are cached by compiler and source, so only the first run is slow. The exit code is 1 if
treec gives a class that Python does not, or a row exceeds its bound.
"""

import contextlib
import importlib.metadata
import sys

import click

from benchmarks.chips import tables
from benchmarks.chips.builds import best_of, measure_peers, port_all
from benchmarks.chips.models import RECIPES, load_case
from benchmarks.chips.ours import TreecBuilds
from benchmarks.chips.peers import PACKAGES
from benchmarks.chips.regressor import regressor_case
from treec.codegen.options import GOALS
from treec.runtime.chip import describe_tools

COMPARED = ("cortex-m0", "cortex-m4f")
OTHERS = ("rv32imc", "atmega328p", "atmega2560")


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=click.Choice(list(RECIPES)))
@click.option("--all-peers", is_flag=True, help="List every peer's build, and each refusal.")
@click.option("--arm-only", is_flag=True, help="Leave out RISC-V and the ATmegas.")
def main(models, all_peers, arm_only):
    cpus = COMPARED if arm_only else COMPARED + OTHERS
    ours, variants, integers, peers, refusals, checked = {}, {}, {}, {}, [], 0
    for name in models or RECIPES:
        click.echo(f"{name}...", err=True)
        case = load_case(name)
        with contextlib.redirect_stdout(sys.stderr):  # tl2cgen prints as it goes
            ports, refused = port_all(case)
        refusals += [[name, peer, error[:80]] for peer, error in refused.items()]
        peers |= {(name, cpu): measure_peers(case, ports, cpu) for cpu in COMPARED}
        builds = TreecBuilds(case)
        ours |= {(name, cpu, goal): builds.build(cpu, goal) for cpu in cpus for goal in GOALS}
        if case.kind == "forest":
            variants |= bounds_of_variants(builds)
        integers |= integer_means(builds, "predict_confidence")
        checked += len(builds.rows)
    integers |= integer_means(TreecBuilds(regressor_case()), "predict_fixed")

    for tools in dict.fromkeys(map(describe_tools, cpus)):
        click.echo(f"- {tools}")
    click.echo("- " + ", ".join(f"{p} {importlib.metadata.version(p)}" for p in PACKAGES))
    for cpu in COMPARED:
        tables.print_comparison(cpu, ours, {key: best_of(found) for key, found in peers.items()})
    if not arm_only:
        tables.print_other_chips(OTHERS, ours)
    tables.print_replays(ours, variants)
    tables.print_integer_answers(integers)
    if all_peers:
        tables.print_peers(peers, refusals)
    wrong = sum(build.wrong for build in ours.values() if build)
    click.echo(f"\nClasses that differ from Python: {wrong}, on {checked:,} rows in each build.")
    sys.exit(wrong > 0)


def bounds_of_variants(builds):
    """For a model that has a replay: its bounds without that, and without the early exit."""
    if (
        builds.footprint("cortex-m0", "size").flash
        == builds.footprint("cortex-m0", "size", replay=False).flash
    ):
        return {}
    return {
        (builds.case.name, cpu, goal): [
            builds.footprint(cpu, goal, **{option: False}).bound.worst
            for option in ("replay", "early_exit")
        ]
        for cpu in COMPARED
        for goal in GOALS
    }


def integer_means(builds, function):
    """It must walk every tree, so it is set beside a `predict` that does."""
    means = {
        goal: (
            builds.mean("cortex-m0", goal, early_exit=False),
            builds.mean("cortex-m0", goal, function),
        )
        for goal in GOALS
    }
    return {(builds.case.name, f"`{function}`"): means}


if __name__ == "__main__":
    main()
