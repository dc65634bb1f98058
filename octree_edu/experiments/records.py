"""Measured rows on disk. Each job has a file, named by all that it depends on, so none is ever stale."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from pandas import DataFrame

from ..geometry.storage import FORMAT_VERSION, check_format, replacing
from ..training.identity import identity
from ..training.team import is_writer
from .hardware import describe

Rows = list[dict[str, Any]]
NO_EFFECT = ("cli.py", "doctor.py", "exercises", "viz")


@cache
def _code() -> str:
    """The package's source is part of every name: who edits a layer or a loss must not get the old row."""
    package = Path(__file__).parents[1]
    files = (path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in NO_EFFECT)
    return identity([path.read_bytes() for path in sorted(files)])


def write_rows(path: Path, rows: Rows, about: str = "") -> None:
    """JSON, with each row on a line."""
    lines = ",\n".join(map(json.dumps, rows))
    head = json.dumps({"kind": "results", "version": FORMAT_VERSION, "about": about})
    with replacing(path) as scratch:
        scratch.write_text(f'{head[:-1]}, "rows": [\n{lines}\n]}}\n', encoding="utf-8")


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        kind, version = stored["kind"], stored["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged. Delete it to measure its rows again.") from error
    check_format(path, "results", kind, version)
    return stored


def _frame(rows: Rows, about: str) -> DataFrame:
    frame = DataFrame(rows)
    frame.attrs["about"] = about
    return frame


def read_rows(path: Path) -> DataFrame:
    stored = _read(path)
    return _frame(stored["rows"], stored["about"])


@dataclass(frozen=True)
class Records:
    """The folder of one table and preset; None keeps nothing. Under torchrun, rank 0 alone writes."""

    folder: Path | None

    def measured(self, name: str, key: object, job: Callable[[Path | None], Rows]) -> Rows:
        """The rows of ``job(checkpoint)``, with date and hardware; from disk if it was done before."""
        if self.folder is None:
            return self._stamped(job(None))
        path = self.folder / "rows" / f"{name}-{identity((key, _code()))[:12]}.json"
        if path.exists():
            return _read(path)["rows"]
        path.parent.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made fails before the work
        rows = self._stamped(job(path.with_suffix(".safetensors")))
        if is_writer():
            write_rows(path, rows)
        return rows

    def table(self, measured: tuple[Rows, str]) -> DataFrame:
        """A run's rows and description as a DataFrame. They are also written to table.json."""
        if self.folder is not None and is_writer():
            write_rows(self.folder / "table.json", *measured)
        return _frame(*measured)

    @staticmethod
    def _stamped(rows: Rows) -> Rows:
        machine = ", ".join(f"{name} {value}" for name, value in describe().items() if value is not None)
        return [row | {"date": str(date.today()), "hardware": machine} for row in rows]
