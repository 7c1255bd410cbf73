"""A long search for a model's slowest rows, to show how far above them the bounds lie.

A slow row must reach costly leaves, and also be a close call. Few of a close call's neighbours are
close calls too, so the search climbs on a smooth measure of each.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.chips.models import Case
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.footprint import Footprint
from treec.ir import Model
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure
from treec.witness.close_calls import evolve

_FOR_LEAVES, _FOR_TIES = (200, 400), (400, 1500)  # generations, and rows in each
_KEPT = 40
_TIED = 3e-6  # a difference of probabilities that is a close call in any build
_CLIMB_GENERATIONS, _CLIMB_INSTRUCTIONS = 80, 200_000_000
_CLOSE_ENOUGH = 1.1  # a bound this near the slowest row needs no further search


def find_slow_rows(case: Case, model: Model, options: CodeOptions, seeds: np.ndarray):
    steady = replace(options, replay=False, early_exit=False)
    firmware = build_predictor(generate(model, steady))
    usual = measure(firmware, seeds[:100]).counts.mean()

    def lightness(rows, weight_of_tie):
        distance = np.log10(np.maximum(_spread(case, rows, 2), _TIED))
        return weight_of_tie * distance - measure(firmware, rows).counts / usual

    generations, population = _FOR_LEAVES
    losses = [partial(lightness, weight_of_tie=0)]
    if case.kind == "forest":
        losses += [partial(lightness, weight_of_tie=weight) for weight in (0.03, 0.1)]
    elif case.kind == "boosted" and len(case.estimator.classes_) > 2:
        # The replay adds up each class that is nearly tied with the best.
        ties = range(3, len(case.estimator.classes_) + 1)
        losses = [partial(_spread, case, classes=count) for count in ties]
        generations, population = _FOR_TIES
    found = [evolve(seeds, loss, generations, population)[:_KEPT] for loss in losses]
    if case.kind == "forest":  # the heavy rows that only nearly tie go on, to tie more closely
        loss = partial(lightness, weight_of_tie=0.1)
        found.append(evolve(np.vstack([found[1], seeds]), loss, generations, population)[:_KEPT])
    return np.vstack(found)


def climb(footprint: Footprint, rows: np.ndarray, counts: np.ndarray) -> int:
    """The largest count of one build, in a search that starts from rows with these counts."""
    largest = int(counts.max())
    if footprint.bound.worst <= _CLOSE_ENOUGH * largest:
        return largest

    def speed(some):
        nonlocal largest
        if some is rows:
            return -counts
        found = footprint.measure(some).counts
        largest = max(largest, int(found.max()))
        return -found

    population = int(np.clip(_CLIMB_INSTRUCTIONS / _CLIMB_GENERATIONS / largest, 20, 1000))
    evolve(rows, speed, _CLIMB_GENERATIONS, population)
    return largest


def _spread(case: Case, rows: np.ndarray, classes: int) -> np.ndarray:
    """How far apart the best few classes are."""
    scores = case.estimator.predict_proba(rows.astype(np.float32))
    scores = np.sort(np.log(scores + 1e-30) if case.kind == "boosted" else scores, axis=1)
    return scores[:, -1] - scores[:, -classes]
