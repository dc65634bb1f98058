"""Fetch a public data set, when asked to.

All work happens in a hidden folder, where each finished step is marked by a rename. So a killed run loses
only the step that it was in, and the set appears under its own name whole or not at all.
"""

import shutil
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ..geometry.files import MissingFileError
from .archives import DISK_TROUBLE, unpack
from .folders import Folder, data_folder, subfolders
from .sources import SOURCES, Archive, Source

WORK = ".downloads"


def download(name: str, folder: Folder = None) -> Path:
    """Show a set's terms, fetch it and unpack it inside ``folder``. Returns the set's own folder.

    The default folder is $OCTREE_EDU_DATA. A set that is already there is left as it is.
    """
    from filelock import FileLock, Timeout

    key = str(name).lower().replace("_", "-")
    if key not in SOURCES:
        raise ValueError(f"There is no data set {name!r}. Choose from: {', '.join(SOURCES)}.")
    source, root = SOURCES[key], data_folder(folder)
    print(f"{source.title}\nCredit: {source.credit}.\nTerms: {source.terms}", flush=True)
    if root and (found := _present(source, root)):
        print(f"It is already in {found}. To fetch it afresh, move that folder away.")
        return found
    if not source.archives:
        raise ValueError(f"This set must be fetched by hand. {source.by_hand(root)}")
    if root is None:
        raise ValueError("Name a folder for the data (--data DIR), or set OCTREE_EDU_DATA to one.")

    target = root / source.folder
    try:
        _make_way(target)
        (root / WORK).mkdir(parents=True, exist_ok=True)
        with FileLock(root / WORK / f"{key}.lock", timeout=0):
            _assemble(source, root / WORK / key, target)
    except Timeout:
        raise ValueError(f"Another process is downloading {key} to {root}. Wait for it to end.") from None
    except OSError as error:
        raise ValueError(f"Cannot write in {root} ({error}). Make room, or name another folder.") from error
    return target


def _present(source: Source, root: Path) -> Path | None:
    reader = import_module(f"{__package__}.{source.reader}")
    version = [int(source.folder[-2:])] if source.reader == "modelnet" else []
    with suppress(MissingFileError):
        found = reader.find(root, *version)
        if listing := getattr(reader, "classes", None) or getattr(reader, "categories", None):
            listing(found)  # warns if the copy is partial
        return found
    return None


def _make_way(target: Path) -> None:
    """An empty folder is all that may be replaced."""
    with suppress(OSError):
        target.rmdir()
    if target.exists() or target.is_symlink():
        raise ValueError(f"{target} is in the way, and does not hold the set. Move it, then try again.")


def _assemble(source: Source, work: Path, target: Path) -> None:
    whole = work / "set"
    for number, archive in enumerate(source.archives):
        if (whole / archive.place).exists():
            continue
        file = work / f"{number}{Path(archive.url).suffix}"
        try:
            _add(archive, file, whole / archive.place)
        except ValueError as error:
            file.unlink(missing_ok=True)
            remedy = f"Try again, or do it by hand. {source.by_hand(target.parent)}"
            raise ValueError(f"Could not get {archive.url}: {error} {remedy}") from error
    _make_way(target)
    whole.rename(target)
    shutil.rmtree(work, ignore_errors=True)


def _add(archive: Archive, file: Path, place: Path) -> None:
    """Fetch one archive to ``file``, unless an earlier run did, and move what it holds to ``place``."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if not file.exists():
        _fetch(archive.url, file)
    scratch = file.with_name("unpacking")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        unpack(file, scratch)
        _holder(scratch, archive.pattern).rename(place)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _fetch(url: str, file: Path) -> None:
    import pooch

    print(f"Downloading {url}", flush=True)
    scratch = file.with_name("fetching")
    try:
        pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16)(url, scratch, None)
    except OSError as error:  # as all errors of requests are
        scratch.unlink(missing_ok=True)
        if error.errno in DISK_TROUBLE:
            raise
        raise ValueError(f"The server refused, or the connection failed or broke off ({error}).") from error
    scratch.replace(file)


def _holder(folder: Path, pattern: str) -> Path:
    """The uppermost folder that holds these files. Archives wrap theirs in one folder, or in none."""
    level = [folder]
    while level:
        for place in level:
            if any(place.glob(pattern)):
                return place
        level = [inner for place in level for inner in subfolders(place)]
    raise ValueError(f"It holds no files like {pattern.replace('[!.]', '')}.")
