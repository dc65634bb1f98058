"""One convolution on the CPU, beside ocnn (forward and backward) and spconv (forward: it has no more)."""

from functools import partial
from statistics import geometric_mean
from typing import Any

import torch
from common import clouds, our_tree, race, store
from peers import CPU_METHODS, ocnn_conv, ocnn_tree, spconv_forward
from torch import Tensor

import octree_edu as oe

CASES = ((6, 8), (6, 16), (6, 32), (5, 16), (5, 32), (5, 64), (4, 64), (4, 128))  # depth, channels


def both_passes(layer: torch.nn.Module, x: Tensor, *where: Any) -> None:
    torch.autograd.grad(layer(x, *where), [x, *layer.parameters()], x.detach())


def measure(depth: int, channels: int) -> dict[str, float]:
    shapes = clouds(depth)
    level, theirs = our_tree(shapes, depth).finest, ocnn_tree(shapes, depth)
    x = torch.randn(len(level), channels, requires_grad=True)
    occupied = x.detach()[level.occupied].requires_grad_()
    conv = oe.nn.Conv(channels, channels)
    runners = {
        "ours": partial(both_passes, conv, x, level),
        "ours forward": torch.no_grad()(partial(conv, x, level)),
        "spconv forward": spconv_forward(x, conv.weight, level, len(shapes)),
    }
    for method in CPU_METHODS:
        layer = ocnn_conv(conv.weight, method)
        torch.testing.assert_close(layer(x, theirs, depth), conv(x, level), atol=1e-4, rtol=1e-4)
        runners[method] = partial(both_passes, layer, x, theirs, depth)
        layer = ocnn_conv(conv.weight, method, occupied_only=True)
        runners[f"{method} occupied"] = partial(both_passes, layer, occupied, theirs, depth)
    ms = race(runners, rounds=3)
    ocnn = min(ms[method] for method in CPU_METHODS)
    return {
        "depth": depth,
        "channels": channels,
        "nodes": len(level),
        "ours": ms["ours"],
        "ocnn": ocnn,
        "speed-up": round(ocnn / ms["ours"], 1),
        "ocnn occupied only": min(ms[f"{method} occupied"] for method in CPU_METHODS),
        "ours forward": ms["ours forward"],
        "spconv forward": ms["spconv forward"],
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    rows = [measure(*case) for case in CASES]
    mean = round(geometric_mean(row["speed-up"] for row in rows), 1)
    store("conv", rows, ["ocnn", "spconv"], data="8 built-in shapes", unit="ms", seed=0, mean_speed_up=mean)
    print("Geometric mean of the speed-ups:", mean)
