"""A model as a Prolog program: a rule for each leaf of a single tree, else a clause per branch."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

from treec.explain.derived import Definition, Formula, linear_leaf
from treec.explain.describe.branches import BranchConditions, decision_paths
from treec.explain.describe.node_text import support
from treec.explain.describe.single_tree import node_answers
from treec.explain.describe.tree_view import TreeView
from treec.export.labels import PADDING, label_codes
from treec.export.language import Language
from treec.ir import BLEND, DECLINE, STOP, Input, Label, Model, Output, Tree
from treec.templating import render

_FALLBACKS = {STOP: "stop", DECLINE: "decline", BLEND: "blend"}
_OPERATORS = re.compile(  # words that need brackets to be read as plain atoms
    "as|is|mod|rem|div|rdiv|divmod|tdiv|xor|tnot|table|dynamic|discontiguous|initialization|"
    "meta_predicate|module_transparent|multifile|public|volatile|thread_local|thread_initialization"
)


def program(model: Model, tree: int | None, advance: Callable[[], object]) -> str:
    """The program. `treec.explain.prolog` describes the arguments."""
    language = _Prolog(model, tree)
    return render(
        "export/prolog/rules.pl.j2" if language.is_plain_tree else "export/prolog/trees.pl.j2",
        heading=language.heading,
        inputs=[fact for column in language.model.inputs for fact in _input_facts(column)],
        padding=_quoted(PADDING),
        example=language.example(),
        definitions=[language.define(definition) for definition in language.definitions],
        computes=language.definitions or any(tree.linear for tree in language.model.trees),
        has_probabilities=language.model.has_probabilities,
        **(language.rules() if language.is_plain_tree else language.trees(advance)),
    )


class _Prolog(Language):
    name = "Prolog"
    functions: ClassVar = {
        "ceil": "ceiling",
        "min": "min",
        "max": "max",
        "trunc": "float_integer_part",
    } | {name: name for name in ("abs", "floor", "sqrt", "exp", "log", "log10")}
    tests: ClassVar = {
        "<": "below(Row, {}, {})",
        "<=": "at_most(Row, {}, {})",
        ">": "above(Row, {}, {})",
        ">=": "at_least(Row, {}, {})",
        **dict.fromkeys(("=", "in"), "one_of(Row, {}, [{}])"),
        **dict.fromkeys(("!=", "not in"), "none_of(Row, {}, [{}])"),
        "missing": "missing(Row, {})",
        "present": "value(Row, {}, _)",
    }

    def rules(self) -> dict[str, object]:
        """The variables of the template that has a rule for each leaf."""
        model, answers = self.model, node_answers(self.model)
        assert answers.predictions is not None
        view = TreeView(model)
        nodes = {node.index: node for node in view.nodes}
        paths = decision_paths(BranchConditions(model.trees[0], self.last_codes).exact)
        rules, probabilities = [], {}
        for node, target, conditions in paths:
            if target == DECLINE or (model.is_classifier and answers.predictions[node].min() < 0):
                continue
            found = zip(model.outputs, answers.predictions[node].tolist(), strict=True)
            answer = _one_or_list([_term(o.labels[x] if o.labels else x) for o, x in found])
            remark = support(view, nodes[node]) if target is None else ""
            rules.append((nodes[node].id, answer, remark, list(map(self.say, conditions))))
            if answers.probabilities is not None:
                probabilities[nodes[node].id] = self._pairs(answers.probabilities[node].tolist())
        return {"rules": rules, "probabilities": probabilities}

    def _pairs(self, probabilities: list[float]) -> str:
        """For each output, a list of `Label = Probability`."""
        terms, outputs = map(_term, probabilities), self.model.outputs
        pairs = [[f"{_term(label)} = {next(terms)}" for label in o.labels] for o in outputs]
        return _one_or_list(list(map(_list, pairs)))

    def trees(self, advance: Callable[[], object]) -> dict[str, object]:
        """The variables of the template that walks each tree and combines their values."""
        model, combine = self.model, self.model.combine
        weights = combine.weights or (1.0,) * len(model.trees)
        trees = []
        for index, tree in enumerate(model.trees):
            clauses = list(self._clauses(index, tree))
            trees.append((index, tree.first_score, _term(weights[index]), clauses))
            advance()
        return {
            "trees": trees,
            "method": combine.method,
            "tie_break": _term(combine.tie_break) if combine.tie_break else None,
            "score_type": combine.score_type,
            "start": _terms(0.0 if combine.base_last else x for x in combine.base),
            "last": _terms(x if combine.base_last else 0.0 for x in combine.base),
            "divisor": _term(combine.divisor),
            "scale": _term(combine.scale),
            "outputs": [_output(output) for output in model.outputs],
            "names_classes": model.names_classes,
        }

    def _clauses(self, index: int, tree: Tree) -> Iterator[str]:
        branches, children = BranchConditions(tree, self.last_codes), tree.children()
        for node in tree.preorder():
            exits = branches.exact(node)
            for target, condition in exits.items():
                goal = self.say(condition)
                head = f"branch({index}, {node}, {_row(goal)}, {_FALLBACKS.get(target, target)})"
                yield f"{head} :- {goal}"
            if BLEND in exits and tree.blend_weights is not None:
                for child in children[node]:
                    if (weight := float(tree.blend_weights[child])) > 0:
                        yield f"blend_weight({index}, {node}, {child}, {_term(weight)})"
            if exits and STOP not in exits:
                continue
            if formula := linear_leaf(tree, node):
                goal = self._compute(formula)
                yield f"values({index}, {node}, {_row(goal)}, [Value]) :- {goal}"
            yield f"values({index}, {node}, _, {_terms(tree.values[node].tolist())})"
            if tree.classes is not None:
                yield f"class({node}, {_term(self.model.outputs[0].labels[tree.classes[node]])})"

    def define(self, definition: Definition) -> str:
        """The clause that computes a derived feature."""
        cases = [f"{self.say(test)} -> {self._compute(x)}" for test, x in definition.cases]
        goal = "( " + "\n    ; ".join([*cases, self._compute(definition.otherwise)]) + " )"
        return f"derived({definition.feature}, {_row(goal)}, Value) :-\n    {goal}"

    def _compute(self, formula: Formula) -> str:
        if any(isinstance(x, float) and math.isnan(x) for x in formula.operands):
            return "fail"
        fetches = [self._fetch(feature) for feature in dict.fromkeys(formula.features)]
        expression = formula.spell("X{}".format, _term, self.functions.__getitem__)
        return ", ".join([*fetches, f"Value is {expression}"])

    def _fetch(self, feature: int) -> str:
        if labels := self.labels(feature):
            return f"code(Row, {self.reference(feature)}, {_terms(labels)}, X{feature})"
        return f"value(Row, {self.reference(feature)}, X{feature})"

    def example(self) -> str:
        """A row for the example query in the heading."""
        columns = [self.slots[feature].input for feature in self.read_slots[:3]]
        cells = [c.categories[0] if c.categories else (c.seen or (1,))[0] for c in columns]
        return _list([f"{_term(c.name)} = {_term(x)}" for c, x in zip(columns, cells, strict=True)])

    def reference(self, feature: int) -> str:
        is_slot = feature < len(self.slots)
        return _term(self.slots[feature].name) if is_slot else f"derived({feature})"

    def all_of(self, parts: Sequence[str]) -> str:
        return ", ".join(parts) or "true"

    def any_of(self, parts: Sequence[str]) -> str:
        return f"once(( {' ; '.join(parts)} ))" if len(parts) > 1 else "".join(parts) or "fail"

    def operand(self, feature: int, value: Label) -> str:
        return _term(value)


def _input_facts(column: Input) -> Iterator[str]:
    name, labels = _term(column.name), column.categories
    if not labels and not column.encoder:
        yield f"input({name}, number)"
    else:
        yield f"input({name}, {'trimmed_label' if column.trimmed else 'label'})"
    texts, numbers, missing = label_codes(column)
    for text in missing:
        yield f"missing_text({name}, {_term(text)})"
    for text, code in texts.items():
        if numbers or text != labels[code]:  # Any other text is its own label.
            yield f"text_label({name}, {_term(text)}, {_term(labels[code])})"
    for number, code in numbers.items():
        yield f"number_label({name}, {_term(number)}, {_term(labels[code])})"


def _output(output: Output) -> str:
    constants = ", ".join(map(_term, (output.divisor, output.scale, output.cutoff)))
    return f"output({output.width}, {_terms(output.labels)}, {output.link}, {constants})"


def _row(goal: str) -> str:
    """The row's variable in a clause's head. Prolog warns of a named one that is never used."""
    return "Row" if "(Row, " in goal else "_"


def _terms(values: Iterable[Label]) -> str:
    return _list([_term(value) for value in values])


def _list(terms: Sequence[str]) -> str:
    return f"[{', '.join(terms)}]"


def _one_or_list(terms: Sequence[str]) -> str:
    return terms[0] if len(terms) == 1 else _list(terms)


def _term(value: Label) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return _atom(value)
    if not math.isfinite(value):
        return "1.5NaN" if math.isnan(value) else f"{math.copysign(1, value)}Inf"
    text = repr(value)
    return text if "." in text else text.replace("e", ".0e")


def _atom(text: str) -> str:
    if _OPERATORS.fullmatch(text) or re.fullmatch(r"[-+*/\\^<>=~:.?@#&$|,;]+", text):
        return f"({_quoted(text)})"
    return text if re.fullmatch("[a-z][a-zA-Z0-9_]*", text) else _quoted(text)


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + "".join(c if c.isprintable() else f"\\x{ord(c):x}\\" for c in escaped) + "'"
