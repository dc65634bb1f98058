"""Convolution and deconvolution layers."""

from typing import Any

import torch
from torch import Tensor

from ..tree import Level
from . import backend, reference
from .norm import BatchNorm
from .pooling import by_family, from_parents, to_parents


class _Convolve(torch.autograd.Function):
    """Saves only its inputs: the gathered neighborhoods, 3**dim times larger, are never kept."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, level: Level) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.level, ctx.path = level, backend.choose(x, level)
        return ctx.path.forward(x, weight, level).detach()  # no longer a view, so it may be changed in place

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        return *ctx.path.backward(x, weight, grad.contiguous(), ctx.level, *ctx.needs_input_grad[:2]), None


def _check(x: Tensor, weight: Tensor, width: int, level: Level) -> None:
    if weight.ndim != 3 or len(weight) != width**level.dim:
        raise ValueError(
            f"A {level.dim}D level needs a weight of shape ({width**level.dim}, Cin, Cout), not "
            f"{tuple(weight.shape)}. Make the layer with dim={level.dim}."
        )
    if x.ndim != 2 or x.shape[1] != weight.shape[1]:
        raise ValueError(f"The layer takes features of shape (N, {weight.shape[1]}), not {tuple(x.shape)}.")
    if not x.device == weight.device == level.device:
        raise ValueError(
            f"The features are on {x.device}, the weight on {weight.device} and the tree on {level.device}. "
            "Move them to one device with .to()."
        )


def convolve(x: Tensor, weight: Tensor, level: Level) -> Tensor:
    """``y[n] = sum_k x[neighbors[n, k]] @ weight[k]``, where a missing neighbor reads as zero.

    x: (N, Cin). weight: (3**dim, Cin, Cout), x slowest. Returns (N, Cout).
    """
    level.check_rows(x)
    _check(x, weight, 3, level)
    if level.depth == 0:  # the roots have no siblings to share a block with
        return reference.convolve(x, weight, level)
    if torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64:
        dtype = torch.get_autocast_dtype(x.device.type)
        x, weight = x.to(dtype), weight.to(dtype)
    if x.dtype != weight.dtype:
        raise ValueError(
            f"The features are {x.dtype} and the weight is {weight.dtype}. Convert one with .to()."
        )
    return _Convolve.apply(x.contiguous(), weight.contiguous(), level)


class _Layer(torch.nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, dim: int = 3, stride: int = 1, bias: bool = False
    ) -> None:
        super().__init__()
        if dim not in (2, 3) or stride not in (1, 2) or min(in_channels, out_channels) < 1:
            raise ValueError(
                "dim must be 2 or 3, stride 1 or 2, and the channels at least 1; "
                f"got {dim=}, {stride=}, {in_channels=}, {out_channels=}."
            )
        self.dim, self.stride = dim, stride
        taps = (3 if stride == 1 else 2) ** dim
        bound = (taps * in_channels) ** -0.5  # as torch's dense layers start
        self.weight = torch.nn.Parameter(torch.empty(taps, in_channels, out_channels).uniform_(-bound, bound))
        self.bias = torch.nn.Parameter(torch.zeros(out_channels)) if bias else None

    def _biased(self, y: Tensor) -> Tensor:
        return y if self.bias is None else y + self.bias.to(y.dtype)

    def extra_repr(self) -> str:
        _, in_channels, out_channels = self.weight.shape
        bias = self.bias is not None
        return f"{in_channels}, {out_channels}, dim={self.dim}, stride={self.stride}, {bias=}"


class Conv(_Layer):
    """Convolution on one level, called as ``conv(x, level)`` with x (N, Cin).

    stride=1: 3 cells wide. weight is (3**dim, Cin, Cout), x slowest; the result is (N, Cout).
    stride=2: 2 cells wide. weight is (2**dim, Cin, Cout); the result has the rows of the level above.
    """

    def forward(self, x: Tensor, level: Level) -> Tensor:
        if self.stride == 1:
            return self._biased(convolve(x, self.weight, level))
        _check(x, self.weight, 2, level)
        return self._biased(to_parents(by_family(x, level).flatten(1) @ self.weight.flatten(0, 1), level))


class Deconv(_Layer):
    """The transpose of ``Conv``: each node spreads its features where a convolution would gather.

    Called as ``deconv(x, level)``, it returns (N, Cout) on that level.
    stride=1: x is (N, Cin), and weight (3**dim, Cin, Cout).
    stride=2: x has the rows of the level above, and weight is (2**dim, Cin, Cout), a matrix for each child.
    """

    def forward(self, x: Tensor, level: Level) -> Tensor:
        if self.stride == 1:
            return self._biased(convolve(x, self.weight.flip(0), level))
        _check(x, self.weight, 2, level)
        children = from_parents(x, level) @ self.weight.transpose(0, 1).flatten(1)  # (F, 2**dim * Cout)
        return self._biased(children.view(len(level), self.weight.shape[2]))


class Block(torch.nn.Module):
    """A ``Conv`` or ``Deconv``, then batch norm, then ReLU. Called like that layer."""

    def __init__(self, layer: Conv | Deconv) -> None:
        super().__init__()
        self.layer = layer
        self.norm = BatchNorm(layer.weight.shape[2])

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return self.norm(self.layer(x, level)).relu_()
