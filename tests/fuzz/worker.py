"""One parser under atheris: `python -m tests.fuzz.worker PARSER FOLDER LIBFUZZER-FLAGS...`.

It keeps going after a fault, and saves one file for each place at which something was raised.
"""

import random
import sys
import traceback
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["treec.importers", "treec.ir"]):
    import treec.importers.catboost
    import treec.importers.onnx
    import treec.importers.pmml  # noqa: F401

from tests.fuzz.mutations import mutate
from tests.fuzz.target import examine

BACKENDS = ["branches", "tables", "batch", *[None] * 17]  # making C is the slow part


def main(parser, folder, *flags):
    current = Path(folder, "current")

    def test_one(data):
        current.write_bytes(data)
        try:
            examine(current, BACKENDS[zlib.crc32(data) % len(BACKENDS)])
        except Exception as error:
            last = [f for f in traceback.extract_tb(error.__traceback__) if "treec" in f.filename][
                -1
            ]
            saved = Path(folder, f"fault-{Path(last.filename).stem}-{last.lineno}")
            if not saved.exists():
                saved.write_bytes(data)
                saved.with_suffix(".txt").write_text(traceback.format_exc())

    def mutator(data, most, seed):
        rng = random.Random(seed)
        return (
            atheris.Mutate(data, most) if rng.random() < 0.2 else mutate(parser, data, rng)[:most]
        )

    atheris.Setup(
        [sys.argv[0], str(Path(folder, "corpus")), *flags], test_one, custom_mutator=mutator
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
