"""Markdown, with the targets."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median

from .results import (
    BARE_TCP,
    GROUP,
    KIB,
    LINE,
    MEMCPY,
    MIB,
    OWN,
    Results,
    Row,
    Spread,
    library_of,
    ratio,
    size_text,
)
from .suites import ENCRYPTED, LISTENING, OPS, WORK

Blocks = Iterator[str]  # paragraphs and tables


def floors(tiny: float, small: float, medium: float, large: float, huge: float) -> dict[int, float]:
    ends = {8: tiny, KIB: small, 16 * KIB: medium, 64 * MIB: huge}
    return ends | dict.fromkeys((256 * KIB, 512 * KIB, MIB, 2 * MIB, 4 * MIB), large)


OWN_FLOORS = floors(1.5, 2, 2.5, 1.4, 1.5)
GROUP_FLOORS = floors(1.5, 2, 2.5, 4.5, 3)
TCP_FLOORS = floors(1.15, 1.15, 1.4, 1.15, 1.5)
CROWDED_FLOORS = dict.fromkeys((8, 16 * KIB, MIB, 16 * MIB), 1.3)
OP_CEILINGS = {"AVG": 1.1, "PREMUL_SUM": 1.1, "bfloat16": 1.3, "float16": 1.3}
WORK_CEILING = 5  # microseconds
CLIFF = 1.5
MISS = " **miss**"


def table(heading: list[str], rows: list[list[str]]) -> str:
    lines = [heading, ["---"] + ["--:"] * (len(heading) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def time_text(microseconds: float) -> str:
    return f"{microseconds:.3g}" if microseconds < 100 else f"{microseconds:,.0f}"


def at_least(figure: Spread, floor: float | None) -> str:
    return f"{figure}{MISS if floor and figure.median < floor else ''}"


def at_most(figure: Spread, ceiling: float) -> str:
    return f"{figure}{MISS if figure.median > ceiling else ''}"


def by_topic(rows: list[Row]) -> dict[str, list[Row]]:
    topics: dict[str, list[Row]] = {}
    for row in rows:
        topics.setdefault(row.topic, []).append(row)
    return topics


def speed_ups(rows: list[Row], targets: dict[str, dict[int, float]]) -> str:
    def line(row: Row) -> list[str]:
        cells = [size_text(row.size), row.peers()[0]]
        for label, by_size in targets.items():
            floor = by_size.get(row.size)
            cells += [at_least(row.speed_up(label), floor), f"{floor:g}" if floor else ""]
        return cells

    heading = ["size", "fastest peer"] + [text for label in targets for text in (label, "target")]
    return table(heading, [line(row) for row in rows])


def times(rows: list[Row], ours: list[str], limit: str) -> str:
    """Each library is shown in its best configuration at that size."""
    columns = ours + sorted({library_of(label) for label in rows[0].peers()})
    columns += [limit] if limit in rows[0].times else []

    def cell(row: Row, column: str) -> str:
        labels = [label for label in row.peers() if library_of(label) == column]
        return time_text(row.time(labels[0] if labels else column))

    lines = [[size_text(row.size)] + [cell(row, column) for column in columns] for row in rows]
    return table(["size", *columns], lines)


def allreduce(rows: list[Row], targets: dict[str, dict[int, float]], limit: str = "") -> Blocks:
    if rows[0].peers():
        yield f"Speed-up over the fastest peer: float32 SUM allreduce in place, {rows[0].topic}."
        yield speed_ups(rows, targets)
    yield "Median times, in µs:"
    yield times(rows, list(targets), limit)


def host(rows: list[Row]) -> Blocks:
    yield from allreduce(rows, {OWN: OWN_FLOORS, GROUP: GROUP_FLOORS}, MEMCPY)
    if LINE in rows[0].times:
        trip = Spread.of(rows[0].times[LINE])
        yield f"A cache line's round trip between two cores takes {trip} µs."


def tcp(rows: list[Row]) -> Blocks:
    return allreduce(rows, {OWN: TCP_FLOORS}, BARE_TCP)


def crowded(rows: list[Row]) -> Blocks:
    return allreduce(rows, {OWN: CROWDED_FLOORS})


def by_size(rows: list[Row], floor: Callable[[int], float], target: str, kind: str) -> Blocks:
    rows = [row for row in rows if row.peers()]
    if not rows:
        yield "No peer was measured."
        return
    sizes = sorted({row.size for row in rows if row.size}) or [0]
    lines = []
    for topic, own in by_topic(rows).items():
        cells = {row.size or sizes[0]: at_least(row.speed_up(OWN), floor(row.size)) for row in own}
        lines.append([topic] + [cells.get(size, "") for size in sizes])
    yield f"Speed-up over the fastest peer. The target is {target}"
    yield table([kind, *map(size_text, sizes)], lines)


def collectives(rows: list[Row]) -> Blocks:
    return by_size(rows, lambda _: 1, "1. A barrier has no size.", "collective")


def busy(rows: list[Row]) -> Blocks:
    return by_size(rows, lambda _: 1, "1.", "collective")


def messages(rows: list[Row]) -> Blocks:
    target = "1.2 up to 16 KiB, and 1.1 above."
    return by_size(rows, lambda size: 1.2 if size <= 16 * KIB else 1.1, target, "pattern")


def reductions(rows: list[Row]) -> Blocks:
    return by_size(rows, lambda _: 1, "1.", "reduction")


def ucx(rows: list[Row]) -> Blocks:
    return by_size(rows, lambda _: 1, "1.", "UCX's transport")


def cost_of(variant: str, rows: list[Row], ceiling: float = math.inf) -> str:
    def line(row: Row) -> list[str]:
        both = [time_text(row.time(label)) for label in (OWN, variant)]
        slower = ratio(row.times[variant], row.times[OWN])
        return [size_text(row.size), *both, at_most(slower, ceiling)]

    return table(["size", "plain (µs)", f"{variant} (µs)", "ratio"], [line(row) for row in rows])


def encrypted(rows: list[Row]) -> Blocks:
    yield "An allreduce over TCP on loopback."
    yield cost_of(ENCRYPTED, rows)


def listening(rows: list[Row]) -> Blocks:
    yield "A ping-pong's round trip. The target is a ratio of at most 2."
    yield cost_of(LISTENING, rows, 2)


def ops(rows: list[Row]) -> Blocks:
    heading = ["memory", "size", "float32 SUM (µs)"]
    heading += [f"{label} (at most {OP_CEILINGS[label]})" for label in OPS]
    lines = [
        [row.topic, size_text(row.size), time_text(row.time(OWN))]
        + [at_most(ratio(row.times[label], row.times[OWN]), OP_CEILINGS[label]) for label in OPS]
        for row in rows
    ]
    yield "An allreduce's time, over that of float32 SUM on as many bytes."
    yield table(heading, lines)


def work(rows: list[Row]) -> Blocks:
    lines = []
    for row in rows:
        extra = Spread.of(a - b for a, b in zip(row.times[WORK], row.times[OWN], strict=True))
        both = [time_text(row.time(label)) for label in (OWN, WORK)]
        lines.append([row.topic, size_text(row.size), *both, at_most(extra, WORK_CEILING)])
    yield "An allreduce with `work`, waited for at once, in µs."
    yield table(["ranks", "size", "blocking", WORK, f"extra (at most {WORK_CEILING})"], lines)


def worst(steps: list[tuple[Spread, str]], judged: bool = True) -> list[str]:
    if not steps:
        return ["", ""]
    step, place = max(steps)
    return [at_most(step, CLIFF) if judged else str(step), place]


def cliffs(rows: list[Row]) -> Blocks:
    lines = []
    topics = by_topic(rows)
    for topic, own in topics.items():
        rises, falls, ranks = [], [], int(topic)
        for a, b in pairwise(own):
            place = f"{size_text(a.size)} to {size_text(b.size)}"
            rises.append((ratio(b.times[OWN], a.times[OWN], a.size / b.size), place))
            falls.append((ratio(a.times[OWN], b.times[OWN]), place))
        joins = [
            (ratio(b.times[OWN], a.times[OWN], (ranks - 1) / ranks), size_text(b.size))
            for a in topics.get(str(ranks - 1), [])
            for b in own
            if a.size == b.size
        ]
        lines.append([topic, *worst(rises), *worst(falls), *worst(joins, judged=False)])
    yield (
        "An allreduce's worst steps. From one size to the next, a *rise* is in time per byte,\n"
        f"and a *fall* is in time; the target for both is at most {CLIFF}. The last columns have\n"
        "the rise in time per rank from the group with one rank fewer, which jumps where ranks\n"
        "begin to share cores."
    )
    yield table(["ranks", "rise", "at", "fall", "at", "one more rank", "at"], lines)


def large(rows: list[Row]) -> Blocks:
    base, lines = rows[0], []
    for row in rows:
        scale = row.size / base.size
        steps = [ratio(row.times[OWN], base.times[OWN]), ratio(row.peaks[OWN], base.peaks[OWN])]
        cells = [
            size_text(row.size),
            time_text(row.time(OWN)),
            f"{median(row.peaks[OWN]) / MIB:.1f}",
        ]
        judged = [at_most(step, scale) for step in steps] + [f"{scale:g}"]
        lines.append(cells + ([""] * 3 if row is base else judged))
    yield f"Time, and a rank's peak memory with its tensor, against {size_text(base.size)}."
    yield table(["size", "time (µs)", "peak (MiB)", "time ratio", "peak ratio", "at most"], lines)


def losses(suite: str, row: Row) -> Iterator[list[str]]:
    case = row.topic if suite in ("collectives", "messages") else f"allreduce, {suite}"
    for label in (OWN, GROUP):
        if label in row.times and (speed_up := row.speed_up(label)).median < 1:
            peer = row.peers()[0]
            both = [time_text(row.time(each)) for each in (label, peer)]
            yield [case + label.removeprefix(OWN), size_text(row.size), peer, *both, str(speed_up)]


def where_a_peer_wins(results: Results) -> Blocks:
    races = [
        (suite, row)
        for suite in ("host", "tcp", "ucx", "crowded", "collectives", "messages")
        for row in results.suites.get(suite, [])
        if row.peers()
    ]
    if races:
        lines = [line for race in races for line in losses(*race)]
        heading = ["case", "size", "peer", "c10d (µs)", "peer (µs)", "speed-up"]
        yield "## Where a peer wins"
        yield table(heading, lines) if lines else "In none of these cases."


SECTIONS: dict[str, tuple[str, Callable[[list[Row]], Blocks]]] = {
    "host": ("One host", host),
    "tcp": ("TCP on loopback", tcp),
    "ucx": ("UCX", ucx),
    "encrypted": ("Encryption", encrypted),
    "crowded": ("More ranks than cores", crowded),
    "collectives": ("The other collectives", collectives),
    "messages": ("Messages", messages),
    "reductions": ("The reductions that MPI has", reductions),
    "listening": ("Messages beside a pending receive", listening),
    "busy": ("On busy cores", busy),
    "ops": ("Ops and dtypes", ops),
    "work": ("Calls with work", work),
    "cliffs": ("Cliffs", cliffs),
    "large": ("Large tensors", large),
}


def markdown(results: Results) -> str:
    counts = sorted({len(rows[0].times[OWN]) for rows in results.suites.values()})
    rounds = " or ".join(map(str, counts))
    blocks = [f"{results.machine}. Median (least to greatest) of {rounds} rounds."]
    for name, (title, section) in SECTIONS.items():
        if name in results.suites:
            blocks += [f"## {title}", *section(results.suites[name])]
    return "\n\n".join([*blocks, *where_a_peer_wins(results)])
