"""Layers on trees. Features are plain tensors (N, C), with a row for each node of a level."""

from . import reference
from .convolution import Block, Conv, Deconv, convolve
from .crf import CRF
from .interpolation import values_at
from .pooling import max_pool, max_unpool, upsample

__all__ = [
    "Block",
    "CRF",
    "Conv",
    "Deconv",
    "convolve",
    "max_pool",
    "max_unpool",
    "reference",
    "upsample",
    "values_at",
]
