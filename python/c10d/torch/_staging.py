"""PyTorch's tensors and ops, as the library takes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from .._calls import CallOptions
from .._errors import ArgumentError, TensorTypeError, UnsupportedError
from .._reduce_op import ReduceOp
from .._tensors import CPU, Dtype, View

_DTYPES = {getattr(torch, dtype.name): dtype.value for dtype in Dtype}
_OPS = {
    int(getattr(dist.ReduceOp, kind)): getattr(ReduceOp, kind)
    for kind in ("SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR")
}


def _is_viewable(tensor: torch.Tensor) -> bool:
    if tensor.layout is not torch.strided:
        raise UnsupportedError(f"this collective cannot take a tensor of layout {tensor.layout}")
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def _unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """A subclass may have no memory of its own, as with a functional collective's result."""
    if hasattr(tensor, "trigger_wait"):
        return tensor.trigger_wait()
    if hasattr(tensor, "__tensor_flatten__"):
        raise TensorTypeError(f"a {type(tensor).__name__} only wraps tensors; pass one of those")
    return tensor


def _viewable(tensor: torch.Tensor) -> torch.Tensor:
    if _is_viewable(tensor):
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def _view(tensor: torch.Tensor) -> View:
    if not (tensor.is_cpu or tensor.is_cuda):
        raise UnsupportedError(f"the tensor is on {tensor.device}, which is no CPU or CUDA device")
    dtype = _DTYPES.get(tensor.dtype)
    if dtype is None:
        raise TensorTypeError(f"c10d has no dtype for {tensor.dtype}")
    gpu = CPU if tensor.is_cpu else tensor.get_device()
    # The storage, as the tensor may be given another while the call runs.
    return View(tensor.data_ptr(), tensor.numel(), dtype, gpu, tensor.untyped_storage())


def op_of(options: Any) -> ReduceOp:
    if options is None:
        return ReduceOp.SUM
    op = options.reduceOp
    plain: ReduceOp | None = _OPS.get(int(op.op))
    if plain is not None:
        return plain
    factor = op.__getstate__()[1]
    return ReduceOp.PREMUL_SUM(_view(factor) if isinstance(factor, torch.Tensor) else factor)


def only(tensors: Sequence[Any]) -> Any:
    if len(tensors) != 1:
        raise ArgumentError(f"a rank has one tensor in each call, but {len(tensors)} were given")
    return tensors[0]


class Staging:
    """One call's tensors. Those that the library cannot view go through a contiguous copy."""

    __slots__ = ("_copies", "gpu")

    def __init__(self) -> None:
        self._copies: list[tuple[torch.Tensor, torch.Tensor]] = []  # (to, from), after the call
        self.gpu = CPU

    def input(self, tensor: torch.Tensor) -> View:
        if type(tensor) is not torch.Tensor:
            tensor = _unwrapped(tensor)
        view = _view(_viewable(tensor))
        self.gpu = view.gpu
        return view

    def output(self, tensor: torch.Tensor) -> View:
        """The call may read it too."""
        if type(tensor) is not torch.Tensor:
            tensor = _unwrapped(tensor)
        staged = _viewable(tensor)
        if staged is not tensor:
            self._copy_later(tensor, staged)
        view = _view(staged)
        self.gpu = view.gpu
        return view

    def input_list(self, tensors: Sequence[torch.Tensor]) -> View:
        """The tensors, end to end."""
        _check_alike(tensors)
        return self.input(torch.cat([tensor.detach().reshape(-1) for tensor in tensors]))

    def output_list(self, tensors: Sequence[torch.Tensor]) -> View:
        _check_alike(tensors)
        counts = [tensor.numel() for tensor in tensors]
        flat = torch.empty(sum(counts), dtype=tensors[0].dtype, device=tensors[0].device)
        for tensor, part in zip(tensors, flat.split(counts), strict=True):
            self._copy_later(_unwrapped(tensor), part.view(tensor.shape))
        return self.input(flat)

    def _copy_later(self, tensor: torch.Tensor, staged: torch.Tensor) -> None:
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        if tensor.numel() and any(length > 1 and stride == 0 for length, stride in steps):
            raise ArgumentError("an expanded tensor has no room for a result; pass its clone()")
        self._copies.append((tensor, staged))

    @property
    def has_copies(self) -> bool:
        return bool(self._copies)

    def copy_back(self) -> None:
        """As a collective's own writes do, it leaves autograd's version counters alone."""
        with torch.inference_mode():
            for tensor, staged in self._copies:
                tensor.data.copy_(staged)
        self._copies.clear()

    def options(self, async_op: bool, timeout: float | None) -> CallOptions:
        if self.gpu == CPU:
            return {"async_op": async_op, "timeout": timeout}
        with torch.cuda.device(self.gpu):
            return {
                "timeout": timeout,
                "stream": torch.cuda.current_stream().cuda_stream,
                "capturing": torch.cuda.is_current_stream_capturing(),
            }


def _check_alike(tensors: Sequence[torch.Tensor]) -> None:
    if len({(tensor.dtype, tensor.device) for tensor in tensors}) != 1:
        raise TensorTypeError("a list's tensors must have one dtype and one device")
