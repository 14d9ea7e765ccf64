"""What makes a class in Python behave as PyTorch's own do, which are in C++."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

import torch

Class = TypeVar("Class", bound=type)
Method = Callable[..., Any]

_FIELDS = {"op": "reduceOp", "root": "rootRank", "timeout": "timeout"}


def never_compiled(cls: Class) -> Class:
    """Under torch.compile, Dynamo tries to trace any Python that runs, even if C++ called it.

    `torch.compiler.disable` would cost seconds to import Dynamo, and time in each call."""
    frames = torch._C._dynamo.eval_frame
    if not hasattr(frames, "set_code_exec_strategy"):  # it is private, and a release may drop it
        return cls
    with_callees = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    for member in vars(cls).values():
        function = member.fget if isinstance(member, property) else member
        if isinstance(function, FunctionType):
            frames.set_code_exec_strategy(function.__code__, with_callees)
            vars(function)["_torchdynamo_disable"] = True  # nor is it inlined into its caller
    return cls


def with_short_form(options_class: type, *names: str) -> Callable[[Method], Method]:
    """For a collective that takes lists of tensors and then its options. It will also take the
    parameters that are named, as in `group.reduce(tensor, root, op)`, with no list around them."""

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def either_form(self: object, /, *arguments: Any, **keywords: Any) -> Any:
            has_options = bool(arguments) and isinstance(arguments[-1], options_class)
            if has_options and type(arguments[0]) is list:
                return method(self, *arguments, **keywords)
            if has_options:
                arguments, keywords = arguments[:-1], {**keywords, "opts": arguments[-1]}
            given = dict(zip(names[: len(arguments)], arguments, strict=True), **keywords)
            options = given.pop("opts", None) or options_class()
            for name, field in _FIELDS.items():
                if (value := given.pop(name, None)) is not None:
                    setattr(options, field, value)
            # Their keywords differ between the forms, but the input always comes last.
            tensors = [given[name] for name in sorted(given, key=lambda name: "input" in name)]
            if any(isinstance(each, torch.Tensor) for each in tensors):
                tensors = [[each] for each in tensors]
            return method(self, *tensors, options)

        return either_form

    return decorate
