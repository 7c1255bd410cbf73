"""The report: one HTML page that needs no other file, no network and no script."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

import treec
from treec.fit.evaluation.experiment import Experiment
from treec.fit.evaluation.held_out import Figure, Result
from treec.fit.evaluation.metrics import FIGURES
from treec.fit.preprocessing.free_text.encoder import DirtyCategoryEncoder
from treec.fit.report import charts, summary
from treec.fit.report.sections import method_section
from treec.fit.report.tables import (
    MOST_GROUPS,
    Cell,
    Grid,
    column_statistics,
    confusion_grid,
    spelling_grid,
)
from treec.fit.training.pipeline import Progress
from treec.ir import Array
from treec.templating import render

_LOWER_IS_BETTER = ("rmse", "mae")
_GRID = np.linspace(0, 1, 401)


def page(study: Experiment, progress: Progress = lambda done: None) -> str:
    table, results = study.table, study.results
    figures = [result.figures() for result in results]
    sections = []
    for result in results:
        sections.append(method_section(study, result))
        progress(len(sections) / (len(results) + 1))
    focus = table.target.focus
    encoder = next((f.text_encoder for f in study.fitted.values() if f.text_encoder), None)
    return render(
        "report/page.html.j2",
        version=treec.__version__,
        target=table.target.name,
        source="standard input" if study.source == "-" else Path(study.source).name,
        study=study,
        size=summary.describe_rows(table),
        overview=summary.describe_target(table),
        positive=summary.describe_positive(table) if table.target.labels else "",
        focus=None if focus is None else table.target.phrase(focus),
        verdict=_verdict(study, figures),
        spread=summary.describe_spread(study),
        comparison=_comparison(results, figures),
        glossary=[FIGURES[name] for name in figures[0]],
        confusions=[(r.title, grid) for r in results if (grid := confusion_grid(r))],
        columns=column_statistics(table),
        texts=_text_sections(encoder) if encoder else [],
        sections=sections,
        **_held_out_charts(results, focus),
    )


def _verdict(study: Experiment, figures: list[dict[str, Figure]]) -> str:
    target = study.table.target
    main = study.results[0].table.main_figure
    scores = np.nan_to_num([figure[main].mean for figure in figures], nan=-np.inf)
    best = int(scores.argmax())
    own, title = figures[best], study.results[best].title
    if target.labels:
        counts = study.results[best].pooled()[0].class_sizes
        commonest, share = target.labels[counts.argmax()], counts.max() / counts.sum()
        verdict = (
            f"{title} was right for {own['accuracy'].mean:.1%} of the test rows. "
            f"Always answering {commonest!r} would be right for {share:.1%}."
        )
        if main == "auc":
            auc, lift = (summary.format_figure(Figure(own[n].mean, np.nan)) for n in (main, "lift"))
            verdict += f" The outcome is rare, so go by its AUC, {auc}, and its lift, {lift}."
    else:
        error = summary.format_figure(Figure(own["mae"].mean, np.nan))
        verdict = (
            f"{title} was out by {error} on average on the test rows, with R² {scores[best]:.2f}."
        )
    if len(figures) == 1:
        return verdict
    close = (scores >= scores[best] - own[main].spread).sum() - 1
    rivals = f", but {close} came within its spread, so the order may be chance" * bool(close)
    return f"{verdict} It scored best of {len(figures)} methods{rivals}."


def _comparison(results: list[Result], figures: list[dict[str, Figure]]) -> Grid:
    lines = [[Cell(result.title)] for result in results]
    for name in figures[0]:
        means = np.array([figure[name].mean for figure in figures])
        ranked = np.nan_to_num(-means if name in _LOWER_IS_BETTER else means, nan=-np.inf)
        for line, figure, score in zip(lines, figures, ranked, strict=True):
            is_best = score == ranked.max() > ranked.min()
            line.append(Cell(summary.format_figure(figure[name]), "best" * bool(is_best)))
    return Grid(["Method", *(FIGURES[name][0] for name in figures[0])], lines)


def _held_out_charts(results: list[Result], focus: int | None) -> dict[str, Any]:
    rocs, gains, scatters = [], [], []
    for result in results:
        tested, predictions = result.pooled()
        target = tested.target
        if focus is None:
            chart = charts.agreement(target.values, predictions.values, target.name)
            scatters.append((result.title, chart))
        elif predictions.shares is not None and (gained := result.gains(focus)):
            truth, weights = target.values == focus, tested.weights
            false, true, _ = roc_curve(truth, predictions.shares[:, focus], sample_weight=weights)
            rocs.append(_thinned(result.title, false, true))
            gains.append(_thinned(result.title, *gained))
    return {
        "roc": rocs
        and charts.curves(rocs, "false alarms (1 - specificity)", "found (sensitivity)"),
        "gains": gains and charts.curves(gains, "share of rows, the likeliest first", "found"),
        "scatters": scatters,
    }


def _thinned(label: str, x: Array, y: Array) -> charts.Curve:
    kept = np.unique(np.searchsorted(x + y, 2 * _GRID).clip(0, len(x) - 1))
    return charts.Curve(label, x[kept], y[kept])


def _text_sections(encoder: DirtyCategoryEncoder) -> list[tuple[str, Grid, str]]:
    sections, groups = [], encoder.groups_
    for name in encoder.feature_names_in_:
        own = groups[groups["column"] == name]
        largest = own.groupby("group", sort=False).agg({"spelling": "first", "rows": "sum"})
        leaders = largest.nlargest(MOST_GROUPS + 1, "rows").spelling.tolist()
        grid = spelling_grid(own, encoder.neighbours(leaders, 100, name))
        sections.append((name, grid, charts.chart(encoder.heat_map)(column=name)))
    return sections
