"""One function for each kernel: allocate the result, size the grid, launch.

Tensors are contiguous and aligned, with rows of whole pieces. ``around`` is a level's ``family_neighbors``
transposed, (3**dim, F) int32, so that adjacent threads read adjacent entries.
"""

from math import ceil

import torch
from torch import Tensor

from .driver import Kernel
from .variants import GROUP


def neighbors(kernel: Kernel, split: Tensor, around_above: Tensor | None, families: int) -> Tensor:
    """A level's table (3**dim, F), from its split mask and the table above, which level 1 does not have."""
    taps, parents = 3**kernel.variant.dim, len(split)
    around = split.new_empty((taps, families), dtype=torch.int32)
    above = 0 if around_above is None else around_above
    counted = split.cumsum(0, dtype=torch.int32)
    kernel.launch(taps * ceil(parents / kernel.threads), around, above, split, counted, families, parents)
    return around


def convolve(kernel: Kernel, x: Tensor, weight: Tensor, around: Tensor) -> Tensor:
    """x (N, Cin) to (N, Cout), with weight (3**dim, Cin, Cout). A flipped kernel goes from Cout to Cin."""
    (rows, inputs), families = x.shape, around.shape[1]
    outputs = weight.shape[1 if kernel.variant.flip else 2]
    y = x.new_empty((rows, outputs))
    blocks = ceil(families / GROUP) * ceil(outputs / kernel.variant.width)
    kernel.launch(blocks, y, x, weight, around, families, inputs, outputs)
    return y


def weight_gradient(kernel: Kernel, x: Tensor, grad: Tensor, around: Tensor, most_blocks: int) -> Tensor:
    """x (N, Cin) and grad (N, Cout) to (3**dim, Cin, Cout). Shares of the families fill up to most_blocks."""
    (taps, families), inputs, outputs = around.shape, x.shape[1], grad.shape[1]
    tiles = ceil(inputs / kernel.variant.step) * ceil(outputs / kernel.variant.width)
    shares = max(1, min(ceil(families / GROUP), most_blocks // max(1, tiles)))
    result = x.new_empty((shares, taps, inputs, outputs), dtype=torch.float32)
    kernel.launch(shares * tiles, result, x, grad, around, families, inputs, outputs, shares)
    return result.sum(0).to(x.dtype)
