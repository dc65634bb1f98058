"""COSEG (Wang et al. 2012): classes of meshes with a part for every face, as CLASS/shapes/N.off and gt/N.seg.

Written from public descriptions of the layout, and not tried on the real files.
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
    of_class,
    subfolders,
    warn_if_partial,
)

if TYPE_CHECKING:
    from trimesh import Trimesh


def find(folder: Folder = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA."""
    layout = "COSEG with a folder for each class, as Vases/shapes/1.off with Vases/gt/1.seg and so on"
    return find_set(folder, "coseg", lambda place: bool(_classes(place)), layout)


def classes(folder: Folder = None) -> list[str]:
    """The names of the class folders, in lower case and alphabetical order."""
    return sorted(_classes(find(folder)))


def files(folder: Folder, category: str, split: str) -> list[Path]:
    """A class's meshes by number. "test" is every fourth, "train" the others, "all" both."""
    root = find(folder)
    place = of_class(_classes(root), category, root, "coseg")
    paths = sorted(place.glob("shapes/[!.]*.off"))
    check_present(map(_labels_file, paths), "coseg")
    warn_if_partial(place, len(paths), len(list(place.glob("gt/[!.]*.seg"))), "labelled meshes", "coseg")
    return every_fourth(paths, split)


def read(folder: Folder, category: str, split: str) -> list[Trimesh]:
    """The meshes of ``files``, with face_attributes["label"] and metadata "parts", "category" and "name".

    The files only number the parts. A label is an index into the numbers that the whole class uses.
    """
    labels = {path: _labels(_labels_file(path)) for path in files(folder, category, "all")}
    numbers = np.unique(np.concatenate(list(labels.values())))
    meshes = []
    for path in files(folder, category, split):
        mesh = load_mesh(path)
        polygon = np.asarray(mesh.face_attributes.get("polygon", range(len(mesh.faces))))
        if len(labels[path]) != polygon[-1] + 1:
            raise ValueError(
                f"{path} has {polygon[-1] + 1} faces, but {len(labels[path])} labels. "
                "Unpack shapes.zip and gt.zip of the same class."
            )
        mesh.face_attributes["label"] = np.searchsorted(numbers, labels[path])[polygon]
        mesh.metadata.update(parts=[f"part {n}" for n in numbers], category=category.lower(), name=path.stem)
        meshes.append(mesh)
    return meshes


def _labels_file(mesh_path: Path) -> Path:
    return mesh_path.parent.with_name("gt") / f"{mesh_path.stem}.seg"


def _labels(path: Path) -> np.ndarray:
    """The part numbers (faces,) of a mesh."""
    try:
        return np.array(read_text(path).split(), dtype=np.int64)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path} should hold a whole number for each face. Unpack it again.") from error


def _classes(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in subfolders(folder) if any(path.glob("shapes/[!.]*.off"))}
