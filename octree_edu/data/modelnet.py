"""ModelNet10 and ModelNet40 (Wu et al. 2015): CAD models by category, with an official split.

The meshes are triangle soups with inner faces and flipped normals, so scan them. Z is up.
"""

from pathlib import Path

from ..geometry.files import MissingFileError
from .folders import Folder, check_split, find_set, subfolders


def find(folder: Folder = None, version: int | None = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA.

    ``version`` is 10 or 40. Without it, a parent that holds both gives ModelNet10.
    """
    if version not in (None, 10, 40):
        raise ValueError(f"version must be 10 or 40, not {version!r}.")
    names = [f"ModelNet{number}" for number in ([version] if version else [10, 40])]

    def holds_set(place: Path) -> bool:
        count = len(_categories(place))
        return count > 0 and (version is None or (count > 10) == (version == 40))

    layout = f"{' or '.join(names)}, as chair/train/chair_0001.off and so on"
    return find_set(folder, names, holds_set, layout)


def categories(folder: Folder = None, version: int | None = None) -> list[str]:
    """The categories that are in the folder, in alphabetical order."""
    return _categories(find(folder, version))


def files(folder: Folder, category: str, split: str, version: int | None = None) -> list[Path]:
    """A category's meshes, sorted by name, for ``load``. ``split`` is "train", "test" or "all"."""
    check_split(split)
    root = find(folder, version)
    present = {name.lower(): name for name in _categories(root)}
    if category.lower() not in present:
        raise MissingFileError(f"{root} has no category {category!r}. Choose from: {', '.join(present)}.")
    paths = []
    for part in ("train", "test") if split == "all" else (split,):
        place = root / present[category.lower()] / part
        found = sorted(place.glob("[!.]*.off"))  # archives from a Mac hold a hidden twin of every file
        if not found:
            raise MissingFileError(f"Expected .off files in {place}. Unpack the whole set.")
        paths += found
    return paths


def _categories(folder: Path) -> list[str]:
    return [
        path.name
        for path in subfolders(folder)
        if any(any((path / split).glob("[!.]*.off")) for split in ("train", "test"))
    ]
