import resource
import signal
import threading

import numpy as np
from cases import case, chosen, raises

import c10d


@case
def a_probe_describes_what_a_receive_gets(group):
    assert group.probe(tag=None, timeout=0) is None and group.probe(0, timeout=0.01) is None
    group.barrier()
    group.send(np.arange(group.rank + 1.0), 0, tag=group.rank + 5)
    for _ in range(group.size if group.rank == 0 else 0):
        seen, room = group.probe(tag=None), np.full(9, -1.0)
        work = group.recv_up_to(room, tag=None)
        assert (
            work.message
            == seen
            == c10d.Message(work.source, seen.source + 5, seen.source + 1, "float64")
        )
        assert list(room[seen.count - 1 :][:2]) == [seen.source, -1]
    with raises(c10d.ArgumentError, "None stands for any"):
        group.probe(-1)


@case
def a_long_message_names_both_sizes(group):
    alone = group.split(group.rank)
    alone.send(bytes(7), 0)
    with raises(c10d.MismatchError, "sends 7 uint8, but rank 0 expects at most 3"):
        alone.recv_up_to(bytearray(3))


@case
def any_work_can_be_awaited_or_cancelled(group):
    rooms = [bytearray(1) for _ in range(3)]
    works = [group.recv(room, group.rank, tag=i, async_op=True) for i, room in enumerate(rooms)]
    assert c10d.wait_any(works, 0.01) is None and c10d.wait_any([None]) is None
    timer = threading.Timer(0.05, group.send, (b"x", group.rank), {"tag": 2})
    timer.start()
    assert c10d.wait_any([None, *works]) == 3 and rooms[2] == b"x"
    timer.join()
    assert [work.cancel() for work in works] == [True, True, False]
    with raises(c10d.AbortedError, "cancelled"):
        works[c10d.wait_any(works)].wait()
    assert c10d.wait_any([group.barrier()]) == 0


@case
def a_blocking_message_passes_queued_collectives(group):
    if group.rank == 0:
        work = group.barrier(async_op=True)
        group.send(bytes(1 << 20), 1)
        assert work.done()
        return
    if group.rank == 1:
        group.recv(bytearray(1 << 20), 0)
    group.barrier()


@case
def objects_travel(group):
    ranks, own = range(group.size), {"rank": group.rank, "text": "é" * 50000 * group.rank}
    everyone = group.allgather_object(own)
    assert [each["rank"] for each in everyone] == list(ranks) and everyone[group.rank] == own
    assert group.gather_object(own, root=1) == (everyone if group.rank == 1 else None)
    assert group.broadcast_object(own, root=1) == everyone[1]
    assert group.scatter_object(everyone if group.rank == 0 else None) == own
    pairs = group.alltoall_object((group.rank, peer) for peer in ranks)
    assert pairs == [(peer, group.rank) for peer in ranks]
    work = group.send_object(own, (group.rank + 1) % group.size, tag=3, async_op=True)
    assert group.recv_object(tag=None) == everyone[group.rank - 1] and work.wait()


@case
def all_hear_of_an_object_that_does_not_pickle(group):
    value = threading.Lock() if group.rank == 1 else 0
    for call in (
        lambda: group.allgather_object(value),
        lambda: group.broadcast_object(value, root=1),
        lambda: group.scatter_object([value] * group.size, root=1),
        lambda: group.alltoall_object([value] * group.size),
    ):
        with raises(TypeError, "lock") if value else raises(c10d.ArgumentError, "rank 1"):
            call()
    assert group.allgather_object(1) == [1] * group.size


def switches():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


@case
def a_wait_at_once_runs_the_call_on_this_thread(group):
    alone, values, before = group.split(group.rank), np.ones(1), switches()
    for _ in range(4000):
        alone.allreduce(values, async_op=True).wait()
    assert switches() - before < 1000


@case
def such_a_wait_can_still_be_left(group):
    for leaves_by_ctrl_c in (False, True):
        values = np.ones(1)
        for _ in range(50):
            group.allreduce(values, c10d.ReduceOp.MAX, async_op=True).wait()
        if group.rank != 0:
            group.recv(bytearray(), 0)
        work = group.allreduce(values, async_op=True)
        if group.rank == 0 and leaves_by_ctrl_c:
            with raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                work.wait()
        elif group.rank == 0:
            assert not work.wait(0.02)
        for peer in range(1, group.size if group.rank == 0 else 0):
            group.send(b"", peer, async_op=True)
        assert work.wait() and values == group.size


signal.signal(signal.SIGALRM, signal.default_int_handler)
for each in chosen():
    with c10d.Group() as own:
        each(own)
