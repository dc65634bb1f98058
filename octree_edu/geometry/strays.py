"""The one rule for the false returns that scans have far from their object."""

from torch import Tensor


def near_rows(points: Tensor) -> Tensor:
    """(P,) bool: the points (P, dim) that lie at most twice as far from the middle as 99% of them do."""
    reach = (points - points.median(0).values).norm(dim=1)  # one stray can carry a mean anywhere
    return reach <= 2 * reach.kthvalue(len(reach) - len(reach) // 100).values
