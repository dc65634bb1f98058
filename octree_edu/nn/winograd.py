"""The convolution by Winograd's F(2, 3) along every axis.

In 1D, two outputs of a 3-tap kernel w from four inputs d take 4 products, not 6:
``y = OUTPUT @ ((INPUT @ d) * (KERNEL @ w))``. A family of siblings and its 4-wide block are exactly
such a tile in every direction, so in 3D 64 products do the work of 216.
"""

from functools import lru_cache, reduce

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ..tree import Level
from .tiles import windows

INPUT = ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1))
KERNEL = ((1, 0, 0), (0.5, 0.5, 0.5), (0.5, -0.5, 0.5), (0, 0, 1))
OUTPUT = ((1, 1, 1, 0), (0, 1, -1, -1))
# Gradients flow back through the transposes.
KERNEL_BACK, OUTPUT_BACK = (tuple(zip(*matrix, strict=True)) for matrix in (KERNEL, OUTPUT))
CHUNK = 2**20  # values gathered at a time
GROUP = 8  # families that are transformed together, as one long vector


@lru_cache(maxsize=512)
def _bags(matrix: tuple, dim: int, groups: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """The matrix along all axes, as a list for each output vector: what it reads, where the list starts,
    and the factors. Each row of the input and of the output is cut into ``groups`` vectors."""
    full = reduce(torch.kron, [torch.tensor(matrix, dtype=dtype)] * dim)
    row, group, column = full[:, None].expand(-1, groups, -1).nonzero().T
    starts = torch.searchsorted(row * groups + group, torch.arange(len(full) * groups))
    return (column * groups + group).int(), starts.int(), full[row, column]


def _transform(matrix: tuple, values: Tensor, dim: int, groups: int) -> Tensor:
    """Apply a matrix (R, K) along every axis of values (K**dim, A, B). Returns (R**dim, A, B).

    Nearly all of the full matrix is zero. ``embedding_bag`` adds up the few rows that count in one pass,
    three times as fast as a dense product or as additions axis by axis.
    """
    reads, starts, factors = _bags(matrix, dim, groups, values.dtype)
    vectors = values.contiguous().view(len(values) * groups, -1)
    sums = embedding_bag(reads, vectors, starts, mode="sum", per_sample_weights=factors)
    return sums.view(-1, *values.shape[1:])


def _by_cell(families: Tensor) -> Tensor:
    """(F, K, ...) to (K, F, ...), with families of zeros added to fill the last group."""
    if spare := -len(families) % GROUP:
        families = torch.cat([families, families.new_zeros(spare, *families.shape[1:])])
    return families.transpose(0, 1)


def sweep(
    source: Tensor, kernel: Tensor | None, partner: Tensor | None, level: Level
) -> tuple[Tensor | None, Tensor | None]:
    """Gather source (N, S) once, for the two results that ``torch_conv`` describes."""
    dim, channels = level.dim, source.shape[1]
    siblings, cells = 2**dim, 4**dim
    table, padded = windows(level, siblings), pad(source.detach(), (0, 0, 1, 0))
    chunks = -(-len(table) // max(128, CHUNK // (cells * channels)))
    size = -(-len(table) // (chunks * GROUP)) * GROUP  # equal chunks: a small last one would be slow
    convolved = sums = None
    if kernel is not None:
        kernel = _transform(KERNEL, kernel.detach(), dim, channels)  # (4**dim, S, T)
        convolved = source.new_empty(len(table), siblings, kernel.shape[2])
    if partner is not None:
        partner = partner.detach().unflatten(0, (-1, siblings))  # (F, 2**dim, T)
        sums = source.new_zeros(cells, channels, partner.shape[2])

    for start in range(0, len(table), size):
        own = slice(start, start + size)
        count = len(table[own])
        groups = -(-count // GROUP)
        gathered = padded.index_select(0, _by_cell(table[own]).flatten())
        blocks = _transform(INPUT, gathered.view(cells, -1, channels), dim, groups)  # (4**dim, F, S)
        if kernel is not None and convolved is not None:
            convolved[own] = _transform(OUTPUT, blocks @ kernel, dim, groups)[:, :count].transpose(0, 1)
        if partner is not None and sums is not None:
            sums.baddbmm_(blocks.mT, _transform(OUTPUT_BACK, _by_cell(partner[own]), dim, groups))
    return (
        None if convolved is None else convolved.flatten(0, 1),
        None if sums is None else _transform(KERNEL_BACK, sums, dim, channels),
    )
