"""python -m benchmarks.chips [MODEL...]: print the comparison as Markdown.

Builds are cached by compiler and source, so only the first run is slow. The exit code is 1 if
treec gives a class that Python does not.
"""

import contextlib
import importlib.metadata
import sys

import click

from benchmarks.chips.builds import Build, measure_peers, port_all
from benchmarks.chips.models import RECIPES, load_case
from benchmarks.chips.ours import TreecBuilds
from benchmarks.chips.peers import PACKAGES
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
    ours, peers, refusals, checked = {}, {}, [], 0
    for name in models or RECIPES:
        click.echo(f"{name}...", err=True)
        case = load_case(name)
        with contextlib.redirect_stdout(sys.stderr):  # tl2cgen prints as it goes
            ports, refused = port_all(case)
        refusals += [[name, peer, error[:80]] for peer, error in refused.items()]
        peers |= {(name, cpu): measure_peers(case, ports, cpu) for cpu in COMPARED}
        builds = TreecBuilds(case)
        ours |= {(name, cpu, goal): builds.build(cpu, goal) for cpu in cpus for goal in GOALS}
        checked += len(builds.rows)

    for tools in dict.fromkeys(map(describe_tools, cpus)):
        click.echo(f"- {tools}")
    click.echo("- " + ", ".join(f"{p} {importlib.metadata.version(p)}" for p in PACKAGES))
    for cpu in COMPARED:
        _print_comparison(cpu, ours, peers)
    if not arm_only:
        _print_other_chips(ours)
    if all_peers:
        _print_peers(peers, refusals)
    wrong = sum(build.wrong for build in ours.values() if build)
    click.echo(f"\nClasses that differ from Python: {wrong}, on {checked:,} rows in each build.")
    sys.exit(wrong > 0)


def _print_comparison(cpu, ours, peers):
    lines = []
    for (name, peer_cpu), builds in peers.items():
        if peer_cpu != cpu:
            continue
        # The best peers count even if they get some classes wrong.
        least_flash = min(build.flash for build in builds)
        fastest = min(builds, key=lambda build: build.mean)
        least_mean_on_floats = min(build.mean for build in builds if build.takes_floats)
        peer = [name, f"{least_flash:,}", _timing(fastest)]
        for build in (ours[name, cpu, goal] for goal in GOALS):
            flash = f"{build.flash:,} ({build.flash / least_flash:.2f})"
            mean = f"{build.mean:,.0f} ({build.mean / fastest.mean:.2f})"
            on_floats = f"{build.mean / least_mean_on_floats:.2f}"
            lines.append([*peer, build.name, flash, mean, f"{build.worst:,}", on_floats])
            peer = [""] * len(peer)
    header = ["model", "smallest peer", "fastest peer (worst)", "treec for", "flash", "mean"]
    _print_table(cpu, [*header, "worst", "to float peers"], lines)


def _print_other_chips(ours):
    lines = [
        [name, goal, *(_summary(ours[name, cpu, goal]) for cpu in OTHERS)]
        for name, cpu, goal in ours
        if cpu == OTHERS[0]
    ]
    _print_table("Other chips: flash / mean (worst)", ["model", "treec for", *OTHERS], lines)


def _print_peers(peers, refusals):
    lines = [
        [name, cpu, build.name, f"{build.flash:,}", _timing(build), str(build.wrong)]
        for (name, cpu), builds in peers.items()
        for build in builds
    ]
    _print_table("Peers", ["model", "cpu", "peer", "flash", "mean (worst)", "wrong"], lines)
    _print_table("Refusals", ["model", "peer", "error"], refusals)


def _timing(build: Build) -> str:
    return f"{build.mean:,.0f} ({build.worst:,})"


def _summary(build: Build | None) -> str:
    return f"{build.flash:,} / {_timing(build)}" if build else "does not fit"


def _print_table(title, header, lines):
    click.echo(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *lines):
        click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
