"""How the columns of answers are described to SPSS, and on a workbook's sheet of labels."""

from treec.data.table import Variable
from treec.ir import Label, Output
from treec.wording import printable

LEAF = Variable("nominal", {}, title="Terminal node")
SCORE = Variable("scale", {}, title="Raw score")


def prediction_variable(output: Output, coded: bool) -> Variable:
    """With `coded`, a class is written as the code that its SPSS file had for it."""
    title = f"Predicted: {target}" if (target := output.title or output.name) else "Prediction"
    labels: dict[Label, str] = dict(output.value_titles)
    if coded and output.codes:
        labels = dict(zip(output.codes, map(str, output.labels), strict=True))
    elif coded and output.labels and all(isinstance(label, bool) for label in output.labels):
        labels = {0: labels.get(False, "False"), 1: labels.get(True, "True")}
    return Variable("nominal" if output.labels else "scale", labels, title=title)


def probability_variables(output: Output) -> list[Variable]:
    target, titles = output.title or output.name or "class", dict(output.value_titles)
    classes = [printable(titles.get(label, label)) for label in output.labels]
    return [Variable("scale", {}, title=f"Probability: {target} = {shown}") for shown in classes]
