from collections.abc import Callable
from typing import NewType

from ._tensors import View

GroupHandle = NewType("GroupHandle", object)
WorkHandle = NewType("WorkHandle", object)

version: str

def buffer_fill(memory: memoryview, row_major: memoryview, /) -> None: ...
def buffer_address(memory: memoryview, /) -> int: ...
def read_dlpack(capsule: object, /) -> tuple[int, int, int, int, bool]: ...
def op_make(kind: int, factor: int | float | View | None, /) -> bytes: ...
def op_equal(a: bytes, b: bytes, /) -> bool: ...
def op_hash(op: bytes, /) -> int: ...
def op_serialize(op: bytes, /) -> bytes: ...
def op_deserialize(stored: bytes, /) -> tuple[int, int | float | None, bytes]: ...
def op_define(
    name: str,
    function: Callable[[memoryview, memoryview, memoryview], object],
    dtype: int,
    record_size: int,
    /,
) -> bytes: ...
def accumulator_create(
    group: GroupHandle, like: View, counts: tuple[int, ...], op: bytes, /
) -> object: ...
def accumulator_add(accumulator: object, piece: View, stream: int, /) -> None: ...
def group_create(
    joins: bool,
    rank: int,
    size: int,
    url: str | None,
    timeout_ms: int,
    reproducible: bool,
    interface: str | None,
    secret: str | None,
    allgather: Callable[[bytes], bytes] | None,
    /,
) -> GroupHandle: ...
def group_split(group: GroupHandle, color: int, key: int, /) -> GroupHandle | None: ...
def group_from_ranks(group: GroupHandle, ranks: tuple[int, ...], /) -> GroupHandle | None: ...
def group_split_by_host(group: GroupHandle, /) -> tuple[GroupHandle, GroupHandle]: ...
def group_grow(
    group: GroupHandle, url: str | None, wait_ms: int, count: int, restore_ranks: bool, /
) -> GroupHandle | None: ...
def group_count_newcomers(group: GroupHandle, url: str | None, /) -> int: ...
def group_shrink(group: GroupHandle, /) -> GroupHandle: ...
def group_bind(group: GroupHandle, gpu: int, unordered: bool, /) -> None: ...
def group_sync(group: GroupHandle, /) -> None: ...
def group_abort(group: GroupHandle, /) -> None: ...
def group_skip(group: GroupHandle, /) -> None: ...
def group_describe(group: GroupHandle, /) -> tuple[int, int, int, int, int, str]: ...
def group_describe_rank(group: GroupHandle, rank: int, /) -> tuple[int, int]: ...
def group_close(group: GroupHandle, /) -> bool: ...
def collective(
    group: GroupHandle,
    has_work: bool,
    stream: int,
    timeout_ms: int,
    kind: int,
    out: View | None,
    tensor: View | None,
    op: bytes,
    root: int,
    counts: tuple[int, ...] | None,
    in_counts: tuple[int, ...] | None,
    /,
) -> WorkHandle: ...
def many(
    group: GroupHandle,
    has_work: bool,
    stream: int,
    timeout_ms: int,
    kind: int,
    outs: tuple[View, ...],
    tensors: tuple[View, ...],
    op: bytes,
    /,
) -> WorkHandle: ...
def indexed(
    group: GroupHandle,
    has_work: bool,
    stream: int,
    timeout_ms: int,
    out: View,
    out_index: View,
    tensor: View,
    index: View,
    op: bytes,
    /,
) -> WorkHandle: ...
def pieces(
    group: GroupHandle,
    has_work: bool,
    stream: int,
    timeout_ms: int,
    kind: int,
    out: View,
    pieces: object,
    counts: tuple[int, ...] | None,
    op: bytes,
    /,
) -> WorkHandle: ...
def exchange(
    group: GroupHandle,
    has_work: bool,
    stream: int,
    timeout_ms: int,
    sends: tuple[tuple[View, int, int], ...],
    receives: tuple[tuple[View, int | None, int], ...],
    /,
) -> WorkHandle: ...
def recv_up_to(
    group: GroupHandle,
    has_work: bool,
    stream: int,
    timeout_ms: int,
    tensor: View,
    source: int,
    tag: int,
    /,
) -> WorkHandle: ...
def probe(
    group: GroupHandle, source: int, tag: int, wait_ms: int, /
) -> tuple[int, int, int, str] | None: ...
def work_message(work: WorkHandle, /) -> tuple[int, int, int, str] | None: ...
def work_cancel(work: WorkHandle, /) -> bool: ...
def work_test_any(works: tuple[WorkHandle, ...], wait_ms: int, /) -> int: ...
def work_test(work: WorkHandle, wait_ms: int, /) -> bool: ...
def work_wait_stream(work: WorkHandle, stream: int, /) -> None: ...
def work_source(work: WorkHandle, /) -> int: ...
