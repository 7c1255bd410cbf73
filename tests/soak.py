"""The differential soak: python -m tests.soak --models 2000

Each seed draws a fitted model, and compares its library, the reference and one build of its C, on
the training rows and on witness rows. The builds take turns over the seeds, so that in a long run
each kind of model meets each of them; --every-build tries them all on each model.
"""

import argparse
import collections
import itertools
import os
import sys
import tempfile
import time
import traceback
from typing import NamedTuple

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np

from tests.support.programs import SANITIZERS, program_runner
from tests.support.random_models import KINDS, draw_model
from treec import importers
from treec.codegen.options import CPUS, CodeOptions
from treec.codegen.sources import generate
from treec.errors import UnsupportedError
from treec.inputs import encode
from treec.verification.checking import check
from treec.verification.libraries import open_library


class Build(NamedTuple):
    backend: str
    cpu: str = "host"
    compiler: str = ""
    flags: tuple[str, ...] = ()

    def __str__(self):
        return " ".join([self.backend, self.compiler or self.cpu, *self.flags])

    @property
    def is_slow(self):
        """These take seconds, to compile or to emulate, and so get fewer turns."""
        return self.cpu.startswith("atmega") or (self.backend == "batch" and "-O3" in self.flags)


BUILDS = [
    *(
        Build(backend, "host", compiler, flags)
        for backend in ("branches", "tables", "batch")
        for compiler in ("gcc", "clang")
        for flags in (("-O0",), ("-O3", "-march=native"))
    ),
    *(Build(*pair) for pair in itertools.product(("branches", "tables"), CPUS[1:])),
    Build("batch", "wasm"),
]
TURNS = BUILDS + 2 * [build for build in BUILDS if not build.is_slow]


def build_for(seed):
    turn, kind = divmod(seed, len(KINDS))
    return TURNS[(turn + 7 * kind) % len(TURNS)]


def try_seed(seed, builds):
    """Yield each build with its Verification, or with the error by which its back end declined."""
    drawn = draw_model(seed)
    model = importers.load(drawn.source)
    library, rows = open_library(drawn.source, model), encode(model, drawn.X)
    input_type = np.random.default_rng(seed).choice([None, "float", "double"])
    for build in builds:
        on_host = build.cpu == "host"
        options = CodeOptions(
            "soak", build.backend, build.cpu, None, input_type if on_host else None
        )
        run = program_runner(build.compiler, (*build.flags, *SANITIZERS)) if on_host else None
        try:
            yield build, check(model, generate(model, options), rows, library, run=run)
        except UnsupportedError as error:
            yield build, error


def soak(seeds, every_build):
    """Print each fault, and count the outcomes."""
    counts = collections.Counter()
    for seed in seeds:
        builds = BUILDS if every_build else [build_for(seed)]
        about = f"seed {seed} ({list(KINDS)[seed % len(KINDS)]})"
        try:
            for build, result in try_seed(seed, builds):
                if isinstance(result, UnsupportedError):
                    counts["declined"] += 1
                    print(f"{about}, {build}: declined: {result}", flush=True)
                    continue
                counts["agreed" if result.ok else "faults"] += 1
                counts["rows"] += result.data_rows + result.witness_rows
                if not result.ok:
                    print(f"{about}, {build}: DIFFERS\n{result}", flush=True)
        except Exception:
            counts["faults"] += 1
            which = "" if every_build else f", {builds[0]}"
            print(f"{about}{which}: FAILS\n{traceback.format_exc(limit=-2)}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=len(KINDS) * len(TURNS))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--every-build", action="store_true")
    arguments, start = parser.parse_args(), time.perf_counter()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.models)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TREEC_CACHE"] = cache
        counts = soak(seeds, arguments.every_build)
    seconds = time.perf_counter() - start
    print(
        f"{len(seeds):,} models and {counts['rows']:,} rows in {seconds:.0f} s: "
        f"{counts['agreed']:,} builds agreed, {counts['declined']:,} were declined by name, "
        f"{counts['faults']:,} faults"
    )
    return bool(counts["faults"])


if __name__ == "__main__":
    sys.exit(main())
