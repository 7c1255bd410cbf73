"""The whole syntax file, and the variables that it adds to the open data."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from treec.data.spss_names import LONGEST_TITLE, LONGEST_VALUE_LABEL, cut
from treec.errors import option, warn
from treec.export.language import check_columns
from treec.export.spss.language import Spss
from treec.export.spss.scoring import scoring
from treec.export.spss.syntax import literal, recode
from treec.inputs.answers import probability_names
from treec.ir import Label, Model
from treec.templating import render
from treec.wording import first_few, printable

_COMMENT_BYTES = 200


class Variable(NamedTuple):
    """A variable that the syntax makes."""

    name: str
    label: str
    commands: list[str]
    format: str = ""  # of a numeric one, unless it keeps SPSS's default
    value_labels: tuple[tuple[Label, str], ...] = ()


def program(
    model: Model, tree: int | None, columns: Mapping[str, str], advance: Callable[[], object]
) -> str:
    """The syntax. `treec.explain.spss` describes the arguments."""
    check_columns(model, columns)
    language = Spss(model, tree, columns)
    read = [language.slots[slot].name for slot in language.read_slots]
    guessed = [x for x in read if x not in columns and language.variables[x] != x]
    if guessed:
        pairs = first_few((f"{x!r} from {language.variables[x]}" for x in guessed), 4)
        warn(
            f"some inputs' names are not valid in SPSS, so the syntax reads {pairs}; "
            f"{option('columns', flag='column')} names other variables"
        )
    return render(
        "export/spss/scoring.sps.j2",
        heading=cut(language.heading, _COMMENT_BYTES).removesuffix("."),
        reading=[command for slot in language.read_slots for command in language.read(slot)],
        scoring=list(scoring(language, advance)),
        variables=list(_results(language)),
        literal=literal,
        variable_label=lambda text: literal(cut(printable(text), LONGEST_TITLE)),
        value_label=lambda text: literal(cut(printable(text), LONGEST_VALUE_LABEL)),
    )


def _results(language: Spss) -> Iterator[Variable]:
    model, output, fresh = language.model, language.output, language.namer.fresh
    target = output.title or output.name
    if len(model.trees) == 1:
        name, ids = fresh("treec_node"), model.trees[0].ids
        command = f"COMPUTE {name} = #node."
        if ids is not None:
            command = recode("#node", dict(enumerate(ids.tolist())), name)
        yield Variable(name, "Node", [command], "F8.0")
    yield _prediction(language, f"Predicted: {target}" if target else "Prediction")
    if model.has_probabilities:
        titles = dict(output.value_titles)
        for k, (stem, label) in enumerate(
            zip(probability_names(model), output.labels, strict=True)
        ):
            name = fresh(f"treec_{stem}")
            title = f"Probability: {printable(titles.get(label, label))}"
            yield Variable(name, title, [f"COMPUTE {name} = #score{k}."], "F6.4")


def _prediction(language: Spss, label: str) -> Variable:
    """It holds what the target's own variable holds: codes with their labels, numbers or text."""
    output, name = language.output, language.namer.fresh("treec_prediction")
    if not output.labels:
        return Variable(name, label, [f"COMPUTE {name} = #answer."])
    values, titles = output.codes or output.labels, dict(output.value_titles)
    if is_string := any(isinstance(value, str) for value in values):
        values = tuple(map(str, values))
    value_labels = tuple(
        (value, titles.get(own, str(own)))
        for value, own in zip(values, output.labels, strict=True)
        if own in titles or isinstance(own, bool) or (output.codes and value != own)
    )
    if is_string:
        width = max(len(str(value).encode()) for value in values) or 1
        commands = [f"STRING {name} (A{width})."]
        commands += [f"IF (#answer = {k}) {name} = {literal(x)}." for k, x in enumerate(values)]
        return Variable(name, label, commands, "", value_labels)
    numbers = dict(enumerate(map(float, values)))
    format = "F8.0" if all(x.is_integer() for x in numbers.values()) else ""
    return Variable(name, label, [recode("#answer", numbers, name)], format, value_labels)
