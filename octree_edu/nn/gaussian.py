"""Sums over all pairs of points, weighted by a Gaussian, without ever holding all pairs.

Two shortcuts make the cost linear. Points that share a small cell act as one source, at their mean. And a
tile of nearby points skips the sources that are out of its reach. P counts points, S sources, F features.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

EXACT_UP_TO = 1024  # points; so few take no shortcut
CELL = 0.75  # the edge of a source's cell, in widths
REACH = 3.5  # in widths; the Gaussian is 0.002 there
TILE_PAIRS = 2**17  # few enough to stay in the processor's cache


def gaussian(targets: Tensor, sources: Tensor) -> Tensor:
    """exp(-|t - s|^2 / 2), (P, S), for targets (P, F) and sources (S, F)."""
    # -|t - s|^2 / 2 = t.s - |t|^2 / 2 - |s|^2 / 2 is one matrix product. Centring keeps its terms small.
    centre = targets.detach().mean(0)
    targets, sources = targets - centre, sources - centre
    half_t, half_s = (x.square().sum(1, keepdim=True) / -2 for x in (targets, sources))
    left = torch.cat([targets, half_t, torch.ones_like(half_t)], 1)
    right = torch.cat([sources, torch.ones_like(half_s), half_s], 1)
    return (left @ right.T).clamp_(-30, 0).exp_()  # processors are very slow on numbers next to zero


class GaussianSum:
    """Called on values (P, C), gives sum over j of exp(-|f_i - f_j|^2 / 2) values_j, (P, C), j = i included.

    features: (P, F), already divided by the Gaussian's widths.
    """

    def __init__(self, features: Tensor) -> None:
        self.features = features
        self.all_pairs = gaussian(features, features) if len(features) <= EXACT_UP_TO else None
        if self.all_pairs is None:
            self.source_of = _cell_numbers(features / CELL)
            counts = self.source_of.bincount()
            self.sources = _add_up(features, self.source_of, len(counts)) / counts[:, None]
            rows, near = (torch.arange(len(x), device=features.device) for x in (features, self.sources))
            self.tiles = list(self._split(rows, near))

    def __call__(self, values: Tensor) -> Tensor:
        if self.all_pairs is not None:
            return self.all_pairs @ values
        totals = _add_up(values, self.source_of, len(self.sources))
        sums = torch.empty_like(values)
        for rows, near in self.tiles:
            weights = gaussian(self.features.index_select(0, rows), self.sources.index_select(0, near))
            sums[rows] = weights @ totals.index_select(0, near)
        return sums

    def _split(self, rows: Tensor, near: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Tiles, as rows of points and rows of the sources in their reach: halve until the pairs are few."""
        targets, sources = self.features.index_select(0, rows), self.sources.index_select(0, near)
        low, high = targets.aminmax(dim=0)
        near = near[(sources - sources.clamp(low, high)).norm(dim=1) <= REACH]
        if len(rows) * len(near) <= TILE_PAIRS or len(rows) == 1:
            yield rows, near
        else:
            for half in rows[targets[:, (high - low).argmax()].argsort(stable=True)].chunk(2):
                yield from self._split(half, near)


def _cell_numbers(features: Tensor) -> Tensor:
    """Number the occupied unit cells from 0, and give each point's (P,). No key can overflow this way."""
    numbers = torch.zeros(len(features), dtype=torch.int64, device=features.device)
    for column in features.round().long().T:
        column = column - column.min()
        numbers = (numbers * (column.max() + 1) + column).unique(return_inverse=True)[1]
    return numbers


def _add_up(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """The sum (count, C) of the values (P, C) in each of the groups (P,)."""
    return values.new_zeros(count, values.shape[1]).index_add(0, groups, values)
