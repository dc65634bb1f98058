"""Optimisers and their learning-rate schedules."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import cos, pi

import torch


@dataclass(frozen=True)
class Recipe:
    """ "adamw" warms up and then anneals, in one cycle. "sgd" is O-CNN's: momentum 0.9, and a rate that is
    divided by 10 after each quarter of the steps."""

    name: str
    learning_rate: float
    weight_decay: float

    @classmethod
    def named(cls, name: str, learning_rate: float | None, weight_decay: float | None) -> "Recipe":
        defaults = {"adamw": (0.01, 0.01), "sgd": (0.1, 5e-4)}
        if name not in defaults:
            raise ValueError(f'optimizer must be "adamw" or "sgd", not {name!r}.')
        rate, decay = defaults[name]
        return cls(
            name,
            rate if learning_rate is None else learning_rate,
            decay if weight_decay is None else weight_decay,
        )

    def optimizer(self, parameters: Iterable[torch.nn.Parameter]) -> torch.optim.Optimizer:
        if self.name == "sgd":
            return torch.optim.SGD(
                parameters, self.learning_rate, momentum=0.9, weight_decay=self.weight_decay
            )
        return torch.optim.AdamW(parameters, self.learning_rate, weight_decay=self.weight_decay, fused=True)

    def rate(self, step: int, steps: int) -> float:
        """The learning rate of a step, counted from 0."""
        if self.name == "sgd":
            return self.learning_rate * 0.1 ** (4 * step // steps)
        warmup = steps // 10
        if step < warmup:
            return self.learning_rate * (step + 1) / warmup
        return self.learning_rate * (1 + cos(pi * (step - warmup) / (steps - warmup))) / 2
