"""A U-Net on the tree: SegNet with skip connections."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import nn
from ..tree import Octree
from .base import TreeSegmenter

MAX_WIDTH = 64  # wider coarse levels cost much and, with few training shapes, learn nothing more


class UNet(TreeSegmenter):
    """Each level of the decoder sees what the encoder saw there, so fine detail need not survive pooling.

    width: the channels at the finest level. They double with each coarser level, up to 64 or ``width``.
    extra_channels: inputs that a subclass's ``signal`` adds to the named features.
    """

    def __init__(
        self,
        parts: int,
        depth: int = 5,
        features: Sequence[str] = ("normal", "position"),
        dim: int = 3,
        width: int = 16,
        extra_channels: int = 0,
    ) -> None:
        super().__init__(parts, depth, features, dim)
        widths = [min(width * 2**step, max(width, MAX_WIDTH)) for step in range(depth - 1)]  # finest first
        inputs = [self.in_channels + extra_channels, *widths[:-1]]
        self.encoder = torch.nn.ModuleList(
            nn.Block(nn.Conv(a, b, dim)) for a, b in zip(inputs, widths, strict=True)
        )
        steps = list(zip(widths[1:], widths, strict=False))[::-1]
        self.down = torch.nn.ModuleList(nn.Deconv(a, b, dim, stride=2) for a, b in steps)
        self.decoder = torch.nn.ModuleList(nn.Block(nn.Conv(b, b, dim)) for _, b in steps)
        self.head = torch.nn.Linear(width, parts)

    def cell_features(self, tree: Octree) -> Tensor:
        return self.through_levels(self.signal(tree), tree)

    def through_levels(self, x: Tensor, tree: Octree) -> Tensor:
        """An input (N, C) at the finest level, up to level 2 and back: (N, width)."""
        skips = []
        for level, block in zip(tree.levels[:1:-1], self.encoder, strict=True):
            x = block(x, level)
            if level.depth > 2:
                skips.append(x)
                x, _ = nn.max_pool(x, level)
        for level, down, block in zip(tree.levels[3:], self.down, self.decoder, strict=True):
            x = down(x, level) + skips.pop()
            x = x + block(x, level)
        return x
