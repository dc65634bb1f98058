"""A frozen trunk's features of a shape's views. On their own, so that editing a table keeps them cached."""

from functools import cache

from torch import Tensor

from ..data.samples import Sample
from ..models.trunks import Trunk
from .common import seeded


@cache
def _frozen_trunk() -> Trunk:
    with seeded(0):
        return Trunk("resnet18", stages=3).eval().requires_grad_(False)


def features(sample: Sample) -> dict[str, Tensor]:
    """A form for ``Sample.remembered``: the maps of all views, (24, 256, 4, 4) float16."""
    return {"maps": _frozen_trunk()(sample.views()[0]).half()}
