"""Source to machine code with NVRTC, which comes with torch's CUDA builds and needs no GPU and no toolkit."""

import ctypes
import hashlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import numpy as np
import torch

from ...geometry.storage import cache_folder, load_arrays, save_arrays
from . import Unavailable
from .variants import Variant


def source_folder() -> Path:
    """extensions/ is inside the installed package, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[2]
    return package / "extensions" if (package / "extensions").is_dir() else package.parent / "extensions"


@cache
def _nvrtc() -> ctypes.CDLL:
    if torch.version.cuda is None:
        raise Unavailable("this build of torch is not for CUDA, so it brings no NVRTC")
    major = torch.version.cuda.split(".")[0]
    try:  # importing torch has loaded its own copy, or put its folder on the search path
        library = ctypes.CDLL(
            f"nvrtc64_{major}0_0.dll" if sys.platform == "win32" else f"libnvrtc.so.{major}"
        )
    except OSError as error:
        raise Unavailable(f"NVRTC did not load ({error}); reinstall torch") from error
    library.nvrtcGetErrorString.restype = c_char_p
    return library


def nvrtc_version() -> str:
    major, minor = c_int(), c_int()
    _nvrtc().nvrtcVersion(byref(major), byref(minor))
    return f"{major.value}.{minor.value}"


def _sources(variant: Variant) -> dict[str, bytes]:
    """The kernel's own file, then every header."""
    folder = source_folder()
    try:
        return {
            path.name: path.read_bytes()
            for path in [folder / f"{variant.name}.cu", *sorted(folder.glob("*.cuh"))]
        }
    except OSError as error:
        raise Unavailable(f"a kernel's source cannot be read ({error}); reinstall octree_edu") from error


def _strings(values: Sequence[bytes]) -> ctypes.Array:
    return (c_char_p * len(values))(*values)


def compile_kernel(variant: Variant, arch: int) -> tuple[bytes, str]:
    """The machine code for one architecture (75 for sm_75), and the assembler's report on its registers."""
    nvrtc, program, sources = _nvrtc(), c_void_p(), _sources(variant)
    names, texts = [name.encode() for name in sources], list(sources.values())
    options = [f"--gpu-architecture=sm_{arch}", "--std=c++17", "--ptxas-options=-v", *variant.defines]

    def result(kind: str) -> bytes:
        size = c_size_t()
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer)
        return buffer.raw

    status = nvrtc.nvrtcCreateProgram(
        byref(program), texts[0], names[0], len(names) - 1, _strings(texts[1:]), _strings(names[1:])
    ) or nvrtc.nvrtcCompileProgram(program, len(options), _strings([option.encode() for option in options]))
    try:
        log = result("ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
        if status:
            problem = nvrtc.nvrtcGetErrorString(status).decode()
            raise Unavailable(
                f"NVRTC {nvrtc_version()} did not compile {variant} for sm_{arch}: {log or problem}"
            )
        return result("CUBIN"), log
    finally:
        nvrtc.nvrtcDestroyProgram(byref(program))


def machine_code(variant: Variant, arch: int) -> bytes:
    """``compile_kernel``, remembered on disk under a hash of everything that goes into it."""
    recipe = repr((_sources(variant), variant.defines, arch, nvrtc_version())).encode()
    path = cache_folder() / f"kernel-{hashlib.sha256(recipe).hexdigest()[:40]}.npz"
    with suppress(Exception):  # missing or damaged, in whatever way
        return load_arrays(path, "kernel")["code"].tobytes()
    code, _ = compile_kernel(variant, arch)
    with suppress(OSError):  # a read-only cache only costs time
        save_arrays(path, "kernel", {"code": np.frombuffer(code, np.uint8)})
    return code
