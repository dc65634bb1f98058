import sys
from math import ceil

import pytest
import torch

from octree_edu.geometry import farthest_points, knn, nearest, within_radius


class ClusterStandIn:
    """torch-cluster's interface, with the habits that our code makes up for. It needs no compiler."""

    def knn(self, points, queries, k):
        nearest_last = all_distances(queries, points).topk(k, largest=False).indices.flip(1)
        return torch.arange(len(queries)).repeat_interleave(k), nearest_last.flatten()

    def radius(self, points, queries, radius, max_num_neighbors):
        inside = all_distances(queries, points) < radius
        return (inside & (inside.cumsum(1) <= max_num_neighbors)).nonzero().T

    def fps(self, points, ratio, random_start):
        return torch.tensor(farthest_by_brute_force(points, ceil(ratio * len(points))))


WAYS = ["scipy", "stand-in", *["torch-cluster"] * nearest._has_cluster()]
WAYS += [pytest.param("cuda", marks=pytest.mark.gpu)] * torch.cuda.is_available()


@pytest.fixture(params=WAYS)
def device(request, monkeypatch):
    """Each way of searching that this machine has. torch-cluster has CPU kernels too."""
    if request.param == "stand-in":
        monkeypatch.setitem(sys.modules, "torch_cluster", ClusterStandIn())
    if request.param in ("stand-in", "torch-cluster"):
        monkeypatch.setattr(nearest, "_use_cluster", lambda points: True)
    return "cuda" if request.param == "cuda" else "cpu"


def scatter(count, dim, device):
    generator = torch.Generator().manual_seed(count)
    return (5e6 + torch.rand(count, dim, dtype=torch.float64, generator=generator)).to(device)


def all_distances(queries, points):
    return (queries[:, None] - points).norm(dim=2)


def farthest_by_brute_force(points, count):
    distances, chosen = all_distances(points, points), [0]
    while len(chosen) < count:
        chosen.append(int(distances[chosen].amin(0).argmax()))
    return chosen


@pytest.mark.parametrize(("dim", "k"), [(2, 1), (3, 7), (3, 300)])
def test_knn_matches_brute_force(device, dim, k):
    points, queries = scatter(300, dim, device), scatter(40, dim, device)
    distances, indices = knn(points, queries, k)
    expected = all_distances(queries, points).topk(k, largest=False)
    assert torch.equal(indices, expected.indices) and torch.allclose(distances, expected.values)


@pytest.mark.parametrize("radius", [0, 0.2, 2])
def test_within_radius_matches_brute_force(device, radius):
    points = scatter(300, 3, device)
    queries = torch.cat([scatter(40, 3, device), points[:5]])
    expected = (all_distances(queries, points) <= radius).nonzero().T
    assert torch.equal(torch.stack(within_radius(points, queries, radius)), expected)


def test_the_radius_itself_is_included(device):
    line = torch.tensor([[0.0, 0], [1, 0], [2, 0]], device=device)
    assert within_radius(line, line[:1], 1)[1].tolist() == [0, 1]


@pytest.mark.parametrize(("dim", "count"), [(2, 1), (3, 50), (3, 301)])
def test_farthest_points_match_brute_force(device, dim, count):
    points = scatter(301, dim, device)
    assert farthest_points(points, count).tolist() == farthest_by_brute_force(points, count)


def test_no_index_is_chosen_twice_among_copies(device):
    assert sorted(farthest_points(scatter(3, 3, device).repeat(4, 1), 12).tolist()) == list(range(12))


def test_bad_searches_are_refused():
    points = torch.eye(3)
    for search, arguments, message in [
        (knn, (points, points, 4), "from 1 to the number of points, 3"),
        (knn, (points, points[:, :2]), r"\(3, 3\) and \(3, 2\)"),
        (knn, (points[:0], points), "no points"),
        (knn, (points, points / 0), "NaN"),
        (within_radius, (points, points, -1), "0 or more"),
        (farthest_points, (points, 0), "from 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            search(*arguments)


def test_many_queries_come_back_in_their_own_order(monkeypatch):
    monkeypatch.setattr(nearest, "MANY_QUERIES", 256)
    points, queries = scatter(200, 3, "cpu"), scatter(900, 3, "cpu")
    expected = all_distances(queries, points).topk(3, largest=False)
    distances, indices = knn(points, queries, 3)
    assert torch.equal(indices, expected.indices) and torch.allclose(distances, expected.values.to(distances))
