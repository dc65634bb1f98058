"""The papers' tables: train them here, or read the measured and the published numbers."""

from .tables import report, reproduce, results

__all__ = ["report", "reproduce", "results"]
