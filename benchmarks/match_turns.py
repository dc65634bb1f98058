"""How often ``oe.match`` turns a shape the wrong way as a whole, beside the plain ``regularised_map``.

    python benchmarks/match_turns.py [--store]

Built-in shapes all stand upright and face one way, so for those that have a front the right turn is known.
No choice was judged by these seeds.
"""

import torch
from common import store

import octree_edu as oe
from octree_edu.matching import Surface, regularised_map
from octree_edu.matching.alignment import best_turn
from octree_edu.matching.regularised import Weights
from octree_edu.pretrained import shape_descriptor
from octree_edu.pretrained.matching import COSTS, describe

FIRST_SEED = 500
SHAPES = {"chair": 32, "airplane": 12, "car": 8}


def row(category: str, count: int) -> dict:
    """Each shape onto the next. A map is wrong if the rotation that fits it best is over 45 degrees off."""
    meshes = [oe.shapes.make(category, FIRST_SEED + index) for index in range(count)]
    surfaces = [Surface(mesh) for mesh in meshes]
    ways = {
        "wrong": ([describe(surface, category) for surface in surfaces], COSTS),
        "wrong, plain": ([shape_descriptor(category).describe(surface) for surface in surfaces], Weights()),
    }

    def is_wrong(i: int, j: int, described: list, weights: Weights) -> bool:
        found = regularised_map(surfaces[i], surfaces[j], described[i], described[j], weights)
        a, b = torch.tensor(meshes[i].vertices), torch.tensor(meshes[j].vertices)[found]
        turn = best_turn((a - a.mean(0)).T @ b)
        return float(turn.trace() - 1) / 2 < 0.5**0.5

    wrong = {
        name: sum(is_wrong(i, (i + 1) % count, *way) for i in range(count)) for name, way in ways.items()
    }
    return {"category": category, "pairs": count, **wrong}


if __name__ == "__main__":
    rows = [row(*each) for each in SHAPES.items()]
    store("match_turns", rows, data=f"built-in shapes from seed {FIRST_SEED}; no benchmark")
