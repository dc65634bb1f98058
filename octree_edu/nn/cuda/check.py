"""Before a kernel sees anyone's data, it must agree with the PyTorch path on a small tree."""

import torch
from torch import Tensor

from ...tree.level import Level
from .. import torch_conv
from . import Unavailable, launches
from .driver import Kernel


def _small_level(dim: int, random: torch.Generator) -> Level:
    """Depth 3, with 45 families: two whole groups and a ragged one."""
    level = Level.root(2 if dim == 3 else 4, dim)
    for _ in range(2):
        level = level.subdivide(level.occupied)
    return level.subdivide(torch.randperm(len(level), generator=random) < 45)


def _both_answers(kernel: Kernel) -> tuple[Tensor, Tensor]:
    variant, device = kernel.variant, kernel.gpu.device
    random = torch.Generator().manual_seed(0)  # our own, so that the user's random numbers stay as they were
    level = _small_level(variant.dim, random)
    around = level.family_neighbors.T.contiguous().to(device)
    if variant.name == "neighbors":
        above = level.above.family_neighbors.T.contiguous().to(device)
        return launches.neighbors(kernel, level.split.to(device), above, around.shape[1]), around

    def draw(*shape: int) -> tuple[Tensor, Tensor]:
        # Small whole numbers: every precision holds them and adds them exactly, so no tolerance is needed.
        values = torch.randint(-3, 4, shape, generator=random, dtype=torch.float64)
        return values, values.to(getattr(torch, variant.precision.replace("tf32", "float32"))).to(device)

    piece = variant.step // 2  # a whole tile and a ragged one, both ways
    inputs, outputs = variant.step + piece, variant.width + piece
    if variant.flip:
        inputs, outputs = outputs, inputs
    x, our_x = draw(len(level), inputs)
    grad, our_grad = draw(len(level), outputs)
    weight, our_weight = draw(3**variant.dim, inputs, outputs)
    if variant.name == "weight_gradient":
        found = launches.weight_gradient(kernel, our_x, our_grad, around, most_blocks=8)  # two shares
        expected = torch_conv.backward(x, weight, grad, level, False, True)[1]
    elif variant.flip:
        found = launches.convolve(kernel, our_grad, our_weight, around)
        expected = torch_conv.backward(x, weight, grad, level, True, False)[0]
    else:
        found = launches.convolve(kernel, our_x, our_weight, around)
        expected = torch_conv.forward(x, weight, level)
    assert expected is not None
    return found, expected.round().to(found.dtype)


def check(kernel: Kernel) -> None:
    """Raise Unavailable unless the kernel's answer is the PyTorch path's, entry for entry."""
    with torch.device("cpu"), torch.no_grad():  # whatever the user's default device is
        found, expected = _both_answers(kernel)
    if wrong := int((found.cpu() != expected.cpu()).sum()):
        raise Unavailable(
            f"{kernel.variant} disagrees with the PyTorch path in {wrong:,} of {found.numel():,} entries"
        )
