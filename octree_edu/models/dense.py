"""The uniform encoder without a tree: torch's own layers on every voxel of the cube."""

import torch
from torch import Tensor

from ..geometry.limits import check_limit
from ..tree import Octree, decode
from ..tree.keys import check_depth
from ..tree.level import FULL_DEPTH
from .base import channels_at

MAX_VOXELS = 2**30


class DenseEncoder(torch.nn.Module):
    """``Encoder(depth, adaptive=False)`` on a 3D grid. On a tree with every cell split, the two are equal."""

    def __init__(self, depth: int = 5) -> None:
        super().__init__()
        check_depth(depth)
        if depth < FULL_DEPTH:
            raise ValueError(f"The encoder pools up to level 2, so its depth must be 2 or more, not {depth}.")
        self.depth = depth
        layers: list[torch.nn.Module] = []
        for d in range(depth, FULL_DEPTH - 1, -1):
            layers += [torch.nn.MaxPool3d(2)] * (d < depth)
            layers += [
                torch.nn.Conv3d(
                    channels_at(d + 1) if d < depth else 4, channels_at(d), 3, padding=1, bias=False
                ),
                torch.nn.BatchNorm3d(channels_at(d)),
                torch.nn.ReLU(inplace=True),
            ]
        self.layers = torch.nn.Sequential(*layers)

    def voxels(self, tree: Octree) -> Tensor:
        """The input (B, 4, R, R, R), where R = 2**depth: zero but in the tree's occupied finest cells."""
        if not isinstance(tree, Octree) or (tree.depth, tree.dim) != (self.depth, 3):
            raise ValueError(f"This encoder reads a 3D Octree of depth {self.depth}, not {tree}.")
        voxels = tree.batch_size * 8**self.depth
        check_limit(voxels, MAX_VOXELS, "voxels in a batch", "Lower the depth, or batch fewer shapes.")
        planes = tree.features("normal", "displacement")
        grid = planes.new_zeros(tree.batch_size, *[2**self.depth] * 3, 4)
        grid[(tree.finest.batch, *tree.finest.coords.T)] = planes
        return grid.movedim(4, 1)  # the channels stay last in memory, where torch's kernels are fastest

    def forward(self, tree: Octree) -> Tensor:
        """Features (B * 64, 128), in the order of level 2's rows."""
        x, y, z = decode(torch.arange(64, device=tree.device), FULL_DEPTH).T
        return self.layers(self.voxels(tree)).movedim(1, 4)[:, x, y, z].flatten(0, 1)
