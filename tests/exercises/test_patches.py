import pytest
import torch

from octree_edu.exercises.patches import check_cuts_cell

SEEDS = pytest.mark.parametrize("seed", range(2))


def asking(rule):
    """An answer from a rule about the normals, s and d*."""
    return lambda signals: rule(
        signals[:, :-1], signals[:, -1], signals[:, -1] * (signals.shape[1] - 1) ** 0.5 / 2
    )


def by_corners(n, s, d):
    heights = n @ torch.cartesian_prod(*[torch.tensor([-0.5, 0.5])] * n.shape[1]).T + d[:, None]
    return (heights.amin(1) < 0) & (heights.amax(1) > 0)


@SEEDS
@pytest.mark.parametrize("rule", [by_corners, lambda n, s, d: d.abs() <= n.abs().sum(1) / 2])
def test_right_answers_pass(seed, rule):
    verdict = check_cuts_cell(asking(rule), seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda n, s, d: s.abs() < 1, "the paper's bound"),
        (lambda n, s, d: d.abs() < 0.5, "Half an edge"),
        (lambda n, s, d: d < n.abs().sum(1) / 2, "either side"),
        (lambda n, s, d: d.abs() < n.sum(1).abs() / 2, "signs in n"),
        (lambda n, s, d: s.abs() < n.abs().sum(1) / 2, "half diagonals"),
        (lambda n, s, d: s.abs() * 2**0.5 < n.abs().sum(1), "sqrt(3)"),
        (lambda n, s, d: s < 2, "corners on both sides"),
    ],
)
def test_each_usual_mistake_is_named(seed, rule, message):
    verdict = check_cuts_cell(asking(rule), seed)
    assert verdict.status == "wrong" and message in verdict.message and verdict.picture is not None
