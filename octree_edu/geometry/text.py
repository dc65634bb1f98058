"""Lines of numbers, as mesh formats write them. Libraries read them; Python only looks for a faulty line."""

import io
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, TextIO

import numpy as np

BATCH = 50_000  # lines. As Python strings they take ten times the memory of their numbers


def open_text(path: Path) -> TextIO:
    """Only titles and comments can hold letters that are not ASCII, so none is missed."""
    return path.open(encoding="utf-8-sig", errors="replace")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def quick_numbers(text: str, first: int, separator: str | None = None) -> np.ndarray | None:
    """(rows, width) if the text is equally long rows of plain numbers, and long enough to gain from pandas.

    pandas parses four times as fast as numpy, but importing it takes as long as numpy's 300,000 lines.
    ``first`` is the number of the text's first line, and so says how large the file has proved to be.
    """
    if len(text) < 30_000 or (first < 200_000 and "pandas" not in sys.modules):
        return None
    data = text.encode()
    if data.translate(None, f"0123456789+-.eE \t\n{separator or ''}".encode()):
        return None
    import pandas

    options: dict[str, Any] = {"header": None, "dtype": np.float64, "na_filter": False, "low_memory": False}
    if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):  # these round the last digit by default
        options["float_precision"] = "round_trip"
    if separator is None:  # single spaces are the commonest, and the quickest
        line = text[:1000].partition("\n")[0]
        separator = " " if line.split(" ") == line.split() else r"\s+"
    try:
        return pandas.read_csv(io.BytesIO(data), sep=separator, **options).to_numpy()
    except ValueError:
        return None


def leading_numbers(lines: Iterable[str], count: int, what: str) -> np.ndarray:
    """The first ``count`` numbers of each line, (lines, count). ``what`` names a line in an error."""
    tables = [np.empty((0, count))]
    for first, batch in _batches(lines):
        try:
            table = _table(batch, first, range(count))[:, :count]
            tables.append(table.reshape(len(batch), count))  # fails for a line that is empty or short
        except ValueError:
            _blame(batch, first, count, what)
    return np.concatenate(tables)


def ragged_numbers(lines: Iterable[str], what: str) -> tuple[np.ndarray, np.ndarray]:
    """All numbers in one flat array, and how many (lines,) each line holds."""
    numbers, lengths = [np.empty(0)], [np.empty(0, np.int64)]
    for first, batch in _batches(lines):
        try:  # nearly always, all lines are equally long
            table = _table(batch, first)
            numbers.append(table.reshape(len(batch) * table.shape[1]))
            lengths.append(np.full(len(batch), table.shape[1]))
        except ValueError:
            words = [line.split() for line in batch]
            lengths.append(np.array(list(map(len, words))))
            try:
                numbers.append(np.loadtxt([" ".join(map(" ".join, words))], ndmin=1, comments=None))
            except ValueError:
                _blame(batch, first, None, what)
    return np.concatenate(numbers), np.concatenate(lengths)


def _table(lines: list[str], first: int, columns: range | None = None) -> np.ndarray:
    table = quick_numbers("\n".join(lines), first)
    return np.loadtxt(lines, usecols=columns, ndmin=2, comments=None) if table is None else table


def _batches(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Lists of lines, each with the number of its first."""
    rest, first = iter(lines), 1
    while batch := list(islice(rest, BATCH)):
        yield first, batch
        first += len(batch)


def _blame(lines: list[str], first: int, count: int | None, what: str) -> NoReturn:
    """Name the first line that does not start with ``count`` numbers, or, for None, holds anything else."""
    for row, line in enumerate(lines, first):
        try:
            if len([float(word) for word in line.split()[:count]]) >= (count or 0):
                continue
        except ValueError:
            pass
        raise ValueError(
            f"{what} {row} reads {line.strip()[:80]!r}, where {count or 'only'} numbers belong. "
            "If the file is not cut short, export it again, with decimal points."
        )
    raise ValueError("Some numbers are not written in plain digits. Export the file again.")
