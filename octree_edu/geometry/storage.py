"""Stored arrays: written whole or not at all, marked with a format version, read without pickle."""

import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import ArrayLike

FORMAT_VERSION = 1


def cache_folder() -> Path:
    """$OCTREE_EDU_CACHE, or the system's place for a user's caches. It is safe to delete at any time."""
    chosen = os.environ.get("OCTREE_EDU_CACHE")
    return (
        Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("octree_edu", appauthor=False)
    )


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` once it is complete."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def check_format(path: str | Path, kind: str, found_kind: str, version: int) -> None:
    """Refuse a stored file that holds something else, or comes from a later release."""
    if found_kind != kind:
        raise ValueError(f"{path} holds {found_kind or 'nothing written by octree_edu'}; expected {kind}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}; this release reads up to {FORMAT_VERSION}. "
            "Upgrade octree_edu."
        )


def save_arrays(path: str | Path, kind: str, arrays: Mapping[str, ArrayLike], compress: bool = True) -> None:
    """Write named arrays as one .npz file. ``kind`` says what they are, such as "Octree"."""
    contents: dict = {"kind": kind, "version": FORMAT_VERSION, **arrays}
    with replacing(path) as scratch, scratch.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **contents)


def load_arrays(path: str | Path, kind: str) -> dict[str, np.ndarray]:
    """The arrays that ``save_arrays`` wrote."""
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged or is no stored {kind}: {error}") from error
    check_format(path, kind, str(arrays.pop("kind", "")), int(arrays.pop("version", 0)))
    return arrays
