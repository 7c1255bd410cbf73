"""Accuracy on new people against flash and instructions, for models of a smartwatch's samples.

    python -m benchmarks.windows [MODEL ...]

Each of five folds holds out two of the ten people. A model is fitted on the others' recordings by
`treec.train`, and its C for a Cortex-M0 then answers for the held-out windows on an emulator.
"""

import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import treec
from examples import watch
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.footprint import Footprint
from treec.inputs.recordings import Recordings, cut_windows
from treec.reference.windows import to_samples
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure

CPU, FOLDS = "cortex-m0", 5
WINDOWS = {"window": 128, "step": 64, "recording": "recording", "group_by": "person"}
MODELS: dict[str, dict[str, Any]] = {
    "6k": {"cpu": CPU, "max_flash": 6144, "max_instructions": 20_000},
    "4k": {"cpu": CPU, "max_flash": 4096, "max_instructions": 12_000},
    "cart": {"method": "cart"},
    "lightgbm": {"method": "lightgbm", "trees": 20, "settings": {"num_leaves": 6}},
}


class Result(NamedTuple):
    accuracy: float
    features: int
    flash: int
    mean: float  # instructions for a window
    bound: float  # proven only for a model that has a budget


def recordings() -> pd.DataFrame:
    """The readings as a sensor gives them, in int16: 4,096 to 1 g, and 1,024 to 1 rad/s."""
    table = watch.load()
    for axes, scale in (watch.ACCELEROMETER, 4096), (watch.GYROSCOPE, 1024):
        table[axes] = (table[axes] * scale).round().clip(-32768, 32767).astype(np.int16)
    return table


def score(training: pd.DataFrame, test: pd.DataFrame, options: dict[str, Any]) -> Result:
    model = treec.train(training, "exercise", evaluate=False, **WINDOWS, **options).model
    ir = model.to_ir()
    assert ir.window
    windows = cut_windows(ir.window, Recordings(test))
    samples = to_samples(ir.window, windows.readings)
    code = Footprint(build_predictor(generate(ir, CodeOptions(cpu=CPU)), function="predict_window"))
    trace = measure(code.firmware, samples.reshape(len(samples), -1))
    answers = np.array(model.classes)[trace.results[:, 0]]
    if (answers != model.predict(windows.readings)).any():
        sys.exit("the C differs from Python")
    accuracy = np.mean(answers == test["exercise"].to_numpy()[windows.ends])
    bound = code.bound.worst if "max_instructions" in options and code.bound else np.nan
    return Result(accuracy, len(ir.inputs), code.flash, trace.counts.mean(), bound)


def main(names: list[str]) -> None:
    table = recordings()
    fold = (table["person"] - 1) // 2  # people 1 and 2, then 3 and 4...
    print("| model | accuracy | in each fold | features | flash | mean | bound |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for name in names:
        found = pd.DataFrame(
            score(table[fold != number], table[fold == number], MODELS[name])
            for number in range(FOLDS)
        )
        each = " ".join(f"{accuracy:.2f}" for accuracy in found.accuracy)
        costs = " | ".join(f"{most:,.0f}" for most in found.max(skipna=False).iloc[1:])
        costs = costs.replace("nan", "")
        print(f"| {name} | {found.accuracy.mean():.3f} | {each} | {costs} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", treec.TreecWarning)
    main(sys.argv[1:] or list(MODELS))
