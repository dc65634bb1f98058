"""The forms in which networks that make shapes read and write them: from a mesh, to arrays to cache.

Every mesh is first centred, with its longest side from -0.95 to 0.95. Every tree spans -1 to 1.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..geometry import Camera, Cloud, render, sample_surface
from ..geometry.partial import partial_scan
from ..geometry.pictures import framed
from ..geometry.renderer import towards
from ..geometry.shape import mesh_arrays
from ..tree import AdaptiveOctree, Octree
from ..tree.octree import scan_resolution

if TYPE_CHECKING:
    from trimesh import Trimesh

BOUNDS, REACH = (-1.0, 1.0), 0.95
POINTS = 10_000
VIEWS, ELEVATIONS, CAMERA_DISTANCE = 24, (10, 35), 5.0
Arrays = dict[str, Any]


def normalized(mesh: Trimesh) -> Trimesh:
    """A copy, centred, whose longest side spans -0.95 to 0.95."""
    from trimesh import Trimesh

    vertices, faces = mesh_arrays(mesh)
    low, high = vertices.min(0), vertices.max(0)
    return Trimesh((vertices - (low + high) / 2) * (2 * REACH / (high - low).max()), faces, process=False)


def patches(mesh: Trimesh, depth: int) -> Arrays:
    return AdaptiveOctree.from_shape(mesh, depth, BOUNDS).to_arrays()


def uniform(mesh: Trimesh, depth: int) -> Arrays:
    return AdaptiveOctree.from_octree(Octree.from_shape(mesh, depth, BOUNDS)).to_arrays()


def points(mesh: Trimesh, count: int, seed: int) -> Arrays:
    return {"points": sample_surface(mesh, count, seed).points.float(), "diagonal": mesh.scale}


def scan(mesh: Trimesh, depth: int, seed: int) -> Arrays:
    cloud = partial_scan(mesh, seed, resolution=scan_resolution(depth))
    return {"points": cloud.points.clamp(*BOUNDS).float(), "normals": cloud.normals}


def scan_patches(mesh: Trimesh, depth: int, seed: int) -> Arrays:
    return AdaptiveOctree.from_shape(Cloud(**scan(mesh, depth, seed)), depth, BOUNDS).to_arrays()


def views(mesh: Trimesh, size: int, seed: int, count: int = VIEWS) -> Arrays:
    """pictures (count, 4, size, size) from all around, and their angles (count, 2): azimuth, elevation."""
    random = np.random.default_rng(seed)
    azimuths = (np.arange(count) + random.random(count)) * 360 / count
    angles = np.stack([azimuths, random.uniform(*ELEVATIONS, count)], 1)
    cameras = [Camera(CAMERA_DISTANCE * direction) for direction in towards(*angles.T)]
    large = render(mesh, cameras, 3 * size)  # the object is then cut out and shrunk, which smooths it
    return {"pictures": np.stack([framed(picture, size) for picture in large]), "angles": angles.astype("f4")}
