"""Stored arrays: written whole or not at all, marked with a format version, read without pickle."""

import os
import platform
import re
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import ArrayLike

FORMAT_VERSION = 1
SCRATCH = re.compile(r"\.octree-edu-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{32}(\..*)?")
ABANDONED_SECONDS = 3600  # no write stands still for this long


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
    with suppress(OSError):  # a drop box may be written to but not listed
        _sweep(path.parent)
    scratch = path.with_name(f".octree-edu-{_machine()}-{os.getpid()}-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        if path.exists():  # a power cut must not leave the new name on a file that never reached the disk
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def _machine() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


@cache  # once for each folder: the cache may hold a million files
def _sweep(folder: Path) -> None:
    """Delete the scratch files of writers that were killed."""
    for found in filter(None, map(SCRATCH.fullmatch, os.listdir(folder))):
        import psutil

        with suppress(OSError):  # its writer may just have finished
            dead = found["machine"] == _machine() and not psutil.pid_exists(int(found["process"]))
            if dead or (folder / found[0]).stat().st_mtime < time.time() - ABANDONED_SECONDS:
                (folder / found[0]).unlink()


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
    for name, values in arrays.items():
        if name in ("kind", "version", "file", "allow_pickle"):
            raise ValueError(f"The name {name!r} is taken by the file format. Give that array another.")
        if np.asarray(values).dtype.hasobject:
            raise ValueError(f"{name!r} holds Python objects. Store arrays of numbers or of text.")
    contents: dict = {"kind": kind, "version": FORMAT_VERSION, **arrays}
    with replacing(path) as scratch, scratch.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **contents)


def load_arrays(path: str | Path, kind: str) -> dict[str, np.ndarray]:
    """The arrays that ``save_arrays`` wrote."""
    with Path(path).expanduser().open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            arrays = dict(archive)
            if archive.zip and any(member.comment for member in archive.zip.infolist()):
                raise ValueError("its list of contents is cut short")  # a wrong length swallows the rest
            found = str(arrays.pop("kind", "")), int(arrays.pop("version", 0))
        except MemoryError:
            raise
        except Exception as error:  # damage surfaces as any of a dozen errors of zipfile, zlib and numpy
            raise ValueError(f"{path} is damaged or is no stored {kind}: {error}") from error
    check_format(path, kind, *found)
    return arrays
