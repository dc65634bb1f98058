"""A shape is a triangle mesh or a Cloud. Everything that takes one checks it here."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
import torch
from torch import Tensor

from .cloud import Cloud
from .limits import MAX_FACES, check_limit

if TYPE_CHECKING:
    from trimesh import Trimesh

# For annotations only. The mesh is named by a string, so that importing this does not load trimesh.
Shape: TypeAlias = Union["Trimesh", Cloud]


def vertices_of(shape: Shape) -> Tensor:
    """A Cloud's points, or the vertices (V, 3) that a mesh's faces use. Trees fit their cube to these."""
    if isinstance(shape, Cloud):
        return shape.points
    return torch.from_numpy(mesh_arrays(shape)[0])


def mesh_arrays(mesh: Trimesh) -> tuple[np.ndarray, np.ndarray]:
    """A checked copy of a mesh: the vertices in use (V, 3) float64, and all T faces (T, 3) in their order."""
    _check_type(mesh)
    vertices, faces = np.asarray(mesh.vertices, dtype=np.float64), np.asarray(mesh.faces)
    if len(faces) == 0:
        raise ValueError("The mesh has no faces. To use its vertices as points, pass Cloud(mesh.vertices).")
    check_limit(len(faces), MAX_FACES, "faces", "Simplify the mesh, or pass Cloud(mesh.vertices).")
    if faces.min() < 0 or faces.max() >= len(vertices):
        face, corner = np.argwhere((faces < 0) | (faces >= len(vertices)))[0]
        raise ValueError(
            f"Face {face} refers to vertex {faces[face, corner]}, but there are only {len(vertices)} "
            "vertices (both counted from 0). Export the mesh again."
        )

    used = np.zeros(len(vertices), dtype=bool)
    used[faces] = True
    if not np.isfinite(vertices).all():
        bad = np.flatnonzero(used & ~np.isfinite(vertices).all(1))
        if len(bad):
            raise ValueError(
                f"{len(bad)} of {len(vertices)} vertices hold NaN or infinity, the first at index {bad[0]}. "
                "Remove the faces that use them."
            )
    vertices, faces = vertices.compress(used, axis=0), (np.cumsum(used) - 1)[faces]

    # The first few faces nearly always settle the question.
    if not (area_vectors(vertices, faces[:64]).any() or area_vectors(vertices, faces).any()):
        raise ValueError(
            "The mesh has no area: every face is a line or a point. "
            "To use its vertices as points, pass Cloud(mesh.vertices)."
        )
    return vertices, faces


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(T, 3): each face's normal by its winding, as long as the face's area."""
    a, b, c = vertices.take(faces.T, axis=0)
    return np.cross(b - a, c - a) / 2


def face_labels(mesh: Trimesh) -> np.ndarray | None:
    """The part (T,) of each face, or None for a mesh without labels."""
    if "label" not in mesh.face_attributes:
        return None
    labels = np.asarray(mesh.face_attributes["label"])
    if labels.shape != (len(mesh.faces),):
        raise ValueError(
            f'face_attributes["label"] has shape {labels.shape}, but the mesh has {len(mesh.faces)} faces. '
            "Give one label per face."
        )
    return labels


def _check_type(mesh: object) -> None:
    import trimesh

    if isinstance(mesh, trimesh.Trimesh):
        return
    if isinstance(mesh, Cloud):
        raise ValueError("This needs a mesh with faces (a trimesh.Trimesh), not a Cloud.")
    if isinstance(mesh, str | Path):
        remedy = f"Read the file first: oe.load({str(mesh)!r})."
    elif isinstance(mesh, trimesh.Scene):
        remedy = "Join its parts first: scene.to_mesh()."
    else:
        remedy = "Wrap an array of coordinates as oe.Cloud(points)."
    raise ValueError(f"A shape is a trimesh.Trimesh or a Cloud, not a {type(mesh).__name__}. {remedy}")
