"""The convolution as gathers and matrix products, in chunks that stay in the processor's cache.

A product with few output columns wastes most of a vector unit. So for narrow layers a *tile* of 2, 4 or 8
siblings is computed at once, from the window of cells that any of them sees. That multiplies by some
zeros, but it gathers fewer rows and gives the product 2, 4 or 8 times the columns.
"""

from functools import cache
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..tree import Level
from ..tree.level import block_layout, columns

WIDE_ENOUGH = 32  # columns at which a matrix product nears full speed
CPU_CHUNK = 2**21  # values gathered at a time
GPU_CHUNK = 2**26

_HAS_ONEDNN = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
_known_windows: WeakKeyDictionary[Level, dict[int, Tensor]] = WeakKeyDictionary()


def _product(left: Tensor, right: Tensor) -> Tensor:
    """``left @ right``, by oneDNN where it can: MKL, which ``@`` calls, is slower on AMD processors."""
    if _HAS_ONEDNN and left.is_cpu and left.dtype == torch.float32 and torch.backends.mkldnn.enabled:
        return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")
    return left @ right


@cache
def _layout(dim: int, tile: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where each tile's K window cells are in its family's block (2**dim / tile, K), and which tap of the
    kernel joins each sibling to each window cell (tile, K). Tap 3**dim stands for "out of reach"."""
    seen = block_layout(dim, torch.device("cpu"))[2].view(-1, tile, 3**dim)
    places = torch.stack([cells.unique() for cells in seen])
    taps = torch.full((tile, places.shape[1]), 3**dim)
    taps.scatter_(1, torch.searchsorted(places[0], seen[0]), torch.arange(3**dim).expand(tile, -1))
    return places.to(device), taps.to(device)


def _windows(level: Level, tile: int) -> Tensor:
    """(N / tile, K) int32: each tile's window, as rows of features that have a zero row put in front."""
    known = _known_windows.setdefault(level, {})
    if tile not in known:
        places, _ = _layout(level.dim, tile, level.device)
        rows = level.blocks + 1
        known[tile] = rows if len(places) == 1 else columns(rows, places).view(-1, places.shape[1])
    return known[tile]


def _chunk_rows(rows: int, row_size: int, source: Tensor) -> int:
    """Rows per chunk, for equal chunks that fit the cache."""
    chunks = -(-rows * row_size // (CPU_CHUNK if source.is_cpu else GPU_CHUNK))
    size = -(-rows // chunks)
    # oneDNN compiles code for each new shape, and every tree is different: round up to one of a few sizes.
    step = max(8, 2 ** (size.bit_length() - 4))
    return -(-size // step) * step


def sweep(
    source: Tensor, kernel: Tensor | None, partner: Tensor | None, level: Level
) -> tuple[Tensor | None, Tensor | None]:
    """Gather source (N, S) once, for the two results that ``torch_conv`` describes."""
    channels = source.shape[1]
    width = kernel.shape[2] if kernel is not None else partner.shape[1]  # type: ignore[union-attr]
    tile = 1
    # With very few channels the gather costs more than the product, and a whole family gathers least.
    while (tile * width < WIDE_ENOUGH or channels <= 4) and tile < 2**level.dim:
        tile *= 2
    table = _windows(level, tile)
    _, taps = _layout(level.dim, tile, level.device)
    count, window = table.shape

    padded = pad(source, (0, 0, 1, 0))
    size = _chunk_rows(count, window * channels, source)
    buffer = source.new_empty(size * window, channels)
    gathered = buffer.view(size, window * channels)
    if kernel is not None:
        if tile > 1:  # (K, S, tile, T): the kernel once for each sibling, shifted to its place in the window
            kernel = pad(kernel, (0, 0, 0, 0, 0, 1))[taps].permute(1, 2, 0, 3)
        matrix = kernel.reshape(window * channels, tile * width)
    pieces, sums = [], None

    for start in range(0, count, size):
        rows = table[start : start + size]
        torch.index_select(padded, 0, rows.view(-1), out=buffer[: rows.numel()])
        if len(rows) < size:
            gathered[len(rows) :] = 0
        if kernel is not None:
            pieces.append(_product(gathered, matrix)[: len(rows)])
        if partner is not None:
            part = partner.view(count, tile * width)[start : start + size].T
            term = _product(part if len(rows) == size else pad(part, (0, size - len(rows))), gathered)
            term = term.to(torch.promote_types(term.dtype, torch.float32))  # half precision adds up badly
            sums = term if sums is None else sums.add_(term)

    convolved = None
    if pieces:
        convolved = (torch.cat(pieces) if len(pieces) > 1 else pieces[0]).view(len(level), width)
    if sums is not None:
        sums = sums.view(tile, width, window, channels).permute(0, 2, 3, 1).flatten(0, 1)
        if tile > 1:  # fold the siblings' shifted copies back onto the kernel's taps
            by_tap = sums.new_zeros(3**level.dim + 1, channels, width)
            sums = by_tap.index_add_(0, taps.view(-1), sums)[:-1]
        sums = sums.to(source.dtype)
    return convolved, sums
