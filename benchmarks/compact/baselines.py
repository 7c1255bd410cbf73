"""The best tree, forest or booster within a budget: through treec, from emlearn, from hessboost.

A *series* is a run of models that grow with one number, such as a forest's first n trees. Each is
fitted on four fifths of the training rows, and the rest choose a series and a length for a budget.
That series is then fitted on all the training rows, and cut to the budget by measuring it.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble, tree

import treec
from benchmarks.compact.cases import CPU, Case, Rows
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import Entry, build_firmware

_MOST_LEAVES, _MOST_ROUNDS, _MOST_TREES = 16_000, 400, 40
_FOREST_LEAVES = (16, 48, 150, 500, 1500)
_BOOSTER_SETTINGS = ((4, 0.7), (8, 0.7), (8, 0.3), (20, 0.7), (20, 0.3), (20, 0.1), (48, 0.1))
# Depth, learning rate, and the penalty for each new feature or threshold.
_HESSBOOST_SETTINGS = ((2, 0.7, 8), (3, 0.7, 8), (3, 0.7, 1), (4, 0.4, 8), (4, 0.4, 1), (6, 0.2, 1))
_CALIBRATION_LEAVES = (150, 1500)
_FEW_LEAVES = 1500  # with more, treec's own choice of layout stands for the smallest


class Result(NamedTuple):
    score: float  # on the test rows
    flash: int
    model: str


@dataclass(frozen=True)
class Series:
    """Models of the lengths 1, 2, 3 and so on."""

    leaves: np.ndarray  # in the model of each length
    model: Callable[[int], Any]
    predict: Callable[[Any, np.ndarray], np.ndarray]
    flash: Callable[[Any], int]
    title: Callable[[int], str]


def _treec_flash(model: Any, case: Case) -> int:
    ir = treec.load(model).to_ir()
    layouts = ("inline", "shared", "ranks") if ir.node_count < 2 * _FEW_LEAVES else (None,)
    options = CodeOptions("m", "tables", CPU, "size", case.input_type, functions=("predict",))
    builds = (replace(options, layout=layout) for layout in layouts)
    return min(build_predictor(generate(ir, build)).image.flash for build in builds)


def _single_trees(case: Case, rows: Rows) -> Series:
    kind = tree.DecisionTreeClassifier if rows.classifies else tree.DecisionTreeRegressor
    leaves = np.unique(np.geomspace(2, 4000, 250).astype(int))

    def model(length: int) -> Any:
        grown = kind(max_leaf_nodes=int(leaves[length - 1]), random_state=0)
        if rows.classifies:
            grown.set_params(criterion="entropy")
        return grown.fit(rows.numbers, rows.target)

    flash = functools.partial(_treec_flash, case=case)
    return Series(leaves, model, kind.predict, flash, lambda n: "a tree")


def _forests(case: Case, rows: Rows, leaves: int, flash: Callable, most_leaves: int) -> Series:
    kind = ensemble.RandomForestClassifier if rows.classifies else ensemble.RandomForestRegressor
    count = min(_MOST_TREES, most_leaves // leaves)
    forest = kind(count, max_leaf_nodes=leaves, max_features=0.5, random_state=0)
    forest.fit(rows.numbers, rows.target)

    def model(length: int) -> Any:
        first = copy.copy(forest)
        first.estimators_, first.n_estimators = forest.estimators_[:length], length
        return first

    sizes = np.cumsum([member.get_n_leaves() for member in forest.estimators_])
    measure = functools.partial(flash, case=case)
    return Series(sizes, model, kind.predict, measure, lambda n: f"a forest of {n}")


def _objective(rows: Rows) -> dict[str, Any]:
    if not rows.classifies:
        return {"objective": "reg:squarederror"}
    count = int(rows.target.max()) + 1
    many = {"objective": "multi:softprob", "num_class": count}
    return {"max_delta_step": 3, **(many if count > 2 else {"objective": "binary:logistic"})}


def _decide(rows: Rows, values: np.ndarray) -> np.ndarray:
    if not rows.classifies:
        return values
    return values.argmax(1) if values.ndim == 2 else (values > 0.5).astype(int)


def _xgboost(case: Case, rows: Rows, leaves: int, rate: float) -> Series:
    import xgboost

    settings = _objective(rows) | {"eta": rate, "max_leaves": leaves, "max_depth": 0, "gamma": 0.5}
    settings |= {"grow_policy": "lossguide", "nthread": 1}
    width = settings.get("num_class", 1)
    rounds = min(_MOST_ROUNDS, int(1.3 * _MOST_LEAVES / (leaves * width)))
    booster = xgboost.train(settings, xgboost.DMatrix(rows.numbers, rows.target), rounds)
    return Series(
        np.cumsum([text.count("leaf") for text in booster.get_dump()])[width - 1 :: width],
        lambda length: booster[:length],
        lambda model, numbers: _decide(rows, model.inplace_predict(numbers)),
        functools.partial(_treec_flash, case=case),
        lambda n: f"XGBoost, {n} rounds of {leaves} leaves",
    )


def _emlearn_flash(forest: Any, case: Case) -> int:
    """Its smaller method. Tables take `int16` inputs, and are measured as if those lost nothing."""
    with np.errstate():  # importing emlearn would make numpy raise on every underflow
        import emlearn

    forest = copy.deepcopy(forest)
    for member in forest.estimators_:
        if case.input_type == "float":
            member.tree_.threshold[:] = member.tree_.threshold.clip(max=1e9) % 30_000
    headers = {path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")}
    headers["peer.h"] = "int peer(const void *row);\n"
    sizes = []
    is_small = sum(member.get_n_leaves() for member in forest.estimators_) < _FEW_LEAVES
    for method in ("inline", "loadable") if is_small else ("loadable",):
        code = emlearn.convert(forest, method=method, dtype="int16_t").save(name="model")
        call = (
            f"int peer(const void *row) {{ return model_predict(row, {forest.n_features_in_}); }}"
        )
        files = {**headers, "peer.c": f"{code}\n{call}\n"}
        [firmware] = build_firmware(files, [Entry("peer.h", "peer")], CPU, 4)
        sizes.append(firmware.image.flash)
    return min(sizes)


def _emlearn(case: Case, rows: Rows, leaves: int) -> Series:
    forests = _forests(case, rows, leaves, _emlearn_flash, most_leaves=3000)

    def predict(forest: Any, numbers: np.ndarray) -> np.ndarray:
        """emlearn's trees vote."""
        if not rows.classifies:
            return forest.predict(numbers)
        votes = [member.predict(numbers).astype(int) for member in forest.estimators_]
        return np.eye(forest.n_classes_)[votes].sum(0).argmax(1)

    return Series(forests.leaves, forests.model, predict, forests.flash, forests.title)


def _hessboost(case: Case, rows: Rows, depth: int, rate: float, penalty: float) -> Series:
    """It has no C, so its size is that of its packed model alone, with no code."""
    import hessboost

    penalty *= 1 if rows.classifies else float(rows.target.var())
    settings = _objective(rows) | {"eta": rate, "max_depth": depth, "nthread": 1}
    settings |= {"toad_penalty_feature": penalty, "toad_penalty_threshold": penalty}
    per_round = 2**depth * settings.get("num_class", 1)
    rounds = min(_MOST_ROUNDS, 5000 // per_round + 2)
    booster = hessboost.train(settings, hessboost.DMatrix(rows.numbers, label=rows.target), rounds)
    return Series(
        per_round * np.arange(1, rounds + 1),
        lambda length: booster[:length],
        lambda model, numbers: _decide(rows, model.predict(numbers)),
        lambda model: model.size_report().compact_bytes,
        lambda n: f"{n} rounds of depth {depth}",
    )


# For each family, how to make each of its series.
FAMILIES: dict[str, list[tuple]] = {
    "treec": [
        (_single_trees,),
        *((_forests, leaves, _treec_flash, _MOST_LEAVES) for leaves in _FOREST_LEAVES),
        *((_xgboost, *settings) for settings in _BOOSTER_SETTINGS),
    ],
    "emlearn": [(_emlearn, leaves) for leaves in (24, 64, 200, 500)],
    "hessboost": [(_hessboost, *settings) for settings in _HESSBOOST_SETTINGS],
}


def best_within(case: Case, family: str, budgets: Sequence[int]) -> dict[int, Result | None]:
    """For each budget, the family's best model; None if none of them fits."""
    fitting, validation = case.train.split(0.2)
    trials = []  # each a validation score, a flash, the series' recipe, and a length
    for recipe in FAMILIES[family]:
        series = recipe[0](case, fitting, *recipe[1:])
        sizes = _estimated_flash(series)
        longest = {int(np.searchsorted(sizes, budget, side="right")) for budget in budgets}
        for length in sorted(longest - {0}):
            score = validation.score(series.predict(series.model(length), validation.numbers))
            trials.append((score, sizes[length - 1], recipe, length))

    refitted = functools.cache(lambda recipe: recipe[0](case, case.train, *recipe[1:]))

    def best(budget: int) -> Result | None:
        for _, flash, recipe, length in sorted(trials, key=lambda trial: -trial[0]):
            is_last = flash > 0.7 * budget  # a shorter model won by being shorter, and stays so
            if flash <= budget and (found := _cut(refitted(recipe), length, budget, is_last)):
                series, (length, flash) = refitted(recipe), found
                predictions = series.predict(series.model(length), case.test.numbers)
                return Result(case.test.score(predictions), flash, series.title(length))
        return None

    return {budget: best(budget) for budget in budgets}


def _estimated_flash(series: Series) -> np.ndarray:
    """Each length's flash, from a straight line through two that are measured."""
    count = len(series.leaves)
    short, long = np.searchsorted(series.leaves, _CALIBRATION_LEAVES)
    short = min(max(short, 1), count - 2)  # a single tree is stored in another way
    long = int(np.clip(long, short + 1, count - 1))
    low, high = (series.flash(series.model(int(index) + 1)) for index in (short, long))
    slope = (high - low) / (series.leaves[long] - series.leaves[short])
    return low + max(slope, 0) * (series.leaves - series.leaves[short])


def _cut(series: Series, length: int, budget: int, may_grow: bool) -> tuple[int, int] | None:
    """The length and flash of a model that is measured to fit, and is close to the budget."""
    measured: dict[int, int] = {}
    length = min(length, len(series.leaves))
    while length and length not in measured:
        measured[length] = flash = series.flash(series.model(length))
        if flash <= budget and (flash > 0.96 * budget or not may_grow):
            break
        leaves = series.leaves[length - 1] * budget / flash
        length = int(np.searchsorted(series.leaves, leaves, side="right"))
    return max(((n, flash) for n, flash in measured.items() if flash <= budget), default=None)
