import pytest
import torch

from octree_edu.exercises.quadtrees import check_decode

SEEDS = pytest.mark.parametrize("seed", range(2))


def decode(keys, depth, dim):
    coords = torch.zeros(len(keys), dim, dtype=torch.int64)
    for bit in range(depth):
        for axis in reversed(range(dim)):
            coords[:, axis] |= (keys & 1) << bit
            keys >>= 1  # in place, as a student might
    return coords


def from_text(cut):
    """A decoder that cuts a key's binary digits into those of each axis."""

    def answer(keys, depth, dim):
        texts = [f"{key:0{depth * dim}b}" for key in keys.tolist()]
        return torch.tensor([[int(cut(text, axis, depth, dim), 2) for axis in range(dim)] for text in texts])

    return answer


@SEEDS
@pytest.mark.parametrize("answer", [decode, from_text(lambda text, axis, depth, dim: text[axis::dim])])
def test_right_answers_pass(seed, answer):
    verdict = check_decode(answer, seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda *given: decode(*given).flip(1), "axes are in reverse order"),
        (from_text(lambda text, axis, depth, dim: text[axis::dim][::-1]), "bits are in reverse order"),
        (from_text(lambda text, axis, depth, dim: text[axis * depth :][:depth]), "take turns"),
        (lambda *given: decode(*given) * 2, "Coordinates run from 0 to 7"),
        (lambda keys, depth, dim: decode(keys, min(depth, 8), dim), "steps of 2 bits"),
        (lambda keys, depth, dim: decode(keys, depth, 2), "In 3D, the result should have shape"),
        (lambda *given: decode(*given).float(), "whole numbers"),
    ],
)
def test_each_usual_mistake_is_named(seed, answer, message):
    verdict = check_decode(answer, seed)
    assert verdict.status == "wrong" and message in verdict.message
