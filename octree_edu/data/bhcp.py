"""BHCP (Kim et al. 2013): bikes, helicopters, chairs and airplanes, with feature points that correspond.

The layout is Chair/ID.off with gt/chair_gt/ID.txt. It is taken from a public program that reads the set, and
this reader has not been tried on the real files.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.text import read_text
from .folders import (
    Folder,
    check_present,
    every_fourth,
    find_set,
    load_mesh,
    named,
    of_class,
    subfolders,
    warn_if_partial,
)

if TYPE_CHECKING:
    from trimesh import Trimesh

# As shares of the mesh's diagonal.
AT_VERTEX = 0.001
OFF_SURFACE = 0.02


def find(folder: Folder = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA."""
    layout = "BHCP, as Chair/ID.off with gt/chair_gt/ID.txt and so on"
    return find_set(folder, "bhcp", lambda place: bool(_classes(place)), layout, ["CorrsTmplt"])


def classes(folder: Folder = None) -> list[str]:
    """The classes that have both meshes and feature points, in lower case and alphabetical order."""
    root = find(folder)
    present = sorted(_classes(root))
    warn_if_partial(root, len(present), 4, "classes", "bhcp")
    return present


def files(folder: Folder, category: str, split: str) -> list[Path]:
    """A class's meshes that have feature points. "test" is every fourth, "train" the others, "all" both."""
    meshes, points = _folders(folder, category)
    paths = [meshes / f"{path.stem}.off" for path in sorted(points.glob("[!.]*.txt"))]
    check_present(paths, "bhcp")
    return every_fourth(paths, split)


def read(folder: Folder, category: str, split: str) -> list[Trimesh]:
    """The meshes of ``files``, with metadata "name", "category", "landmarks" and "landmark_vertices".

    As on built-in shapes, ``shapes.landmarks(mesh)`` gives each landmark's vertex. They are named "point 0",
    "point 1" and so on; a shape that lacks one lacks its name. One inside a face gets a new vertex there.
    """
    points, meshes = _folders(folder, category)[1], []
    for path in files(folder, category, split):
        mesh = load_mesh(path)
        source = points / f"{path.stem}.txt"
        try:
            marks = {name: _vertex_at(mesh, point) for name, point in _points(read_text(source)).items()}
        except ValueError as error:
            raise ValueError(f"{source}: {error} Check that it belongs to {path}.") from error
        places = {name: tuple(mesh.vertices[vertex].tolist()) for name, vertex in marks.items()}
        mesh.metadata.update(name=path.stem, category=category.lower())
        mesh.metadata.update(landmarks=places, landmark_vertices=marks)
        meshes.append(mesh)
    return meshes


def _points(text: str) -> dict[str, np.ndarray]:
    """From a line for each point, which ends in x y z, or starts with -1 if the shape has no such point."""
    lines = [words for words in map(str.split, text.splitlines()) if words and words[0] != "VALID"]
    if not lines:
        raise ValueError("The file lists no points.")
    points = {f"point {n}": np.array(words[-3:], float) for n, words in enumerate(lines) if words[0] != "-1"}
    for name, point in points.items():
        if len(point) != 3 or not np.isfinite(point).all():
            raise ValueError(f"The line of {name} does not end in x y z.")
    return points


def _vertex_at(mesh: Trimesh, point: np.ndarray) -> int:
    """The vertex at a point (3,) of the surface. CAD faces can be huge, so one is split if need be."""
    from trimesh import triangles

    usable = np.flatnonzero(mesh.area_faces > 0)
    nearest = triangles.closest_point(mesh.triangles[usable], np.tile(point, (len(usable), 1)))
    distances = np.linalg.norm(nearest - point, axis=1)
    best = np.nanargmin(distances)
    if distances[best] > OFF_SURFACE * mesh.scale:
        raise ValueError(f"The point {point.tolist()} is not on the mesh.")
    face, faces, new = usable[best], np.array(mesh.faces), len(mesh.vertices)
    a, b, c = faces[face]
    corners = mesh.vertices[[a, b, c]]
    gaps = np.linalg.norm(corners - nearest[best], axis=1)
    if gaps.min() <= AT_VERTEX * mesh.scale:
        return int(faces[face, gaps.argmin()])

    # Just off the edges, so that all three faces have some area.
    weights = triangles.points_to_barycentric(corners[None], nearest[None, best]).clip(AT_VERTEX)
    faces[face] = a, b, new
    mesh.vertices = np.concatenate([mesh.vertices, weights / weights.sum() @ corners])
    mesh.faces = np.concatenate([faces, [(b, c, new), (c, a, new)]])
    mesh.face_attributes = {
        key: np.append(old, np.take(old, [face, face])) for key, old in mesh.face_attributes.items()
    }
    return new


def _folders(folder: Folder, category: str) -> tuple[Path, Path]:
    root = find(folder)
    return of_class(_classes(root), category, root, "bhcp")


def _classes(folder: Path) -> dict[str, tuple[Path, Path]]:
    """Each class's folders of meshes and of feature points."""
    return {
        meshes.name.lower(): (meshes, points)
        for truth in named(folder, ["gt"])
        for meshes in subfolders(folder)
        for points in named(truth, [f"{meshes.name}_gt"])
        if any(points.glob("[!.]*.txt"))
    }
