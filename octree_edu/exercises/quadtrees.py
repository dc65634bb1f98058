"""The check of lesson 02."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..tree import decode
from ..viz import Picture, cells, overlay, path, show
from .checking import Wrong, check, expect_tensor


@check
def check_decode(answer: Callable, random: np.random.Generator) -> Picture:
    """``decode(keys, depth, dim)``: shuffled keys (N,) to their cells (N, dim), in 2D and in 3D."""
    curves = []
    for dim, depth in ((2, 3), (3, 2)):
        # Every key of a small grid, out of order so that the row gives nothing away.
        keys = torch.from_numpy(random.permutation(2 ** (dim * depth)))
        curves.append(_curve(_decoded(answer, keys, depth, dim), keys, depth))
    for dim in (2, 3):
        for depth in (1, int(random.integers(4, 9)), int(random.integers(12, 17))):
            keys = torch.from_numpy(random.integers(2 ** (dim * depth), size=int(random.integers(20, 40))))
            _decoded(answer, keys, depth, dim)
    return show(*curves, titles=["your curve in 2D", "and in 3D"], height=300, eye=(1.1, -1.7, 0.9))


def _decoded(answer: Callable, keys: Tensor, depth: int, dim: int) -> Tensor:
    """The answer's cells (N, dim) for the keys (N,), if they are right."""
    expected = decode(keys, depth, dim)
    found = expect_tensor(answer(keys, depth, dim), expected.shape, int, f"In {dim}D, the result").long()
    if torch.equal(found, expected):
        return found
    row = int((found != expected).any(1).nonzero()[0])
    message = (
        f"In {dim}D at depth {depth}, key {int(keys[row])} = {int(keys[row]):0{dim * depth}b} is cell "
        f"{expected[row].tolist()}, not {found[row].tolist()}. {_diagnose(found, expected, keys, depth)}"
    )
    curves = (_curve(each, keys, depth) for each in (found, expected))
    raise Wrong(message, show(*curves, titles=["yours", "expected"], height=300))


def _diagnose(found: Tensor, expected: Tensor, keys: Tensor, depth: int) -> str:
    dim = found.shape[1]
    if torch.equal(found, expected.flip(1)):
        return "The axes are in reverse order: x has the highest bit of each step."
    mirrored = sum((expected >> bit & 1) << depth - 1 - bit for bit in range(depth))
    if (found == mirrored).all():
        return "Each coordinate's bits are in reverse order: the key's last step holds their lowest bits."
    if torch.equal(found, torch.stack(torch.unravel_index(keys, (2**depth,) * dim), 1)):
        return "You cut the key into one piece for each axis, but the axes take turns, bit by bit."
    if found.min() < 0 or found.max() >= 2**depth:
        return f"Coordinates run from 0 to {2**depth - 1}. Take one bit at a time, with & 1."
    return f"A key has {depth} steps of {dim} bits, and each step gives every axis one bit."


def _curve(coords: Tensor, keys: Tensor, depth: int) -> Picture:
    """The path through cells (N, dim) in the order of their keys (N,), from dark to light."""
    line = path((coords[keys.argsort()] + 0.5) / 2**depth, torch.linspace(0, 1, len(keys) - 1), width=3)
    return show(overlay(cells(torch.zeros_like(coords[:1]), 0, wire=True), line))
