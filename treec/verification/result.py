"""What a verification found."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from treec.wording import plural

MAX_SHOWN = 40  # values of a row or an answer
REFERENCE = "the numpy reference"


class NotComparedError(Exception):
    """Why there are no answers from the library for the user's table."""


@dataclass(frozen=True)
class Difference:
    """The first row on which a predictor differs from what it is compared with."""

    origin: str  # "data row 12" or "witness row 7", counting from 1
    row: dict[str, float]
    kind: str  # "predictions", "scores", "probabilities" or "leaves"
    actual: list[Any]
    expected: list[Any]

    def lines(self, against: str) -> list[str]:
        cells = [f"{name!r}: {value!r}" for name, value in self.row.items()]
        row = f": {{{', '.join(cells)}}}" if cells else ""
        pairs = zip(self.actual, self.expected, strict=True)
        first = next(index for index, (a, e) in enumerate(pairs) if repr(a) != repr(e))
        start = first if len(self.actual) > MAX_SHOWN else 0
        shown = slice(start, start + MAX_SHOWN)
        return [
            f"first on {self.origin}{row}",
            f"its {self.kind}{f' from {start} on' if start else ''}: {self.actual[shown]}",
            f"those of {against}: {self.expected[shown]}",
        ]


@dataclass
class Comparison:
    """One predictor against the numpy reference, or against a library on the user's table."""

    name: str
    exact: bool = True  # whether raw scores had to agree bit for bit
    kinds: list[str] = field(default_factory=list)
    rows: int = 0
    differing_rows: int = 0
    difference: Difference | None = None
    against: str = REFERENCE

    def lines(self) -> list[str]:
        if self.difference:
            headline = f"{self.name}: DIFFERS on {self.differing_rows:,} of {self.rows:,} rows"
            return [headline, *(f"  {line}" for line in self.difference.lines(self.against))]
        if not self.rows:
            return [f"{self.name}: not compared, as it takes none of the rows"]
        scores = "scores (bit for bit)" if self.exact else "scores (to rounding)"
        kinds = ", ".join(scores if kind == "scores" else kind for kind in self.kinds)
        return [f"{self.name}: same {kinds} on {plural(self.rows, 'row')}"]


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true if every comparison agreed, and prints as a report."""

    subject: str
    data_rows: int = 0
    witness_rows: int = 0
    leaves: tuple[int, int] = (0, 0)  # reached, and all
    branches: tuple[int, int] = (0, 0)
    comparisons: tuple[Comparison, ...] = ()
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # of the given files, other than their answers
    evidence: dict[str, Any] = field(default_factory=dict)  # hashes, versions and options
    # On a chip. A proof takes time, so it is made only for `as_dict`.
    prove_bounds: Callable[[], dict[str, Any]] | None = field(default=None, compare=False)

    @property
    def ok(self) -> bool:
        return self.difference is None and not self.faults

    @property
    def difference(self) -> Difference | None:
        return next((c.difference for c in self.comparisons if c.difference), None)

    def __bool__(self) -> bool:
        return self.ok

    def as_dict(self) -> dict[str, Any]:
        """The result and its evidence in plain values, as for JSON."""
        result = asdict(replace(self, prove_bounds=None))
        del result["evidence"], result["prove_bounds"]
        bounds = self.prove_bounds() if self.prove_bounds else None
        coverage = {
            part: dict(zip(("reached", "total"), result[part], strict=True))
            for part in ("leaves", "branches")
        }
        return {"ok": self.ok, **result, "coverage": coverage, **self.evidence, "bounds": bounds}

    def __str__(self) -> str:
        data = f"{self.data_rows:,} data rows and " if self.data_rows else ""
        lines = list(self.faults)
        if self.comparisons:
            lines.append(
                f"{data}{self.witness_rows:,} witness rows reach {self.leaves[0]:,} of "
                f"{self.leaves[1]:,} leaves and {self.branches[0]:,} of "
                f"{self.branches[1]:,} branches"
            )
        for against in dict.fromkeys(comparison.against for comparison in self.comparisons):
            on_table = "" if against == REFERENCE else ", given the table untouched"
            lines.append(f"against {against}{on_table}:")
            compared = (c for c in self.comparisons if c.against == against)
            lines += [f"  {line}" for comparison in compared for line in comparison.lines()]
        lines += [f"note: {note}" for note in self.notes]
        return "\n  ".join([f"{'OK' if self.ok else 'FAILED'}: {self.subject}", *lines])

    __repr__ = __str__
