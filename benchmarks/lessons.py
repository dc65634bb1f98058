"""Each lesson's time and peak memory, from a cold cache, and the memory of JupyterLab's server.

    python benchmarks/lessons.py [NN ...] [--python PYTHON] [--store]

PYTHON runs the kernel. Give one with a CPU build of torch, as on Binder: a CUDA build takes more memory.
The server is measured with Chromium, as in notebooks/browse.py. Linux only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import psutil
from common import store
from jupyter_client import KernelManager
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
SECONDS, MEGABYTES = 90, 1500  # a lesson's limits


def megabytes(process):
    """Resident memory with that of the children. A page that they share counts once."""
    total = process.memory_info().rss
    for child in process.children(recursive=True):
        with suppress(psutil.Error):  # it may end meanwhile
            total += child.memory_full_info().uss
    return total / 1e6


def own_peak(process):
    """The most that a process has ever had resident, in MB. Linux records it, so no brief peak is missed."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


@contextmanager
def watching(process):
    """Yields a dict that holds the peak memory, and the memory that is left in use, after the block."""
    memory, samples, done = {}, [], threading.Event()

    def sample():
        while not done.wait(0.1):
            samples.append(megabytes(process))

    watcher = threading.Thread(target=sample)
    watcher.start()
    try:
        yield memory
    finally:
        done.set()
        watcher.join()
    memory |= {"peak_mb": round(max([own_peak(process), *samples])), "left_mb": round(megabytes(process))}


def run(path, python):
    """Run All with live widgets. The time includes the kernel's start."""
    with tempfile.TemporaryDirectory() as folder:
        start, manager = time.perf_counter(), KernelManager()
        manager.kernel_spec.argv[0] = python
        settings = {"OCTREE_EDU_CACHE": f"{folder}/cache", "OCTREE_EDU_PLAIN": "0", "PYTHONPATH": str(ROOT)}
        manager.start_kernel(cwd=folder, env=os.environ | settings)
        notebook = nbformat.read(path, as_version=4)
        client = NotebookClient(
            notebook, manager, timeout=None, startup_timeout=600, store_widget_state=False
        )
        try:
            with watching(psutil.Process(manager.provisioner.pid)) as memory:
                client.execute()
            return {"lesson": path.stem, "seconds": round(time.perf_counter() - start)} | memory
        finally:
            manager.shutdown_kernel(now=True)


def server_peak(path):
    """The peak memory of JupyterLab's server alone, in MB, while a browser runs a lesson."""
    sys.path.append(str(ROOT / "notebooks"))
    import browse

    with browse.running(path):
        return round(own_peak(browse.kernel().parent()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NN", help="the start of a lesson's name; all by default")
    parser.add_argument("--python", default=sys.executable, help="the Python that runs the kernel")
    parser.add_argument("--store", action="store_true", help="write results/lessons.json")
    options = parser.parse_args()
    lessons = sorted((ROOT / "notebooks").glob("[0-9][0-9]_*.ipynb"))
    chosen = [path for path in lessons if path.name.startswith(tuple(options.names) or "")]
    if not chosen or (options.store and options.names):
        parser.error("Name lessons by their numbers, such as 01. To store the table, name none.")
    python = os.path.abspath(options.python)
    rows = [run(path, python) for path in chosen]
    version = [python, "-c", "import torch; print(torch.__version__, end='')"]
    about = {"kernel_torch": subprocess.check_output(version, text=True), "server_lesson": lessons[4].stem}
    about["server_peak_mb"] = server_peak(lessons[4])  # it has the most explorers
    store("lessons", rows, ["jupyterlab"], **about)
    print(f"All together: {sum(row['seconds'] for row in rows) / 60:.1f} minutes.", about)
    over = [row["lesson"] for row in rows if row["seconds"] > SECONDS or row["peak_mb"] > MEGABYTES]
    sys.exit(f"Over {SECONDS} s or {MEGABYTES} MB: {', '.join(over)}" if over else 0)


if __name__ == "__main__":
    main()
