"""The check of lesson 07."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud
from ..nn import reference
from ..tree import Level, Octree
from ..viz import Picture, show
from .checking import Wrong, check, expect_close, expect_tensor


def _by_autograd(grad: Tensor, weight: Tensor, level: Level) -> Tensor:
    x = grad.new_zeros(len(level), weight.shape[1], requires_grad=True)
    with torch.enable_grad():
        return torch.autograd.grad(reference.convolve(x, weight, level), x, grad)[0]


@check
def check_input_gradient(input_gradient: Callable, random: np.random.Generator) -> Picture:
    """``input_gradient(grad, weight, level)``: the gradient (N, Cin) of a 2D convolution's input."""
    # Equal channel counts first, so that a forgotten transpose gets a hint and not a crash.
    for inputs, outputs in ((3, 3), (2, 5)):
        level = Octree.from_shape(Cloud(random.random((int(random.integers(15, 25)), 2))), depth=4).finest
        grad = torch.from_numpy(random.normal(size=(len(level), outputs))).float()
        weight = torch.from_numpy(random.normal(size=(9, inputs, outputs))).float()
        expected = _by_autograd(grad, weight, level)
        found = expect_tensor(input_gradient(grad, weight, level), expected.shape, float).float()
        picture = show(
            level,
            level,
            color=[found[:, 0], expected[:, 0]],
            titles=["yours, first channel", "autograd's"],
            height=300,
        )
        try:
            expect_close(found, expected)
        except Wrong as wrong:
            raise Wrong(_diagnose(found, grad, weight, level) or str(wrong), picture) from None
    return picture


def _diagnose(found: Tensor, grad: Tensor, weight: Tensor, level: Level) -> str:
    """Name the mistake, if the answer is the right one for some other weights."""
    taps = "If m is n's neighbor through tap k, through which tap is n m's neighbor?"
    matrices = "Each matrix took Cin channels to Cout; the gradient goes the other way."
    mistakes = {
        f"The taps are still in their forward order. {taps}": weight.flip(0),
        f"The taps are right, but the matrices are not transposed. {matrices}": weight.mT,
        f"That is the forward convolution. {taps} {matrices}": weight.flip(0).mT,
    }
    for message, other in mistakes.items():
        if other.shape == weight.shape and torch.allclose(found, _by_autograd(grad, other, level), atol=1e-4):
            return message
    return ""
