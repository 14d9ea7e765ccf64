"""PyTorch's TCPStore against ours, with each as the server. Usage: torch_store.py BUILD"""

import os
import socket
import subprocess
import sys
from datetime import timedelta

import torch.distributed as dist


def talk(our_role, use_libuv):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | {"STORE_PORT": str(port), "C10D_TIMEOUT": "60s"}
    ours = subprocess.Popen(
        [f"{sys.argv[1]}/bin/ranks", f"talk_to_torch={our_role}"], env=environment
    )
    store = dist.TCPStore(
        "127.0.0.1", port, None, our_role == "join", timedelta(seconds=60), use_libuv=use_libuv
    )
    shared = dist.PrefixStore("shared", store)
    assert store.add("count", 40) == 40
    assert store.compare_set("turn", "", "torch") == b"torch"
    assert store.compare_set("missing", "x", "y") == b"x"
    store.multi_set(["spare", "log"], ["1", "a"])
    store.append("log", "b")
    assert store.multi_get(["spare", "log"]) == [b"1", b"ab"]
    try:
        store.wait(["never"], timedelta(milliseconds=100))
        raise AssertionError("the wait did not time out")
    except RuntimeError:
        pass
    shared.set("from torch", "hello")
    assert shared.get("from c10d") == b"hi"
    assert store.get("turn") == b"c10d" and store.get("count") == b"42"
    assert not store.check(["spare"]) and store.delete_key("log") and store.num_keys() >= 4
    store.set("done", "")
    assert ours.wait(60) == 0


talk("serve", True)
talk("join", True)
talk("join", False)
print("the stores understand each other")
