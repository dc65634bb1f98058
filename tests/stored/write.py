"""Write one small file of each stored kind: ``python tests/stored/write.py FOLDER``.

Each folder beside this script was written by the release that it is named after, and is never changed.
Every coordinate is a short binary fraction, so that it is the same number on any machine.
"""

import sys
from contextlib import suppress
from itertools import product
from pathlib import Path

import torch

import octree_edu as oe


def cloud(dim):
    """Two points in opposite corners of the cube from -1 to 1."""
    return oe.Cloud([[-0.9375] * dim, [0.8125] * dim], torch.eye(dim)[:2], [3, 5])


def sheet(dim):
    """The plane, or the line, on which the last coordinate is 33/64."""
    points = [(*place, 33 / 64) for place in product([(i + 0.5) / 64 for i in range(64)], repeat=dim - 1)]
    return oe.Cloud(points, torch.eye(dim)[-1].expand(len(points), dim))


class Mean(torch.nn.Module):
    """One number, which moves towards the examples."""

    def __init__(self):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(()))

    def loss(self, batch):
        return (self.value - batch).square().mean() / 2


def mean_run():
    return {"model": Mean(), "data": [1.0, 3.0], "batch_size": 2, "optimizer": "sgd", "weight_decay": 0}


def network_run():
    """Rectangles whose tops are part 1."""
    along = [(i + 0.5) / 8 - 1 for i in range(16)]
    sides = [((x, y), (0, y)) for x in along for y in (-1, 1)]
    sides += [(point[::-1], normal[::-1]) for point, normal in sides]
    points, normals = torch.tensor(sides).unbind(1)
    data = [oe.Cloud(points * torch.tensor([1, high]), normals, normals[:, 1] > 0) for high in (0.5, 0.75, 1)]
    model = oe.models.UNet(2, depth=3, dim=2, width=2)
    for weight in model.parameters():
        weight.data = torch.arange(1.0, weight.numel() + 1).mul(7).remainder(11).sub(4.5).view_as(weight) / 16
    return {"model": model, "data": data, "batch_size": 2, "augment": oe.data.Jitter()}


def stop(history):
    raise KeyboardInterrupt


def write(folder):
    for dim in (2, 3):
        oe.Octree.from_shape(cloud(dim), 3, (-1, 1)).save(folder / f"octree-{dim}d.npz")
        oe.AdaptiveOctree.from_shape(sheet(dim), 5, (0, 1)).save(folder / f"adaptive-{dim}d.npz")
    trees = [oe.Octree.from_shape(cloud(3), 3, bounds) for bounds in ((-1, 1), (-1, 3))]
    oe.Octree.batch(trees).save(folder / "octree-batch.npz")
    oe.AdaptiveOctree.batch([oe.AdaptiveOctree.from_shape(sheet(2), 5, (0, 1))] * 2).save(
        folder / "adaptive-batch.npz"
    )
    oe.training.save_weights(network_run()["model"], folder / "weights.safetensors", name="Stühle", steps=0)
    for name, run in (("mean", mean_run), ("network", network_run)):
        with suppress(KeyboardInterrupt):
            path = folder / f"checkpoint-{name}.safetensors"
            oe.fit(**run(), steps=12, checkpoint=path, checkpoint_every=6, progress=stop)
    history = oe.fit(**network_run(), steps=12, progress=False)
    (folder / "unbroken-losses.json").write_text(f"{history['loss'].tolist()}\n")
    options = {"methods": "commonest class", "categories": ["table", "vase"], "depths": 4}
    oe.reproduce("classification", out=folder / "tables", **options)


if __name__ == "__main__":
    print("Writing with", oe.__version__, "from", Path(oe.__file__).parent)
    write(Path(sys.argv[1]))
