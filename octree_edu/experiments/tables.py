"""One way in to every table. A table's module gives PRESETS, ``measure``, ``summary`` and ``report``."""

import inspect
from importlib import import_module
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas
from pandas import DataFrame

from .. import __version__
from ..data.fingerprints import same_code
from .records import Records, read_rows

TABLES = (
    "segmentation",
    "classification",
    "cost",
    "autoencoder",
    "completion",
    "single-image",
    "correspondence",
)
SHIPPED = Path(__file__).with_name("results")


def _module(table: str, preset: str | None = None) -> ModuleType:
    if table not in TABLES:
        raise ValueError(f"There is no table {table!r}. Choose from: {', '.join(TABLES)}.")
    module = import_module(f"{__package__}.{table.replace('-', '_')}")
    if preset is not None and preset not in module.PRESETS:
        raise ValueError(f"There is no preset {preset!r}. Choose from: {', '.join(module.PRESETS)}.")
    return module


def _check(table: str, preset: str, data: str | Path | None, options: dict[str, Any]) -> None:
    """Refuse options that this table or preset would not use, and counts that make no sense."""
    known = list(inspect.signature(_module(table).measure).parameters)[3:]
    if unknown := sorted(set(options) - set(known)):
        raise ValueError(f"The {table} table has no option {unknown[0]!r}. It takes: {', '.join(known)}.")
    for name, least in (("steps", 1), ("repeats", 1), ("seed", 0)):
        count = options.get(name, least)
        if count is None and name != "seed":  # stands for the preset's own
            continue
        if not isinstance(count, Integral) or int(count) < least:
            raise ValueError(f"{name} takes whole numbers that start at {least}, not {count!r}.")
    if preset == "quick" and data is not None:
        raise ValueError(
            f'The quick preset uses built-in shapes. To read {data}, choose "laptop" or "paper".'
        )
    if preset != "paper" and options.get("meshes") is not None:
        raise ValueError("meshes is for ShapeNetPart. Leave it out, or choose the paper preset.")


@same_code()
def reproduce(
    table: str,
    preset: str = "quick",
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    detail: bool = False,
    **options: Any,
) -> DataFrame:
    """Train and score a table's methods. Returns a row per method, or with ``detail`` per class and seed too.

    preset: "quick" (built-in shapes), "laptop" (real data, on a CPU) or "paper" (the paper's own settings).
    data: the data set's folder, by default $OCTREE_EDU_DATA.
    out: where each row is kept once it is measured, so that a second call trains only what is missing.
        By default "quick" keeps nothing, and the long presets use the folder "runs".
    options: see the table's ``measure``.
    """
    module = _module(table, preset)
    _check(table, preset, data, options)
    options = {name: int(value) if isinstance(value, Integral) else value for name, value in options.items()}
    if out is None and preset != "quick":
        out = "runs"
    about = f"octree_edu {__version__}, table {table}, preset {preset}, data {data}, options {options}"
    records = Records(None if out is None else Path(out).expanduser() / f"{table}-{preset}", module, about)
    rows = records.table(module.measure(preset, data, records, **options))
    return rows if detail else module.summary(rows)


def results(table: str, preset: str = "laptop", *, detail: bool = False) -> DataFrame:
    """The shipped measurements of a preset, as ``reproduce`` returns them, or the "published" numbers.

    ``attrs["about"]`` says which they are, and how they were made.
    """
    module = _module(table)
    shipped = sorted(path.stem.removeprefix(f"{table}-") for path in SHIPPED.glob(f"{table}-*"))
    if preset not in shipped:
        raise ValueError(f"No {preset!r} results of {table} are shipped. Choose from: {', '.join(shipped)}.")
    if preset == "published":
        quoted = pandas.read_csv(SHIPPED / f"{table}-published.csv", index_col="method")
        quoted.attrs["about"] = module.PUBLISHED
        return quoted
    rows = read_rows(SHIPPED / f"{table}-{preset}.json")
    return rows if detail else module.summary(rows)


def report(table: str, rows: DataFrame) -> str:
    """Rows from ``detail=True`` as tables to print."""
    return _module(table).report(rows)
