"""Results kept on disk, under a name made from everything that they depend on.

A changed input has another name, so no entry is ever stale. Entries are written whole or not at all, so
processes can share the folder without locks: at worst, two of them do the same work.
"""

from __future__ import annotations

import inspect
import os
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..geometry import Cloud, Shape, load, rays, scan
from ..geometry.shape import face_labels, mesh_arrays
from ..geometry.storage import cache_folder, load_arrays, save_arrays
from ..tree import AdaptiveOctree
from .fingerprints import code_fingerprint, file_digest, fingerprint

DEFAULT_GIGABYTES = 5.0
ENTRY = re.compile(r"[\w-]+-[0-9a-f]{40}\.npz")
_untrimmed: dict[Path, float] = {}  # bytes that this process has written to a folder since it trimmed it


def cached(kind: str, key: object, compute: Callable[[], Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """The named arrays that ``compute`` returns, from disk if this kind and key were seen before.

    ``key`` must hold all that they depend on: see ``fingerprint``. ``kind`` is a word such as "scan".
    """
    name = f"{kind}-{fingerprint(key)}.npz"
    if not ENTRY.fullmatch(name):
        raise ValueError(f"kind may hold only letters, digits, - and _, not {kind!r}.")
    path, limit = cache_folder() / name, cache_limit()
    with suppress(Exception):  # missing or damaged, in whatever way: compute it again
        arrays = load_arrays(path, kind)
        with suppress(OSError):
            os.utime(path)  # marks it as recently used
        return arrays

    arrays = {label: np.asarray(values) for label, values in compute().items()}
    try:
        if limit > 0:
            save_arrays(path, kind, arrays, compress=False)
            _trim_when_due(path.parent, sum(array.nbytes for array in arrays.values()), limit)
    except OSError as error:
        message = f"Could not write to the cache in {path.parent} ({error.strerror})."
        warnings.warn(f"{message} Set OCTREE_EDU_CACHE to another folder.", stacklevel=2)
    return arrays


def cached_scan(mesh: Shape, **settings: int) -> Cloud:
    """Exactly ``scan(mesh, **settings)``, from disk after the first time."""
    if isinstance(mesh, Cloud) and mesh.normals is not None:
        return scan(mesh, **settings)
    call = inspect.signature(scan).bind(None, **settings)
    call.apply_defaults()

    def compute() -> dict[str, torch.Tensor]:
        return {name: part.cpu() for name, part in vars(scan(mesh, **settings)).items() if part is not None}

    arrays = cached("scan", (content_of(mesh), call.arguments, builder_fingerprint(scan)), compute)
    device = mesh.points.device if isinstance(mesh, Cloud) else "cpu"
    result = Cloud(torch.from_numpy(arrays["points"]).to(device), labels=arrays.get("labels"))
    result.normals = torch.from_numpy(arrays["normals"]).to(device)  # scaling them again could change a bit
    return result


def cached_patches(shape: Shape, depth: int) -> AdaptiveOctree:
    """Exactly ``AdaptiveOctree.from_shape(shape, depth)``, from disk after the first time."""
    key = (content_of(shape), depth, builder_fingerprint(AdaptiveOctree))
    return AdaptiveOctree.from_arrays(
        cached("patches", key, lambda: AdaptiveOctree.from_shape(shape, depth).to_arrays())
    )


def content_of(shape: Shape | Path) -> object:
    """All that a shape or a file holds, as part of a key."""
    if isinstance(shape, Path):
        return file_digest(shape)
    return vars(shape) if isinstance(shape, Cloud) else (mesh_arrays(shape), face_labels(shape))


def read_unchanged(path: Path, digest: object, reader: Callable[[Path], Any] = load) -> Any:
    """Read a file whose digest is in a key already. If it has changed since, that key would be a lie."""
    shape = reader(path)
    if file_digest(path) != digest:
        raise ValueError(f"{path} has changed since its data set was opened. Open the set, or run, again.")
    return shape


def builder_fingerprint(*code: object) -> str:
    """For the key of what this code makes from shapes: students edit it, and releases change it."""
    return f"{code_fingerprint(*code)} {rays.HAS_EMBREE}"


def cache_limit() -> float:
    """The most that the cache may hold, in bytes."""
    text = os.environ.get("OCTREE_EDU_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise ValueError(f"OCTREE_EDU_CACHE_GB must be a number such as 5 or 0.5, not {text!r}.") from None


def _trim_when_due(folder: Path, size: int, limit: float) -> None:
    """Trimming looks at every entry. So trim on the first write, and then per hundredth of the limit."""
    written = _untrimmed.get(folder, limit) + size
    _untrimmed[folder] = written if written < limit / 100 else 0
    if written >= limit / 100:
        _trim(folder, limit)


def _trim(folder: Path, limit: float) -> None:
    """Delete the entries unused for longest until the rest fit. Files that are not ours are left alone."""
    entries = []
    for name in os.listdir(folder):
        with suppress(OSError):  # another process may be deleting too
            if ENTRY.fullmatch(name):
                status = os.stat(os.path.join(folder, name))
                entries.append((status.st_mtime, status.st_size, name))
    total = 0
    for _, size, name in sorted(entries, reverse=True):
        total += size
        if total > limit:
            with suppress(OSError):
                (folder / name).unlink()
