"""The report: one HTML page that needs no other file, no network and no script."""

import numpy as np
from sklearn.metrics import roc_curve

import treec
from treec.fit.evaluation.experiment import Experiment, StageProgress
from treec.fit.evaluation.held_out import Measured, MethodScores
from treec.fit.preprocessing.free_text.encoder import DirtyCategoryEncoder
from treec.fit.report import charts, summary, tables
from treec.fit.report.sections import method_section
from treec.fit.report.tables import Cell, HtmlTable
from treec.fit.training.metrics import METRICS
from treec.ir import Array
from treec.templating import render

_LOWER_IS_BETTER = ("rmse", "mae")
_CURVE_POINTS = 401  # enough to look smooth
_NEIGHBOURS = 100  # looked up for each group, so that a few lie outside it


def page(experiment: Experiment, progress: StageProgress) -> str:
    table, results = experiment.table, experiment.results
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
        verdict=_verdict(results),
        spread=summary.describe_spread(experiment),
        comparison=_comparison(results),
        glossary=[METRICS[name] for name in results[0].metrics],
        confusions=[(r.title, found) for r in results if (found := tables.confusion_table(r))],
        columns=tables.column_statistics(table),
        texts=_text_sections(encoder) if encoder else [],
        sections=sections,
        **_held_out_charts(results, focus),
    )


def _verdict(results: list[MethodScores]) -> str:
    """The page's first paragraph: how the best method did."""
    main = results[0].table.main_metric
    scores = np.nan_to_num([result.metrics[main].mean for result in results], nan=-np.inf)
    best = results[scores.argmax()]
    means = {name: summary.format_metric(Measured(m.mean)) for name, m in best.metrics.items()}
    if labels := best.table.target.labels:
        counts = best.pooled[0].class_sizes
        verdict = (
            f"{best.title} was right for {best.metrics['accuracy'].mean:.1%} of the test rows. "
            f"Always answering {labels[counts.argmax()]!r} would be right for "
            f"{counts.max() / counts.sum():.1%}."
        )
        if main == "auc":
            auc, lift = means["auc"], means["lift"]
            verdict += f" The outcome is rare, so go by its AUC, {auc}, and its lift, {lift}."
    else:
        verdict = f"{best.title} was out by {means['mae']} on average on the test rows, "
        verdict += f"with R² {scores.max():.2f}."
    if len(results) == 1:
        return verdict
    verdict += f" It scored best of {len(results)} methods"
    if close := (scores >= scores.max() - best.metrics[main].spread).sum() - 1:
        verdict += f", but {close} came within its spread, so the order may be chance"
    return f"{verdict}."


def _comparison(results: list[MethodScores]) -> HtmlTable:
    lines = [[Cell(result.title)] for result in results]
    for name in results[0].metrics:
        means = np.array([result.metrics[name].mean for result in results])
        ranked = np.nan_to_num(-means if name in _LOWER_IS_BETTER else means, nan=-np.inf)
        for line, result, score in zip(lines, results, ranked, strict=True):
            style = "best" if score == ranked.max() > ranked.min() else ""
            line.append(Cell(summary.format_metric(result.metrics[name]), style))
    return HtmlTable(["Method", *(METRICS[name][0] for name in results[0].metrics)], lines)


def _held_out_charts(results: list[MethodScores], focus: int | None) -> dict[str, object]:
    rocs, gains, scatters = [], [], []
    for result in results:
        tested, predictions = result.pooled
        target = tested.target
        if focus is None:
            chart = charts.agreement(target.values, predictions.values, target.name)
            scatters.append((result.title, chart))
        elif predictions.probabilities is not None and (gained := result.gains(focus)):
            truth, scores = target.values == focus, predictions.probabilities[:, focus]
            false, true, _ = roc_curve(truth, scores, sample_weight=tested.weights)
            rocs.append(_thinned(result.title, false, true))
            gains.append(_thinned(result.title, *gained))
    return {
        "roc": rocs
        and charts.curves(rocs, "false alarms (1 - specificity)", "found (sensitivity)"),
        "gains": gains and charts.curves(gains, "share of rows, the likeliest first", "found"),
        "scatters": scatters,
    }


def _thinned(label: str, x: Array, y: Array) -> charts.Curve:
    """A rising curve with fewer points, evenly spaced along it."""
    kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, _CURVE_POINTS)).clip(0, len(x) - 1))
    return charts.Curve(label, x[kept], y[kept])


def _text_sections(encoder: DirtyCategoryEncoder) -> list[tuple[str, HtmlTable, str]]:
    sections, groups = [], encoder.groups_
    for name in encoder.feature_names_in_:
        own = groups[groups["column"] == name]
        largest = own.groupby("group", sort=False).agg({"spelling": "first", "rows": "sum"})
        commonest = largest.nlargest(tables.MOST_GROUPS + 1, "rows").spelling.tolist()
        found = tables.spelling_table(own, encoder.neighbours(commonest, _NEIGHBOURS, name))
        sections.append((name, found, charts.chart(encoder.heat_map)(column=name)))
    return sections
