"""Moving features between a level and the one above it. Every function takes the finer level.

Siblings are adjacent rows, so no look-up is needed: pooling is a reshape.
"""

from torch import Tensor
from torch.nn.functional import max_pool2d

from ..tree import Level


def by_family(x: Tensor, level: Level) -> Tensor:
    """x (N, C) as (F, 2**dim, C)."""
    level.check_rows(x)
    if x.ndim != 2:
        raise ValueError(f"Features must have shape (N, C), not {tuple(x.shape)}.")
    return x.reshape(len(level.family_parents), 2**level.dim, x.shape[1])


def to_parents(values: Tensor, level: Level) -> Tensor:
    """A row per family (F, C) to a row per node of the level above; zero for nodes that are not split."""
    return values.new_zeros(len(level.above), values.shape[1]).index_copy_(0, level.family_parents, values)


def from_parents(x: Tensor, level: Level) -> Tensor:
    """A row per node of the level above to a row per family (F, C)."""
    level.above.check_rows(x, f"Features on their way down to level {level.depth}")
    return x.index_select(0, level.family_parents)


def max_pool(x: Tensor, level: Level) -> tuple[Tensor, Tensor]:
    """The maximum over each family of x (N, C), empty siblings included.

    Returns the features of the level above, and the switches (F, C): which child held each maximum.
    """
    if level.depth == 0:
        raise ValueError("Level 0 has no level above it to pool to.")
    # As F images of 1 x 2**dim pixels, because torch's image pooling is far faster than max(dim=1).
    images = by_family(x, level)[:, None].permute(0, 3, 1, 2)
    maxima, switches = max_pool2d(images, (1, 2**level.dim), return_indices=True)
    return to_parents(maxima.flatten(1), level), switches.flatten(1)


def max_unpool(x: Tensor, switches: Tensor, level: Level) -> Tensor:
    """Send each value of the level above to the child that its switch (F, C) names. Returns (N, C)."""
    values = from_parents(x, level)
    if values.shape != switches.shape:
        raise ValueError(
            f"These features need switches of shape {tuple(values.shape)}, not {tuple(switches.shape)}. "
            "Unpool as many channels as were pooled, on the same level."
        )
    families = values.new_zeros(len(values), 2**level.dim, values.shape[1])
    return families.scatter_(1, switches[:, None], values[:, None]).flatten(0, 1)


def upsample(x: Tensor, level: Level) -> Tensor:
    """Copy each row of the level above to all its children. Returns (N, C)."""
    return from_parents(x, level)[:, None].expand(-1, 2**level.dim, -1).flatten(0, 1)
