import io
import runpy
import socket
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import pandas
import torch

from octree_edu.training import load_weights

SCRIPT = Path(__file__).with_name("team_script.py")


def test_two_processes_equal_one_even_when_a_rank_lacks_a_level(tmp_path):
    alone, expected = runpy.run_path(str(SCRIPT))["train"](tmp_path)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = tmp_path / "team"
    folder.mkdir()
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    subprocess.run([*torchrun, *address, SCRIPT, folder], check=True, timeout=600)

    for rank in (0, 1):
        model = deepcopy(alone)
        notes = load_weights(model, folder / f"weights-{rank}")
        torch.testing.assert_close(model.state_dict(), alone.state_dict(), atol=1e-5, rtol=1e-4)
        pandas.testing.assert_frame_equal(
            pandas.read_json(io.StringIO(notes["history"])), expected, rtol=1e-4
        )
    assert [path.name for path in folder.glob("writer-*")] == ["writer-0"]
    assert (folder / "checkpoint").exists()
