"""Our segmentation network: a U-Net that is also told, at each point, what no turn of the shape changes."""

import numpy as np
import torch
from torch import Tensor

from ..data import Jitter, cached
from ..data.cache import builder_fingerprint
from ..geometry import Cloud, Shape, descriptors, knn
from ..tree import Octree
from ..tree.features import cell_means
from .base import even_sample, filled_rows, label_loss, point_layers
from .unet import UNet

SAMPLES = 4096  # points kept of each shape
TRAINING_SAMPLES = 2048  # of which each step sees this many
DROPOUT = 0.2

Described = tuple[Cloud, Tensor]  # P points, and their descriptors (P, 2 * descriptors.CHANNELS)


def with_relative(described: Tensor) -> Tensor:
    """One shape's descriptors (P, C) as they are, and relative to its other points: (P, 2 C)."""
    return torch.cat([described, (described - described.mean(0)) / (described.std(0) + 1e-3)], dim=1)


class SurfaceUNet(torch.nn.Module):
    """Each point's descriptors are embedded, a U-Net spreads them over the tree, and a head reads both.

    So two parts that share a cell can still be told apart.
    votes: how many slightly turned copies of a shape ``probabilities`` averages over.
    """

    def __init__(self, parts: int, depth: int = 5, width: int = 16, votes: int = 6) -> None:
        super().__init__()
        self.parts, self.votes = parts, votes
        self.norm = torch.nn.BatchNorm1d(2 * descriptors.CHANNELS, affine=False)
        self.embed = point_layers(2 * descriptors.CHANNELS, 4 * width, 2 * width)
        self.to_cells = torch.nn.Linear(2 * width, width)
        self.unet = UNet(2 * width, depth, width=width, extra_channels=width)
        self.head = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(2 * width, parts))

    def forward(self, tree: Octree, described: Tensor, kept: Tensor | None = None) -> Tensor:
        """Scores (B * K, parts) for the points kept (K,) of each shape, by default all.

        tree: of B shapes with P points each. described: their descriptors (B, P, C).
        """
        rows = tree.point_rows.view(described.shape[:2])
        if kept is not None:
            rows, described = rows[:, kept], described.index_select(1, kept)
        x, rows = self.norm(described.flatten(0, 1)), rows.flatten()
        # Points come in random order, so runs of 64 can share a dropout mask, which is far cheaper.
        masks = torch.nn.functional.dropout(x.new_ones(len(x) // 64, 1, x.shape[1]), DROPOUT, self.training)
        own = self.embed((x.view(len(masks), 64, -1) * masks).view_as(x))
        cells = cell_means(self.to_cells(own), rows, len(tree.finest))
        context = self.unet.through_levels(torch.cat([self.unet.signal(tree), cells], dim=1), tree)
        return self.head(own + self.unet.head(context).index_select(0, rows))

    def read(self, shape: Shape | Described) -> Described:
        """4,096 points with their descriptors, as they are and relative to the shape's other points."""
        if isinstance(shape, tuple):
            return shape
        cloud = even_sample(shape, SAMPLES)
        key = cloud.points, cloud.normals, builder_fingerprint(descriptors)
        found = torch.from_numpy(
            cached("described", key, lambda: {"x": descriptors.describe_points(cloud)})["x"]
        )
        rows = filled_rows(len(cloud), SAMPLES)
        return cloud[rows], with_relative(found)[rows]

    def prepare(self, example: Described) -> tuple[Octree, Tensor]:
        return self.unet.tree_of(example[0]), example[1]

    def loss(self, batch: tuple[Octree, Tensor]) -> dict[str, Tensor]:
        tree, described = batch
        kept = torch.randperm(SAMPLES, device=tree.device)[:TRAINING_SAMPLES]
        labels = tree.labels.view(-1, SAMPLES)[:, kept].flatten()
        return label_loss(self(tree, described, kept)[labels >= 0], labels[labels >= 0])

    @torch.no_grad()
    def probabilities(self, shape: Shape, points: Tensor) -> Tensor:
        """Each part's probability (P, parts) at points (P, 3) on the shape. Call ``eval()`` first."""
        cloud, described = self.read(shape)
        device, random = self.to_cells.weight.device, np.random.default_rng(0)
        turned = [cloud] + [Jitter()(cloud, random) for _ in range(self.votes - 1)]
        trees = Octree.batch([self.unet.tree_of(copy) for copy in turned]).to(device)
        scores = self(trees, described.to(device).expand(len(turned), -1, -1))
        voted = scores.softmax(1).view(len(turned), SAMPLES, -1).mean(0).cpu()
        distances, nearest = (part.cpu() for part in knn(cloud.points, points, 3))
        weights = torch.nn.functional.normalize(1 / (distances.double() + 1e-100), p=1, dim=1).float()
        return (voted[nearest] * weights[:, :, None]).sum(1)
