"""The cube (a square, in 2D) that ties a tree to the user's coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from math import isfinite
from operator import sub

import torch
from torch import Tensor


@dataclass(frozen=True)
class Cube:
    """A closed cube: its lowest corner and its edge, in the user's units."""

    corner: tuple[float, ...]
    size: float

    @classmethod
    def around(cls, points: Tensor, bounds: tuple[float, float] | None = None) -> Cube:
        """The smallest cube centred on points (P, dim), or ``[low, high]^dim`` if bounds are given."""
        ends = torch.stack([end for column in points.T for end in torch.aminmax(column)]).cpu()
        lows, highs = ends.view(-1, 2).T.tolist()
        if bounds is None:
            size = max(map(sub, highs, lows)) or 1.0  # a single point has no extent
            return cls(tuple((low + high - size) / 2 for low, high in zip(lows, highs, strict=True)), size)

        try:
            start, stop = map(float, bounds)
        except (TypeError, ValueError):
            raise ValueError(f"bounds must be two numbers, such as (-1, 1), not {bounds!r}.") from None
        if not (start < stop and isfinite(stop - start)):
            raise ValueError(f"bounds must be finite, with the lower one first, not {bounds!r}.")
        # Compared in the points' own precision: float32's 0.1 lies inside bounds that end at 0.1.
        if ends.min() < start or ends.max() > stop:
            outside = int(((points < start) | (points > stop)).any(1).sum())
            raise ValueError(
                f"{outside} of {len(points)} points lie outside the bounds [{start:g}, {stop:g}]: "
                f"coordinates range from {min(lows):.9g} to {max(highs):.9g}. "
                "Widen the bounds, or leave them out to fit a cube."
            )
        return cls((start,) * points.shape[1], stop - start)

    def to_unit(self, points: Tensor) -> Tensor:
        """The user's coordinates (..., dim) as float64 in [0, 1]. Survey coordinates do not fit float32."""
        return (points.double() - points.new_tensor(self.corner, dtype=torch.float64)).div_(self.size)

    def from_unit(self, points: Tensor) -> Tensor:
        """Unit coordinates (..., dim) back in the user's, as float64."""
        points = points.double()
        return points * self.size + points.new_tensor(self.corner)
