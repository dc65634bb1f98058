"""From a data set to the batch of each step.

A batch depends only on the seed and the step. So a resumed run, a run with worker processes and a run
spread over several GPUs all see the same examples, changed in the same ways.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from ..data.fingerprints import OURS, owner
from .repeatable import seed_everything

KEPT_BYTES = 1e9  # of examples that were read or prepared, in each process
Augment = Callable[[Any, np.random.Generator], Any]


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


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def _is_ours(step: Callable | None) -> bool:
    return step is None or owner(getattr(step, "__func__", step)) == OURS


def _size(example: Any) -> int:
    """About how many bytes it holds."""
    if isinstance(example, tuple | list):
        return sum(map(_size, example))
    if owner(example) == OURS:  # a Cloud, a tree or a level
        return _size(list(vars(example).values()))
    return getattr(example, "nbytes", 0)


class Examples:
    """A data set on its way to a model: each example is read, augmented and prepared.

    What is the same every time is done once and kept, as far as KEPT_BYTES go. That is known only of a list
    and of this package's own steps: another's may draw random numbers, or change its input in place.
    """

    def __init__(self, data: Sequence[Any], model: torch.nn.Module, augment: Augment | None = None) -> None:
        self.data, self.augment = data, augment
        self.read, self.prepare, tree_of = (getattr(model, n, None) for n in ("read", "prepare", "tree_of"))
        steady = isinstance(data, list | tuple) and all(
            map(_is_ours, (self.read, self.prepare, tree_of, augment))
        )
        self.room = KEPT_BYTES if steady else 0
        self.kept: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self.data)

    def get(self, index: int, seed: Sequence[int] = ()) -> Any:
        """One example, ready for ``collate``. seed: of the random numbers for ``augment``."""
        if index in self.kept:
            example = self.kept[index]
        else:
            example = self.data[index] if self.read is None else self.read(self.data[index])
            if self.augment is None:
                example = self._prepared(example)
            if self.room > 0 and example is not self.data[index]:
                self.kept[index] = example
                self.room -= _size(example)
        if self.augment is None:
            return example
        return self._prepared(self.augment(example, np.random.default_rng(seed)))

    def _prepared(self, example: Any) -> Any:
        return example if self.prepare is None else self.prepare(example)


@dataclass(frozen=True)
class Batches(torch.utils.data.Dataset):
    """``batches[step]`` is this process's share of that step's batch: the places in it named by ``slots``."""

    examples: Examples
    batch_size: int
    slots: range
    seed: int

    def __getitem__(self, step: int) -> Any:
        seed_everything(self.seed, 3, step, self.slots.start)
        chosen = []
        for slot in self.slots:
            drawn = step * self.batch_size + slot
            epoch, place = divmod(drawn, len(self.examples))
            index = int(_shuffled(len(self.examples), self.seed, epoch)[place])
            chosen.append(self.examples.get(index, [self.seed, 1, drawn]))
        return collate(chosen)
