"""The CRF's cost, its distance from the exact sum, and what it does for a network on real shapes.

The last part needs the Princeton meshes in $OCTREE_EDU_DATA, and reads only their training split.
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from common import store

import octree_edu as oe
from octree_edu.data.augment import transformed
from octree_edu.geometry import sample_surface
from octree_edu.nn import gaussian

# The CRF's starting values and prior were chosen on airplane, chair, fourleg, teddy and vase: not on these.
CLASSES = ("ant", "bird", "cup", "hand", "human")
STEPS, BATCH = 250, 4


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return run(), round(time.process_time() - start, 2)


def noisy_chair(count: int) -> tuple[torch.Tensor, oe.Cloud]:
    cloud, parts = sample_surface(oe.shapes.make("chair"), count), len(oe.parts("chair"))
    torch.manual_seed(0)
    return (torch.eye(parts)[cloud.labels] + torch.randn(count, parts)).softmax(1), cloud


def cost(count: int) -> dict[str, float]:
    """Call it with growing counts: the memory is the whole process's peak so far."""
    probabilities, cloud = noisy_chair(count)
    _, seconds = timed(lambda: oe.nn.CRF(probabilities.shape[1])(probabilities, cloud))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"points": count, "seconds": seconds, "peak MB": round(peak)}


def against_exact(count: int = 6000) -> dict[str, float]:
    probabilities, cloud = noisy_chair(count)
    crf = oe.nn.CRF(probabilities.shape[1])
    fast = crf(probabilities, cloud)
    with patch.object(gaussian, "EXACT_UP_TO", count):
        exact = crf(probabilities, cloud)
    return {
        "points": count,
        "mean difference": round(float((fast - exact).abs().mean()), 5),
        "largest difference": round(float((fast - exact).abs().max()), 5),
        "other labels": int((fast.argmax(1) != exact.argmax(1)).sum()),
    }


def benefit(category: str) -> dict[str, Any]:
    """Train the paper's network and fit the CRF on 10 training shapes; score the other 5, in percent."""
    meshes, parts = oe.data.princeton.read(None, category, "train"), len(oe.data.princeton.parts(category))
    scans = [oe.data.cached_scan(mesh, resolution=64) for mesh in meshes]
    used, held = ([i for i in range(len(meshes)) if (i % 3 == 1) == back] for back in (False, True))
    torch.manual_seed(0)
    model, jitter = oe.models.SegNet(parts, 5, ("normal", "variation")), oe.data.Jitter()
    oe.fit(model, [scans[i] for i in used], STEPS, batch_size=BATCH, augment=jitter, progress=False)

    def example(index: int, count: int, matrix: np.ndarray) -> tuple[torch.Tensor, oe.Cloud]:
        cloud = transformed(sample_surface(meshes[index], count), matrix)
        return model.probabilities(transformed(scans[index], matrix), cloud.points), cloud

    random = np.random.default_rng(0)
    examples = [example(i, 4000, jitter.matrix(random)) for i in used]
    fitted, seconds = timed(partial(oe.nn.CRF(parts).fit, examples))
    new = [example(i, 10_000, np.eye(3)) for i in held]
    row: dict[str, Any] = {"class": category, "fit seconds": seconds}
    for name, refine in (("network", lambda p, _: p), ("unfitted", oe.nn.CRF(parts)), ("fitted", fitted)):
        pairs = [(refine(probabilities, cloud).argmax(1), cloud.labels) for probabilities, cloud in new]
        row[f"{name} accuracy"] = round(100 * np.mean([oe.metrics.accuracy(*pair) for pair in pairs]), 1)
        row[f"{name} IoU"] = round(100 * np.mean([oe.metrics.iou(*pair, parts) for pair in pairs]), 1)
    return row


if __name__ == "__main__":
    torch.set_num_threads(1)
    oe.data.princeton.find()  # without the data, stop at once
    measured = {"cost": [cost(count) for count in (10_000, 100_000, 1_000_000)], "exact": against_exact()}
    print(*measured["cost"], measured["exact"], sep="\n")
    store(
        "crf",
        [benefit(category) for category in CLASSES],
        data="cost, exact: built-in chair 0. rows: Princeton training shapes, every third held back",
        seed=0,
        budget=f"{STEPS} steps of {BATCH} shapes",
        **measured,
    )
