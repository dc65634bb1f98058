"""From a few labelled points and their mesh to the dense, oriented, labelled points that a tree needs.

A few thousand points leave holes in a tree of depth 6, and may have no normals. Their mesh has the whole
surface, but no labels. S counts the sparse points, P the dense ones.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud, Cube, knn, scan_with_faces
from ..geometry.shape import mesh_arrays

if TYPE_CHECKING:
    from trimesh import Trimesh

# Lengths are shares of the shape's longest side.
ON_SURFACE = 0.02  # a point that is farther from a surface does not belong to it
NORMAL_LENGTH = 0.04  # what a unit of difference between two normals counts for, as a distance
CANDIDATES = 8  # a point is projected on the faces of so many nearest scanned points


class Prepared(NamedTuple):
    """Both have normals and labels, and lie in the sparse points' coordinates."""

    dense: Cloud  # (P,) the scan of the mesh: what a network reads
    sparse: Cloud  # (S,) the given points, in their order, moved onto the visible surface: what is scored


def prepare(sparse: Cloud, mesh: Trimesh, views: int = 14, resolution: int = 128) -> Prepared:
    """Align the mesh with the labelled points, scan it, project the points on it, and label the scan."""
    from trimesh.triangles import closest_point

    if not isinstance(sparse, Cloud) or sparse.labels is None:
        raise ValueError(
            "The sparse points need labels. Pass oe.Cloud(points, labels=labels), then the mesh."
        )
    mesh = align(mesh, sparse)
    dense, faces = scan_with_faces(mesh, views, resolution)
    assert dense.normals is not None

    # trimesh's tolerances are absolute, so it gets a shape of size 1.
    cube = Cube.around(dense.points)
    points, triangles = cube.to_unit(sparse.points.cpu()), cube.to_unit(torch.tensor(mesh.triangles))
    near = knn(dense.points, sparse.points, min(CANDIDATES, len(dense)))[1]  # (S, CANDIDATES)
    repeated = points.repeat_interleave(near.shape[1], 0)
    feet = torch.from_numpy(closest_point(triangles[faces[near.flatten()]].numpy(), repeated.numpy()))
    gaps, best = (feet - repeated).norm(dim=1).nan_to_num(torch.inf).view_as(near).min(1)
    chosen = torch.arange(len(sparse)) * near.shape[1] + best
    projected = Cloud(cube.from_unit(feet[chosen]), dense.normals[near.flatten()[chosen]], sparse.labels)

    # A point deep inside the shape, on a car's seat say, must not give its label to the roof above it.
    visible = gaps <= ON_SURFACE
    if not visible.any():
        raise ValueError("None of the points lies on the part of the mesh that can be seen from outside.")
    return Prepared(Cloud(dense.points, dense.normals, carry_labels(projected[visible], dense)), projected)


def carry_labels(source: Cloud, target: Cloud) -> Tensor:
    """For each point of ``target``, the label of the nearest point of ``source``: (len(target),).

    Normals count too if both have them, so that a label does not pass through a thin plate.
    """
    if source.labels is None:
        raise ValueError("The source has no labels to carry. Pass oe.Cloud(points, normals, labels) first.")
    cube = Cube.around(source.points)
    known, wanted = cube.to_unit(source.points), cube.to_unit(target.points)
    if source.normals is not None and target.normals is not None:
        known = torch.cat([known, NORMAL_LENGTH * source.normals], 1)
        wanted = torch.cat([wanted, NORMAL_LENGTH * target.normals], 1)
    return source.labels[knn(known, wanted)[1][:, 0]]


def align(mesh: Trimesh, cloud: Cloud) -> Trimesh:
    """A copy of the mesh, moved, scaled and turned so that the cloud lies on it.

    Releases of one model differ in origin, in scale and by quarter turns. So try the 24 turns of a cube
    with the bounding boxes matched, and polish the best by iterating closest points.
    """
    import trimesh
    from scipy.spatial.transform import Rotation

    if cloud.dim != 3 or len(cloud) < 4:
        raise ValueError(f"To align a mesh, give at least 4 points in 3D, not {cloud}.")
    vertices, faces = mesh_arrays(mesh)
    mesh_cube, cloud_cube = Cube.around(torch.from_numpy(vertices)), Cube.around(cloud.points)
    centred = mesh_cube.to_unit(torch.from_numpy(vertices)).numpy() - 0.5
    # Inner faces are sampled too: the cloud may have points on them.
    surface = trimesh.sample.sample_surface(trimesh.Trimesh(centred, faces, process=False), 50_000, seed=0)[0]
    given = cloud.points.cpu()[:: max(1, len(cloud) // 1000)]
    points = cloud_cube.to_unit(given).numpy() - 0.5

    def gaps(places: np.ndarray) -> Tensor:
        """From places (..., 3) to the surface."""
        return knn(torch.tensor(surface), torch.tensor(places.reshape(-1, 3)))[0].view(places.shape[:-1])

    turns = Rotation.create_group("O").as_matrix()  # (24, 3, 3)
    start = np.eye(4)
    start[:3, :3] = turns[int(gaps(points[::4] @ turns.mT).mean(1).argmin())]
    matrix, moved, _ = trimesh.registration.icp(points, surface, start, 1e-9, 30, reflection=False)

    # If the two fit as they are, moving the mesh could only add error.
    remaining, unmoved = gaps(moved), gaps(mesh_cube.to_unit(given).numpy() - 0.5)
    if unmoved.mean() <= 1.1 * remaining.mean():
        remaining = unmoved
    else:
        back = trimesh.transform_points(centred, np.linalg.inv(matrix))
        vertices = cloud_cube.from_unit(torch.from_numpy(back) + 0.5).numpy()
    if (astray := float((remaining > ON_SURFACE).double().mean())) > 0.1:
        raise ValueError(
            f"The points do not fit the mesh: {astray:.0%} of them stay off its surface. Check that they are "
            "of one model, and turn the mesh like the points, to within quarter turns."
        )
    return trimesh.Trimesh(vertices, faces, process=False)
