import numpy as np
import pytest
import torch
import trimesh

from octree_edu.geometry import Cloud, RayCaster, rays, sample_surface, scan, scan_with_faces

HALF = np.array([1, 0.5, 0.25])


def untidy_box():
    """The box, with every other face flipped and a ball hidden inside. A face's label is its axis."""
    box, ball = trimesh.creation.box(2 * HALF), trimesh.creation.icosphere(1, 0.2)
    labels = np.append(np.abs(box.face_normals).argmax(1), np.full(len(ball.faces), 9))
    faces = np.vstack([box.faces, ball.faces + 8])
    faces[::2] = faces[::2, ::-1].copy()
    mesh = trimesh.Trimesh(np.vstack([box.vertices, ball.vertices]), faces, process=False)
    mesh.face_attributes["label"] = labels
    return mesh


def assert_on_the_box(cloud):
    relative = cloud.points.numpy() / HALF
    rows, axis = np.arange(len(cloud)), cloud.labels.numpy()
    assert np.abs(relative).max() <= 1 and np.allclose(np.abs(relative[rows, axis]), 1, rtol=0, atol=1e-12)
    assert np.allclose(cloud.normals, np.eye(3)[axis] * relative[rows, axis, None])


@pytest.fixture(params=["embree", "trimesh"])
def either_caster(request, monkeypatch):
    pytest.importorskip("embreex" if request.param == "embree" else "rtree")
    monkeypatch.setattr(rays, "HAS_EMBREE", request.param == "embree")


@pytest.mark.parametrize("views", [6, 14])
def test_a_scan_is_the_outside_with_outward_normals_and_labels(either_caster, views):
    cloud = scan(untidy_box(), views, resolution=16)
    assert_on_the_box(cloud)
    # Each view sees the box's shadow, with 64 rays to a unit of area. The box's area is 7.
    if views == 6:
        assert len(cloud) == 7 * 64
    else:
        assert len(cloud) == pytest.approx((7 + 8 * 3.5 / 3**0.5) * 64, rel=0.05)  # rims are coarse


def test_rays_agree_with_solving_for_every_triangle(either_caster):
    random = np.random.default_rng(0)
    corners = random.normal(size=(30, 3, 3))
    caster = RayCaster(trimesh.Trimesh(corners.reshape(-1, 3), np.arange(90).reshape(-1, 3), process=False))
    origins, directions = 1.5 * random.normal(size=(2, 200, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    # origin + t direction = a + u (b - a) + v (c - a)
    a, b, c = corners.transpose(1, 0, 2)
    systems = np.stack(np.broadcast_arrays(-directions[:, None], b - a, c - a), axis=-1)
    t, u, v = np.linalg.solve(systems, (origins[:, None] - a)[..., None])[..., 0].transpose(2, 0, 1)
    t = np.where((t > 0) & (u >= 0) & (v >= 0) & (u + v <= 1), t, np.inf)
    met = np.flatnonzero(np.isfinite(t.min(1)))

    hits = caster.cast(origins, directions)
    assert 20 < len(met) < 200 and np.array_equal(hits.rays, met)
    assert np.array_equal(hits.faces, t.argmin(1)[met])
    expected = origins[met] + t.min(1)[met, None] * directions[met]
    assert np.allclose(caster.points(hits.faces, hits.weights), expected, atol=1e-4)
    assert ((caster.normals(hits.faces, directions[met]) * directions[met]).sum(1) < 0).all()


def test_each_point_lies_on_its_face():
    mesh = trimesh.creation.torus(2, 0.5, 12, 8)
    cloud, faces = scan_with_faces(mesh, resolution=16)
    points = cloud.points.numpy()
    assert np.allclose(
        trimesh.triangles.closest_point(mesh.triangles[faces.numpy()], points), points, atol=1e-5
    )
    assert np.allclose(cloud.normals, mesh.face_normals[faces.numpy()], atol=1e-6) and cloud.labels is None


def test_a_sheet_is_seen_from_both_sides():
    sheet = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    assert sorted(scan(sheet, 6, 8).normals[:, 2].tolist()) == [-1] * 64 + [1] * 64


def test_a_small_shape_far_away_scans_as_at_the_origin():
    offset = np.array([5e5, 5e6, 200])
    far = untidy_box()
    far.vertices = far.vertices / 100 + offset
    assert np.allclose(
        (scan(far, 6, 16).points.numpy() - offset) * 100, scan(untidy_box(), 6, 16).points, atol=1e-5
    )


def test_a_wire_between_the_rays_is_still_found():
    ring = trimesh.creation.torus(1, 1e-4, 16, 4)
    radii = scan(ring, 6, 8).points.norm(dim=1)
    assert len(radii) >= 8 and np.allclose(radii, 1, atol=0.03)


def test_samples_are_even_by_area_and_seeded():
    cloud = sample_surface(untidy_box(), 7000)
    assert_on_the_box(cloud)
    assert cloud.labels.bincount().tolist() == pytest.approx([1000, 2000, 4000], rel=0.1)
    again, other = (sample_surface(untidy_box(), 7000, seed).points for seed in (0, 1))
    assert torch.equal(again, cloud.points) and not torch.equal(other, cloud.points)


def test_a_cloud_keeps_its_points_and_any_normals():
    cloud = sample_surface(untidy_box(), 500)
    assert scan(cloud) is cloud
    bare = scan(Cloud(cloud.points))
    assert torch.equal(bare.points, cloud.points) and bare.normals.shape == (500, 3)


def test_bad_input_is_explained():
    short = untidy_box()
    short.face_attributes["label"] = [0]
    for shape, settings, message in [
        (untidy_box(), {"views": 8}, "6 .* or 14"),
        (untidy_box(), {"resolution": 10**6}, "1 to 2048"),
        (short, {"resolution": 4}, "one label per face"),
        ("chair.obj", {}, "oe.load"),
        (np.eye(3), {}, "oe.Cloud"),
        (trimesh.Scene(), {}, "to_mesh"),
        (trimesh.Trimesh(), {}, "no faces"),
    ]:
        with pytest.raises(ValueError, match=message):
            scan(shape, **settings)
