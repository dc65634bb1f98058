"""Files that hold only points: tables of text, numpy arrays and PCD."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from .cloud import Cloud
from .columns import (
    MOST_COLUMNS,
    USED,
    cloud_by_position,
    cloud_from_columns,
    given_names,
    header_names,
    plain_names,
    refuse_doubtful_rows,
    refuse_numbered_columns,
    refuse_transposed,
    refuse_unknown_header,
)
from .sizes import HEADER_BYTES, check_counts
from .table import Table, is_pandas_header
from .text import leading_numbers


def read_text_points(path: Path, columns: str | Sequence[str] | None, decimal: str | None) -> Cloud:
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
    table = Table(path)
    refuse_numbered_columns(table)
    if columns is not None:
        names = given_names(columns, table.numeric[-1] + 1, table.width)
    elif not (names := header_names(table)):
        if any(is_pandas_header(table.split(title)) for title in table.titles):
            wanted: Sequence[int] = range(1, table.width)  # all but its index
        else:
            refuse_unknown_header(table)
            refuse_doubtful_rows(table)
            wanted = table.numeric
        values = table.read(list(wanted[:MOST_COLUMNS]), decimal, needed=3)
        return cloud_by_position(values, path.suffix.lower())

    # A column of text that happens to be called "label" holds no part numbers.
    names = ["" if name == "label" and i not in table.numeric else name for i, name in enumerate(names)]
    used = [column for column, name in enumerate(names) if name in USED]
    values = table.read(used, decimal)
    return cloud_from_columns({names[column]: part for column, part in zip(used, values.T, strict=True)})


def read_npy(path: Path, columns: str | Sequence[str] | None) -> Cloud:
    try:  # mapped, so that nothing is read before its size is known, and nothing is copied twice
        values = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError, OverflowError, TokenError) as error:
        problem = f"This is no plain array, or is cut short ({error})."
        raise ValueError(f"{problem} Write it with numpy.save.") from error
    check_counts(len(values) if values.ndim else 0)
    if values.dtype.names and values.ndim == 1:
        return cloud_from_columns({name: values[name] for name in values.dtype.names})
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "iuf":
        raise ValueError(f"It holds {values.dtype} of shape {values.shape}. Save numbers of shape (P, 3).")
    if columns is not None:
        names = given_names(columns, values.shape[1], values.shape[1])
        return cloud_from_columns(dict(zip(names, values.T, strict=True)))
    refuse_transposed(*values.shape)
    return cloud_by_position(values.astype(values.dtype.newbyteorder("="), copy=False))


def read_pcd(path: Path) -> Cloud:
    """The Point Cloud Library's format. It marks pixels without a return as NaN: those are not points."""
    with path.open("rb") as file:
        start = file.read(HEADER_BYTES)
        end = re.search(rb"^DATA[ \t]+(\w+)[ \t]*\r?\n", start, re.MULTILINE)
        if not end or end[1] not in (b"ascii", b"binary"):
            raise ValueError("Only PCD files with DATA ascii or DATA binary are read. Save it uncompressed.")
        names, count, dtype = _pcd_header(start[: end.start()].decode("utf-8-sig", errors="replace"))
        check_counts(count)
        file.seek(end.end())
        if end[1] == b"binary":
            held = (path.stat().st_size - end.end()) // dtype.itemsize
            records = np.fromfile(file, dtype, min(max(count, 0), held))
            parts = [records[field][:, 0] for field in dtype.names or ()]
        else:
            widths = [dtype[index].shape[0] for index in range(len(names))]
            rows = filter(str.strip, io.TextIOWrapper(file, "latin-1"))
            parts = list(leading_numbers(rows, sum(widths), "Point").T[np.cumsum(widths) - widths])
    if count < 1 or len(parts[0]) != count:
        raise ValueError(
            f"The header announces {count} points. The file is empty or cut short: save it again."
        )

    found = dict(zip(plain_names(names), parts, strict=True))
    returned = ~np.isnan(found.get("x", parts[0]))
    found |= {name: np.nan_to_num(found[name]) for name in ("nx", "ny", "nz") if name in found}
    return cloud_from_columns({name: part[returned] for name, part in found.items()})


def _pcd_header(text: str) -> tuple[list[str], int, np.dtype]:
    """The fields' names, the number of points, and one point's layout."""
    header = {words[0]: words[1:] for words in map(str.split, text.splitlines()) if words}
    try:
        names = header["FIELDS"]
        widths = [int(width) for width in header.get("COUNT", ["1"] * len(names))]
        if not 1 <= min(widths) <= sum(widths) <= 100_000:
            raise ValueError(f"COUNT is {widths}")
        layout = zip(names, header["TYPE"], header["SIZE"], widths, strict=True)
        dtype = np.dtype([("", f"<{kind.lower()}{size}", (width,)) for _, kind, size, width in layout])
        return names, int(header["POINTS"][0]), dtype
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"The PCD header is incomplete or damaged ({error}). Save it again.") from error
