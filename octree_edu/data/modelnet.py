"""ModelNet10 and ModelNet40 (Wu et al. 2015): CAD models by category, with an official split.

The meshes are triangle soups with inner faces and flipped normals, so scan them. Z is up.
"""

import os
from pathlib import Path

from ..geometry.files import MissingFileError
from .folders import Folder, check_split, find_set, of_class, subfolders, warn_if_partial, whole_set

MESHES = {"modelnet10": 4899, "modelnet40": 12311}


def find(folder: Folder = None, version: int | None = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA.

    ``version`` is 10 or 40. Without it, a parent that holds both gives ModelNet10.
    """
    if version not in (None, 10, 40):
        raise ValueError(f"version must be 10 or 40, not {version!r}.")
    names = [f"ModelNet{number}" for number in ([version] if version else [10, 40])]

    def holds_set(place: Path) -> bool:
        present = _categories(place)
        return bool(present) and version in (None, _version(place, present))

    layout = f"{' or '.join(names)}, as chair/train/chair_0001.off and so on"
    return find_set(folder, names[0].lower(), holds_set, layout, names[1:])


def categories(folder: Folder = None, version: int | None = None) -> list[str]:
    """The categories that are in the folder, in alphabetical order."""
    root = find(folder, version)
    present = _categories(root)
    _warn_if_partial(root, present)
    return present


def files(folder: Folder, category: str, split: str, version: int | None = None) -> list[Path]:
    """A category's meshes, sorted by name, for ``load``. ``split`` is "train", "test" or "all"."""
    check_split(split)
    root = find(folder, version)
    present = _categories(root)
    source = f"modelnet{_version(root, present)}"
    name = of_class({name.lower(): name for name in present}, category, root, source)
    paths = []
    for part in ("train", "test") if split == "all" else (split,):
        place = root / name / part
        found = sorted(place.glob("[!.]*.off"))  # archives from a Mac hold a hidden twin of every file
        if not found:
            raise MissingFileError(f"Expected .off files in {place}. {whole_set(source)}")
        paths += found
    _warn_if_partial(root, present)
    return paths


def _version(root: Path, categories: list[str]) -> int:
    return 40 if len(categories) > 10 or root.name.lower() == "modelnet40" else 10


def _warn_if_partial(root: Path, categories: list[str]) -> None:
    places = filter(Path.is_dir, (root / name / part for name in categories for part in ("train", "test")))
    count = sum(name.endswith(".off") and name[0] != "." for place in places for name in os.listdir(place))
    source = f"modelnet{_version(root, categories)}"
    warn_if_partial(root, count, MESHES[source], "meshes", source)


def _categories(folder: Path) -> list[str]:
    return [
        path.name
        for path in subfolders(folder)
        if any(any((path / split).glob("[!.]*.off")) for split in ("train", "test"))
    ]
