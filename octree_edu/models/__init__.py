"""The networks."""

from .classifier import Classifier
from .segnet import SegNet
from .unet import UNet

__all__ = ["Classifier", "SegNet", "UNet"]
