"""The trees that SPSS grew, with their tables, from ../shared/models/pmml."""

from typing import NamedTuple

import pandas as pd
from defusedxml import ElementTree

from tests.support import read_csv, shared


class Node(NamedTuple):
    parent: int
    rows: float
    class_counts: list[float]
    column: str | None  # that it splits on
    upper: float | None  # its own end of its parent's continuous column
    statistics: dict[str, float]


def recorded_nodes(name):
    """Every node, by SPSS's number."""
    root = ElementTree.parse(shared(f"models/pmml/{name}/model.pmml")).find("{*}TreeModel/{*}Node")
    nodes, pending = {}, [(root, -1)]
    while pending:
        element, parent = pending.pop()
        number, children = int(element.get("id")), element.findall("{*}Node")
        statistics = element.find("{*}Extension//{*}X-NodeStats")
        uppers = [
            p.get("value") for p in _predicates(element) if p.get("operator") == "lessOrEqual"
        ]
        nodes[number] = Node(
            parent,
            float(element.get("recordCount")),
            [float(d.get("recordCount")) for d in element.findall("{*}ScoreDistribution")],
            _predicates(children[0])[0].get("field") if children else None,
            float(uppers[0]) if uppers else None,
            {} if statistics is None else {k: float(v) for k, v in statistics.attrib.items()},
        )
        pending += [(child, number) for child in children]
    return [nodes[number] for number in range(len(nodes))]


def training_table(name):
    if name == "spss_chaid_credit":
        return pd.read_spss(shared(f"models/pmml/{name}/train.sav"), convert_categoricals=False)
    return read_csv(shared(f"models/pmml/{name}/train.csv"))


def _predicates(element):
    return element.findall("{*}CompoundPredicate//{*}SimplePredicate")
