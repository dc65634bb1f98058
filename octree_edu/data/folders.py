"""What the readers share: finding a set in the folder that the user names, and saying what it lacks."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..geometry import Cloud, load
from ..geometry.files import MissingFileError
from .sources import SOURCES

if TYPE_CHECKING:
    from trimesh import Trimesh

Folder = str | Path | None
T = TypeVar("T")


def data_folder(folder: Folder) -> Path | None:
    """The folder that was named, or else $OCTREE_EDU_DATA."""
    folder = folder or os.environ.get("OCTREE_EDU_DATA")
    return Path(folder).expanduser().absolute() if folder else None


def find_set(
    folder: Folder, source: str, holds_set: Callable[[Path], bool], layout: str, also: Sequence[str] = ()
) -> Path:
    """``folder`` (by default $OCTREE_EDU_DATA) if it holds the set, or else its subfolder for that set.

    source: a key of SOURCES. layout: describes the set in the error. also: other names for its subfolder.
    """
    root, names = data_folder(folder), [SOURCES[source].folder, *also]
    expected = f"Expected {layout}, in that folder or in its subfolder {' or '.join(names)}."
    if root is None:
        problem = "Name the folder with the data, or set OCTREE_EDU_DATA to it."
        raise MissingFileError(f"{problem} {expected} {_how_to_get(source, None)}")
    if root.is_file():
        raise MissingFileError(f"{root} is not a folder. If it is an archive, unpack it first. {expected}")

    def search(start: Path) -> Path | None:
        return next(filter(holds_set, _places(start, names)), None)

    if found := search(root):
        return found
    # A folder above is suggested as it is: a table that reads two sets needs the one that holds both.
    near = chain(filter(search, root.parents[:2]), filter(None, map(search, subfolders(root))))
    if meant := next(near, None):
        hint = f"Did you mean {meant}?"
    else:
        hint = f"{_contents(root)} {_how_to_get(source, root)}"
    raise MissingFileError(f"The data set is not in {root}. {expected} {hint}")


def _contents(folder: Path) -> str:
    if not folder.is_dir():
        return "That folder does not exist."
    names = sorted(path.name for path in folder.glob("[!.]*"))
    return f"It holds {', '.join(names[:8])}{', ...' * (len(names) > 8)}." if names else "It is empty."


def _how_to_get(source: str, root: Path | None) -> str:
    if root and root.name.lower() == SOURCES[source].folder.lower():
        root = root.parent
    if not SOURCES[source].archives:
        return SOURCES[source].by_hand(root)
    return f'To fetch it: octree-edu download {source} --data "{root or "DIR"}"'


def whole_set(source: str) -> str:
    """The remedy for a set that lacks some of its files."""
    if SOURCES[source].archives:
        return f"Unpack the whole set, or move this copy away and run: octree-edu download {source}"
    return f"Unpack the whole set, from {SOURCES[source].page}"


def check_present(paths: Iterable[Path], source: str) -> None:
    if missing := [path for path in paths if not path.is_file()]:
        more = f" and {len(missing) - 1:,} more files" if len(missing) > 1 else ""
        raise MissingFileError(f"Expected {missing[0]}{more}. {whole_set(source)}")


def warn_if_partial(place: Path, found: int, whole: int, what: str, source: str) -> None:
    """Part of a set is worth reading, but nobody should take its scores for those of the whole."""
    if found < whole:
        message = f"{place} has only {found:,} of the {whole:,} {what}, so scores are not the whole set's."
        warnings.warn(f"{message} {whole_set(source)}", stacklevel=1)  # from one line, so each shows once


def load_mesh(path: str | Path) -> Trimesh:
    mesh = load(path)
    if isinstance(mesh, Cloud):
        raise ValueError(f"{path} has no faces. Unpack the data set again.")
    return mesh


def of_class(present: Mapping[str, T], category: str, root: Path, source: str) -> T:
    """What ``present`` has under a class's name in lower case."""
    if category.lower() not in present:
        choice = f"Choose from: {', '.join(present)}."
        raise MissingFileError(f"{root} has no class {category!r}. {choice} {whole_set(source)}")
    return present[category.lower()]


def _places(folder: Path, names: Sequence[str]) -> list[Path]:
    """Where a set may be. Unpacking an archive into a folder of its own name gives ModelNet10/ModelNet10."""
    children = named(folder, names)
    return [folder, *children, *(inner for child in children for inner in named(child, names))]


def subfolders(folder: Path) -> list[Path]:
    """Sorted, without hidden ones and those that we may not read."""
    paths = sorted(folder.glob("[!.]*"))
    return [path for path in paths if os.access(path, os.R_OK | os.X_OK) and path.is_dir()]


def named(folder: Path, names: Iterable[str]) -> list[Path]:
    """The subfolders with these names, in any letter case, in the order of the names."""
    found = {path.name.lower(): path for path in subfolders(folder)}
    return [found[name.lower()] for name in names if name.lower() in found]


def check_split(split: str) -> None:
    if split not in ("train", "test", "all"):
        raise ValueError(f'split must be "train", "test" or "all", not {split!r}.')


def every_fourth(paths: list[Path], split: str) -> list[Path]:
    """Our split of a set that has none: in order of name, 9 before 10, every fourth file is for testing."""
    check_split(split)
    paths = sorted(paths, key=lambda path: (len(path.stem) * path.stem.isdecimal(), path.stem))
    chosen = [path for n, path in enumerate(paths, 1) if split == "all" or (n % 4 == 0) == (split == "test")]
    if not chosen:
        raise MissingFileError(f"{paths[0].parent} has too few shapes to test on. Unpack the whole set.")
    return chosen
