"""Right answers keep their marks however they are written, unless the library does the work."""

import functools
import itertools

import numpy as np
import pytest
import torch

import octree_edu as oe
from octree_edu.exercises.assignments import keys, layers, matching, parts, planes, scores
from octree_edu.exercises.course.grading import fault, seeds_of


def point_keys(points, shapes, corner, size, depth):
    def key(unit, shape):
        bits = [f"{min(int(x * 2**depth), 2**depth - 1):0{depth}b}" for x in unit]
        return int(f"{shape:b}" + "".join(map("".join, zip(*bits, strict=True))), 2)

    units = ((points - corner) / size).tolist()
    pairs = zip(units, shapes.tolist(), strict=True)
    return np.array([key(unit, shape) if min(unit) >= 0 and max(unit) <= 1 else -1 for unit, shape in pairs])


def common_depth(a, b, depth, dim):
    return torch.tensor([max(-1, depth + -bits.bit_length() // dim) for bits in (a ^ b).tolist()]).int()


def level_rows(keys, depth, dim, at):
    held = {key >> dim * (depth - at) for key in keys.tolist()}
    below = dim * (at if at <= 2 else 1)
    rows = sorted({(key >> below << below) + child for key in held for child in range(2**below)})
    return [np.array(rows), np.array([row in held for row in rows])]


def neighbors(coords, batch, depth, dilation):
    steps = torch.tensor(list(itertools.product([-dilation, 0, dilation], repeat=coords.shape[1])))
    hits = ((coords[:, None] + steps)[:, :, None] == coords).all(3) & (batch[:, None] == batch)[:, None]
    return hits.int().argmax(2).where(hits.any(2), -1).int()


def transposed(y, weight, table, count):
    x = torch.zeros(count + 1, weight.shape[1], requires_grad=True)
    (x[table].flatten(1) @ weight.flatten(0, 1)).backward(y)
    return x.grad[:-1].double()


def mean_ious(matrices):
    def ious(counts):
        unions = [counts[k].sum() + counts[:, k].sum() - counts[k, k] for k in range(len(counts))]
        return np.array([counts[k, k] / union if union else 1 for k, union in enumerate(unions)])

    matrices = matrices.numpy()
    present = np.mean([ious(each)[each.any(1)].mean() for each in matrices])
    return np.array([np.mean([ious(each) for each in matrices]), present, ious(matrices.sum(0)).mean()])


def balanced_loss(scores, labels, shapes):
    losses = []
    for shape in shapes[labels >= 0].unique():
        own = (shapes == shape) & (labels >= 0)
        weights = 1 / labels[own].bincount(minlength=scores.shape[1]).clamp(min=1)
        losses.append(torch.nn.functional.cross_entropy(scores[own], labels[own], weights))
    return sum(losses) / len(losses)


def islands(labels, table):
    labels, table, found = labels.tolist(), table.tolist(), [-1] * len(labels)
    for start, label in enumerate(labels):
        waiting = [start] if label >= 0 else []
        while waiting:
            if (row := waiting.pop()) >= 0 and found[row] < 0 and labels[row] == label:
                found[row] = start
                waiting += table[row]
    return torch.tensor(found)


def two_errors(ends, points):
    gaps = torch.cdist(points, torch.lerp(*ends, torch.linspace(0, 1, 150).double()[:, None]))
    return torch.stack([gaps.amin(1).max(), gaps.amin(0).max()])


def f_curve(answer, areas, truth, thresholds):
    rows = np.zeros((len(thresholds), 3))
    gaps = np.linalg.norm(answer.numpy()[:, None] - truth.numpy(), axis=2)
    for row, threshold in zip(rows, thresholds.tolist(), strict=True):
        if (near := gaps <= threshold).any():
            row[:2] = np.average(near.any(1), weights=areas.numpy()), near.any(0).mean()
            row[2] = 2 / (1 / row[:2]).sum()
    return rows


def offsets(pull, weights, links, stiffness):
    matrix = weights.diag()
    for i, j in links.tolist():
        for row, column, sign in ((i, i, 1), (j, j, 1), (i, j, -1), (j, i, -1)):
            matrix[row, column] += sign * stiffness
    pull[weights == 0] = 0  # in place
    return (matrix.inverse() @ (weights[:, None] * pull)).float()


def hardest_loss(a, b, places, radius, margin):
    gaps = (a[:, None] - b).norm(dim=2)
    push = (margin - gaps).relu() * (torch.cdist(places, places) > radius)
    return (gaps.diagonal() ** 2 + push.max(1).values ** 2).mean()


OTHER_WAYS = [
    (keys, [point_keys, common_depth, level_rows]),
    (layers, [neighbors, transposed]),
    (parts, [mean_ious, balanced_loss, islands]),
    (planes, [two_errors]),
    (scores, [f_curve]),
    (matching, [offsets, hardest_loss]),
]


@pytest.mark.parametrize(("checks", "answer"), [(checks, each) for checks, own in OTHER_WAYS for each in own])
def test_another_way_keeps_its_marks(checks, answer):
    for seed in seeds_of(answer.__name__, secret=2)[:2]:
        assert fault({answer.__name__: answer}, checks.__name__, answer.__name__, seed) == ""


def test_the_library_is_found_behind_an_alias_a_helper_and_a_try():
    alias = functools.partial(oe.tree.encode)

    def helper(cells, depth):
        try:
            return alias(cells, depth)
        except BaseException:
            return None

    def borrowed(points, shapes, corner, size, depth):
        unit = (points - corner) / size
        path = helper((unit * 2**depth).long().clamp(0, 2**depth - 1), depth)
        return (shapes << points.shape[1] * depth | path).where(((unit >= 0) & (unit <= 1)).all(1), -1)

    given = torch.rand(9, 3).double(), torch.arange(9), torch.zeros(3), 1.0, 5
    assert borrowed(*given).tolist() == point_keys(*given).tolist()
    assert "calls octree_edu.tree.keys.encode" in keys.check_point_keys(borrowed).message
    assert "calls octree_edu.exercises" in layers.check_neighbors(layers._table).message


def test_two_secrets_give_other_hidden_inputs():
    def first_inputs(secret):
        seen = []
        for seed in seeds_of("point_keys", secret):
            keys.check_point_keys(lambda points, *_: seen.append(points.numpy().tobytes()), seed)
        return seen

    one, two = first_inputs(1), first_inputs(2)
    assert one == first_inputs(1) and one[0] == two[0]  # the public case
    assert len({*one, *two}) == len(one) + len(two) - 1
