"""Train a small network and store what this process ended with. Run alone, or under torchrun."""

import os
import sys
from pathlib import Path

import numpy as np
import torch

import octree_edu as oe


class Ladder(torch.nn.Module):
    """A layer for each level, used only if the tree has that level. No batch norm: it sees one share only."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(oe.nn.Conv(1, 1, dim=2, bias=True) for _ in range(4))

    def prepare(self, example):
        return torch.tensor(example)

    def loss(self, batch):
        errors = []
        for seed, depth in batch.tolist():
            tree = oe.Octree.from_shape(oe.Cloud(np.random.default_rng(seed).random((30, 2))), depth)
            pairs = zip(self.layers, tree.levels[1:], strict=False)
            errors.append(
                sum((conv(level.centers[:, :1], level) - 1).square().mean() for conv, level in pairs)
            )
        return {"loss": torch.stack(errors).mean(), "depth": batch[:, 1].float().mean()}


def train(folder):
    torch.manual_seed(0)
    model = Ladder()
    data = [(seed, 4 if seed == 0 else 2) for seed in range(7)]  # one shape alone has levels 3 and 4
    history = oe.fit(
        model,
        data,
        steps=12,
        batch_size=3,  # the shares are unequal
        validation=data[:5],
        validate_every=6,
        checkpoint=Path(folder) / "checkpoint",
        device="cpu",
        progress=lambda history: (Path(folder) / f"writer-{os.environ.get('RANK', 0)}").touch(),
    )
    return model, history


if __name__ == "__main__":
    model, history = train(sys.argv[1])
    oe.training.save_weights(
        model, Path(sys.argv[1]) / f"weights-{os.environ['RANK']}", history=history.to_json()
    )
