import re
from types import SimpleNamespace

import numpy
import pytest
import torch

from octree_edu import doctor
from octree_edu.nn import backend


def line(report, name):
    return re.search(rf"^  {name} +(.*)$", report, re.MULTILINE)[1]


def test_it_names_versions_and_what_is_missing(monkeypatch):
    monkeypatch.setattr(doctor, "PACKAGES", {"numpy": None, "no-extra": "slower", "no-need": None})
    report = doctor.report()
    assert line(report, "numpy") == numpy.__version__
    assert line(report, "no-extra") == "not installed (slower)"
    assert "required" in line(report, "no-need")
    assert line(report, "cpu").startswith("PyTorch")


@pytest.mark.parametrize(("build", "reason"), [(None, "has no CUDA"), ("13.0", "no GPU or no driver")])
def test_it_says_why_there_is_no_gpu(monkeypatch, build, reason):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", build)
    report = doctor.report()
    assert reason in line(report, "cuda") and line(report, "mps").startswith("PyTorch")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("auto", "PyTorch, because the kernels need sm_75 or newer, and the P100 is sm_60"),
        ("torch", "PyTorch, because OCTREE_EDU_BACKEND=torch"),
        ("cuda", "cannot convolve: OCTREE_EDU_BACKEND=cuda forbids"),
        ("fast", "cannot convolve: OCTREE_EDU_BACKEND must be one of"),
    ],
)
def test_it_says_why_a_gpu_does_not_use_the_kernels(monkeypatch, setting, expected):
    chosen, card = backend.GpuBackend(torch.device("cpu")), SimpleNamespace(name="P100", major=6, minor=0)
    monkeypatch.setattr(backend, "gpu_backend", lambda device: chosen)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    monkeypatch.setenv("OCTREE_EDU_BACKEND", setting)
    assert doctor.try_kernels(chosen.device).startswith(expected)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_real_gpu_uses_the_kernels():
    assert "agree with the PyTorch path" in line(doctor.report(), "cuda:0")
