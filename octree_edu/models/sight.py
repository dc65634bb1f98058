"""Guess a picture's camera, so that any point in space can look up its own place in the picture.

A camera is five numbers: azimuth and elevation in radians, then the centre x, y and the log size of the frame
that was cut around the object.
"""

from math import pi
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import (
    adaptive_avg_pool2d,
    cross_entropy,
    grid_sample,
    interpolate,
    max_pool2d,
    smooth_l1_loss,
)

from ..data.forms import CAMERA_DISTANCE
from ..geometry.pictures import FILL
from .autoencoder import PictureEncoder
from .trunks import Trunk, image_block

BINS = 36  # of the azimuth. A table looks alike from two sides, and a regression would answer with their mean
MAP_CHANNELS = 8
COARSE = 16 * 8 * 8  # values of our own coarse map
DESCRIBED = 2048 + COARSE  # with those from the trunk
# Most things that people make are symmetric. So a point's mirror images are further views of it.
MIRRORS = ((1, 1, 1), (-1, 1, 1), (1, -1, 1), (-1, -1, 1))
LOOKED_UP = len(MIRRORS) * MAP_CHANNELS + 3 + 3


def camera_axes(angles: Tensor) -> Tensor:
    """For angles (B, 2), the rows (B, 3, 3): to the picture's right, to its bottom, and forward."""
    (sin, rise), (cos, level) = angles.sin().T, angles.cos().T
    rows = [-sin, cos, 0 * sin, rise * cos, rise * sin, -level, -level * cos, -level * sin, -rise]
    return torch.stack(rows, dim=1).view(-1, 3, 3)


def perspective(seen: Tensor) -> Tensor:
    """Points (..., 3) along the camera's axes, on the picture plane through the origin: (..., 2)."""
    return seen[..., :2] / (1 + seen[..., 2:] / CAMERA_DISTANCE)


def true_cameras(angles: Tensor, points: Tensor) -> Tensor:
    """(B, 5), from angles (B, 2) in degrees and the shapes' surface points (B, P, 3)."""
    angles = angles.deg2rad()
    low, high = perspective(points @ camera_axes(angles).mT).mT.contiguous().aminmax(dim=2)
    reach = (high - low).amax(1, keepdim=True) / FILL / 2
    return torch.cat([angles, (low + high) / 2, reach.log()], dim=1)


class Sight(NamedTuple):
    """What is known of B photos."""

    codes: Tensor  # (B, 128)
    maps: list[Tensor]  # two of (B, MAP_CHANNELS, h, w): for coarse cells, and for fine
    cameras: Tensor  # (B, 5)
    camera_loss: Tensor  # 0 in eval mode

    def look_up(self, shape: int, points: Tensor, fine: bool) -> Tensor:
        """(P, LOOKED_UP): the map where one shape's points (P, 3) and their mirror images are seen.

        Then follow the points themselves, and the direction of view.
        """
        camera = self.cameras[shape]
        axes = camera_axes(camera[None, :2])[0]
        seen = (points[:, None] * points.new_tensor(MIRRORS)) @ axes.T  # (P, mirrors, 3)
        places = (perspective(seen) - camera[2:4]) / camera[4].exp()
        values = grid_sample(self.maps[fine][shape, None], places[None], align_corners=False)
        return torch.cat([values[0].permute(1, 2, 0).flatten(1), points, axes[2].expand_as(points)], dim=1)


class Eye(torch.nn.Module):
    """Photos to a Sight. For training, a photo also holds its "angles" (2,) and its shape's "points" (P, 3).

    ``trunk`` is as for ``PictureEncoder``.
    """

    def __init__(self, trunk: Trunk | None) -> None:
        super().__init__()
        self.encoder = PictureEncoder(trunk, extra=COARSE)
        self.camera = torch.nn.Sequential(
            torch.nn.Linear(DESCRIBED, 256),
            torch.nn.LayerNorm(256),
            torch.nn.ReLU(),
            torch.nn.Linear(256, BINS + 4),
        )
        self.fine = torch.nn.Sequential(image_block(2, 16, 2), image_block(16, 16))
        self.coarse = torch.nn.Sequential(image_block(16, 32, 2), image_block(32, 32, 2), image_block(32, 16))
        self.maps = torch.nn.Conv2d(32, 2 * (MAP_CHANNELS - 1), 1)

    def _look(self, photos: dict[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
        """One vector (B, DESCRIBED) for each photo, and a map for the coarse levels and one for the fine."""
        values = photos["picture"] / 255
        outline = values[:, 3:]
        fine = self.fine(torch.cat([outline, outline * values[:, :3].mean(1, keepdim=True)], dim=1))
        coarse = self.coarse(fine)
        described = torch.cat(
            [self.encoder.describe(photos), adaptive_avg_pool2d(coarse, 8).flatten(1)], dim=1
        )
        both = torch.cat([fine, interpolate(coarse, fine.shape[2:], mode="bilinear")], dim=1)
        # Nothing lies outside the outline, so each map carries that as it is: widened for the larger cells.
        outline = 3 * adaptive_avg_pool2d(outline, fine.shape[2:])
        outlines = max_pool2d(outline, 3, 1, padding=1), outline
        return described, [
            torch.cat(pair, dim=1) for pair in zip(self.maps(both).chunk(2, 1), outlines, strict=True)
        ]

    def _cameras(self, output: Tensor, near: Tensor | None = None) -> Tensor:
        """(B, 5). The azimuth is the mean of the bins about the likeliest, or about ``near`` (B,)."""
        middle = output[:, :BINS].argmax(1) if near is None else (near * BINS / (2 * pi)).round().long()
        around = middle[:, None] + torch.arange(-2, 3, device=output.device)
        azimuth = (output.gather(1, around % BINS).softmax(1) * around).sum(1, keepdim=True) * 2 * pi / BINS
        return torch.cat([azimuth, output[:, BINS:] / 10 + output.new_tensor([0.4, 0, 0, 0.2])], dim=1)

    def forward(self, photos: dict[str, Tensor]) -> Sight:
        described, maps = self._look(photos)
        codes, output = self.encoder.code(described), self.camera(described)
        if not self.training:
            return Sight(codes, maps, self._cameras(output), output.new_zeros(()))
        true = true_cameras(photos["angles"], photos["points"])
        cameras = self._cameras(output, near=true[:, 0])
        apart = torch.arange(BINS, device=true.device) * 2 * pi / BINS - true[:, :1]
        loss = cross_entropy(output[:, :BINS], (40 * apart.cos()).softmax(1))
        # What follows trains with the guessed camera, and so learns how far to trust one.
        return Sight(codes, maps, cameras.detach(), loss + 10 * smooth_l1_loss(cameras, true, beta=0.02))
