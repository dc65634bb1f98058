"""The cost table: nodes, time and memory of one training step, for three encoders at each depth."""

import os
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from pandas import DataFrame

from ..data.folders import Folder
from ..data.packed import Packed, cached_packs, pack_exactly
from .class_sets import ClassSet, Source, checked_depths
from .common import chosen
from .cost_cell import ADAPTIVE, DENSE, ENCODERS, UNIFORM, Bench
from .hardware import describe
from .records import Records, Rows

PUBLISHED = "None are shipped: we have no checked figures."
METHODS = tuple(ENCODERS)
DEPTHS = (5, 6, 7, 8)
MEASURES = {"nodes": "Nodes of a shape", "ms": "Milliseconds a step", "MB": "Peak megabytes"}

# To refuse a cell before it is tried. Steps were measured to take half to two thirds of these.
PROCESS_BYTES = 1e9
NODE_BYTES = {DENSE: 200, UNIFORM: 500, ADAPTIVE: 1000}
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Budget:
    """gigabytes: the most that a cell may be expected to need on a CPU. It bounds the table's time too."""

    batches: int
    batch_size: int
    gigabytes: float


# 32 is the batch size of the 2018 release.
PRESETS = {"quick": Budget(1, 4, 4), "laptop": Budget(1, 32, 10), "paper": Budget(4, 32, inf)}


def measure(
    preset: str,
    data: Folder,
    records: Records,
    methods: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
    depths: Sequence[int] | None = None,
    seed: int = 0,
) -> tuple[Rows, str]:
    """A row for each method and depth, and a sentence on how they were made.

    methods, categories, depths: only these. seed: which training shapes are drawn.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("Processes would slow each other down. Measure the cost table without torchrun.")
    budget, collection = PRESETS[preset], ClassSet(preset, data, categories)
    methods, depths = chosen(methods, METHODS, "method"), checked_depths(depths, DEPTHS)
    sample = drawn(collection, budget.batches * budget.batch_size, seed)

    rows: Rows = []
    with Bench() as bench:
        for depth in depths:
            packs = [cached_packs([source], depth, packer=pack_exactly)[0] for source in sample]
            for method in methods:
                trees = [pack[method == ADAPTIVE] for pack in packs]
                rows.append(row := _cell(method, trees, budget, records, bench) | {"seed": seed})
                outcome = row["note"] or f"{row['ms']:,.0f} ms, {row['MB']:,} MB"
                records.say(f"depth {depth}, {method}: {outcome}")
    return rows, (
        f"Measured with the {preset} preset on {collection}: {len(sample)} training shapes, in batches of "
        f"{budget.batch_size}. A step is forward, backward and AdamW on trees that are ready but for their "
        "neighbor tables. Memory is the peak of torch's tensors. Each cell has a new process."
    )


def drawn(collection: ClassSet, count: int, seed: int) -> list[Source]:
    """Training shapes at random, from one class after the other."""
    random, names = np.random.default_rng(seed), collection.classes[:count]
    pools = [collection.sources(name, "train") for name in names]
    orders = [random.permutation(len(pool)) for pool in pools]
    places = (divmod(index, len(names)) for index in range(count))
    return [pools[label][orders[label][turn % len(pools[label])]] for turn, label in places]


def free_bytes() -> float:
    """What a new process can take without swapping. The system does not count a container's limit."""
    limits = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists()]
    own = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(text) - own for text in limits if text.isdigit())])


def _cell(method: str, trees: list[Packed], budget: Budget, records: Records, bench: Bench) -> dict[str, Any]:
    depth, size = trees[0].depth, budget.batch_size
    batches = [trees[start :: budget.batches] for start in range(budget.batches)]
    if method == DENSE:  # a grid costs the same whatever is in it
        batches, nodes = batches[:1], [size * sum(8**level for level in range(depth + 1))]
    else:
        nodes = [Packed.batch(batch).num_nodes for batch in batches]
    row = {"method": method, "depth": depth, "nodes": round(np.mean(nodes) / size), "ms": None, "MB": None}

    def job(_: Path | None) -> Rows:
        needed = PROCESS_BYTES + NODE_BYTES[method] * max(nodes)
        allowed = min(budget.gigabytes * 1e9, free_bytes())
        if needed > allowed and not torch.cuda.is_available():  # a GPU that is full says so, and lives on
            raise MemoryError(f"may need {needed / 1e9:,.0f} GB, and {allowed / 1e9:,.0f} are allowed")
        return [row | bench.cost(method, batches) | {"note": ""}]

    try:
        return records.measured(f"depth-{depth}", (method, batches, describe()), job)[0]
    except MemoryError as error:  # not stored: another day there may be room
        return row | {"note": f"does not fit: {error}"}


def by_depth(rows: DataFrame, measure: str = "ms") -> DataFrame:
    """A row per depth and a column per method, of "nodes", "ms" or "MB". NaN where a cell does not fit."""
    if measure not in MEASURES:
        raise ValueError(f"measure must be one of {', '.join(MEASURES)}, not {measure!r}.")
    table = rows.pivot(index="depth", columns="method", values=measure)[rows["method"].unique()]
    return table if measure == "nodes" else table.astype(float)


def summary(rows: DataFrame) -> DataFrame:
    """A row per method, with columns such as "ms 7": nodes, milliseconds and megabytes at each depth."""
    parts = [by_depth(rows, measure).T.add_prefix(f"{measure} ") for measure in MEASURES]
    table = parts[0].join(parts[1:]).rename_axis(columns=None)
    table.attrs = dict(rows.attrs)
    return table


def report(rows: DataFrame) -> str:
    parts = [textwrap.fill(rows.attrs["about"], 110)]
    for measure, title in MEASURES.items():
        table = by_depth(rows, measure)
        if UNIFORM in table and ADAPTIVE in table:
            table = table.assign(**{"uniform / adaptive": (table[UNIFORM] / table[ADAPTIVE]).round(2)})
        parts.append(f"{title}\n{table.to_string(na_rep='-')}")
    notes = [f"{row.method}, depth {row.depth}, {row.note}." for row in rows.itertuples() if row.note]
    return "\n\n".join(parts + ["\n".join(notes)] * bool(notes))
