#!/usr/bin/env python3
"""Kills, restarts, stops, delays and cuts off ranks at seeded random times, and checks the outcome.

Each round is one job of the `chaos` case in tests/ranks. It fails if a rank hangs, gets a wrong
result, leaks, or blames the wrong rank, or if the survivors end up in two groups. Partitions need
root, for network namespaces; GPUs need the simulator.
"""

import argparse
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from network import Network, can_make_namespaces

ROOT = Path(__file__).resolve().parent.parent
TIME_LIMIT = 60  # seconds, after which a rank counts as hung
SHORT_TIMEOUT = 1.5
UCX = {"C10D_TRANSPORT": "ucx", "UCX_MEM_EVENTS": "n", "LSAN_OPTIONS": "intercept_tls_get_addr=0"}
BACKENDS = {
    "shm": {},
    "gpu": {},
    "tcp": {"C10D_TRANSPORT": "tcp"},
    "encrypted": {"C10D_TRANSPORT": "tcp", "C10D_SECRET": "sesame", "C10D_ENCRYPT": "1"},
    "ucx_tcp": UCX | {"UCX_TLS": "tcp"},
    "ucx_shm": UCX | {"UCX_TLS": "sm"},
}


class Fault(Exception):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Rank:
    def __init__(self, stack, command, environment):
        self.events, self.noise = [], []
        self.killed, self.started = False, time.monotonic()
        self.process = subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.reader = threading.Thread(target=self.read)
        self.reader.start()
        stack.callback(self.close)

    def read(self):
        for line in self.process.stdout:
            words = line.rstrip().split(" ", 2)
            if len(words) == 3 and words[1].isdigit():
                self.events.append((words[0], int(words[1]) / 1e9, words[2]))
            else:
                self.noise.append(line)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.reader.join()
        self.process.stdout.close()

    def kill(self):
        self.killed = True
        self.process.kill()

    def is_running(self):
        return not self.killed and self.process.poll() is None

    def members(self):
        """Its group, as bits, if the last that it reported was a working one."""
        return int(self.events[-1][2]) if self.events and self.events[-1][0] == "group" else None

    def errors(self):
        return [event for event in self.events if event[0].startswith("C10D_")]


class Round:
    def __init__(self, seed, arguments):
        self.seed, self.arguments, self.random = seed, arguments, random.Random(seed)
        self.fault = self.random.choice(arguments.faults)
        networked = [each for each in arguments.backends if each in ("tcp", "encrypted", "ucx_tcp")]
        backends = networked or ["tcp"] if self.fault == "partition" else arguments.backends
        self.backend = self.random.choice(backends)
        self.size = self.random.randint(3, 5 if self.backend == "gpu" else 7)
        self.spared = self.random.randrange(self.size)
        self.ranks, self.replaced, self.delays = [], [], []

    def start(self, stack):
        reservation = stack.enter_context(socket.socket())
        reservation.bind(("127.0.0.1", 0))
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if self.fault == "partition":
            self.network = Network(stack, self.seed, self.size)
        is_silent = self.fault in ("stop", "kill_and_stop", "partition")
        timeout = SHORT_TIMEOUT if is_silent else 10 * TIME_LIMIT
        self.environment = os.environ | {
            "WORLD_SIZE": str(self.size),
            "MASTER_ADDR": "10.77.0.1" if self.fault == "partition" else "127.0.0.1",
            "MASTER_PORT": str(reservation.getsockname()[1]),
            "C10D_TIMEOUT": str(timeout),
            "C10D_REPRODUCIBLE": "1",  # results are compared with the CPU's bits
            "SIMULATOR_BUILD_DIR": str(self.arguments.build / "tests/simulator"),
        }
        self.environment |= BACKENDS[self.backend]
        self.environment["UCX_NET_DEVICES"] = "eth0" if self.fault == "partition" else "lo"
        if self.fault == "join":
            self.environment["CHAOS_ADMITS"] = "1"
        command = [self.arguments.build / "bin/ranks", f"chaos={self.seed}"]
        if self.backend == "gpu":
            command = [
                ROOT / "scripts/simulate-gpus",
                str(self.size),
                command[0],
                "--cuda",
                command[1],
            ]
        self.stack, self.command = stack, command
        self.ranks = [self.start_rank(rank) for rank in range(self.size)]

    def start_rank(self, rank, **more):
        inside = self.network.inside(rank) if self.fault == "partition" else []
        return Rank(
            self.stack, inside + self.command, self.environment | {"RANK": str(rank)} | more
        )

    def wait_until(self, condition, what):
        deadline = time.monotonic() + TIME_LIMIT
        while not condition():
            if time.monotonic() > deadline:
                raise Fault("hang", what)
            time.sleep(0.005)

    def is_settled(self):
        """Whether the ranks that still run are in working groups of just such ranks."""
        running = sum(1 << index for index, rank in enumerate(self.ranks) if rank.is_running())
        groups = [rank.members() for rank in self.ranks if rank.is_running()]
        return all(group and not group & ~running for group in groups)

    def pause(self, longest):
        time.sleep(self.random.uniform(0, longest))

    def kill(self):
        """Further victims die while the others are shrinking."""
        victims = self.random.sample(self.ranks, self.random.randint(1, self.size - 1) // 2 + 1)
        killed_at = time.monotonic()
        for victim in victims:
            victim.kill()
            self.pause(0.03)
        self.wait_until(self.is_settled, "the survivors made no group")
        survivors = [rank for rank in self.ranks if not rank.killed]
        for rank in survivors:
            if not rank.is_running():
                raise Fault("dropped", "a healthy rank ended")
            status, when, message = rank.errors()[0]
            if status != "C10D_E_PEER" or not any(
                f"(pid {v.process.pid} " in message for v in victims
            ):
                raise Fault("blame", message)
            self.delays.append(when - killed_at)

    def join(self):
        """Each victim is restarted, and may die or stall again while it joins."""
        for _ in range(self.random.randint(1, 3)):
            index = self.random.choice([each for each in range(self.size) if each != self.spared])
            self.ranks[index].kill()
            self.replaced.append(self.ranks[index])
            self.ranks[index] = self.start_rank(index, C10D_RESTART="1")
            self.pause(0.1)
            if self.random.random() < 0.1:
                self.suspend(self.ranks[index], 0.3 if self.random.random() < 0.9 else 5)
        everyone = (1 << self.size) - 1
        self.wait_until(
            lambda: all(
                rank.members() == everyone and rank.events[-1][1] > self.ranks[index].started
                for rank in self.ranks
            )
            or not all(rank.is_running() for rank in self.ranks),
            "the job did not get its size back",
        )
        self.check_survive(self.ranks)

    def check_survive(self, healthy):
        if not all(rank.is_running() for rank in healthy):
            raise Fault("dropped", "a healthy rank ended")

    def suspend(self, victim, longest):
        """It ends early once the others have gone on without it."""
        bit, others = 1 << self.ranks.index(victim), set(self.ranks) - {victim}
        victim.process.send_signal(signal.SIGSTOP)
        end = time.monotonic() + self.random.uniform(0, longest)
        self.wait_until(
            lambda: time.monotonic() > end
            or self.fault != "join"
            and not any((rank.members() or bit) & bit for rank in others if rank.is_running()),
            "a stop",
        )
        victim.process.send_signal(signal.SIGCONT)

    def delay(self):
        self.suspend(self.random.choice(self.ranks), 0.6)
        self.pause(0.1)
        if any(rank.errors() for rank in self.ranks):
            raise Fault("blame", "a slow rank failed the group")

    def stop(self):
        """It goes on at any time: before the timeout, during the shrink, or after it."""
        victim = self.random.choice([rank for rank in self.ranks if not rank.killed])
        healthy = [rank for rank in self.ranks if rank is not victim and not rank.killed]
        self.suspend(victim, 4 * SHORT_TIMEOUT)
        self.wait_until(self.is_settled, "the ranks did not settle")
        if len(healthy) > 1:  # and so a majority
            self.check_survive(healthy)

    def kill_and_stop(self):
        """In either order, and so perhaps in the middle of a shrink."""
        victim = self.random.choice(self.ranks)
        victim.killed = True
        killer = threading.Timer(self.random.uniform(0, 0.03), victim.kill)
        killer.start()
        self.pause(0.03)
        self.stop()
        killer.join()

    def partition(self):
        aside = self.random.sample(range(self.size), self.random.randint(1, self.size // 2))
        self.network.move(aside, "aside")
        self.pause(5 * SHORT_TIMEOUT)
        self.network.move(aside, "main")

    def finish(self):
        self.wait_until(self.is_settled, "the ranks did not settle")
        for rank in self.ranks:
            rank.process.send_signal(signal.SIGUSR1)
        self.wait_until(lambda: all(r.process.poll() is not None for r in self.ranks), "no end")
        for rank in self.ranks:
            rank.reader.join()
            if not rank.killed and rank.process.returncode != 0:
                noise = "".join(rank.noise)
                is_leak = "descriptors" in noise or "leak" in noise.lower()
                raise Fault(
                    "leak" if is_leak else "wrong", f"status {rank.process.returncode}: {noise}"
                )

    def check_one_line_of_groups(self):
        """A job that takes ranks back also grows, so there only its last groups count."""
        kinds = ("finished",) if self.fault == "join" else ("finished", "group")
        groups = {int(each[2]) for rank in self.ranks for each in rank.events if each[0] in kinds}
        if any(a & b not in (a, b) for a in groups for b in groups):
            raise Fault("split", [bin(group) for group in groups])

    def run(self):
        try:
            with ExitStack() as stack:
                self.start(stack)
                self.wait_until(self.is_settled, "the job did not start")
                self.pause(0.1)
                getattr(self, self.fault)()
                self.finish()
                self.check_one_line_of_groups()
        except Fault as fault:
            lines = [f"seed {self.seed} ({self.fault}, {self.backend}, {self.size} ranks): {fault}"]
            for index, rank in enumerate(self.ranks + self.replaced):
                lines += [f"  rank {index}: {event}" for event in rank.events + rank.noise]
            print("\n".join(lines), flush=True)
            return fault.kind
        return None


def parse_arguments():
    def words(text):
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1, help="of the first round")
    parser.add_argument("--jobs", type=int, default=2, help="rounds at once")
    parser.add_argument("--backends", type=words, default="shm,tcp", help=", ".join(BACKENDS))
    parser.add_argument(
        "--faults",
        type=words,
        default="kill,kill,kill,join,join,join,delay,stop,kill_and_stop,partition",
        help="each round draws one entry",
    )
    arguments = parser.parse_args()
    arguments.build = arguments.build.resolve()
    if "partition" in arguments.faults and not can_make_namespaces():
        print("skipped: partitions need root and iproute2")
        arguments.faults = [fault for fault in arguments.faults if fault != "partition"] or [
            "delay"
        ]
    return arguments


def main():
    arguments = parse_arguments()
    rounds = [Round(arguments.seed + index, arguments) for index in range(arguments.rounds)]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        faults = Counter(pool.map(Round.run, rounds))
    print(
        "rounds:", dict(Counter(r.fault for r in rounds)), dict(Counter(r.backend for r in rounds))
    )
    kinds = ["hang", "wrong", "leak", "split", "blame", "dropped"]
    print("faults:", {kind: faults[kind] for kind in kinds})
    delays = sorted(delay for r in rounds for delay in r.delays)
    if delays:
        print(
            f"from a kill to a survivor's error, {len(delays)} times: "
            f"median {statistics.median(delays) * 1000:.0f} ms, "
            f"99th percentile {delays[len(delays) * 99 // 100] * 1000:.0f} ms, "
            f"longest {delays[-1] * 1000:.0f} ms"
        )
    print(f"{faults[None]} passed, {len(rounds) - faults[None]} failed")
    sys.exit(faults[None] != len(rounds))


if __name__ == "__main__":
    main()
