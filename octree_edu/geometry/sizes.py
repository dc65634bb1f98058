"""Hold a file to the limits before its content is in memory."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from .limits import MAX_FACES, MAX_POINTS, check_limit

MAX_FILE_BYTES = 10_000_000_000  # MAX_POINTS as text, with normals and colours
HEADER_BYTES = 1 << 20  # a header must end within these
THIN_OUT = "Thin it out or cut it into pieces, with CloudCompare or MeshLab."


def check_counts(points: float = 0, faces: float = 0) -> None:
    check_limit(points, MAX_POINTS, "points", THIN_OUT)
    check_limit(faces, MAX_FACES, "faces", THIN_OUT)


def check_marks(path: Path, mark: bytes, limit: int, what: str) -> None:
    """For text without a header: count something that each row has once, until there are too many."""
    if path.stat().st_size <= 4 * limit:  # no row is shorter than "0 0\n"
        return
    count = 0
    with path.open("rb") as file:
        while count <= limit and (block := file.read(1 << 22)):
            count += block.count(mark)
    check_limit(count, limit, f"{what}, as far as they were counted", THIN_OUT)


def check_stl(path: Path) -> None:
    with path.open("rb") as file:
        count = int.from_bytes(file.read(84)[80:], "little")
    if path.stat().st_size == 84 + 50 * count:
        check_counts(faces=count)
    else:
        check_marks(path, b"endfacet", MAX_FACES, "faces")


def check_gltf(path: Path) -> None:
    """An array that the file declares and does not hold stands for zeros, so a tiny file can be huge."""
    with path.open("rb") as file:
        start = file.read(20)
        binary = start.startswith(b"glTF")
        length = min(int.from_bytes(start[12:16], "little"), path.stat().st_size)
        text = file.read(length) if binary else start + file.read()
    arrays = []
    with suppress(ValueError, LookupError, TypeError):  # trimesh will say what is wrong
        arrays = [(array["type"] == "SCALAR", int(array["count"])) for array in json.loads(text)["accessors"]]
    for indices, count in arrays:
        check_counts(faces=count / 3) if indices else check_counts(points=count)
