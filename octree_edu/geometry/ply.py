"""PLY files, as text or binary: a header that lists elements and their properties, then each element's rows.

Read here because scanners' normals and labels, and polygons of mixed sizes, must all come through in order.
"""

from __future__ import annotations

import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .point_files import cloud_from_columns
from .polygons import mesh_from_polygons
from .shape import Shape
from .text import ragged_numbers

# Type names to the codes that numpy and struct share.
TYPES = dict(
    zip(["char", "uchar", "short", "ushort", "int", "uint", "float", "double"], "bBhHiIfd", strict=True)
)
TYPES |= {np.dtype(code).name: code for code in "bBhHiIfdqQ"}
BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
DAMAGED = "The file is cut short or does not match its header. Copy or export it again."


class Property(NamedTuple):
    name: str
    type: str
    length_type: str | None  # set for a list: each row then starts with its length


# Property name to values. A list's values lie end to end, with their lengths under name + " lengths".
Columns = dict[str, np.ndarray]


def read_ply(path: Path) -> Shape:
    data = path.read_bytes()
    end = re.search(rb"^end_header[ \t]*\r?\n", data, re.MULTILINE)
    if not end:
        raise ValueError("This is no PLY file: it has no header that ends in end_header.")
    order, elements = _header(data[: end.start()].decode("utf-8-sig", errors="replace"))

    found: dict[str, Columns] = {}
    lines = [] if order else list(filter(str.strip, data[end.end() :].decode("latin-1").splitlines()))
    position = end.end() if order else 0
    for name, count, properties in elements:
        if count == 0 or not properties:
            continue
        if order:
            found[name], position = _binary_rows(data, position, count, properties, order)
            continue
        if position + count > len(lines):
            raise ValueError(DAMAGED)
        # As doubles, the numbers of a text file are a binary file, and lose no digits to "property float".
        numbers = ragged_numbers(lines[position : position + count], name.capitalize())[0].tobytes()
        doubles = [Property(p.name, "d", p.length_type and "d") for p in properties]
        found[name], used = _binary_rows(numbers, 0, count, doubles, "=")
        position += count
        if used != len(numbers):
            raise ValueError(DAMAGED)

    vertex, face = found.get("vertex", {}), found.get("face", {})
    if not {"x", "y"} <= vertex.keys():
        raise ValueError("The file is empty: it has no vertices with x and y. Export it again.")
    if "tristrips" in found:
        raise ValueError("The faces are stored as triangle strips. Export the mesh with plain faces.")
    if not face:
        return cloud_from_columns(vertex)
    key = "vertex_indices" if "vertex_indices" in face else "vertex_index"
    if f"{key} lengths" not in face or "z" not in vertex:
        raise ValueError("A mesh needs x, y, z and a list named vertex_indices. Export it again.")
    return mesh_from_polygons(
        np.stack([vertex[axis] for axis in "xyz"], axis=1).astype(np.float64),
        face[key].astype(np.int64),
        face[f"{key} lengths"].astype(np.int64),
        face["label"].astype(np.int64) if "label" in face else None,
    )


def _header(text: str) -> tuple[str, list[tuple[str, int, list[Property]]]]:
    """The byte order ("" for text), and each element's name, number of rows and properties."""
    order = ""
    elements: list[tuple[str, int, list[Property]]] = []
    for number, line in enumerate(text.lower().splitlines(), 1):
        try:
            match line.split():
                case ["format", name, *_]:
                    order = BYTE_ORDERS[name]
                case ["element", name, count]:
                    elements.append((name, int(count), []))
                case ["property", "list", length_type, item_type, name]:
                    elements[-1][2].append(Property(name, TYPES[item_type], TYPES[length_type]))
                case ["property", item_type, *name_words]:
                    elements[-1][2].append(Property(" ".join(name_words), TYPES[item_type], None))
        except (LookupError, ValueError):
            raise ValueError(f"Line {number} of the header is not PLY: {line!r}. Export it again.") from None
    return order, elements


def _binary_rows(
    data: bytes, start: int, count: int, properties: list[Property], order: str
) -> tuple[Columns, int]:
    """One element's columns, and the position after it."""
    # Nearly always every row is as long as the first, and numpy can read them all at once.
    first, stop = _walk_rows(data, start, 1, properties, order)
    if count * (stop - start) <= len(data) - start:
        fields: list[tuple[str, str, tuple[int]]] = []
        for name, item_type, length_type in properties:
            if length_type:
                fields.append((f"{name} lengths", order + length_type, (1,)))
            fields.append((name, order + item_type, (len(first[name]),)))
        rows = np.frombuffer(data, np.dtype(fields), count, start)
        if all((rows[name] == first[name]).all() for name in first if name.endswith(" lengths")):
            return {name: rows[name].reshape(-1) for name in first}, start + rows.nbytes
    return _walk_rows(data, start, count, properties, order)


def _walk_rows(
    data: bytes, position: int, count: int, properties: list[Property], order: str
) -> tuple[Columns, int]:
    """The same, row by row."""
    columns: dict[str, list[float]] = {}
    try:
        for _ in range(count):
            for name, item_type, length_type in properties:
                length = 1
                if length_type:
                    length = int(struct.unpack_from(order + length_type, data, position)[0])
                    position += struct.calcsize(order + length_type)
                    columns.setdefault(f"{name} lengths", []).append(length)
                layout = f"{order}{length}{item_type}"
                columns.setdefault(name, []).extend(struct.unpack_from(layout, data, position))
                position += struct.calcsize(layout)
    except (struct.error, OverflowError) as error:
        raise ValueError(DAMAGED) from error
    return {name: np.array(values) for name, values in columns.items()}, position
