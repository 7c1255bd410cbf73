"""The report: one HTML page that needs no other file, no network and no script."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

import treec
from treec.fit.evaluation.experiment import Experiment, StageProgress
from treec.fit.evaluation.held_out import Measured, MethodScores
from treec.fit.preprocessing.free_text.encoder import DirtyCategoryEncoder
from treec.fit.report import charts, summary
from treec.fit.report.sections import method_section
from treec.fit.report.tables import (
    MOST_GROUPS,
    Cell,
    HtmlTable,
    column_statistics,
    confusion_grid,
    spelling_grid,
)
from treec.fit.training.metrics import METRICS
from treec.ir import Array
from treec.templating import render

_LOWER_IS_BETTER = ("rmse", "mae")
_GRID = np.linspace(0, 1, 401)


def page(experiment: Experiment, progress: StageProgress) -> str:
    table, results = experiment.table, experiment.results
    metrics = [result.metrics for result in results]
    sections = []
    for number, result in enumerate(results):
        progress("Writing the report", number / len(results))
        sections.append(method_section(experiment, result))
    focus = table.target.focus
    encoder = next((f.text_encoder for f in experiment.fitted.values() if f.text_encoder), None)
    return render(
        "report/page.html.j2",
        version=treec.__version__,
        target=table.target.name,
        experiment=experiment,
        size=summary.describe_rows(table),
        overview=summary.describe_target(table),
        positive=summary.describe_positive(table) if table.target.labels else "",
        focus=None if focus is None else table.target.phrase(focus),
        verdict=_verdict(experiment, metrics),
        spread=summary.describe_spread(experiment),
        comparison=_comparison(results, metrics),
        glossary=[METRICS[name] for name in metrics[0]],
        confusions=[(r.title, grid) for r in results if (grid := confusion_grid(r))],
        columns=column_statistics(table),
        texts=_text_sections(encoder) if encoder else [],
        sections=sections,
        **_held_out_charts(results, focus),
    )


def _verdict(experiment: Experiment, metrics: list[dict[str, Measured]]) -> str:
    target = experiment.table.target
    main = experiment.results[0].table.main_metric
    scores = np.nan_to_num([metric[main].mean for metric in metrics], nan=-np.inf)
    best = int(scores.argmax())
    own, title = metrics[best], experiment.results[best].title
    if target.labels:
        counts = experiment.results[best].pooled()[0].class_sizes
        commonest, share = target.labels[counts.argmax()], counts.max() / counts.sum()
        verdict = (
            f"{title} was right for {own['accuracy'].mean:.1%} of the test rows. "
            f"Always answering {commonest!r} would be right for {share:.1%}."
        )
        if main == "auc":
            auc, lift = (
                summary.format_metric(Measured(own[n].mean, np.nan)) for n in (main, "lift")
            )
            verdict += f" The outcome is rare, so go by its AUC, {auc}, and its lift, {lift}."
    else:
        error = summary.format_metric(Measured(own["mae"].mean, np.nan))
        verdict = (
            f"{title} was out by {error} on average on the test rows, with R² {scores[best]:.2f}."
        )
    if len(metrics) == 1:
        return verdict
    close = (scores >= scores[best] - own[main].spread).sum() - 1
    rivals = f", but {close} came within its spread, so the order may be chance" * bool(close)
    return f"{verdict} It scored best of {len(metrics)} methods{rivals}."


def _comparison(results: list[MethodScores], metrics: list[dict[str, Measured]]) -> HtmlTable:
    lines = [[Cell(result.title)] for result in results]
    for name in metrics[0]:
        means = np.array([metric[name].mean for metric in metrics])
        ranked = np.nan_to_num(-means if name in _LOWER_IS_BETTER else means, nan=-np.inf)
        for line, metric, score in zip(lines, metrics, ranked, strict=True):
            is_best = score == ranked.max() > ranked.min()
            line.append(Cell(summary.format_metric(metric[name]), "best" * bool(is_best)))
    return HtmlTable(["Method", *(METRICS[name][0] for name in metrics[0])], lines)


def _held_out_charts(results: list[MethodScores], focus: int | None) -> dict[str, Any]:
    rocs, gains, scatters = [], [], []
    for result in results:
        tested, predictions = result.pooled()
        target = tested.target
        if focus is None:
            chart = charts.agreement(target.values, predictions.values, target.name)
            scatters.append((result.title, chart))
        elif predictions.probabilities is not None and (gained := result.gains(focus)):
            truth, weights = target.values == focus, tested.weights
            false, true, _ = roc_curve(
                truth, predictions.probabilities[:, focus], sample_weight=weights
            )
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


def _text_sections(encoder: DirtyCategoryEncoder) -> list[tuple[str, HtmlTable, str]]:
    sections, groups = [], encoder.groups_
    for name in encoder.feature_names_in_:
        own = groups[groups["column"] == name]
        largest = own.groupby("group", sort=False).agg({"spelling": "first", "rows": "sum"})
        leaders = largest.nlargest(MOST_GROUPS + 1, "rows").spelling.tolist()
        grid = spelling_grid(own, encoder.neighbours(leaders, 100, name))
        sections.append((name, grid, charts.chart(encoder.heat_map)(column=name)))
    return sections
