import pytest
import torch

from octree_edu.exercises.octrees import check_blur

SEEDS = pytest.mark.parametrize("seed", range(2))


def sums(x, table):
    return torch.cat([x, torch.zeros_like(x[:1])])[table].sum(1)


def counts(table):
    return (table >= 0).sum(1, keepdim=True)


@SEEDS
def test_the_right_answer_passes(seed):
    verdict = check_blur(lambda x, table: sums(x, table) / counts(table), seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda x, table: x[table].mean(1), "reads the last row"),
        (lambda x, table: x[table].sum(1) / counts(table), "reads the last row"),
        (lambda x, table: x[table.clamp(min=0)].sum(1) / counts(table), "reads the first row"),
        (lambda x, table: sums(x, table) / 9, "You divide by 9"),
        (sums, "That is the sum"),
        (lambda x, table: sums(x, table) / counts(table - 1), "Row 0 is a node"),
        (lambda x, table: (sums(x, table) + x) / (counts(table) + 1), "counts twice"),
        (lambda x, table: sums(x, table[:, :9]) / counts(table[:, :9]), "in 3D"),
        (lambda x, table: x, "Add up the rows"),
    ],
)
def test_each_usual_mistake_is_named(seed, answer, message):
    verdict = check_blur(answer, seed)
    assert verdict.status == "wrong" and message in verdict.message and verdict.picture is not None
