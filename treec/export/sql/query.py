"""A model as one SQL query, which adds the prediction to each row of a table.

The model is a subquery that reads the row's cells once, and then works in columns of its own, so
that no name of the user's can clash with one of treec's:

    SELECT t.*, (WITH inputs AS (SELECT ... t."age" ...), stage_1 AS (...) SELECT ...) FROM data t

A subquery gives one value, and SQLite has no LATERAL. So where an ensemble gives several, the same
stages run over the numbered rows, and are joined to them.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import numpy as np

from treec.errors import UnsupportedError, option
from treec.explain.describe.single_tree import node_answers
from treec.export.sql.language import Sql
from treec.export.sql.sample import read_sample
from treec.export.sql.scores import Stages
from treec.export.sql.syntax import (
    ColumnNamer,
    case,
    chain,
    double,
    exp,
    identifier,
    largest,
    literal,
)
from treec.export.sql.table import check_names, clashing_names, column_names, read_columns
from treec.export.sql.trees import nested_case
from treec.inputs.answers import leaf_names, prediction_names, probability_names
from treec.ir import Model, Output
from treec.templating import render
from treec.wording import printable

_MOST_LEAF_COLUMNS = 100  # what is left of PostgreSQL's columns in a full stage


def query(
    model: Model,
    tree: int | None,
    table: str,
    probabilities: bool,
    leaf: bool,
    columns: Mapping[str, str],
    X: object,
    advance: Callable[[], object],
) -> str:
    """The query. `treec.explain.sql` describes the arguments."""
    check_names(model, table, columns)
    sample = None if X is None else read_sample(model, X, columns)
    language = Sql(sample.model, tree, sample.dtype) if sample else Sql(model, tree, np.float64)
    model = language.model
    results = prediction_names(model)
    if probabilities:
        model.require_probabilities()
        results += probability_names(model)
    names = column_names(model, columns, sample)
    read = [language.slots[slot].name for slot in language.read_slots]
    stages = Stages(language, advance)
    leaves = _leaves(stages) if leaf else []
    if language.is_plain_tree:
        values = _from_nodes(stages, probabilities)
    else:
        values = (_from_steps if model.output_steps else _from_scores)(stages, probabilities)
    if leaf:
        results, values = results + leaf_names(model), values + leaves
    fresh = ColumnNamer([*names.values(), *(sample.names if sample else ())]).fresh
    is_joined = len(values) > 1 and not language.is_plain_tree
    inputs = [language.names[slot] for slot in language.read_slots]
    digest = zlib.crc32(repr((table, names, values)).encode())
    renamed = [(printable(x), printable(identifier(names[x]))) for x in read if names[x] != x]
    return render(
        "export/sql/joined.sql.j2" if is_joined else "export/sql/subqueries.sql.j2",
        heading=language.heading,
        renamed=renamed,
        table=".".join(map(identifier, table.split("."))),
        inputs=list(zip(inputs, read_columns(language, names, sample), strict=True)),
        clashes=clashing_names(names.values()),
        stages=stages.stages,
        results=[(identifier(fresh(x)), value) for x, value in zip(results, values, strict=True)],
        prefix=f"treec_{digest:08x}_" if is_joined else "",
        row_number=fresh(f"treec_row_{digest:08x}") if is_joined else "",
    )


def _labels(output: Output) -> list[str]:
    """The classes as literals of one type, as a column has only one."""
    if any(isinstance(label, str) for label in output.labels):
        return [literal(str(label)) for label in output.labels]
    return [double(literal(x)) if isinstance(x, float) else literal(x) for x in output.labels]


def _leaves(stages: Stages) -> list[str]:
    """For each tree, the id of the node at which a row ends, or first blends."""
    language, found = stages.language, []
    if len(stages.model.trees) > _MOST_LEAF_COLUMNS:
        raise UnsupportedError(
            f"SQL can return the leaves of at most {_MOST_LEAF_COLUMNS} trees; "
            f"choose one with {option('tree')}, or use treec predict"
        )
    for tree in stages.model.trees:
        ids = list(map(str, tree.node_ids.tolist()))
        found.append(nested_case(language.tree_branches(tree), ids, "  ", blend_stops=True))
    return found if language.is_plain_tree else stages.hold("leaf", found, stages.features)


def _from_nodes(stages: Stages, probabilities: bool) -> list[str]:
    """A single tree's predictions and then, if wanted, its probabilities."""
    model = stages.model
    branches, answers = stages.language.tree_branches(model.trees[0]), node_answers(model)
    assert answers.predictions is not None

    def numbers(column: list[float]) -> str:
        return double(nested_case(branches, list(map(literal, column)), "  "))

    results = []
    for output, found in zip(model.outputs, answers.predictions.T.tolist(), strict=True):
        if output.labels:
            labels = [*_labels(output), "NULL"]
            results.append(nested_case(branches, [labels[x] for x in found], "  "))
        else:
            results.append(numbers(found))
    if probabilities and answers.probabilities is not None:
        results += map(numbers, answers.probabilities.T.tolist())
    return results


def _from_scores(stages: Stages, probabilities: bool) -> list[str]:
    """Any model's predictions and then, if wanted, its probabilities, from its raw scores."""
    model = stages.model
    named = []
    if model.names_classes:
        named = stages.hold("class", [_named_class(stages)], stages.features)
    raw = stages.scores()
    stages.held += raw
    scores = iter(raw)
    predictions, by_class = [], []
    for output in model.outputs:
        own = list(islice(scores, output.width))
        if not output.labels:
            predictions += _link(stages, output, own)
            continue
        predictions.append(_decide(output, own))
        if probabilities:
            linked = _link(stages, output, own[: len(output.labels)])
            by_class += [f"1 - {linked[0]}", linked[0]] if output.is_binary_margin else linked
    if named:
        predictions = [f"COALESCE({named[0]}, {predictions[0]})"]
    return predictions + by_class


def _from_steps(stages: Stages, probabilities: bool) -> list[str]:
    """The same, for a model with output steps."""
    model, after = stages.model, stages.model.output_steps
    assert after
    by_class = after.probabilities if probabilities else ()
    score, *found = stages.values([0, *after.predictions, *by_class])
    if not after.predictions:
        return [_decide(model.outputs[0], [score]), *found]
    for index, output in enumerate(model.outputs):
        if output.labels:
            numbered = ((str(number), label) for number, label in enumerate(_labels(output)))
            found[index] = case(numbered, of=found[index])
    return [case([(f"{score} IS NULL", "NULL")], x) for x in found] if model.can_decline else found


def _named_class(stages: Stages) -> str:
    """The class that the tree names for a row's node, which may not be the most probable."""
    [tree], [output] = stages.model.trees, stages.model.outputs
    assert tree.classes is not None
    labels = _labels(output)
    by_node = [labels[code] for code in tree.classes]
    return nested_case(stages.language.tree_branches(tree), by_node, "  ")


def _decide(output: Output, scores: Sequence[str]) -> str:
    labels = _labels(output)
    if not output.is_binary_margin:
        return largest(scores, [*labels, "NULL"] if output.abstains else labels)
    score, cutoff = scores[0], literal(float(output.cutoff))
    return case([(f"{score} > {cutoff}", labels[1]), (f"{score} <= {cutoff}", labels[0])])


def _link(stages: Stages, output: Output, scores: Sequence[str]) -> list[str]:
    """An output's values or probabilities: its link function applied to its raw scores."""
    scaled = stages.calculate(scores, "/", [output.divisor] * len(scores))
    scaled = stages.calculate(scaled, "*", [output.scale] * len(scores))
    stages.held += scaled
    if output.link == "softmax":
        [top] = stages.add("largest", [largest(scaled, scaled)])
        scaled = stages.hold("power", [exp(f"{z} - {top}") for z in scaled])
    if output.link in ("softmax", "normalize"):
        [total] = stages.hold("total", [f"NULLIF({chain(scaled, ' + ')}, 0)"])
        return [f"{z} / {total}" for z in scaled]
    return [_link_one(output.link, z) for z in scaled]


def _link_one(link: str, z: str) -> str:
    match link:
        case "sigmoid":
            return f"1 / (1 + {exp(f'-{z}')})"
        case "exp":
            return exp(z)
        case "softplus":
            return f"LN(1 + {exp(z)})"
        case "signed_square":
            return f"{z} * ABS({z})"
        case "step":
            return double(case([(f"{z} > 0", "1"), (f"{z} <= 0", "0")]))
    return z
