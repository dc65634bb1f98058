import pytest
import torch

from octree_edu.exercises.shapes import check_count_points


def counted(cells, resolution, accumulate=True):
    grid = torch.zeros(resolution, resolution, dtype=torch.long)
    return grid.index_put_(tuple(cells.long().T), torch.tensor(1), accumulate=accumulate)


def cells_of(unit, resolution):
    return (unit * resolution).long().clamp(max=resolution - 1)


def test_a_right_answer_passes():
    for seed in range(10):
        verdict = check_count_points(lambda unit, r: counted(cells_of(unit, r), r), seed)
        assert verdict, verdict.message


@pytest.mark.parametrize(
    "answer, words",
    [
        (lambda unit, r: counted(cells_of(unit, r), r).T, "swapped"),
        (lambda unit, r: counted(cells_of(unit, r), r, accumulate=False), "adds once"),
        (lambda unit, r: counted(unit * r, r), "IndexError"),
        (lambda unit, r: counted(unit[(unit < 1).all(1)] * r, r), "add up to"),
        (lambda unit, r: counted((unit * r).long() % r, r), "last cell"),
        (lambda unit, r: counted((unit * (r - 1)).round(), r), "Round down"),
    ],
)
def test_typical_mistakes_fail(answer, words):
    for seed in range(3):
        verdict = check_count_points(answer, seed)
        assert verdict.status == "wrong" and words in verdict.message
