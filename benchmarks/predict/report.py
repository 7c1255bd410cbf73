"""The results as Markdown and as a plot."""

import re
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.predict.cells import CELLS, FORMS, LARGE, TABLE_FORMS, Cell
from benchmarks.predict.environments import PEERS
from benchmarks.predict.models import RECIPES
from benchmarks.predict.running import Results

Entries = dict[str, dict[str, Any]]  # one cell's, by predictor
_RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def _peer_times(entries: Entries) -> dict[str, float]:
    return {name: e["ns"] for name, e in entries.items() if name in PEERS and "note" not in e}


def lead(entries: Entries, variant: str = "treec") -> float:
    """How many times as fast as the fastest peer."""
    return min(_peer_times(entries).values()) / float(entries[variant]["ns"])


def _compared(results: Results) -> dict[Cell, Entries]:
    found = {cell: results.get(cell.name, {}) for cell in CELLS}
    return {cell: e for cell, e in found.items() if "treec" in e and _peer_times(e)}


def _title(cell: Cell) -> str:
    rows = {LARGE: "", 1: "1 row"}.get(cell.rows, f"{cell.rows:,} rows")
    return "; ".join(filter(None, [RECIPES[cell.model].title, rows, FORMS[cell.form]]))


def _table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _time(entry: dict[str, Any] | None) -> str:
    if entry is None or "note" in entry:
        return "n/a" if entry else ""
    return f"{float(format(entry['ns'], '.3g')):,.{int(entry['ns'] < 20)}f}"


def _times(cells: dict[Cell, Entries]) -> str:
    rows = [
        [_title(cell), *(_time(e.get(name)) for name in ("treec", *PEERS)), f"**{lead(e):.1f}x**"]
        for cell, e in cells.items()
    ]
    return _table(["ns per row", "treec", *(peer.title for peer in PEERS.values()), "lead"], rows)


def _variants(cells: dict[Cell, Entries]) -> str:
    """The other instruction sets against the fastest peer, and two threads against one."""

    def describe(name: str, entries: Entries) -> str:
        if name not in entries:
            return ""
        if "threads" in name:
            return f"{entries['treec']['ns'] / entries[name]['ns']:.2f}x one thread"
        return f"{_time(entries[name])} ({lead(entries, name):.1f}x)"

    names = sorted({name for e in cells.values() for name in e if name.startswith("treec ")})
    names.sort(key=lambda name: "threads" in name)
    rows = [[_title(cell), *(describe(name, e) for name in names)] for cell, e in cells.items()]
    header = ["ns per row (lead)", *(name.removeprefix("treec ") for name in names)]
    return _table(header, [row for row in rows if any(row[1:])])


def _summary(cells: dict[Cell, Entries]) -> str:
    boosted = [
        entries
        for cell, entries in cells.items()
        if RECIPES[cell.model].library in ("lightgbm", "xgboost")
        and cell.rows >= LARGE
        and cell.form not in ("csv", *TABLE_FORMS)
    ]
    lost = [
        f"{_title(cell)}, {name.removeprefix('treec ')} ({lead(entries, name):.2f}x)"
        for cell, entries in cells.items()
        for name in entries
        if name not in PEERS and lead(entries, name) < 1
    ]
    lines = []
    for name, start in ("treec", "On XGBoost and LightGBM arrays"), ("treec avx2", "Held to AVX2"):
        if leads := [lead(entries, name) for entries in boosted if name in entries]:
            rows = f" of {LARGE:,} rows and up" if name == "treec" else ""
            lines.append(
                f"{start}{rows}, treec's lead has a geometric mean of "
                f"**{geometric_mean(leads):.1f}x**, and is at least {min(leads):.1f}x.\n"
            )
    if lost:
        lines.append(f"treec is slower than a peer on: {'; '.join(lost)}.\n")
    return "".join(lines)


def _versions(results: Results) -> str:
    versions = {
        entry["version"] if name == "own" else f"{PEERS[name].title} {entry['version']}"
        for entries in results.values()
        for name, entry in entries.items()
        if name in PEERS and "version" in entry
    }
    return f"Peers: {', '.join(sorted(versions, key=str.lower))}.\n"


def failures(results: Results) -> str:
    """Why each peer that is marked n/a has no time. This is for the terminal, not the manual."""
    lines = {
        f"{PEERS[name].title} on {cell.partition('/')[0]}: {entry['note']}"
        for cell, entries in results.items()
        for name, entry in entries.items()
        if name in PEERS and "note" in entry
    }
    return "\n".join(sorted(lines))


def markdown(results: Results) -> str:
    cells = _compared(results)
    return "\n".join([_summary(cells), _times(cells), _variants(cells), _versions(results)])


def write_page(results: Results, page: Path) -> None:
    """Replace the page's results, and the plot beside it."""
    page.write_text(_RESULTS.sub(lambda _: markdown(results), page.read_text("utf-8")), "utf-8")
    _plot(_compared(results), page.with_suffix(".svg"))


def _plot(cells: dict[Cell, Entries], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    leads = [lead(entries) for entries in cells.values()]
    figure = Figure((9, 1 + 0.24 * len(cells)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2b6cb0" if ratio >= 1 else "#c53030" for ratio in leads]
    bars = axes.barh(list(map(_title, cells)), [r - 1 for r in leads], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in leads], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(min(1, 0.8 * min(leads)), 1.4 * max(leads)))
    axes.set(ylim=(len(cells), -1), xlabel="treec's speed over the fastest peer's, one thread")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params("y", labelsize=8, length=0)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "treec"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
