import pytest

import octree_edu as oe
from octree_edu.exercises.fast import check_input_gradient

SEEDS = pytest.mark.parametrize("seed", range(3))


def convolving_with(change):
    return lambda grad, weight, level: oe.nn.convolve(grad, change(weight), level)


@SEEDS
def test_the_right_answer_passes(seed):
    verdict = check_input_gradient(convolving_with(lambda weight: weight.flip(0).mT), seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weight: weight.mT, "forward order"),
        (lambda weight: weight.flip(0), "not transposed"),
        (lambda weight: weight, "the forward convolution"),
        (lambda weight: weight.unflatten(0, (3, 3)).flip(0).flatten(0, 1).mT, "entries are wrong"),
    ],
)
def test_each_usual_mistake_is_named(seed, change, message):
    verdict = check_input_gradient(convolving_with(change), seed)
    assert verdict.status == "wrong" and message in verdict.message and verdict.picture is not None
