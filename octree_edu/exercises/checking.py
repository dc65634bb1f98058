"""What all checks share: calling a student's function safely, and saying how it went."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import torch
from torch import Tensor

from ..viz import Picture


class Wrong(Exception):
    """Raised inside a check: what is wrong with the answer, and a picture of what the code did."""

    def __init__(self, message: str, picture: Picture | None = None) -> None:
        super().__init__(message)
        self.picture = picture


class _Unsolved(Exception):
    pass


@dataclass(frozen=True, repr=False)
class Verdict:
    """The outcome of a check. It is true only if the answer passed."""

    status: Literal["passed", "wrong", "unsolved"]
    message: str
    picture: Picture | None = None

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        opening = {"passed": "Passed.", "wrong": "Not right yet.", "unsolved": "Not solved yet."}[self.status]
        return f"{opening} {self.message}".strip()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        print(self)
        if self.picture is not None:
            display(self.picture)


class Check(Protocol):
    def __call__(self, answer: Callable[..., Any], seed: int = 0) -> Verdict: ...


def check(test: Callable[[Callable[..., Any], np.random.Generator], Picture | None]) -> Check:
    """Turn ``test(answer, random)`` into ``check(answer, seed=0)``, which returns a Verdict.

    The test draws its inputs from ``random`` and calls ``answer``. It raises ``Wrong``, or returns a picture.
    An answer that raises NotImplementedError, or returns None or ``...``, is unsolved.
    """

    def run(answer: Callable[..., Any], seed: int = 0) -> Verdict:
        if not callable(answer):
            raise ValueError(f"Pass your function itself, without calling it; got a {type(answer).__name__}.")
        try:
            return Verdict("passed", "", test(_guarded(answer), np.random.default_rng(seed)))
        except _Unsolved:
            name = getattr(answer, "__name__", "the function")
            return Verdict("unsolved", f"Make {name} return its result, then run this cell again.")
        except Wrong as wrong:
            return Verdict("wrong", str(wrong), wrong.picture)

    run.__name__, run.__qualname__, run.__doc__ = test.__name__, test.__qualname__, test.__doc__
    return run


def _guarded(answer: Callable[..., Any]) -> Callable[..., Any]:
    """The student's function, with its errors turned into verdicts. A check's own errors still raise."""

    def copy(value: Any) -> Any:  # so that changing an input in place cannot change the expected result
        return (
            value.clone()
            if isinstance(value, Tensor)
            else value.copy()
            if isinstance(value, np.ndarray)
            else value
        )

    def call(*arguments: Any, **named: Any) -> Any:
        try:
            result = answer(*map(copy, arguments), **{name: copy(value) for name, value in named.items()})
        except NotImplementedError as error:
            if not error.args:  # torch raises this too, but with a message
                raise _Unsolved from None
            raise Wrong(_crash(error)) from error
        except Exception as error:
            raise Wrong(_crash(error)) from error
        if result is None or result is Ellipsis:
            raise _Unsolved
        return result

    return call


def _crash(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]  # the first is our own call
    line = f"\nIt happened at: {frames[0].line}" if frames and frames[0].line else ""
    return f"Your code raised {type(error).__name__}: {error}{line}"


def expect_tensor(
    value: Any, shape: Sequence[int], kind: type | None = None, name: str = "The result"
) -> Tensor:
    """The value as a tensor on the CPU, if it has this shape and holds this kind: bool, int or float."""
    if isinstance(value, np.ndarray | np.number | int | float):
        value = torch.from_numpy(np.array(value))
    if not isinstance(value, Tensor):
        raise Wrong(f"{name} should be a tensor of shape {tuple(shape)}, but it is a {type(value).__name__}.")
    if value.shape != tuple(shape):
        raise Wrong(f"{name} should have shape {tuple(shape)}, but it has shape {tuple(value.shape)}.")
    found = bool if value.dtype == torch.bool else float if value.is_floating_point() else int
    if kind not in (None, found):
        words: dict = {bool: "True and False", int: "whole numbers", float: "floating-point numbers"}
        raise Wrong(f"{name} should hold {words[kind]}, but its type is {value.dtype}.")
    return value.detach().cpu()


def expect_close(
    value: Any,
    expected: Tensor,
    hint: str = "",
    picture: Callable[[Tensor], Picture] | None = None,
    tolerance: float = 1e-4,
) -> Tensor:
    """The value as a tensor, if it equals ``expected``: exactly, or within a tolerance for floats.

    Otherwise the message names the first wrong entry, then gives the hint; ``picture(value)`` is drawn.
    """
    value, expected = expect_tensor(value, expected.shape), expected.detach().cpu()
    if expected.is_floating_point():
        wrong = ~torch.isclose(value.double(), expected.double(), rtol=tolerance, atol=tolerance)
    else:
        wrong = (value != expected) | (value.long() != expected)  # the first alone would round large keys
    if wrong.any():
        first = tuple(wrong.nonzero()[0].tolist())
        got, wanted = (
            f"{x:.5g}" if isinstance(x, float) else x for x in (value[first].item(), expected[first].item())
        )
        where = (
            f"{int(wrong.sum()):,} of {wrong.numel():,} entries are wrong. At {list(first)} you"
            if first
            else "You"
        )
        raise Wrong(
            f"{where} have {got}; it should be {wanted}. {hint}".strip(), picture(value) if picture else None
        )
    return value
