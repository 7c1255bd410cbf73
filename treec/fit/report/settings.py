"""The settings that a report's results came from, so that a reader can repeat them."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from treec.fit.evaluation.experiment import Experiment
from treec.fit.report import summary
from treec.wording import printable

Settings = list[tuple[str, str]]  # each with its value


def settings(experiment: Experiment) -> list[tuple[str, Settings]]:
    """Under a heading each: how the table was used, and every method's parameters."""
    groups = [("The table", _of_table(experiment))]
    for result in experiment.results:
        if fitted := experiment.fitted.get(result.method):
            parameters = fitted.pipeline[-1].get_params()
        else:
            parameters = experiment.models[result.method].provenance.settings
        groups.append((result.title, _spelled(parameters)))
    return [(heading, own) for heading, own in groups if own]


def _of_table(experiment: Experiment) -> Settings:
    table, config = experiment.table, experiment.config
    target, weighting = table.target, table.weighting
    found: dict[str, Any] = {
        "table": experiment.source,
        "rows": summary.describe_rows(table),
        "target": target.name,
        "positive": None if target.positive is None else target.labels[target.positive],
        "predictors": f"{table.inputs.shape[1]:,}",
        "weight": weighting and weighting.column,
        "group_by": table.groups and (", ".join(table.groups.columns) or str(table.groups)),
        "order_by": table.times and table.times.column,
        "scored by": experiment.scheme,
    }
    steps = ("select", "select_with", "variance", "project")
    found |= {**config.cleaning, **config.spelling, **{x: getattr(config, x) for x in steps}}
    found |= {"search": config.search or None, "grid": config.grid or None}
    return _spelled(found | {"seed": config.seed if experiment.fitted else None})


def _spelled(values: Mapping[str, Any]) -> Settings:
    """Those that are set, and are plain values: not estimators, tables or lists of folds."""
    return [(name, text) for name, value in values.items() if (text := _value(value))]


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{_value(key)}: {_value(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, map(_value, value)))
    is_plain = isinstance(value, str | int | float | PurePath)
    return printable(value) if is_plain else ""
