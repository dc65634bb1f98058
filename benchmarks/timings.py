"""Time every public function and command on a small and a large input, beside a peer where one exists.

    python benchmarks/timings.py [WORD ...] [--store] [--busy]

With words, only the rows whose name or heading holds one of them are measured. --store writes the rows to
results/timings.json and the tables to docs/timings.md; rows that were not measured stay as they are.
--busy counts processor time in place of elapsed time, for a machine that has other work.
It needs the extra [bench], and takes the Princeton meshes from $OCTREE_EDU_DATA if that is set.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import timed_commands as shell
import torch
from common import RESULTS, store
from timed_calls import FIXED, GROUPS
from timed_inputs import SOURCE, Input, inputs
from timed_peers import PEERS

from octree_edu.experiments.hardware import describe

PAGE = Path(__file__).parents[1] / "docs" / "timings.md"
START, END = "<!-- tables start -->", "<!-- tables end -->"
PATIENCE = 150  # a call is repeated for so many milliseconds
THREADS = torch.get_num_threads()

Row = dict[str, Any]


def best_time(run: Callable[[], Any], warm_up: bool) -> tuple[float, Any]:
    """The least milliseconds, and the answer. A slow call runs once: the small input has warmed it up."""
    times: list[float] = []
    while len(times) < 1 + warm_up or (sum(times) < PATIENCE and len(times) < 20):
        start = shell.now()
        answer = run()
        times.append(shell.now() - start)
        torch.set_num_threads(THREADS)  # point-cloud-utils leaves OpenMP at one thread
    return min(times), answer


def call_rows(name: str, prepare: Callable, sizes: list[Input]) -> list[Row]:
    """A row for each peer, or one without."""
    ours: Row = {}
    peers: dict[str, Row] = {}
    for i in sizes:
        ours[i.name], answer = best_time(prepare(i), i is sizes[0])
        for peer in PEERS[name](i) if name in PEERS else ():
            milliseconds, theirs = best_time(peer.run, i is sizes[0])
            if not peer.agrees(answer, theirs):
                raise AssertionError(f"{name} and {peer.name} disagree on the {i.name} input.")
            peers.setdefault(peer.name, {"peer": peer.name})[f"peer {i.name}"] = milliseconds
    return [ours | peer for peer in peers.values()] or [ours]


def jobs(sizes: list[Input]) -> Iterator[tuple[str, str, Callable[[], list[Row]]]]:
    """Each row's heading and name, and the function that measures it."""

    def single(measure: Callable[..., float], *given: Any) -> Callable[[], list[Row]]:
        return lambda: [{"time": measure(*given)}]

    for name, code in shell.IMPORTS.items():
        yield "Starting", name, single(shell.statement, code, sizes[0], False)
    for name, code in shell.FIRST_CALLS.items():
        yield "Starting", f"first {name}", single(shell.statement, code, sizes[0])
    for name, command in shell.COMMANDS.items():
        yield "Commands", name, single(command, sizes[0])
    for line in shell.BUILDS:
        yield (
            "octree-edu build",
            f"`{line}`",
            lambda line=line: [{i.name: shell.build(line, i) for i in sizes}],
        )
    for heading, calls in GROUPS.items():
        for name, prepare in calls.items():
            yield heading, name, partial(call_rows, name, prepare, sizes)
    for name, run in FIXED.items():
        yield "Without input", name, single(lambda run: best_time(run, True)[0], run)


def _rounded(value: Any) -> Any:
    """Three digits of a number, and no less than a tenth of a millisecond."""
    return max(0.1, round(float(f"{value:.3g}"), 1)) if isinstance(value, float) else value


def tables(record: dict[str, Any]) -> str:
    machine, peers = record["hardware"], ", ".join(" ".join(pair) for pair in record["peers"].items())
    lines = [
        f"Milliseconds of {record['clock']} on an {machine['processor']} with {machine['cores']} cores; "
        f"threads: {machine['threads']}.",
        f"torch {machine['torch']}, {peers}. The shapes are {record['data']}.\n",
        *(f"- **{name.capitalize()}:** {text}." for name, text in record["inputs"].items()),
    ]
    for heading, group in groupby(record["rows"], lambda row: row["heading"]):
        rows = list(group)
        names = ("call", "time", "small", "large", "peer", "peer small", "peer large")
        columns = [name for name in names if any(name in row for row in rows)]
        lines += [f"\n## {heading}\n", f"| {' | '.join(map(str.capitalize, columns))} |"]
        lines.append("|---" * len(columns) + "|")
        for above, row in zip([{}, *rows], rows, strict=False):
            further = above.get("call") == row["call"]  # another peer of the same call
            cells = ["" if further and "peer" not in name else row.get(name, "") for name in columns]
            lines.append(f"| {' | '.join(c if isinstance(c, str) else f'{c:,g}' for c in cells)} |")
    return "\n".join(lines)


def main(words: list[str], storing: bool, folder: Path) -> None:
    os.environ.update(OCTREE_EDU_CACHE=str(folder / "cache"), OCTREE_EDU_CACHE_GB="0")  # it keeps nothing
    torch.manual_seed(0)
    shell.warm_up()
    sizes, path = inputs(folder), RESULTS / "timings.json"
    clock, earlier = "processor time" if shell.BUSY else "elapsed time", []
    if storing and words and path.exists():
        stored = json.loads(path.read_text())
        if (stored["clock"], stored["data"], stored["hardware"]) != (clock, SOURCE, describe()):
            sys.exit("The stored rows have another clock, input or machine. Store a run of all rows.")
        earlier = stored["rows"]
    rows: list[Row] = []
    for heading, name, measure in jobs(sizes):
        label = {"heading": heading, "call": name}
        if words and not any(word.lower() in f"{heading} {name}".lower() for word in words):
            rows += [row for row in earlier if label.items() <= row.items()]
            continue
        for row in measure():
            rows.append(label | {column: _rounded(value) for column, value in row.items()})
            print(*rows[-1].values(), sep=" | ", file=sys.stderr, flush=True)
    described = {i.name: str(i) for i in sizes if storing}
    about = {"data": SOURCE, "unit": "ms", "clock": clock, "inputs": described}
    store("timings", rows, ["open3d", "point-cloud-utils", "ocnn"], **about)
    if storing:
        before, rest = PAGE.read_text().split(START)
        PAGE.write_text(f"{before}{START}\n{tables(json.loads(path.read_text()))}\n{END}{rest.split(END)[1]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--store", action="store_true")
    parser.add_argument("--busy", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments.words, arguments.store, Path(scratch))
