"""Time `treec predict` on a large file, beside pandas around the same compiled model.

    python benchmarks/tables.py [FOLDER]

The files are made once, in FOLDER. Each figure is a whole process, with its start-up.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FLIGHTS = Path(__file__).parents[2] / "shared/data/flights.csv.gz"
COPIES = 10

MAKE = f"""
import lightgbm, pandas as pd, sys, treec
table = pd.read_csv(sys.argv[1])
X, y = table.iloc[:, :-1], table.iloc[:, -1]
settings = dict(objective="binary", num_threads=1, verbose=-1)
lightgbm.train(settings, lightgbm.Dataset(X[::15], y[::15]), 300).save_model("model.txt")
pd.concat([X] * {COPIES}).to_csv("rows.csv", index=False)
pd.concat([X] * {COPIES}).to_parquet("rows.parquet", index=False)
treec.compile("model.txt")
"""
WITH_PANDAS = """
import pandas as pd, treec
proba = treec.compile("model.txt", threads=1).predict_proba(pd.read_csv("rows.csv"))
pd.DataFrame(proba).assign(prediction=proba.argmax(1)).to_csv("out.csv", index=False)
"""
PREDICT = ["-m", "treec", "predict", "model.txt", "--proba"]
RUNS = {
    "CSV to CSV, one thread": [*PREDICT, "rows.csv", "-o", "out.csv", "--threads", "1"],
    "CSV to CSV": [*PREDICT, "rows.csv", "-o", "out.csv"],
    "Parquet to Parquet": [*PREDICT, "rows.parquet", "-o", "out.parquet"],
    "pandas around treec.compile, one thread": ["-c", WITH_PANDAS],
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "rows.parquet").exists():
        subprocess.run([sys.executable, "-c", MAKE, FLIGHTS], cwd=folder, check=True)
    for name, arguments in RUNS.items():
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{name} failed")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"{name:42}{time.perf_counter() - start:6.1f} s{megabytes:7.0f} MB", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(tempfile.gettempdir(), "treec-tables"))
