"""How well estimated normals match the scanner's, on training shapes in $OCTREE_EDU_DATA."""

import numpy as np
import torch
from common import store

import octree_edu as oe
from octree_edu.data import modelnet, princeton
from octree_edu.geometry import estimate_normals, sample_surface

SETS = {
    "Princeton chairs": princeton.files(None, "chair", "train"),
    "Princeton, last of each class": [princeton.files(None, name, "train")[-1] for name in princeton.PARTS],
    "ModelNet10, last 15 chairs": modelnet.files(None, "chair", "train")[-15:],
}


def scores(truth: oe.Cloud, noise: float) -> tuple[float, float, float]:
    """Percent that point outward; the same if turned away from the centroid; the median error in degrees."""
    size = float(np.ptp(truth.points.numpy(), axis=0).max())
    points = truth.points + noise * size * torch.randn_like(truth.points)
    normals = estimate_normals(oe.Cloud(points)).normals
    cosines = (normals * truth.normals).sum(1).numpy()
    away = (normals * (points - points.mean(0))).sum(1).numpy()
    degrees = np.degrees(np.arccos(cosines.clip(-1, 1)))
    return 100 * (cosines > 0).mean(), 100 * (cosines * away > 0).mean(), float(np.median(degrees))


if __name__ == "__main__":
    torch.manual_seed(0)
    rows = []
    for name, paths in SETS.items():
        samples = [sample_surface(oe.load(path), 20_000) for path in paths]
        for count, noise in ((2048, 0), (20_000, 0), (20_000, 0.003)):
            table = np.array([scores(sample[:count], noise) for sample in samples])
            means = dict(zip(["outward", "by centroid", "degrees"], table.mean(0).round(1), strict=True))
            setting = {"set": name, "shapes": len(paths), "points": count, "noise": noise}
            rows.append({**setting, **means, "worst shape": table[:, 0].min().round(1)})
    store("normals", rows, seed=0)
