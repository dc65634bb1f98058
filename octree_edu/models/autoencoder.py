"""Networks that squeeze their input into a short code, and make a shape from that code alone."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..data.cache import cached_patches
from ..geometry import Cube, Shape
from ..tree import AdaptiveOctree, Octree
from ..tree.level import FULL_DEPTH
from .base import channels_at
from .decoder import MAX_NODES, Decoder
from .encoder import Encoder
from .trunks import Trunk

CODE = 128
NARROW = 32  # channels of level 2 on either side of the code. All 128 would take most of the weights


def to_code(values: int) -> torch.nn.Sequential:
    """From (B, values) to a code (B, 128) within (-1, 1)."""
    return torch.nn.Sequential(torch.nn.Linear(values, CODE), torch.nn.LayerNorm(CODE), torch.nn.Tanh())


class TreeEncoder(torch.nn.Module):
    """A batch of trees to codes (B, 128)."""

    def __init__(self, depth: int = 6, adaptive: bool = True, dim: int = 3) -> None:
        super().__init__()
        self.levels = Encoder(depth, adaptive, dim)
        self.narrow = torch.nn.Linear(channels_at(FULL_DEPTH), NARROW, bias=False)
        self.code = to_code(4**dim * NARROW)

    def forward(self, tree: AdaptiveOctree | Octree) -> Tensor:
        return self.code(self.narrow(self.levels(tree)).view(tree.batch_size, -1))


class PictureEncoder(torch.nn.Module):
    """Photos to codes (B, 128). A batch of photos is a dict with "picture" (B, 4, size, size), uint8.

    A frozen trunk need see each picture only once. So without a trunk, this reads the maps (B, C, h, w)
    under "features". It keeps 4 x 4 places of them, since where a part is seen says where it is.
    extra: further values that a caller joins to ``describe``'s before it calls ``code`` itself.
    """

    def __init__(self, trunk: Trunk | None, channels: int = 256, extra: int = 0) -> None:
        super().__init__()
        self.trunk = trunk
        self.narrow = torch.nn.Sequential(
            torch.nn.AdaptiveAvgPool2d(4),
            torch.nn.Conv2d(channels if trunk is None else trunk.channels, 128, 1, bias=False),
            torch.nn.BatchNorm2d(128),
            torch.nn.ReLU(),
            torch.nn.Flatten(),
        )
        self.code = to_code(16 * 128 + extra)

    def describe(self, photos: dict[str, Tensor]) -> Tensor:
        """(B, 2048): what the code is made from."""
        return self.narrow(
            photos["features"].float() if self.trunk is None else self.trunk(photos["picture"])
        )

    def forward(self, photos: dict[str, Tensor]) -> Tensor:
        return self.code(self.describe(photos))


class TreeDecoder(torch.nn.Module):
    """Codes (B, 128) to a batch of trees. The options are ``Decoder``'s."""

    def __init__(self, depth: int = 6, **options: Any) -> None:
        super().__init__()
        self.levels = Decoder(depth, **options)
        self.spread = torch.nn.Linear(CODE, 4**self.levels.dim * NARROW)
        self.widen = torch.nn.Linear(NARROW, self.levels.widths[FULL_DEPTH], bias=False)

    def start(self, codes: Tensor) -> Tensor:
        """The features (B * 4**dim, C) of level 2."""
        if codes.ndim != 2 or codes.shape[1] != CODE or len(codes) == 0:
            raise ValueError(
                f"Codes have shape (B, {CODE}), not {tuple(codes.shape)}. For one, pass code[None]."
            )
        return self.widen(self.spread(codes).view(-1, NARROW).relu())

    def loss(self, codes: Tensor, truth: AdaptiveOctree) -> dict[str, Tensor]:
        return self.levels.loss(self.start(codes), truth)

    def forward(
        self, codes: Tensor, cubes: Sequence[Cube] | None = None, max_nodes: int = MAX_NODES
    ) -> AdaptiveOctree:
        return self.levels(self.start(codes), cubes, max_nodes=max_nodes)


class EncoderDecoder(torch.nn.Module):
    """Any encoder and any decoder, joined by their code. It trains on pairs (input, target)."""

    def __init__(self, encoder: torch.nn.Module, decoder: Any) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def loss(self, batch: tuple[Any, Any]) -> dict[str, Tensor]:
        given, truth = batch
        return self.decoder.loss(self.encoder(given), truth)

    def forward(self, given: Any) -> Any:
        """A batch of trees, in the cubes of the input if that has any; or points (B, P, 3)."""
        codes = self.encoder(given)
        if isinstance(self.decoder, TreeDecoder):
            return self.decoder(codes, getattr(given, "cubes", None))
        return self.decoder(codes)


def as_pair(example: Shape | AdaptiveOctree | tuple, depth: int, adaptive: bool = True) -> tuple:
    """A pair (input, target) as it is; a shape or a tree as its own target."""
    if isinstance(example, tuple):
        return example
    if not isinstance(example, AdaptiveOctree):
        example = (
            cached_patches(example, depth)
            if adaptive
            else AdaptiveOctree.from_octree(Octree.from_shape(example, depth))
        )
    return example, example


class Autoencoder(EncoderDecoder):
    """The paper's autoencoder, or with ``adaptive=False`` the uniform one. It trains on shapes or trees."""

    def __init__(self, depth: int = 6, adaptive: bool = True, dim: int = 3) -> None:
        super().__init__(TreeEncoder(depth, adaptive, dim), TreeDecoder(depth, adaptive=adaptive, dim=dim))
        self.depth, self.adaptive = depth, adaptive

    def prepare(self, example: Shape | AdaptiveOctree | tuple) -> tuple:
        return as_pair(example, self.depth, self.adaptive)
