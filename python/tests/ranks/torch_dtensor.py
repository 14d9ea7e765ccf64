"""The C API's tensors on a 2 x 3 mesh against PyTorch's DTensor, through ctypes."""

import ctypes
import itertools
from ctypes import Structure, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

import c10d.torch  # noqa: F401
from c10d import _native

library = ctypes.CDLL(_native.__file__)
library.c10d_last_error.restype = c_char_p


def struct(**fields):
    return type("Struct", (Structure,), {"_fields_": list(fields.items())})


Op = struct(opaque=c_uint64 * 5)
Factor = struct(opaque=c_uint64 * 4)
Placement = struct(kind=c_int, dim=c_int, op=Op)
Shape = struct(ndim=c_size_t, sizes=c_size_t * 8)
Tensor = struct(data=c_void_p, count=c_size_t, dtype=c_int, device=c_int)
CTensor = struct(local=Tensor, rest=c_uint64 * 21)
Dim = struct(name=c_char_p, size=c_int)
library.c10d_reduce_op_of.restype = Op
library.c10d_factor_none.restype = Factor
FLOAT64 = 15


def call(name, *arguments):
    assert getattr(library, f"c10d_{name}")(*arguments) == 0, library.c10d_last_error()


def c_placement(placement):
    if placement.is_partial():
        kind = getattr(dist.ReduceOp, placement.reduce_op.upper()).value
        return Placement(3, 0, library.c10d_reduce_op_of(kind, library.c10d_factor_none()))
    return Placement(2, placement.dim) if placement.is_shard() else Placement(1)


def wrap(local, shape, placements):
    """It borrows `local`, which must have as many elements as c10d gives this rank."""
    tensor, own = CTensor(), Shape()
    memory = Tensor(local.data_ptr(), local.numel(), FLOAT64, 0)
    listed = (Placement * 2)(*map(c_placement, placements))
    whole = Shape(len(shape), shape)
    call("dtensor_wrap_on_mesh", c_mesh, memory, whole, listed, c_size_t(2), byref(tensor))
    call("dtensor_part", byref(tensor), dist.get_rank(), byref(own), None)
    assert tuple(own.sizes[: own.ndim]) == local.shape, (placements, local.shape)
    return byref(tensor)


def local_part(whole, placements):
    return distribute_tensor(whole, mesh, placements, src_data_rank=None).to_local().contiguous()


def compare(shape, source):
    whole = torch.arange(1.0, 1 + torch.Size(shape).numel(), dtype=torch.float64).view(shape)
    local = local_part(whole, [Replicate() if each.is_partial() else each for each in source])
    for along, placement in enumerate(source):
        local = local * (6 * (1 + mesh.get_local_rank(along)) if placement.is_partial() else 1)
    theirs = DTensor.from_local(local, mesh, source, shape=whole.shape, stride=whole.stride())
    value = theirs.full_tensor()
    for target in itertools.product(CUTS, repeat=2):
        expected = local_part(value, target)
        ours = torch.zeros_like(expected)
        call("dtensor_redistribute", wrap(ours, shape, target), wrap(local, shape, source), None)
        assert torch.equal(ours, expected), (shape, source, target)


CUTS = [Replicate(), Shard(0), Shard(1)]
dist.init_process_group("c10d")
mesh = init_device_mesh("cpu", (2, 3))
group, c_mesh = c_void_p(), c_void_p()
call("group_create", None, byref(group))
call("mesh_create", group, (Dim * 2)((b"a", 2), (b"b", -1)), c_size_t(2), byref(c_mesh))
for size, op in [((7, 5), "sum"), ((3, 10), "avg"), ((1, 4, 2), "max")]:
    for each_source in itertools.product([*CUTS, Partial(op)], repeat=2):
        compare(size, each_source)
call("mesh_destroy", c_mesh)
call("group_destroy", group)
dist.destroy_process_group()
