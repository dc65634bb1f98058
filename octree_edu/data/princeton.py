"""The labelled Princeton Segmentation Benchmark: 19 classes of 20 closed meshes, with a part for every face.

Meshes: Giorgi, Biasotti and Paraboschi 2007. Labels: Kalogerakis, Hertzmann and Singh 2010.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.files import MissingFileError
from ..geometry.text import read_text
from .folders import (
    Folder,
    check_present,
    check_split,
    find_set,
    load_mesh,
    named,
    warn_if_partial,
    whole_set,
)

if TYPE_CHECKING:
    from trimesh import Trimesh

# Each file lists only the parts that its shape has, in an order of its own. These lists number them.
PARTS = {
    "airplane": "body engine rudder stabilizer wing",
    "ant": "antenna back head leg torso",
    "armadillo": "back ear foot hand head lowerArm lowerLeg tail torso upperArm upperLeg",
    "bearing": "base1 base2 bigroller mediumroller smallroller tinyroller",
    "bird": "body head leg tail wing",
    "bust": "background ear eye face hair mouth neck nose",
    "chair": "arm backsupport leg support",
    "cup": "body handle",
    "fish": "body fin tail",
    "fourleg": "earhorn head leg neck tail torso",
    "glasses": "lens middle skeleton",
    "hand": "finger1 finger2 finger3 finger4 hand thumb",
    "human": "foot hand head lowerarm lowerleg torso upperarm upperleg",
    "mech": "bigbox bigcylinder mediumcylinder smallbox smallcylinder",
    "octopus": "body leg",
    "plier": "center edge handle",
    "table": "leg support",
    "teddy": "ear hand head leg torso",
    "vase": "base body handle spout top",
}


def find(folder: Folder = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA."""
    layout = "the labelled Princeton meshes, as Chair/101.off with Chair/101_labels.txt and so on"
    return find_set(folder, "princeton", lambda f: bool(_classes(f)), layout, ["LabeledDB_new", "labeledDb"])


def classes(folder: Folder = None) -> list[str]:
    """The classes that are in the folder, in lower case and alphabetical order."""
    root = find(folder)
    present = list(_classes(root))
    warn_if_partial(root, len(present), len(PARTS), "classes", "princeton")
    return present


def parts(category: str) -> list[str]:
    """The names of a class's parts. A face's label is an index into this list."""
    if category.lower() not in PARTS:
        raise ValueError(f"The Princeton set has no class {category!r}. Choose from: {', '.join(PARTS)}.")
    return PARTS[category.lower()].split()


def files(folder: Folder, category: str, split: str) -> list[Path]:
    """A class's meshes by number. "test" is its 4th, 8th, ... 20th shape, "train" the others, "all" both."""
    check_split(split)
    parts(category)
    root = find(folder)
    present = _classes(root)
    if category.lower() not in present:
        raise MissingFileError(
            f"Expected meshes and labels in {root / category.capitalize()}. The folder has only: "
            f"{', '.join(present)}. {whole_set('princeton')}"
        )
    place = present[category.lower()]
    paths = [path for path in place.glob("*.off") if path.stem.isdecimal()]
    # A class is numbered 20 K + 1 to 20 K + 20, so a missing file moves no other shape across the split.
    chosen = [path for path in paths if split == "all" or (int(path.stem) % 4 == 0) == (split == "test")]
    if not chosen:
        raise MissingFileError(f"{place} has no {split} shapes. {whole_set('princeton')}")
    chosen.sort(key=lambda path: int(path.stem))
    check_present(map(_labels_file, chosen), "princeton")
    warn_if_partial(place, len(paths), 20, "meshes", "princeton")
    return chosen


def read(folder: Folder, category: str, split: str) -> list[Trimesh]:
    """The meshes of ``files``, with face_attributes["label"] and metadata "parts", "category" and "name"."""
    return [read_mesh(path, category) for path in files(folder, category, split)]


def read_mesh(path: Path, category: str) -> Trimesh:
    """One mesh, with the labels from the file beside it."""
    mesh = load_mesh(path)
    names = parts(category)
    labels_path = _labels_file(path)
    check_present([labels_path], "princeton")
    try:
        mesh.face_attributes["label"] = _labels(read_text(labels_path), names, len(mesh.faces))
    except ValueError as error:
        raise ValueError(f"{labels_path}: {error} Unpack the data set again.") from error
    mesh.metadata.update(parts=names, category=category.lower(), name=path.stem)
    return mesh


def _labels_file(mesh_path: Path) -> Path:
    return mesh_path.with_name(f"{mesh_path.stem}_labels.txt")


def _classes(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in named(folder, PARTS) if any(path.glob("*_labels.txt"))}


def _labels(text: str, names: list[str], face_count: int) -> np.ndarray:
    """(T,) from lines that alternate a part's name with its faces, counted from 1."""
    labels, part = np.full(face_count, -1), None
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line in names:
            part = names.index(line)
        elif line:
            if part is None or not "".join(line.split()).isdecimal():
                raise ValueError(f"Line {number}, {line[:40]!r}, is none of the parts {', '.join(names)}.")
            faces = np.array(line.split(), dtype=np.int64)
            if faces.min() < 1 or faces.max() > face_count:
                raise ValueError(f"Line {number} names a face outside the mesh's 1 to {face_count}.")
            labels[faces - 1] = part
    if (labels < 0).any():
        raise ValueError(f"{(labels < 0).sum()} of the mesh's {face_count} faces have no label.")
    return labels
