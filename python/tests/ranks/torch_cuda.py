"""ProcessGroupNCCL's contract. It needs TEST_DEVICE=cuda, and so a real GPU."""

from datetime import timedelta

import torch
import torch.distributed as dist
from cases import case, raises
from torch.multiprocessing.reductions import StorageWeakRef
from torch_cases import gappy, rows, run_cases

import c10d


def hold_stream():
    """For about 0.3 s."""
    torch.cuda._sleep(500_000_000)


def own_gpu():
    return torch.device("cuda", torch.cuda.current_device())


def settle():
    """NCCL connects in a first call, which holds the host."""
    dist.all_reduce(torch.ones(1 << 20))
    torch.cuda.synchronize()
    dist.barrier()


@case
def an_async_call_has_its_own_stream(rank, size):
    tensor = torch.ones(1 << 20)
    settle()
    if rank:
        hold_stream()
    tensor += 1  # which the call must wait for
    work = dist.all_reduce(tensor, async_op=True)
    if rank == 0:
        torch.cuda.current_stream().synchronize()
        assert not work.is_completed()
        work.wait()
        assert not torch.cuda.current_stream().query()  # so it is the stream that waits
    work.wait()
    assert (tensor == 2 * size).all()


@case
def tensors_are_kept_until_the_wait(rank, size):
    for layout in (torch.clone, gappy):
        tensor, total = layout(torch.ones(size << 18)), torch.zeros(1 << 18)
        storage = StorageWeakRef(tensor.untyped_storage())
        settle()
        if rank:
            hold_stream()
        work = dist.reduce_scatter_tensor(total, tensor, async_op=True)
        del tensor
        others = [torch.full((size << 18,), 7.0) for _ in range(4)]  # which would take its memory
        work.wait()
        assert storage.expired() and (total == size).all() and (torch.cat(others) == 7).all()


@case
def a_blocking_call_follows_the_copies_of_an_async_one(rank, size):
    tensor = gappy(torch.ones(1 << 20))
    settle()
    if rank:
        hold_stream()
    dist.all_reduce(tensor, async_op=True)
    dist.all_reduce(tensor)
    assert (tensor == size**2).all()


@case
def a_barrier_waits_for_the_stream(rank, size):
    settle()
    hold_stream()
    dist.barrier()
    assert torch.cuda.current_stream().query()


@case
def a_device_id_binds(rank, size):
    """Only a bound group's barrier waits for the stream, and here nothing else has bound it."""
    group = dist.new_group(device_id=own_gpu())
    hold_stream()
    dist.barrier(group)
    assert torch.cuda.current_stream().query()
    dist.destroy_process_group(group)


@case
def a_graph_holds_blocking_and_async_calls(rank, size):
    tensor = gappy(torch.ones(4))
    settle()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        dist.all_reduce(tensor)
        dist.all_reduce(tensor, async_op=True).wait()
    for value in (1, 2):
        tensor.fill_(value)
        graph.replay()
        assert (tensor == value * size**2).all()


@case
def a_batch_is_one_exchange(rank, size):
    """All ranks send first, and too much for NCCL to buffer."""
    sent, got = torch.full((1 << 23,), float(rank)), torch.empty(1 << 23)
    swap = [
        dist.P2POp(dist.isend, sent, (rank + 1) % size),
        dist.P2POp(dist.irecv, got, (rank - 1) % size),
    ]
    (work,) = dist.batch_isend_irecv(swap)
    work.wait()
    assert (got == (rank - 1) % size).all()


@case
def coalesced_calls_take_one_number(rank, size):
    tensors, before = [rows(0), rows(1)], dist.group.WORLD._get_sequence_number_for_group()
    with dist._coalescing_manager(device=own_gpu()):
        for tensor in tensors:
            dist.all_reduce(tensor)
    torch.testing.assert_close(tensors, [size * rows(0), size * rows(1)])
    assert dist.group.WORLD._get_sequence_number_for_group() == before + 1


@case
def a_future_orders_another_stream(rank, size):
    hold_stream()
    future = dist.all_reduce(torch.ones(4), async_op=True).get_future()
    with torch.cuda.stream(torch.cuda.Stream()):
        assert (future.then(lambda done: 2 * done.value()[0]).wait() == 2 * size).all()


@case
def futures_carry_errors(rank, size):
    group = dist.new_group(device_id=own_gpu())
    work = dist.all_reduce(torch.ones(1 + rank), group=group, async_op=True)
    assert work.get_future_result().wait() == torch._C._distributed_c10d.WorkResult.COMM_ERROR.value
    with raises(RuntimeError, "ranks differ"):
        work.get_future().wait()
    for kind in (dist.DistBackendError, c10d.MismatchError):
        with raises(kind, "ranks differ"):
            work.wait(timedelta(seconds=30))
    future = dist.all_reduce(gappy(torch.ones(2)), group=group, async_op=True).get_future()
    with raises(RuntimeError, "ranks differ"):
        future.wait()


@case
def shares_a_group_with_nccl(rank, size):
    group = dist.new_group(backend="cpu:c10d,cuda:nccl")
    for device, name in (("cpu", "c10d"), ("cuda", "nccl")):
        tensor = torch.ones(1, device=device)
        dist.all_reduce(tensor, group=group)
        assert tensor == size and group._get_backend(tensor.device).name() == name
    dist.destroy_process_group(group)


run_cases()
