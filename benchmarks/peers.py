"""Our trees, layers and SegNet, made of ocnn's and spconv's parts: the same numbers, their code."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import ocnn
import torch
from torch import Tensor

import octree_edu as oe

CPU_METHODS = ("explicit_gemm", "block_gemm")


def ocnn_tree(shapes: Sequence[oe.Cloud], depth: int, device: str = "cpu") -> Any:
    """A batch of clouds inside [-1, 1]^3, with all its neighbor tables."""
    trees = []
    for shape in shapes:
        trees.append(ocnn.octree.Octree(depth, 2, device=device))
        trees[-1].build_octree(ocnn.octree.Points(shape.points.to(device), shape.normals.to(device)))
    tree = ocnn.octree.merge_octrees(trees)
    tree.construct_all_neigh()
    return tree


def ocnn_conv(weight: Tensor, method: str, occupied_only: bool = False) -> Any:
    """A layer with our weight (27, Cin, Cout). It is called as ``layer(x, tree, depth)``."""
    layer = ocnn.nn.OctreeConv(*weight.shape[1:], nempty=occupied_only, method=method)
    layer.weights.data = weight.detach().clone()
    return layer


class OcnnSegNet(torch.nn.Module):
    """A copy of a SegNet, weights and all. ``model(x, tree)`` scores the finest level's rows."""

    def __init__(self, ours: oe.models.SegNet, method: str, occupied_only: bool = False) -> None:
        super().__init__()
        self.depth, self.occupied_only = ours.depth, occupied_only
        # A deconvolution is a convolution with its kernel flipped, and that is ocnn's faster layer.
        weights = [block.layer.weight for block in ours.encoder]
        weights += [block.layer.weight.flip(0) for block in ours.decoder]
        self.convs = torch.nn.ModuleList(ocnn_conv(weight, method, occupied_only) for weight in weights)
        self.norms = torch.nn.ModuleList(deepcopy(block.norm) for block in [*ours.encoder, *ours.decoder])
        self.head = deepcopy(ours.head)

    def cell_features(self, x: Tensor, tree: Any) -> Tensor:
        layers, switches = zip(self.convs, self.norms, strict=True), {}

        def block(x: Tensor, depth: int) -> Tensor:
            conv, norm = next(layers)
            return norm(conv(x, tree, depth)).relu_()

        for depth in range(self.depth, 1, -1):
            x = block(x, depth)
            if depth > 2:
                x, switches[depth] = ocnn.nn.octree_max_pool(x, tree, depth, self.occupied_only, True)
        for depth in range(2, self.depth + 1):
            if depth > 2:
                x = ocnn.nn.octree_max_unpool(x, switches[depth], tree, depth - 1, self.occupied_only)
            x = block(x, depth)
        return x

    def forward(self, x: Tensor, tree: Any) -> Tensor:
        return self.head(self.cell_features(x, tree))


def spconv_forward(x: Tensor, weight: Tensor, level: oe.tree.Level, batch_size: int) -> Any:
    """A function that runs spconv's forward pass on the level's cells, its table of pairs already built."""
    import spconv.pytorch as spconv

    layer = spconv.SubMConv3d(*weight.shape[1:], 3, bias=False, indice_key="level").eval()
    layer.weight.data = weight.detach().permute(2, 0, 1).reshape(layer.weight.shape).contiguous()
    cells = torch.cat([level.batch[:, None], level.coords], dim=1).int()
    first = spconv.SparseConvTensor(x.detach(), cells, [2**level.depth] * 3, batch_size)
    with torch.no_grad():
        ready = layer(first).replace_feature(x.detach())
    return torch.no_grad()(lambda: layer(ready).features)
