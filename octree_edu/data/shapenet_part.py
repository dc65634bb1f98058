"""ShapeNetPart (Yi et al. 2016): 16 categories of shapes, each a few thousand points with part labels.

Two layouts are read, each with a folder per category that is named by its WordNet number.
With normals: ID.txt, with rows of x y z nx ny nz label, and labels from 0 to 49 across the categories.
Without: points/ID.pts beside points_label/ID.seg, with labels from 1 within the category.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import Cloud, load
from ..geometry.files import MissingFileError
from ..geometry.text import leading_numbers, read_text
from . import preparation
from .cache import builder_fingerprint, cached
from .folders import Folder, check_present, check_split, find_set, load_mesh, warn_if_partial, whole_set
from .shapenet_core import MESH_V1, MESH_V2, mesh_file
from .synsets import SYNSETS

# In the order of the 50 labels. The files only number the parts; these are the names in common use.
CATEGORIES = {
    "airplane": "body wing tail engine",
    "bag": "handle body",
    "cap": "crown peak",
    "car": "roof hood wheel body",
    "chair": "back seat leg arm",
    "earphone": "earcup headband wire",
    "guitar": "head neck body",
    "knife": "blade handle",
    "lamp": "base shade bracket stem",
    "laptop": "keyboard screen",
    "motorbike": "tank seat wheel handle light frame",
    "mug": "handle body",
    "pistol": "barrel handle trigger",
    "rocket": "body fin nose",
    "skateboard": "wheel deck belt",
    "table": "top leg drawer",
}
ARCHIVE = "shapenetcore_partanno_segmentation_benchmark_v0"


def find(folder: Folder = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA."""
    layout = "ShapeNetPart, as 03001627/ID.txt, or 03001627/points/ID.pts with 03001627/points_label/ID.seg"
    return find_set(
        folder, "shapenet-part", lambda f: bool(_classes(f)), layout, [f"{ARCHIVE}_normal", ARCHIVE]
    )


def classes(folder: Folder = None) -> list[str]:
    """The categories that are in the folder, in alphabetical order."""
    root = find(folder)
    present = _classes(root)
    warn_if_partial(root, len(present), len(CATEGORIES), "categories", "shapenet-part")
    return present


def parts(category: str) -> list[str]:
    """The names of a category's parts. A point's label is an index into this list."""
    if category.lower() not in CATEGORIES:
        raise ValueError(f"ShapeNetPart has no category {category!r}. Choose from: {', '.join(CATEGORIES)}.")
    return CATEGORIES[category.lower()].split()


def files(folder: Folder, category: str, split: str, protocol: str = "official") -> list[Path]:
    """A category's files of points, sorted by name. ``split`` is "train", "test" or "all".

    protocol="official": the set's own lists. "train" joins its train and val lists, less the test shapes.
    protocol="90/10": the segmentation paper's shares. Every tenth shape, from the first, is a test shape.
    """
    check_split(split)
    parts(category)
    if protocol not in ("official", "90/10"):
        raise ValueError(f'protocol must be "official" or "90/10", not {protocol!r}.')
    root = find(folder)
    place = root / SYNSETS[category.lower()]
    paths = _point_files(place)
    if not paths:
        raise MissingFileError(
            f"Expected the {category} shapes in {place}. The folder has only: {', '.join(_classes(root))}."
            f" {whole_set('shapenet-part')}"
        )
    if paths[0].suffix == ".pts":
        check_present(map(labels_file, paths), "shapenet-part")
    if split == "all":
        return paths

    if protocol == "90/10":
        names = {path.stem for index, path in enumerate(paths) if (index % 10 == 0) == (split == "test")}
    else:
        names = _listed(place, "test")
        if split == "train":  # the lists overlap
            names = (_listed(place, "train") | _listed(place, "val")) - names
    chosen = [path for path in paths if path.stem in names]
    if not chosen:
        raise MissingFileError(
            f"{place} has no {split} shapes of the {protocol} split. Unpack the whole set."
        )
    warn_if_partial(place, len(chosen), len(names), f"listed {split} shapes", "shapenet-part")
    return chosen


def read(
    folder: Folder, category: str, split: str, protocol: str = "official", meshes: Folder = None
) -> Shapes:
    """The shapes of ``files``, as a list of labelled Clouds that reads each one when it is asked for.

    With ``meshes``, a ShapeNetCore folder, each Cloud is a dense scan of the shape's mesh.
    """
    paths = tuple(files(folder, category, split, protocol))
    if meshes is None:
        return Shapes(paths, category.lower())
    number = SYNSETS[category.lower()]
    root = find_set(
        meshes,
        "shapenet-core",
        lambda place: any(mesh_file(place / number / path.stem) for path in paths),
        f"these shapes' meshes, as {number}/{paths[0].stem}/{MESH_V1} or .../{MESH_V2}",
        ["ShapeNetCore", "ShapeNetCore.v1"],
    )
    return Shapes(paths, category.lower(), root / number)


@dataclass(frozen=True)
class Shapes(Sequence[Cloud]):
    """``shapes[i]`` is the Cloud for a network to read. ``shapes.sparse(i)`` has the points to score."""

    paths: tuple[Path, ...]
    category: str
    meshes: Path | None = None  # the category's folder in ShapeNetCore

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, paths=self.paths[index])
        return self._prepared(self.paths[index]).dense

    def __repr__(self) -> str:
        return f"Shapes({len(self):,} of ShapeNetPart's {self.category}{', with meshes' * bool(self.meshes)})"

    def sparse(self, index: int) -> Cloud:
        """The set's own labelled points; with meshes, projected on the surface that ``shapes[index]`` has."""
        return self._prepared(self.paths[index]).sparse

    def _prepared(self, path: Path) -> preparation.Prepared:
        cloud = read_points(path, self.category)
        if self.meshes is not None:
            try:
                return _with_mesh(cloud, self.meshes / path.stem)
            except ValueError as error:  # leaving the shape out would change the split
                warnings.warn(f"Shape {path.stem} keeps its sparse points. {error}", stacklevel=3)
        return preparation.Prepared(cloud, cloud)


def read_points(path: Path, category: str) -> Cloud:
    """One .txt or .pts file, with labels from 0, and with normals if the file has them."""
    count = len(parts(category))
    if path.suffix == ".txt":
        table = _table(path, 7)
        points, normals, labels, source = table[:, :3], table[:, 3:6], table[:, 6], path
        first = sum(len(parts(name)) for name in CATEGORIES if name < category.lower())
    else:
        source = labels_file(path)
        points, normals, labels, first = _table(path, 3), None, _table(source, 1)[:, 0], 1
    try:
        if not first <= labels.min() <= labels.max() < first + count:
            raise ValueError(
                f"Its labels run from {labels.min():g} to {labels.max():g}, but those of a {category} from "
                f"{first} to {first + count - 1}."
            )
        return Cloud(points, normals, labels - first)
    except ValueError as error:
        raise ValueError(f"{source}: {error} Unpack the data set again.") from error


def labels_file(path: Path) -> Path:
    return path.parent.with_name("points_label") / f"{path.stem}.seg"


def _table(path: Path, columns: int) -> np.ndarray:
    """The numbers (rows, columns) of a file."""
    check_present([path], "shapenet-part")
    try:
        lines = list(filter(str.strip, read_text(path).splitlines()))
        if not lines:
            raise ValueError("The file is empty. Unpack the data set again.")
        return leading_numbers(lines, columns, "Row")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _with_mesh(cloud: Cloud, model: Path) -> preparation.Prepared:
    """``prepare`` with the mesh in a model's folder, from the cache after the first time."""
    path = mesh_file(model)
    if path is None:
        raise MissingFileError(f"There is no mesh in {model}.")

    def compute() -> dict[str, Any]:
        dense, sparse = preparation.prepare(cloud, load_mesh(path))
        return {  # in small types: a category can have thousands of shapes
            f"{name} {field}": values.numpy().astype(np.int8 if field == "labels" else np.float32)
            for name, part in (("dense", dense), ("sparse", sparse))
            for field, values in vars(part).items()
        }

    key = (vars(cloud), path.read_bytes(), builder_fingerprint(preparation.prepare, load))
    arrays = cached("prepared", key, compute)
    return preparation.Prepared(
        *(Cloud(*(arrays[f"{name} {field}"] for field in vars(cloud))) for name in ("dense", "sparse"))
    )


def _point_files(place: Path) -> list[Path]:
    # Archives from a Mac hold a hidden twin of every file.
    return sorted(place.glob("[!.]*.txt")) or sorted(place.glob("points/[!.]*.pts"))


def _classes(folder: Path) -> list[str]:
    return [name for name in CATEGORIES if _point_files(folder / SYNSETS[name])]


def _listed(place: Path, split: str) -> set[str]:
    """The IDs that one of the official lists has for the category in this folder."""
    path = place.parent / "train_test_split" / f"shuffled_{split}_file_list.json"
    if not path.is_file():
        raise MissingFileError(f'The official split needs {path}. Unpack it, or pass protocol="90/10".')
    try:
        entries = [entry.split("/") for entry in json.loads(path.read_bytes())]
        return {name for _, number, name in entries if number == place.name}
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f'{path} is no list of "shape_data/CATEGORY/ID". Unpack it again.') from error
