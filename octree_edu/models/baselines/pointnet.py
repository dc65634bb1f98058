"""PointNet for part segmentation (Qi et al. 2017)."""

import torch
from torch import Tensor

from ...geometry import Cloud, Shape, knn
from ..base import even_sample, filled_rows, label_loss, point_layers

SAMPLES = 8192  # points kept of each shape


class PointNet(torch.nn.Module):
    """Each point is encoded alone, a maximum over the points describes the shape, and a head reads both.

    It reads positions and normals, after a learned turn. The original's second transform, of the features,
    is left out. code: the width of the maximum, 1024 in the original. points: how many each step draws.
    """

    def __init__(self, parts: int, code: int = 256, points: int = 1024) -> None:
        super().__init__()
        self.parts, self.points = parts, points
        self.pose_code = point_layers(6, 32, code // 4)
        self.pose = torch.nn.Linear(code // 4, 9)
        for parameter in self.pose.parameters():  # start by not turning at all
            torch.nn.init.zeros_(parameter)
        self.local = point_layers(6, 64, 64)
        self.code = point_layers(64, code // 2, code)
        self.from_local = torch.nn.Linear(64, code // 2, bias=False)
        self.from_code = torch.nn.Linear(code, code // 2, bias=False)
        self.head = torch.nn.Sequential(
            torch.nn.BatchNorm1d(code // 2),
            torch.nn.ReLU(),
            point_layers(code // 2, code // 4),
            torch.nn.Linear(code // 4, parts),
        )

    def extra_repr(self) -> str:
        return f"points={self.points}"

    def forward(self, x: Tensor) -> Tensor:
        """Positions and normals (B, P, 6) to scores (B, P, parts)."""

        def each_point(layers: torch.nn.Module, values: Tensor) -> Tensor:
            return layers(values.flatten(0, 1)).unflatten(0, x.shape[:2])

        turn = self.pose(each_point(self.pose_code, x).max(1).values).view(-1, 3, 3) / 10
        x = x + (x.reshape(len(x), -1, 3) @ turn).view(x.shape)
        local = each_point(self.local, x)
        code = each_point(self.code, local).max(1).values  # (B, code)
        # One layer on [local, code], split in two so that the code's half is computed once per shape.
        return each_point(self.head, self.from_local(local) + self.from_code(code)[:, None])

    def read(self, shape: Shape) -> Cloud:
        return even_sample(shape, SAMPLES)

    def prepare(self, cloud: Cloud) -> tuple[Tensor, Tensor]:
        """Positions in the unit ball with normals (SAMPLES, 6), and labels (SAMPLES,)."""
        assert cloud.normals is not None
        points = cloud.points - cloud.points.mean(0)
        x = torch.cat([(points / points.norm(dim=1).max().clamp(min=1e-30)).float(), cloud.normals], dim=1)
        labels = torch.full((len(cloud),), -1) if cloud.labels is None else cloud.labels
        rows = filled_rows(len(cloud), SAMPLES)
        return x[rows], labels[rows]

    def loss(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        drawn = torch.randperm(SAMPLES)[: self.points]
        x, labels = (part[:, drawn] for part in batch)
        return label_loss(self(x)[labels >= 0], labels[labels >= 0])

    @torch.no_grad()
    def probabilities(self, shape: Shape, points: Tensor) -> Tensor:
        """Each part's probability (P, parts) at points (P, 3) on the shape. Call ``eval()`` first."""
        cloud = self.read(shape)
        scores = self(self.prepare(cloud)[0][None].to(self.pose.weight.device))[0].cpu()
        return scores.softmax(1)[knn(cloud.points, points)[1][:, 0].cpu()]
