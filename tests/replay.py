"""Records what rank 1 says to rank 0, and replays it to a real rank 0. test_handshake.c runs it."""

import os
import socket
import subprocess
import time

ADDRESS = ("127.0.0.1", int(os.environ["MASTER_PORT"]))
WELCOME_BYTES = 152


def start(rank):
    return subprocess.Popen(["ranks", "report_the_group"], env=os.environ | {"RANK": str(rank)})


with socket.create_server(ADDRESS) as listener:
    victim = start(1)
    with listener.accept()[0] as connection:
        connection.sendall(b"c10dmeet".ljust(WELCOME_BYTES, b"\0"))
        recorded = connection.recv(65536)  # which the rank sends in one write
victim.wait()

host = start(0)
while True:
    with socket.socket() as connection:
        if connection.connect_ex(ADDRESS) == 0:
            connection.sendall(recorded)
            answer = connection.makefile("rb").read()
            break
    time.sleep(0.02)
assert start(1).wait() == 0 and host.wait() == 0
print(answer[WELCOME_BYTES + 4 :].split(b"\0")[0].decode())
