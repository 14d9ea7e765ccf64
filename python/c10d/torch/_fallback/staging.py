"""PyTorch's tensors and ops, as the library takes them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..._errors import ArgumentError, TensorTypeError, UnsupportedError
from ..._reduce_op import ReduceOp
from ..._tensors import CPU, Dtype, View

_DTYPES = {getattr(torch, dtype.name): dtype.value for dtype in Dtype}
_KINDS = {int(value): name for name, value in dist.ReduceOp.RedOpType.__members__.items()}


def _view(tensor: Tensor) -> View:
    if not (tensor.is_cpu or tensor.is_cuda):
        raise UnsupportedError(f"the tensor is on {tensor.device}, which is no CPU or CUDA device")
    if tensor.dtype not in _DTYPES:
        raise TensorTypeError(f"c10d has no dtype for {tensor.dtype}")
    gpu = CPU if tensor.is_cpu else tensor.get_device()
    # The storage, as the tensor may be given another while the call runs.
    storage = tensor.untyped_storage()
    return View(tensor.data_ptr(), tensor.numel(), _DTYPES[tensor.dtype], gpu, storage)


def _admitted(tensor: Tensor, is_written: bool) -> Tensor:
    if hasattr(tensor, "trigger_wait"):  # a functional collective's result
        tensor = tensor.trigger_wait()
    if hasattr(tensor, "__tensor_flatten__") or tensor.layout is not torch.strided:
        raise TensorTypeError(f"this call takes no {type(tensor).__name__} of {tensor.layout}")
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    if is_written and tensor.numel() and any(size > 1 and not step for size, step in steps):
        raise ArgumentError("an expanded tensor has no room for a result; pass its clone()")
    return tensor.data  # whose writes leave autograd's version counters alone


def op_of(options: Any) -> ReduceOp:
    if options is None:
        return ReduceOp.SUM
    op: ReduceOp = getattr(ReduceOp, _KINDS[int(options.reduceOp.op)])
    if isinstance(op, ReduceOp):
        return op
    factor = options.reduceOp.__getstate__()[1]
    if isinstance(factor, Tensor):  # its value now, as the call may run later
        factor = _view(factor if factor.is_cuda else factor.clone())
    return ReduceOp.PREMUL_SUM(factor)


class Staging:
    """One call's tensors. A list, or one that the library cannot view, goes through a buffer."""

    def __init__(self) -> None:
        self.loads: list[tuple[Tensor, Tensor]] = []  # (to, from)
        self.stores: list[tuple[Tensor, Tensor]] = []
        self.gpu = CPU

    def input(self, *parts: Tensor) -> View:
        return self._add(parts, is_written=False)

    def output(self, *parts: Tensor) -> View:
        """The call may read it too."""
        return self._add(parts, is_written=True)

    def _add(self, given: tuple[Tensor, ...], is_written: bool) -> View:
        parts = [_admitted(part, is_written) for part in given]
        whole = parts[0]
        if len({(part.dtype, part.device) for part in parts}) != 1:
            raise TensorTypeError("a list's tensors must have one dtype and one device")
        if len(parts) > 1 or not whole.is_contiguous() or whole.is_conj() or whole.is_neg():
            counts = [part.numel() for part in parts]
            whole = whole.new_empty(sum(counts))
            for part, slot in zip(parts, whole.split(counts), strict=True):
                self.loads.append((slot.view(part.shape), part))
                self.stores += [(part, slot.view(part.shape))] * is_written
        view = _view(whole)
        self.gpu = view.gpu
        return view

    def around(self, call: Callable[[], Any]) -> Any:
        copy(self.loads)
        result = call()
        copy(self.stores)
        return result


def copy(pairs: list[tuple[Tensor, Tensor]]) -> None:
    """It empties the list."""
    while pairs:
        with torch.inference_mode():
            Tensor.copy_(*pairs.pop())
