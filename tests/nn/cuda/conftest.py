"""GPUs to test on: the real one, or the host shim, which runs the kernels' own source on the CPU.

Under the shim everything from ``nn.convolve`` down to the driver's C interface is the product's code.
Only the driver library and the compiler are replaced.
"""

import ctypes
import os
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from octree_edu.nn import backend
from octree_edu.nn.cuda import Unavailable, compiler, driver

SHIM = Path(__file__).parent / "shim"
# Shared memory in kB, for a processor and for one thread block: T4, A100, H100.
SHARED = {75: (64, 64), 80: (164, 163), 90: (228, 227)}
STREAM = 0x7F12_3456_7890  # wider than a C int


def lacking(what):
    """A user may lack a compiler. CI may not."""
    (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(f"needs {what}")


def compile_library(path, *arguments, source=None):
    command = ["g++", "-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-o", path, *arguments]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="session")
def nvrtc():
    try:
        return compiler.nvrtc_version()
    except Unavailable as error:
        lacking(f"NVRTC: {error}")


@pytest.fixture(scope="session")
def shared_bytes():
    """A processor's shared memory, by architecture."""
    return {arch: 1024 * sizes[0] for arch, sizes in SHARED.items()}


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """The stand-in driver, and a compiler for it."""
    wheels = find_spec("nvidia")
    roots = wheels.submodule_search_locations if wheels else []
    headers = [path for root in roots for path in Path(root).glob("*/include/cuda.h")]
    if sys.platform != "linux" or not shutil.which("g++") or not headers:
        lacking("Linux, g++ 12 or newer, and the cuda.h that comes with torch's CUDA build")
    folder = tmp_path_factory.mktemp("shim")
    library = folder / "driver.so"
    options = ["-O3", "-march=native", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-Wl,-Bsymbolic"]
    compile_library(library, *options, f"-I{headers[0].parent}", SHIM / "driver.cpp", SHIM / "machine.cpp")

    @cache
    def build(sources, variant, arch):
        path = folder / f"{len(list(folder.iterdir()))}.so"
        source = f'#include "device.h"\n#include "{variant.name}.cu"\nENTRY({variant.name})\n'
        options = ["-O1", "-fsanitize=kernel-address", f"-D__CUDA_ARCH__={10 * arch}", *variant.defines]
        compile_library(path, *options, f"-I{SHIM}", f"-I{sources}", library, "-xc++", "-", source=source)
        return os.fsencode(path)

    return SimpleNamespace(path=library, driver=ctypes.CDLL(str(library)), build=build, stream=STREAM)


@pytest.fixture
def emulate(shim, monkeypatch):
    """``emulate(75)`` makes the CPU an sm_75 GPU for this test, and returns its back end."""
    launch = driver.Kernel.launch

    def watched(kernel, blocks, *arguments):
        tensors = [argument for argument in arguments if torch.is_tensor(argument)]
        assert all(tensor.is_contiguous() for tensor in tensors)
        spans = torch.tensor([(tensor.data_ptr(), tensor.nbytes) for tensor in tensors], device="cpu")
        shim.driver.allow_tensors(ctypes.c_void_p(spans.data_ptr()), len(tensors))
        tensors[0].view(torch.uint8).fill_(0x7F)  # so that an entry left unwritten cannot be right by luck
        launch(kernel, blocks, *arguments)

    def start(arch, processors=2):
        properties = SimpleNamespace(
            name="host shim",
            major=arch // 10,
            minor=arch % 10,
            multi_processor_count=processors,
            shared_memory_per_multiprocessor=1024 * SHARED[arch][0],
        )
        ctypes.c_int.in_dll(shim.driver, "block_shared_bytes").value = 1024 * SHARED[arch][1]
        chosen = backend.GpuBackend(torch.device("cpu"))
        monkeypatch.setattr(backend, "gpu_backend", lambda device: chosen)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
        monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda index: STREAM, raising=False)
        monkeypatch.setattr(driver, "LIBRARY", str(shim.path))
        monkeypatch.setattr(driver, "machine_code", lambda *key: shim.build(compiler.source_folder(), *key))
        monkeypatch.setattr(driver.Kernel, "launch", watched)
        monkeypatch.delenv("OCTREE_EDU_BACKEND", raising=False)
        return chosen

    return start


@pytest.fixture(scope="session")
def checked():
    """Each GPU's kernels, kept from test to test so that each is built and checked once."""
    return {}


# sm_80 and sm_90 run the same C++, and sm_90 has room for every tile.
@pytest.fixture(
    params=[
        pytest.param(75, id="host-sm_75", marks=pytest.mark.full),
        pytest.param(90, id="host-sm_90", marks=pytest.mark.full),
        pytest.param("real", marks=pytest.mark.gpu),
    ]
)
def kernels(request, checked, monkeypatch):
    """The kernels that ``nn.convolve`` uses on ``kernels.gpu.device``. Falling back is an error."""
    if request.param != "real":
        chosen = request.getfixturevalue("emulate")(request.param)
    elif torch.cuda.is_available():
        chosen = backend.gpu_backend(torch.device("cuda", torch.cuda.current_device()))
    else:
        pytest.skip("needs a CUDA device")
    monkeypatch.setenv("OCTREE_EDU_BACKEND", "cuda")
    if request.param not in checked:
        checked[request.param] = backend.Kernels(driver.Gpu.open(chosen.device))
    chosen.kernels = checked[request.param]
    return chosen.kernels
