"""A source file is compiled once for each dimension, precision and tile width: those are its variants."""

from functools import cache
from typing import NamedTuple

GROUP = 16  # the families that a thread block works on at a time
PIECE_BYTES = 16  # memory moves in pieces of this size
PRECISIONS = {"float32": 4, "tf32": 4, "float16": 2, "bfloat16": 2}  # bytes a number


class Variant(NamedTuple):
    """One kernel. name: its function, and its file in extensions/. width: output channels a thread block."""

    name: str
    dim: int
    precision: str = "float32"
    width: int = 0
    flip: bool = False

    def __str__(self) -> str:
        details = f", {self.precision}, {self.width} wide" if self.width else ""
        return f"{self.name} ({self.dim}D{details}{', flipped' if self.flip else ''})"

    @property
    def step(self) -> int:
        """The input channels that a thread block holds at a time."""
        return 2 * PIECE_BYTES // PRECISIONS[self.precision]

    @property
    def threads(self) -> int:
        return 32 * 3**self.dim // 3 if self.name == "weight_gradient" else 128

    @property
    def shared_bytes(self) -> int:
        """Room for the blocks and one more tile. The kernel refuses to compile if this is too little."""
        if self.name == "neighbors":
            return 0
        rows = 3**self.dim * self.step if self.name == "convolve" else 2**self.dim * GROUP
        size = PRECISIONS[self.precision]
        gaps = 128 * (2 + max(2, self.width * size // PIECE_BYTES))
        return (4**self.dim * GROUP * self.step + rows * self.width) * size + gaps

    @property
    def defines(self) -> list[str]:
        values = {
            "DIM": self.dim,
            "PRECISION": self.precision.upper(),
            "WIDTH": self.width,
            "FLIP": str(self.flip).lower(),
            "THREADS": self.threads,
            "SHARED_BYTES": self.shared_bytes,
        }
        return [f"-D{name}={value}" for name, value in values.items()]


def _widths(name: str, dim: int, precision: str) -> tuple[int, ...]:
    """Registers set the limit; quadtrees are small, and get by with one width."""
    if dim == 2:
        return (16,)
    if name == "convolve":
        return (8, 16, 32, 64)
    return (16, 32, 64) if PRECISIONS[precision] == 4 else (16, 32)


@cache
def choices(name: str, dim: int, precision: str, flip: bool, shared_bytes: int) -> list[Variant]:
    """The tiles for a processor with this much shared memory, narrowest first.

    The widest only pays if the processor holds two thread blocks: one loads while the other multiplies.
    """
    variants = [Variant(name, dim, precision, width, flip) for width in _widths(name, dim, precision)]
    return [variant for variant in variants if variant.width <= 32 or 2 * variant.shared_bytes < shared_bytes]


def all_variants(arch: int, shared_bytes: int) -> list[Variant]:
    """Every kernel that a GPU of this architecture (75 for sm_75) may be asked to run."""
    return [Variant("neighbors", dim) for dim in (2, 3)] + [
        variant
        for name, flip in [("convolve", False), ("convolve", True), ("weight_gradient", False)]
        for dim in (2, 3)
        for precision in PRECISIONS
        if precision != "tf32" or arch >= 80
        for variant in choices(name, dim, precision, flip, shared_bytes)
    ]
