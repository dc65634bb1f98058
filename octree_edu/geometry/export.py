"""Meshes out, in their own coordinates. The usual float32 would round a survey's millimetres away."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .storage import replacing

if TYPE_CHECKING:
    from trimesh import Trimesh


def _ply(mesh: Trimesh) -> bytes:
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(mesh.vertices)}",
        *(f"property double {axis}" for axis in "xyz"),
        f"element face {len(mesh.faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    faces = np.empty(len(mesh.faces), dtype=[("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.faces
    return "\n".join(header).encode() + np.asarray(mesh.vertices, "<f8").tobytes() + faces.tobytes()


def _obj(mesh: Trimesh) -> bytes:
    digits = max(1, 8 - int(np.floor(np.log10(mesh.scale))))  # decimals for 8 digits of the shape's size
    return mesh.export(file_type="obj", digits=digits, include_normals=False, header=None).encode()  # type: ignore[union-attr]


def _glb(mesh: Trimesh) -> bytes:
    import trimesh

    # Its vertices must be float32, but a node's translation is written in full.
    centre, scene = mesh.bounds.mean(0), trimesh.Scene()
    centred = trimesh.Trimesh(mesh.vertices - centre, mesh.faces, process=False)
    scene.add_geometry(centred, transform=trimesh.transformations.translation_matrix(centre))
    return scene.export(file_type="glb")


WRITERS = {".ply": _ply, ".obj": _obj, ".glb": _glb}


def save_mesh(mesh: Trimesh, path: str | Path) -> None:
    """Write vertices and faces as .ply, .obj or .glb, whole or not at all."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS:
        raise ValueError(f"Cannot write {path}: a mesh is saved as {', '.join(WRITERS)}.")
    if len(mesh.faces) == 0:
        raise ValueError(f"Cannot write {path}: the mesh has no faces.")
    with replacing(path) as scratch:
        scratch.write_bytes(WRITERS[suffix](mesh))
