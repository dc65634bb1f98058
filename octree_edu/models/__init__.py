"""The networks."""

from . import baselines
from .autoencoder import Autoencoder, EncoderDecoder
from .classifier import Classifier
from .decoder import Decoder
from .dense import DenseEncoder
from .encoder import Encoder
from .encoder_classifier import EncoderClassifier
from .guided import Completer, GridAutoencoder
from .lifting import Lifter, Refiner
from .residual_encoder import ResidualEncoder
from .segnet import SegNet
from .surface_unet import SurfaceUNet
from .unet import UNet

__all__ = [
    "Autoencoder",
    "Classifier",
    "Completer",
    "Decoder",
    "DenseEncoder",
    "Encoder",
    "EncoderClassifier",
    "EncoderDecoder",
    "GridAutoencoder",
    "Lifter",
    "Refiner",
    "ResidualEncoder",
    "SegNet",
    "SurfaceUNet",
    "UNet",
    "baselines",
]
