"""Where the shipped weights are, what they know, and how they get into a network."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

from ..data import shapes
from ..geometry import Cloud, Shape
from ..training.checkpoints import load_weights

WEIGHTS = Path(__file__).parent / "weights"
FEWEST_POINTS = 100

Network = TypeVar("Network", bound=torch.nn.Module)


def check_category(category: str) -> None:
    if category not in shapes.CATEGORIES:
        raise ValueError(
            f"There is no shipped network for {category!r}. Choose one of: {', '.join(shapes.CATEGORIES)}. "
            "For another kind of shape, train your own with oe.fit."
        )


def check_3d(shape: Shape) -> None:
    if isinstance(shape, Cloud) and shape.dim != 3:
        raise ValueError("The shipped networks read 3D shapes, not 2D. Train your own with oe.fit.")


def loaded(make: Callable[[], Network], path: Path) -> Network:
    """A new network with stored weights, in eval mode."""
    with torch.random.fork_rng([]):  # a new network draws weights; the caller's random numbers must not move
        network = make()
    load_weights(network, path)
    return network.eval()
