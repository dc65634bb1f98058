"""How well oe.segment, trained on built-in shapes alone, labels the held-out Princeton meshes.

python benchmarks/segment_real.py [--store | --train]. With --train it scores the training shapes instead:
judge every change to the generator or the networks by those.
"""

import sys
from typing import Any

import numpy as np
from common import store
from trimesh import Trimesh

import octree_edu as oe
from octree_edu.data import princeton
from octree_edu.data.augment import random_rotation
from octree_edu.geometry import sample_surface

# Princeton's names that differ from ours. Its chairs have no armrests: "arm" is the posts of the back.
OUR_NAMES = {
    "chair": {"support": "seat", "backsupport": "back", "arm": "back"},
    "table": {"support": "top"},
    "airplane": {},
    "vase": {},
    "octopus": {},
}
TURNS, SEED = 3, 0


def read(category: str, split: str) -> list[Trimesh]:
    """Princeton meshes, with their parts numbered as ours. It has no cars or lamps: those are built-in."""
    if category not in OUR_NAMES:
        return [oe.shapes.make(category, seed) for seed in (range(5) if split == "test" else range(5, 20))]
    names = [OUR_NAMES[category].get(name, name) for name in princeton.parts(category)]
    numbers = np.array([oe.parts(category).index(name) for name in names])
    meshes = princeton.read(None, category, split)
    for mesh in meshes:
        mesh.face_attributes["label"] = numbers[mesh.face_attributes["label"]]
    return meshes


def shares(mesh: Trimesh, category: str) -> np.ndarray:
    """Each part's share of the area."""
    return np.bincount(mesh.face_attributes["label"], mesh.area_faces, len(oe.parts(category))) / mesh.area


def accuracies(mesh: Trimesh, category: str, random: np.random.Generator) -> dict[str, float]:
    """The share of the area, or of the points, that is labelled right after a random turn, scale and move."""
    vertices = (mesh.vertices @ random_rotation(random) + random.normal(size=3)) * 10 ** random.uniform(-3, 3)
    moved = Trimesh(vertices, mesh.faces, face_attributes=dict(mesh.face_attributes), process=False)
    right = oe.segment(moved, category).numpy() == mesh.face_attributes["label"]
    scores = {"mesh": float(np.average(right, weights=mesh.area_faces))}
    for count in (10_000, 1_000):
        cloud = sample_surface(moved, count, seed=int(random.integers(2**31)))
        found = oe.segment(oe.Cloud(cloud.points), category)
        scores[f"{count} bare points"] = oe.metrics.accuracy(found, cloud.labels)
    return scores


def row(category: str, split: str) -> dict[str, Any]:
    commonest = sum(shares(mesh, category) for mesh in read(category, "train")).argmax()
    meshes, random = read(category, split), np.random.default_rng(SEED)
    trials = [accuracies(mesh, category, random) for mesh in meshes for _ in range(TURNS)]
    scores = {name: np.mean([trial[name] for trial in trials]) for name in trials[0]}
    scores["worst mesh"] = min(trial["mesh"] for trial in trials)
    scores["commonest label"] = np.mean([shares(mesh, category)[commonest] for mesh in meshes])
    percent = {name: round(100 * float(score), 1) for name, score in scores.items()}
    data = "Princeton" if category in OUR_NAMES else "built-in"
    return {"category": category, "data": data, "shapes": len(meshes), **percent}


if __name__ == "__main__":
    split = "train" if "--train" in sys.argv else "test"
    store(
        "segment_real",
        [row(category, split) for category in (*OUR_NAMES, "car", "lamp")],
        data=f"Labelled Princeton Segmentation Benchmark, {split} shapes; unseen built-in cars and lamps",
        score="accuracy in percent, by area on meshes; the mean over shapes and turns",
        turns=TURNS,
        seed=SEED,
        training="built-in shapes only; the budget is in octree_edu/pretrained/train_segmentation.py",
    )
