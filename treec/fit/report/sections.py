"""What the report says of one method: its columns, its SHAP values, its rules and its C."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from treec import explain
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import ToolError, TreecError, TreecWarning, UnsupportedError
from treec.explain.describe.extent import depth_within
from treec.explain.describe.titles import column_title
from treec.fit.evaluation.experiment import Experiment
from treec.fit.evaluation.held_out import MethodScores
from treec.fit.report import budgets, charts, summary
from treec.fit.report.tables import Cell, HtmlTable, leaf_gains
from treec.fit.training.dataset import Dataset
from treec.fit.training.metrics import Curves
from treec.fit.training.pipeline import FittedPipeline
from treec.fit.training.target import TargetColumn
from treec.inputs import encode
from treec.ir import Array, Input, Model
from treec.ir.build import renumber_tree
from treec.ir.steps import Affine
from treec.reference.steps import Features
from treec.runtime.answering import BaseModel
from treec.runtime.chip import build_predictor, function_names
from treec.runtime.model import Model as LoadedModel
from treec.runtime.predictor import Predictor

_MOST_CHIP_NODES = 100_000  # more would fit no chip's flash
_MOST_RULES = 64
_SHAP_ROWS, _SHAP_WORK = (30, 250), 6_000_000  # the work is nodes x rows x scores


@dataclass
class Section:
    """One method's part of the page. Charts are data URIs. Whatever does not apply is empty."""

    title: str
    facts: list[str] = field(default_factory=list)
    kept: str = ""
    curve: str = ""
    importance: str = ""
    shap: str = ""
    rules: str = ""
    gains: HtmlTable | None = None
    c_size: str = ""
    budgets: HtmlTable | None = None
    budget_curve: str = ""


def method_section(experiment: Experiment, result: MethodScores, cpu: str | None) -> Section:
    section, table = Section(result.title), experiment.table
    titles = summary.column_titles(experiment)
    if fitted := experiment.fitted.get(result.method):
        section.facts += summary.describe_steps(fitted)
    if result.kept:
        section.kept = charts.bars(
            result.kept_rates().rename(titles), "share of the splits that kept it"
        )
    if result.subset_scores:
        score = f"{summary.metric_name(table.main_metric)} within the training rows"
        section.curve = charts.selection_curve(result.selection_curve(), score)
    if result.fold_importances and result.importances().fillna(0).any():
        metric = summary.metric_name(result.table.main_metric)
        lost = f"held-out {metric} lost" if experiment.fitted else f"{metric} lost"
        section.importance = charts.bars(result.importances().rename(titles), lost)
    elif result.fold_importances:
        section.facts.append("Shuffling any one column changes none of its metrics.")
    if model := experiment.models.get(result.method):
        focus = table.target.focus
        held_out = result.class_curves(focus) if experiment.fitted and focus is not None else None
        _add_model(section, model, table, held_out)
        section.c_size = _c_size(model, cpu) if cpu else ""
    if fitted and fitted.budget:
        _add_budgets(section, fitted)
    return section


def _add_budgets(section: Section, fitted: FittedPipeline) -> None:
    section.c_size = budgets.describe_cost(fitted)
    if len(curve := fitted.pipeline[-1].curve_) and fitted.budget:
        headings, *rows = budgets.curve_cells(curve)
        lines = [list(map(Cell, row)) for row in rows]
        section.budgets = HtmlTable(headings, lines, budgets.CURVE_CAPTION)
        section.budget_curve = charts.budget_curve(curve, fitted.budget.flash)


def _add_model(section: Section, model: Model, table: Dataset, held_out: Curves | None) -> None:
    rows = encode(model, table.inputs)
    section.facts.append(f"The model has {summary.describe_size(model)}.")
    try:
        section.shap = _shap_chart(model, rows, table.target)
    except UnsupportedError as error:
        section.facts.append(f"{error}.")
    if len(model.trees) == 1:
        section.rules = explain.rules(model, max_depth=depth_within(model.trees[0], _MOST_RULES))
        section.gains = leaf_gains(model, rows, table, held_out)


def _shap_chart(model: Model, rows: Array, target: TargetColumn) -> str:
    """The features are ranked by all rows, where there is a compiler, and a sample is drawn."""
    model, rows, names = _by_feature(model, rows)
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    explainer: BaseModel
    try:
        explainer = Predictor(model, strict=False)
    except ToolError:
        work = sum(tree.values.size for tree in model.trees)
        explainer = LoadedModel(model, strict=False)
        rows = rows[: np.clip(_SHAP_WORK // work, *_SHAP_ROWS)]
    with warnings.catch_warnings(action="ignore", category=TreecWarning):
        values = explainer.explain_rows(rows)[:, :-1]
    if (focus := target.focus) is None:
        effects, x_label = values[..., 0], "change in the raw prediction"
    else:
        is_margin = model.outputs[0].is_binary_margin
        effects = values[..., 0] * (2 * focus - 1) if is_margin else values[..., focus]
        x_label = f"push towards {target.phrase(focus)}"
    colours = rows.astype(np.float64)
    for index, column in enumerate(model.inputs):
        if len(column.categories) == 2:
            names[index] = f"{names[index]} = {column.categories[1]}"
        elif column.kind == "nominal" and len(np.unique(colours[:, index])) > 2:
            colours[:, index] = np.nan
    used = np.nan_to_num(effects).any(0) | (not np.nan_to_num(effects).any())
    return charts.swarm(np.array(names)[used], effects[:, used], colours[:, used], x_label)


def _by_feature(model: Model, rows: Array) -> tuple[Model, Array, list[str]]:
    """The model with a column for each group of free text or for each projected dimension."""
    read = model.tree_features()
    if len(read) and any(isinstance(step, Affine) for step in model.steps):
        features = Features(model, rows)
        numbers = np.searchsorted(read, np.arange(len(model.origins())))
        trees = tuple(renumber_tree(tree, numbers) for tree in model.trees)
        names = [f"combination {number + 1}" for number in range(len(read))]
        model = replace(model, inputs=tuple(map(Input, names)), steps=(), trees=trees)
        return model, np.column_stack([features[feature] for feature in read]), names
    inputs = [Input(name) if column.encoder else column for name, column in model.slots]
    return replace(model, inputs=tuple(inputs)), rows, list(map(column_title, inputs))


def _c_size(model: Model, cpu: str) -> str:
    if model.node_count > _MOST_CHIP_NODES:
        return f"With {model.node_count:,} nodes it suits a server; treec emit writes its C."
    try:
        sources = generate(model, CodeOptions(cpu=cpu, optimize="size"))
    except TreecError as error:
        return f"It has no C for a microcontroller: {error}."
    size = sum(len(text.encode()) for text in sources.files.values())
    source = f"Its C for the {cpu} microcontroller is {size / 1000:,.0f} kB of source"
    try:
        flash = build_predictor(sources, function=function_names(sources)[0]).image.flash
    except TreecError as error:
        return f"{source}. Its flash was not measured: {error}."
    text = ", besides reading text" if any(column.encoder for column in model.inputs) else ""
    return f"{source}, and predicting takes {flash:,} bytes of flash{text}."
