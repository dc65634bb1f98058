"""Measured rows on disk. Each job has a file, named by all that it depends on, so none is ever stale."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from pandas import DataFrame

from ..data.fingerprints import code_fingerprint, fingerprint
from ..geometry.storage import FORMAT_VERSION, check_format, replacing
from ..training.checkpoints import keep_weights, time_spent
from ..training.identity import identity
from ..training.team import is_writer
from .hardware import describe

Rows = list[dict[str, Any]]
NO_EFFECT = ("cli.py", "doctor.py", "exercises", "pretrained", "viz")


def _source() -> str:
    package = Path(__file__).parents[1]
    files = (path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in NO_EFFECT)
    # In a checkout, an editor may keep hidden files and broken links beside the code.
    return fingerprint([path.read_bytes() for path in sorted(files) if path.stem.isidentifier()])


def write_rows(path: Path, rows: Rows, about: str = "", **notes: str) -> None:
    """JSON, with each row on a line."""
    lines = ",\n".join(map(json.dumps, rows))
    head = json.dumps({"kind": "results", "version": FORMAT_VERSION, "about": about, **notes})
    with replacing(path) as scratch:
        scratch.write_text(f'{head[:-1]}, "rows": [\n{lines}\n]}}\n', encoding="utf-8")


def _read(path: Path) -> dict[str, Any]:
    damaged = ValueError(f"{path} is damaged. Delete it to measure its rows again.")
    try:
        stored = json.loads(path.read_bytes())
        kind, version = stored["kind"], int(stored["version"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged from error
    check_format(path, "results", kind, version)
    if "about" not in stored or not isinstance(stored.get("rows"), list):
        raise damaged
    return stored


def _frame(rows: Rows, about: str) -> DataFrame:
    frame = DataFrame(rows)
    frame.attrs["about"] = about
    return frame


def read_rows(path: str | Path) -> DataFrame:
    """The rows of a table.json or of a file in rows/, from any release, as ``detail=True`` gives them."""
    stored = _read(Path(path).expanduser())
    return _frame(stored["rows"], stored["about"])


@dataclass
class Records:
    """The folder of one table and preset; None keeps nothing. Under torchrun, rank 0 alone writes.

    module: the table's own. about: the call, in words, which is stored with each row.
    """

    folder: Path | None
    module: ModuleType
    about: str

    @cached_property
    def code(self) -> str:
        """Part of every name: who edits a layer or a loss, on disk or in a notebook, must get a new row."""
        return fingerprint([_source(), code_fingerprint(self.module)])[:8]

    def say(self, news: str) -> None:
        """A line of progress. A run that keeps nothing is short, and so is silent."""
        if self.folder is not None and is_writer():
            print(news, file=sys.stderr, flush=True)

    def file(self, name: str, key: object, suffix: str) -> Path:
        """Where to keep something that depends on the key and the code."""
        assert self.folder is not None
        return self._rows_folder / f"{name}-{identity(key)[:12]}-{self.code}{suffix}"

    def measured(self, name: str, key: object, job: Callable[[Path | None], Rows]) -> Rows:
        """The rows of ``job(checkpoint)``, with date and hardware; from disk if it was done before."""
        if self.folder is None:
            return _stamped(job(None), {})
        path = self.file(name, key, ".json")
        checkpoint = path.with_suffix(".checkpoint")
        if path.exists():
            rows = _read(path)["rows"]
        else:
            path.parent.mkdir(parents=True, exist_ok=True)  # if that fails, then before the work
            earlier = time_spent(checkpoint)
            rows = _stamped(job(checkpoint), earlier)
            if is_writer():
                with suppress(FileNotFoundError):  # it had no checkpoint, or another run has tidied up
                    weights = path.with_suffix(".safetensors")
                    keep_weights(checkpoint, weights, method=rows[0].get("method"), about=self.about)
                write_rows(path, rows, self.about)
        if is_writer() and checkpoint.exists():
            checkpoint.unlink(missing_ok=True)
        return rows

    def table(self, measured: tuple[Rows, str]) -> DataFrame:
        """A run's rows and description as a DataFrame. They are also written to table.json."""
        if self.folder is not None and is_writer():
            path = self.folder / "table.json"
            with suppress(FileNotFoundError, ValueError):  # none yet, or nothing worth keeping
                if json.loads(content := path.read_bytes()).get("code") != self.code:
                    with replacing(path.with_stem(f"table-{fingerprint(content)[:8]}")) as scratch:
                        scratch.write_bytes(content)
            write_rows(path, *measured, code=self.code)
        return _frame(*measured)

    @cached_property
    def _rows_folder(self) -> Path:
        assert self.folder is not None
        folder = self.folder / "rows"
        found = [*folder.glob("[!.]*"), *self.folder.glob("*.safetensors")]  # 0.2.0 had checkpoints there too
        if others := [path for path in found if f"-{self.code}." not in path.name]:
            self.say(
                f"{len(others)} files in {self.folder} come from another release, Python or edited code. "
                "They are kept, but not used: one table is measured by one code. To finish such a run, "
                "go back to its code. To read its rows, call oe.experiments.read_rows(FILE)."
            )
        return folder


def _stamped(rows: Rows, earlier: dict[str, float]) -> Rows:
    """earlier: the time that the job took before it was stopped, which belongs to its cost."""
    machine = ", ".join(f"{name} {value}" for name, value in describe().items() if value is not None)
    return [
        row
        | {name: round(row[name] + seconds, 1) for name, seconds in earlier.items() if name in row}
        | {"date": str(date.today()), "hardware": machine}
        for row in rows
    ]
