"""The one training loop, and stored weights."""

from .batches import collate
from .checkpoints import load_weights, save_weights
from .loop import fit

__all__ = ["collate", "fit", "load_weights", "save_weights"]
