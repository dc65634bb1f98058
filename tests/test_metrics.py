import numpy as np
import pytest
import trimesh

import octree_edu as oe
from octree_edu.metrics import accuracy, f_score, iou


def test_chamfer_and_f_score_match_brute_force():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(70, 3)), random.normal(size=(41, 3)) + 0.3
    gaps = np.linalg.norm(a[:, None] - b, axis=2)
    assert oe.chamfer(a, oe.Cloud(b)) == pytest.approx((gaps.min(1) ** 2).mean() + (gaps.min(0) ** 2).mean())
    precision, recall = (gaps.min(1) <= 0.5).mean(), (gaps.min(0) <= 0.5).mean()
    assert f_score(a, b, 0.5) == pytest.approx(2 / (1 / precision + 1 / recall))


def test_chamfer_of_concentric_spheres_is_twice_the_squared_gap():
    inner, outer = trimesh.creation.icosphere(4, radius=1), trimesh.creation.icosphere(4, radius=1.5)
    assert oe.chamfer(inner, outer) == pytest.approx(2 * 0.5**2, rel=0.02)
    assert oe.chamfer(oe.AdaptiveOctree.from_shape(inner, 4), outer) == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("empty", [np.zeros((0, 3)), trimesh.Trimesh()])
def test_an_empty_shape_never_scores_well(empty):
    points = np.eye(3)
    assert oe.chamfer(empty, points) == oe.chamfer(empty, empty) == np.inf
    assert f_score(empty, points) == f_score(points, empty) == 0


def test_the_two_iou_rules_on_a_worked_example():
    truth, predicted = [0, 0, 0, 1, 1, -1], [0, 0, 1, 1, 2, 3]
    # Part 0: 2/3. Part 1: 1/3. Part 2, only predicted: 0. Part 3, in neither once the last point is dropped.
    assert iou(predicted, truth, 4) == pytest.approx((2 / 3 + 1 / 3 + 0 + 1) / 4)
    assert iou(predicted, truth, 4, rule="present") == pytest.approx((2 / 3 + 1 / 3) / 2)
    assert accuracy(predicted, truth) == pytest.approx(3 / 5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, 1], [0], 2), r"\(2,\) and \(1,\)"),
        (([0, 2], [0, 1], 2), "from 0 to 2"),
        (([0], [-1], 2), "nothing to score"),
        (([0], [0], 2, "mean"), "rule"),
    ],
)
def test_bad_labels_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        iou(*arguments)
