"""The one place that chooses which code convolves: our CUDA kernels, or plain PyTorch on the same device.

The environment variable OCTREE_EDU_BACKEND matters on an NVIDIA GPU only. "auto", the default, uses the
kernels if they work; "torch" never tries them; "cuda" raises an error where "auto" would fall back.
"""

import os
import warnings
from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ..tree import Level
from . import torch_conv
from .cuda import Unavailable
from .cuda.driver import Gpu
from .cuda.kernels import DTYPES, Kernels

SETTINGS = ("auto", "torch", "cuda")


def setting() -> str:
    chosen = os.environ.get("OCTREE_EDU_BACKEND") or "auto"
    if chosen not in SETTINGS:
        raise ValueError(f"OCTREE_EDU_BACKEND must be one of {', '.join(SETTINGS)}, not {chosen!r}.")
    return chosen


class GpuBackend:
    """One GPU: the kernels until any of them fails, and PyTorch from then on. failure says why."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.kernels: Kernels | None = None
        self.failure = ""
        self._said: set[str] = set()

    def forward(self, x: Tensor, *rest: Any) -> Tensor:
        return self._run("forward", x, *rest)

    def backward(self, x: Tensor, *rest: Any) -> tuple[Tensor | None, Tensor | None]:
        return self._run("backward", x, *rest)

    def _run(self, name: str, x: Tensor, *rest: Any) -> Any:
        if x.dtype in DTYPES and not self.failure:
            try:
                self.kernels = self.kernels or Kernels(Gpu.open(self.device))
                return getattr(self.kernels, name)(x, *rest)
            except Unavailable as error:
                self.failure = str(error)
        self._explain(self.failure or f"there are no kernels for {x.dtype}")
        return getattr(torch_conv, name)(x, *rest)

    def _explain(self, reason: str) -> None:
        if setting() == "cuda":
            raise Unavailable(f"OCTREE_EDU_BACKEND=cuda forbids the PyTorch path, but {reason}.")
        if reason not in self._said:
            self._said.add(reason)
            message = f"Convolutions on {self.device} use PyTorch, not the CUDA kernels: {reason}."
            warnings.warn(f"{message} See `octree-edu doctor`.", RuntimeWarning, stacklevel=1)


@cache
def gpu_backend(device: torch.device) -> GpuBackend | None:
    """None for a device that the kernels are not written for, such as the CPU and Apple's MPS."""
    return GpuBackend(device) if device.type == "cuda" else None


def choose(x: Tensor, level: Level) -> GpuBackend | ModuleType:
    """The ``forward`` and ``backward`` to use for features x (N, C)."""
    backend = gpu_backend(x.device)
    return torch_conv if backend is None or setting() == "torch" else backend
