"""What treec aims for, as ratios to the best peer."""

from dataclasses import dataclass

from benchmarks.chips.builds import Build

LEVELS = ("neither", "floor", "goal")


@dataclass(frozen=True)
class Baseline:
    """The best peers, those that get classes wrong included."""

    smallest: Build
    fastest: Build
    fastest_on_floats: Build

    @classmethod
    def of(cls, peers: list[Build]) -> "Baseline":
        return cls(
            min(peers, key=lambda build: build.flash),
            min(peers, key=lambda build: build.mean),
            min((build for build in peers if build.takes_floats), key=lambda build: build.mean),
        )

    def flash(self, build: Build) -> float:
        return build.flash / self.smallest.flash

    def instructions(self, build: Build) -> float:
        return build.mean / self.fastest.mean


def verdicts(kind: str, cpu: str, builds: list[Build], best: Baseline) -> list[str]:
    """What each build reaches. A forest has a target for each; other models need only one."""
    reached = [_reached(kind, cpu, build, best) for build in builds]
    counts = [kind == "forest" or level == max(reached) for level in reached]
    return [LEVELS[level] * shown for level, shown in zip(reached, counts, strict=True)]


def _reached(kind: str, cpu: str, build: Build, best: Baseline) -> int:
    flash, instructions = best.flash(build), best.instructions(build)
    if kind == "boosted":
        floor, goal = max(flash, instructions) <= 0.4, max(flash, instructions) <= 0.25
    elif kind == "tree":
        floor, goal = flash <= 0.75 or instructions <= 0.65, min(flash, instructions) <= 0.5
    elif build.name == "size":
        floor, goal = flash <= 0.7, flash <= 0.5 and instructions <= 3
    else:
        beats_floats = cpu != "cortex-m0" or build.mean / best.fastest_on_floats.mean <= 0.2
        floor, goal = instructions <= 0.8 and beats_floats, instructions <= 0.5 and beats_floats
    return 2 if goal else int(floor)
