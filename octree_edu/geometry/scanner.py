"""The virtual scanner: points on the part of a mesh that can be seen from outside.

Meshes from the wild have inner faces and normals that point either way. A ray from outside never reaches
the first, and tells us which way is out.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from .cloud import Cloud
from .limits import check_point_count
from .normals import estimate_normals
from .rays import RayCaster, view_axes
from .shape import Shape, face_labels
from .threads import in_threads

if TYPE_CHECKING:
    from trimesh import Trimesh

# Towards the 6 faces of a cube, then towards its 8 corners.
DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3), np.array(list(product([1, -1], repeat=3))) / 3**0.5])
MAX_RESOLUTION = 2048  # a cube then gives 83 million points
RAYS_AT_ONCE = 32_768  # few enough for their arrays to stay in the processor's cache


def scan(shape: Shape, views: int = 14, resolution: int = 256) -> Cloud:
    """The visible surface as points in the shape's own coordinates, with outward normals and face labels.

    Parallel rays come from 6 or 14 views, ``resolution`` of them along the longest side of the bounding box.
    A Cloud is a scan already: it keeps its points, and gets estimated normals if it has none.
    """
    if isinstance(shape, Cloud):
        _check_settings(views, resolution)
        return estimate_normals(shape) if shape.normals is None else shape
    return scan_with_faces(shape, views, resolution)[0]


def scan_with_faces(mesh: Trimesh, views: int = 14, resolution: int = 256) -> tuple[Cloud, Tensor]:
    """The scan of a mesh, and the face (P,) that each point lies on."""
    _check_settings(views, resolution)
    points, normals, faces = scan_arrays(RayCaster(mesh), views, resolution)
    return _labelled(mesh, points, normals, faces), torch.from_numpy(faces)


def scan_arrays(caster: RayCaster, views: int, resolution: int) -> tuple[np.ndarray, ...]:
    """A scan's points (P, 3), normals (P, 3) and faces (P,)."""

    def look(direction: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        strips = []
        for origins in ray_origins(caster, direction, resolution):
            _, faces, weights = caster.cast(origins, direction)
            normals = caster.normals(faces, direction).astype(np.float32)
            strips.append((caster.points(faces, weights), normals, faces))
        return strips

    found = [strip for strips in in_threads(look, list(DIRECTIONS[:views])) for strip in strips]
    if sum(len(faces) for _, _, faces in found) < resolution:  # a sliver or a wire passes between the rays
        found.append(_sample_visible(caster, 4 * resolution, seed=0))
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def sample_surface(mesh: Trimesh, count: int, seed: int = 0) -> Cloud:
    """``count`` random points, even by area, on the surface that the 14 views see; with normals and labels.

    A scan is denser where more views meet. Use this where density matters, as in a distance between shapes.
    """
    check_point_count(count)
    return _labelled(mesh, *_sample_visible(RayCaster(mesh), count, seed))


def _check_settings(views: int, resolution: int) -> None:
    if not isinstance(views, Integral) or views not in (6, 14):
        raise ValueError(f"views must be 6 (along the axes) or 14 (the diagonals too), not {views!r}.")
    if not isinstance(resolution, Integral) or not 1 <= resolution <= MAX_RESOLUTION:
        raise ValueError(f"resolution must be a whole number from 1 to {MAX_RESOLUTION}, not {resolution!r}.")


def _labelled(mesh: Trimesh, points: np.ndarray, normals: np.ndarray, faces: np.ndarray) -> Cloud:
    labels = face_labels(mesh)
    return Cloud(points, normals.astype(np.float32, copy=False), None if labels is None else labels[faces])


def ray_origins(caster: RayCaster, direction: np.ndarray, resolution: int) -> Iterator[np.ndarray]:
    """A grid of origins over the rectangle that the shape covers in this view, in strips of (R, 3)."""
    right, up, forward = view_axes(direction)
    centred, spacing = caster.vertices - caster.centre, caster.size / resolution
    lines = []
    for axis in (right, up):
        along = centred @ axis
        low, high = along.min(), along.max()
        count = max(1, int(np.ceil((high - low) / spacing - 0.01)))  # 256.0001 spacings take 256 rays
        steps = (low + high) / 2 + (np.arange(count) - (count - 1) / 2) * spacing
        lines.append(steps[:, None] * axis)
    columns, rows = lines[0] + (caster.centre - caster.size * forward), lines[1]
    strip = max(1, RAYS_AT_ONCE // len(columns))
    for start in range(0, len(rows), strip):
        yield (rows[start : start + strip, None] + columns).reshape(-1, 3)


def _sample_visible(caster: RayCaster, count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points (count, 3), normals (count, 3) and faces (count,): drawn by area, the hidden ones rejected."""
    random = np.random.default_rng(seed)
    shares = caster.areas / caster.areas.sum()
    found, kept, drawn = [], 0, 0
    while kept < count:
        batch = min(int(1.1 * (count - kept) * (drawn + 1) / (kept + 1)) + 64, 8 * RAYS_AT_ONCE)
        faces = random.choice(len(shares), batch, p=shares)
        weights = random.random((batch, 2))
        weights = np.where(weights.sum(1, keepdims=True) > 1, 1 - weights, weights)  # fold the square
        points = caster.points(faces, weights)
        view = _first_view(caster, points, faces)
        seen = view >= 0
        found.append((points[seen], caster.normals(faces[seen], DIRECTIONS[view[seen]]), faces[seen]))
        kept, drawn = kept + int(seen.sum()), drawn + batch
        if drawn > 1000 * (kept + 100):
            raise ValueError(
                "Rays cannot hit this mesh: its faces are too thin for its size, below about one part in "
                "ten million. Remove stray faces far from the rest, or pass Cloud(mesh.vertices)."
            )
    points, normals, faces = (np.concatenate(part)[:count] for part in zip(*found, strict=True))
    return points, normals, faces


def _first_view(caster: RayCaster, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """For points (P, 3) on faces (P,), the first view (P,) that sees each one, or -1."""
    view = np.full(len(points), -1)
    waiting = np.arange(len(points))
    for number, direction in enumerate(DIRECTIONS):
        hits = caster.cast(points[waiting] - 2 * caster.size * direction, direction)
        aimed = waiting[hits.rays]
        own = hits.faces == faces[aimed]
        view[aimed[own]] = number
        # Where faces lie on top of each other, the place belongs to the one that was hit: it counts once.
        gap = (caster.points(hits.faces, hits.weights) - points[aimed]) @ direction
        waiting = np.delete(waiting, hits.rays[own | (np.abs(gap) < 1e-6 * caster.size)])
        if len(waiting) == 0:
            break
    return view
