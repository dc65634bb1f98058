"""Read a shape from a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from .limits import check_limit
from .mesh_files import read_obj, read_off, read_scene
from .ply import read_ply
from .point_files import read_npy, read_pcd, read_text_points
from .shape import Shape
from .sizes import MAX_FILE_BYTES, THIN_OUT

READERS: dict[str, Callable[[Path], Shape]] = {
    ".obj": read_obj,
    ".off": read_off,
    ".ply": read_ply,
    ".stl": read_scene,
    ".glb": read_scene,
    ".gltf": read_scene,
    ".pcd": read_pcd,
}
TEXT_POINTS = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".txt", ".csv", ".tsv", ".asc")


def load(path: str | Path, columns: str | Sequence[str] | None = None, decimal: str | None = None) -> Shape:
    """A trimesh.Trimesh for a file with faces, in the file's order and units; a Cloud for a file of points.

    For a table of points that is ambiguous, ``columns`` names every column, as in "id x y z nx ny nz label",
    and ``decimal`` is its decimal mark, "." or ",".
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if not path.is_file():
        problem = "is a folder; name one file in it" if path.is_dir() else "does not exist"
        raise MissingFileError(f"{path.absolute()} {problem}.")
    try:
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes", THIN_OUT)
        if suffix in TEXT_POINTS:
            return read_text_points(path, columns, decimal)
        if suffix == ".npy":
            return read_npy(path, columns)
        if suffix not in READERS:
            known = " ".join([*READERS, *TEXT_POINTS, ".npy"])
            raise ValueError(f"The file type is not known. Save it as one of: {known}")
        if columns is not None or decimal is not None:
            raise ValueError("columns and decimal are for tables of points. Leave them out for this file.")
        return READERS[suffix](path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except MemoryError as error:
        raise ValueError(f"{path}: It does not fit this computer's free memory. {THIN_OUT}") from error


class MissingFileError(FileNotFoundError, ValueError):
    """A file or folder is not where it was expected. It is a ValueError, like all bad input."""
