"""The one place that chooses which code convolves."""

from types import ModuleType

from torch import Tensor

from ..tree import Level
from . import torch_conv


def choose(x: Tensor, level: Level) -> ModuleType:
    """The ``forward`` and ``backward`` to use for features x (N, C)."""
    return torch_conv
