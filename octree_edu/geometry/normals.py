"""Normals for clouds that have none."""

import torch

from .cloud import Cloud
from .eigen import smallest_axis
from .nearest import knn


def estimate_normals(cloud: Cloud, neighbors: int = 16) -> Cloud:
    """The cloud with the normal of each point's least-squares plane, turned away from the centroid."""
    points = cloud.points.double()
    near = points[knn(points, points, min(neighbors, len(points)))[1]]
    near = near - near.mean(1, keepdim=True)
    normals = smallest_axis(near.mT @ near)
    inward = (normals * (points - points.mean(0))).sum(1, keepdim=True) < 0
    return Cloud(cloud.points, torch.where(inward, -normals, normals), cloud.labels)
