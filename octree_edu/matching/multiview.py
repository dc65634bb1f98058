"""What the descriptor and the recognition network share: one image network for every view, then a maximum.

After Su et al. 2015. An item is a point or a whole shape; B counts items, V the views of each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import InitVar, dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from ..data.cache import builder_fingerprint, cached, fingerprint
from ..models import trunks
from . import views
from .view_settings import Network

WEIGHT_DECAY = 5e-4
PIXELS_AT_ONCE = 2**17  # outside training, views go through the trunk in batches of about this size


@dataclass
class Inputs:
    """``inputs(number)`` is what the network reads of an item. A checkpoint knows only the ``name``."""

    name: str
    item: InitVar[Callable[[int], Tensor]]

    def __post_init__(self, item: Callable[[int], Tensor]) -> None:
        self._item = item

    def __call__(self, number: int) -> Tensor:
        return self._item(number)


class MultiView(torch.nn.Module):
    """Views (B, V, 4, H, H), uint8, to one row (B, width) each, whatever their order.

    Rows that a frozen trunk has made before pass straight through: see ``inputs``.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.trunk = trunks.Trunk(network.trunk, network.stages, network.pretrained)
        self.trunk.requires_grad_(not network.frozen)
        self.width = self.trunk.channels * network.grid**2
        self.train()

    def train(self, mode: bool = True) -> MultiView:
        super().train(mode)
        self.trunk.train(mode and not self.network.frozen)  # or its batch norm would go on learning
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(next(self.parameters()).device)
        if inputs.is_floating_point() and inputs.shape[1:] == (self.width,):
            return inputs.float()
        if inputs.ndim != 5:
            raise ValueError(f"Views have shape (B, V, 4, H, H), not {tuple(inputs.shape)}. Stack them.")
        maps = adaptive_avg_pool2d(self.trunk(inputs.flatten(0, 1)), self.network.grid)
        return maps.reshape(len(inputs), -1, self.width).amax(1)

    def inputs(self, draw: Callable[[int], Tensor], count: int, key: Any) -> Inputs:
        """From an item's number to the network's input, at the least cost. ``draw`` gives an item's views.

        A frozen trunk's features are kept on disk under ``key``, which must hold all that ``draw`` depends
        on. Small views are kept in memory. Large ones are drawn anew: the paper's take 7 MB a point.
        """
        name = fingerprint((key, self.network.size))
        if not self.network.frozen:
            return Inputs(name, cache(draw) if self.network.size <= 64 else draw)

        @torch.no_grad()
        def compute() -> dict[str, Tensor]:
            return {"features": torch.cat([self(each).half().cpu() for each in in_batches(draw, count)])}

        key = (name, self.network.grid, self.trunk.state_dict(), builder_fingerprint(views, trunks))
        return Inputs(name, torch.from_numpy(cached("views", key, compute)["features"]).__getitem__)


def in_batches(item: Callable[[int], Tensor], count: int) -> Iterator[Tensor]:
    """Items 0 to count - 1, stacked a few at a time."""
    waiting = []
    for number in range(count):
        waiting.append(item(number))
        if len(waiting) * waiting[0].numel() >= 4 * PIXELS_AT_ONCE or number == count - 1:
            yield torch.stack(waiting)
            waiting = []
