"""The convolution as one would first write it: for the lessons, and as the oracle for the fast ones."""

import torch
from torch import Tensor

from ..tree import Level


def convolve(x: Tensor, weight: Tensor, level: Level) -> Tensor:
    """``y[n] = sum_k x[neighbors[n, k]] @ weight[k]``.

    x: (N, Cin). weight: (3**dim, Cin, Cout). Returns (N, Cout).
    """
    level.check_rows(x)
    padded = torch.cat([x, x.new_zeros(1, x.shape[1])])  # a missing neighbor is -1: this last row
    columns = padded[level.neighbors]  # (N, 3**dim, Cin)
    return columns.flatten(1) @ weight.flatten(0, 1)
