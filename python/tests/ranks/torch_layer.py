"""What needs the C++ layer, on CPU tensors."""

import time
from datetime import timedelta

import torch
import torch.distributed as dist
from cases import case, raises
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks.powerSGD_hook import PowerSGDState, powerSGD_hook
from torch.distributed.tensor.debug import CommDebugMode
from torch_cases import gappy, make_model, rows, run_cases, threads, train

import c10d


@case
def is_a_backend_under_pytorchs_own_group(rank, size):
    assert type(dist.group.WORLD) is dist.ProcessGroup
    assert dist.group.WORLD.name() == dist.get_backend() == "c10d"
    kinds = {device.type for device in dist.group.WORLD._device_types}
    assert kinds == ({"cpu", "cuda"} if torch.cuda.device_count() else {"cpu"})


@case
def wait_tensor_waits_for_a_call_in_flight(rank, size):
    with functional.allow_inflight_collective_as_graph_input_ctx():
        tensor = torch.ones(1)
        time.sleep(0.1 * rank)
        dist.all_reduce(tensor, async_op=True)
        assert functional.wait_tensor(tensor) == size
    assert torch._C._distributed_c10d._get_work_registry_size() == 0


@case
def splits_and_counts_its_calls(rank, size):
    parent = dist.new_group()
    if rank < 2:
        pair, tensor = parent.split_group([0, 1]), torch.ones(1)
        for count in (1, 2):
            pair.allreduce(tensor).wait()
            assert tensor == 2**count and pair._get_sequence_number_for_group() == count
        pair.shutdown()


@case
def modes_and_the_profiler_see_calls(rank, size):
    with CommDebugMode() as mode:
        dist.all_reduce(torch.ones(1))
    assert mode.get_total_counts() == 1
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        dist.all_reduce(torch.ones(1))
        dist.all_reduce(torch.ones(1), async_op=True).wait()
    assert [event.name for event in profile.events()].count("c10d:all_reduce") == 2
    for _ in range(100):  # an event that ended after its wait would be in freed memory
        with torch.autograd.profiler.profile() as profile:
            work = dist.all_reduce(torch.ones(1), async_op=True)
            while not work.is_completed():
                pass
        assert sum(event.name == "c10d:all_reduce" for event in profile.function_events) == 1


@case
def transforms_and_graphs_can_hold_calls(rank, size):
    def total(tensor):
        return functional.all_reduce(2 * tensor, "sum", dist.group.WORLD) + 1

    compiled = torch.compile(total, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(rows(0)), 2 * size * rows(0) + 1)
    with torch._subclasses.FakeTensorMode():
        dist.all_reduce(torch.ones(1 + rank))  # which reaches no backend


@case
def a_waiters_modes_and_transforms_leave_a_call_alone(rank, size):
    def wait_under_grad(work):
        torch.func.grad(lambda weight: work.wait() * weight)(torch.ones(()))

    def wait_under_fake_mode(work):
        with fake_mode:
            work.wait()

    fake_mode = torch._subclasses.FakeTensorMode()
    for wait in (wait_under_grad, wait_under_fake_mode) * 10:
        for layout in (gappy, torch.Tensor.to_sparse):
            tensor = layout(torch.ones(2))
            dist.all_reduce(torch.ones(1 << 18), async_op=True)  # so that the next is still queued
            wait(dist.all_reduce(tensor, async_op=True))
            assert tensor.to_dense().tolist() == [size] * 2


@case
def ddp_takes_its_built_in_fp16_hook(rank, size):
    model = nn.parallel.DistributedDataParallel(make_model())
    model._register_builtin_comm_hook(dist.BuiltinCommHookType.FP16_COMPRESS)
    torch.testing.assert_close(train(model, rank, size), train(make_model()), atol=1e-3, rtol=0)


@case
def ddp_takes_power_sgd_with_several_buckets(rank, size):
    def in_order(state, bucket):  # as in the manual
        future = powerSGD_hook(state, bucket)
        future.wait()
        return future

    model = nn.parallel.DistributedDataParallel(make_model(), bucket_cap_mb=1e-4)
    state = PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=1)
    model.register_comm_hook(state, in_order)
    everyones = [None] * size
    dist.all_gather_object(everyones, train(model, rank, size))
    assert len(state.error_dict) > 1
    torch.testing.assert_close(everyones[rank], everyones[rank - 1])


@case
def a_messages_timeout_counts_from_its_wait(rank, size):
    group, tensor = dist.new_group(), torch.full((1 << 18,), float(rank))
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=0.5), group)
    if rank == 0:
        works = dist.irecv(torch.zeros(1), 1, group), dist.isend(tensor, 1, group)
    time.sleep(0.7)
    dist.barrier()
    if rank == 1:
        dist.send(torch.ones(1), 0, group)
        dist.recv(tensor, 0, group)
        assert not tensor.any()
    if rank == 0:
        assert all(work.wait() for work in works)
        with raises(c10d.TimedOutError, "rank 1"):
            dist.recv(tensor, 1, group)
    dist.barrier()


@case
def staged_receives_share_a_thread(rank, size):
    tensors = [gappy(torch.zeros(2)) for _ in range(300)]
    if rank == 0:
        works = [dist.irecv(tensors[0], 1)]
        after_one = threads()
        works += [dist.irecv(tensor, 1) for tensor in tensors[1:]]
        assert threads() <= after_one
    dist.barrier()
    for index, tensor in enumerate(tensors):
        if rank == 1:
            dist.send(torch.full((2,), float(index)), 0)
        elif rank == 0:
            assert works[index].wait() and tensor.tolist() == [index] * 2


@case
def moves_every_dtype(rank, size):
    dtypes = {each for each in vars(torch).values() if isinstance(each, torch.dtype)}
    for dtype in sorted(dtypes, key=str):
        if str(dtype).startswith("torch.q"):
            continue  # a view cannot make a quantized tensor
        own = torch.full((32,), rank % 2, dtype=torch.uint8).view(dtype)
        parts = [torch.zeros(32, dtype=torch.uint8).view(dtype) for _ in range(size)]
        dist.all_gather(parts, own)
        dist.broadcast(own, 1)
        assert [int(part.view(torch.uint8).sum()) for part in (*parts[:2], own)] == [0, 32, 32]
    with raises(TypeError, "cannot reduce"):
        dist.all_reduce(torch.zeros(1, dtype=torch.float8_e5m2fnuz))


@case
def shares_a_group_with_another_backend(rank, size):
    for backend in ("cpu:c10d,cuda:gloo", "cuda:gloo,cpu:c10d", "cpu:gloo"):
        group, tensor = dist.new_group(backend=backend), torch.ones(1)
        dist.all_reduce(tensor, group=group)
        dist.barrier(group)
        assert tensor == size and f"cpu:{group._get_backend(tensor.device).name()}" in backend
        dist.destroy_process_group(group)


@case
def a_work_tells_its_outcome(rank, size):
    group, outcomes = dist.new_group(), torch._C._distributed_c10d.WorkResult
    for count, outcome in ((1, outcomes.SUCCESS), (1 + rank, outcomes.COMM_ERROR)):
        work = dist.all_reduce(torch.ones(count), group=group, async_op=True)
        assert work.get_future_result().wait() == outcome.value
        dist.barrier()


run_cases()
