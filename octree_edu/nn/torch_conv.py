"""The 3-wide convolution and its gradients in plain PyTorch, on any device.

All three come from one operation, ``sweep(source, kernel, partner, level)``. It gathers the neighborhoods
of source (N, S) and returns, where the second or third argument is given,

    convolved[n] = sum_k source[neighbors[n, k]] @ kernel[k]        (N, T)
    sums[k] = sum_n outer(source[neighbors[n, k]], partner[n])      (3**dim, S, T)

``tiles`` and ``winograd`` are two ways to compute it.
"""

from collections.abc import Callable

from torch import Tensor

from ..tree import Level
from . import tiles, winograd


def _sweep_for(x: Tensor, weight: Tensor) -> Callable:
    """Winograd's transforms cost in proportion to the channels and save in proportion to their square."""
    wide = min(weight.shape[1:]) >= 8
    # Its sums of differences lose too much in half precision and in a GPU's TF32.
    return winograd.sweep if wide and x.is_cpu and x.element_size() >= 4 else tiles.sweep


def forward(x: Tensor, weight: Tensor, level: Level) -> Tensor:
    """x (N, Cin) and weight (3**dim, Cin, Cout) to (N, Cout)."""
    if len(level) == 0:
        return x.new_zeros(0, weight.shape[2])
    return _sweep_for(x, weight)(x, weight, None, level)[0]


def backward(
    x: Tensor, weight: Tensor, grad: Tensor, level: Level, need_x: bool, need_weight: bool
) -> tuple[Tensor | None, Tensor | None]:
    """The gradients of x and of weight, from that of the output, grad (N, Cout)."""
    if len(level) == 0:
        return x.new_zeros(x.shape) if need_x else None, weight.new_zeros(
            weight.shape
        ) if need_weight else None
    sweep = _sweep_for(x, weight)
    if not need_x:
        return None, sweep(x, None, grad, level)[1] if need_weight else None
    # If m is n's neighbor at offset k, then n is m's at -k. So the gradient flows back by the same
    # convolution with the kernel flipped and transposed: nothing is scattered, and one gather serves both.
    grad_x, flipped = sweep(grad, weight.flip(0).mT, x if need_weight else None, level)
    return grad_x, None if flipped is None else flipped.flip(0).mT
