"""Files of points: which columns are coordinates, which are normals, and which are neither."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .cloud import Cloud
from .table import NUMBER, Table
from .text import leading_numbers, read_text

USED = ("x", "y", "z", "nx", "ny", "nz", "label")
ALIASES = {"easting": "x", "east": "x", "northing": "y", "north": "y", "labels": "label"}
ALIASES |= dict.fromkeys(["elevation", "elev", "height", "altitude"], "z")
ALIASES |= {spelling.format(a): f"n{a}" for a in "xyz" for spelling in ("normal{}", "{}normal", "norm{}")}
ALIASES |= {f"points{i}": a for i, a in enumerate("xyz")}  # ParaView's names
ALIASES |= {f"normals{i}": f"n{a}" for i, a in enumerate("xyz")}
NOISE = {"m", "mm", "cm", "um", "ft", "in", "pos", "position", "coord", "coordinate", "point", "scalar"}
NEVER_Z = {"", "_", "id", "index", "unnamed", "r", "g", "b", "red", "green", "blue", "intensity", *USED}
NAME_THEM = 'Name every column, in a header line or as in load(path, columns="id x y z").'


def read_text_points(path: Path, columns: str | Sequence[str] | None, decimal: str | None) -> Cloud:
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
    table = Table(read_text(path))
    if columns is not None:
        names = _given_names(columns, table.numeric[-1] + 1, table.width)
    elif not (names := _header_names(table)):
        _refuse_doubtful_rows(table)
        return _cloud_by_position(table.read(list(table.numeric), decimal))

    # A column of text that happens to be called "label" holds no part numbers.
    names = ["" if name == "label" and i not in table.numeric else name for i, name in enumerate(names)]
    used = [column for column, name in enumerate(names) if name in USED]
    values = table.read(used, decimal)
    return cloud_from_columns({names[column]: part for column, part in zip(used, values.T, strict=True)})


def read_npy(path: Path, columns: str | Sequence[str] | None) -> Cloud:
    try:
        with path.open("rb") as file:
            values = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"This is no plain array ({error}). Write it with numpy.save.") from error
    if values.dtype.names and values.ndim == 1:
        return cloud_from_columns({name: values[name] for name in values.dtype.names})
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "iuf":
        raise ValueError(f"It holds {values.dtype} of shape {values.shape}. Save numbers of shape (P, 3).")
    if columns is not None:
        names = _given_names(columns, values.shape[1], values.shape[1])
        return cloud_from_columns(dict(zip(names, values.T, strict=True)))
    if len(values) in (2, 3, 6) and values.shape[1] > 12:
        raise ValueError(f"Its shape is {values.shape}. Save it transposed, with one row for each point.")
    return _cloud_by_position(values.astype(values.dtype.newbyteorder("=")))


def read_pcd(path: Path) -> Cloud:
    """The Point Cloud Library's format. It marks pixels without a return as NaN: those are not points."""
    data = path.read_bytes()
    end = re.search(rb"^DATA[ \t]+(\w+)[ \t]*\r?\n", data, re.MULTILINE)
    if not end or end[1] not in (b"ascii", b"binary"):
        raise ValueError("Only PCD files with DATA ascii or DATA binary are read. Save it uncompressed.")
    lines = map(str.split, data[: end.start()].decode("utf-8-sig", errors="replace").splitlines())
    header = {words[0]: words[1:] for words in lines if words}
    try:
        names, count = header["FIELDS"], int(header["POINTS"][0])
        widths = [int(width) for width in header.get("COUNT", ["1"] * len(names))]
        layout = zip(header["TYPE"], header["SIZE"], widths, strict=True)
        dtype = np.dtype([("", f"<{kind.lower()}{size}", (width,)) for kind, size, width in layout])
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"The PCD header is incomplete or damaged ({error}). Save it again.") from error

    body = data[end.end() :]
    rows = list(filter(str.strip, body.decode("latin-1").splitlines())) if end[1] == b"ascii" else None
    if count < 1 or (len(body) < count * dtype.itemsize if rows is None else len(rows) != count):
        raise ValueError(
            f"The header announces {count} points. The file is empty or cut short: save it again."
        )
    if rows is None:
        records = np.frombuffer(body, dtype, count)
        parts = [records[field][:, 0] for field in dtype.names or ()]
    else:
        parts = list(leading_numbers(rows, sum(widths), "Point").T[np.cumsum(widths) - widths])
    found = {_plain_name(name): part for name, part in zip(names, parts, strict=True)}
    returned = ~np.isnan(found.get("x", parts[0]))
    found |= {name: np.nan_to_num(found[name]) for name in ("nx", "ny", "nz") if name in found}
    return cloud_from_columns({name: part[returned] for name, part in found.items()})


def cloud_from_columns(columns: Mapping[str, np.ndarray]) -> Cloud:
    """A Cloud from named columns (P,): x, y, and whichever of z, nx, ny, nz and label are there."""
    columns = {_plain_name(name): values for name, values in columns.items()}
    if not {"x", "y"} <= columns.keys():
        raise ValueError(f"No columns are named x and y, only {list(columns)}. Rename the coordinates.")
    axes = "xyz" if "z" in columns else "xy"
    points, normals = np.stack([columns[axis] for axis in axes], axis=1, dtype=np.float64), None
    if all(f"n{axis}" in columns for axis in axes):
        normals = np.stack([columns[f"n{axis}"] for axis in axes], axis=1, dtype=np.float32)
        normals = normals if normals.any() else None  # exporters write zeros where they have none
    return Cloud(points, normals, columns["label"].astype(np.float64) if "label" in columns else None)


def _plain_name(name: str) -> str:
    """ "X (mm)" and "pos_x" become "x"; "Normal X" becomes "nx"."""
    words = re.findall(r"[^\W_]+", re.sub(r"\(.*?\)|\[.*?\]", "", name.lower()))
    plain = "".join(word for word in words if word not in NOISE)
    return plain if plain in USED else ALIASES.get(plain, plain)


def _given_names(columns: str | Sequence[str], least: int, most: int) -> list[str]:
    given = re.findall(r"[^\s,;]+", columns) if isinstance(columns, str) else columns
    names = [_plain_name(name) for name in given]
    if not least <= len(names) <= most:
        raise ValueError(f"columns names {len(names)} columns, but the file has {least}. Name every one.")
    if not {"x", "y"} <= set(names) or any(names.count(name) > 1 for name in USED):
        raise ValueError(f"columns must name x and y, and each coordinate once, not {columns!r}.")
    return names


def _header_names(table: Table) -> list[str]:
    """The name of each column, from the last title line that names x and y; empty if there is none."""
    for title in reversed(table.titles):
        line = re.sub(r"\(.*?\)|\[.*?\]", "", re.sub(r"^\s*(#|//|%)+", "", title))
        for cells in (table.split(line), re.findall(r"[^\s,;|]+", line)):
            names = [_plain_name(cell) for cell in cells]
            if {"x", "y"} <= set(names):
                break
        else:
            continue
        if "z" in (cell.strip().lower() for cell in cells):  # then "height" is something else
            names = [
                n if n != "z" or c.strip().lower() == n else "" for n, c in zip(names, cells, strict=True)
            ]
        if len(names) <= table.numeric[-1] or any(name in USED for name in names[table.width :]):
            if not set(names) <= NEVER_Z:
                continue  # a sentence that mentions x and y
            problem = f"names {len(names)} columns, but line {table.start + 1} has {table.width}"
        elif any(names.count(name) > 1 for name in USED):
            problem = "names a coordinate twice"
        elif "z" not in names and any(names[column] not in NEVER_Z for column in table.numeric):
            problem = "has no z, and a column that may be z"
        else:
            return names
        raise ValueError(f"The header {title.strip()[:80]!r} {problem}. {NAME_THEM}")
    return []


def _refuse_doubtful_rows(table: Table) -> None:
    """Without a header, these would be read as something that they may not be."""
    rows = [cells for _, cells in table.sample]
    heading = table.split(table.titles[-1]) if table.titles else []
    if len(table.numeric) > 3 and len(list(filter(None, heading))) == table.width and table.separator:
        raise ValueError(f"The header {table.titles[-1][:80]!r} does not name x and y. {NAME_THEM}")
    first, where = [cell for cell in rows[0] if cell], f"Line {table.sample[0][0]}"
    if first == [str(i) for i in range(len(first))] and len(rows) > 1 and all("." in r[-1] for r in rows[1:]):
        raise ValueError(
            f"{where}, {' '.join(first)!r}, may number the columns. Replace it with their names."
        )
    if table.separator == "," and len(table.numeric) > 3 and not any("." in "".join(row) for row in rows):
        for number, cells in table.sample:
            if any(re.fullmatch(r"-0|0\d+", cell) for cell in cells):
                raise ValueError(
                    f"Line {number}, {','.join(cells)[:80]!r}, seems to use commas both between values "
                    "and as decimal marks. Save the file with semicolons or with decimal points."
                )
    if len(table.numeric) == 2:
        for cell in rows[0]:
            if not NUMBER.fullmatch(cell) and re.match(r"[+-]?\d|$", cell) and any(rows[0][2:]):
                raise ValueError(f"{where}: {cell!r} is not a number. Correct it. Or: {NAME_THEM}")


def _cloud_by_position(values: np.ndarray) -> Cloud:
    """Columns (P, width) without names: coordinates come first, and normals are known by their length."""
    normals = []
    for start in range(3, values.shape[1] - 2):
        triple = values[:, start : start + 3].astype(np.float32)
        length = np.sqrt(np.einsum("ij,ij->i", triple, triple))
        unit = np.abs(length - 1) < 0.02
        if unit.mean() > 0.5 and (unit | (length == 0)).mean() >= 0.99:
            normals.append((start, triple))

    if values.shape[1] > 3 and not (normals and normals[0][0] == 3) and _may_number_points(values):
        first = values[:, 0]
        raise ValueError(
            f"The first column ({first[0]:g}, {first[1]:g}, {first[2]:g}, ...) may be x or may number the "
            f"points. {NAME_THEM}"
        )
    # Pure red has unit length too, but no colour is negative.
    normals.sort(key=lambda found: not (found[1] < 0).any())
    return Cloud(values[:, :3], normals[0][1] if normals else None)


def _may_number_points(values: np.ndarray) -> bool:
    """Whether the first column holds whole numbers that count up, or that all differ beside fractions."""
    first = values[:, 0]
    if len(first) < 3 or (first != first.round()).any():
        return False
    fractions = (values[:, 1:4] % 1 != 0).any(0).all()
    return bool((first[1:] > first[:-1]).all() or (fractions and len(np.unique(first)) == len(first)))
