"""A table of numbers in a text file, as scanners, scripts and spreadsheets save it.

The first rows settle the layout: separator, width, decimal mark, and where titles end. Every later row must
fit it, or the error names the line.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from math import isfinite

import numpy as np

SAMPLE_ROWS = 200
NUMBER = re.compile(r"[+-]?((\d+([.,]\d+)*\.?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is either about one or about a thousand
FILLER = ' \t;,|"\x1a'  # a row of nothing else is empty
COMMENT = ("#", "//", "%")


class Table:
    """titles: the lines above the numbers. width: the number of columns. numeric: those that hold numbers.

    sample: the first rows, as (line number, cells). announced: the number of rows, if the file states it.
    """

    def __init__(self, text: str) -> None:
        self.lines = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").split("\n")
        head = list(islice(self._content(0), SAMPLE_ROWS))
        self.separator = _choose_separator([line for _, line in head])
        rows = [(number, self.split(line)) for number, line in head]
        rows = [(number, cells) for number, cells in rows if len(_numeric(cells)) >= 2]
        if not rows:
            example = f"Line {head[-1][0]} reads {head[-1][1][:80]!r}." if head else "The file is empty."
            raise ValueError(f"No points were found. {example} Write one point on each line, as x y z.")

        # Later rows win a tie, since titles come first.
        self.numeric = Counter(_numeric(cells) for _, cells in rows[::-1]).most_common(1)[0][0]
        self.width = max(len(cells) for _, cells in rows if _numeric(cells) == self.numeric)
        self.sample = rows[next(i for i, (_, cells) in enumerate(rows) if self._starts_data(cells)) :]
        self.start = self.sample[0][0] - 1
        self.titles = [line for line in self.lines[: self.start] if line.strip(FILLER)]
        counts = [line.strip(FILLER) for line in self.titles[-1:] if line.strip(FILLER).isdecimal()]
        self.announced = int(counts[0]) if counts else None

    def split(self, line: str) -> list[str]:
        if self.separator is None:
            return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
        return _split(line, self.separator)

    def read(self, columns: list[int], decimal: str | None = None) -> np.ndarray:
        """The finite numbers (rows, len(columns)) in these columns."""
        mark = decimal or self._decimal_mark(columns)
        body = [line for line in self.lines[self.start :] if line.strip(FILLER)]
        announced = self.announced
        if announced is not None and announced < len(body):  # several scans, each after its own count
            announced += sum(int(line) for line in body if line.strip().isdecimal())
            body = [line for line in body if not line.strip().isdecimal()]
        values = self._read_at_once(body, columns, mark)
        if values is None:
            values = np.array(list(self._read_by_row(columns, mark, grouped=decimal is not None)))
        if announced not in (None, len(values)):
            raise ValueError(
                f"The file announces {announced} points and holds {len(values)}. If it is not cut short, "
                "correct or delete the line with the count."
            )
        return values

    def _content(self, start: int) -> Iterator[tuple[int, str]]:
        """(line number, line) from a row on, without comments and empty rows."""
        for number, line in enumerate(islice(self.lines, start, None), start + 1):
            if line.strip(FILLER) and not line.lstrip().startswith(COMMENT):
                yield number, line.partition(" #")[0]

    def _starts_data(self, cells: list[str]) -> bool:
        """A damaged first row must be reported, not skipped as a title like "Scan 3 of 12"."""
        return bool(NUMBER.fullmatch(cells[0])) or len(set(_numeric(cells)) & set(self.numeric)) >= max(
            2, len(self.numeric) - 1
        )

    def _decimal_mark(self, columns: list[int]) -> str:
        cells = [(number, row[c]) for number, row in self.sample for c in columns if c < len(row)]
        if self.separator != "," and not any("." in cell or "," in cell for _, cell in cells):
            later = ((n, self.split(line)) for n, line in self._content(self.start) if "," in line)
            cells = [(n, row[c]) for n, row in islice(later, SAMPLE_ROWS) for c in columns if c < len(row)]
        marked = [(n, cell) for n, cell in cells if NUMBER.fullmatch(cell) and ("," in cell or "." in cell)]
        for _, cell in marked:
            if not THOUSANDS.fullmatch(cell) and 1 in (cell.count(","), cell.count(".")):
                return "," if cell.rfind(",") > cell.rfind(".") else "."
        for number, cell in marked:
            if "," in cell:
                raise ValueError(
                    f"Line {number}: the comma in {cell!r} may be a decimal mark or separate thousands. "
                    'Load the file with decimal="," for the first or decimal="." for the second.'
                )
        return "."

    def _read_at_once(self, body: list[str], columns: list[int], mark: str) -> np.ndarray | None:
        """numpy's reader, or None if any row is irregular."""
        if mark == ",":
            if self.separator == ",":
                return None
            body = "\n".join(body).replace(".", "?").replace(",", ".").split("\n")
        # Unused columns are read as one letter, so that numpy still checks every row's width.
        kinds = [(str(column), "f8" if column in columns else "U1") for column in range(self.width)]
        try:
            rows = np.loadtxt(body, kinds, comments=None, delimiter=self.separator, quotechar='"', ndmin=1)
        except ValueError:
            return None
        values = np.stack([rows[str(column)] for column in columns], axis=1)
        commented = 0 not in columns and np.isin(rows["0"], ["#", "/", "%"]).any()
        return values if np.isfinite(values).all() and len(values) == len(body) and not commented else None

    def _read_by_row(self, columns: list[int], mark: str, grouped: bool) -> Iterator[list[float]]:
        headings = [title for title in self.titles if len(_numeric(self.split(title))) < 2]
        for number, line in self._content(self.start):
            if line in headings or (self.announced is not None and line.strip().isdecimal()):
                continue  # files that were joined repeat these
            cells = self.split(line)
            if len(cells) <= max(self.numeric[-1], *columns) or any(cells[self.width :]):
                raise ValueError(
                    f"Line {number} has {len(cells)} values where other rows have {self.width}: "
                    f"{line.strip()[:80]!r}. Correct or delete that row."
                )
            yield [_parse(cells[column], mark, grouped, number) for column in columns]


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    quoted = '"' in line and len(line) < csv.field_size_limit()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if quoted else None
    return [cell.strip() for cell in cells or line.split(separator)]


def _numeric(cells: list[str]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(cells) if NUMBER.fullmatch(cell))


def _choose_separator(lines: list[str]) -> str | None:
    """The one that leaves the most numbers and the fewest scraps. None stands for any white space."""

    def score(separator: str | None) -> tuple[float, int]:
        rows = [[cell.strip('"') for cell in _split(line[:2000], separator)] for line in lines]
        rows = [cells for cells in rows if len(_numeric(cells)) >= 2]
        numbers = sum(len(_numeric(cells)) for cells in rows)
        scraps = sum(len(list(filter(None, cells))) for cells in rows) - numbers
        return numbers - scraps / 100, -len({_numeric(cells) for cells in rows})

    for separator in ";|":  # these are never part of a number, as a comma can be
        if 2 * sum(separator in line for line in lines) > len(lines) and score(separator)[0] > 0:
            return separator
    return max([";", "\t", None, ","], key=score)


def _parse(cell: str, mark: str, grouped: bool, line_number: int) -> float:
    """One finite number. Thousands may be separated where the decimal mark is beyond doubt."""
    other = "." if mark == "," else ","
    plain = cell
    if other in cell and (grouped or mark in cell):
        plain = re.sub(rf"(?<=\d)[{other}](?=\d{{3}}(?!\d))", "", cell)
    try:
        if other not in plain and isfinite(value := float(plain.replace(mark, "."))):
            return value
    except ValueError:
        pass
    remedy = "Correct or delete that row"
    if other in cell:
        remedy = f"The decimal mark is {mark!r} elsewhere: use one throughout, or name it with decimal="
    raise ValueError(f"Line {line_number}: {cell[:80]!r} is not a finite number. {remedy}.")
