"""Makes each call on Gloo and on c10d, with two ranks."""

import torch
import torch.distributed as dist
from cases import case
from torch_cases import gappy, rows, run_cases


def zeros(*shapes, **options):
    return [torch.zeros(shape, **options) for shape in shapes]


def options(kind, **fields):
    made = kind()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def transposed(tensor):
    return tensor.t().contiguous().t()


def working_calls(rank):
    """Each is the name of a group's method, and its arguments."""
    own, broadcast = rows(rank), dist.BroadcastOptions
    yield "allreduce", [transposed(own)]
    yield "allreduce", [rows(rank), rows(3)]
    yield "allreduce", [own.clone().requires_grad_()]
    yield "allreduce", [own.to_sparse()]
    yield "allreduce", zeros((0, 3))
    yield "allreduce", [torch.tensor(rank + 1)]
    yield "allreduce_coalesced", [rows(rank), gappy(rows(rank, 1))]
    yield "broadcast", [rows(rank), rows(rank + 2)], options(broadcast, rootRank=1, rootTensor=1)
    yield "allgather", [zeros((2, 3), (2, 3))], [gappy(own)]
    yield "allgather", [zeros(*[(2, 3)] * 4), zeros(*[(2, 3)] * 4)], [own, rows(7)]
    yield "allgather_coalesced", [zeros((2, 3), 1), zeros((2, 3), 1)], [own, torch.ones(1)]
    yield "_allgather_base", torch.zeros(4, 3), own
    yield "_allgather_base", (whole := rows(rank, 4)), whole[2 * rank : 2 * rank + 2]
    yield "_reduce_scatter_base", torch.zeros(1, 3), own
    yield "reduce_scatter", zeros((2, 3)), [[own, rows(5)]]
    yield "gather", [zeros((2, 3), (2, 3))] * (rank == 0), [own], dist.GatherOptions()
    yield "scatter", zeros((2, 3)), [[rows(4), rows(5)]] * (rank == 0), dist.ScatterOptions()
    yield "alltoall_base", torch.zeros(2 * rank, 3), rows(rank, 1), [rank] * 2, [0, 1]


def mistakes(rank):
    own, gather, scatter = rows(rank), dist.GatherOptions, dist.ScatterOptions
    yield "allreduce", []
    yield "allreduce", [own, own.double()]
    yield "allreduce", [own, rows(0, 1)]
    yield "allreduce", [own], options(dist.AllreduceOptions, reduceOp=dist.ReduceOp.BAND)
    yield "allreduce", [own.to_sparse()], options(dist.AllreduceOptions, reduceOp=dist.ReduceOp.MAX)
    yield "allreduce_coalesced", []
    yield "broadcast", [own], options(dist.BroadcastOptions, rootRank=2)
    yield "broadcast", [own], options(dist.BroadcastOptions, rootRank=-1)
    yield "broadcast", [own], options(dist.BroadcastOptions, rootTensor=1)
    yield "broadcast", [own.to_sparse()], dist.BroadcastOptions()
    yield "reduce", [own], options(dist.ReduceOptions, rootRank=2)
    yield "reduce", [own, own], dist.ReduceOptions()
    yield "allgather", [zeros((2, 3))], [own]
    yield "allgather", [zeros((3, 2), (3, 2))], [own]
    yield "allgather", [zeros((2, 3), (2, 3), dtype=torch.int32)], [own]
    yield "allgather_coalesced", [zeros(1)], [torch.ones(1)]
    yield "_allgather_base", torch.zeros(5, 3), own
    yield "_allgather_base", torch.zeros(4, 3, dtype=torch.int32), own
    yield "_reduce_scatter_base", torch.zeros(1, 3, dtype=torch.int32), own
    yield "gather", [zeros((2, 3))], [own], options(gather, rootRank=rank)
    yield "gather", [zeros((3, 2), (2, 3))], [own], options(gather, rootRank=rank)
    yield "scatter", [own], [zeros((3, 2), (3, 2))], options(scatter, rootRank=rank)
    yield "alltoall_base", torch.zeros(3), torch.zeros(3), [], [1, 2]
    yield "alltoall_base", torch.zeros(2), torch.zeros(2), [1, 2], [1, 1]
    yield "send", [own], 1 - rank, -1
    yield "recv", [own], 1 - rank, -1


def attempt(group, method, *arguments):
    try:
        getattr(group, method)(*arguments).wait()
    except (RuntimeError, ValueError, IndexError) as error:
        return error
    return None


@case
def gives_gloos_results(rank, size):
    gloo = dist.new_group(backend="gloo")
    for ours, theirs in zip(working_calls(rank), working_calls(rank), strict=True):
        assert (attempt(gloo, *theirs), attempt(dist.group.WORLD, *ours)) == (None, None), ours
        torch.testing.assert_close(ours[1], theirs[1], msg=f"{ours} is not {theirs}")


@case
def refuses_what_gloo_refuses(rank, size):
    for call in mistakes(rank):
        gloo = dist.new_group(backend="gloo")
        assert attempt(gloo, *call) and attempt(dist.group.WORLD, *call), call
        dist.barrier()
        dist.destroy_process_group(gloo)


run_cases()
