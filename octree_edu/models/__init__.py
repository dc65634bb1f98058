"""The networks."""

from .classifier import Classifier
from .segnet import SegNet
from .surface_unet import SurfaceUNet
from .unet import UNet

__all__ = ["Classifier", "SegNet", "SurfaceUNet", "UNet"]
