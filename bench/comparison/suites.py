"""What is measured, and the rounds."""

from __future__ import annotations

import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

from .contenders import Field, note
from .jobs import Case, Contender, Jobs, Limit, busy_cores, cores
from .results import BARE_TCP, GROUP, KIB, LINE, MEMCPY, MIB, OWN, Row

SIZES = [8, KIB, 16 * KIB, 256 * KIB, MIB, 4 * MIB, 64 * MIB]
WITH_PARTS = ["reduce_scatter", "allgather", "gather", "scatter", "alltoall"]
COLLECTIVES = ["allreduce_many", "reduce", "broadcast", *WITH_PARTS]
COLLECTIVES += [f"{name}_uneven" for name in WITH_PARTS] + ["barrier"]
OPS = {
    "AVG": "--op avg",
    "PREMUL_SUM": "--op premul_sum",
    "bfloat16": "--dtype bfloat16",
    "float16": "--dtype float16",
}
REDUCTIONS = {
    "scan": ("scan", ""),
    "exscan": ("exscan", ""),
    "indexed MAX": ("allreduce_indexed", "--op max"),
    "LOR": ("allreduce", "--op lor --dtype int32"),
    "a user's op": ("allreduce", "--op user"),
}
WORK = "with work"
LISTENING = "with a receive pending"
ENCRYPTED = "encrypted"
FINALISTS = 3
HOPELESS = 4  # times slower than the fastest peer

Entry = tuple[Contender, Case] | Limit


@dataclass(frozen=True)
class Choices:
    """What the command line narrows down."""

    field: Field
    sizes: list[int] | None
    collectives: list[str]
    ranks: int | None


@dataclass
class Heat:
    """Measurements that run back to back, and fill one row."""

    row: Row
    entries: dict[str, Entry]
    thins_out: bool = False  # saves time: only the faster peers run in every round


def entries_of(contenders: list[Contender], case: Case) -> dict[str, Entry]:
    return {each.label: (each, case) for each in contenders if case.collective not in each.lacks}


def host(choices: Choices) -> Iterator[Heat]:
    ranks = choices.ranks or 2
    c10d, peers = choices.field.c10d(ranks), choices.field.peers(ranks)
    limits = choices.field.limits({LINE: "line", MEMCPY: "memcpy"})
    for index, size in enumerate(choices.sizes or SIZES):
        entries = entries_of([c10d, *peers], Case(size))
        entries[GROUP] = c10d, Case(size, options="--memory group")
        entries |= {label: limit for label, limit in limits.items() if label != LINE or index == 0}
        yield Heat(Row(f"{ranks} ranks", size), entries)


def tcp(choices: Choices) -> Iterator[Heat]:
    ranks = choices.ranks or 2
    contenders = [choices.field.c10d(ranks, tcp=True), *choices.field.peers(ranks, tcp=True)]
    limits = choices.field.limits({BARE_TCP: "tcp"})
    for size in choices.sizes or SIZES:
        yield Heat(Row(f"{ranks} ranks", size), {**entries_of(contenders, Case(size)), **limits})


def ucx(choices: Choices) -> Iterator[Heat]:
    for transport in ("tcp", "sm"):
        for peer, pair in choices.field.on_ucx(choices.ranks or 2, transport).items():
            for size in choices.sizes or SIZES:
                yield Heat(Row(f"{transport}, {peer}'s", size), entries_of(pair, Case(size)))


def encrypted(choices: Choices) -> Iterator[Heat]:
    plain = choices.field.c10d(choices.ranks or 2, tcp=True)
    settings = (*plain.settings, "C10D_ENCRYPT=1", f"C10D_SECRET={secrets.token_hex()}")
    contenders = [plain, replace(plain, label=ENCRYPTED, settings=settings)]
    for size in choices.sizes or SIZES:
        yield Heat(Row("allreduce", size), entries_of(contenders, Case(size)))


def crowded(choices: Choices) -> Iterator[Heat]:
    ranks = choices.ranks or 2 * len(cores())
    peers = [peer for peer in choices.field.peers(ranks) if peer.label.startswith("Open MPI")]
    for size in choices.sizes or [8, 16 * KIB, MIB, 16 * MIB]:
        entries = entries_of([choices.field.c10d(ranks), *peers], Case(size))
        yield Heat(Row(f"{ranks} ranks", size), entries)


def collectives(choices: Choices) -> Iterator[Heat]:
    ranks = choices.ranks or 2
    contenders = [choices.field.c10d(ranks), *choices.field.peers(ranks)]
    for name in choices.collectives:
        for size in [0] if name == "barrier" else choices.sizes or SIZES:
            yield Heat(Row(name, size), entries_of(contenders, Case(size, name)), True)


def messages(choices: Choices) -> Iterator[Heat]:
    ranks = choices.ranks or 2
    c10d, peers = choices.field.c10d(ranks), choices.field.peers(ranks)
    for name in ("swap", "ping_pong"):
        for size in choices.sizes or SIZES:
            yield Heat(Row(name, size), entries_of([c10d, *peers], Case(size, name)), True)


def reductions(choices: Choices) -> Iterator[Heat]:
    ranks = choices.ranks or 2
    mpis = [peer for peer in choices.field.peers(ranks) if "MPI" in peer.label]
    for topic, (name, options) in REDUCTIONS.items():
        for size in choices.sizes or [8, KIB, 16 * KIB, MIB, 16 * MIB]:
            entries = entries_of([choices.field.c10d(ranks), *mpis], Case(size, name, options))
            yield Heat(Row(topic, size), entries, True)


def listening(choices: Choices) -> Iterator[Heat]:
    c10d = choices.field.c10d(choices.ranks or 2)
    for size in choices.sizes or SIZES[:3]:
        cases = {OWN: Case(size, "ping_pong"), LISTENING: Case(size, "ping_pong", "--listen")}
        yield Heat(Row("ping_pong", size), {label: (c10d, case) for label, case in cases.items()})


def busy(choices: Choices) -> Iterator[Heat]:
    ranks = choices.ranks or 2
    contenders = [choices.field.c10d(ranks), *choices.field.peers(ranks)]
    for name in ("allreduce", "reduce_scatter_uneven", "allgather_uneven"):
        for size in choices.sizes or [8, 16 * KIB, MIB, 16 * MIB]:
            yield Heat(Row(name, size), entries_of(contenders, Case(size, name)), True)


def ops(choices: Choices) -> Iterator[Heat]:
    c10d = choices.field.c10d(choices.ranks or 2)
    for memory in ("own", "group"):
        for size in choices.sizes or SIZES[3:]:
            entries: dict[str, Entry] = {
                label: (c10d, Case(size, options=f"--memory {memory} {options}"))
                for label, options in {OWN: "", **OPS}.items()
            }
            yield Heat(Row(memory, size), entries)


def work(choices: Choices) -> Iterator[Heat]:
    for topic, bound in (("unbound", False), ("bound to a core", True)):
        c10d = replace(choices.field.c10d(choices.ranks or 2), bound=bound)
        for size in choices.sizes or SIZES[:4]:
            yield Heat(
                Row(topic, size),
                {OWN: (c10d, Case(size)), WORK: (c10d, Case(size, options="--work"))},
            )


def sweep(most: int) -> list[int]:
    """Each power of two, one element more, where a threshold would bite, and half as much again."""
    powers = [1 << shift for shift in range(3, most.bit_length() - 1)]
    return sorted(
        {size for power in powers for size in (power, power + 4, power * 3 // 2)} | {most}
    )


def cliffs(choices: Choices) -> Iterator[Heat]:
    for ranks in [choices.ranks] if choices.ranks else range(2, 10):
        for size in choices.sizes or sweep(64 * MIB if ranks == 2 else 8 * MIB):
            yield Heat(Row(str(ranks), size), {OWN: (choices.field.c10d(ranks), Case(size))})


def large(choices: Choices) -> Iterator[Heat]:
    for size in choices.sizes or [64 * MIB, 640 * MIB]:
        # A label for each size makes a job for each, with a peak of its own.
        c10d = replace(choices.field.c10d(choices.ranks or 2), label=f"{OWN} at {size} B")
        yield Heat(Row("", size), {OWN: (c10d, Case(size))})


@dataclass(frozen=True)
class Suite:
    heats: Callable[[Choices], Iterator[Heat]]
    budget_ms: int  # for each contender, at each size, in each round
    has_busy_cores: bool = False


SUITES = {
    "host": Suite(host, 40),
    "tcp": Suite(tcp, 40),
    "ucx": Suite(ucx, 40),
    "encrypted": Suite(encrypted, 40),
    "crowded": Suite(crowded, 60),
    "collectives": Suite(collectives, 6),
    "messages": Suite(messages, 30),
    "reductions": Suite(reductions, 10),
    "listening": Suite(listening, 30),
    "busy": Suite(busy, 100, has_busy_cores=True),
    "ops": Suite(ops, 30),
    "work": Suite(work, 30),
    "cliffs": Suite(cliffs, 5),
    "large": Suite(large, 200),
}


def outclassed(row: Row) -> list[str]:
    if row.size > 4 * MIB:
        return row.peers()[FINALISTS:]
    if len(row.times[OWN]) != 2:  # one short sample may be a mishap
        return []
    best = {label: min(row.times[label]) for label in row.peers()}
    return [label for label in best if best[label] > HOPELESS * min(best.values())]


def run_heat(heat: Heat, jobs: Jobs, budget_ms: int, order: random.Random) -> None:
    row = heat.row
    for label in order.sample(list(heat.entries), len(heat.entries)):
        entry = heat.entries[label]
        if isinstance(entry, Limit):
            result = {"microseconds": entry.measure(row.size, budget_ms)}
        else:
            result = jobs.running[entry[0]].measure(entry[1], budget_ms)
        row.times.setdefault(label, []).append(result["microseconds"])
        if label == OWN:
            row.peaks.setdefault(label, []).append(result["peak_bytes"])
    if heat.thins_out:
        for label in outclassed(row):
            del heat.entries[label]


def run_suite(
    name: str, choices: Choices, jobs: Jobs, rounds: int, budget_ms: int | None
) -> list[Row]:
    suite, start, order = SUITES[name], time.monotonic(), random.Random(0)
    heats = list(suite.heats(choices))
    entries = [entry for heat in heats for entry in heat.entries.values()]
    jobs.start(entry[0] for entry in entries if not isinstance(entry, Limit))
    for done in range(rounds):
        note(f"{name}: round {done + 1} of {rounds}, at {time.monotonic() - start:.0f} s")
        with busy_cores() if suite.has_busy_cores else nullcontext():
            for heat in heats:
                run_heat(heat, jobs, budget_ms or suite.budget_ms, order)
    note(f"{name}: took {time.monotonic() - start:.0f} s")
    return [heat.row for heat in heats]
