"""The whole PMML file."""

from collections.abc import Callable

from treec import __version__
from treec.errors import warn
from treec.explain.describe.single_tree import method_name
from treec.export.pmml.fields import escaped, input_field, target_field
from treec.export.pmml.language import Pmml
from treec.export.pmml.trees import tree_model
from treec.inputs.answers import probability_names
from treec.ir import Model
from treec.templating import render
from treec.wording import printable


def document(model: Model, tree: int | None, advance: Callable[[], object]) -> str:
    """The file's text. `treec.explain.pmml` describes the arguments."""
    language = Pmml(model, tree)
    model, output = language.model, language.output
    _check_votes(language)
    inputs = [
        input_field(column, language.gaps.get(slot, ()))
        for slot, column in zip(model.first_slots, model.inputs, strict=True)
        if not column.encoder
    ]
    target = target_field(output, language.fresh(output.name or "prediction"))
    probabilities = []
    if model.has_probabilities:
        names = [language.fresh(name) for name in probability_names(model)]
        probabilities = list(zip(names, output.labels, strict=True))
    trees = []
    for own in model.trees:
        trees.append(tree_model(language, own))
        advance()
    is_forest = len(trees) > 1 or language.votes
    if model.blends:
        warn(
            "this model blends branches where a value is missing or unseen, which PMML calls "
            "weightedConfidence; JPMML cannot score such rows, so fit CHAID or CART for it"
        )
    return render(
        f"export/pmml/{'forest' if is_forest else 'tree'}.pmml.j2",
        xml=escaped,
        heading=language.heading,
        version=__version__,
        algorithm=printable(method_name(model)),
        function="classification" if output.labels else "regression",
        inputs=inputs,
        derived=language.derived,
        target=target,
        node=None if is_forest else language.fresh("node"),
        probabilities=probabilities,
        method="weightedMajorityVote" if language.votes else "average",
        trees=list(zip(trees, model.combine.weights or [1] * len(trees), strict=True)),
    )


def _check_votes(language: Pmml) -> None:
    """JPMML gives a tie to the class that got a vote first, as `Combine.tie_break` does."""
    combine = language.model.combine
    if not language.votes or combine.tie_break:
        return
    count, distinct = len(combine.weights), len(set(combine.weights))
    is_odd_choice = len(language.output.labels) == 2 and distinct == 1 and count % 2 == 1
    if distinct < count and not is_odd_choice:
        raise language.refusal("a vote whose ties go to the first class")
