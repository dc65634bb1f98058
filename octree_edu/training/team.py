"""The processes that train together: one, or as many as ``torchrun`` started."""

import atexit
import os
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist


def is_writer() -> bool:
    """Whether this process prints and writes: it is alone, or torchrun's rank 0."""
    return os.environ.get("RANK", "0") == "0"


@dataclass(frozen=True)
class Team:
    """This process's rank among ``size`` of them, and its device. Rank 0 alone prints and writes."""

    rank: int
    size: int
    device: torch.device

    @classmethod
    def join(cls, device: torch.device | str | None = None) -> "Team":
        """Take the GPU if there is one, unless told otherwise, and meet any other processes."""
        launched = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ
        if device is None:
            apple = torch.backends.mps.is_available() and not launched  # MPS cannot train across processes
            device = "cuda" if torch.cuda.is_available() else "mps" if apple else "cpu"
        device = torch.device(device)
        if device.type == "cuda" and device.index is None:
            if launched:
                torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
            device = torch.device("cuda", torch.cuda.current_device())
        if launched and not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo")
            atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
        if dist.is_available() and dist.is_initialized():
            return cls(dist.get_rank(), dist.get_world_size(), device)
        return cls(0, 1, device)

    def share(self, count: int) -> range:
        """This process's part of ``count`` things. Nothing is repeated to make the parts equal."""
        return range(self.rank, count, self.size)

    def gather(self, value: Any) -> list[Any]:
        """Every process's value, in the order of ranks. All must call this, and it waits for them."""
        if self.size == 1:
            return [value]
        values = [None] * self.size
        dist.all_gather_object(values, value)
        return values

    def wrap(self, module: torch.nn.Module) -> torch.nn.Module:
        """The module, with its gradients averaged over the team."""
        if self.size == 1:
            return module
        # Where a tree lacks a level, that level's layers get no gradient. Unless DDP looks for such
        # parameters, the other processes wait for them for ever.
        return torch.nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)

    def agree_on_buffers(self, module: torch.nn.Module) -> None:
        """Give everyone rank 0's batch-norm statistics."""
        if self.size > 1:
            for buffer in module.buffers():
                dist.broadcast(buffer, 0)
