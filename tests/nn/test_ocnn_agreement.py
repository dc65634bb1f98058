"""ocnn is an independent implementation with the same row order. These are skipped without it."""

import runpy
from pathlib import Path

import pytest
import torch

import octree_edu as oe

DEPTH = 4
pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def peers():
    pytest.importorskip("ocnn")
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "peers.py"))


@pytest.fixture(scope="module")
def trees(peers):
    torch.manual_seed(0)
    normals = [torch.nn.functional.normalize(torch.randn(count, 3)) for count in (900, 150)]
    clouds = [oe.Cloud(n * torch.tensor([0.9, 0.7, 0.5]) + 0.05, n) for n in normals]
    ours = oe.Octree.batch([oe.Octree.from_shape(cloud, DEPTH, bounds=(-1, 1)) for cloud in clouds])
    return ours, peers["ocnn_tree"](clouds, DEPTH)


def test_cells_neighbors_and_normals(trees):
    ours, theirs = trees
    for level in ours.levels[2:]:
        assert torch.equal(
            torch.stack(theirs.xyzb(level.depth), 1), torch.cat([level.coords, level.batch[:, None]], 1)
        )
        assert torch.equal(theirs.get_neigh(level.depth).long(), level.neighbors.long())
    torch.testing.assert_close(theirs.get_input_feature("N"), ours.features("normal"))


def test_a_whole_segnet_and_its_gradients(peers, trees):
    ours, theirs = trees
    model = oe.models.SegNet(5, DEPTH).double()
    twin = peers["OcnnSegNet"](model, "explicit_gemm")
    x = torch.randn(len(ours.finest), 3, dtype=torch.float64)  # random, so that no maximum is tied
    model.signal = lambda tree: x
    scores, expected = model(ours), twin(x, theirs)
    torch.testing.assert_close(scores, expected)
    scores.square().mean().backward()
    expected.square().mean().backward()
    torch.testing.assert_close(model.encoder[0].layer.weight.grad, twin.convs[0].weights.grad)
