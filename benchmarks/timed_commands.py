"""What ``timings.py`` times in new processes: the commands, and each function's first call."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

from timed_inputs import Input

COMMAND = [sys.executable, "-m", "octree_edu"]
# pip compiles what it installs, so a user's imports read bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

BUSY = "--busy" in sys.argv  # then count processor time, which other programs hardly change

# Each runs after ``import torch`` and ``import octree_edu as oe``, on the small input.
FIRST_CALLS = {
    "`oe.Octree.from_shape`, cloud": "oe.Octree.from_shape(oe.Cloud(numpy.load(npy)))",
    "`oe.load`, .xyz": "oe.load(xyz)",
    "`oe.load`, .ply": "oe.load(ply)",
    "`oe.shapes.make`": "oe.shapes.make('chair')",
    "`oe.chamfer`, clouds": "oe.chamfer(numpy.load(npy), numpy.load(npy) + 0.01)",
    "`oe.show` to HTML, cloud": "oe.show(oe.Cloud(numpy.load(npy))).to_html()",
    "`oe.fit`, 1 step": "oe.fit(oe.models.SegNet(4, 5), [oe.shapes.make('chair')], 1, batch_size=1)",
    "`oe.segment`, cloud": "oe.segment(oe.load(npy), 'chair')",
    "`oe.complete`": "oe.complete(oe.load(npy), 'chair')",
    "`oe.reconstruct`": "oe.reconstruct(jpg)",
    "`oe.match`, meshes": "oe.match(oe.load(ply), oe.load(ply), 'chair')",
    "`oe.results`": "oe.results('segmentation')",
}
IMPORTS = {"`import torch`": "import torch", "`import octree_edu`": "import octree_edu as oe"}
BUILDS = (
    "FILE.ply -o OUT.ply",
    "FILE.ply -o OUT.obj",
    "FILE.ply -o OUT.glb",
    "FILE.ply -o OUT.npz",
    "FILE.ply -o OUT.html --up y",
    "FILE.ply -o OUT.ply --uniform --depth 6",
    "FILE.ply -o OUT.ply --watertight",
    "FILE.csv -o OUT.ply --columns x,y,z --decimal ,",
)
TINY_ROW = "reproduce segmentation --categories chair --methods PointNet --steps 2"


def now() -> float:
    """Milliseconds. Processor time includes that of the child processes that have ended."""
    return 1000 * (time.process_time() + sum(os.times()[2:4]) if BUSY else time.perf_counter())


def _milliseconds(words: list[str], folder: Path) -> float:
    start = now()
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return now() - start


def warm_up() -> None:
    """Compile the modules and read them from disk once, so that the first row does not pay for all."""
    modules = "octree_edu.cli, octree_edu.pretrained, octree_edu.experiments.segmentation, octree_edu.viz"
    subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)


def statement(code: str, i: Input, imported: bool = True) -> float:
    """The milliseconds that a line takes in a new Python."""
    lines = [f"{suffix} = {str(i.file(suffix))!r}" for suffix in ("npy", "xyz", "ply", "jpg")]
    lines += ["import numpy, torch, octree_edu as oe"] * imported
    clock = "time.process_time()" if BUSY else "time.perf_counter()"
    lines += ["import time", f"start = {clock}", code, f"print({clock} - start)"]
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], stdout=subprocess.PIPE, check=True)
    return 1000 * float(done.stdout.split()[-1])


def build(line: str, i: Input) -> float:
    words = [str(i.file(word[5:])) if word.startswith("FILE.") else word for word in line.split()]
    return _milliseconds([*COMMAND, "build", *words], i.folder)


def _lab(i: Input) -> float:
    """Until the server says that it is running."""
    words = [*COMMAND, "lab", mkdtemp(dir=i.folder), "--", "--no-browser"]
    start = now()
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr is not None
        if not any("is running at" in line for line in server.stderr):
            raise RuntimeError("JupyterLab did not start.")
        serving = now()
        server.terminate()
        server.communicate()
    return (now() if BUSY else serving) - start


def _finished_row(i: Input) -> float:
    if not (i.folder / "runs").exists():
        _plain(TINY_ROW)(i)
    return _plain(TINY_ROW)(i)


def _plain(line: str, repeats: int = 1) -> Callable[[Input], float]:
    return lambda i: min(_milliseconds([*COMMAND, *line.split()], i.folder) for _ in range(repeats))


COMMANDS: dict[str, Callable[[Input], float]] = {
    "`--help`": _plain("--help", repeats=3),
    "`doctor`": _plain("doctor"),
    "`lab`, until it serves": _lab,
    "`assignments DIR`": _plain("assignments DIR"),
    f"`{TINY_ROW}`": _plain(TINY_ROW),
    "`reproduce` again, with that row finished": _finished_row,
}
