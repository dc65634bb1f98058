"""Points, with their normals and labels."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .limits import MAX_POINTS, check_limit


def as_tensor(values: ArrayLike | Tensor) -> Tensor:
    """A tensor that shares no memory with ``values``. Python floats become float64."""
    if isinstance(values, Tensor):
        return values.detach().clone(memory_format=torch.contiguous_format)
    return torch.from_numpy(np.array(values, order="C"))


def as_points(values: ArrayLike | Tensor, name: str = "points") -> Tensor:
    """Checked coordinates, (P, 2) or (P, 3): float32 stays, all else becomes float64."""
    if getattr(values, "ndim", 0) == 2:  # before the copy: an array may be a view, or a file on disk
        check_limit(np.shape(values)[0], MAX_POINTS, name, "Keep every tenth, say: points[::10].")
    points = as_tensor(values)
    if points.numel() == 0:
        raise ValueError(f"There are no {name}: at least 1 is needed.")
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"The {name} must have shape (P, 3) or (P, 2), not {tuple(points.shape)}.")
    if points.dtype != torch.float32:
        points = points.double()
    if not points.sum().isfinite():  # one cheap pass; the rows are looked for only on failure
        bad = (~points.isfinite()).any(1).nonzero()[:, 0]
        if len(bad):
            raise ValueError(
                f"{len(bad)} of {len(points)} {name} hold NaN or infinity, the first at index {int(bad[0])}. "
                "Remove those rows."
            )
    return points


def unit_radius(points: Tensor) -> Tensor:
    """Points (P, dim) about their centroid, as float32, at a root mean square distance of 1 from it."""
    points = points.double()  # centred first: survey coordinates do not fit float32
    points = points - points.mean(0)
    return (points / (float(points.square().sum(1).mean().sqrt()) or 1.0)).float()


class Cloud:
    """A set of points in 3D or 2D, held as tensors.

    points: (P, dim), float64 unless given as float32.
    normals: (P, dim) float32, scaled to unit length (a zero normal stays zero), or None.
    labels: (P,) int64, or None.
    """

    def __init__(
        self,
        points: ArrayLike | Tensor,
        normals: ArrayLike | Tensor | None = None,
        labels: ArrayLike | Tensor | None = None,
    ) -> None:
        self.points = as_points(points)
        self.normals = None if normals is None else self._checked_normals(normals)
        self.labels = None if labels is None else self._checked_labels(labels)

    def _checked_normals(self, values: ArrayLike | Tensor) -> Tensor:
        normals = as_points(values, "normals").to(self.points.device, torch.float32)
        if normals.shape != self.points.shape:
            raise ValueError(
                f"The normals have shape {tuple(normals.shape)} and the points {tuple(self.points.shape)}. "
                "Give one normal per point."
            )
        return normals / normals.norm(dim=1, keepdim=True).clamp(min=1e-30)

    def _checked_labels(self, values: ArrayLike | Tensor) -> Tensor:
        if not isinstance(values, Tensor) and np.asarray(values).dtype.kind not in "biuf":
            raise ValueError("Labels must be whole numbers. Number the parts from 0.")
        labels = as_tensor(values).to(self.points.device)
        if labels.shape != (len(self),):
            raise ValueError(
                f"The labels have shape {tuple(labels.shape)}, but there are {len(self)} points. "
                "Give one label per point."
            )
        if labels.is_floating_point() and (labels != labels.round()).any():
            raise ValueError("Labels must be whole numbers. Number the parts from 0.")
        return labels.long()

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> Cloud:
        """The points chosen by a slice, a mask or indices."""
        rows = [int(rows)] if isinstance(rows, int) or getattr(rows, "ndim", None) == 0 else rows
        normals, labels = (None if part is None else part[rows] for part in (self.normals, self.labels))
        return Cloud(self.points[rows], normals, labels)

    def __repr__(self) -> str:
        extras = [name for name in ("normals", "labels") if getattr(self, name) is not None]
        return (
            f"Cloud({len(self):,} points in {self.dim}D{', with ' if extras else ''}{' and '.join(extras)})"
        )
