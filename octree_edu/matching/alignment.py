"""Where a registration starts: one turn for the whole shape, then a map from box to box for each part.

A box has 24 ways to lie on another, and a label may cover four legs. Both choices are made from the largest
part outwards, so that parts stay attached to each other. Nothing is ever mirrored: left stays left.
Points are numpy arrays (P, 3), about their centroid and at unit radius.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..geometry.nearest import kd_tree

APART = 1e3  # as a further coordinate, this times a label keeps a search within the label
TOUCHING = 8  # a point touches so many nearest points
CRUMB = 0.03  # a piece with less than this share of its label is no instance of its own
TURN_COST = 0.1  # of turning a part half round against the whole shape, in the part's squared radii
PROBES = 200  # about so many points judge a turn of the whole, and a third as many a box


class Boxes(NamedTuple):
    """Shape A with each part in its partner's box. Partners share a piece number; -1 marks no partner."""

    points: np.ndarray  # (A, 3)
    maps: np.ndarray  # (A, 3, 3): the linear map that each point went through, for row vectors
    pieces_a: np.ndarray  # (A,)
    pieces_b: np.ndarray  # (B,)


@cache
def cube_turns() -> np.ndarray:
    """The 24 rotations (24, 3, 3) that take a cube to itself. The other 24 symmetries are mirrors."""
    from scipy.spatial.transform import Rotation

    return Rotation.create_group("O").as_matrix().round()


def principal_axes(points: np.ndarray) -> np.ndarray:
    """Right-handed unit rows (3, 3), from the direction in which the points spread least to the widest."""
    centred = points - points.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T
    return axes * np.sign(np.linalg.det(axes))


def axis_turns(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The 24 rotations (24, 3, 3) for which ``a @ turn`` has its principal axes on those of ``b``."""
    return principal_axes(a).T @ cube_turns() @ principal_axes(b)


def best_turn(covariance: Tensor) -> Tensor:
    """The rotations R (..., 3, 3) that bring rows x R closest to rows y, from the sums of x^T y."""
    left, _, right = torch.linalg.svd(covariance)
    left[..., 2] *= torch.linalg.det(left @ right).sign()[..., None]  # a rotation, even if a mirror fits
    return left @ right


def tagged(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Points (..., P, C) with their labels (P,) as one more coordinate, far apart: (..., P, C + 1)."""
    return np.concatenate([points, np.broadcast_to(APART * labels[:, None], (*points.shape[:-1], 1))], -1)


def whole_turn(a: np.ndarray, labels_a: np.ndarray, b: np.ndarray, labels_b: np.ndarray) -> np.ndarray:
    """The rotation (3, 3) for which ``a @ turn`` lies closest to the points of ``b`` with the same labels.

    Iterated closest points, from each of the 24 ways to lay the principal axes on each other.
    """
    shared = np.intersect1d(labels_a, labels_b)
    rows_a, rows_b = _probes(labels_a, shared), _probes(labels_b, shared)
    tree_a, tree_b = kd_tree(tagged(a, labels_a)), kd_tree(tagged(b, labels_b))
    turns = axis_turns(a, b)
    shifts = np.zeros((len(turns), 1, 3))
    for keep in (24, 12, 8, 6, 4, 4, 4, 4, 4, 1):
        gaps_a, in_b = tree_b.query(tagged(a[rows_a] @ turns + shifts, labels_a[rows_a]))
        gaps_b, in_a = tree_a.query(tagged((b[rows_b] - shifts) @ turns.swapaxes(1, 2), labels_b[rows_b]))
        best = np.argsort(gaps_a.mean(1) + gaps_b.mean(1))[:keep]
        source = a[np.hstack([np.tile(rows_a, (keep, 1)), in_a[best]])]  # (keep, pairs, 3)
        target = b[np.hstack([in_b[best], np.tile(rows_b, (keep, 1))])]
        middle = source.mean(1, keepdims=True)
        turns = best_turn(torch.from_numpy((source - middle).swapaxes(1, 2) @ target)).numpy()
        shifts = target.mean(1, keepdims=True) - middle @ turns
    return turns[0]


def fit_boxes(a: np.ndarray, labels_a: np.ndarray, b: np.ndarray, labels_b: np.ndarray) -> Boxes:
    """Pair up the instances of each label, and map box to box. ``a`` is turned like ``b`` already."""
    first, second = _Parts(a, labels_a), _Parts(b, labels_b)
    moved, maps = a.copy(), np.tile(np.eye(3), (len(a), 1, 1))
    pieces_a, pieces_b = np.full(len(a), -1), np.full(len(b), -1)
    waiting = np.intersect1d(labels_a, labels_b).tolist()

    def priority(label: int) -> tuple[int, float]:
        """First what hangs on the parts that are placed; at the start, a large part in few pieces."""
        rows = np.flatnonzero(labels_a == label)
        return int((pieces_a[first.touching[rows]] >= 0).sum()), len(rows) / len(first.instances(label)) ** 2

    while waiting:
        label = max(waiting, key=priority)
        waiting.remove(label)
        ours, theirs = first.instances(label), second.instances(label)
        # A hand can be anywhere, but its wrist is at the end of an arm that has been placed.
        places_a = np.array([first.place(rows, pieces_a >= 0, moved) for rows in ours])
        places_b = np.array([second.place(rows, pieces_b >= 0, b) for rows in theirs])
        for rows_a, rows_b in _partners(ours, theirs, np.square(places_a[:, None] - places_b).sum(2)):
            linear, shift = _box_map(a[rows_a], first.joints(rows_a), b[rows_b], second.joints(rows_b))
            moved[rows_a], maps[rows_a] = a[rows_a] @ linear + shift, linear
            pieces_a[rows_a] = pieces_b[rows_b] = pieces_a.max() + 1
    return Boxes(moved, maps, pieces_a, pieces_b)


class _Parts:
    """One labelled shape: what touches what."""

    def __init__(self, points: np.ndarray, labels: np.ndarray) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        self.points, self.labels = points, labels
        count = len(points)
        self.touching = kd_tree(points).query(points, min(TOUCHING + 1, count))[1].reshape(count, -1)
        start, column = np.nonzero(labels[self.touching] == labels[:, None])
        links = coo_array((np.ones(len(start)), (start, self.touching[start, column])), (count, count))
        self.components = connected_components(links, directed=False)[1]

    def instances(self, label: int) -> list[np.ndarray]:
        """The rows of each connected piece of a label. Crumbs join the nearest piece."""
        rows = np.flatnonzero(self.labels == label)
        _, piece, sizes = np.unique(self.components[rows], return_inverse=True, return_counts=True)
        large = sizes[piece] >= min(max(4, CRUMB * len(rows)), sizes.max())
        if not large.all():
            nearest = kd_tree(self.points[rows[large]]).query(self.points[rows[~large]])[1]
            piece[~large] = piece[large][nearest]
        return [rows[piece == number] for number in np.unique(piece)]

    def place(self, rows: np.ndarray, placed: np.ndarray, now: np.ndarray) -> np.ndarray:
        """(6,): where a piece hangs on the ``placed`` points as they lie ``now``; less so, its own centre."""
        near, centre = self.touching[rows].ravel(), self.points[rows].mean(0)
        near = near[placed[near]]
        return np.concatenate([now[near].mean(0) if len(near) else centre, 0.3 * centre])

    def joints(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        """For each other label that a piece touches, the middle (3,) of the piece's points that do."""
        beside = self.labels[self.touching[rows]]
        others = np.setdiff1d(beside, self.labels[rows[0]])
        return {label: self.points[rows[(beside == label).any(1)]].mean(0) for label in others}


def _probes(labels: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Some rows of each shared label. Small parts get more than their share: a tail tells back from front."""
    groups = [np.flatnonzero(labels == label) for label in shared]
    shares = np.sqrt([len(rows) for rows in groups])
    counts = np.ceil(PROBES * shares / shares.sum()).astype(int)
    return np.concatenate([_some(rows, count) for rows, count in zip(groups, counts, strict=True)])


def _some(values: np.ndarray, count: int) -> np.ndarray:
    return values[np.random.default_rng(0).permutation(len(values))[:count]]


def _partners(
    ours: list[np.ndarray], theirs: list[np.ndarray], costs: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The cheapest one-to-one assignment. Pieces left over join the pair that suits them best."""
    from scipy.optimize import linear_sum_assignment

    if len(ours) < len(theirs):
        return [pair[::-1] for pair in _partners(theirs, ours, costs.T)]
    choice = costs.argmin(1)
    rows, columns = linear_sum_assignment(costs)
    choice[rows] = columns
    return [
        (np.concatenate([ours[row] for row in np.flatnonzero(choice == column)]), partner)
        for column, partner in enumerate(theirs)
    ]


def _box_map(
    a: np.ndarray, joints_a: dict[int, np.ndarray], b: np.ndarray, joints_b: dict[int, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The map ``a @ linear + shift`` from a's oriented box to b's that best fits surface and joints."""
    from scipy.spatial.transform import Rotation

    axes, other = principal_axes(a), principal_axes(b)
    # A round leg or a square seat has only one axis that means anything. So besides b's own 24 boxes, try
    # a's axes as they are, and swung the shortest way onto b's longest or shortest axis.
    swings = [Rotation.align_vectors(sign * other[k], axes[k])[0] for k in (0, 2) for sign in (1, -1)]
    frames = np.concatenate([cube_turns() @ other, [axes], [swing.apply(axes) for swing in swings]])

    along_a, along_b = a @ axes.T, frames @ b.T  # (A, 3) and (frames, 3, B)
    thin = 0.01  # added to every side, so that a flat part has a box too
    stretch = (np.ptp(along_b, axis=2) + thin) / (np.ptp(along_a, axis=0) + thin)
    linear = axes.T @ (stretch[:, :, None] * frames)
    centre_a = (along_a.min(0) + along_a.max(0)) / 2 @ axes
    shift = ((along_b.min(2) + along_b.max(2)) / 2)[:, None] @ frames - centre_a[None] @ linear

    ours, theirs = _some(a, PROBES // 3) @ linear + shift, _some(b, PROBES // 3)
    gaps = np.square(ours).sum(2, keepdims=True) - 2 * ours @ theirs.T + np.square(theirs).sum(1)
    costs = gaps.min(1).mean(1) + gaps.min(2).mean(1)
    costs += TURN_COST * b.var(0).sum() * (3 - (frames * axes).sum((1, 2))) / 4
    for label in (shared := joints_a.keys() & joints_b.keys()):
        costs += np.square(joints_a[label] @ linear + shift[:, 0] - joints_b[label]).sum(1) / len(shared) / 4
    return linear[costs.argmin()], shift[costs.argmin()]
