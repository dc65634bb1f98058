"""A SegNet training step on the CPU, beside the same network made of ocnn's layers.

"ready" starts from a batch whose tables are built: forward, loss, backward and AdamW.
"from points" builds the trees, their tables and the input first, as training with augmentation must.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import ocnn
import torch
from common import clouds, our_tree, race, store
from peers import CPU_METHODS, OcnnSegNet, ocnn_tree
from torch import Tensor

import octree_edu as oe
from octree_edu.models.base import label_loss
from octree_edu.training.recipes import Recipe

PARTS = 8


def stepper(model: torch.nn.Module, loss: Callable[[], Tensor]) -> Callable[[], None]:
    optimizer = Recipe.named("adamw", None, None).optimizer(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def measure(depth: int, start: str, count: int = 8) -> dict[str, Any]:
    shapes = clouds(depth, count)
    tree, theirs = our_tree(shapes, depth), ocnn_tree(shapes, depth)
    labels = tree.cell_labels()[tree.finest.occupied]  # ocnn gets these for free
    ours = oe.models.SegNet(PARTS, depth)

    def our_loss() -> Tensor:
        return ours.loss(tree if start == "ready" else our_tree(shapes, depth))["loss"]

    def their_loss(model: OcnnSegNet) -> Tensor:
        batch = theirs if start == "ready" else ocnn_tree(shapes, depth)
        x = model.cell_features(batch.get_input_feature("N", model.occupied_only), batch)
        x = x if model.occupied_only else ocnn.nn.octree_depad(x, batch, depth)
        return label_loss(model.head(x), labels)["loss"]

    runners = {"ours": stepper(ours, our_loss)}
    for method in CPU_METHODS:
        for name, occupied_only in ((method, False), (f"{method} occupied", True)):
            model = OcnnSegNet(ours, method, occupied_only)
            runners[name] = stepper(model, partial(their_loss, model))
    ms = race(runners, rounds=40 // count)
    best = min(ms[method] for method in CPU_METHODS)
    return {
        "depth": depth,
        "shapes": count,
        "start": start,
        "nodes": tree.num_nodes,
        "ours": ms["ours"],
        "ocnn": best,
        "speed-up": round(best / ms["ours"], 1),
        "ocnn occupied only": min(ms[f"{method} occupied"] for method in CPU_METHODS),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    rows = [measure(depth, start) for depth in (5, 6) for start in ("ready", "from points")]
    rows.append(measure(6, "ready", 32))
    store("step", rows, ["ocnn"], data="built-in shapes", unit="ms", seed=0)
