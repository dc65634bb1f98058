"""Unpack a .zip or .7z from elsewhere, writing nothing outside one folder."""

import errno
import stat
import zipfile
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from tqdm import tqdm

MAX_UNPACKED_BYTES = 50_000_000_000  # several times the largest set that we fetch
MAX_MEMBERS = 1_000_000
DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)


def unpack(archive: Path, folder: Path) -> None:
    """Into a new folder. A faulty archive raises ValueError; trouble with the disk stays an OSError."""
    with archive.open("rb") as file:
        if file.read(1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise ValueError("It is a web page, not an archive: the set may have moved.")
    try:
        (_unpack_7z if archive.suffix == ".7z" else _unpack_zip)(archive, folder)
    except (ImportError, MemoryError, _Refused):
        raise
    except Exception as error:  # each decompressor has errors of its own
        if getattr(error, "errno", None) in DISK_TROUBLE:
            raise
        raise ValueError(f"It is cut short or damaged ({error}).") from error


def _unpack_zip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as opened:
        members = opened.infolist()
        _check((m.filename, m.file_size, not stat.S_ISLNK(m.external_attr >> 16)) for m in members)
        for member in tqdm(members, "Unpacking", unit=" files"):
            opened.extract(member, folder)


def _unpack_7z(archive: Path, folder: Path) -> None:
    import py7zr

    with py7zr.SevenZipFile(archive) as opened:
        _check((m.filename, m.uncompressed, m.is_file or m.is_directory) for m in opened.list())
        print("Unpacking ...", flush=True)
        opened.extractall(folder)


def _check(members: Iterable[tuple[str, int, bool]]) -> None:
    """Each one's name, size, and whether it is a file or folder. Neither library writes past that size."""
    total = 0
    for count, (name, size, plain) in enumerate(members, 1):
        path = PureWindowsPath(name)  # knows both slashes, and drives
        if path.anchor or ".." in path.parts or not plain:
            raise _Refused(f"It holds {name!r}, which is a link or lies outside the folder.")
        total += size
        if total > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
            raise _Refused(f"It unpacks to over {MAX_UNPACKED_BYTES:,} bytes or {MAX_MEMBERS:,} files.")


class _Refused(ValueError):
    """A sound archive that we will not unpack."""
