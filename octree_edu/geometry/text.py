"""Lines of numbers, as mesh formats write them. numpy reads them; Python only looks for a faulty line."""

from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import numpy as np


def read_text(path: Path) -> str:
    """The file's text. Only titles and comments can hold letters that are not ASCII, so none is missed."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def leading_numbers(lines: list[str], count: int, what: str) -> np.ndarray:
    """The first ``count`` numbers of each line, (lines, count). ``what`` names a line in an error."""
    try:
        table = np.loadtxt(lines, usecols=range(count), ndmin=2, comments=None)
        return table.reshape(len(lines), count)  # fails if numpy passed over a line without numbers
    except ValueError:
        _blame(lines, count, what)


def ragged_numbers(lines: list[str], what: str) -> tuple[np.ndarray, np.ndarray]:
    """All numbers in one flat array, and how many (lines,) each line holds."""
    with suppress(ValueError):  # nearly always, all lines are equally long
        table = np.loadtxt(lines, ndmin=2, comments=None)
        if len(table) == len(lines):
            return table.reshape(-1), np.full(len(table), table.shape[1])
    try:
        lengths = np.array([len(line.split()) for line in lines])
        return np.loadtxt([" ".join(lines)], ndmin=1, comments=None), lengths
    except ValueError:
        _blame(lines, None, what)


def _blame(lines: list[str], count: int | None, what: str) -> NoReturn:
    """Name the first line that does not start with ``count`` numbers, or, for None, holds anything else."""
    for row, line in enumerate(lines, 1):
        try:
            if len([float(word) for word in line.split()[:count]]) >= (count or 0):
                continue
        except ValueError:
            pass
        raise ValueError(
            f"{what} {row} reads {line.strip()[:80]!r}, where {count or 'only'} numbers belong. "
            "Export the file again, with decimal points."
        )
    raise ValueError("Some numbers are not written in plain digits. Export the file again.")
