#!/usr/bin/env python3
"""Jobs on several hosts, which are network namespaces. Needs root.

Usage: hosts.py BUILD [TEST...]. MPIRUN and MPIEXEC name Open MPI's and MPICH's launchers.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

from network import Network, can_make_namespaces, ip

BIN = Path(sys.argv.pop(1)).resolve() / "bin"
MPIRUN = os.environ.get("MPIRUN", "mpirun")
MPIEXEC = os.environ.get("MPIEXEC", "mpiexec.mpich")
SMALL = ["sum_across_hosts"]
THOROUGH = [*SMALL, "allreduce_every_dtype_and_op", "allreduce_many_sizes", "random_program=7"]
CAPTURE = """
import select, socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
wire.bind(("eth0", 0))
print("ready", flush=True)
while wire in select.select([wire, sys.stdin], [], [])[0]:
    sys.stdout.buffer.write(wire.recv(1 << 16))
"""
PRETEND_RDMA = """
if [ "$RANK" -lt "$RANKS_WITH_RDMA" ]; then
    mount -t tmpfs none /dev
    mknod -m 666 /dev/null c 1 3
    mkdir /dev/infiniband /dev/shm /dev/class
    cp -a /sys/class/net /dev/class
    mkdir -p /dev/class/infiniband/mlx5_0/ports/1
    echo "4: ACTIVE" > /dev/class/infiniband/mlx5_0/ports/1/state
    mount --bind /dev/class /sys/class
fi
exec "$@"
"""


class Hosts(unittest.TestCase):
    def setUp(self):
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.network = Network(self.stack, "hosts", 3)
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))

    def start(self, host, command, **variables):
        environment = os.environ | {"C10D_TIMEOUT": "60s"} | variables
        process = subprocess.Popen(
            self.network.inside(host) + command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.stack.callback(process.kill)
        return process

    def finish(self, processes, status=0):
        output = "".join(process.communicate(timeout=200)[0] for process in processes)
        self.assertEqual([p.returncode for p in processes], [status] * len(processes), output)
        return output

    def job(self, placement, cases, status=0, masters=None, before=(), **variables):
        """Rank r runs on host placement[r]."""
        variables |= {"WORLD_SIZE": str(len(placement)), "MASTER_PORT": "29500"}
        masters = masters or [self.network.address(placement[0])] * len(placement)
        command = [*before, BIN / "ranks", *cases]
        processes = [
            self.start(host, command, RANK=str(rank), MASTER_ADDR=masters[rank], **variables)
            for rank, host in enumerate(placement)
        ]
        return self.finish(processes, status)

    def add_interface(self, host, name, address):
        """One that leads nowhere."""
        ip(f"-n {self.network.hosts[host]} link add {name} up type veth peer {name}-end")
        ip(f"-n {self.network.hosts[host]} link set {name}-end up")
        ip(f"-n {self.network.hosts[host]} address add {address} dev {name}")

    def test_any_placement_gives_the_same_bits(self):
        self.job([0, 0, 0, 0, 1, 1, 1], THOROUGH)
        self.job([1, 0, 1, 0], [*SMALL, "allreduce_many_sizes"])
        for placement in ([0, 0, 0, 1, 1, 2], [0, 1, 2, 2, 0]):
            self.job(
                placement,
                [*THOROUGH[:3], "outputs_can_stay_wide=9001", "user_ops_keep_the_ranks_order"],
                C10D_ALGORITHM="by_host",
            )

    def test_each_host_sends_the_tensor_about_once(self):
        self.job([0] * 4 + [1] * 4, ["sum_across_hosts=64"])
        ratios = [self.network.bytes_sent(host) / (64 << 20) for host in (0, 1)]
        print(f"each host sent {ratios[0]:.3f} and {ratios[1]:.3f} times the tensor")
        self.assertLessEqual(max(ratios), 1.1)

    def test_splits_by_host(self):
        self.job([1, 0, 1, 2, 0, 1], ["knows_job_ranks_after_two_splits"])

    def test_a_newcomer_from_a_new_host_may_knock_at_any_other(self):
        variables = {"WORLD_SIZE": "3", "MASTER_PORT": "29500", "MASTER_ADDR": "10.77.0.2"}
        command = [BIN / "survivors"]
        first = variables | {"MASTER_ADDR": "10.77.0.1"}
        ranks = [
            self.start(host, command, RANK=str(rank), **first)
            for rank, host in enumerate([0, 1, 1])
        ]
        newcomer = self.start(2, command, RANK="1", C10D_RESTART="1", **variables)
        self.assertIn("now rank 1, finished with 3", self.finish([newcomer, ranks[0], ranks[2]]))

    def test_a_bridge_address_that_every_host_has(self):
        for host in range(3):
            self.add_interface(host, "docker0", "172.17.0.1/16")
        self.job([0, 1, 2, 2], [*SMALL, "create_through_a_file=" + str(self.folder / "store")])

    def test_addresses_that_lead_nowhere(self):
        for host in range(3):
            self.add_interface(host, "ib0", f"10.88.0.{host + 1}/24")
            ip(f"-n {self.network.hosts[host]} -4 address flush dev eth0")
        self.job([0, 1, 2], ["create_through_a_file=" + str(self.folder / "store")])

    def test_ipv4_and_ipv6_ranks(self):
        self.job([0, 1, 2], SMALL, masters=["10.77.0.1", "[fd77::1]", "10.77.0.1"])
        self.job([0, 0], SMALL, masters=["[::1]", "::1"], C10D_TRANSPORT="tcp")

    def test_the_hosts_own_name_need_not_resolve(self):
        rename = ["unshare", "--uts", "sh", "-c", 'hostname "node$((RANK / 2))"; exec "$@"', "sh"]
        self.job([0, 0, 1], SMALL, masters=["node0", "node0", "10.77.0.1"], before=rename)

    def test_a_name_is_waited_for(self):
        variables = {"RANK": "1", "WORLD_SIZE": "2", "MASTER_PORT": "1", "C10D_TIMEOUT": "1s"}
        late = self.start(1, [BIN / "ranks", *SMALL], MASTER_ADDR="late.invalid", **variables)
        self.assertIn('within 1000 ms; tried the name "late.invalid"', self.finish([late], 1))

    def test_the_interface_can_be_chosen(self):
        for host in range(2):
            self.add_interface(host, "ib0", f"10.88.0.{host + 1}/24")
        self.job([0, 1], SMALL, C10D_INTERFACE=" ETH0 ", GLOO_SOCKET_IFNAME="ib0")
        output = self.job([0, 1], SMALL, 1, GLOO_SOCKET_IFNAME="ib0", C10D_TIMEOUT="2s")
        self.assertIn("(tried 10.88.0.2:", output)

    def test_loopback_alone_is_named(self):
        output = self.job([0, 1], SMALL, 1, GLOO_SOCKET_IFNAME="lo")
        self.assertEqual(output.count("check C10D_INTERFACE and GLOO_SOCKET_IFNAME"), 2)

    def test_clones_of_one_machine_are_told_apart(self):
        """Without /proc, and with one name, only their interfaces differ."""
        if not (BIN / "stencil_mpi").exists():
            self.skipTest("a sanitizer needs /proc")
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc; exec "$@"', "sh"]
        self.assertIn("2 of 3 ranks", self.job([0, 0, 1], SMALL, before=hide))

    def test_an_unknown_interface_is_named(self):
        variables = {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "10.77.0.1", "MASTER_PORT": "1"}
        process = self.start(0, [BIN / "ranks", *SMALL], C10D_INTERFACE="eth9", **variables)
        self.assertIn("with an address: eth0", self.finish([process], 1))

    def test_a_job_on_one_host_listens_only_there(self):
        listing = ["report_the_listeners"]
        self.assertIn(
            "listens on loopback",
            self.job([0, 0], listing, masters=["127.0.0.1"] * 2, GLOO_SOCKET_IFNAME="eth0"),
        )
        run = [BIN / "c10d", "run", "-n", "2", BIN / "ranks", *listing]
        self.assertIn("listens on loopback", self.finish([self.start(0, run)]))
        self.assertIn("listens everywhere", self.job([0, 1], listing))

    def need_sodium(self):
        if "needs libsodium" in subprocess.getoutput(f"C10D_SECRET=x {BIN}/c10d info"):
            self.skipTest("built without libsodium")

    def overhear(self, **variables):
        """What passes host 1's interface during a job."""
        command = [*self.network.inside(1), sys.executable, "-c", CAPTURE]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as capture:
            capture.stdout.readline()
            rename = ["unshare", "--uts", "sh", "-c", 'hostname hideout; exec "$@"', "sh"]
            self.job([0, 1], ["words_travel"], before=rename, C10D_SECRET="sesame", **variables)
            return capture.communicate(timeout=60)[0]

    def test_nothing_can_be_read_on_an_encrypted_wire(self):
        self.need_sodium()
        plain, encrypted = self.overhear(), self.overhear(C10D_ENCRYPT="1")
        for words in (b"attack at dawn", b"hideout"):
            self.assertTrue(words in plain and words not in encrypted and len(encrypted) > 4000)

    def test_ucx_is_chosen_where_all_have_an_rdma_device(self):
        """The device is only files, so UCX goes on to use TCP."""
        if "UCX:     none" in subprocess.getoutput(f"{BIN}/c10d info"):
            self.skipTest("there is no UCX")
        variables = {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "eth0", "UCX_MEM_EVENTS": "n"}
        variables |= {"UCX_MODULES": "^ib,rdmacm", "LSAN_OPTIONS": "intercept_tls_get_addr=0"}
        before = ["unshare", "--mount", "sh", "-ec", PRETEND_RDMA, "sh"]
        cases = ["report_the_backend", *SMALL, "allreduce_many_sizes", "messages_arrive_in_order"]
        output = self.job([0, 0, 1, 2], cases, before=before, RANKS_WITH_RDMA="4", **variables)
        self.assertIn("uses ucx", output)
        astray = variables | {"C10D_TRANSPORT": "ucx", "UCX_NET_DEVICES": "lo"}
        self.assertIn("uses gloo_tcp", self.job([0, 1, 0, 1], cases[:2], **astray))
        output = self.job([0, 1], cases[:1], before=before, RANKS_WITH_RDMA="1", **variables)
        self.assertIn("uses gloo_tcp", output)

    def test_the_fabric_is_timed_host_by_host(self):
        variables = {"WORLD_SIZE": "4", "MASTER_PORT": "29500", "MASTER_ADDR": "10.77.0.1"}
        ranks = [
            self.start(host, [BIN / "c10d", "fabric"], RANK=str(rank), **variables)
            for rank, host in enumerate([0, 1, 0, 2])
        ]
        self.assertRegex(
            self.finish(ranks),
            "(?s)no active RDMA device\nrank 0 .* rank 1 .*\nrank 1 .* rank 3 .*\nrank 3 .*All",
        )

    def test_a_secret(self):
        self.need_sodium()
        self.job([0, 0, 1], [*SMALL, "split_orders_ranks_and_nests"], C10D_SECRET="open sesame")

    @unittest.skipUnless(
        shutil.which("wirefilter") and shutil.which("nft"), "needs wirefilter, nft"
    )
    def test_delay_and_loss(self):
        switch = self.network.switch
        for tap, bridge in (("near", "aside"), ("far", "main")):
            ip(f"-n {switch} tuntap add {tap} mode tap")
            ip(f"-n {switch} link set {tap} up master {bridge}")
        self.network.move([1], "aside")
        wire = self.folder / "wire"
        for script in (
            f"exec vde_switch --hub --tap near --sock {wire}",
            f"until [ -S {wire}/ctl ]; do sleep 0.1; done;"
            f"exec wirefilter -v {wire}:tap://far -d 5+2",
        ):
            command = ["ip", "netns", "exec", switch, "sh", "-c", script]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            self.stack.enter_context(process)
            self.stack.callback(process.kill)
        rule = "table inet loss { chain in { type filter hook input priority 0; "
        rule += "iifname eth0 numgen random mod 100 < 1 drop; }; }"
        subprocess.run([*self.network.inside(1), "nft", "-f-"], input=rule, text=True, check=True)
        self.job([0, 0, 1, 1], ["sum_across_hosts=2", "messages_arrive_in_order"])

    def remote_shell(self):
        """Stands in for ssh: runs a command on the host that has the address."""
        path = self.folder / "rsh"
        path.write_text(
            '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nn=$((${1##*.} - 1)); shift\n'
            f"exec ip netns exec {self.network.hosts[0][:-1]}$n unshare --uts "
            'sh -c "hostname node$n; $*"\n'
        )
        path.chmod(0o755)
        return str(path)

    def mpirun(self, program, status=0):
        shell = self.remote_shell()
        variables = {"OMPI_MCA_plm_rsh_agent": shell, "PRTE_MCA_plm_ssh_agent": shell}
        variables["ASAN_OPTIONS"] = "detect_leaks=0"  # PMIx does not free everything
        command = [MPIRUN, "--allow-run-as-root", "--bind-to", "none", "-np", "4"]
        command += ["--host", "10.77.0.2:2,10.77.0.3:2", *program]
        return self.finish([self.start(0, command, **variables)], status)

    @unittest.skipUnless(shutil.which(MPIRUN), "there is no mpirun")
    def test_mpirun(self):
        self.assertIn("2 of 4 ranks", self.mpirun([BIN / "ranks", *SMALL, "create_more_groups"]))

    @unittest.skipUnless((BIN / "with_mpi").exists() and MPIRUN == "mpirun", "needs with_mpi")
    def test_mpirun_with_mpi(self):
        self.assertIn("agree", self.mpirun([BIN / "with_mpi", "mpi-first"]))
        self.assertIn("agree", self.mpirun([BIN / "with_mpi", "from-communicator"]))
        self.assertIn("between MPI_Init and", self.mpirun([BIN / "with_mpi", "c10d-first"], 1))

    @unittest.skipUnless(shutil.which(MPIEXEC), "there is no MPICH")
    def test_mpich(self):
        command = [MPIEXEC, "-launcher", "rsh", "-launcher-exec", self.remote_shell(), "-n", "4"]
        command += ["-localhost", "10.77.0.1", "-hosts", "10.77.0.2:2,10.77.0.3:2"]
        command += [BIN / "ranks", *SMALL, "create_more_groups"]
        self.assertIn("2 of 4 ranks", self.finish([self.start(0, command)]))

    def test_slurms_variables(self):
        """As srun sets them on two nodes. scripts/test-launchers uses a real one, on one node."""
        step = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
        step |= {"SLURM_STEP_NUM_NODES": "2", "SLURM_STEP_NODELIST": "10.[77-78,80].0.[1-2],other"}
        command = [BIN / "ranks", *SMALL]
        self.finish([self.start(host, command, SLURM_PROCID=str(host), **step) for host in (0, 1)])


if __name__ == "__main__":
    if not can_make_namespaces():
        print("skipped: jobs on several hosts need root and iproute2")
        sys.exit(0)
    result = unittest.main(exit=False).result
    for test, reason in result.skipped:
        print(f"skipped: {test.id()}: {reason}")
    sys.exit(not result.wasSuccessful())
