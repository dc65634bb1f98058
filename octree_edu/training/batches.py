"""From a data set to the batch of each step.

A batch depends only on the seed and the step. So a resumed run, a run with worker processes and a run
spread over several GPUs all see the same examples, changed in the same ways.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate


def collate(examples: Sequence[Any]) -> Any:
    """Examples as one batch: trees are joined, tensors and numbers stacked, tuples and dicts part by part."""
    first = examples[0]
    if hasattr(type(first), "batch"):  # trees, and anything else that knows how
        return type(first).batch(examples)
    if isinstance(first, tuple | list):
        return tuple(collate(parts) for parts in zip(*examples, strict=True))
    if isinstance(first, dict):
        return {name: collate([example[name] for example in examples]) for name in first}
    if not isinstance(first, torch.Tensor | np.ndarray | np.generic | int | float | str):
        raise ValueError(
            f"Cannot put a {type(first).__name__} in a batch. Train on trees, tensors and numbers, "
            "or give the model a prepare(example) method that makes them."
        )
    return default_collate(list(examples))


def move(batch: Any, device: torch.device) -> Any:
    """A batch from ``collate``, on a device."""
    if isinstance(batch, tuple):
        return tuple(move(part, device) for part in batch)
    if isinstance(batch, dict):
        return {name: move(part, device) for name, part in batch.items()}
    return batch.to(device) if hasattr(batch, "to") else batch


def seed_everything(*numbers: int) -> int:
    """Seed the global generators of torch's CPU, numpy and Python, from which a user's code may draw."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)
    return seed


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


@dataclass(frozen=True)
class Batches(torch.utils.data.Dataset):
    """``batches[step]`` is this process's share of that step's batch: the places in it named by ``slots``."""

    data: Sequence[Any]
    batch_size: int
    slots: range
    seed: int
    read: Callable[[Any], Any]
    augment: Callable[[Any, np.random.Generator], Any] | None
    prepare: Callable[[Any], Any]

    def __getitem__(self, step: int) -> Any:
        seed_everything(self.seed, 3, step, self.slots.start)
        examples = []
        for slot in self.slots:
            drawn = step * self.batch_size + slot
            epoch, place = divmod(drawn, len(self.data))
            example = self.read(self.data[int(_shuffled(len(self.data), self.seed, epoch)[place])])
            if self.augment is not None:
                example = self.augment(example, np.random.default_rng([self.seed, 1, drawn]))
            examples.append(self.prepare(example))
        return collate(examples)
