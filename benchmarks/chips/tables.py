"""The benchmark's results as Markdown tables. Builds are keyed by model, CPU and goal."""

import click

from benchmarks.chips.ours import TreecBuild
from treec.codegen.options import GOALS


def print_comparison(cpu, ours, best_peers):
    has_cycles = any(build.bound.cycles for (_, on, _), build in ours.items() if on == cpu)
    lines = []
    for name in _models(ours):
        best = best_peers[name, cpu]
        peer = [name, f"{best.flash:,}", f"{best.mean:,.0f} ({best.worst:,})"]
        for goal in GOALS:
            build = ours[name, cpu, goal]
            cells = [_beside(build.flash, best.flash), _beside(build.mean, best.mean)]
            cells += [
                f"{build.mean / best.mean_on_floats:.2f}",
                _beside(build.bound.worst, best.worst),
            ]
            cells += [_slowest(build), f"{build.bound.stack:,}"]
            lines.append(
                [*peer, goal, *cells, *([f"{build.bound.cycles:,}"] if has_cycles else [])]
            )
            peer = [""] * len(peer)
    header = ["model", "smallest peer", "fastest peer (slowest row)", "treec for", "flash", "mean"]
    header += ["to float peers", "bound", "slowest found (bound to it)", "stack"]
    print_table(cpu, [*header, *(["cycles"] if has_cycles else [])], lines)


def print_other_chips(cpus, ours):
    def summary(build: TreecBuild | None) -> str:
        if not build:
            return "does not fit"
        return f"{build.flash:,} / {build.mean:,.0f} / {_beside(build.bound.worst, build.slowest)}"

    lines = [
        [name, goal, *(summary(ours[name, cpu, goal]) for cpu in cpus)]
        for name in _models(ours)
        for goal in GOALS
    ]
    title = "Other chips: flash / mean / bound (to the slowest row found)"
    print_table(title, ["model", "treec for", *cpus], lines)


def print_replays(ours, variants):
    """`variants` has the bounds with no replay, and with no early exit."""
    lines = [
        [*key, f"{inexact:,}", _beside(ours[key].bound.worst, inexact), _beside(steady, inexact)]
        for key, (inexact, steady) in variants.items()
    ]
    header = ["model", "cpu", "treec for", "`--no-replay`", "exact", "exact, `--no-early-exit`"]
    print_table("What the replay adds to a forest's bound", header, lines)


def print_integer_answers(means):
    """`means` has, for each model and goal, the mean of predict and of its answer in integers."""
    lines = [
        [name, function, *(cell for goal in GOALS for cell in _pair(*by_goal[goal]))]
        for (name, function), by_goal in means.items()
    ]
    columns = [text for goal in GOALS for text in (f"for {goal}: `predict`", "the function")]
    print_table("Answers in integers, on cortex-m0", ["model", "function", *columns], lines)


def print_peers(peers, refusals):
    lines = [
        [name, cpu, b.name, f"{b.flash:,}", f"{b.mean:,.0f} ({b.worst:,})", str(b.wrong)]
        for (name, cpu), builds in peers.items()
        for b in builds
    ]
    print_table("Peers", ["model", "cpu", "peer", "flash", "mean (slowest row)", "wrong"], lines)
    print_table("Refusals", ["model", "peer", "error"], refusals)


def print_table(title, header, lines):
    click.echo(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *lines):
        click.echo(f"| {' | '.join(cells)} |")


def _models(ours):
    return dict.fromkeys(name for name, _, _ in ours)


def _beside(figure: float, other: float) -> str:
    return f"{figure:,.0f} ({figure / other:.2f})"


def _pair(first: float, second: float) -> list[str]:
    return [f"{first:,.0f}", _beside(second, first)]


def _slowest(build: TreecBuild) -> str:
    return f"{build.slowest:,} ({build.bound.worst / build.slowest:.2f})"
