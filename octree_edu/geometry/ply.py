"""PLY files, as text or binary: a header that lists elements and their properties, then each element's rows.

Read here because scanners' normals and labels, and polygons of mixed sizes, must all come through in order.
"""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .columns import cloud_from_columns
from .polygons import mesh_from_polygons
from .shape import Shape
from .sizes import HEADER_BYTES, check_counts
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
Elements = list[tuple[str, int, list[Property]]]


def read_ply(path: Path) -> Shape:
    with path.open("rb") as file:
        start = file.read(HEADER_BYTES)
        end = re.search(rb"[\r\n]\s{0,20}end_header[ \t]*(\r\n|\n|\r)", start, re.IGNORECASE)
        if not end:
            raise ValueError("This is no PLY file: it has no header that ends in end_header.")
        order, elements = _header(start[: end.start()].decode("utf-8-sig", errors="replace"))
        counts = {name: count for name, count, _ in elements}
        check_counts(counts.get("vertex", 0), counts.get("face", 0))
        elements = [(name, count, properties) for name, count, properties in elements if count and properties]
        file.seek(end.end())
        if order:
            found = _binary_elements(np.fromfile(file, np.uint8).data, elements, order)
        else:
            found = _text_elements(filter(str.strip, io.TextIOWrapper(file, "latin-1")), elements)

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


def _binary_elements(data: memoryview, elements: Elements, order: str) -> dict[str, Columns]:
    found, position = {}, 0
    for name, count, properties in elements:
        found[name], position = _binary_rows(data, position, count, properties, order)
    return found


def _text_elements(lines: Iterator[str], elements: Elements) -> dict[str, Columns]:
    found = {}
    for name, count, properties in elements:
        # As doubles, the numbers of a text file are a binary file, and lose no digits to "property float".
        numbers = ragged_numbers(islice(lines, min(count, 2**62)), name.capitalize())[0]
        doubles = [Property(p.name, "d", p.length_type and "d") for p in properties]
        found[name], used = _binary_rows(numbers.view(np.uint8).data, 0, count, doubles, "=")
        if used != numbers.nbytes:
            raise ValueError(DAMAGED)
    if re.match(r"\s*[-+.\d]", next(lines, "")):
        raise ValueError("The file has more rows than its header announces. Correct the counts there.")
    return found


def _header(text: str) -> tuple[str, Elements]:
    """The byte order ("" for text), and each element's name, number of rows and properties."""
    order = ""
    elements: Elements = []
    for number, line in enumerate(text.lower().splitlines(), 1):
        try:
            match line.split():
                case ["format", name, *_]:
                    order = BYTE_ORDERS[name]
                case ["element", name, count] if count.isdecimal():
                    elements.append((name, int(count), []))
                case ["element", *_]:
                    raise ValueError
                case ["property", "list", length_type, item_type, name]:
                    elements[-1][2].append(Property(name, TYPES[item_type], TYPES[length_type]))
                case ["property", item_type, *name_words]:
                    elements[-1][2].append(Property(" ".join(name_words), TYPES[item_type], None))
        except (LookupError, ValueError):
            raise ValueError(f"Line {number} of the header is not PLY: {line!r}. Export it again.") from None
    return order, elements


def _binary_rows(
    data: memoryview, start: int, count: int, properties: list[Property], order: str
) -> tuple[Columns, int]:
    """One element's columns, and the position after it."""
    shortest = sum(struct.calcsize(order + (p.length_type or p.type)) for p in properties)
    if count * shortest > len(data) - start:
        raise ValueError(DAMAGED)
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
    data: memoryview, position: int, count: int, properties: list[Property], order: str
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
    except (struct.error, OverflowError, ValueError) as error:
        raise ValueError(DAMAGED) from error
    return {name: np.array(values) for name, values in columns.items()}, position
