"""Hosts for tests: network namespaces on a switch, which is a namespace too."""

import os
import subprocess


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def can_make_namespaces():
    name = f"c10d-{os.getpid()}-probe"
    try:
        made = subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode == 0
    except OSError:
        return False
    if made:
        ip(f"netns delete {name}")
    return made


class Network:
    """Host n is 10.77.0.n+1 and fd77::n+1. The switch has a second bridge, for partitions."""

    def __init__(self, stack, name, size):
        name = f"c10d-{os.getpid()}-{name}"
        self.switch, self.hosts = f"{name}-switch", [f"{name}-{host}" for host in range(size)]
        for namespace in [self.switch, *self.hosts]:
            ip(f"netns add {namespace}")
            stack.callback(ip, f"netns delete {namespace}")
        for bridge in ("main", "aside"):
            ip(f"-n {self.switch} link add {bridge} up type bridge")
        for index, host in enumerate(self.hosts):
            pair = f"type veth peer eth0 netns {host}"
            ip(f"-n {self.switch} link add port{index} up master main {pair}")
            ip(f"-n {host} address add {self.address(index)}/24 dev eth0")
            ip(f"-n {host} address add fd77::{index + 1}/64 dev eth0 nodad")
            ip(f"-n {host} link set eth0 up")
            ip(f"-n {host} link set lo up")

    @staticmethod
    def address(host):
        return f"10.77.0.{host + 1}"

    def inside(self, host):
        return ["ip", "netns", "exec", self.hosts[host]]

    def move(self, hosts, bridge):
        for host in hosts:
            ip(f"-n {self.switch} link set port{host} master {bridge}")

    def bytes_sent(self, host):
        command = [*self.inside(host), "cat", "/sys/class/net/eth0/statistics/tx_bytes"]
        return int(subprocess.check_output(command))
