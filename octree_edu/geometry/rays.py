"""The one ray caster: which triangle does each ray meet first, and where?

R counts rays, H hits, T triangles.
"""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .shape import mesh_arrays

if TYPE_CHECKING:
    from trimesh import Trimesh

HAS_EMBREE = find_spec("embreex") is not None  # it has no wheels for Linux on Arm


class Hits(NamedTuple):
    """The rays that met the mesh, in the order they were given."""

    rays: np.ndarray  # (H,) index of the ray
    faces: np.ndarray  # (H,) index of the face
    weights: np.ndarray  # (H, 2) barycentric weights of the face's second and third corner


class RayCaster:
    """A mesh made ready for rays. All coordinates are the mesh's own, in float64.

    vertices: (V, 3), those in use. low, high, centre: (3,), of their bounding box. size: its longest side.
    face_normals: (T, 3), of unit length, by the winding; zero for a face without area. areas: (T,).
    """

    def __init__(self, mesh: Trimesh) -> None:
        self.vertices, self.faces = mesh_arrays(mesh)
        columns = self.vertices.T.copy()  # numpy reduces long rows much faster than long columns
        self.low, self.high = columns.min(1), columns.max(1)
        self.centre, self.size = (self.low + self.high) / 2, float((self.high - self.low).max())

        self._corner, second, third = self.vertices.take(self.faces.T, axis=0)
        self._edges = second - self._corner, third - self._corner
        crossed = np.cross(*self._edges)
        length = np.sqrt(np.einsum("ij,ij->i", crossed, crossed))
        self.areas = length / 2
        self.face_normals = crossed / np.where(length > 0, length, 1)[:, None]
        self._scene: Any = self._embree_scene() if HAS_EMBREE else None

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        """The first hit of each ray. origins and directions: (R, 3), or (3,) for one that all rays share."""
        origins, directions = np.atleast_2d(self._centred(origins), directions)
        return (self._cast_embree if HAS_EMBREE else self._cast_trimesh)(origins, directions)

    def points(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The points (H, 3) with barycentric weights (H, 2) on faces (H,).

        Built from the face and not from the ray, a point lies in the face's plane to float64 precision,
        and on an axis-aligned face one coordinate is exactly constant.
        """
        points = self._corner.take(faces, axis=0)
        for edge, weight in zip(self._edges, weights.T, strict=True):
            step = edge.take(faces, axis=0)
            step *= weight[:, None]
            points += step
        return points.clip(self.low, self.high, out=points)

    def normals(self, faces: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Unit normals (H, 3) of faces (H,), turned to face rays that run along directions (H, 3) or (3,)."""
        normals = self.face_normals.take(faces, axis=0)
        along = normals @ directions if directions.ndim == 1 else np.einsum("ij,ij->i", normals, directions)
        normals *= np.where(along > 0, -1.0, 1.0)[:, None]
        return normals

    def _centred(self, points: np.ndarray) -> np.ndarray:
        # Embree works in float32, which cannot hold a small shape far from the origin.
        return (points - self.centre) / self.size

    def _embree_scene(self) -> Any:
        from embreex.mesh_construction import TriangleMesh
        from embreex.rtcore_scene import EmbreeScene

        scene = EmbreeScene(robust=True)  # or rays slip through the edge between two faces
        faces = np.where(self.areas[:, None] > 0, self.faces, 0)  # a face without a normal is never hit
        TriangleMesh(scene, self._centred(self.vertices).astype(np.float32), faces.astype(np.int32))
        ray = np.ones((1, 3), np.float32)
        scene.run(ray, ray)  # the first ray builds the scene. After it, threads can share it
        return scene

    def _cast_embree(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        shape = np.broadcast_shapes(origins.shape, directions.shape)
        origins, directions = (np.broadcast_to(a.astype(np.float32), shape) for a in (origins, directions))
        found = self._scene.run(origins, directions, output=True)
        rays = np.flatnonzero(found["primID"] >= 0)
        weights = np.stack([found["u"][rays], found["v"][rays]], axis=1)
        return Hits(rays, found["primID"][rays].astype(np.int64), weights.astype(np.float64))

    def _cast_trimesh(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        from trimesh import Trimesh, triangles
        from trimesh.ray.ray_triangle import RayMeshIntersector

        # trimesh tests every face that meets a ray's bounding box. Turned to run along an axis, parallel
        # rays have boxes as thin as themselves.
        turn = view_axes(directions[0]).T
        origins, directions = np.broadcast_arrays(origins @ turn, directions @ turn)
        mesh = Trimesh(self._centred(self.vertices) @ turn, self.faces, process=False)
        caster, found = RayMeshIntersector(mesh), [(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)))]
        for start in range(0, len(origins), 4096):  # in chunks, to bound its memory
            rows = slice(start, start + 4096)
            faces, rays, points = caster.intersects_id(
                origins[rows], directions[rows], multiple_hits=False, return_locations=True
            )
            if len(rays):
                order = rays.argsort()
                found.append((rays[order] + start, faces[order], points[order]))
        rays, faces, points = map(np.concatenate, zip(*found, strict=True))
        return Hits(rays, faces, triangles.points_to_barycentric(mesh.triangles[faces], points)[:, 1:])


def view_axes(direction: np.ndarray) -> np.ndarray:
    """Three perpendicular unit rows (3, 3): two that span the image, then the direction of view."""
    forward = direction / np.linalg.norm(direction)
    right = np.cross(np.eye(3)[np.abs(forward).argmin()], forward)
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(forward, right), forward])
