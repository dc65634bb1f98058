import pytest
from torch.nn.functional import normalize

from octree_edu.exercises.network import check_stretch_normals

SEEDS = pytest.mark.parametrize("seed", range(3))


@SEEDS
def test_the_right_answer_passes(seed):
    verdict = check_stretch_normals(lambda normals, factors: normalize(normals / factors), seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda normals, factors: normals, "have not turned"),
        (lambda normals, factors: normals * factors, "like the points"),
        (lambda normals, factors: normalize(normals * factors), "like the points"),
        (lambda normals, factors: normals / factors, "to length 1"),
        (lambda normals, factors: normals / factors / (normals / factors).norm(), "to length 1"),
        (lambda normals, factors: -normalize(normals / factors), "entries are wrong"),
        # Swapping the factors is right in 2D only.
        (lambda normals, factors: normalize(normals * factors.flip(0)), "entries are wrong"),
    ],
)
def test_each_usual_mistake_is_named(seed, answer, message):
    verdict = check_stretch_normals(answer, seed)
    assert verdict.status == "wrong" and message in verdict.message and verdict.picture is not None
