"""The dense conditional random field that tidies a segmentation, solved by mean field.

Labels x cost  sum_i -log p_i(x_i)  +  sum_{i<j} mu(x_i, x_j) [w1 k1(i, j) + w2 k2(i, j)].
k1 is a Gaussian of the distance between two points. k2 is another, times a Gaussian of the distance between
their normals, so it stops at creases. Each is divided by sqrt(d_i d_j), where d_i is its sum over all j:
without that, sampling a shape twice as densely would double the pull of the neighbors.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud, scan
from ..geometry.cloud import as_tensor, unit_radius
from .gaussian import GaussianSum

FIT_STEPS, FIT_POINTS, FIT_RATE = 90, 640, 0.06
# A network errs less on its own training shapes than on new ones, and those are what the fit usually sees.
# So moving a parameter from its start has a price.
PRIOR = 0.01


class CRF(torch.nn.Module):
    """``crf(probabilities, cloud)`` refines each point's probabilities by those of all other points.

    mu: (parts, parts), the cost of two labels side by side. It starts at 1 for any two that differ.
    weights: (2,), w1 and w2.
    widths: (3,), of k1's positions, k2's positions and k2's normals. The first two are in units of the
        cloud's radius, the root mean square distance from its centroid.
    """

    parts: int
    mu: Tensor
    weights: Tensor
    widths: Tensor
    _start: tuple[Tensor, Tensor, Tensor]

    def __init__(
        self, parts: int, weights: Sequence[float] = (2, 4), widths: Sequence[float] = (0.1, 0.3, 0.3)
    ) -> None:
        super().__init__()
        if not isinstance(parts, Integral) or parts < 1:
            raise ValueError(f"parts must be a whole number, 1 or more, not {parts!r}.")
        if np.shape(weights) != (2,) or not all(0 <= weight < np.inf for weight in weights):
            raise ValueError(f"weights must be 2 finite numbers, 0 or more, not {weights!r}.")
        if np.shape(widths) != (3,) or not all(0 < width < np.inf for width in widths):
            raise ValueError(f"widths must be 3 finite numbers above 0, not {widths!r}.")
        self.parts = parts
        self._start = 1 - torch.eye(parts), as_tensor(weights).float(), as_tensor(widths).float()
        self.mu, self.weights, self.widths = (torch.nn.Buffer(value.clone()) for value in self._start)

    def extra_repr(self) -> str:
        weights, widths = ([round(x, 2) for x in values.tolist()] for values in (self.weights, self.widths))
        return f"parts={self.parts}, weights={weights}, widths={widths}"

    def forward(self, probabilities: Tensor, cloud: Cloud, steps: int = 5) -> Tensor:
        """Refined probabilities (P, parts). A cloud without normals gets estimated ones."""
        return self.iterations(probabilities, cloud, steps)[-1]

    def iterations(self, probabilities: Tensor, cloud: Cloud, steps: int = 5) -> list[Tensor]:
        """The probabilities (P, parts) before the first step and after each one: steps + 1 tensors."""
        given = self._checked(probabilities, cloud)
        points, normals = (part.to(given.device) for part in _geometry(cloud))
        mu, weights, widths = (value.to(given) for value in (self.mu, self.weights, self.widths))
        return list(_mean_field(given, points, normals, mu, weights, widths, steps))

    def fit(self, examples: Sequence[tuple[Tensor, Cloud]], steps: int = 5, seed: int = 0) -> CRF:
        """Fit mu, weights and widths to pairs of probabilities (P, parts) and a labelled cloud. Returns self.

        Each call starts afresh from the constructor's values. Keep the test shapes out of ``examples``.
        The cost is fixed: FIT_STEPS steps of Adam through ``steps`` of mean field, each on one example.
        """
        if len(examples) == 0:
            raise ValueError("examples is empty. Give at least 1 pair of probabilities and a labelled Cloud.")
        prepared = [self._example(*example) for example in examples]
        random = np.random.default_rng(seed)
        # Each parameter is its start times exp(change), so none changes sign and mu's diagonal stays 0.
        changes = [torch.zeros_like(value, requires_grad=True) for value in self._start]
        optimizer = torch.optim.Adam(changes)

        def changed() -> list[Tensor]:
            mu, weights, widths = (v * change.exp() for v, change in zip(self._start, changes, strict=True))
            return [(mu + mu.T) / 2, weights, widths]

        with torch.enable_grad():
            for step, index in enumerate(np.resize(random.permutation(len(prepared)), FIT_STEPS)):
                # The kernels are normalised, so a sample of the points behaves like the whole cloud.
                rows = torch.from_numpy(random.permutation(len(prepared[index][0]))[:FIT_POINTS])
                given, points, normals, labels = (part[rows] for part in prepared[index])
                mu, weights, widths = changed()
                *_, refined = _mean_field(given, points, normals, mu, weights, widths, steps)
                loss = _loss(refined, labels) + PRIOR * sum(change.square().sum() for change in changes)
                optimizer.param_groups[0]["lr"] = FIT_RATE * (1 - step / FIT_STEPS)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        self.mu, self.weights, self.widths = (value.detach().to(self.mu) for value in changed())
        return self

    def _checked(self, probabilities: Tensor, cloud: Cloud) -> Tensor:
        """The probabilities (P, parts) as float32, with rows that add up to 1."""
        if not isinstance(cloud, Cloud):
            raise ValueError(
                f"The CRF needs a Cloud, not a {type(cloud).__name__}. Scan a mesh: oe.scan(mesh)."
            )
        given = as_tensor(probabilities).float()
        if given.shape != (len(cloud), self.parts):
            raise ValueError(
                f"The probabilities have shape {tuple(given.shape)}, but there are {len(cloud)} points and "
                f"{self.parts} parts. Give a row per point and a column per part."
            )
        totals = given.sum(1, keepdim=True)
        if not ((given >= 0).all() and ((totals - 1).abs() < 0.01).all()):
            raise ValueError(
                "Probabilities must be 0 or more, and each row must add up to 1. For a network's scores, "
                "pass scores.softmax(1)."
            )
        return given / totals

    def _example(self, probabilities: Tensor, cloud: Cloud) -> list[Tensor]:
        """Probabilities, points, normals and labels on the CPU, where fitting is repeatable."""
        given = self._checked(probabilities, cloud)
        if cloud.labels is None or not 0 <= cloud.labels.max() < self.parts:
            raise ValueError(
                f"To fit the CRF, each Cloud needs labels from 0 to {self.parts - 1}. "
                "Points labelled -1 are not scored."
            )
        return [part.cpu() for part in (given, *_geometry(cloud), cloud.labels)]


def _geometry(cloud: Cloud) -> tuple[Tensor, Tensor]:
    """Points (P, dim) about their centroid, in units of the cloud's radius, and normals (P, dim)."""
    normals = scan(cloud).normals
    assert normals is not None
    return unit_radius(cloud.points), normals


def _mean_field(
    given: Tensor, points: Tensor, normals: Tensor, mu: Tensor, weights: Tensor, widths: Tensor, steps: int
) -> Iterator[Tensor]:
    """The given probabilities (P, parts), then those after each step."""
    if not isinstance(steps, Integral) or steps < 0:
        raise ValueError(f"steps must be a whole number, 0 or more, not {steps!r}.")
    kernels = [
        GaussianSum(points / widths[0]),
        GaussianSum(torch.cat([points / widths[1], normals / widths[2]], 1)),
    ]
    scales = [kernel(torch.ones_like(given[:, :1])).rsqrt() for kernel in kernels]  # 1 / sqrt(d), (P, 1)
    evidence, belief = given.log(), given
    yield belief
    for _ in range(steps):
        votes = torch.zeros_like(belief)
        for weight, kernel, scale in zip(weights, kernels, scales, strict=True):
            own = scale * belief
            votes = votes + weight * scale * (kernel(own) - own)  # a point does not vote for itself
        belief = (evidence - votes @ mu).softmax(1)
        yield belief


def _loss(refined: Tensor, labels: Tensor) -> Tensor:
    """1 - IoU, made smooth, from probabilities (P, parts) and labels (P,).

    Cross-entropy would not do: it punishes the CRF for the confidence that it adds even where it is right.
    """
    truth = labels[:, None] == torch.arange(refined.shape[1])
    refined = refined * (labels >= 0)[:, None]
    both = (refined * truth).sum(0)
    either = refined.sum(0) + truth.sum(0) - both
    return 1 - ((both + 1) / (either + 1)).mean()
