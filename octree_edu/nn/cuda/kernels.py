"""The convolution on one GPU, for any channel count: the same two functions as ``torch_conv``."""

from math import ceil
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...tree.level import Level
from . import launches
from .check import check
from .driver import Gpu, Kernel
from .variants import GROUP, PIECE_BYTES, Variant, choices

DTYPES = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}


def _in_pieces(values: Tensor) -> Tensor:
    """Features (N, C) or weights (3**dim, Cin, Cout) as a kernel reads them: channels padded with zeros."""
    piece = PIECE_BYTES // values.element_size()
    padding = [side for channels in reversed(values.shape[1:]) for side in (0, -channels % piece)]
    values = (torch.nn.functional.pad(values, padding) if any(padding) else values).contiguous()
    return values.clone() if values.data_ptr() % PIECE_BYTES else values  # a view can start anywhere


def _trimmed(values: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A result without the padding."""
    return values if values.shape == shape else values[tuple(map(slice, shape))].clone()


class Kernels:
    """Each kernel is built, loaded and checked when it is first needed; a failure raises Unavailable.

    A kernel gets bare pointers, so come here through ``nn.convolve``, which checks shapes and devices.
    """

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.loaded: dict[Variant, Kernel] = {}
        self._tables: WeakKeyDictionary[Level, Tensor] = WeakKeyDictionary()

    def load(self, variant: Variant) -> Kernel:
        if variant not in self.loaded:
            kernel = Kernel(self.gpu, variant)
            check(kernel)
            self.loaded[variant] = kernel
        return self.loaded[variant]

    def around(self, level: Level) -> Tensor:
        """(3**dim, F) int32: ``level.family_neighbors`` transposed, kept for as long as the level lives."""
        table = self._tables.get(level)
        if table is None:
            above = self.around(level.above) if level.depth > 1 else None
            kernel = self.load(Variant("neighbors", level.dim))
            table = launches.neighbors(kernel, level.split.contiguous(), above, len(level) >> level.dim)
            self._tables[level] = table
        return table

    def _pick(self, name: str, dtype: torch.dtype, level: Level, outputs: int, flip: bool = False) -> Kernel:
        """The narrowest tile that covers the outputs, or a narrower one if processors would stand idle."""
        precision = DTYPES[dtype]
        if (
            precision == "float32"
            and self.gpu.arch >= 80
            and torch.backends.cuda.matmul.fp32_precision == "tf32"
        ):
            precision = "tf32"
        groups = ceil((len(level) >> level.dim) / GROUP)
        for variant in choices(name, level.dim, precision, flip, self.gpu.shared_bytes):
            slices = ceil(outputs / variant.width)
            if slices <= 1 or (name == "convolve" and groups * slices <= self.gpu.processors):
                break
        return self.load(variant)

    def forward(self, x: Tensor, weight: Tensor, level: Level) -> Tensor:
        """x (N, Cin) and weight (3**dim, Cin, Cout) to (N, Cout)."""
        kernel = self._pick("convolve", x.dtype, level, weight.shape[2])
        y = launches.convolve(kernel, _in_pieces(x), _in_pieces(weight), self.around(level))
        return _trimmed(y, (x.shape[0], weight.shape[2]))

    def backward(
        self, x: Tensor, weight: Tensor, grad: Tensor, level: Level, need_x: bool, need_weight: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """The gradients of x and of weight, where needed, from the gradient (N, Cout) of forward's result."""
        grad_x = grad_weight = None
        grad, around = _in_pieces(grad.to(x.dtype)), self.around(level)
        if need_x:
            kernel = self._pick("convolve", x.dtype, level, weight.shape[1], flip=True)
            grad_x = _trimmed(launches.convolve(kernel, grad, _in_pieces(weight), around), x.shape)
        if need_weight:
            kernel = self._pick("weight_gradient", x.dtype, level, weight.shape[2])
            grad_weight = launches.weight_gradient(kernel, _in_pieces(x), grad, around, kernel.resident)
            grad_weight = _trimmed(grad_weight, weight.shape)
        return grad_x, grad_weight
