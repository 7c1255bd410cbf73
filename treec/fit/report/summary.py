"""An experiment as plain text, and as a dict for JSON."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from treec import explain
from treec.explain.describe.titles import column_title
from treec.fit.evaluation.experiment import Experiment
from treec.fit.evaluation.held_out import Measured, MethodScores
from treec.fit.report.budgets import budgets_as_dict, describe_budgets
from treec.fit.training.dataset import Dataset
from treec.fit.training.methods import METHOD_TABLE
from treec.fit.training.metrics import METRICS
from treec.fit.training.pipeline import FittedPipeline
from treec.ir import Input, Model, Output
from treec.wording import count, first_few, plural, printable

MOST_NODES_SHOWN = 40
_HEADLINE = ("accuracy", "sensitivity", "specificity", "auc", "lift")


def _describe_table(table: Dataset) -> list[str]:
    target, kinds = table.target, table.kinds
    lines = [f"{describe_rows(table)}. {describe_target(table)}"]
    if target.labels:
        lines.append(describe_positive(table))
    if window := table.window:
        channels = [printable(c.name) + c.scaling for c in window.channels]
        return [*lines, _wrapped(f"  {len(kinds)} features of ", channels)]
    for kind in ("number", "ordinal", "nominal", "text"):
        if names := [printable(name) for name in kinds if kinds[name] == kind]:
            lines.append(_wrapped(f"  {kind:8}", names))
    return lines


def column_titles(experiment: Experiment) -> dict[str, str]:
    """What people call each column that has a title, by its name."""
    models = experiment.models.values()
    columns: list[Input | Output] = [column for model in models for column in model.inputs]
    columns += [output for model in models for output in model.outputs]
    return {column.name: column_title(column) for column in columns if column.title}


def row_count(table: Dataset) -> int:
    """How many rows of the user's table are in use."""
    return len(np.unique(table.weighting.source_rows)) if table.weighting else len(table.inputs)


def describe_rows(table: Dataset) -> str:
    rows, weighting = plural(row_count(table), "row"), table.weighting
    if window := table.window:
        rows = f"{plural(row_count(table), 'window')} of {window.length:,} samples"
        rows += f", {window.step:,} apart"
    if weighting is None:
        return rows
    if weighting.type == "sampling":
        return f"{rows}, with sampling weights scaled to average 1"
    cases = len(table.inputs) if table.weights is None else table.weights.sum()
    return f"{rows}, with frequency weights that add up to {count(cases)}"


def describe_target(table: Dataset) -> str:
    target = table.target
    if not target.labels:
        low, high = target.values.min(), target.values.max()
        return f"The target {target.name!r} is a quantity, from {low:g} to {high:g}."
    sizes = zip(target.labels, table.class_sizes, strict=True)
    classes = first_few(f"{label!r} ({count(size)})" for label, size in sizes)
    return f"The target {target.name!r} has {len(target.labels)} classes: {classes}."


def describe_positive(table: Dataset) -> str:
    target = table.target
    if target.positive is None:
        return "Each class is taken as the positive class in turn, and the metrics are means."
    return f"The positive class is {target.labels[target.positive]!r}."


def describe_steps(fitted: FittedPipeline) -> list[str]:
    """What each step before the method made of the table."""
    lines, steps = [], fitted.pipeline.named_steps
    if cleaner := steps.get("clean"):
        kept = set(cleaner.get_feature_names_out())
        if dropped := [name for name in cleaner.feature_names_in_ if name not in kept]:
            lines.append(f"Dropped as mostly missing: {first_few(map(repr, dropped))}.")
    if text := fitted.text_encoder:
        for name, encoder, rows in zip(
            text.feature_names_in_, text.encoders_, text.spellings_, strict=True
        ):
            lines.append(f"{name!r}: {len(rows):,} spellings in {len(encoder.names):,} groups.")
    if selector := fitted.selector:
        names = selector.get_feature_names_out()
        chosen = first_few(map(repr, names))
        lines.append(f"Kept {len(names)} of {selector.n_features_in_} columns: {chosen}.")
    if projection := steps.get("project"):
        dimensions = plural(len(projection.get_feature_names_out()), "dimension")
        lines.append(f"Projected onto {dimensions}.")
    if fitted.searched:
        lines.append(f"The search chose {_settings(fitted.searched)}.")
    return lines


def model_size(model: Model) -> dict[str, int]:
    return {
        "trees": len(model.trees),
        "leaves": sum(int(tree.is_leaf.sum()) for tree in model.trees),
        "depth": max((int(tree.depths().max()) for tree in model.trees), default=0),
    }


def describe_size(model: Model) -> str:
    trees, leaves, depth = model_size(model).values()
    return f"{plural(trees, 'tree')}, {plural(leaves, 'leaf', 'leaves')}, depth {depth}"


def describe_fit(experiment: Experiment) -> str:
    [method] = experiment.methods
    model, fitted = experiment.models[method], experiment.fitted[method]
    lines = [*_describe_table(experiment.table), "", *describe_steps(fitted)]
    if len(model.trees) == 1 and model.node_count <= MOST_NODES_SHOWN:
        lines += [explain.text(model).rstrip("\n"), ""]
    title = model.provenance.method if fitted.budget else METHOD_TABLE[method].title
    lines.append(f"{title}: {describe_size(model)}.")
    if model.window:
        read = first_few(printable(column.name) for column in model.inputs)
        lines.append(
            textwrap.fill(f"It reads {plural(len(model.inputs), 'feature')}: {read}.", 100)
        )
    for result in experiment.results:
        metrics = result.metrics
        names = [name for name in _HEADLINE if name in metrics] if model.is_classifier else metrics
        shown = ", ".join(f"{metric_name(name)} {format_metric(metrics[name])}" for name in names)
        lines.append(f"Held-out {shown} ({experiment.scheme}).")
    if fitted.budget:
        lines += describe_budgets(fitted)
    return "\n".join(lines)


def describe_results(experiment: Experiment) -> str:
    metrics = [result.metrics for result in experiment.results]
    rows = [["", *(printable(result.method) for result in experiment.results)]]
    rows += [[METRICS[name][0], *(format_metric(m[name]) for m in metrics)] for name in metrics[0]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [*_describe_table(experiment.table), ""]
    lines += [f"Scored by {experiment.scheme}; {describe_spread(experiment)}.", ""]
    lines += ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for result in experiment.results:
        if choices := describe_choices(result):
            lines += ["", *(f"{result.method}: {line}" for line in choices)]
    for method, fitted in experiment.fitted.items():
        if fitted.budget:
            lines += ["", f"{method}, fitted on every row:", *describe_budgets(fitted)]
    return "\n".join(lines)


def describe_spread(experiment: Experiment) -> str:
    result = experiment.results[0]
    units = "groups of rows" if result.table.groups else "rows"
    over = "the test sets" if len(result.rows) > 1 else f"resamples of the test {units}"
    return f"± is the standard deviation over {over}"


def describe_choices(result: MethodScores) -> list[str]:
    """What the selections and searches inside the training folds chose."""
    lines = []
    if result.kept:
        rates = result.kept_rates()
        listed = first_few(f"{printable(name)} {rate:.0%}" for name, rate in rates.items() if rate)
        lines.append(f"kept {rates.sum():.1f} columns on average: {listed}")
    if result.subset_scores:
        scores = result.selection_curve()
        listed = ", ".join(f"{size}: {score:.3f}" for size, score in scores.items())
        lines.append(f"score within the training rows, by number of columns: {listed}")
    if result.searched:
        choice, times = Counter(map(_settings, result.searched)).most_common(1)[0]
        lines.append(f"the search chose {choice} in {times} of {len(result.searched)} splits")
    return lines


def metric_name(name: str) -> str:
    """A metric's name in running text."""
    heading = METRICS[name][0]
    return heading if heading.isupper() else heading.lower()


def format_metric(metric: Measured) -> str:
    """The mean and its spread, to about four significant digits."""
    if math.isnan(metric.mean):
        return "undefined"
    largest = np.nanmax(np.abs(metric))
    size = math.floor(math.log10(largest)) if 0 < largest < math.inf else 0
    decimals = max(0, 3 - size) if size >= 0 else max(3, 1 - size)
    spread = "" if math.isnan(metric.spread) else f" ± {metric.spread:.{decimals}f}"
    return f"{metric.mean:.{decimals}f}{spread}"


def as_dict(experiment: Experiment) -> dict[str, Any]:
    target = experiment.table.target
    methods = {result.method: _result_dict(result) for result in experiment.results}
    for method, model in experiment.models.items():
        methods.setdefault(method, {}).update(model_size(model))
        if (fitted := experiment.fitted.get(method)) and fitted.budget:
            methods[method] |= budgets_as_dict(fitted)
    return {
        "rows": row_count(experiment.table),
        "weight_type": experiment.table.weighting and experiment.table.weighting.type,
        "grouped_by": experiment.table.groups and experiment.table.groups.columns,
        "target": target.name,
        "classes": target.labels,
        "positive": None if target.positive is None else target.labels[target.positive],
        "columns": experiment.table.kinds,
        "scored_by": experiment.scheme or None,
        "methods": methods,
        "notes": experiment.notes,
        "warnings": experiment.warnings,
    }


def _result_dict(result: MethodScores) -> dict[str, Any]:
    metrics: dict[str, Any] = {
        name: {"mean": mean, "sd": spread} for name, (mean, spread) in result.metrics.items()
    }
    if result.table.target.labels:
        metrics["confusion"] = result.confusion()[:, :-1]
    if result.kept:
        metrics["kept"] = result.kept_rates().to_dict()
    if result.subset_scores:
        metrics["curve"] = result.selection_curve().to_dict()
    if result.searched:
        metrics["searched"] = result.searched
    return metrics


def _settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _wrapped(heading: str, names: Sequence[str]) -> str:
    indent = " " * len(heading)
    return textwrap.fill(
        ", ".join(names), 100, initial_indent=heading, subsequent_indent=indent,
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
