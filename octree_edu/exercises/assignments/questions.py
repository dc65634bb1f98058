"""What the assignments' checks add to those of the lessons."""

import sys
from collections.abc import Callable, Iterable
from functools import partial, wraps
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...viz import Picture, bars
from ..checking import Check, Wrong, check, expect_close, expect_tensor

Test = Callable[[Callable[..., Any], np.random.Generator], Picture]
Mistakes = Iterable[tuple[str, Tensor]]


def experiment(test: Test) -> Check:
    """A check whose answer may use the library. Torch is seeded, so one seed always gives one verdict."""

    @wraps(test)
    def seeded(answer: Callable, random: np.random.Generator) -> Picture:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(int(random.integers(2**31)))
            return test(answer, random)

    return check(seeded)


def own_work(test: Test) -> Check:
    """A check whose answer may not use the library, under whatever name and through whatever helper."""

    @wraps(test)
    def watched(answer: Callable, random: np.random.Generator) -> Picture:
        return test(lambda *arguments: _without_library(answer, arguments), random)

    return experiment(watched)


def _without_library(answer: Callable, arguments: tuple) -> Any:
    used = []

    def note(frame: FrameType, event: str, _: Any) -> None:  # Python calls this for each function that starts
        if event == "call":
            module, name = str(frame.f_globals.get("__name__")), frame.f_code.co_name
            if module.startswith("octree_edu.") and module != check.__module__ and name.isidentifier():
                used.append(f"{module}.{name}")

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        result = answer(*arguments)
    finally:
        sys.setprofile(before)
    if used:
        raise Wrong(f"Your code calls {used[0]}. Write this one with torch or numpy alone.")
    return result


def compare(
    value: Any,
    expected: Tensor,
    hint: str,
    picture: Callable[[Tensor], Picture] | None = None,
    mistakes: Mistakes = (),
    tolerance: float = 1e-4,
) -> Tensor:
    """``expect_close``. If the value is what one of the mistakes gives, that one's words are the hint."""
    found = expect_tensor(value, expected.shape, None if expected.is_floating_point() else _kind(expected))

    def is_found(other: Tensor) -> bool:
        if not other.is_floating_point():
            return other.shape == found.shape and bool((found == other).all())
        return other.shape == found.shape and found.double().allclose(
            other.double(), tolerance, tolerance, True
        )

    if not is_found(expected):
        if picture is None and expected.ndim == 0:
            picture = partial(_two_numbers, expected)
        hint = next((words for words, result in mistakes if is_found(result)), hint)
    return expect_close(found, expected, hint, picture, tolerance).to(expected.dtype)


def _two_numbers(expected: Tensor, found: Tensor) -> Picture:
    return bars(["yours", "expected"], [found.item(), expected.item()], height=200)


def _kind(values: Tensor) -> type:
    return bool if values.dtype == torch.bool else int


def expect_several(value: Any, *names: str) -> tuple:
    """The parts of a result that should be a tuple with these names."""
    several = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
    if not several or len(value) != len(names):
        raise Wrong(f"Return {len(names)} things: {', '.join(names)}.")
    return tuple(value)


def expect_finite(value: Any, shape: tuple[int, ...], name: str = "The result") -> Tensor:
    """The value as a float64 tensor of this shape, without NaN or infinity."""
    found = expect_tensor(value, shape, name=name).double()
    if not found.isfinite().all():
        raise Wrong(f"{name} holds NaN or infinity.")
    return found


def expect_gradient(value: Any, expected: Tensor, leaf: Tensor, hint: str) -> None:
    """A loss must not only be right, but train: its gradient at the leaf must be that of ``expected``."""
    try:
        (found,) = torch.autograd.grad(value.sum(), leaf)
    except (RuntimeError, TypeError, AttributeError) as error:
        raise Wrong(
            f"The value is right, but no gradient flows through it. Stay in torch. ({error})"
        ) from error
    if not found.isfinite().all():
        raise Wrong(f"The value is right, but its gradient holds NaN. {hint}")
    if not found.allclose(torch.autograd.grad(expected.sum(), leaf)[0], atol=1e-4):
        raise Wrong("The value is right, but its gradient is not. Is a part of it detached?")


def normal(random: np.random.Generator, *shape: int) -> Tensor:
    """Normally distributed numbers, as float64."""
    return torch.from_numpy(random.normal(size=shape))


def whole(random: np.random.Generator, below: int, *shape: int) -> Tensor:
    """Whole numbers from 0 to below - 1."""
    return torch.from_numpy(random.integers(below, size=shape))


def shuffled(random: np.random.Generator, count: int) -> Tensor:
    return torch.from_numpy(random.permutation(count))
