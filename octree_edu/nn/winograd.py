"""The convolution by Winograd's F(2, 3) along every axis, for wide layers.

In 1D, two outputs of a 3-tap kernel w from four inputs d take 4 products, not 6:
``y = OUTPUT @ ((INPUT @ d) * (KERNEL @ w))``. A family of siblings and its 4-wide block are exactly
such a tile in every direction, so in 3D 64 products do the work of 216.
"""

from functools import cache, reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..tree import Level
from .tiles import windows

INPUT = ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1))
KERNEL = ((1, 0, 0), (0.5, 0.5, 0.5), (0.5, -0.5, 0.5), (0, 0, 1))
OUTPUT = ((1, 1, 1, 0), (0, 1, -1, -1))
CHUNK = 2**20  # values gathered at a time


@cache
def _along_all_axes(matrix: tuple, dim: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return reduce(torch.kron, [torch.tensor(matrix, dtype=dtype, device=device)] * dim)


def _transform_input(cells: Tensor, spare: Tensor, dim: int) -> Tensor:
    """Apply INPUT along each axis of cells (4**dim, ...). It is only additions, so no product is needed."""
    for axis in range(dim):
        d, out = cells.view(4**axis, 4, -1).unbind(1), spare.view(4**axis, 4, -1).unbind(1)
        torch.sub(d[0], d[2], out=out[0])
        torch.add(d[1], d[2], out=out[1])
        torch.sub(d[2], d[1], out=out[2])
        torch.sub(d[1], d[3], out=out[3])
        cells, spare = spare, cells
    return cells


def sweep(
    source: Tensor, kernel: Tensor | None, partner: Tensor | None, level: Level
) -> tuple[Tensor | None, Tensor | None]:
    """Gather source (N, S) once, for the two results that ``torch_conv`` describes."""
    dim, channels = level.dim, source.shape[1]
    siblings, cells = 2**dim, 4**dim
    to_kernel, to_output = (_along_all_axes(m, dim, source.dtype, source.device) for m in (KERNEL, OUTPUT))
    table, padded = windows(level, siblings), pad(source, (0, 0, 1, 0))
    size = min(len(table), max(128, CHUNK // (cells * channels)))
    buffers = source.new_empty(2, cells * size, channels)
    convolved = sums = None
    if kernel is not None:
        kernel = torch.tensordot(to_kernel, kernel, 1)  # (4**dim, S, T)
        convolved = source.new_empty(len(level), kernel.shape[2])
    if partner is not None:
        sums = source.new_zeros(cells, channels, partner.shape[1])

    for start in range(0, len(table), size):
        rows = table[start : start + size].T.flatten()
        own = slice(start * siblings, (start + size) * siblings)
        gathered, spare = buffers[:, : len(rows)]
        torch.index_select(padded, 0, rows, out=gathered)
        blocks = _transform_input(gathered, spare, dim).view(cells, -1, channels)  # (4**dim, F, S)
        if kernel is not None and convolved is not None:
            outputs = torch.tensordot(to_output, blocks @ kernel, 1)  # (2**dim, F, T)
            convolved[own].unflatten(0, (-1, siblings)).copy_(outputs.transpose(0, 1))
        if partner is not None and sums is not None:
            by_sibling = partner[own].unflatten(0, (-1, siblings)).transpose(0, 1)
            sums.baddbmm_(blocks.mT, torch.tensordot(to_output.T, by_sibling, 1))
    return convolved, None if sums is None else torch.tensordot(to_kernel.T, sums, 1)
