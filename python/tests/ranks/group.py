import array
import gc
import itertools
import os
import pickle
import signal
import sys
import threading
import time
import weakref

import numpy as np
from cases import case, chosen, raises

import c10d
from c10d import ReduceOp


class OnlyDLPack:
    def __init__(self, values, legacy=False):
        self.values, self.legacy = values, legacy

    def __dlpack__(self, **options):
        if self.legacy and "max_version" in options:
            raise TypeError("max_version")
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


def total(group):
    return group.size * (group.size + 1) // 2


@case
def reduces_in_place_on_every_kind_of_tensor(group):
    for dtype in "bBhHiIlLqQefdFD":
        for wrap in (lambda a: a, OnlyDLPack, lambda a: OnlyDLPack(a, legacy=True)):
            values = np.full((2, 3), group.rank + 1, dtype)
            group.allreduce(wrap(values))
            assert (values == total(group)).all(), dtype
    for values in (array.array("d", [group.rank + 1]), bytearray([group.rank + 1])):
        group.allreduce(values)
        assert values[0] == total(group)
    truths = np.array([group.rank == 0, False])
    group.allreduce(truths, ReduceOp.MAX)
    assert truths.tolist() == [True, False]
    group.allreduce(np.empty((0, 4)))


@case
def premul_sum_reads_its_tensor_at_each_call(group):
    factor = np.array([1.0])
    op, out = ReduceOp.PREMUL_SUM(factor), np.zeros(2)
    for value in (0.5, 3):
        factor[0] = value * (group.rank + 1)
        group.allreduce(np.ones(2), op, out=out)
        assert (out == value * total(group)).all()


@case
def moves_and_scatters(group):
    rank, size, last = group.rank, group.size, group.size - 1
    everyone, one = np.zeros(size, int), np.zeros(1, int)
    group.allgather(everyone, np.array([rank]))
    assert everyone.tolist() == list(range(size))
    group.scatter(one, everyone * 2 if rank == last else None, root=last)
    assert one == 2 * rank
    group.gather(everyone if rank == last else None, one, root=last)
    assert rank != last or everyone.tolist() == list(range(0, 2 * size, 2))
    group.alltoall(everyone, np.arange(size) + 10 * rank)
    assert (everyone == 10 * np.arange(size) + rank).all()
    group.reduce_scatter(one, np.arange(size), ReduceOp.SUM)
    assert one == rank * size
    group.reduce(one, ReduceOp.MAX, root=last)
    assert one == (last if rank == last else rank) * size
    text = b"root" if rank == last else bytearray(4)
    group.broadcast(text, root=last)
    assert text == b"root"
    tensors = [np.ones(2, np.float32), np.ones(3, np.int8)]
    group.allreduce_many(tensors)
    assert all((tensor == size).all() for tensor in tensors)
    wholes = [np.zeros(size * len(tensor), tensor.dtype) for tensor in tensors]
    group.allgather_many(wholes, tensors)
    assert all((whole == size).all() for whole in wholes)
    with raises(c10d.ArgumentError, "1 outputs for 2 tensors"):
        group.reduce_scatter_many(tensors[:1], wholes)
    group.reduce_scatter_many(tensors, wholes)
    assert all((tensor == size * size).all() for tensor in tensors)


@case
def takes_uneven_parts(group):
    rank, counts = group.rank, list(range(group.size))
    whole, part = np.zeros(sum(counts)), np.full(rank, float(rank))
    group.allgather(whole, part, counts=counts)
    assert (whole == np.repeat(counts, counts)).all()
    group.reduce_scatter(part, whole, counts=np.array(counts))
    assert (part == rank * group.size).all()
    out = np.zeros(rank * group.size)
    group.alltoall(out, whole, out_counts=[rank] * group.size, in_counts=counts)
    assert (out == rank).all()


@case
def passes_messages(group):
    after, before = (group.rank + 1) % group.size, (group.rank - 1) % group.size
    got = np.zeros(100_000, int)
    group.exchange([(np.full(100_000, group.rank), after, 1)], [(got, before, 1)])
    assert (got == before).all()
    work = group.recv(got[:1], tag=2, async_op=True)
    group.send(np.array([7]), after, tag=2)
    assert work.source == before and got[0] == 7
    with raises(c10d.ArgumentError, "recv"):
        print(group.barrier().source)


@case
def makes_subgroups(group):
    with group.split(group.rank % 2, key=-group.rank) as half:
        assert half.rank == (group.size - 1 - group.rank) // 2
        half.barrier()
    assert group.split(-1) is None
    first = group.from_ranks([0])
    assert (first is not None) == (group.rank == 0)


@case
def fortran_order_meets_row_major(group):
    values = np.arange(6.0).reshape(2, 3)
    own = np.array(values, order="CF"[group.rank % 2])
    group.allreduce(own)
    assert (own == group.size * values).all()
    own[:] = values * (group.rank == 1)
    group.broadcast(own, root=1)
    assert (own == values).all()
    ones, got = np.ones((2, 2)), np.zeros((2, 2))
    time.sleep(0.05 * group.rank)
    group.allreduce(ones, async_op=True)
    group.exchange([(ones.T, group.rank, 0)], [(got, group.rank, 0)])
    assert (got == group.size).all()
    with raises(c10d.ArgumentError, "in a blocking call"):
        group.allreduce(np.asfortranarray(values), async_op=True)


@case
def moving_needs_no_dtype(group):
    records = np.array([(1, 2.5), (3, 4.5)], [("One", "i1"), ("two", "f8")])
    times = np.array(["2020-01-01", "2021-06-30"], "datetime64[D]")
    for values in (records, times, np.array(["ab", "cde"]), np.array([b"f", b"gh"])):
        own = values.copy() if group.rank == 0 else np.zeros_like(values)
        group.broadcast(own)
        out = np.zeros(2 * group.size, values.dtype)
        group.allgather(out, own, counts=[2] * group.size)
        assert (out == np.tile(values, group.size)).all()
        with raises(c10d.TensorTypeError, "no dtype"):
            group.allreduce(own)
    for objects in (np.array([None]), np.zeros(1, "M8[s],O")):
        with raises(c10d.TensorTypeError, "no dtype"):
            group.broadcast(objects)
    with raises(c10d.TensorTypeError, "different sizes"):
        group.allgather(np.zeros(group.size, "U2"), np.zeros(2, "U1"))


@case
def refuses_and_goes_on(group):
    values, frozen = np.ones(4), np.ones(4)
    frozen.flags.writeable = False
    for tensor in (frozen, OnlyDLPack(frozen), bytes(4)):
        with raises(c10d.ArgumentError, "read-only"):
            group.allreduce(tensor)
    for tensor in (values[::2], OnlyDLPack(values[::2])):
        with raises(ValueError, "contiguous"):
            group.allreduce(tensor)
    with raises(TypeError, "neither DLPack nor a buffer"):
        group.allreduce([1, 2])
    with raises(TypeError, "no dtype"):
        group.allreduce(np.ones(1, ">f4"))
    with raises(c10d.TensorTypeError, "BOR cannot reduce float64"):
        group.allreduce(values, ReduceOp.BOR)
    with raises(TypeError, "ReduceOp.PREMUL_SUM(0.5)"):
        group.allreduce(values, ReduceOp.PREMUL_SUM)
    with raises(ValueError, "one count for each"):
        group.allgather(values, values, counts=[1] * (group.size + 1))
    with raises(ValueError, "one count for each"):
        group.alltoall(values, values, out_counts=[1] * group.size)
    with raises(TypeError, "asynk"):
        group.barrier(asynk=True)
    with raises(TypeError):
        group.broadcast(values, root="0")
    with raises(ValueError, "only `recv`"):
        group.send(values, None)
    with raises(ValueError, "at least one rank"):
        c10d.Group(rank=0, size=0)
    with raises(ValueError, "positive"):
        group.barrier(timeout=0)
    group.allreduce(frozen, out=values)
    assert (values == group.size).all()


@case
def a_refusal_on_one_rank_is_a_mismatch(group):
    if group.rank == 1:
        with raises(c10d.ArgumentError):
            group.allreduce(bytes(1))
    with raises(c10d.MismatchError, "rank 1"):
        group.allreduce(bytearray(1))


@case
def a_dropped_work_keeps_its_tensor(group):
    if group.rank == 0:
        values = np.ones(1 << 20)
        alive = weakref.ref(values)
        group.allreduce(values, async_op=True)
        del values
        gc.collect()
        assert alive() is not None
        for peer in range(1, group.size):
            group.send(b"", peer, async_op=True)
        group.sync()
        assert alive() is None
    else:
        group.recv(bytearray(), 0)
        group.allreduce(np.ones(1 << 20))


@case
def a_call_releases_the_gil(group):
    """The others come only once a second thread of rank 0 has run beside its barrier."""

    def release_the_others():
        time.sleep(0.1)
        for peer in range(1, group.size):
            group.send(b"", peer, async_op=True)

    if group.rank == 0:
        threading.Thread(target=release_the_others).start()
    else:
        group.recv(bytearray(), 0)
    group.barrier(timeout=20)


def press_ctrl_c_soon():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()


@case
def ctrl_c_leaves_a_work_running(group):
    values = np.ones(1)
    if group.rank == 0:
        work = group.allreduce(values, async_op=True)
        assert not work.wait(0.01) and not work.done()
        press_ctrl_c_soon()
        with raises(KeyboardInterrupt):
            work.wait()
        for peer in range(1, group.size):
            group.send(b"", peer, async_op=True)
        assert work.wait()
    else:
        group.recv(bytearray(), 0)
        group.allreduce(values)
    assert values == group.size


def interrupt_rank_0_in(group, call):
    if group.rank == 0:
        press_ctrl_c_soon()
        with raises(KeyboardInterrupt):
            call()
        with raises(c10d.AbortedError, "interrupted"):
            group.barrier()
    else:
        with raises(c10d.PeerError, "rank 0"):
            group.recv(bytearray(1), 0, tag=9)
    with group.shrink() as survivors:
        assert survivors.size == group.size


@case
def ctrl_c_aborts_a_blocking_collective(group):
    interrupt_rank_0_in(group, group.barrier)


@case
def ctrl_c_aborts_a_blocking_receive(group):
    interrupt_rank_0_in(group, lambda: group.recv(bytearray(1)))


@case
def a_signal_handler_cannot_enter_the_call_that_it_interrupted(group):
    def handle(*_):
        for call in (group.barrier, group.sync, lambda: group.send(b"", 1)):
            with raises(c10d.ArgumentError, "signal handler"):
                call()
        side.barrier()

    side = group.split(0)
    if group.rank == 0:
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
    else:
        side.barrier()
    group.barrier()


def interrupt_at(step):
    """Raises Ctrl-C's exception after so many returns from C, which is where Python would."""
    steps = itertools.count()

    def profile(frame, event, argument):
        if event == "c_return" and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(profile)


@case
def ctrl_c_at_any_point_frees_nothing_under_a_call(group):
    alone = group.from_ranks([group.rank])
    for step in itertools.count():
        earlier, later = np.zeros(1), np.zeros(1)
        alive = weakref.ref(earlier)
        alone.recv(earlier, 0, async_op=True)
        del earlier
        try:
            interrupt_at(step)
            alone.recv(later, tag=1, async_op=True)
            sys.setprofile(None)
            break
        except KeyboardInterrupt:
            pass
        assert alive() is not None, step
        alone.send(np.ones(1), 0)
        alone.send(np.ones(1), 0, tag=1, async_op=True)
    alone.abort()


@case
def a_good_exit_lets_what_is_under_way_finish(group):
    values = np.ones(1)
    with raises(SystemExit), group:
        time.sleep(0.05 * group.rank)
        group.allreduce(values, async_op=True)
        sys.last_value = ValueError("as pytest leaves one")
        sys.exit(0)
    del sys.last_value
    assert values == group.size


@case
def closing_ends_another_threads_call(group):
    def wait():
        with raises(c10d.Error):
            group.recv(bytearray(1))
        ended.set()

    ended = threading.Event()
    thread = threading.Thread(target=wait)
    thread.start()
    time.sleep(0.2)
    group.close()
    thread.join()
    assert ended.is_set()
    group.abort()
    with raises(c10d.ArgumentError, "closed"):
        group.barrier()


@case
def a_forked_child_leaves_the_group_alone(group):
    work = group.recv(bytearray(), (group.rank - 1) % group.size, async_op=True)
    child = os.fork()
    if child == 0:
        with group:
            for call in (group.barrier, work.wait):
                with raises(c10d.ArgumentError, "forked child"):
                    call()
            sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    group.send(b"", (group.rank + 1) % group.size)
    work.wait()


@case
def a_late_rank_is_named(group):
    if group.rank == 1:
        with raises(c10d.Error):
            group.recv(bytearray(1), 0)
    else:
        with raises(TimeoutError, "rank 1"):
            group.barrier(timeout=0.3)


@case
def ops_travel_in_pickles(group):
    ops = [ReduceOp.MAX, ReduceOp.PREMUL_SUM(2**63 + 1), ReduceOp.PREMUL_SUM(0.1)]
    stored = bytearray(pickle.dumps(ops if group.rank == 0 else None).ljust(512))
    group.broadcast(stored)
    assert pickle.loads(stored) == ops


for each in chosen():
    own = c10d.Group()
    each(own)
    own.close()
