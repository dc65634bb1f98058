"""Pictures of a mesh: a ray through each pixel, shaded by Phong's model with the lamp at the camera."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .limits import MAX_PIXELS, check_limit
from .rays import RayCaster, view_axes
from .scanner import RAYS_AT_ONCE

if TYPE_CHECKING:
    from trimesh import Trimesh

AMBIENT, DIFFUSE, SPECULAR, SHININESS = 0.15, 0.65, 0.15, 16
MAX_SIZE = 4096


def towards(azimuth: ArrayLike, elevation: ArrayLike) -> np.ndarray:
    """Unit vectors (..., 3) from angles (...) in degrees: azimuth from x to y, elevation up to z."""
    around, up = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)


@dataclass(frozen=True)
class Camera:
    """A pinhole at ``eye`` that looks at ``target``. field: the angle across its picture, in degrees."""

    eye: ArrayLike
    target: ArrayLike = (0, 0, 0)
    field: float = 40
    up: ArrayLike = (0, 0, 1)

    def axes(self) -> np.ndarray:
        """Unit rows (3, 3): to the picture's right, to its bottom, and forward."""
        forward = np.subtract(self.target, self.eye, dtype=float)
        if not (np.linalg.norm(forward) > 0 and 0 < self.field < 180):
            raise ValueError(f"A camera needs an eye apart from its target and a field of 0 to 180: {self}.")
        forward /= np.linalg.norm(forward)
        right = np.cross(forward, np.asarray(self.up))
        if np.linalg.norm(right) < 1e-9:  # looking straight up or down: any turn will do
            return view_axes(forward)
        right /= np.linalg.norm(right)
        return np.stack([right, np.cross(forward, right), forward])

    def rays(self, size: int) -> np.ndarray:
        """Unit directions (size * size, 3) through the pixels' centres, row after row from the top."""
        right, down, forward = self.axes().astype(np.float32)
        steps = (np.tan(np.radians(self.field) / 2) * ((2 * np.arange(size) + 1) / size - 1)).astype("f4")
        lengths = np.sqrt(1 + steps[:, None] ** 2 + steps**2).reshape(-1, 1)
        return (steps[:, None, None] * down + (steps[:, None] * right + forward)).reshape(-1, 3) / lengths


def render(mesh: Trimesh | RayCaster, cameras: Sequence[Camera], size: int = 128) -> np.ndarray:
    """Grey RGBA pictures (cameras, size, size, 4), uint8. Where no face is seen, all four are zero.

    Both sides of a face are lit alike, so flipped normals do no harm. To draw one mesh in many calls, pass
    its RayCaster.
    """
    if not isinstance(size, Integral) or not 1 <= size <= MAX_SIZE:
        raise ValueError(f"size must be a whole number of pixels from 1 to {MAX_SIZE}, not {size!r}.")
    check_limit(
        len(cameras) * int(size) ** 2,
        MAX_PIXELS,
        "pixels in all",
        "Lower the size, or pass fewer cameras at a time.",
    )
    caster = mesh if isinstance(mesh, RayCaster) else RayCaster(mesh)
    pictures = np.zeros((len(cameras), size * size, 4), np.uint8)
    for picture, camera in zip(pictures, cameras, strict=True):
        rays = camera.rays(size)
        for start in range(0, len(rays), RAYS_AT_ONCE):
            hits = caster.cast(np.asarray(camera.eye, float), rays[start : start + RAYS_AT_ONCE])
            pixels = start + hits.rays
            normals = caster.face_normals.take(hits.faces, axis=0)
            picture[pixels, :3] = _phong(np.abs(np.einsum("ij,ij->i", normals, rays[pixels])))[:, None]
            picture[pixels, 3] = 255
    return pictures.reshape(-1, size, size, 4)


def _phong(cosine: np.ndarray) -> np.ndarray:
    """Grey levels from the cosine between normal and ray. The mirrored ray is twice as far from the lamp."""
    mirrored = np.maximum(2 * cosine**2 - 1, 0)
    return np.rint(255 * (AMBIENT + DIFFUSE * cosine + SPECULAR * mirrored**SHININESS))
