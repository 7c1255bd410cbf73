"""The peers: what each can run, its own Python environment, and its time-limited builds."""

import os
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.predict.cells import TABLE_FORMS

ROOT = Path(__file__).parents[2]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Peer(NamedTuple):
    title: str
    libraries: tuple[str, ...]  # whose models it takes
    packages: tuple[str, ...] = ()  # none: it runs in this environment
    takes: tuple[str, ...] = ()  # forms of input, beside arrays


_BOOSTERS = ("lightgbm", "xgboost")
_READERS = ("scikit-learn", "lightgbm", "xgboost-cpu", "pandas")
PEERS = {
    "own": Peer("own library", (*_BOOSTERS, "catboost", "sklearn"), takes=(*TABLE_FORMS, "csv")),
    "lignum": Peer(
        "lignum",
        (*_BOOSTERS, "catboost"),
        ("pylignum", "pandas", "polars", "pyarrow"),
        (*TABLE_FORMS, "csv"),
    ),
    "lleaves": Peer(
        "lleaves", ("lightgbm",), ("lleaves", "llvmlite==0.43.*", "pandas"), ("frame", "csv", "c")
    ),
    "onedal": Peer(
        "oneDAL",
        (*_BOOSTERS, "catboost", "sklearn"),
        ("scikit-learn-intelex>=2025", "treelite", "catboost", *_READERS),
    ),
    "tl2cgen": Peer("tl2cgen", (*_BOOSTERS, "sklearn"), ("tl2cgen", "scikit-learn"), ("c",)),
    "onnxruntime": Peer(
        "onnxruntime",
        (*_BOOSTERS, "sklearn"),
        ("onnxruntime", "onnxmltools", "skl2onnx", *_READERS),
    ),
    "ydf": Peer("YDF", _BOOSTERS, ("ydf",)),
}


def worker_command(name: str, work: Path) -> list[str]:
    has_own = name in PEERS and PEERS[name].packages
    python = environment(work / "environments" / name, PEERS[name]) if has_own else sys.executable
    return [str(python), "-m", "benchmarks.predict.worker", name]


def environment(folder: Path, peer: Peer) -> Path:
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "ready").exists():
        print(f"installing {peer.title}", file=sys.stderr)
        # A pickled model needs the very scikit-learn that fitted it.
        packages = [f"{p}=={version(p)}" if p == "scikit-learn" else p for p in peer.packages]
        installer = ["uv", "pip"] if shutil.which("uv") else [sys.executable, "-m", "pip"]
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        chosen = ["--python", str(python)]
        order = ["install", *chosen] if installer[0] == "uv" else [*chosen, "install"]
        subprocess.run([*installer, *order, "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return python


def build(name: str, folder: Path, work: Path, seconds: float) -> str:
    """Build a peer's form of one model, once. Returns why it has none, or nothing."""
    outcome = folder / f"{name}.outcome"
    if not outcome.exists():
        print(f"building {folder.name} for {name}", file=sys.stderr)
        process = subprocess.Popen(
            [*worker_command(name, work), "build", folder],
            cwd=ROOT,
            env=os.environ | ONE_THREAD,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # so that its compilers end with it
        )
        try:
            errors = process.communicate(timeout=seconds)[1].strip().splitlines() or ["it crashed"]
            outcome.write_text(errors[-1][:200] if process.returncode else "")
        except subprocess.TimeoutExpired:
            outcome.write_text(f"not built within {seconds:g} s")
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL) if os.name != "nt" else process.kill()
    return outcome.read_text()
