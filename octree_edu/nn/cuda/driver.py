"""Loads machine code onto a GPU and launches it, through the CUDA driver's C interface."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field

import torch
from torch import Tensor

from . import Unavailable
from .compiler import machine_code
from .variants import Variant

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@dataclass(eq=False)
class Gpu:
    """One device. arch: 75 for sm_75. shared_bytes: the shared memory of each of its processors."""

    driver: ctypes.CDLL
    device: torch.device
    arch: int
    processors: int
    shared_bytes: int
    context: c_void_p = field(init=False, default_factory=c_void_p)

    @classmethod
    def open(cls, device: torch.device) -> Gpu:
        if torch.version.hip:
            raise Unavailable("the kernels are written for NVIDIA GPUs, and this build of torch is for ROCm")
        found = torch.cuda.get_device_properties(device)
        arch = 10 * found.major + found.minor
        if arch < 75:
            raise Unavailable(f"the kernels need sm_75 or newer, and the {found.name} is sm_{arch}")
        try:
            driver = ctypes.CDLL(LIBRARY)
        except OSError as error:
            raise Unavailable(f"the CUDA driver did not load ({error})") from error
        return cls(driver, device, arch, found.multi_processor_count, found.shared_memory_per_multiprocessor)

    def __post_init__(self) -> None:
        handle = c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(handle), self.device.index or 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), handle)  # the context that torch uses

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            text = c_char_p()
            self.driver.cuGetErrorString(status, byref(text))
            raise Unavailable(
                f"{name} failed with CUDA error {status} ({(text.value or b'unknown').decode()})"
            )

    # The driver works on the calling thread's context. That may be another device's, and autograd's threads
    # start with none, so ``with gpu:`` makes it ours and then puts back what was there.
    def __enter__(self) -> None:
        self.call("cuCtxPushCurrent_v2", self.context)

    def __exit__(self, *_: object) -> None:
        self.driver.cuCtxPopCurrent_v2(byref(c_void_p()))

    def stream(self) -> int:
        """``torch.cuda.current_stream(device).cuda_stream``, without building a Stream for each launch."""
        return torch._C._cuda_getCurrentRawStream(self.device.index)


class Kernel:
    """A variant, loaded on a GPU. resident: how many of its thread blocks the GPU runs at once."""

    def __init__(self, gpu: Gpu, variant: Variant) -> None:
        self.gpu, self.variant, self.function = gpu, variant, c_void_p()
        self.threads, self.shared_bytes = variant.threads, variant.shared_bytes
        code, module, count = machine_code(variant, gpu.arch), c_void_p(), c_int()
        with gpu:
            gpu.call("cuModuleLoadData", byref(module), code)
            gpu.call("cuModuleGetFunction", byref(self.function), module, variant.name.encode())
            # More than 48 kB must be asked for: 8 is CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES.
            gpu.call("cuFuncSetAttribute", self.function, 8, self.shared_bytes)
            size = self.threads, c_size_t(self.shared_bytes)
            gpu.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", byref(count), self.function, *size)
        self.resident = count.value * gpu.processors

    def launch(self, blocks: int, *arguments: Tensor | int) -> None:
        """Queue the kernel on torch's current stream. Tensors arrive as pointers, and 0 as a null pointer."""
        if blocks == 0:  # the driver refuses an empty grid
            return
        # The driver takes the address of each argument. An int is the first half of its 8 bytes.
        count, gpu = len(arguments), self.gpu
        values = (c_int64 * count)(*[a if isinstance(a, int) else a.data_ptr() for a in arguments])
        start = ctypes.addressof(values)
        addresses = (c_void_p * count)(*range(start, start + 8 * count, 8))
        shape = blocks, 1, 1, self.threads, 1, 1, self.shared_bytes  # only x may exceed 65,535 blocks
        with gpu:
            gpu.call("cuLaunchKernel", self.function, *shape, c_void_p(gpu.stream()), addresses, None)
