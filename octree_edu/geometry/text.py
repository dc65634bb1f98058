"""Lines of numbers, as mesh formats write them. numpy reads them; Python looks only at irregular files."""

from pathlib import Path

import numpy as np


def read_text(path: Path) -> str:
    """The file's text. Only titles and comments can hold letters that are not ASCII, so none is missed."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text[:1000]:
        raise ValueError("The file is binary or UTF-16, not plain text. Save it as UTF-8 text.")
    return text


def leading_numbers(lines: list[str], count: int, what: str) -> np.ndarray:
    """The first ``count`` numbers of each line, (lines, count). ``what`` names a line in an error."""
    try:
        table = np.loadtxt(lines, usecols=range(count), ndmin=2, comments=None)
        if len(table) == len(lines):
            return table
    except ValueError:
        pass
    return np.array([_numbers(line.split()[:count], count, what, row) for row, line in enumerate(lines)])


def ragged_numbers(lines: list[str], what: str) -> tuple[np.ndarray, np.ndarray]:
    """All numbers in one flat array, and how many (lines,) each line holds."""
    try:
        table = np.loadtxt(lines, ndmin=2, comments=None)
        if len(table) == len(lines):
            return table.reshape(-1), np.full(len(table), table.shape[1])
    except ValueError:
        pass
    rows = [_numbers(line.split(), 1, what, row) for row, line in enumerate(lines)]
    return np.array([number for row in rows for number in row]), np.array([len(row) for row in rows])


def _numbers(words: list[str], least: int, what: str, row: int) -> list[float]:
    try:
        if len(words) >= least:
            return list(map(float, words))
    except ValueError:
        pass
    raise ValueError(
        f"{what} {row + 1} reads {' '.join(words)[:80]!r}, where {least if least > 1 else 'only'} numbers "
        "belong. Export the file again, with decimal points."
    )
