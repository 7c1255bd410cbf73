"""The start of the report: a method's tree, what it found, and how its nodes fare on test rows."""

from dataclasses import dataclass, field

from treec.explain.describe.defaults import default_notes
from treec.explain.describe.extent import depth_within
from treec.explain.describe.tree_view import TreeView
from treec.explain.pictures import images
from treec.explain.pictures.drawing import draw_tree
from treec.fit.evaluation.experiment import Experiment
from treec.fit.evaluation.held_out import MethodScores
from treec.fit.report.findings import Finding, findings
from treec.fit.report.node_figures import Figures, table_figures
from treec.fit.report.outline import Outline, Outliner
from treec.fit.training.target import TargetColumn
from treec.ir import Model

_PAGE_WIDTH = 1250  # of a picture that is still legible when it is shrunk to the page
_MOST_DRAWN_LEAVES, _MOST_DRAWN_LEVELS = 24, 6
_MOST_OPEN_LEAVES, _MOST_OUTLINED_LEAVES = 24, 2500


@dataclass
class TreeSection:
    """An ensemble has only a picture, of its first tree."""

    title: str
    picture: str  # an <svg> element
    is_ensemble: bool
    findings: list[Finding] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)  # what those in the findings mean
    share_of: str = ""  # the class whose share the outlines give
    outline: Outline | None = None
    # Where the tree was fitted on every row: one that was grown without some, and tested on them.
    trial: Outline | None = None


def tree_section(experiment: Experiment, result: MethodScores, anchor: str) -> TreeSection:
    model = experiment.models[result.method]
    section = TreeSection(result.title, _picture(model), len(model.trees) > 1)
    if section.is_ensemble:
        return section
    view, focus = TreeView(model), _focus(model, experiment.table.target)
    section.share_of = "" if focus is None else view.labels[focus]
    heading, tested_on = ("Test", "in the test table")
    if not experiment.fitted:  # a saved model may have been fitted on these rows
        heading, tested_on = ("This table", "in this table")
    tested = None
    if experiment.test or not experiment.fitted:
        tested = table_figures(model, result.table)
    else:
        trial, held_out = experiment.first_trial(result.method)
        figures, own_focus = table_figures(trial, held_out), _focus(trial, held_out.target)
        section.trial = _outliner(trial, own_focus, figures).outline(f"{anchor}-trial", heading)
    section.findings = findings(view, focus, tested, tested_on)
    section.marks = default_notes(view.nodes)
    section.outline = _outliner(model, focus, tested).outline(anchor, heading)
    return section


def _focus(model: Model, target: TargetColumn) -> int | None:
    """The positive class, by the model's own numbering."""
    labels = model.outputs[0].labels
    if target.positive is None or target.labels[target.positive] not in labels:
        return None
    return labels.index(target.labels[target.positive])


def _outliner(model: Model, focus: int | None, tested: list[Figures] | None) -> Outliner:
    [tree] = model.trees
    view = TreeView(model, max_depth=depth_within(tree, _MOST_OUTLINED_LEAVES))
    return Outliner(view, focus, tested, depth_within(tree, _MOST_OPEN_LEAVES))


def _picture(model: Model) -> str:
    """As many levels as fit the page: top down if that shows as many, or else left to right."""
    deepest = min(depth_within(model.trees[0], _MOST_DRAWN_LEAVES), _MOST_DRAWN_LEVELS)
    for depth in range(deepest, 0, -1):
        for left_to_right in (False, True):
            canvas = draw_tree(model, max_depth=depth, left_to_right=left_to_right)
            if canvas.width <= _PAGE_WIDTH:
                return images.svg(canvas)
    return images.svg(canvas)
