"""The decoder of Adaptive O-CNN: it grows a tree level by level, and puts a plane in each leaf."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from .. import nn
from ..geometry import Cube
from ..geometry.limits import check_limit
from ..nn.norm import BatchNorm
from ..tree import AdaptiveOctree, Level
from ..tree.adaptive import EMPTY, LEAF, SPLIT
from ..tree.growth import FIRST_LEAF_DEPTH
from ..tree.level import FULL_DEPTH, check_level_size
from .encoder import check_patch_depth

WIDTHS = (128, 64, 32, 16, 12, 8)  # from depth 2 on; deeper levels keep the last
NORMAL_WEIGHT, THIN_WEIGHT = 0.2, 0.1
MAX_NODES = 1_000_000  # for each shape. A uniform tree of depth 7 has about 100,000
MOST_MAX_NODES = 100_000_000  # the most that a caller can allow
NEVER = -1e4  # the score of a state that a level does not allow

Hints = Callable[[Level], Tensor]


class Prediction(NamedTuple):
    """What the decoder says about the N nodes of one level."""

    level: Level
    scores: Tensor  # (N, 3), for empty, leaf and split
    planes: Tensor  # (N, dim + 1): a unit normal, and s within (-1, 1)
    thin: Tensor  # (N,), over 0 where the plane stands for both sides of a plate


def structure_loss(scores: Tensor, states: Tensor) -> Tensor:
    """The mean cross-entropy of scores (N, 3) against states (N,). A level without nodes costs nothing."""
    chosen = scores.T.contiguous().log_softmax(0).gather(0, states[None])  # faster along the first axis
    return -chosen.sum() / max(1, len(states))


def plane_loss(planes: Tensor, truth: Tensor, thin: Tensor) -> Tensor:
    """The mean of ``0.2 |n - n'|^2 + |s - s'|^2`` over leaves (L, dim + 1).

    (n, s) and (-n, -s) are one plane. Where thin (L,) says that it has no outside, the nearer one counts.
    """
    weights = planes.new_tensor([NORMAL_WEIGHT] * (planes.shape[1] - 1) + [1])
    same, flipped = (planes - truth).square() @ weights, (planes + truth).square() @ weights
    return torch.where(thin, torch.minimum(same, flipped), same).sum() / max(1, len(planes))


def full_level(batch_size: int, depth: int, dim: int, device: torch.device) -> Level:
    """A level that has every cell."""
    check_level_size(batch_size << dim * depth)
    level = Level.root(batch_size, dim, device)
    while level.depth < depth:
        level = level.subdivide(level.occupied)
    return level


class Decoder(torch.nn.Module):
    """From features (B * 4**dim, widths[0]) on level 2 to a tree of patches.

    adaptive: if False, only the finest level has leaves. planes: if False, leaves are plain voxels.
    threshold: a node is occupied if the probability of that is over this.
    """

    def __init__(
        self,
        depth: int = 6,
        adaptive: bool = True,
        planes: bool = True,
        widths: Sequence[int] = WIDTHS,
        threshold: float = 0.5,
        dim: int = 3,
    ) -> None:
        super().__init__()
        check_patch_depth(depth)
        self.depth, self.planes, self.threshold, self.dim = depth, planes, threshold, dim
        self.first_leaf_depth = FIRST_LEAF_DEPTH if adaptive else depth
        self.widths = {d: widths[min(d - FULL_DEPTH, len(widths) - 1)] for d in range(FULL_DEPTH, depth + 1)}
        self.down, self.mix, self.heads = (torch.nn.ModuleDict() for _ in range(3))
        for d, width in self.widths.items():
            if d > FULL_DEPTH:
                self.down[str(d)] = nn.Block(nn.Deconv(self.widths[d - 1], width, dim, stride=2))
            self.mix[str(d)] = nn.Block(nn.Conv(width, width, dim))
            hidden = min(2 * width, 32)
            self.heads[str(d)] = torch.nn.Sequential(
                torch.nn.Linear(width, hidden, bias=False),
                BatchNorm(hidden),
                torch.nn.ReLU(inplace=True),
                torch.nn.Linear(hidden, 3 + dim + 1 + 1),  # states, plane, thin
            )

    def extra_repr(self) -> str:
        return f"leaves from depth {self.first_leaf_depth}, planes={self.planes}, threshold={self.threshold}"

    def _step(self, x: Tensor, level: Level, hints: Hints | None) -> tuple[Tensor, Tensor]:
        """From the level above to this level's features (N, C) and its head's raw output."""
        name = str(level.depth)
        if level.depth > FULL_DEPTH:
            x = self.down[name](x, level)
        x = self.mix[name](x if hints is None else x + hints(level), level)
        return x, self.heads[name](x)

    def _scores(self, output: Tensor, depth: int) -> Tensor:
        barred = [0, NEVER * (depth < self.first_leaf_depth), NEVER * (depth == self.depth)]
        return output[:, :3] + output.new_tensor(barred)

    def _planes(self, output: Tensor) -> tuple[Tensor, Tensor]:
        _, normals, displacements, thin = output.split([3, self.dim, 1, 1], dim=1)
        return torch.cat([normalize(normals, dim=1), displacements.tanh()], dim=1), thin[:, 0]

    def loss(self, x: Tensor, truth: AdaptiveOctree, hints: Hints | None = None) -> dict[str, Tensor]:
        """Follow the true tree down, whatever is predicted, and add up each level's losses.

        hints: gives features (N, C) to add on each level, such as an encoder's.
        """
        if not isinstance(truth, AdaptiveOctree) or (truth.depth, truth.dim) != (self.depth, self.dim):
            raise ValueError(
                f"This decoder learns {self.dim}D AdaptiveOctrees of depth {self.depth}, not {truth}."
            )
        structure = planes = plates = x.new_zeros(())
        for level in truth.levels[FULL_DEPTH:]:
            x, output = self._step(x, level, hints)
            states, early = truth.states(level.depth), level.depth < self.first_leaf_depth
            if early and level.depth >= FIRST_LEAF_DEPTH and (states == LEAF).any():
                raise ValueError("A uniform decoder learns uniform trees. Use AdaptiveOctree.from_octree.")
            structure = structure + structure_loss(self._scores(output, level.depth), states)
            if self.planes and not early:
                leaves = (states == LEAF).nonzero()[:, 0]
                predicted, scores = self._planes(output.index_select(0, leaves))
                thin = truth.thin(level.depth)[leaves]
                planes = planes + plane_loss(predicted, truth.signals[level.depth][leaves], thin)
                total = binary_cross_entropy_with_logits(scores, thin.to(scores), reduction="sum")
                plates = plates + total / max(1, len(leaves))
        return {"loss": structure + planes + THIN_WEIGHT * plates, "structure": structure, "planes": planes}

    @torch.no_grad()
    def unfold(self, x: Tensor, hints: Hints | None = None, max_nodes: int = MAX_NODES) -> list[Prediction]:
        """Grow the tree from the decoder's own decisions: a prediction for each level from 2 on.

        No shape gets more than ``max_nodes`` nodes. Without room, the least sure splits stay leaves.
        """
        check_limit(max_nodes, MOST_MAX_NODES, "decoded nodes for each shape", "Lower max_nodes.")
        level = full_level(len(x) // 4**self.dim, FULL_DEPTH, self.dim, x.device)
        room = torch.full(
            (len(x) // 4**self.dim,), max_nodes - 1 - 2**self.dim - 4**self.dim, device=x.device
        )
        if room[0] < 0:
            raise ValueError(f"max_nodes={max_nodes} is too few: the full levels take {max_nodes - room[0]}.")
        predictions = []
        while True:
            x, output = self._step(x, level, hints)
            scores = self._scores(output, level.depth)
            chances = scores.softmax(1)
            level = replace(level, occupied=1 - chances[:, EMPTY] > self.threshold)
            predictions.append(Prediction(level, scores, *self._planes(output)))
            if level.depth == self.depth:
                return predictions
            wanted = level.occupied & (chances[:, SPLIT] > chances[:, LEAF])
            split = _surest(wanted, chances[:, SPLIT], level.batch, room // 2**self.dim)
            room = room - 2**self.dim * level.batch[split].bincount(minlength=len(room))
            level = level.subdivide(split)

    def forward(
        self,
        x: Tensor,
        cubes: Sequence[Cube] | None = None,
        hints: Hints | None = None,
        max_nodes: int = MAX_NODES,
    ) -> AdaptiveOctree:
        """The decoded batch, each shape in its cube: by default from -1 to 1. Call ``eval()`` first."""
        predictions = self.unfold(x, hints, max_nodes)
        top = predictions[0].level
        # The full levels are occupied where something below them is.
        middle = top.occupied.view(-1, 2**self.dim).any(1)
        level = Level.root(len(middle) // 2**self.dim, self.dim, x.device)
        level = level.subdivide(level.occupied, middle)
        signals = [x.new_zeros(len(rows), self.dim + 1) for rows in (level.above, level)]
        thin = [torch.zeros_like(rows.occupied) for rows in (level.above, level)]
        for prediction in predictions:
            level = level.subdivide(prediction.level.split, prediction.level.occupied)
            trained = self.planes and level.depth >= self.first_leaf_depth
            signals.append(prediction.planes * trained)
            thin.append(level.occupied & (prediction.thin > 0) & trained)
        cubes = [Cube((-1.0,) * self.dim, 2.0)] * len(signals[0]) if cubes is None else cubes
        return AdaptiveOctree(level, tuple(cubes), signals, (), thin)


def _surest(wanted: Tensor, chances: Tensor, shapes: Tensor, most: Tensor) -> Tensor:
    """The mask wanted (N,), cut down to the likeliest most[b] nodes of each shape b."""
    wanted = wanted.clone()
    for shape in (shapes[wanted].bincount(minlength=len(most)) > most).nonzero()[:, 0]:
        rows = (wanted & (shapes == shape)).nonzero()[:, 0]
        wanted[rows[chances[rows].argsort(descending=True, stable=True)[most[shape] :]]] = False
    return wanted
