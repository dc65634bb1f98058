"""What the networks share.

``fit`` asks three things of a network: to ``read`` an example (scan a mesh, say) before it is augmented,
to ``prepare`` it afterwards (build its tree), and to give a batch's ``loss``.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from .. import nn
from ..data import cached_scan
from ..geometry import Cloud, Shape, sample_surface
from ..tree import Octree
from ..tree.keys import check_depth
from ..tree.octree import feature_channels, scan_resolution


def channels_at(depth: int) -> int:
    """O-CNN's widths: 128 at depth 2, halved with each finer level."""
    return 2 ** max(1, 9 - depth)


def label_loss(scores: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Cross-entropy and accuracy of scores (N, K) against labels (N,)."""
    if len(labels) == 0:
        raise ValueError(
            'The shapes have no labels. Give a mesh face_attributes["label"], or a Cloud labels.'
        )
    if labels.min() < 0 or labels.max() >= scores.shape[1]:
        raise ValueError(
            f"The model tells {scores.shape[1]} labels apart, numbered from 0, but the data has labels from "
            f"{labels.min()} to {labels.max()}."
        )
    scores = scores.T.contiguous()  # a softmax over a few classes is much faster along the first axis
    right = scores.gather(0, labels[None]) >= scores.amax(0)
    return {"loss": cross_entropy(scores[None], labels[None]), "accuracy": right.float().mean()}


def point_layers(*widths: int) -> torch.nn.Sequential:
    """Linear, batch norm and ReLU from each width to the next, for rows (P, widths[0])."""
    layers: list[torch.nn.Module] = []
    for a, b in pairwise(widths):
        layers += [torch.nn.Linear(a, b, bias=False), torch.nn.BatchNorm1d(b), torch.nn.ReLU(inplace=True)]
    return torch.nn.Sequential(*layers)


def even_sample(shape: Shape, count: int) -> Cloud:
    """Up to ``count`` points with normals, always the same ones: by area on a mesh, at random of a Cloud."""
    if not isinstance(shape, Cloud):
        return sample_surface(shape, count)
    if shape.dim != 3:
        raise ValueError(f"This network reads 3D shapes, not {shape}.")
    shape = shape[torch.randperm(len(shape), generator=torch.Generator().manual_seed(0))[:count]]
    return shape if shape.normals is not None else cached_scan(shape)


def filled_rows(available: int, count: int) -> Tensor:
    """(count,): rows 0 to available - 1, over and over, so that the clouds of a batch can be stacked."""
    return torch.arange(count) % available


class TreeNetwork(torch.nn.Module):
    """A network that reads the named features of uniform trees of one depth."""

    def __init__(self, depth: int, features: Sequence[str], dim: int) -> None:
        super().__init__()
        check_depth(depth)
        if depth < 2:
            raise ValueError(f"The network pools up to level 2, so its depth must be 2 or more, not {depth}.")
        self.depth, self.dim = depth, dim
        self.features = (features,) if isinstance(features, str) else tuple(features)
        self.in_channels = feature_channels(self.features, dim)

    def extra_repr(self) -> str:
        return f"depth={self.depth}, features={self.features}"

    def read(self, shape: Any) -> Any:
        """A mesh as a scan dense enough for this depth; a Cloud with normals, if needed. Both are cached."""
        if isinstance(shape, tuple):
            return self.read(shape[0]), *shape[1:]
        needs_normals = "normal" in self.features or "displacement" in self.features
        if isinstance(shape, Octree) or (isinstance(shape, Cloud) and not needs_normals):
            return shape
        return cached_scan(shape, resolution=scan_resolution(self.depth))

    def tree_of(self, shape: Shape | Octree) -> Octree:
        """The tree that this network reads. A tree stays as it is."""
        return shape if isinstance(shape, Octree) else Octree.from_shape(self.read(shape), self.depth)

    def signal(self, tree: Octree) -> Tensor:
        """The input (N, in_channels) at the finest level."""
        if not isinstance(tree, Octree) or (tree.depth, tree.dim) != (self.depth, self.dim):
            raise ValueError(
                f"This network reads {self.dim}D Octrees of depth {self.depth}, not {tree}. "
                "Build one with model.tree_of(shape)."
            )
        return tree.features(*self.features)


class TreeSegmenter(TreeNetwork):
    """Scores each part in each finest cell. A subclass gives ``cell_features`` and ``head``."""

    head: torch.nn.Module

    def __init__(self, parts: int, depth: int, features: Sequence[str], dim: int) -> None:
        super().__init__(depth, features, dim)
        self.parts = parts

    def cell_features(self, tree: Octree) -> Tensor:
        """What the head reads: (N, C) at the finest level."""
        raise NotImplementedError

    def forward(self, tree: Octree) -> Tensor:
        """Scores (N, parts) at the finest level."""
        return self.head(self.cell_features(tree))

    def prepare(self, shape: Shape | Octree) -> Octree:
        return self.tree_of(shape)

    def loss(self, tree: Octree) -> dict[str, Tensor]:
        """Each labelled cell should name the commonest part among its points."""
        labels = tree.cell_labels()
        rows = (labels >= 0).nonzero()[:, 0]
        return label_loss(self.head(self.cell_features(tree).index_select(0, rows)), labels[rows])

    @torch.no_grad()
    def probabilities(self, shape: Shape, points: Tensor) -> Tensor:
        """Each part's probability (P, parts) at points (P, dim) on the shape. Call ``eval()`` first."""
        tree = self.tree_of(shape).to(next(self.parameters()).device)
        # Empty cells were never trained, so they get no say.
        found = (
            nn.values_at(self(tree).softmax(1) * tree.finest.occupied[:, None], tree, points).cpu() + 1e-12
        )
        return found / found.sum(1, keepdim=True)
