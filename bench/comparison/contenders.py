"""Finding the peers, and how each is configured.

Where no one configuration is best at every size, a peer runs in several, and the fastest counts.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from .jobs import Contender, Failure, Limit, cores
from .results import OWN

ROOT = Path(__file__).resolve().parents[2]

Configurations = dict[str, tuple[str, ...]]  # environment settings, by name


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output_of(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.stdout if result.returncode == 0 else ""


def mca(**parameters: object) -> tuple[str, ...]:
    return tuple(f"OMPI_MCA_{name}={value}" for name, value in parameters.items())


PML_UCX = mca(pml="ucx", pml_ucx_tls="any", pml_ucx_devices="any")


@dataclass(frozen=True)
class Mpi:
    family: str
    version: str
    compiler: str
    launcher: str

    @property
    def name(self) -> str:
        return f"{self.family} {self.version}"

    @property
    def major(self) -> int:
        return int(self.version.split(".")[0])

    @property
    def libraries(self) -> Path:
        return Path(self.compiler).parents[1] / "lib"

    def tool_says(self, name: str) -> str:
        tool = Path(self.compiler).with_name(name)
        return output_of(str(tool)) if tool.exists() else ""

    def program(self, build: Path) -> Path:
        return build / "bin" / f"mpi_bench-{self.name.replace(' ', '-')}"

    def compile(self, build: Path) -> None:
        """The loop is the very object code that `c10d bench` runs."""
        compiler = os.environ.get("CC", "cc")
        command = [self.compiler, "-O2", "-D_GNU_SOURCE", str(ROOT / "bench/mpi_bench.c")]
        command += [f"-I{ROOT / folder}" for folder in ("include", "src", "tools")]
        command += [str(build / f"lib/libc10d_{name}.a") for name in ("tools", "internal")]
        command += ["-pthread", "-ldl", f"-Wl,-rpath,{self.libraries}"]
        command += ["-o", str(self.program(build))]
        subprocess.run(
            command, env=os.environ | {"OMPI_CC": compiler, "MPICH_CC": compiler}, check=True
        )

    def open_mpi_configurations(self, ranks: int, tcp: bool) -> Configurations:
        common = mca(pml="ob1", mpi_yield_when_idle=int(ranks > len(cores())))
        if not shutil.which("ssh"):
            common += ("OMPI_MCA_plm_rsh_agent=false", "PRTE_MCA_plm_ssh_agent=false")
        if tcp:
            return {"": common + mca(btl="self,tcp", btl_tcp_if_include="lo")}
        if self.major < 5:
            common += mca(btl="self,vader")
            two_copies = mca(btl_vader_single_copy_mechanism="none")
        else:
            common += mca(btl="self,sm")
            two_copies = mca(smsc="^cma,knem,xpmem")
        found = {"": common, "two copies": common + two_copies}
        if self.major >= 5 and "pml: ucx" in self.tool_says("ompi_info"):
            found["UCX"] = (*common, *PML_UCX, "UCX_TLS=self,sm")
        return found

    def mpich_configurations(self, tcp: bool) -> Configurations:
        ucx = ("UCX_NET_DEVICES=lo",)
        provider = ("FI_PROVIDER=tcp", "FI_TCP_IFACE=lo")
        ofi = ("MPIR_CVAR_CH4_NETMOD=ofi", *provider)
        if tcp:
            apart = ("MPIR_CVAR_NOLOCAL=1",)
            found: Configurations = {"": (*apart, *ucx, "UCX_TLS=self,tcp", *provider)}
            has_both = re.search("Device:.*ucx.*ofi", self.tool_says("mpichversion"))
            return found | ({"libfabric": apart + ofi} if has_both else {})
        if self.major < 5:
            return {"": ucx}
        choice = "MPIR_CVAR_CH4_CMA_ENABLE"
        return {"": (*ucx, f"{choice}=1"), "two copies": (*ucx, f"{choice}=0")}

    def contenders(self, build: Path, ranks: int, tcp: bool) -> list[Contender]:
        launcher: tuple[str, ...] = (self.launcher, "--bind-to", "none")  # rank.sh binds
        if self.family == "Open MPI":
            launcher += ("--allow-run-as-root", "--oversubscribe")
            configurations = self.open_mpi_configurations(ranks, tcp)
        else:
            launcher += ("-hosts", "127.0.0.1", "-launcher", "fork", "-iface", "lo")
            configurations = self.mpich_configurations(tcp)
        program = (str(self.program(build)), "--batch")
        return [
            Contender(
                f"{self.name}, {name}".rstrip(", "),
                launcher,
                program,
                settings,
                ranks,
                over_tcp=tcp,
            )
            for name, settings in configurations.items()
        ]


def mpis_in(path: str | None) -> list[Mpi]:
    found = []
    for suffix in ("", ".openmpi", ".mpich"):  # Debian installs them side by side
        compiler, launcher = (
            shutil.which(name + suffix, path=path) for name in ("mpicc", "mpirun")
        )
        if not compiler or not launcher:
            continue
        text = output_of(launcher, "--version")
        if version := re.search(r"(Open MPI|OpenRTE|HYDRA)\D*(\d+(\.\d+)+)", text):
            family = "MPICH" if version[1] == "HYDRA" else "Open MPI"
            found.append(Mpi(family, version[2], compiler, launcher))
    return found


def gloo_name(python: str) -> str | None:
    """Asks for the version without importing torch, which is slow."""
    version = output_of(python, "-c", "import importlib.metadata as m; print(m.version('torch'))")
    return f"Gloo {version.strip()}" if version else None


class Field:
    """Everything that can take part."""

    def __init__(self, build: Path, prefixes: list[Path], python: str | None, wanted: str) -> None:
        self.build = build.resolve()
        self.c10d_program = str(self.build / "bin/c10d")
        if not Path(self.c10d_program).exists():
            raise Failure(
                f"{self.c10d_program} is missing; run scripts/build first, or pass --build"
            )
        mpis = mpis_in(None)
        for prefix in prefixes:
            if not (found := mpis_in(str(prefix.resolve() / "bin"))):
                note(f"skipped: {prefix}/bin has no mpicc and mpirun of Open MPI or MPICH")
            mpis += found
        by_name = {mpi.name: mpi for mpi in mpis if re.search(wanted, mpi.name)}
        self.mpis = [by_name[name] for name in sorted(by_name)]
        for mpi in self.mpis:
            mpi.compile(self.build)
        self.python = shutil.which(python or "python3") or ""
        gloo = gloo_name(self.python) if self.python else None
        self.gloo = gloo if gloo and re.search(wanted, gloo) else None
        names = [*by_name, self.gloo or ""]
        for peer in ("Open MPI 4", "Open MPI 5", "MPICH", "Gloo"):
            if not any(name.startswith(peer) for name in names):
                note(f"skipped: {peer} was not found, or not chosen (--mpi, --torch, --peers)")

    def c10d(self, ranks: int = 2, tcp: bool = False) -> Contender:
        program = (self.c10d_program, "bench", "--batch")
        settings = ("C10D_TRANSPORT=tcp",) if tcp else ()
        return Contender(OWN, (self.c10d_program, "run"), program, settings, ranks, over_tcp=tcp)

    def on_ucx(self, ranks: int, transport: str) -> dict[str, list[Contender]]:
        """For each Open MPI that has UCX: it and c10d, on that transport of that very UCX."""
        pairs = {}
        for mpi in self.mpis:
            if mpi.family == "Open MPI" and "pml: ucx" in mpi.tool_says("ompi_info"):
                settings = (f"UCX_TLS=self,{transport}", "UCX_NET_DEVICES=lo")
                plain = mpi.contenders(self.build, ranks, False)[0]
                own = ("C10D_TRANSPORT=ucx", f"LD_LIBRARY_PATH={mpi.libraries}")
                pairs[mpi.name] = [
                    replace(each, settings=(*more, *settings), over_tcp=transport == "tcp")
                    for each, more in ((self.c10d(ranks), own), (plain, plain.settings + PML_UCX))
                ]
        return pairs

    def gloo_contenders(self, ranks: int) -> list[Contender]:
        """Gloo uses TCP on one host too. Its threads can gain from not being bound."""
        if not self.gloo:
            return []
        program = (self.python, str(ROOT / "bench/gloo_bench.py"), "{folder}/store")
        lacks = tuple(
            f"{name}_uneven" for name in ("reduce_scatter", "allgather", "gather", "scatter")
        )
        lacks += ("swap", "ping_pong")
        launcher, settings = (self.c10d_program, "run"), ("GLOO_SOCKET_IFNAME=lo",)
        bound = Contender(self.gloo, launcher, program, settings, ranks, lacks=lacks)
        return [bound, replace(bound, label=f"{self.gloo}, unbound", bound=False)]

    def peers(self, ranks: int = 2, tcp: bool = False) -> list[Contender]:
        found = [each for mpi in self.mpis for each in mpi.contenders(self.build, ranks, tcp)]
        return found + self.gloo_contenders(ranks)

    def limits(self, kinds: dict[str, str]) -> dict[str, Limit]:
        program = self.build / "bin/limits_bench"
        if program.exists() and len(cores()) > 1:
            return {label: Limit(program, kind) for label, kind in kinds.items()}
        note(f"skipped: the limits need two cores and {program}")
        return {}
