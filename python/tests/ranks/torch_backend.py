"""What holds with the C++ layer and with the fallback."""

import copy
import functools
import gc
import os
import tempfile
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from cases import case, raises
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed import checkpoint
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.algorithms.ddp_comm_hooks.powerSGD_hook import PowerSGDState, powerSGD_hook
from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.multiprocessing.reductions import StorageWeakRef
from torch_cases import DEVICE, dense, gappy, make_model, rows, run_cases, threads, train

import c10d.torch


def each_way(function):
    """Blocking and not, on contiguous tensors and on others."""

    @functools.wraps(function)
    def run(rank, size):
        for async_op in (False, True):
            for layout in (dense, gappy):

                def call(collective, *arguments, async_op=async_op, **options):
                    work = collective(*arguments, async_op=async_op, **options)
                    if async_op:
                        work.get_future().wait()
                        assert work.wait() and (DEVICE == "cuda" or work.is_completed())

                function(rank, size, call, layout)

    return case(run)


@each_way
def reduces_with_every_op(rank, size, call, layout):
    everyone = torch.stack([rows(peer) for peer in range(size)])
    whole = everyone.long().unbind()
    factors = torch.arange(1.0, size + 1).reshape(-1, 1, 1)
    for op, expected in (
        (dist.ReduceOp.SUM, everyone.sum(0)),
        (dist.ReduceOp.AVG, everyone.mean(0)),
        (dist.ReduceOp.PRODUCT, everyone.prod(0)),
        (dist.ReduceOp.MIN, everyone.amin(0)),
        (dist.ReduceOp.MAX, everyone.amax(0)),
        (dist.ReduceOp.BAND, functools.reduce(torch.bitwise_and, whole)),
        (dist.ReduceOp.BOR, functools.reduce(torch.bitwise_or, whole)),
        (dist.ReduceOp.BXOR, functools.reduce(torch.bitwise_xor, whole)),
        (dist._make_nccl_premul_sum(rank + 1.0), (factors * everyone).sum(0)),
        (dist._make_nccl_premul_sum(torch.tensor([rank + 1.0])), (factors * everyone).sum(0)),
    ):
        tensor = layout(rows(rank).to(expected.dtype))
        call(dist.all_reduce, tensor, op)
        torch.testing.assert_close(tensor, expected)
        tensor = layout(rows(rank).to(expected.dtype))
        call(dist.reduce, tensor, size - 1, op)
        torch.testing.assert_close(tensor, expected if rank == size - 1 else rows(rank).to(tensor))


@each_way
def moves_lists(rank, size, call, layout):
    def blanks(counts):
        return [layout(torch.zeros(count, 3)) for count in counts]

    ranks, last = range(size), size - 1
    outs = blanks(ranks)
    call(dist.all_gather, outs, layout(rows(rank, rank)))
    torch.testing.assert_close(outs, [rows(peer, peer) for peer in ranks])
    outs = blanks([2] * size) if rank == last else None
    call(dist.gather, layout(rows(rank)), outs, last)
    assert rank != last or torch.equal(torch.cat(outs), torch.cat([rows(peer) for peer in ranks]))
    (out,) = blanks([2])
    call(dist.scatter, out, outs, last)
    torch.testing.assert_close(out, rows(rank))
    call(dist.broadcast, out, last)
    torch.testing.assert_close(out, rows(last))
    outs = blanks([rank] * size)
    call(dist.all_to_all, outs, [layout(rows(rank, peer)) for peer in ranks])
    torch.testing.assert_close(outs, [rows(peer, rank) for peer in ranks])
    call(dist.reduce_scatter, outs[0], [layout(rows(0, peer)) for peer in ranks])
    torch.testing.assert_close(outs[0], size * rows(0, rank))


@each_way
def moves_single_tensors(rank, size, call, layout):
    whole, part = layout(torch.zeros(2 * size, 3)), layout(torch.zeros(2, 3))
    call(dist.all_gather_into_tensor, whole, layout(rows(rank)))
    torch.testing.assert_close(whole, torch.cat([rows(peer) for peer in range(size)]))
    call(dist.reduce_scatter_tensor, part, whole)
    torch.testing.assert_close(part, size * rows(rank))
    call(dist.all_to_all_single, whole, layout(whole))
    torch.testing.assert_close(whole, rows(rank).repeat(size, 1))
    negated = torch.tensor([1 + 2j]).conj().imag  # whose sign is only a flag
    call(dist.all_reduce, negated)
    assert negated.item() == -2 * size


@case
def passes_messages_and_objects(rank, size):
    got = gappy(torch.zeros(2, 3))
    if rank == 0:
        for peer in range(1, size):
            dist.send(gappy(rows(peer)), peer, tag=1)
    else:  # the tag keeps this from taking a faster rank's message of the ring below
        assert dist.recv(got, None if DEVICE == "cpu" else 0, tag=1) == 0
        torch.testing.assert_close(got, rows(rank))
    ring = [
        dist.P2POp(dist.isend, rows(rank), (rank + 1) % size),
        dist.P2POp(dist.irecv, got, (rank - 1) % size),
    ]
    for work in dist.batch_isend_irecv(ring[::-1] if rank % 2 else ring):
        work.wait()
    torch.testing.assert_close(got, rows((rank - 1) % size))
    objects = [None] * size
    dist.all_gather_object(objects, {"rank": "x" * rank})
    assert objects == [{"rank": "x" * peer} for peer in range(size)]


@case
def makes_new_groups(rank, size):
    members = [size - 1, 0]
    group = dist.new_group(members)
    if rank in members:
        assert dist.get_backend(group) == "c10d"
        tensor = torch.tensor([rank])
        dist.all_reduce(tensor, group=group)
        assert tensor == size - 1
        dist.destroy_process_group(group)


@case
def starts_on_a_store_that_failed_attempts_have_used(rank, size):
    store = dist.PrefixStore("attempts", dist.distributed_c10d._get_default_store())
    start = functools.partial(c10d.torch._register.create, store, rank, size)
    os.environ["TORCHELASTIC_RESTART_COUNT"] = str(rank)  # as it may differ between hosts
    for alone, missing in ((1, "rank 0"), (0, "ranks [1")):
        if rank == alone:
            with raises(c10d.Error, missing):
                start(timedelta(seconds=0.1))
        dist.barrier()
    for _ in range(2):
        group = start(timedelta(seconds=30))
        group.barrier(dist.BarrierOptions()).wait()
        group.shutdown()


@case
def refuses_an_expanded_output(rank, size):
    expanded, outs = torch.ones(1).expand(2), [torch.zeros(2) for _ in range(size)]
    with raises(ValueError, "clone"):
        dist.all_reduce(expanded)
    with raises(ValueError, "clone"):
        dist.all_gather([expanded] * size, outs[0])
    dist.all_gather(outs, expanded)
    assert torch.cat(outs).tolist() == [1] * 2 * size


@case
def takes_a_device_id(rank, size):
    gpu = torch.cuda.current_device() if DEVICE == "cuda" else 0
    group = dist.new_group(device_id=torch.device("cuda", gpu) if DEVICE == "cuda" else None)
    dist.barrier(group, device_ids=[gpu])
    tensor = torch.ones(1)
    dist.all_reduce(tensor, group=group)
    assert tensor == size


@case
def a_callback_can_wait_for_a_collective(rank, size):
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    assert dist.all_reduce(torch.ones(1), async_op=True).get_future().then(again).wait() == size**2


@case
def a_mismatch_reaches_the_future(rank, size):
    group = dist.new_group()
    work = dist.all_reduce(torch.ones(1 + (rank == 1)), group=group, async_op=True)
    if DEVICE == "cpu":  # on a GPU, the future has its value once the call is enqueued
        with raises(RuntimeError, "ranks differ"):
            work.get_future().wait()
    with raises(c10d.MismatchError, "ranks differ"):
        work.wait(timedelta(seconds=30))


@case
def a_future_has_its_value_once_its_work_has_ended(rank, size):
    for layout in (dense, gappy) * 10:
        for asks_first in (False, True):
            work = dist.all_reduce(layout(torch.ones(2)), async_op=True)
            future = work.get_future() if asks_first else None
            work.wait()
            assert (future or work.get_future()).value()[0].tolist() == [size] * 2


@case
def a_groups_own_methods_take_their_short_forms(rank, size):
    group, limit, largest = dist.group.WORLD, timedelta(seconds=30), dist.ReduceOp.MAX
    tensor, parts = torch.tensor([rank]), [torch.tensor([-1]) for _ in range(size)]
    group.allgather(parts, tensor).wait()
    group.broadcast(tensor, root=1).wait()
    assert tensor == 1 and parts == list(range(size))
    group.scatter(tensor, parts if rank == 1 else [], 1, limit).wait()
    group.gather(input_tensor=tensor + 1, output_tensors=parts, root=0).wait()
    assert tensor == rank and (rank or parts == list(range(1, size + 1)))
    group.reduce(tensor, 0, largest).wait()
    assert tensor == (rank or size - 1)
    group.reduce_scatter(
        tensor, [torch.tensor([rank + peer]) for peer in range(size)], largest
    ).wait()
    group.allreduce(tensor=tensor, op=dist.ReduceOp.MIN, timeout=limit).wait()
    group.allreduce([tensor], largest).wait()
    group.reduce([tensor]).wait()
    assert tensor == (size - 1) * (1 if rank else size)
    group.barrier(timeout=limit).wait()
    with raises(TypeError):
        group.allreduce(tensor, opp=largest)


@case
def messages_can_be_a_groups_first_calls(rank, size):
    got, ring, pair = torch.zeros(2, 3), dist.new_group(), dist.new_group([0, 1])
    transfers = [
        dist.P2POp(dist.isend, rows(rank), (rank + 1) % size, ring),
        dist.P2POp(dist.irecv, got, (rank - 1) % size, ring),
    ]
    for work in dist.batch_isend_irecv(transfers):
        work.wait()
    torch.testing.assert_close(got, rows((rank - 1) % size))
    if rank == 0:
        dist.send(rows(7), 1, pair)
    elif rank == 1:
        dist.recv(got, 0, pair)
        torch.testing.assert_close(got, rows(7))


@case
def a_future_can_be_asked_for_after_the_group_has_gone(rank, size):
    group = dist.new_group()
    work = dist.all_reduce(torch.ones(1), group=group, async_op=True)
    dist.destroy_process_group(group)
    assert work.get_future().wait()[0] == size


@case
def no_thread_outlives_its_group(rank, size):
    before, group, ended = threads(), dist.new_group(), threading.Event()
    if rank == 0 and DEVICE == "cpu":
        future = dist.irecv(torch.zeros(1), 1, group).get_future()
        future.then(lambda _: time.sleep(0.2) or ended.set())
    dist.barrier(group)
    dist.destroy_process_group(group)
    assert ended.is_set() == (rank == 0 and DEVICE == "cpu")
    while not threads() <= before:  # the kernel lists one for a moment after it has been joined
        time.sleep(0.01)


@case
def a_work_lets_go_of_its_tensors_without_the_collector(rank, size):
    gc.disable()
    for layout in (dense, gappy):
        group, tensor = dist.new_group(), layout(torch.ones(4))
        storage = StorageWeakRef(tensor.untyped_storage())
        dist.all_reduce(tensor, group=group, async_op=True).get_future().wait()
        dist.destroy_process_group(group)
        del tensor
        assert storage.expired()
    gc.enable()


@case
def coalesces_collectives_and_messages(rank, size):
    for device in (None, torch.device(DEVICE)):
        tensors = [gappy(rows(0)), rows(1)]
        with dist._coalescing_manager(device=device, async_ops=True) as manager:
            for tensor in tensors:
                dist.all_reduce(tensor)
        manager.wait()
        torch.testing.assert_close(tensors, [size * rows(0), size * rows(1)])
    with dist._coalescing_manager(device=device):
        dist.isend(rows(rank), (rank + 1) % size)
        dist.irecv(tensors[0], (rank - 1) % size)
    torch.testing.assert_close(tensors[0], rows((rank - 1) % size))


@case
def takes_a_functional_collectives_result(rank, size):
    total = functional.all_reduce(torch.ones(2), "sum", dist.group.WORLD)
    dist.all_reduce(total)
    assert total.tolist() == [size**2] * 2
    with raises((TypeError, RuntimeError)):
        dist.new_group().allreduce(DTensor.from_local(rows(0), init_device_mesh(DEVICE, (size,))))


@case
def a_monitored_barrier_names_who_is_missing(rank, size):
    group = dist.new_group()
    dist.monitored_barrier(group)
    if rank != 1:
        with raises(c10d.Error, "rank 1"):
            group.monitored_barrier(timedelta(seconds=0.3))
    dist.barrier()


@case
def ddp_trains_as_one_process(rank, size):
    model = nn.parallel.DistributedDataParallel(make_model(), bucket_cap_mb=1e-4)
    torch.testing.assert_close(train(model, rank, size), train(make_model()))


@case
def compiled_code_can_call_it(rank, size):
    model = torch.compile(nn.parallel.DistributedDataParallel(make_model()), backend="eager")
    torch.testing.assert_close(train(model, rank, size), train(make_model()))

    @torch.compile(backend="eager")
    def spread(tensor):
        dist.broadcast(tensor, 1, async_op=True).wait()
        dist.barrier()
        return tensor + 1

    torch.testing.assert_close(spread(gappy(rows(rank))), rows(1) + 1)


@case
def ddp_takes_power_sgd(rank, size):
    model = nn.parallel.DistributedDataParallel(make_model())
    state = PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=1)
    model.register_comm_hook(state, powerSGD_hook)
    everyones = [None] * size
    dist.all_gather_object(everyones, [each.cpu() for each in train(model, rank, size)])
    assert state.total_numel_after_compression > 0
    torch.testing.assert_close(everyones[rank], everyones[rank - 1])


@case
def ddp_joins_uneven_inputs_with_sparse_gradients(rank, size):
    table = nn.Embedding.from_pretrained(torch.zeros(size, 1), freeze=False, sparse=True)
    model = nn.parallel.DistributedDataParallel(table)
    optimizer = torch.optim.SGD(model.parameters(), lr=size)
    with model.join():
        for _ in range(rank + 2):  # DDP cannot join until it has refilled its sorted buckets
            optimizer.zero_grad()
            model(torch.tensor([rank])).sum().backward()
            optimizer.step()
    torch.testing.assert_close(table.weight[:, 0], -torch.arange(2.0, size + 2))


@case
def fsdp2_trains_as_one_process(rank, size):
    for shrink in (1, 2):  # a divide factor other than the size makes it send PREMUL_SUM
        model, mesh = make_model(), init_device_mesh(DEVICE, (size,))
        for module in (model[0], model[2], model):
            fully_shard(module, mesh=mesh)
            if shrink > 1:
                module.set_gradient_divide_factor(float(shrink * size))
        torch.testing.assert_close(train(model, rank, size, lr=0.1 * shrink), train(make_model()))


@case
def dtensor_trains_as_one_process(rank, size):
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    model = parallelize_module(make_model(), init_device_mesh(DEVICE, (size,)), plan)
    torch.testing.assert_close(train(model), train(make_model()))


@case
def ddp_reduces_during_its_backward_pass(rank, size):
    """The backward pass stands still at the first layer until the last one's bucket has come."""
    if DEVICE == "cuda":
        return
    model, arrived = make_model(), threading.Event()
    ddp = nn.parallel.DistributedDataParallel(copy.deepcopy(model), bucket_cap_mb=1e-4)

    def hook(state, bucket):
        return allreduce_hook(state, bucket).then(lambda done: arrived.set() or done.value())

    def stand_still(gradient):
        assert arrived.wait(30)

    ddp.register_comm_hook(None, hook)
    train(ddp, rank, size)  # DDP sorts its buckets after the first step
    arrived.clear()
    ddp.module[0].weight.register_hook(stand_still)
    ddp(torch.ones(1, 5)).sum().backward()


@case
def saves_and_spreads_checkpoints(rank, size):
    model, expected = make_model(), make_model().state_dict()
    if rank:
        nn.init.zeros_(model[0].weight)
    options = StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    set_model_state_dict(model, {} if rank else dict(expected), options=options)
    with tempfile.TemporaryDirectory() as own:
        folders = [own]
        dist.broadcast_object_list(folders)
        checkpoint.async_save(model.state_dict(), checkpoint_id=folders[0]).result()
        loaded = {name: torch.zeros_like(tensor) for name, tensor in expected.items()}
        checkpoint.load(loaded, checkpoint_id=folders[0])
        dist.barrier()
    torch.testing.assert_close([model.state_dict(), loaded], [expected] * 2)


@case
def reduces_a_sparse_tensor(rank, size):
    tensor = torch.eye(size)[rank].add(torch.eye(size)[0]).to_sparse()
    dist.all_reduce(tensor)
    assert tensor.to_dense().tolist() == [size + 1] + [1] * (size - 1)


@case
def ddp_joins_without_dividing_by_the_first_size(rank, size):
    model = nn.parallel.DistributedDataParallel(nn.Linear(1, 1, bias=False))
    with model.join(divide_by_initial_world_size=False):
        for _ in range(rank + 2):
            model.zero_grad()
            model(torch.ones(1)).backward()
            assert model.module.weight.grad.item() == 1


@case
def staged_calls_keep_their_order(rank, size):
    image = torch.ones(2, 3, 4, 4).to(memory_format=torch.channels_last)
    parts = [torch.zeros(2) for _ in range(size)]
    works = [
        dist.all_reduce(image, async_op=True),
        dist.all_reduce(image, async_op=True),
        dist.all_gather(parts, torch.ones(2), async_op=True),
        dist.all_reduce(parts[0], async_op=True),
    ]
    for work in reversed(works):
        work.wait()
    assert (image == size**2).all() and parts[0].tolist() == [size] * 2


@case
def errors_are_also_pytorchs(rank, size):
    group = dist.new_group()
    with raises(dist.DistBackendError, "ranks differ"):
        dist.all_reduce(torch.ones(1 + rank), group=group, async_op=True).wait(
            timedelta(seconds=30)
        )


run_cases()
