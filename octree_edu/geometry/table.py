"""A table of numbers in a text file, as scanners, scripts and spreadsheets save it.

The first rows settle the layout: separator, width, decimal mark, and where titles end. Every later row must
fit it, or the error names the line. The file is read in blocks, so that an odd row slows only its own.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from math import isfinite, nan
from pathlib import Path

import numpy as np

from .limits import MAX_POINTS
from .sizes import check_counts, check_marks
from .text import open_text, quick_numbers

SAMPLE_ROWS = 200
BLOCK = 1 << 20  # characters; also the longest line
NUMBER = re.compile(r"[+-]?((\d+([.,]\d+)*\.?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is either about one or about a thousand
GROUPED = re.compile(r"[+-]?\d{1,3}([ '’]\d{3})+([.,]\d+)?")  # 1 234,5 in France, 1'234.5 in Switzerland
TYPESET = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
FILLER = ' \t;,|"\x1a'  # a row of nothing else is empty
# A spreadsheet's #DIV/0!, #N/A or ##### is a damaged value: taken for a comment, it would lose a point.
DAMAGED = r"[A-Z/0]+[!?]|N/A|(NV|#+)[,;\t]"
COMMENT = re.compile(rf"^\s*(//|%|#(?!{DAMAGED}))|(?<=\d)\s+#(?!\d|{DAMAGED})")  # a line, or its end
SUMMARY = re.compile(r"\W*(grand |sub)?(totals?|sum|mean|average|median|min|max)\W", re.IGNORECASE)


class Table:
    """titles: the lines above the numbers. width: the number of columns. numeric: those that hold numbers.

    sample: the first rows, as (line number, cells). announced: the number of rows, if the file states it.
    """

    def __init__(self, path: Path) -> None:
        check_marks(path, b"\n", MAX_POINTS + SAMPLE_ROWS, "lines")
        self.path, self.start = path, 0
        head = list(islice(_content(self._lines()), SAMPLE_ROWS))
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
        start = next(number for number, cells in every if self._starts_data(cells)) - 1
        self.sample = [(number, cells) for number, cells in rows if number > start]
        self.titles = [line for _, line in islice(self._lines(), start) if line.strip(FILLER)]
        self.start = start
        counts = [line.strip(FILLER) for line in self.titles[-1:] if line.strip(FILLER).isdecimal()]
        self.announced = int(counts[0]) if counts else None

    def split(self, line: str) -> list[str]:
        if self.separator is None:
            return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
        return _split(line, self.separator)

    def read(self, columns: list[int], decimal: str | None = None, needed: int | None = None) -> np.ndarray:
        """The numbers (rows, len(columns)) in these columns. After the first ``needed``, a gap is NaN."""
        needed = needed or len(columns)
        mark = decimal or self._decimal_mark(columns)
        parts, counts = [], [self.announced or 0]
        for first, text in self._blocks():
            # A clean block is read as it is, and most others once the lines without a point are gone.
            values = self._read_at_once(text, first, columns, mark, needed)
            if values is None:
                rows = list(self._rows(enumerate(text.split("\n"), first), counts))
                values = self._read_at_once("\n".join(line for _, line in rows), first, columns, mark, needed)
            if values is None:
                values = np.array(
                    [self._read_row(*row, columns, mark, needed, bool(decimal)) for row in rows]
                )
            parts.append(values)
        _refuse_summary(first, text)
        total = sum(map(len, parts))
        check_counts(total)
        if self.announced is not None and sum(counts) != total:
            raise ValueError(
                f"The file announces {sum(counts)} points and holds {total}. If it is not cut short, "
                "correct or delete the line with the count."
            )
        return np.concatenate(parts)

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Whole lines from ``start`` on, with the number of the first."""
        with open_text(self.path) as file:
            first = 1 + sum(1 for _ in islice(file, self.start))
            while text := file.read(BLOCK):
                rest = file.readline(BLOCK)
                if len(rest) == BLOCK:
                    raise ValueError(
                        f"A line is over {BLOCK:,} characters long. Save one point on each line."
                    )
                text += rest
                if not text.isascii():
                    for typeset, plain in TYPESET.items():
                        text = text.replace(typeset, plain)
                yield first, text
                first += text.count("\n")

    def _lines(self, holding: str = "") -> Iterator[tuple[int, str]]:
        """(line number, line) for the lines that hold this text."""
        for first, text in self._blocks():
            if holding in text:
                lines = enumerate(text.removesuffix("\n").split("\n"), first)
                yield from (numbered for numbered in lines if holding in numbered[1])

    def _rows(self, lines: Iterable[tuple[int, str]], counts: list[int]) -> Iterator[tuple[int, str]]:
        """The lines with points. Joined files repeat their titles, and counts, which go into ``counts``."""
        headings = {title for title in self.titles if len(_numeric(self.split(title))) < 2}
        for number, line in _content(lines):
            if self.announced is not None and line.strip(FILLER).isdecimal():
                counts.append(int(line.strip(FILLER)))
            elif line not in headings:
                yield number, line

    def _starts_data(self, cells: list[str]) -> bool:
        """A damaged first row must be reported, not skipped as a title like "Scan 3 of 12" or a count."""
        if self.numeric[0] == 0 and is_pandas_header(cells):
            return False
        fitting = set(_numeric(cells)) & set(self.numeric)
        if len(fitting) >= 2:
            return bool(NUMBER.fullmatch(cells[0])) or len(fitting) >= len(self.numeric) - 1
        return len(cells) == self.width and self.numeric[0] in fitting and not "".join(cells).isdecimal()

    def _decimal_mark(self, columns: list[int]) -> str:
        cells = [(number, row[c]) for number, row in self.sample for c in columns if c < len(row)]
        if self.separator != "," and not any("." in cell or "," in cell for _, cell in cells):
            later = ((n, self.split(line)) for n, line in _content(self._lines(holding=",")))
            cells = [(n, row[c]) for n, row in islice(later, SAMPLE_ROWS) for c in columns if c < len(row)]
        marked = [(n, cell) for n, cell in cells if NUMBER.fullmatch(cell) and ("," in cell or "." in cell)]
        for _, cell in marked:
            if not THOUSANDS.fullmatch(cell) and 1 in (cell.count(","), cell.count(".")):
                return "," if cell.rfind(",") > cell.rfind(".") else "."
        # 1.234 is about one, unless its column also has 567: then the dots may come and go with the size.
        dotted = {c for _, row in self.sample for c in columns if c < len(row) and "." in row[c]}
        bare = [row[c].lstrip("+-") for _, row in self.sample for c in dotted if c < len(row)]
        hundreds = self.separator and max((len(cell) for cell in bare if cell.isdecimal()), default=0) == 3
        for number, cell in marked:
            if "," in cell or hundreds:
                name, sign, other = ("comma", ",", ".") if "," in cell else ("point", ".", ",")
                raise ValueError(
                    f"Line {number}: the {name} in {cell!r} may be a decimal mark or separate thousands. "
                    f'Load the file with decimal="{sign}" for the first or decimal="{other}" for the second.'
                )
        return "."

    def _read_at_once(
        self, text: str, first: int, columns: list[int], mark: str, needed: int
    ) -> np.ndarray | None:
        """A library's reader, or None if any row is irregular."""
        if not text.strip():
            return np.empty((0, len(columns)))
        if mark == ",":
            if self.separator == ",":
                return None
            text = text.replace(".", "?").replace(",", ".")
        every = quick_numbers(text, first, self.separator)
        if every is not None and every.shape[1] == self.width and np.isfinite(every).all():
            return every[:, columns]
        lines = text.split("\n")
        if '"' in text and any(line.count('"') % 2 for line in lines):
            return None  # numpy would read on, through the rows below, to the next quote
        # Unused columns are read as one letter, so that numpy still checks every row's width.
        kinds = [(str(column), "f8" if column in columns else "U1") for column in range(self.width)]
        try:
            rows = np.loadtxt(lines, kinds, comments=None, delimiter=self.separator, quotechar='"', ndmin=1)
        except ValueError:
            return None
        values = np.stack([rows[str(column)] for column in columns], axis=1)
        commented = 0 not in columns and np.isin(rows["0"], ["#", "/", "%"]).any()
        return values if np.isfinite(values[:, :needed]).all() and not commented else None

    def _read_row(
        self, number: int, line: str, columns: list[int], mark: str, needed: int, grouped: bool
    ) -> list[float]:
        cells = self.split(line)
        if len(cells) <= max(self.numeric[-1], *columns) or any(cells[self.width :]):
            raise ValueError(
                f"Line {number} has {len(cells)} values where other rows have {self.width}: "
                f"{line.strip()[:80]!r}. Correct or delete that row."
            )
        return [
            nan
            if index >= needed and not re.search(r"\d", cells[c])
            else _parse(cells[c], mark, grouped, number)
            for index, c in enumerate(columns)
        ]


def is_pandas_header(cells: list[str]) -> bool:
    """Whether they are ",0,1,2": what pandas writes above its index and columns without names."""
    return len(cells) > 2 and cells == ["", *map(str, range(len(cells) - 1))]


def _content(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Numbered lines, without comments and empty rows."""
    for number, line in lines:
        if ("#" in line or "/" in line or "%" in line) and (comment := COMMENT.search(line)):
            line = line[: comment.start()]
        if line.strip(FILLER):
            yield number, line


def _refuse_summary(first: int, text: str) -> None:
    """Where the first column holds names, a row of totals in the last block reads just like a point."""
    for number, line in _content(list(enumerate(text.rstrip(FILLER + "\n").split("\n"), first))[-20:]):
        if SUMMARY.match(line):
            raise ValueError(f"Line {number}, {line[:80]!r}, looks like a summary. Delete or rename it.")


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    quoted = '"' in line and len(line) < csv.field_size_limit()
    parsed = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if quoted else None
    cells = [cell.strip() for cell in parsed or line.split(separator)]
    if separator == "," and not quoted:  # "1,5 234,5" is two numbers
        return cells
    return [re.sub("[ '’]", "", cell) if GROUPED.fullmatch(cell) else cell for cell in cells]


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
    if 2 * sum(len(_numeric(_split(line[:2000], "\t"))) >= 3 for line in lines) > len(lines) and any(
        GROUPED.fullmatch(cell) for line in lines for cell in line[:2000].split("\t")
    ):
        return "\t"  # white space would cut 1 234,5 in two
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
