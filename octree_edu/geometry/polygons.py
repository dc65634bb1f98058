"""From the polygons of a file to a checked triangle mesh, keeping their order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .rays import view_axes
from .shape import area_vectors, mesh_arrays
from .sizes import check_counts

if TYPE_CHECKING:
    from trimesh import Trimesh


def mesh_from_polygons(
    vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray, labels: np.ndarray | None = None
) -> Trimesh:
    """corners: all polygons' vertex indices, one after the other. sizes and labels: (polygons,).

    A polygon with n corners becomes n - 2 consecutive triangles. If any is split, face_attributes["polygon"]
    says which polygon each triangle came from.
    """
    from trimesh import Trimesh

    if (sizes < 3).any():
        face = int((sizes < 3).argmax())
        raise ValueError(f"Face {face + 1} has {sizes[face]} corners; it needs 3. Export the mesh again.")
    starts, pieces = np.cumsum(sizes) - sizes, sizes - 2
    check_counts(len(vertices), int(pieces.sum()))
    outside = (corners < 0) | (corners >= len(vertices))
    if outside.any():
        raise ValueError(
            f"Face {np.searchsorted(starts, outside.argmax(), side='right')} refers to a vertex index "
            f"({corners[outside.argmax()]}, counted from 0) outside the file's {len(vertices)} vertices. "
            "Export the mesh again."
        )

    # A fan around each polygon's first corner.
    polygon = np.repeat(np.arange(len(sizes)), pieces)
    first_piece = np.cumsum(pieces) - pieces
    second = starts[polygon] + np.arange(len(polygon)) - first_piece[polygon] + 1
    faces = corners[np.stack([starts[polygon], second, second + 1], axis=1)]

    attributes = {} if labels is None else {"label": labels[polygon]}
    if len(faces) > len(sizes):
        attributes["polygon"] = polygon
        # The fan of a concave polygon can fold over and cover what lies outside it.
        areas = area_vectors(vertices, faces)
        normals = np.add.reduceat(areas, first_piece)
        folded = (areas * normals[polygon]).sum(1) < -1e-9 * (normals**2).sum(1)[polygon]
        for index in np.unique(polygon[folded]):
            ring = corners[starts[index] :][: sizes[index]]
            triangles = _triangulate(vertices[ring], normals[index])
            if len(triangles) == pieces[index]:
                faces[first_piece[index] :][: pieces[index]] = ring[triangles]

    mesh = Trimesh(vertices, faces, process=False)
    mesh.face_attributes.update(attributes)
    mesh_arrays(mesh)  # refuses NaN, and a mesh without area
    return mesh


def _triangulate(ring: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Triangles (n - 2, 3) that fill a concave ring (n, 3), which runs anticlockwise around the normal."""
    import manifold3d

    return np.asarray(manifold3d.triangulate([(ring - ring[0]) @ view_axes(normal)[:2].T]))
