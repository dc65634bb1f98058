from functools import partial

import numpy as np
import pytest
import torch

import octree_edu as oe
from octree_edu.data.augment import Jitter, random_rotation, transformed
from octree_edu.models import Classifier, SegNet, SurfaceUNet, UNet
from octree_edu.models.baselines import PointNet
from octree_edu.training import collate

SEGMENTERS = [
    partial(SegNet, depth=4),
    partial(UNet, depth=4),
    partial(SurfaceUNet, depth=3, votes=2),
    partial(PointNet, code=64, points=256),
]


def lollipop(seed, count=700):
    """A ball (part 0) on a stick (part 1)."""
    random = np.random.default_rng(seed)
    normals = random.normal(size=(count, 3))
    stick = np.arange(count) % 3 == 0
    normals[stick, 2] = 0
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    points = normals * np.where(stick, 0.15, random.uniform(0.8, 1))[:, None]
    points[stick, 2] = -random.uniform(1, 3, stick.sum())
    return oe.Cloud(points, normals, stick)


@pytest.mark.parametrize("network", [*SEGMENTERS, partial(Classifier, depth=4)])
def test_a_shape_gets_the_same_scores_alone_and_in_a_batch(network):
    torch.manual_seed(0)
    model = network(2).eval()

    def scores(*seeds):
        examples = [lollipop(seed) for seed in seeds]
        examples = [(example, 0) for example in examples] if isinstance(model, Classifier) else examples
        batch = collate([model.prepare(model.read(example)) for example in examples])
        if isinstance(model, SurfaceUNet):
            return model(*batch)
        return model(batch[0] if isinstance(batch, tuple) else batch)

    torch.testing.assert_close(scores(0, 1), torch.cat([scores(0), scores(1)]), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("network", SEGMENTERS)
def test_it_learns_to_segment_a_new_shape_in_any_units(network):
    torch.manual_seed(0)
    model = network(2)
    oe.fit(
        model,
        [model.read(lollipop(seed)) for seed in range(3)],
        30,
        batch_size=2,
        augment=Jitter(),
        progress=False,
    )
    new = lollipop(9)
    far = oe.Cloud(new.points * 1e-3 + 5e6, new.normals)
    found = model.probabilities(far, far.points)
    torch.testing.assert_close(found.sum(1), torch.ones(len(new)))
    assert oe.metrics.accuracy(found.argmax(1), new.labels) > 0.9


def test_segnet_has_the_papers_widths():
    model = SegNet(4, depth=6, features=("normal", "variation"))
    assert [tuple(block.layer.weight.shape[1:]) for block in model.encoder] == [
        (4, 8),
        (8, 16),
        (16, 32),
        (32, 64),
        (64, 128),
    ]
    with pytest.raises(ValueError, match="depth 6"):
        model(oe.Octree.from_shape(lollipop(0), 5))


def test_jitter_keeps_normals_normal():
    sphere = lollipop(0)[lollipop(0).labels == 0]
    matrix = Jitter(90, 0.5, mirror=True).matrix(np.random.default_rng(3))
    moved = transformed(sphere, matrix)
    tangents = np.cross(sphere.normals, [0.3, 0.5, 0.8]) @ matrix.T
    assert np.abs((tangents * moved.normals.numpy()).sum(1)).max() < 1e-5
    assert ((moved.points * moved.normals).sum(1) > 0).all()


def test_random_rotations_respect_their_limit_and_favour_no_direction():
    random = np.random.default_rng(0)
    assert min(np.trace(random_rotation(random, 15)) for _ in range(200)) >= 1 + 2 * np.cos(np.radians(15))
    assert np.abs(np.mean([random_rotation(random) for _ in range(2000)], axis=0)).max() < 0.06
