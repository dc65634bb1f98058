"""Small trained networks that ship with the package. All were trained on the built-in shapes alone."""

from .segmentation import segment

__all__ = ["segment"]
