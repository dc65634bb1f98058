"""Dense training pairs for a class of labelled shapes. Only part labels go in, never landmarks."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor

from ..data.cache import builder_fingerprint, cached, content_of
from ..geometry import Cloud, Shape, farthest_points, sample_surface
from . import registration

OVERSAMPLING = 5  # random points drawn for each one kept


class TrainingPairs(NamedTuple):
    """``samples[i].points[k]`` corresponds to ``samples[j].points[maps[i, j][k]]``, unless that is -1."""

    samples: list[Cloud]  # each shape's ``spread_sample``, in its own coordinates
    maps: dict[tuple[int, int], Tensor]  # with (i, j) there is always (j, i)


def spread_sample(shape: Shape, count: int) -> Cloud:
    """Up to ``count`` evenly spaced points, always the same, with a mesh's normals and labels. Cached.

    They come farthest first, so the first hundred are evenly spaced too.
    """
    if isinstance(shape, Cloud):
        return shape[farthest_points(shape.points, min(count, len(shape)))]

    def compute() -> dict[str, Tensor]:
        cloud = spread_sample(sample_surface(shape, OVERSAMPLING * count), count)
        return {name: part for name, part in vars(cloud).items() if part is not None}

    key = (content_of(shape), count, OVERSAMPLING, builder_fingerprint(sample_surface, farthest_points))
    return Cloud(**cached("spread", key, compute))


def training_pairs(shapes: Sequence[Shape], points: int = 2000, partners: int = 3) -> TrainingPairs:
    """Sample labelled shapes of one class, and register each with the next ``partners`` in the list.

    The list wraps round, so every shape is in up to ``2 * partners`` registrations. Each is cached on disk.
    """
    if len(shapes) < 2:
        raise ValueError(f"Pairs need at least 2 shapes of a class, not {len(shapes)}.")
    if not isinstance(partners, Integral) or partners < 1:
        raise ValueError(f"partners must be a whole number, 1 or more, not {partners!r}.")
    samples = [spread_sample(shape, points) for shape in shapes]
    maps: dict[tuple[int, int], Tensor] = {}
    for step in range(1, min(partners, len(shapes) // 2) + 1):
        for i in range(len(shapes)):
            j = (i + step) % len(shapes)
            if (i, j) not in maps:
                maps[i, j], maps[j, i] = _registered(samples[i], samples[j])
    return TrainingPairs(samples, maps)


def _registered(a: Cloud, b: Cloud) -> tuple[Tensor, Tensor]:
    def compute() -> dict[str, Tensor]:
        found = registration.register(a, b)
        return {"a_to_b": found.a_to_b, "b_to_a": found.b_to_a}

    arrays = cached("registration", (vars(a), vars(b), builder_fingerprint(registration)), compute)
    return torch.from_numpy(arrays["a_to_b"]), torch.from_numpy(arrays["b_to_a"])
