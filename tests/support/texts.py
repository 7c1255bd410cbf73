"""A small clinical table with free text, and C driven from raw columns as a user would drive it."""

import cffi
import numpy as np
import pandas as pd

import treec
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.toolchain.compiler import build_library

ILLNESSES = {
    "diabetes": ["Diabetes", "DIABETES", "diabetis", "dm", " diabétes "],
    "hypertension": ["hypertension", "Hypertenson", "HTN"],
    "heart failure": ["heart failure", "Heart-Failure", "hearth failure"],
    "asthma": ["asthma", "Asthma"],
}
ABBREVIATIONS = {"dm": "diabetes", "HTN": "hypertension"}
# Each looks like the other, and means something else.
CONTRASTED = [
    ("hypertension", "hypotension"),
    ("diabetes", "no diabetes"),
    ("history of stroke", "denies history of stroke"),
    ("smoker", "nonsmoker"),
    ("stable angina", "unstable angina"),
    ("asymptomatic", "symptomatic"),
    ("left hip fracture", "right hip fracture"),
    ("type 1 diabetes", "type 2 diabetes"),
    ("aspirin 100 mg", "aspirin 10 mg"),
    ("hepatitis b", "hepatitis c"),
    ("stage ii cancer", "stage iii cancer"),
    ("preoperative anaemia", "postoperative anaemia"),
    ("painful swelling", "painless swelling"),
]


def ward(rows=240, seed=0):
    """Made-up patients. `outcome` depends on age, pain and a history of diabetes."""
    random = np.random.default_rng(seed)
    has = random.random((rows, len(ILLNESSES))) < 0.35
    history = [
        random.choice([", ", " + ", ";", " and "]).join(
            random.choice([spellings[0], *spellings])
            for spellings, present in zip(ILLNESSES.values(), row, strict=True)
            if present
        )
        for row in has
    ]
    age, pain = random.normal(60, 12, rows).round(1), random.integers(0, 3, rows)
    risk = (age - 60) / 12 + pain + 2.5 * has[:, 0] + random.normal(0, 0.5, rows)
    return pd.DataFrame(
        {
            "age": np.where(random.random(rows) < 0.05, np.nan, age),
            "frailty": (age / 10 + random.normal(0, 0.5, rows)).round(2),
            "pulse": random.integers(50, 120, rows),
            "unit": random.choice([10, 20, 40], rows),
            "pain": np.array(["mild", "moderate", "severe"])[pain],
            "blood": random.choice(["A", "B", "O", None], rows, p=[0.4, 0.15, 0.4, 0.05]),
            "history": [text or None for text in history],
            "outcome": np.where(risk > 2.3, "relapse", "well"),
        }
    )


def predict_in_c(source, frame, folder):
    """Emit the C, and call it with numbers and raw strings. Returns the labels that it predicts."""
    model = treec.load(source).to_ir()
    paths = treec.emit(source, folder, name="ward", input_type="double").paths
    files = {path.name: path.read_text(encoding="utf-8") for path in paths}
    api = generate(model, CodeOptions("ward")).interface
    encoders = {encoder.input.name: encoder.function for encoder in api.encoders}
    ffi = cffi.FFI()
    ffi.cdef("int ward_predict(const double *);")
    ffi.cdef("".join(f"int {name}(const char *, double *);" for name in encoders.values()))
    library = ffi.dlopen(str(build_library(files, ["-O0"])))
    slots = {slot.name: place for place, slot in enumerate(model.slots)}
    row, predictions = ffi.new("double[]", len(slots)), []
    for cells in frame[[column.name for column in model.inputs]].to_dict("records"):
        for name, cell in cells.items():
            if name in encoders:
                getattr(library, encoders[name])(ffi.NULL if pd.isna(cell) else cell.encode(), row)
            else:
                row[slots[name]] = cell
        predictions.append(model.outputs[0].labels[library.ward_predict(row)])
    return predictions
