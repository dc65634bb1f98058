"""Networks without a tree, to measure ours against."""

from .pointnet import PointNet

__all__ = ["PointNet"]
