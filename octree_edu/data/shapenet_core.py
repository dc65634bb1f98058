"""ShapeNetCore v2 (Chang et al. 2015): the 13 categories of 3D-R2N2 and AtlasNet, with AtlasNet's split.

The meshes are triangle soups with inner faces and doubled sheets, so scan them.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..geometry.files import MissingFileError
from . import r2n2
from .folders import Folder, check_split, find_set, load_mesh, warn_if_partial, whole_set
from .synsets import SYNSETS, any_model_has

if TYPE_CHECKING:
    from trimesh import Trimesh

_NAMES = "airplane bench cabinet car chair display lamp loudspeaker rifle sofa table telephone watercraft"
CATEGORIES = {name: SYNSETS[name] for name in _NAMES.split()}
MESH_V1, MESH_V2 = "model.obj", "models/model_normalized.obj"


def find(folder: Folder = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA."""
    layout = f"ShapeNetCore v2, as 03001627/ID/{MESH_V2}"
    return find_set(folder, "shapenet-core", lambda place: bool(_categories(place)), layout, ["ShapeNetCore"])


def categories(folder: Folder = None) -> list[str]:
    """Those of the 13 categories that are in the folder, in alphabetical order."""
    root = find(folder)
    present = _categories(root)
    warn_if_partial(root, len(present), len(CATEGORIES), "categories", "shapenet-core")
    return present


def files(folder: Folder, category: str, split: str, renderings: Folder = None) -> list[Path]:
    """A category's meshes, sorted by ID, for ``load``. "train" is the first 80%, "test" the rest, "all" both.

    With ``renderings``, the 3D-R2N2 folder, models without pictures are left out first, as AtlasNet does.
    """
    check_split(split)
    if category.lower() not in CATEGORIES:
        raise ValueError(f"There is no category {category!r}. Choose from: {', '.join(CATEGORIES)}.")
    root = find(folder)
    place = root / CATEGORIES[category.lower()]
    paths = sorted(place.glob(f"[!.]*/{MESH_V2}"))
    if not paths:
        raise MissingFileError(
            f"Expected the {category} meshes in {place}. The folder has only: {', '.join(_categories(root))}."
            f" {whole_set('shapenet-core')}"
        )
    if renderings is not None:
        pictures = r2n2.find(renderings)
        paths = [path for path in paths if r2n2.folder_in(pictures, path)]
        if not paths:
            raise MissingFileError(f"{pictures} has no pictures of the meshes in {place}. Unpack both sets.")
    cut = len(paths) * 4 // 5
    if split == "train" and cut == 0:
        raise MissingFileError(f"{place} has only one shape, which is a test shape. Unpack the whole set.")
    return {"train": paths[:cut], "test": paths[cut:], "all": paths}[split]


def load(path: str | Path) -> Trimesh:
    """A mesh of v2, turned like the built-in shapes: z is up and the front faces -y."""
    mesh = load_mesh(path)
    mesh.vertices = mesh.vertices[:, [0, 2, 1]] * [-1, 1, 1]  # in the file, y is up and the front faces -z
    return mesh


def mesh_file(model: Path) -> Path | None:
    """The mesh in a model's folder, of either version."""
    return next((model / name for name in (MESH_V1, MESH_V2) if (model / name).is_file()), None)


def _categories(folder: Path) -> list[str]:
    return [name for name, synset in CATEGORIES.items() if any_model_has(folder / synset, MESH_V2)]
