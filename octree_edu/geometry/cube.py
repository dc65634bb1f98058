"""The cube (a square, in 2D) that ties a tree to the user's coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from math import isfinite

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
        low, high = (
            torch.stack(ends).cpu().double() for ends in zip(*map(torch.aminmax, points.T), strict=True)
        )
        if bounds is None:
            size = float((high - low).max()) or 1.0  # a single point has no extent
            return cls(tuple(((low + high - size) / 2).tolist()), size)

        try:
            start, stop = map(float, bounds)
        except (TypeError, ValueError):
            raise ValueError(f"bounds must be two numbers, such as (-1, 1), not {bounds!r}.") from None
        if not (start < stop and isfinite(stop - start)):
            raise ValueError(f"bounds must be finite, with the lower one first, not {bounds!r}.")
        # Compared in the points' own precision: float32's 0.1 lies inside bounds that end at 0.1.
        if low.min().to(points.dtype) < start or high.max().to(points.dtype) > stop:
            outside = int(((points < start) | (points > stop)).any(1).sum())
            raise ValueError(
                f"{outside} of {len(points)} points lie outside the bounds [{start:g}, {stop:g}]: "
                f"coordinates range from {float(low.min()):.9g} to {float(high.max()):.9g}. "
                "Widen the bounds, or leave them out to fit a cube."
            )
        return cls((start,) * points.shape[1], stop - start)

    def to_unit(self, points: Tensor) -> Tensor:
        """The user's coordinates (..., dim) as float64 in [0, 1]. Survey coordinates do not fit float32."""
        points = points.double()
        return (points - points.new_tensor(self.corner)) / self.size

    def from_unit(self, points: Tensor) -> Tensor:
        """Unit coordinates (..., dim) back in the user's, as float64."""
        points = points.double()
        return points * self.size + points.new_tensor(self.corner)
