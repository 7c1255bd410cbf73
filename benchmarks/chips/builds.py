"""The peers' builds for a model."""

import importlib.metadata
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.chips import peers
from benchmarks.chips.memo import remember
from benchmarks.chips.models import Case
from treec.runtime.emulation import Entry, build_firmware, measure
from treec.toolchain.cache import make_key

# -O2 is for speed, so it is tried on each peer that is this close to the fastest at -Os.
_WORTH_O2 = 1.5


@dataclass(frozen=True)
class Build:
    """One program's C for one model, measured on one chip."""

    name: str
    takes_floats: bool
    flash: int
    mean: float  # instructions a row, on the held-out rows
    worst: int
    wrong: int  # classes that differ from Python's


class BestPeers(NamedTuple):
    """They count even if they get some classes wrong."""

    flash: int
    mean: float
    worst: int  # of the peer with that mean, on the held-out rows
    mean_on_floats: float


def best_of(builds: list[Build]) -> BestPeers:
    fastest = min(builds, key=lambda build: build.mean)
    on_floats = min(build.mean for build in builds if build.takes_floats)
    return BestPeers(min(build.flash for build in builds), fastest.mean, fastest.worst, on_floats)


def port_all(case: Case) -> tuple[dict[str, peers.Port], dict[str, str]]:
    """Each peer's C, and the error of each that gave none."""

    @np.errstate()  # importing emlearn would make numpy raise on every underflow
    def export():
        ports, refusals = {}, {}
        for name, port in peers.PEERS.items():
            try:
                ports[name] = port(case)
            except Exception as error:
                refusals[name] = f"{type(error).__name__}: {error}"
        return {name: port for name, port in ports.items() if port}, refusals

    versions = [importlib.metadata.version(package) for package in peers.PACKAGES]
    key = make_key(case.key, Path(peers.__file__).read_bytes(), *versions)
    return remember(key, ".ports", export)


def measure_peers(case: Case, ports: dict[str, peers.Port], cpu: str) -> list[Build]:
    classes = case.estimator.predict(case.held_out)

    def build(name: str, level: str) -> Build:
        files, rows = ports[name].files, ports[name].rows
        entry = Entry("peer.h", "peer_class")
        [firmware] = build_firmware(files, [entry], cpu, rows[0].nbytes, [level])
        key = make_key(firmware.image.elf, rows.tobytes())
        seen = remember(key, ".measured", lambda: measure(firmware, rows))
        return Build(
            name=f"{name} {level}",
            takes_floats=rows.dtype.kind == "f",
            flash=firmware.image.flash,
            mean=float(seen.counts.mean()),
            worst=int(seen.counts.max()),
            wrong=int((seen.results[:, 0] != classes).sum()),
        )

    small = {name: build(name, "-Os") for name in ports}
    fastest = min(b.mean for b in small.values())
    fastest_float = min(b.mean for b in small.values() if b.takes_floats)
    contenders = [
        name
        for name, b in small.items()
        if b.mean <= _WORTH_O2 * (fastest_float if b.takes_floats else fastest)
    ]
    return [*small.values(), *(build(name, "-O2") for name in contenders)]
