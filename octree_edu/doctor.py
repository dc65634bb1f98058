"""What is installed, which back end convolves on each device, and why."""

import os
import platform
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch

from . import __version__
from .data import cache_folder
from .nn import backend, convolve
from .nn.cuda import Unavailable, compiler
from .nn.cuda.kernels import DTYPES
from .tree import Level

# Each package, and what its absence means; None where it is required.
PACKAGES = {
    "torch": None,
    "numpy": None,
    "scipy": None,
    "trimesh": None,
    "manifold3d": None,
    "plotly": None,
    "anywidget": None,
    "ipywidgets": None,
    "jupyterlab": None,
    "embreex": "rays are cast by trimesh, more slowly",
    "torch-cluster": "optional; without it, scipy finds nearest points on the CPU",
}


def _installed(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return f"not installed ({PACKAGES[name] or 'required: reinstall octree_edu'})"


def try_kernels(device: torch.device) -> str:
    """Convolve on a GPU as a user would, forward and backward in each precision, and say what ran."""
    chosen = backend.gpu_backend(device)
    try:
        if chosen is None or backend.setting() == "torch":
            return "PyTorch, because OCTREE_EDU_BACKEND=torch"
        root = Level.root(device=device)
        level = root.subdivide(root.occupied)
        with warnings.catch_warnings(action="ignore"), torch.enable_grad():
            for dtype in DTYPES:
                x, weight = (
                    torch.ones(shape, dtype=dtype, device=device, requires_grad=True)
                    for shape in [(8, 8), (27, 8, 8)]
                )
                convolve(x, weight, level).sum().backward()
    except (RuntimeError, ValueError) as error:  # a report must survive what it reports on
        return f"cannot convolve: {error}"
    if chosen.failure or chosen.kernels is None:
        return f"PyTorch, because {chosen.failure}"
    return f"CUDA kernels; the {len(chosen.kernels.loaded)} that were tried agree with the PyTorch path"


def _devices() -> dict[str, str]:
    found = {"cpu": f"PyTorch, {torch.get_num_threads()} threads on {os.cpu_count()} cores"}
    if torch.backends.mps.is_available():
        found["mps"] = "PyTorch, because the kernels are written for NVIDIA GPUs"
    if not torch.cuda.is_available():
        built = torch.version.cuda or torch.version.hip
        found["cuda"] = "none: " + ("torch finds no GPU or no driver" if built else "this torch has no CUDA")
        return found
    for index in range(torch.cuda.device_count()):
        name = torch.cuda.get_device_name(index)
        found[f"cuda:{index}"] = f"{name}: {try_kernels(torch.device('cuda', index))}"
    return found


def _kernels() -> dict[str, str]:
    try:
        nvrtc = f"NVRTC {compiler.nvrtc_version()}"
    except Unavailable as error:
        nvrtc = f"none: {error}"
    sources = compiler.source_folder()
    tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
    return {
        "compiler": nvrtc,
        "sources": f"{sources}" + ("" if sources.is_dir() else " is missing: reinstall octree_edu"),
        "float32": "TF32 on sm_80 and newer, as torch is set"
        if tf32
        else "exact: torch's TF32 switch is off",
    }


def report() -> str:
    """The text of ``octree-edu doctor``. On a GPU it builds and checks a few kernels, which takes seconds."""
    sections = {
        "Installed": {
            "octree_edu": f"{__version__} in {Path(__file__).parent}",
            "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            **{name: _installed(name) for name in PACKAGES},
            "cache": str(cache_folder()),
        },
        "Back end on each device": _devices(),
        "CUDA kernels": _kernels(),
    }
    return "\n\n".join(
        "\n".join([title, *(f"  {name:<15}{value}" for name, value in lines.items())])
        for title, lines in sections.items()
    )
