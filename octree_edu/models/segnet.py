"""The part segmentation network of Yang et al., which follows O-CNN (Wang et al. 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import nn
from ..tree import Octree
from .base import TreeSegmenter, channels_at


class SegNet(TreeSegmenter):
    """Convolve and pool from the finest level up to level 2, then unpool and deconvolve back down.

    There are no skip connections: only the pooling switches remember where things were.
    ``features=("normal",)`` is O-CNN's input; ``("normal", "variation")`` is the paper's.
    """

    def __init__(
        self, parts: int, depth: int = 5, features: Sequence[str] = ("normal",), dim: int = 3
    ) -> None:
        super().__init__(parts, depth, features, dim)
        depths = range(depth, 1, -1)
        widths = [channels_at(d) for d in depths]
        self.encoder = torch.nn.ModuleList(
            nn.Block(nn.Conv(a, b, dim)) for a, b in zip([self.in_channels, *widths], widths, strict=False)
        )
        # The mirror image. Each step returns to the width that the next level's switches have.
        self.decoder = torch.nn.ModuleList(
            nn.Block(nn.Deconv(a, b, dim)) for a, b in zip(widths, [widths[0], *widths], strict=False)
        )[::-1]
        self.head = torch.nn.Linear(widths[0], parts)

    def cell_features(self, tree: Octree) -> Tensor:
        x = self.signal(tree)
        switches = {}
        for level, block in zip(tree.levels[:1:-1], self.encoder, strict=True):
            x = block(x, level)
            if level.depth > 2:
                x, switches[level] = nn.max_pool(x, level)
        for level, block in zip(tree.levels[2:], self.decoder, strict=True):
            if level.depth > 2:
                x = nn.max_unpool(x, switches[level], level)
            x = block(x, level)
        return x
