"""What a real scanner returns: a few views, with holes and noise."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .cloud import Cloud
from .limits import MAX_POINTS, check_limit
from .rays import RayCaster
from .scanner import MAX_RESOLUTION, ray_origins

if TYPE_CHECKING:
    from trimesh import Trimesh

HOLE_RADII = (0.06, 0.15)


def partial_scan(
    mesh: Trimesh,
    seed: int = 0,
    views: int | None = None,
    holes: int = 5,
    noise: float = 0.005,
    resolution: int = 96,
) -> Cloud:
    """Points with normals, seen from random directions: 3 to 5 of them unless ``views`` is given.

    holes: balls, of 6 to 15% of the longest side in radius, in which nothing is measured.
    noise: the standard deviation of each point along its ray, as a share of the longest side. Normals get
        20 times as much.
    resolution: rays along the longest side.
    """
    random, caster = np.random.default_rng(seed), RayCaster(mesh)
    views = int(random.integers(3, 6)) if views is None else views
    if views < 1 or holes < 0 or not noise >= 0 or not 1 <= resolution <= MAX_RESOLUTION:
        raise ValueError(
            f"views starts at 1, holes and noise at 0, and resolution runs from 1 to {MAX_RESOLUTION}; "
            f"got {views=}, {holes=}, {noise=}, {resolution=}."
        )
    check_limit(views * resolution**2, MAX_POINTS, "rays in all", "Lower the resolution or the views.")
    found = []
    for direction in random.normal(size=(views, 3)):
        direction /= np.linalg.norm(direction)
        for origins in ray_origins(caster, direction, resolution):
            _, faces, weights = caster.cast(origins, direction)
            errors = random.normal(0, noise * caster.size, (len(faces), 1))
            found.append(
                (caster.points(faces, weights) + errors * direction, caster.normals(faces, direction))
            )
    points, normals = map(np.concatenate, zip(*found, strict=True))
    if len(points) == 0:
        raise ValueError("Every ray missed the mesh. Raise the resolution or the number of views.")

    for _ in range(holes):
        centre, radius = points[random.integers(len(points))], caster.size * random.uniform(*HOLE_RADII)
        kept = np.linalg.norm(points - centre, axis=1) > radius
        if kept.any():
            points, normals = points[kept], normals[kept]
    return Cloud(points, normals + random.normal(0, 20 * noise, normals.shape))
