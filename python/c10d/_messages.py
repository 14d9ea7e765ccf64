"""A group's messages. Only two ranks take part in each, and any thread may make these calls."""

from __future__ import annotations

import mmap
import operator
import pickle
from collections.abc import Iterable
from typing import Any, Unpack

from . import _native
from ._calls import Call, Caller, CallOptions, Description
from ._errors import ArgumentError, OutOfMemoryError
from ._tensors import Tensor
from ._work import Message, Work, milliseconds

_LONGEST_PICKLE = 2**31
_MAP_NORESERVE = 0x4000


def _or_any(value: int | None, role: str) -> int:
    if value is not None and operator.index(value) < 0:
        raise ArgumentError(f"{role} is {value}, but must not be negative; None stands for any")
    return -1 if value is None else value


class Messages:
    _caller: Caller

    def send(
        self, tensor: Tensor, to: int, *, tag: int = 0, **options: Unpack[CallOptions]
    ) -> Work:
        """It may block until its receive."""
        return self.exchange(sends=[(tensor, to, tag)], **options)

    def recv(
        self,
        tensor: Tensor,
        source: int | None = None,
        *,
        tag: int = 0,
        **options: Unpack[CallOptions],
    ) -> Work:
        """With no source it takes any rank's message, and the Work's `source` says whose."""
        return self._exchange((), [(tensor, source, tag)], options)

    def exchange(
        self,
        sends: Iterable[tuple[Tensor, int, int]] = (),
        receives: Iterable[tuple[Tensor, int, int]] = (),
        **options: Unpack[CallOptions],
    ) -> Work:
        """Each is (tensor, peer, tag). They progress together, so a ring cannot deadlock."""
        sends, receives = tuple(sends), tuple(receives)
        if any(peer is None for _, peer, _ in sends + receives):
            raise ArgumentError("the peer is None, but only `recv` can do without a rank")
        return self._exchange(sends, receives, options)

    def _exchange(
        self,
        sends: Iterable[tuple[Tensor, int, int]],
        receives: Iterable[tuple[Tensor, int | None, int]],
        options: CallOptions,
    ) -> Work:
        def describe(call: Call) -> Description:
            lists = tuple(
                tuple(
                    (call.view(tensor, role, written=written, only_moved=True), peer, tag)
                    for tensor, peer, tag in transfers
                )
                for transfers, role, written in (
                    (sends, "a tensor to send", False),
                    (receives, "a tensor to receive", True),
                )
            )
            return next((each[0][0] for each in lists if each), None), lists

        return self._caller.messages(_native.exchange, describe, options)

    def recv_up_to(
        self,
        tensor: Tensor,
        source: int | None = None,
        *,
        tag: int | None = 0,
        **options: Unpack[CallOptions],
    ) -> Work:
        """A message of at most the tensor's length, which the Work's `message` describes.

        None stands for any source, or any tag.
        """

        def describe(call: Call) -> Description:
            view = call.view(tensor, "the tensor", written=True, only_moved=True)
            return view, (view, _or_any(source, "the source"), _or_any(tag, "the tag"))

        return self._caller.messages(_native.recv_up_to, describe, options)

    def probe(
        self, source: int | None = None, *, tag: int | None = 0, timeout: float | None = None
    ) -> Message | None:
        """Describes what a `recv_up_to` would get, or gives None after `timeout` seconds.

        By default it waits for as long as it takes, and with 0 not at all.
        """
        wait_ms = 0 if timeout == 0 else milliseconds(timeout) or 2**63 - 1
        wanted = _or_any(source, "the source"), _or_any(tag, "the tag")
        found = self._caller.out_of_turn(_native.probe, *wanted, wait_ms)
        return Message(*found) if found else None

    def send_object(
        self, value: object, to: int, *, tag: int = 0, **options: Unpack[CallOptions]
    ) -> Work:
        """Sends the value's pickle, as it is now."""
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        if len(data) > _LONGEST_PICKLE:
            raise ArgumentError(f"the pickle has {len(data)} bytes, but the limit is 2 GiB")
        return self.send(data, to, tag=tag, **options)

    def recv_object(
        self, source: int | None = None, *, tag: int | None = 0, timeout: float | None = None
    ) -> Any:
        """Gives what `send_object` sent. Unpickling runs whatever the sender wants."""
        # Pages cost nothing until they are written. So one receive serves for any length, where
        # another thread could come between a probe and its receive.
        try:
            room = mmap.mmap(-1, _LONGEST_PICKLE, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        except OSError as error:
            raise OutOfMemoryError(
                "recv_object cannot reserve 2 GiB of addresses; raise `ulimit -v`, or use `probe` "
                "and `recv`"
            ) from error
        length = self.recv_up_to(room, source, tag=tag, timeout=timeout).message.count
        return pickle.loads(memoryview(room)[:length])
