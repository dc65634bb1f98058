"""Eigenvalues of many small symmetric matrices, in closed form.

``torch.linalg.eigh`` solves them one by one, which costs more than a training step on the same cells.
"""

from math import pi

import torch
from torch import Tensor


def eigenvalues(matrices: Tensor) -> Tensor:
    """Symmetric (N, dim, dim), dim 2 or 3, to their eigenvalues (N, dim), smallest first."""
    entries = matrices.permute(1, 2, 0).contiguous()  # (dim, dim, N): each entry is one flat vector
    if len(entries) == 2:
        (a, b), (_, c) = entries
        mean, radius = (a + c) / 2, torch.hypot((a - c) / 2, b)
        return torch.stack([mean - radius, mean + radius], dim=1)

    # With its mean eigenvalue removed and its spread scaled to 1, the matrix has the characteristic
    # equation x^3 - 3x = det, which x = 2 cos(angle) turns into 2 cos(3 angle) = det.
    (a, d, e), (_, b, f), (_, _, c) = entries
    mean = (a + b + c) / 3
    a, b, c = a - mean, b - mean, c - mean
    spread = ((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6).sqrt()
    a, b, c, d, e, f = torch.stack([a, b, c, d, e, f]) / spread.clamp(min=1e-30)
    determinant = a * (b * c - f * f) - d * (d * c - e * f) + e * (d * f - b * e)
    angle = (determinant / 2).clamp(-1, 1).acos() / 3
    turns = angle.new_tensor([[2 * pi / 3], [4 * pi / 3], [0]])
    return (mean + 2 * spread * (angle + turns).cos()).T


def smallest_axis(matrices: Tensor) -> Tensor:
    """The unit eigenvector (N, dim) of each smallest eigenvalue, with its largest component positive.

    For a covariance this is the normal of the least-squares plane.
    """
    entries = matrices.permute(1, 2, 0).contiguous()  # (dim, dim, N)
    entries = entries / entries.abs().amax((0, 1)).clamp(min=1e-30)
    identity = torch.eye(len(entries), dtype=entries.dtype, device=entries.device)[:, :, None]
    # A factor (value * I - A) wipes out that eigenvalue's axis, so only the axis we want is left.
    first, *rest = (value * identity - entries for value in eigenvalues(entries.permute(2, 0, 1)).T[1:])
    product = (first[:, :, None] * rest[0]).sum(1) if rest else first
    weight, column = product.diagonal().max(1)
    axis = product.gather(0, column.expand(1, len(entries), -1))[0].T.contiguous()

    tied = weight < torch.finfo(matrices.dtype).eps ** (1 / 3)  # a line or a ball: nothing is left
    if tied.any():
        found = torch.linalg.eigh(entries.permute(2, 0, 1)[tied].cpu()).eigenvectors[:, :, 0].to(axis.device)
        axis[tied] = found * found.gather(1, found.abs().argmax(1, keepdim=True)).sign()
    return axis / axis.norm(dim=1, keepdim=True)
