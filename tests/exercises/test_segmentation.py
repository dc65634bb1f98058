import pytest
import torch

from octree_edu.exercises.segmentation import check_cell_labels

SEEDS = pytest.mark.parametrize("seed", range(3))


def votes(labels, rows, count, parts):
    return (rows * parts + labels).bincount(minlength=count * parts).view(count, parts)


def right(*given):
    return torch.where(votes(*given).sum(1) > 0, votes(*given).argmax(1), -1)


def highest_on_a_tie(labels, rows, count, parts):
    mirrored = right(parts - 1 - labels, rows, count, parts)
    return torch.where(mirrored < 0, -1, parts - 1 - mirrored)


def last_point_wins(labels, rows, count, parts):
    return torch.full((count,), -1).index_put_((rows,), labels)


def one_vote_for_each_label(labels, rows, count, parts):
    table = torch.zeros(count, parts)
    table[rows, labels] += 1
    return torch.where(table.sum(1) > 0, table.argmax(1), -1)


@SEEDS
def test_the_right_answer_passes(seed):
    verdict = check_cell_labels(right, seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda *given: votes(*given).argmax(1), "must get -1"),
        (highest_on_a_tie, "take the lowest"),
        (last_point_wins, "have the labels"),
        (one_vote_for_each_label, "have the labels"),
        (lambda labels, rows, count, parts: right(labels, rows, int(rows.max()) + 1, parts), "shape"),
        (lambda *given: right(*given).float(), "whole numbers"),
    ],
)
def test_each_usual_mistake_is_named(seed, answer, message):
    verdict = check_cell_labels(answer, seed)
    assert verdict.status == "wrong" and message in verdict.message
