"""What makes the same call give the same weights: seeds, and sums in a fixed order."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch.utils import deterministic

CPU = torch.device("cpu")


def seed_everything(*numbers: int, device: torch.device = CPU) -> None:
    """Seed the global generators of torch, NumPy and Python. Done every step, it leaves no state to store."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Keep our seeding from touching the caller's random numbers, and a CPU's threads from racing."""
    with ExitStack() as undo:
        undo.enter_context(
            torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type)
        )
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(random.setstate, random.getstate())
        if device.type == "cpu" and not torch.are_deterministic_algorithms_enabled():
            # Otherwise the gradient of x[rows] is added up in whatever order the threads arrive.
            undo.callback(torch.use_deterministic_algorithms, False)
            torch.use_deterministic_algorithms(True, warn_only=True)
            # That mode would also fill every new buffer with NaN, which only costs time.
            fill = "fill_uninitialized_memory"
            undo.callback(setattr, deterministic, fill, getattr(deterministic, fill))
            setattr(deterministic, fill, False)
        yield
