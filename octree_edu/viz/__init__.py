"""Pictures of shapes, trees and arrays. plotly and the widgets are imported when first needed."""

from .charts import bars, heatmap, image, lines
from .colors import PALETTE
from .curve import LiveCurve
from .explorer import Explorer, Pick, explore
from .layers import Layer, arrows, cells, labels, path, segments, voxels
from .layout import show
from .picture import Picture
from .things import draw, overlay

__all__ = [
    "PALETTE",
    "Explorer",
    "Layer",
    "LiveCurve",
    "Pick",
    "Picture",
    "arrows",
    "bars",
    "cells",
    "draw",
    "explore",
    "heatmap",
    "image",
    "labels",
    "lines",
    "overlay",
    "path",
    "segments",
    "show",
    "voxels",
]
