"""The library's exceptions, which here are also PyTorch's."""

from __future__ import annotations

import torch.distributed as dist

from .. import _errors

_MORE_BASES: dict[type, tuple[type, ...]] = {
    _errors.PeerError: (dist.DistNetworkError,),
    _errors.RendezvousError: (dist.DistStoreError,),
}

_CLASSES: dict[type, type[_errors.Error]] = {
    own: type(own.__name__, (own, *_MORE_BASES.get(own, ()), dist.DistBackendError), {})
    for own in _errors.Error.__subclasses__()
}
globals().update({each.__name__: each for each in _CLASSES.values()})  # where pickle looks


def class_of(status: int) -> type[_errors.Error]:
    return _CLASSES.get(_errors.class_of(status), _errors.Error)


def for_pytorch(error: _errors.Error) -> _errors.Error:
    return _CLASSES.get(type(error), type(error))(*error.args)
