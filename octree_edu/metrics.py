"""Scores for shapes, for part labels and for maps between shapes."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .geometry import Cloud, Shape, knn, sample_surface
from .geometry.cloud import as_points, as_tensor
from .geometry.gaps import gaps_to
from .geometry.geodesics import geodesic_distances, places_of, surface_area
from .tree import Tree

Surface = Shape | Tree | Tensor | np.ndarray
SAMPLES = 10_000  # points taken from a mesh or from patches


def _points(surface: Surface, seed: int) -> Tensor:
    """(P, dim) float64 on the CPU, with P = 0 for an empty shape."""
    if isinstance(surface, Tree):
        surface = surface.to_points()  # type: ignore[attr-defined]
    elif hasattr(surface, "faces"):
        surface = sample_surface(surface, SAMPLES, seed) if len(surface.faces) else torch.zeros(0, 3)  # type: ignore[arg-type]
    points = surface.points if isinstance(surface, Cloud) else surface
    return as_points(points).cpu().double() if len(points) else torch.zeros(0, 3)


def _gaps(a: Surface, b: Surface) -> tuple[Tensor, Tensor]:
    """The distance from each point of a to b, and from each of b to a. Infinite if either is empty."""
    first, second = _points(a, seed=0), _points(b, seed=1)
    if len(first) == 0 or len(second) == 0:
        return torch.tensor([torch.inf]), torch.tensor([torch.inf])
    return gaps_to(second, first), gaps_to(first, second)


def chamfer(a: Surface, b: Surface) -> float:
    """The mean squared distance from a to b, plus that from b to a, in the shapes' own units.

    Points count as given; a mesh or a tree of patches is sampled with 10,000. An empty shape gives infinity.
    """
    return chamfer_and_f_score(a, b)[0]


def f_score(a: Surface, b: Surface, threshold: float = 0.02) -> float:
    """The harmonic mean of the shares of a and of b within threshold of the other; 0 if one is empty."""
    return chamfer_and_f_score(a, b, threshold)[1]


def chamfer_and_f_score(a: Surface, b: Surface, threshold: float = 0.02) -> tuple[float, float]:
    """Both scores from one search for nearest points."""
    both = _gaps(a, b)
    precision, recall = (float((gaps <= threshold).double().mean()) for gaps in both)
    harmonic = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return sum(float(gaps.square().mean()) for gaps in both), harmonic


def _label_pair(predicted: ArrayLike | Tensor, truth: ArrayLike | Tensor) -> tuple[Tensor, Tensor]:
    """Both (P,) on the CPU, without the points whose truth is negative: those are unlabelled."""
    guess, true = as_tensor(predicted).cpu(), as_tensor(truth).cpu()
    if guess.ndim != 1 or guess.shape != true.shape:
        raise ValueError(
            f"Predicted and true labels must both have shape (P,), not {tuple(guess.shape)} "
            f"and {tuple(true.shape)}."
        )
    known = true >= 0
    if not known.any():
        raise ValueError("There is nothing to score: at least 1 true label of 0 or more is needed.")
    return guess[known].long(), true[known].long()


def accuracy(predicted: ArrayLike | Tensor, truth: ArrayLike | Tensor) -> float:
    """The share of labels (P,) that are right."""
    guess, true = _label_pair(predicted, truth)
    return float((guess == true).double().mean())


def iou(predicted: ArrayLike | Tensor, truth: ArrayLike | Tensor, parts: int, rule: str = "all") -> float:
    """One shape's intersection over union, averaged over parts. Labels are (P,), from 0 to parts - 1.

    rule="all", PointNet's: over all the category's parts; one absent from both sides scores 1.
    rule="present", ocnn's: over the parts in the truth.
    """
    if rule not in ("all", "present"):
        raise ValueError(f'rule must be "all" or "present", not {rule!r}.')
    guess, true = _label_pair(predicted, truth)
    low, high = torch.cat([guess, true]).aminmax()
    if low < 0 or high >= parts:
        raise ValueError(
            f"With {parts} parts, labels run from 0 to {parts - 1}; these run from {low} to {high}."
        )
    confusion = torch.bincount(true * parts + guess, minlength=parts**2).view(parts, parts).double()
    both = confusion.diagonal()
    scores = (both / (confusion.sum(0) + confusion.sum(1) - both)).nan_to_num(1.0)
    return float(scores.mean() if rule == "all" else scores[confusion.sum(1) > 0].mean())


def _indices(values: ArrayLike | Tensor, count: int, name: str) -> Tensor:
    rows = as_tensor(values).cpu()
    if rows.ndim != 1 or len(rows) == 0 or rows.is_floating_point() or rows.dtype == torch.bool:
        raise ValueError(
            f"{name} must be indices of shape (L,), not {rows.dtype} of shape {tuple(rows.shape)}."
        )
    rows = rows.long()
    if rows.min() < 0 or rows.max() >= count:
        raise ValueError(
            f"{name} must run from 0 to {count - 1}; these run from {rows.min()} to {rows.max()}."
        )
    return rows


class GeodesicError:
    """How far along a target's surface each landmark's match is from the truth, over the root of its area.

    truth: the target's own landmarks (L,), as indices of its vertices or points.
    groups: lists of landmark numbers, 0 to L - 1, that a symmetry may exchange.
    The distances (L, V) are solved once, by ``geodesic_distances``, so that many maps can be scored.
    """

    def __init__(
        self, target: Shape, truth: ArrayLike | Tensor, groups: Iterable[Sequence[int]] = ()
    ) -> None:
        places = places_of(target).nan_to_num(0, 0, 0)  # a vertex that no face uses may hold anything
        rows = _indices(truth, len(places), "The true landmarks")
        self.alike = torch.eye(len(rows), dtype=torch.bool)
        for group in groups:
            members = _indices(group, len(rows), "A group's landmark numbers")
            self.alike[members[:, None], members] = True
        self.distances = geodesic_distances(target, places[rows], places) / surface_area(target) ** 0.5

    def strict(self, matched: ArrayLike | Tensor) -> Tensor:
        """The errors (L,) of the vertices or points (L,) that a map gives for the source's landmarks."""
        return self._to_each(matched).diagonal()

    def symmetric(self, matched: ArrayLike | Tensor) -> Tensor:
        """Likewise, to the nearest landmark of the group. Lenient: all legs may be sent to one leg."""
        return self._to_each(matched).where(self.alike, torch.inf).amin(0)

    def _to_each(self, matched: ArrayLike | Tensor) -> Tensor:
        rows = _indices(matched, self.distances.shape[1], "The matches")
        if len(rows) != len(self.distances):
            raise ValueError(
                f"There are {len(self.distances)} landmarks but {len(rows)} matches. "
                "Index the map with the source's landmarks."
            )
        return self.distances[:, rows]


def error_curve(errors: ArrayLike | Tensor, thresholds: ArrayLike | Tensor) -> Tensor:
    """For each threshold (T,), the share of the errors that are at most that large."""
    return (as_tensor(errors).reshape(-1, 1) <= as_tensor(thresholds)).double().mean(0)


def coverage(target: Shape, matched: ArrayLike | Tensor, radius: float = 0.05) -> Tensor:
    """The share of a target's surface that is near a match. Compare only maps of the same M source points.

    matched: indices (M,) into the target, or (N, M) for the shares (N,) of N maps.
    radius: how near, in a straight line, over the root of the target's area.
    """
    places, sample, maps = places_of(target), _points(target, seed=0), as_tensor(matched)
    gaps = [
        knn(places[_indices(rows, len(places), "The matches")], sample)[0] for rows in torch.atleast_2d(maps)
    ]
    return (
        (torch.stack(gaps) <= radius * surface_area(target) ** 0.5)
        .double()
        .mean((1, 2))
        .view(maps.shape[:-1])
    )
