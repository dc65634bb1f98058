import numpy as np
import pytest
import torch

from octree_edu.geometry import gaps
from octree_edu.geometry.strays import near_rows

RANDOM = np.random.default_rng(0)
BALL = RANDOM.normal(size=(3000, 3))
BALL /= np.linalg.norm(BALL, axis=1, keepdims=True)
GRID = np.stack(np.meshgrid(np.arange(50.0), np.arange(50.0), 0), -1).reshape(-1, 3)
CASES = {
    "near and far": (BALL, BALL[::-1] * [1.5, 1, 0.2]),
    "at the centre": (BALL, BALL * 1e-9),
    "survey coordinates": (BALL + 5e6, 3 * BALL[::-1] + 5e6 + 1),
    "ties": (GRID, GRID + [0.5, 0.5, 20]),
    "repeated points": (BALL[:4].repeat(500, 0), 2 * BALL[4:7].repeat(700, 0)),
    "2D": (BALL[:, :2] / np.linalg.norm(BALL[:, :2], axis=1, keepdims=True), 3 * BALL[:, 1:]),
}


@pytest.mark.parametrize("case", CASES)
def test_filtered_gaps_are_those_of_brute_force(case, monkeypatch):
    monkeypatch.setattr(gaps, "FEW", 0)
    monkeypatch.setattr(gaps, "PAIRS", 4000)
    points, queries = map(torch.from_numpy, CASES[case])
    exact = torch.cdist(queries, points, compute_mode="donot_use_mm_for_euclid_dist").amin(1)
    assert torch.allclose(gaps.gaps_to(points, queries), exact, rtol=1e-12, atol=0)


def test_a_very_far_stray_hides_no_nearer_one():
    points = torch.from_numpy(np.concatenate([BALL, [[1e9, 0, 0], [0, 50, 0]]]))
    assert near_rows(points).tolist() == [True] * len(BALL) + [False] * 2
