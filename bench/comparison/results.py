"""The samples, their file, and the statistics."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

KIB, MIB = 1 << 10, 1 << 20

# The labels of series that are not peers.
OWN, GROUP = "c10d", "c10d, group memory"
LINE, MEMCPY, BARE_TCP = "cache line round trip", "memcpy", "bare TCP"
LIMITS = (LINE, MEMCPY, BARE_TCP)


@dataclass
class Row:
    """What was measured back to back. Each series has a sample for each round."""

    topic: str
    size: int
    times: dict[str, list[float]] = field(default_factory=dict)  # microseconds
    peaks: dict[str, list[float]] = field(default_factory=dict)  # bytes

    def time(self, label: str) -> float:
        return median(self.times[label])

    def peers(self) -> list[str]:
        """Those that ran in every round, fastest first.

        They are ranked over all rounds, since the least of each round would pick out the noise.
        """
        labels = [label for label in self.times if label not in (OWN, GROUP, *LIMITS)]
        rounds = len(self.times[OWN])
        return sorted(
            (label for label in labels if len(self.times[label]) == rounds), key=self.time
        )

    def speed_up(self, label: str) -> Spread:
        return ratio(self.times[self.peers()[0]], self.times[label])


@dataclass
class Results:
    machine: str
    suites: dict[str, list[Row]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(paths: list[Path]) -> Results:
        """A suite in a later file replaces the same suite in an earlier one."""
        files = [Results.read(path) for path in paths]
        machines = "; ".join(dict.fromkeys(file.machine for file in files))
        return Results(machines, {name: rows for f in files for name, rows in f.suites.items()})

    @staticmethod
    def read(path: Path) -> Results:
        try:
            file = json.loads(path.read_text())
            suites = {name: [Row(**row) for row in rows] for name, rows in file["suites"].items()}
            return Results(file["machine"], suites)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ValueError(f"{path} does not hold samples that compare.py saved") from None


@dataclass(frozen=True, order=True)
class Spread:
    median: float
    least: float
    most: float

    @staticmethod
    def of(samples: Iterable[float]) -> Spread:
        values = list(samples)
        return Spread(median(values), min(values), max(values))

    def __str__(self) -> str:
        if self.least == self.most:
            return f"{self.median:.2f}"
        return f"{self.median:.2f} ({self.least:.2f} to {self.most:.2f})"


def ratio(above: list[float], below: list[float], scale: float = 1) -> Spread:
    return Spread.of(scale * a / b for a, b in zip(above, below, strict=True))


def library_of(label: str) -> str:
    """A peer's label is its library, and after a comma its configuration."""
    return label.split(",")[0]


def size_text(size: int) -> str:
    for unit, scale in (("MiB", MIB), ("KiB", KIB)):
        if size and size % scale == 0:
            return f"{size // scale} {unit}"
    return f"{size} B"
