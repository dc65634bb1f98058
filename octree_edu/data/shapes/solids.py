"""Modelling primitives. Each is a skin over a stack of rings: R rings of K points."""

from math import comb

import numpy as np
from manifold3d import Manifold, Mesh64
from numpy.typing import ArrayLike

X, Y, Z = np.eye(3)
MIRROR = np.array([-1, 1, 1])
GRID = 2.0**-24


def unit(vectors: ArrayLike) -> np.ndarray:
    values = np.asarray(vectors, float)
    return values / np.sqrt((values * values).sum(-1, keepdims=True))


def oval(count: int, power: float = 2) -> np.ndarray:
    """(K, 2) points of |x|^power + |y|^power = 1: a circle at 2, nearly a square at 12."""
    angles = np.arange(count) * 2 * np.pi / count
    circle = np.stack([np.cos(angles), np.sin(angles)], 1).round(12)
    return np.sign(circle) * np.abs(circle) ** (2 / power)


ROUND = oval(8)
SQUARE = np.array([[1.0, 1], [-1, 1], [-1, -1], [1, -1]])


def bezier(controls: ArrayLike, count: int = 9) -> np.ndarray:
    """(count, dim) points on the Bezier curve of these control points."""
    points = np.asarray(controls, float)
    degree, t = len(points) - 1, np.linspace(0, 1, count)[:, None]
    k = np.arange(degree + 1)
    return ([comb(degree, i) for i in k] * t**k * (1 - t) ** (degree - k)) @ points


def bent(corners: ArrayLike, radius: float) -> np.ndarray:
    """A polyline with its corners rounded, like a bent steel pipe."""
    points = np.asarray(corners, float)
    path = [points[:1]]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        legs = np.array([before, after]) - corner
        start, end = corner + unit(legs) * min(radius, 0.48 * np.linalg.norm(legs, axis=1).min())
        path.append(bezier([start, corner, end], 4))
    return np.concatenate([*path, points[-1:]])


def spread(values: ArrayLike, count: int) -> np.ndarray:
    """One value, or a few evenly spaced ones, interpolated to (count,)."""
    known = np.atleast_1d(np.asarray(values, float))
    return np.interp(np.linspace(0, len(known) - 1, count), np.arange(len(known)), known)


def loft(rings: ArrayLike, loop: bool = False) -> Manifold:
    """The solid through (R, K, 3) rings: capped at both ends, or with ``loop`` joined like a tyre."""
    stack = np.asarray(rings, float)
    vertices = stack.reshape(-1, 3)
    here = np.arange(len(vertices)).reshape(stack.shape[:2])
    beside = np.concatenate([here[:, 1:], here[:, :1]], 1)
    bands = np.arange(len(stack) if loop else len(stack) - 1)
    following = (bands + 1) % len(stack)
    a, b, c, d = here[bands], beside[bands], beside[following], here[following]
    triangles = [(a, b, c), (a, c, d)]
    if not loop:
        centre = np.full_like(here[0], len(vertices))
        triangles += [(centre, beside[0], here[0]), (centre + 1, here[-1], beside[-1])]
        vertices = np.concatenate([vertices, stack[[0, -1]].mean(1)])
    faces = np.concatenate([np.array(corners).reshape(3, -1) for corners in triangles], 1).T
    if np.linalg.det(vertices[faces]).sum() < 0:  # a negative volume: the skin is inside out
        faces = faces[:, ::-1]
    # The last bits of a sine differ between machines; on a grid, the union gets the same input on all.
    vertices = np.ascontiguousarray((vertices / GRID).round() * GRID)
    return Manifold(Mesh64(vertices, np.ascontiguousarray(faces, np.uint64)))


def _rings(centres: np.ndarray, across: np.ndarray, along: np.ndarray, section: np.ndarray) -> np.ndarray:
    """A (K, 2) section drawn at (R, 3) centres on two (R, 3) axes: (R, K, 3)."""
    return centres[:, None] + section[:, :1] * across[:, None] + section[:, 1:] * along[:, None]


def _square_to(direction: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The unit vector nearest to ``side`` that is at right angles to a unit ``direction``."""
    if abs(direction @ side) > 0.95:
        side = np.roll(side, 1)
    side = side - (side @ direction) * direction
    return side / (side @ side) ** 0.5


def tube(path: ArrayLike, radius: ArrayLike, section: np.ndarray = ROUND, side: np.ndarray = X) -> Manifold:
    """A section swept along an (R, 3) path, its first axis starting towards ``side``.

    The radius is one number, or several that are spread along the path.
    """
    centres = np.asarray(path, float)
    steps = unit(centres[1:] - centres[:-1])
    tangents = unit(np.concatenate([steps[:1], steps[:-1] + steps[1:], steps[-1:]]))
    sides = np.empty_like(centres)
    for row, tangent in enumerate(tangents):  # carried from ring to ring, so that the tube never twists
        side = sides[row] = _square_to(tangent, side)
    radii = spread(radius, len(centres))[:, None]
    return loft(_rings(centres, sides * radii, np.cross(tangents, sides) * radii, section))


def column(path: ArrayLike, radius: ArrayLike, section: np.ndarray = ROUND) -> Manifold:
    """Like a tube, but every ring is level, so that a slanted leg stands flat on the floor."""
    centres = np.asarray(path, float)
    radii = spread(radius, len(centres))[:, None]
    return loft(_rings(centres, radii * X, radii * Y, section))


def lathe(
    profile: ArrayLike,
    section: np.ndarray = ROUND,
    origin: ArrayLike = (0, 0, 0),
    axis: np.ndarray = Z,
    loop: bool = False,
) -> Manifold:
    """(R, 2) rows of radius and height, turned about a unit axis."""
    radii, heights = np.asarray(profile, float).T[..., None]
    side = _square_to(axis, X)
    centres = np.asarray(origin) + heights * axis
    return loft(_rings(centres, radii * side, radii * np.cross(axis, side), section), loop)


def ball(centre: ArrayLike, radii: ArrayLike, count: int = 10) -> Manifold:
    """An ellipsoid with ``count`` points round its equator."""
    angles = np.linspace(0, np.pi, count // 2 + 2)[1:-1] * 1.1 - 0.05 * np.pi
    angles = angles.clip(0.15, np.pi - 0.15)[:, None]
    rings = _rings(np.cos(angles) * Z, np.sin(angles) * X, np.sin(angles) * Y, oval(count))
    return loft(np.asarray(centre) + rings * radii)


def slab(
    outline: np.ndarray,
    bottom: float,
    top: float,
    bevel: float = 0,
    dome: float = 0,
    centre: ArrayLike = (0, 0),
) -> Manifold:
    """A plate with a (K, 2) outline, bevelled edges, and a top that swells by ``dome`` (or sinks)."""
    rows = [(0.0, bottom + bevel), (0.0, top - bevel)]  # how far in from the outline, and how high
    if bevel:
        rows = [(bevel, bottom), *rows, (bevel, top)]
    size = np.abs(outline).max(0)
    levels = [(1 - inset / size, height) for inset, height in rows]
    if dome:
        levels += [(levels[-1][0] * scale, top + dome * (1 - scale**3)) for scale in (0.75, 0.4)]
    return loft([np.insert(outline * scale + centre, 2, height, 1) for scale, height in levels])
