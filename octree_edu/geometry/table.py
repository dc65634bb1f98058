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
# A spreadsheet's #DIV/0!, #N/A or ##### is a damaged value: taken for a comment, it would lose a point.
DAMAGED = r"[A-Z/0]+[!?]|N/A|(NV|#+)[,;\t]"
COMMENT = re.compile(rf"^\s*(//|%|#(?!{DAMAGED}))|(?<=\d)\s+#(?!\d|{DAMAGED})")  # a line, or its end
SUMMARY = re.compile(r"\W*(grand |sub)?(totals?|sum|mean|average|median|min|max)\W", re.IGNORECASE)


class Table:
    """titles: the lines above the numbers. width: the number of columns. numeric: those that hold numbers.

    sample: the first rows, as (line number, cells). announced: the number of rows, if the file states it.
    """

    def __init__(self, text: str) -> None:
        self.lines = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").split("\n")
        head = list(islice(self._content(0), SAMPLE_ROWS))
        self.separator = _choose_separator([line for _, line in head])
        every = [(number, self.split(line)) for number, line in head]
        rows = [(number, cells) for number, cells in every if len(_numeric(cells)) >= 2]
        if not rows:
            example = (
                f"Line {head[0][0]} reads {head[0][1][:80]!r}." if head else "It is empty, or all comments."
            )
            raise ValueError(
                f"No points were found. {example} Save it as UTF-8 text, with x y z on each line."
            )

        # Later rows win a tie, since titles come first.
        self.numeric = Counter(_numeric(cells) for _, cells in rows[::-1]).most_common(1)[0][0]
        self.width = max(len(cells) for _, cells in rows if _numeric(cells) == self.numeric)
        self.start = next(number for number, cells in every if self._starts_data(cells)) - 1
        self.sample = [(number, cells) for number, cells in rows if number > self.start]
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
        # numpy reads a clean file as it is, and most others once the lines without a point are gone.
        values = self._read_at_once(self.lines[self.start :], columns, mark)
        counts: list[int] = []
        if values is None:
            values = self._read_at_once([line for _, line in self._rows(counts)], columns, mark)
        if values is None:
            values = np.array(list(self._read_by_row(columns, mark, grouped=decimal is not None)))
        self._refuse_summary()
        announced = None if self.announced is None else self.announced + sum(counts)
        if announced not in (None, len(values)):
            raise ValueError(
                f"The file announces {announced} points and holds {len(values)}. If it is not cut short, "
                "correct or delete the line with the count."
            )
        return values

    def _content(self, start: int) -> Iterator[tuple[int, str]]:
        """(line number, line) from a row on, without comments and empty rows."""
        for number, line in enumerate(islice(self.lines, start, None), start + 1):
            if ("#" in line or "/" in line or "%" in line) and (comment := COMMENT.search(line)):
                line = line[: comment.start()]
            if line.strip(FILLER):
                yield number, line

    def _rows(self, counts: list[int]) -> Iterator[tuple[int, str]]:
        """The lines with points. Joined files repeat their titles, and counts, which go into ``counts``."""
        headings = {title for title in self.titles if len(_numeric(self.split(title))) < 2}
        for number, line in self._content(self.start):
            if self.announced is not None and line.strip(FILLER).isdecimal():
                counts.append(int(line.strip(FILLER)))
            elif line not in headings:
                yield number, line

    def _starts_data(self, cells: list[str]) -> bool:
        """A damaged first row must be reported, not skipped as a title like "Scan 3 of 12" or a count."""
        fitting = set(_numeric(cells)) & set(self.numeric)
        if len(fitting) >= 2:
            return bool(NUMBER.fullmatch(cells[0])) or len(fitting) >= len(self.numeric) - 1
        return len(cells) == self.width and self.numeric[0] in fitting and not "".join(cells).isdecimal()

    def _refuse_summary(self) -> None:
        """Where the first column holds names, a row of totals at the end reads just like a point."""
        for number, line in self._content(max(self.start, len(self.lines) - 20)):
            if SUMMARY.match(line):
                raise ValueError(f"Line {number}, {line[:80]!r}, looks like a summary. Delete or rename it.")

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
        if any(line.count('"') % 2 for line in body if '"' in line):
            return None  # numpy would read on, through the rows below, to the next quote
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
        return values if np.isfinite(values).all() and not commented else None

    def _read_by_row(self, columns: list[int], mark: str, grouped: bool) -> Iterator[list[float]]:
        for number, line in self._rows([]):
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
