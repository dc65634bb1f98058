from itertools import combinations
from math import log

import pytest

from octree_edu.exercises.crf import check_energy

SEEDS = pytest.mark.parametrize("seed", range(3))


def by_loops(labels, p, kernel, mu):
    labels, p, kernel, mu = (each.tolist() for each in (labels, p, kernel, mu))
    pairs = sum(kernel[i][j] * mu[labels[i]][labels[j]] for i, j in combinations(range(len(labels)), 2))
    return pairs - sum(log(row[label]) for row, label in zip(p, labels, strict=True))


def own(labels, p):
    return -p[range(len(p)), labels].log()


def pairs(labels, kernel, mu):
    return (kernel * mu[labels[:, None], labels]).sum() / 2


@SEEDS
@pytest.mark.parametrize("answer", [by_loops, lambda x, p, k, mu: own(x, p).sum() + pairs(x, k, mu)])
def test_the_right_answer_passes_and_mean_field_lowers_it(seed, answer):
    verdict = check_energy(answer, seed)
    assert verdict
    energies = verdict.picture.figure.data[0].y
    assert energies[-1] < energies[0]


@SEEDS
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda x, p, k, mu: own(x, p).sum() + 2 * pairs(x, k, mu), "pays twice"),
        (lambda x, p, k, mu: -own(x, p).sum() + pairs(x, k, mu), "minus the logarithm"),
        (lambda x, p, k, mu: own(x, p).sum() + pairs(x, k, mu > 0), "up in mu"),
        (lambda x, p, k, mu: own(x, p).sum() + (k * mu[x, x]).sum() / 2, "only a diagonal"),
        (lambda x, p, k, mu: own(x, p).mean() + pairs(x, k, mu), "do not average"),
        (lambda x, p, k, mu: -p.amax(1).log().sum() + pairs(x, k, mu), "add up to"),
        (lambda x, p, k, mu: own(x, p) + pairs(x, k, mu), "shape"),
    ],
)
def test_each_usual_mistake_is_named(seed, answer, message):
    verdict = check_energy(answer, seed)
    assert verdict.status == "wrong" and message in verdict.message
