import numpy as np
import pytest
import torch

from octree_edu import Cloud
from octree_edu.data.augment import random_rotation, transformed
from octree_edu.metrics import accuracy
from octree_edu.nn import CRF
from octree_edu.nn.gaussian import EXACT_UP_TO, TILE_PAIRS, GaussianSum


def egg(count, seed=0, dim=3):
    """Noisy probabilities of 3 parts, and the cloud: an ellipsoid cut in three across its length."""
    generator = torch.Generator().manual_seed(seed)
    directions = torch.nn.functional.normalize(torch.randn(count, dim, generator=generator))
    axes = torch.tensor([2, 1, 0.5])[:dim]
    labels = torch.bucketize(directions[:, 0].contiguous(), torch.tensor([-0.3, 0.4]))
    scores = torch.eye(3)[labels] + torch.randn(count, 3, generator=generator)
    return scores.softmax(1), Cloud(directions * axes, directions / axes, labels)


def all_pairs(crf, probabilities, cloud, steps):
    """Mean field, written from the energy with every pair, in float64."""
    points, normals = cloud.points.double(), cloud.normals.double()
    radius = points.var(0, correction=0).sum().sqrt()
    apart, turned = torch.cdist(points, points) / radius, torch.cdist(normals, normals)
    first, second, third = crf.widths.double()
    kernels = (
        torch.exp(-(apart**2) / (2 * first**2)),
        torch.exp(-(apart**2) / (2 * second**2)) * torch.exp(-(turned**2) / (2 * third**2)),
    )
    pairs = sum(w * k / k.sum(0).outer(k.sum(1)).sqrt() for w, k in zip(crf.weights, kernels, strict=True))
    pairs.fill_diagonal_(0)
    beliefs = [probabilities.double()]
    for _ in range(steps):
        belief = probabilities * torch.exp(-pairs @ beliefs[-1] @ crf.mu.double().T)
        beliefs.append(belief / belief.sum(1, keepdim=True))
    return beliefs


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize(("count", "worst", "mean"), [(200, 1e-4, 1e-5), (EXACT_UP_TO + 500, 0.06, 3e-3)])
def test_every_iteration_matches_the_sum_over_all_pairs(count, worst, mean, dim):
    probabilities, cloud = egg(count, dim=dim)
    crf = CRF(3, weights=(1.5, 2.5), widths=(0.15, 0.25, 0.4))
    crf.mu = torch.tensor([[0, 1, 2], [1, 0, 0.5], [2, 0.5, 0]])
    found = crf.iterations(probabilities, cloud)
    for ours, exact in zip(found, all_pairs(crf, probabilities, cloud, 5), strict=True):
        assert (ours - exact).abs().max() < worst
        assert (ours - exact).abs().mean() < mean
    assert torch.equal(crf(probabilities, cloud, steps=2), found[2])


def test_two_points_by_hand():
    # They are 2 radii apart, so with a width of 2, k = exp(-1/2) and d = 1 + k.
    cloud = Cloud([[0, 0, 0], [7, 0, 0]], [[0, 0, 1], [0, 0, 1]])
    refined = CRF(2, (3, 0), (2, 1, 1))(torch.tensor([[0.5, 0.5], [1, 0]]), cloud, steps=1)
    pull = 3 * np.exp(-0.5) / (1 + np.exp(-0.5))
    np.testing.assert_allclose(
        refined, [[1 / (1 + np.exp(-pull)), 1 / (1 + np.exp(pull))], [1, 0]], atol=1e-6
    )


@pytest.mark.parametrize("width", [0.002, 0.05, 0.3, 5])
def test_gaussian_sums_of_any_width(width):
    values, cloud = egg(1500)
    features = cloud.points / width
    exact = torch.exp(-(torch.cdist(features.double(), features.double()) ** 2) / 2) @ values.double()
    error = (GaussianSum(features)(values) - exact).norm(dim=1) / exact.norm(dim=1)
    assert error.mean() < 0.05  # merging a cell costs up to CELL**2 / 24 = 2.3% for each axis of the surface


def test_the_work_is_linear_in_the_points():
    def pairs(count):
        sizes = [len(rows) * len(near) for rows, near in GaussianSum(egg(count)[1].points / 0.15).tiles]
        assert max(sizes) <= TILE_PAIRS
        return sum(sizes)

    assert pairs(100_000) < 11 * pairs(10_000)


def test_it_removes_noise_whatever_the_units_the_pose_and_the_density():
    probabilities, cloud = egg(3000)
    refined = CRF(3)(probabilities, cloud)
    assert accuracy(probabilities.argmax(1), cloud.labels) < 0.7
    assert accuracy(refined.argmax(1), cloud.labels) > 0.95
    for scale, shift in [(1e-6, 0), (1e3, 0), (1, 5e6)]:
        moved = Cloud(cloud.points.double() * scale + shift, cloud.normals)
        torch.testing.assert_close(CRF(3)(probabilities, moved), refined, atol=1e-3, rtol=0)
    turned = transformed(cloud, random_rotation(np.random.default_rng(0)))
    assert (CRF(3)(probabilities, turned) - refined).abs().mean() < 2e-3
    twice = torch.arange(3000).repeat(2)
    assert (CRF(3)(probabilities[twice], cloud[twice])[:3000] - refined).abs().mean() < 0.01


def test_normals_keep_the_two_sides_of_a_plate_apart():
    points = torch.rand(400, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor([1, 1, 0])
    labels = torch.arange(400) % 2
    cloud = Cloud(points, torch.tensor([[0, 0, 1], [0, 0, -1]])[labels])
    probabilities = torch.tensor([[0.9, 0.1], [0.45, 0.55]])[labels]
    assert torch.equal(CRF(2, weights=(0, 4))(probabilities, cloud).argmax(1), labels)
    assert accuracy(CRF(2, weights=(4, 0))(probabilities, cloud).argmax(1), labels) < 0.6


def test_odd_clouds():
    probabilities, cloud = egg(1200)
    assert accuracy(CRF(3)(probabilities, Cloud(cloud.points)).argmax(1), cloud.labels) > 0.9
    torch.testing.assert_close(CRF(3)(probabilities[:1], cloud[:1]), probabilities[:1])
    assert CRF(3)(probabilities, cloud[torch.zeros(1200, dtype=torch.int64)]).isfinite().all()
    certain = torch.eye(3)[cloud.labels]
    assert torch.equal(CRF(3)(certain.numpy(), cloud), certain)


def test_fitting_helps_on_new_shapes_and_is_repeatable():
    examples = [egg(300, seed) for seed in range(3)]
    examples[0][1].labels[::2] = -1
    crf = CRF(3, weights=(0.5, 0.5), widths=(0.05, 0.1, 0.2))
    probabilities, cloud = egg(300, seed=9)
    before = accuracy(crf(probabilities, cloud).argmax(1), cloud.labels)
    fitted = crf.fit(examples)(probabilities, cloud)
    assert accuracy(fitted.argmax(1), cloud.labels) > before + 0.1
    assert torch.equal(crf.mu, crf.mu.T) and not crf.mu.diagonal().any() and crf.mu[0, 1] != 1

    with torch.no_grad():
        assert torch.equal(crf.fit(examples)(probabilities, cloud), fitted)
    restored = CRF(3)
    restored.load_state_dict(crf.state_dict())
    assert torch.equal(restored(probabilities, cloud), fitted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p, cloud: CRF(0), "parts"),
        (lambda p, cloud: CRF(3, weights=(1, -1)), "weights"),
        (lambda p, cloud: CRF(3, widths=(1, 0, 1)), "widths"),
        (lambda p, cloud: CRF(4)(p, cloud), "4 parts"),
        (lambda p, cloud: CRF(3)(p.log(), cloud), "softmax"),
        (lambda p, cloud: CRF(3)(p * torch.nan, cloud), "add up to 1"),
        (lambda p, cloud: CRF(3)(p, cloud.points), "needs a Cloud"),
        (lambda p, cloud: CRF(3)(p, cloud, steps=-1), "steps"),
        (lambda p, cloud: CRF(3).fit([]), "empty"),
        (lambda p, cloud: CRF(3).fit([(p, Cloud(cloud.points))]), "needs labels"),
        (lambda p, cloud: CRF(3).fit([(p, Cloud(cloud.points, labels=cloud.labels + 1))]), "0 to 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(*egg(20))
