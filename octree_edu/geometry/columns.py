"""Which columns of a table are coordinates, which are normals, and which are neither.

Where a table has two readings, the error says so: a wrong guess would give a wrong shape without a word.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .cloud import Cloud
from .table import NUMBER, Table

USED = ("x", "y", "z", "nx", "ny", "nz", "label")
ALIASES = {"easting": "x", "east": "x", "northing": "y", "north": "y", "labels": "label"}
ALIASES |= {"rechtswert": "x", "ostwert": "x", "hochwert": "y", "nordwert": "y"}
ALIASES |= dict.fromkeys(["elevation", "elev", "height", "altitude", "höhe", "hoehe"], "z")
ALIASES |= {spelling.format(a): f"n{a}" for a in "xyz" for spelling in ("normal{}", "{}normal", "norm{}")}
ALIASES |= {f"points{i}": a for i, a in enumerate("xyz")}  # ParaView's names
ALIASES |= {f"normals{i}": f"n{a}" for i, a in enumerate("xyz")}
MOST_COLUMNS = 32  # normals are looked for among these
NOISE = {"m", "mm", "cm", "um", "ft", "in", "pos", "position", "coord", "coordinate", "point", "scalar"}
NEVER_Z = {"", "_", "id", "index", "unnamed", "r", "g", "b", "red", "green", "blue", "intensity", *USED}
SENTENCE = re.compile(
    r"\b(of|the|by|from|with|for|and|my|using|cloud|data|saved|[a-z]{4,}ed)\b|:\s|[.:!]$", re.IGNORECASE
)
# Meant as a number, though it is none: 1.5 mm, or an accountant's (1.5) and 1.5-.
QUANTITY = re.compile(r"[(+-]?\d[\d '’]*([.,]\d+)?\s*([mck]?m|ft|in|[°)-])?")
NAME_THEM = 'Name every column, in a header line or as in load(path, columns="id x y z").'


def cloud_from_columns(columns: Mapping[str, np.ndarray]) -> Cloud:
    """A Cloud from named columns (P,): x, y, and whichever of z, nx, ny, nz and label are there."""
    columns = dict(zip(plain_names(columns), columns.values(), strict=True))
    if not {"x", "y"} <= columns.keys():
        raise ValueError(f"No columns are named x and y, only {list(columns)}. Rename the coordinates.")
    axes = "xyz" if "z" in columns else "xy"
    points, normals = np.stack([columns[axis] for axis in axes], axis=1, dtype=np.float64), None
    if all(f"n{axis}" in columns for axis in axes):
        normals = np.stack([columns[f"n{axis}"] for axis in axes], axis=1, dtype=np.float32)
        normals = normals if normals.any() else None  # exporters write zeros where they have none
    return Cloud(points, normals, columns["label"].astype(np.float64) if "label" in columns else None)


def plain_names(names: Iterable[str]) -> list[str]:
    """Each column's usual name. Beside a column "z", a "Height" or a "Coord. Z" is something else."""
    lowered = [name.strip().lower() for name in names]
    plain = map(_plain_name, lowered)
    return [
        "" if p != name and p in USED and p in lowered else p for p, name in zip(plain, lowered, strict=True)
    ]


def _plain_name(name: str) -> str:
    """ "X (mm)" and "pos_x" become "x"; "Normal X" becomes "nx"."""
    words = re.findall(r"[^\W_]+", re.sub(r"\(.*?\)|\[.*?\]", "", name.lower()))
    plain = "".join(word for word in words if word not in NOISE)
    return plain if plain in USED else ALIASES.get(plain, plain)


def given_names(columns: str | Sequence[str], least: int, most: int) -> list[str]:
    given = re.findall(r"[^\s,;]+", columns) if isinstance(columns, str) else columns
    names = plain_names(given)
    if not least <= len(names) <= most:
        raise ValueError(f"columns names {len(names)} columns, but the file has {least}. Name every one.")
    if not {"x", "y"} <= set(names) or any(names.count(name) > 1 for name in USED):
        raise ValueError(f"columns must name x and y, and each coordinate once, not {columns!r}.")
    return names


def header_names(table: Table) -> list[str]:
    """The name of each column, from the last title line that names x and y; empty if there is none."""
    for title in reversed(table.titles):
        line = _bare(title)
        for cells in (table.split(line), re.findall(r"[^\s,;|]+", line)):
            names = plain_names(cells)
            if {"x", "y"} <= set(names):
                break
        else:
            continue
        used = [column for column, name in enumerate(names) if name in USED]
        # Split at spaces, "Point ID" is two names, and moves every later one.
        moved = table.separator is None and len(names) > table.width and used[-1] >= len(used)
        if len(names) <= table.numeric[-1] or used[-1] >= table.width or moved:
            if not set(names) <= NEVER_Z and (len(table.numeric) <= 3 or names[:3] == ["x", "y", "z"]):
                continue  # a sentence that mentions x and y, or a header that agrees with the usual order
            problem = f"names {len(names)} columns, but line {table.start + 1} has {table.width}"
        elif any(names.count(name) > 1 for name in USED):
            problem = "names a coordinate twice"
        elif "z" not in names and any(names[column] not in NEVER_Z for column in table.numeric):
            problem = "has no z, and a column that may be z"
        else:
            return names
        raise ValueError(f"The header {title.strip()[:80]!r} {problem}. {NAME_THEM}")
    return []


def _bare(title: str) -> str:
    """Without a comment's mark, and without units in brackets."""
    return re.sub(r"\(.*?\)|\[.*?\]", "", re.sub(r"^\s*(#|//|%)+", "", title)).strip(" ")


def refuse_unknown_header(table: Table) -> None:
    """With more than three columns of numbers, names that we do not know may say that x is not the first."""
    for title in table.titles:
        if re.match(r"\s*ncols\s+\d", title, re.IGNORECASE):
            raise ValueError("This is a grid of heights, not a list of points. Export it as XYZ.")
        cells = table.split(_bare(title))
        names = [cell for cell in cells if cell]
        if table.separator is None:
            is_header = len(names) == table.width and not SENTENCE.search(title.strip())
            is_header &= not any(map(NUMBER.fullmatch, names))
        else:
            is_header = len(names) >= len(table.numeric) - 1 and len(cells) == table.width
        if is_header and len(table.numeric) > 3:
            raise ValueError(f"The header {title.strip()[:80]!r} does not name x and y. {NAME_THEM}")


def refuse_numbered_columns(table: Table) -> None:
    """pandas writes 0,1,2 above columns without names, which reads just like a point."""
    number, cells = table.sample[0]
    first = [cell for cell in cells if cell]
    named = any({"x", "y"} <= set(plain_names(table.split(_bare(title)))) for title in table.titles)
    if first == [str(i) for i in range(len(first))] and _all_have_fractions(table) and not named:
        raise ValueError(
            f"Line {number}, {' '.join(first)!r}, may number the columns. If so, replace it with their "
            "names; if it is a point, put the names above it."
        )


def _all_have_fractions(table: Table) -> bool:
    """Whether every row but the first has one."""
    return len(table.sample) > 1 and all(re.search("[.,]", "".join(row)) for _, row in table.sample[1:])


def refuse_doubtful_rows(table: Table) -> None:
    """Without a header, these would be read as something that they may not be."""
    rows = [cells for _, cells in table.sample]
    refuse_transposed(len(rows), len(table.numeric))
    ids = [row[table.numeric[0]] for row in rows if len(row) > table.numeric[0]]
    counting = (
        len(ids) > 3 and ids[0] in ("0", "1") and ids == [str(int(ids[0]) + i) for i in range(len(ids))]
    )
    if counting and len(table.numeric) == 3 and _all_have_fractions(table):  # for more, see cloud_by_position
        raise ValueError(f"The first column may be x or may number the points of a 2D cloud. {NAME_THEM}")
    if table.separator == "," and len(table.numeric) > 3 and not any("." in "".join(row) for row in rows):
        for number, cells in table.sample:
            if any(re.fullmatch(r"-0|0\d+", cell) for cell in cells):
                raise ValueError(
                    f"Line {number}, {','.join(cells)[:80]!r}, seems to use commas both between values "
                    "and as decimal marks. Save the file with semicolons or with decimal points."
                )

    # A coordinate that is missing from most rows would let the next column, or none, take its place.
    x, y, z = (*table.numeric, table.width)[:3]
    number, cells = next(row for row in table.sample if len(row[1]) == table.width)
    for column, cell in enumerate(cells[:z]):
        among = column > x and (z == table.width or z - y != y - x)
        if column not in table.numeric and (among or QUANTITY.fullmatch(cell)):
            raise ValueError(
                f"Column {column + 1} may be a coordinate, but most rows have no number there (line {number} "
                f"has {cell[:80]!r}). Correct it. Or: {NAME_THEM}"
            )


def refuse_transposed(rows: int, columns: int) -> None:
    if rows in (1, 2, 3, 4, 6) and columns > 12:
        raise ValueError(
            f"It has {rows} rows of {columns} numbers. Save it transposed, with one row for each point."
        )


def cloud_by_position(values: np.ndarray, suffix: str = "") -> Cloud:
    """Columns (P, width) without names: coordinates come first, and normals are known by their length.

    The suffixes .xyzn and .xyzrgb say what the next three columns are.
    """
    if suffix == ".xyzn" and values.shape[1] == 6:
        return cloud_from_columns(dict(zip(USED, np.nan_to_num(values).T, strict=False)))
    normals = []
    for start in range(6 if suffix == ".xyzrgb" else 3, min(values.shape[1], MOST_COLUMNS) - 2):
        triple = np.nan_to_num(values[:, start : start + 3].astype(np.float32), copy=False)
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
