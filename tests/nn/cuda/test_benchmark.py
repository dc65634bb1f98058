import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "gpu.py"


@pytest.mark.full
def test_the_gpu_benchmark_runs_at_toy_size():
    pytest.importorskip("ocnn")
    output = subprocess.check_output([sys.executable, SCRIPT, "--toy", "--precisions", "float32"], text=True)
    header, *rows = output.splitlines()[-3:]
    assert "ocnn ms" in header and "8 channels" in rows[0] and "SegNet step" in rows[1]
