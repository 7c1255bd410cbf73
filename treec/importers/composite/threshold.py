"""A binary classifier with a threshold of the user's choice."""

from msgspec.structs import replace

from treec.errors import OptionError, option
from treec.importers.composite.members import Composite
from treec.ir import Model


def with_threshold(model: Model, threshold: float) -> Model:
    """The model that predicts the second class where its probability is at least the threshold."""
    given = option("threshold", threshold)
    if not 0 <= threshold <= 1:
        raise OptionError(f"{given} is not a probability; give a number from 0 to 1")
    if any(len(output.labels) != 2 for output in model.outputs):
        raise OptionError(f"{given} is for a classifier of two classes; leave it out")
    if not model.has_probabilities:
        raise OptionError(
            f"this model gives no probabilities to compare with {given}; leave it out"
        )
    composite = Composite()
    responses = [own.at_threshold(threshold) for own in composite.add(model, model.trees, "")]
    before = [model.output_steps.description] if model.output_steps else []
    assembly = composite.finish(
        responses, ", then ".join([*before, f"a threshold of {threshold:g}"])
    )
    outputs = tuple(
        replace(
            made, name=own.name, codes=own.codes, title=own.title, value_titles=own.value_titles
        )
        for made, own in zip(assembly.outputs, model.outputs, strict=True)
    )
    return assembly._replace(outputs=outputs).complete(replace(model, trees=assembly.trees))
