"""Time treec's WebAssembly package beside onnxruntime-web, in Node on one thread.

    python -m benchmarks.wasm [--models NAME ...] [--work FOLDER]

npm installs onnxruntime-web in the work folder. The models are those of `benchmarks.predict`.
"""

import argparse
import json
import shutil
import statistics
import subprocess
from pathlib import Path

import numpy as np
import platformdirs

import treec
from benchmarks.predict import models, peers

MODELS = ("lightgbm", "xgboost", "shallow", "leafy", "letter", "nyc_taxi", "wide", "forest", "tree")
PEER = "onnxruntime-web@1.31.1"
BATCH_SIZES = (8192, 512, 1)


def measure(name: str, work: Path, seconds: float) -> list[dict[str, float]]:
    """For each size of batch, both programs' nanoseconds for a row."""
    folder = models.prepare(name, work)
    saved = peers.SavedModel(folder)
    if not (folder / "model.onnx").exists():
        (folder / "model.onnx").write_bytes(peers.to_onnx(saved).SerializeToString())
    model = treec.load(saved.file, trust_pickle=True)
    treec.emit(model, folder / "wasm", name="model", package="wasm")
    np.load(folder / "rows.npy")[: max(BATCH_SIZES)].astype(np.float32).tofile(folder / "rows.f32")
    command = ["node", work / "wasm.mjs", folder, str(seconds), *map(str, BATCH_SIZES)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    usual = platformdirs.user_cache_path("treec") / "benchmark"
    parser.add_argument("--work", type=Path, default=usual)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each program in each cell")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "node_modules/onnxruntime-web").exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", work, PEER]
        subprocess.run(install, check=True)
    shutil.copy(Path(__file__).with_suffix(".mjs"), work)  # beside node_modules

    print(f"Nanoseconds for a row: treec / {PEER}\n")
    print("| model |", " | ".join(f"batches of {size:,}" for size in BATCH_SIZES), "|")
    print("|---|" + "--:|" * len(BATCH_SIZES))
    ratios = []
    for name in arguments.models:
        times = [(cell["treec"], cell["peer"]) for cell in measure(name, work, arguments.seconds)]
        ratios.append([peer / ours for ours, peer in times])
        cells = (f"{ours:,.0f} / {peer:,.0f} = {peer / ours:.1f}x" for ours, peer in times)
        print(f"| {models.RECIPES[name].title} | {' | '.join(cells)} |", flush=True)
    means = (f"{statistics.geometric_mean(column):.1f}x" for column in zip(*ratios, strict=True))
    print(f"| geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
