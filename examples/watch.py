"""A smartwatch's accelerometer, at 50 Hz, while ten people do seven shoulder exercises.

    python examples/watch.py watch.csv

The data are by D. Burns, N. Leung, M. Hardisty, C. Whyne, P. Henry and S. McLachlin, "Shoulder
physiotherapy exercise recognition" (2018, arxiv.org/abs/1802.01489), from the package seglearn.
"""

import argparse
from pathlib import Path

import pandas as pd

from treec.errors import import_optional
from treec.files import write_files

ACCELEROMETER, GYROSCOPE = ["ax", "ay", "az"], ["wx", "wy", "wz"]


def load() -> pd.DataFrame:
    """A row for each instant: `person`, `recording`, the two sensors' axes, and `exercise`."""
    data = import_optional("seglearn.datasets", "examples", "the watch's recordings").load_watch()
    recordings = (
        pd.DataFrame(readings, columns=data["X_labels"]).assign(
            person=person, recording=number, exercise=data["y_labels"][exercise]
        )
        for number, (readings, person, exercise) in enumerate(
            zip(data["X"], data["subject"], data["y"], strict=True)
        )
    )
    table = pd.concat(recordings, ignore_index=True)
    return table[["person", "recording", *ACCELEROMETER, *GYROSCOPE, "exercise"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="Write the accelerometer's readings, in g, as CSV."
    )
    parser.add_argument("path", type=Path)
    text = (
        load().drop(columns=GYROSCOPE).to_csv(index=False, float_format="%.6f", lineterminator="\n")
    )
    write_files({parser.parse_args().path: text})
