"""The report: one HTML page that needs no other file, no network and no script."""

import numpy as np

import treec
from treec.fit.evaluation.experiment import Experiment, StageProgress
from treec.fit.evaluation.held_out import Measured, MethodScores
from treec.fit.preprocessing.free_text.encoder import DirtyCategoryEncoder
from treec.fit.report import charts, summary, tables
from treec.fit.report.sections import method_section
from treec.fit.report.settings import settings
from treec.fit.report.tables import Cell, HtmlTable
from treec.fit.report.trees import tree_section
from treec.fit.training.metrics import METRICS, Curves
from treec.templating import render

_LOWER_IS_BETTER = ("rmse", "mae")


def page(experiment: Experiment, progress: StageProgress, cpu: str | None) -> str:
    table, results = experiment.table, experiment.results
    sections = []
    for number, result in enumerate(results):
        progress("Writing the report", number / len(results))
        sections.append(method_section(experiment, result, cpu))
    best_first = sorted(results, key=_main_score, reverse=True)
    with_trees = [result for result in best_first if result.method in experiment.models]
    trees = [tree_section(experiment, r, f"node-{n}") for n, r in enumerate(with_trees, 1)]
    titles = summary.column_titles(experiment)
    focus = table.target.focus
    curves = {} if focus is None else _class_curves(results, focus)
    encoder = next((f.text_encoder for f in experiment.fitted.values() if f.text_encoder), None)
    return render(
        "report/page.html.j2",
        version=treec.__version__,
        target=titles.get(table.target.name, table.target.name),
        trees=trees,
        settings=settings(experiment),
        experiment=experiment,
        size=summary.describe_rows(table),
        overview=summary.describe_target(table),
        positive=summary.describe_positive(table) if table.target.labels else "",
        focus=None if focus is None else table.target.phrase(focus),
        verdict=_verdict(results, "the test rows" if experiment.fitted else "this table's rows"),
        spread=summary.describe_spread(experiment),
        comparison=_comparison(results),
        glossary=[METRICS[name] for name in results[0].metrics],
        confusions=[(r.title, found) for r in results if (found := tables.confusion_table(r))],
        columns=tables.column_statistics(table, titles),
        texts=_text_sections(encoder) if encoder else [],
        sections=sections,
        roc=charts.roc(curves) if curves else "",
        gains=charts.gains(curves) if curves else "",
        scatters=[_scatter(result) for result in results if focus is None],
    )


def _main_score(result: MethodScores) -> float:
    return float(np.nan_to_num(result.metrics[result.table.main_metric].mean, nan=-np.inf))


def _verdict(results: list[MethodScores], rows: str) -> str:
    """The page's first paragraph: how the best method did."""
    main = results[0].table.main_metric
    scores = np.array([_main_score(result) for result in results])
    best = results[scores.argmax()]
    means = {name: summary.format_metric(Measured(m.mean)) for name, m in best.metrics.items()}
    if labels := best.table.target.labels:
        counts = best.pooled[0].class_sizes
        verdict = (
            f"{best.title} was right for {best.metrics['accuracy'].mean:.1%} of {rows}. "
            f"Always answering {labels[counts.argmax()]!r} would be right for "
            f"{counts.max() / counts.sum():.1%}."
        )
        if main == "auc":
            auc, lift = means["auc"], means["lift"]
            verdict += f" The outcome is rare, so go by its AUC, {auc}, and its lift, {lift}."
    else:
        verdict = f"{best.title} was out by {means['mae']} on average on {rows}, "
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


def _class_curves(results: list[MethodScores], focus: int) -> dict[str, Curves]:
    return {result.title: curves for result in results if (curves := result.class_curves(focus))}


def _scatter(result: MethodScores) -> tuple[str, str]:
    tested, predictions = result.pooled
    target = tested.target
    return result.title, charts.agreement(target.values, predictions.values, target.name)


def _text_sections(encoder: DirtyCategoryEncoder) -> list[tuple[str, HtmlTable, str]]:
    heat_map = charts.chart(encoder.heat_map)
    names = encoder.feature_names_in_
    return [(name, tables.spelling_table(encoder, name), heat_map(column=name)) for name in names]
