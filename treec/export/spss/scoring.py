"""The commands that take a case down each tree, and combine the trees' answers.

They leave the node's index in `#node`, the class's number or the value in `#answer`, and each
class's probability in `#score0`, `#score1` and so on. All are missing if there is no prediction.
"""

from collections.abc import Callable, Iterator

from treec.export.forest import ending_nodes
from treec.export.spss.language import Spss
from treec.export.spss.syntax import literal, recode, wrapped
from treec.ir import BLEND, DECLINE, STOP, Array, Tree
from treec.lowering.conditions import Condition

Exits = list[dict[int, Condition]]


def scoring(language: Spss, advance: Callable[[], object]) -> Iterator[str]:
    if language.is_plain_tree:
        yield from _plain_tree(language)
        advance()
        return
    model, scores = language.model, range(language.model.score_count)
    if language.votes and model.combine.tie_break:
        raise language.refusal("a vote whose ties go to the earliest tree")
    yield from (f"COMPUTE #score{k} = 0." for k in scores)
    for index, tree in enumerate(model.trees):
        exits = language.exits(tree)
        yield f"\n* Tree {index}."
        yield from _walk(language, tree, exits)
        if tree.uses(BLEND):
            yield from _blended_values(language, tree, exits)
        else:
            ends = ending_nodes(exits)
            yield from (_look_up(tree.values[:, k], ends, f"#value{k}") for k in scores)
        if language.votes:
            yield from _largest("#value", len(scores))
            weight = literal(model.combine.weights[index])
            yield from (f"COMPUTE #value{k} = (#answer = {k}) * {weight}." for k in scores)
        yield from (f"COMPUTE #score{k} = #score{k} + #value{k}." for k in scores)
        advance()
    yield ""
    yield from _conclusion(language)


def _plain_tree(language: Spss) -> Iterator[str]:
    [tree] = language.model.trees
    exits = language.exits(tree)
    ends, (answers, probabilities) = ending_nodes(exits), language.node_results(tree)
    yield from _walk(language, tree, exits)
    yield _look_up(answers, ends, "#answer")
    for k, column in enumerate(() if probabilities is None else probabilities.T):
        yield _look_up(column, ends, f"#score{k}")


def _walk(language: Spss, tree: Tree, exits: Exits) -> Iterator[str]:
    """One command for each branch. A case that stops or blends stays at its node."""
    yield "COMPUTE #node = 0."
    for node in tree.preorder():
        for target, condition in exits[node].items():
            if target not in (STOP, BLEND):
                value = "$SYSMIS" if target == DECLINE else target
                yield wrapped(f"IF (#node = {node} AND {language.say(condition)}) #node = {value}.")


def _blended_values(language: Spss, tree: Tree, exits: Exits) -> Iterator[str]:
    """Visit the nodes in preorder, with the case's weight in the node at each depth."""
    assert tree.blend_weights is not None
    depths, scores = tree.depths().tolist(), range(tree.width)
    yield from (f"COMPUTE #value{k} = 0." for k in scores)
    yield "COMPUTE #weight0 = 1."
    for node in tree.preorder():
        own, weight = exits[node], f"#weight{depths[node]}"
        if node:
            above, entries = f"#weight{depths[node] - 1}", exits[tree.parent[node]]
            yield f"COMPUTE {weight} = 0."
            if node in entries:
                yield wrapped(f"IF ({language.say(entries[node])}) {weight} = {above}.")
            if BLEND in entries:
                part = f"{above} * {literal(float(tree.blend_weights[node]))}"
                yield wrapped(f"IF ({language.say(entries[BLEND])}) {weight} = {part}.")
        if DECLINE in own:
            is_declined = f"{weight} > 0 AND {language.say(own[DECLINE])}"
            for variable in ("#node", *(f"#value{k}" for k in scores)):
                yield wrapped(f"IF ({is_declined}) {variable} = $SYSMIS.")
        if not own or STOP in own:
            start = f"IF ({language.say(own[STOP])})" if own else "COMPUTE"
            for k, value in enumerate(tree.values[node].tolist()):
                if value:
                    yield wrapped(f"{start} #value{k} = #value{k} + {weight} * {literal(value)}.")


def _conclusion(language: Spss) -> Iterator[str]:
    """From the sums to the answer and the probabilities."""
    model, output = language.model, language.output
    scores = [f"#score{k}" for k in range(model.score_count)]
    if model.combine.divisor != 1:
        yield from (f"COMPUTE {x} = {x} / {literal(model.combine.divisor)}." for x in scores)
    if not output.labels:
        yield "COMPUTE #answer = #score0."
        return
    yield from _largest("#score", len(scores))
    if model.names_classes:  # A case that did not blend gets the class that its node names.
        [tree] = model.trees
        assert tree.classes is not None
        exits = language.exits(tree)
        for node in ending_nodes(exits):
            stops = f" AND {language.say(exits[node][STOP])}" if exits[node] else ""
            yield wrapped(f"IF (#node = {node}{stops}) #answer = {tree.classes[node]}.")
    if output.link == "normalize":
        yield wrapped(f"COMPUTE #total = {' + '.join(scores)}.")
        yield from (f"COMPUTE {x} = {x} / #total." for x in scores)


def _largest(stem: str, count: int) -> Iterator[str]:
    """Put the number of the first of the largest in `#answer`."""
    yield wrapped(f"COMPUTE #largest = MAX({', '.join(f'{stem}{k}' for k in range(count))}).")
    yield "COMPUTE #answer = $SYSMIS."
    yield from (f"IF ({stem}{k} = #largest) #answer = {k}." for k in reversed(range(count)))


def _look_up(by_node: Array, nodes: list[int], target: str) -> str:
    return recode("#node", dict(zip(nodes, by_node[nodes].tolist(), strict=True)), target)
