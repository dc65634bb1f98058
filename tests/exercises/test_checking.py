import numpy as np
import pytest
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.exercises import Wrong, check, expect_close, expect_tensor


@check
def check_double(double, random):
    x = torch.from_numpy(random.normal(size=(3, 2)))
    return viz.heatmap(expect_close(double(x), 2 * x, hint="Multiply by 2.", picture=viz.heatmap))


def stub(x):
    raise NotImplementedError


def crash(x):
    return x[7]


def unsupported(x):
    raise NotImplementedError("no such kernel")


@pytest.mark.parametrize("answer", [lambda x: x + x, lambda x: x.mul_(2), lambda x: 2 * x.numpy()])
def test_right_answers_pass_even_in_place(answer):
    verdict = check_double(answer)
    assert verdict and repr(verdict) == "Passed." and verdict.picture is not None


@pytest.mark.parametrize("answer", [stub, lambda x: None, lambda x: ...])
def test_an_unsolved_exercise_says_so(answer):
    verdict = check_double(answer)
    assert not verdict and verdict.status == "unsolved" and repr(verdict).startswith("Not solved yet.")


@pytest.mark.parametrize(
    "answer, words",
    [
        (lambda x: x.zero_(), "6 of 6 entries are wrong. At [0, 0] you have 0;"),
        (lambda x: x * torch.nan, "Multiply by 2."),
        (lambda x: 2 * x.T, "shape (3, 2), but it has shape (2, 3)"),
        (lambda x: "two", "it is a str"),
        (crash, "It happened at: return x[7]"),
        (unsupported, "no such kernel"),
    ],
)
def test_wrong_answers_are_explained(answer, words):
    verdict = check_double(answer)
    assert not verdict and verdict.status == "wrong" and words in verdict.message


def test_the_picture_shows_the_students_result():
    assert np.array_equal(check_double(torch.ones_like).picture.figure.data[0].z, np.ones((3, 2)))


def test_the_seed_chooses_the_inputs():
    first, again, other = (check_double(torch.ones_like, seed).message for seed in (1, 1, 2))
    assert first == again != other


def test_whole_numbers_are_compared_exactly():
    keys = torch.tensor([2**40 + 1])
    for near in (keys - 1, keys.float()):
        with pytest.raises(Wrong, match="entries are wrong"):
            expect_close(near, keys)
    with pytest.raises(Wrong, match="whole numbers"):
        expect_tensor(keys.double(), (1,), int)


def test_a_fault_in_a_check_is_not_blamed_on_the_student():
    with pytest.raises(ZeroDivisionError):
        check(lambda answer, random: 1 / 0)(stub)
    with pytest.raises(ValueError, match="without calling it"):
        check_double(torch.ones(3))


def test_files_are_found_by_name():
    assert callable(oe.exercises.shapes.check_count_points)
    assert not hasattr(oe.exercises, "no_such_lesson")
