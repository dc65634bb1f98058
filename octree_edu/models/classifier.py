"""O-CNN's shape classifier (Wang et al. 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import nn
from ..geometry import Shape
from ..tree import Octree
from .base import TreeNetwork, channels_at, label_loss


class Classifier(TreeNetwork):
    """Convolve and pool up to level 2, which is full, then read it as one vector.

    It trains on pairs (shape, class index).
    """

    def __init__(
        self, classes: int, depth: int = 5, features: Sequence[str] = ("normal",), dim: int = 3
    ) -> None:
        super().__init__(depth, features, dim)
        widths = [self.in_channels] + [channels_at(d) for d in range(depth, 2, -1)]
        self.encoder = torch.nn.ModuleList(
            nn.Block(nn.Conv(a, b, dim)) for a, b in zip(widths, widths[1:], strict=False)
        )
        self.head = torch.nn.Sequential(
            torch.nn.Dropout(0.5),
            torch.nn.Linear(4**dim * widths[-1], 128, bias=False),
            torch.nn.LayerNorm(128),
            torch.nn.ReLU(),
            torch.nn.Linear(128, classes),
        )

    def forward(self, tree: Octree) -> Tensor:
        """Scores (B, classes)."""
        x = self.signal(tree)
        for level, block in zip(tree.levels[:2:-1], self.encoder, strict=True):
            x, _ = nn.max_pool(block(x, level), level)
        return self.head(x.reshape(tree.batch_size, -1))

    def prepare(self, example: tuple[Shape | Octree, int]) -> tuple[Octree, int]:
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise ValueError(f"A classifier trains on pairs (shape, class index), not on {example}.")
        return self.tree_of(example[0]), example[1]

    def loss(self, batch: tuple[Octree, Tensor]) -> dict[str, Tensor]:
        trees, labels = batch
        return label_loss(self(trees), labels)
