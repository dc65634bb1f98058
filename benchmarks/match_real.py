"""How well ``oe.match``, trained on built-in shapes alone, matches the held-out Princeton meshes.

    python benchmarks/match_real.py [--store]

It needs the meshes and their landmarks in $OCTREE_EDU_DATA.
"""

from collections.abc import Callable
from typing import Any

from common import store
from trimesh import Trimesh

import octree_edu as oe
from octree_edu.experiments.correspondence import SCORES, Exam
from octree_edu.experiments.landmark_sets import LandmarkSet
from octree_edu.geometry import Shape
from octree_edu.matching import Surface, regularised_map
from octree_edu.pretrained.matching import COSTS, describe

INPUTS: dict[str, Callable[[Trimesh], Shape]] = {
    "mesh": lambda mesh: mesh,
    "bare vertices": lambda mesh: oe.Cloud(mesh.vertices),
}


def row(exam: Exam, given: str) -> dict[str, Any]:
    """The steps of ``oe.match``, with each shape described only once."""

    def prepare(mesh: Trimesh) -> tuple:
        surface = Surface(INPUTS[given](mesh))
        return surface, describe(surface, exam.name)

    found = exam.rows(given, (prepare, lambda a, b: regularised_map(a[0], b[0], a[1], b[1], COSTS)))[0]
    return {"category": exam.name, "input": given, **{score: round(found[score], 3) for score in SCORES}}


if __name__ == "__main__":
    shapes = LandmarkSet("laptop", None)
    exams = [Exam(name, shapes.test(name)) for name in ("airplane", "chair", "table", "octopus")]
    store(
        "match_real",
        [row(exam, given) for exam in exams for given in INPUTS],
        data="Princeton meshes, the 20 ordered pairs of each class's 5 test shapes",
        score="geodesic error over the root of the area",
        training="built-in shapes only; the budget is in octree_edu/pretrained/train_matching.py",
    )
