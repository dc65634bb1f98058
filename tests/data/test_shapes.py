import io
import random
import subprocess
import sys
from functools import cache
from itertools import combinations

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

import octree_edu as oe
from octree_edu.data import shapes
from octree_edu.data.shapes import solids
from octree_edu.data.shapes.assembly import Assembly

SEEDS = range(16)
make = cache(shapes.make)
every_category = pytest.mark.parametrize("category", shapes.CATEGORIES)


def part_points(mesh, name):
    faces = mesh.faces[mesh.face_attributes["label"] == mesh.metadata["parts"].index(name)]
    return mesh.vertices[np.unique(faces)]


def marks(mesh):
    return {name: mesh.vertices[index] for name, index in shapes.landmarks(mesh).items()}


def assert_sound(mesh):
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0
    assert mesh.body_count == 1 and mesh.area_faces.min() > 0
    assert mesh.extents.max() == pytest.approx(1.9, abs=1e-4)
    assert np.abs(mesh.bounds.sum(0)).max() < 1e-4
    assert len(set(shapes.landmarks(mesh).values())) == len(shapes.landmarks(mesh))


@every_category
def test_meshes_are_closed_outward_and_centred(category):
    for seed in SEEDS:
        assert_sound(make(category, seed))


@pytest.mark.full
@every_category
def test_no_solid_is_left_floating(category, monkeypatch):
    """Only the largest piece is kept, so a leg that missed its seat would vanish without a trace."""
    union = Assembly.union

    def checked(assembly):
        whole = union(assembly)
        assert sum(piece.volume() > 1e-9 for piece in whole.decompose()) == 1
        return whole

    monkeypatch.setattr(Assembly, "union", checked)
    for seed in range(100):
        assert_sound(shapes.make(category, seed))


@every_category
def test_rays_from_outside_meet_only_the_fronts_of_faces(category):
    mesh = make(category, 0)
    cloud, faces = oe.geometry.scan_with_faces(mesh, views=6, resolution=40)
    assert ((cloud.normals.numpy() * mesh.face_normals[faces]).sum(1) > 0).mean() > 0.999


@pytest.mark.parametrize("category", ["car", "vase"])
def test_meshes_stay_closed_in_an_stl_file(category):
    for seed in SEEDS:
        stored = io.BytesIO(make(category, seed).export(file_type="stl"))
        assert trimesh.load_mesh(stored, "stl").is_watertight


@pytest.mark.parametrize(
    ("category", "optional"),
    [
        ("airplane", {"engine"}),
        ("car", {"mirror", "spoiler"}),
        ("chair", {"arm"}),
        ("table", set()),
        ("lamp", set()),
        ("vase", {"base", "handle", "spout"}),
        ("octopus", set()),
    ],
)
def test_every_part_occurs_and_only_some_come_and_go(category, optional):
    names, found = oe.parts(category), []
    for seed in SEEDS:
        labels = make(category, seed).face_attributes["label"]
        assert labels.shape == (len(make(category, seed).faces),) and labels.dtype == np.int64
        found.append({names[label] for label in np.unique(labels)})
    assert set.union(*found) == set(names)
    assert set(names) - set.intersection(*found) == optional


@pytest.mark.parametrize(
    ("category", "axis", "order"),
    [
        ("chair", 2, ["leg", "seat", "back"]),
        ("chair", 1, ["seat", "back"]),
        ("table", 2, ["leg", "top"]),
        ("car", 2, ["wheel", "cabin"]),
        ("vase", 2, ["body", "top"]),
        ("airplane", 1, ["wing", "stabilizer"]),
        ("airplane", 2, ["body", "rudder"]),
    ],
)
def test_parts_lie_where_their_names_say(category, axis, order):
    for seed in SEEDS:
        middles = [part_points(make(category, seed), name)[:, axis].mean() for name in order]
        assert middles == sorted(middles)


def test_labels_and_landmarks_of_a_post_in_a_block():
    shape = Assembly(("block", "post"))
    shape.add("block", Manifold.cube((1.9, 1.9, 0.5), center=True))
    shape.add("post", Manifold.cube((0.2, 0.2, 1)))
    shape.mark("under", "block", (0.11, 0.37, -0.25))
    mesh, found = shape.finish()
    areas = np.bincount(mesh.face_attributes["label"], mesh.area_faces)
    assert areas == pytest.approx([2 * 1.9**2 + 4 * 1.9 * 0.5 - 0.04, 4 * 0.2 * 0.75 + 0.04])
    assert np.linalg.norm(mesh.vertices[found["under"]] - (0.11, 0.37, -0.625)) < 0.03


def test_solids_have_the_volumes_of_the_formulas():
    circle = solids.oval(200)
    assert solids.lathe([(1, 0), (2, 3)], circle).volume() == pytest.approx(7 * np.pi, rel=1e-3)
    assert solids.tube([(0, 0, 0), (3, 4, 0)], 0.5, circle).volume() == pytest.approx(1.25 * np.pi, rel=1e-3)
    assert solids.column([(0, 0, 2), (5, 0, 0)], 1, solids.SQUARE).volume() == pytest.approx(8)
    assert solids.ball((1, 1, 1), (1, 2, 3), 100).volume() == pytest.approx(8 * np.pi, rel=0.01)


@every_category
def test_landmarks_have_one_order_and_mirror_each_other(category):
    names = [name for group in shapes.symmetries(category) for name in group]
    for seed in SEEDS:
        mesh = make(category, seed)
        places = marks(mesh)
        assert list(places) == names
        assert np.array_equal(list(places.values()), list(mesh.metadata["landmarks"].values()))
        for name in (name for name in names if name.startswith("left ")):
            left, right = places[name], places[name.replace("left", "right")]
            assert left[0] > right[0] and np.abs(left - right)[1:].max() < 0.1


@pytest.mark.parametrize(
    ("category", "name", "axis", "end"),
    [
        ("airplane", "left wing tip", 0, 1),
        ("airplane", "nose", 1, 0),
        ("car", "front bumper", 1, 0),
        ("chair", "back top", 2, 1),
        ("chair", "left rear foot", 2, 0),
        ("table", "centre", 2, 1),
        ("vase", "bottom", 2, 0),
    ],
)
def test_landmarks_are_near_the_ends_that_they_name(category, name, axis, end):
    meshes = [make(category, seed) for seed in SEEDS]
    assert np.median([abs(marks(mesh)[name][axis] - mesh.bounds[end, axis]) for mesh in meshes]) < 0.06


@pytest.mark.parametrize(
    ("category", "name"), [("table", "centre"), ("chair", "seat centre"), ("vase", "bottom")]
)
def test_landmarks_amid_flat_faces_are_in_the_middle(category, name):
    for seed in SEEDS:
        mesh = make(category, seed)
        assert abs(marks(mesh)[name][0]) < 0.07


@every_category
def test_no_two_seeds_look_alike(category):
    def cells(mesh):
        points = trimesh.sample.sample_surface(mesh, 20_000, seed=0)[0]
        return set(((points + 1) * 16).astype(int) @ (1024, 32, 1))

    pairs = combinations([cells(make(category, seed)) for seed in range(8)], 2)
    overlaps = [len(a & b) / len(a | b) for a, b in pairs]
    assert max(overlaps) < 0.9 and np.mean(overlaps) < 0.6


@every_category
def test_a_seed_gives_one_shape_and_leaves_other_generators_alone(category):
    before = random.getstate(), np.random.get_state()[1].tolist()
    first, again = make(category, 3), shapes.make(category, np.int64(3))
    assert np.array_equal(first.vertices, again.vertices) and np.array_equal(first.faces, again.faces)
    assert np.array_equal(first.face_attributes["label"], again.face_attributes["label"])
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


@pytest.mark.full
def test_another_process_makes_the_same_shape():
    code = "import octree_edu as oe; print(oe.shapes.make('chair', 1).triangles.tolist())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(make("chair", 1).triangles.tolist())


@pytest.mark.parametrize("name", shapes.OUTLINES)
@pytest.mark.parametrize("seed", range(3))
def test_outlines_are_closed_even_and_face_outward(name, seed):
    cloud = shapes.outline(name, seed, 4000)
    points, normals = (values.double().numpy() @ (1, 1j) for values in (cloud.points, cloud.normals))
    assert cloud.points.shape == (4000, 2) and cloud.points.abs().max() < 1
    assert cloud.labels.unique().tolist() == list(range(len(oe.parts(name))))

    steps = np.diff(points)
    spacing = np.median(np.abs(steps))
    loops = np.split(points, np.flatnonzero(np.abs(steps) > 1.1 * spacing) + 1)
    assert len(loops) == (2 if name in ("key", "fish", "mug", "gear") else 1)
    assert all(abs(loop[0] - loop[-1]) < 2.1 * spacing for loop in loops)
    assert (np.abs(steps - 1j * normals[1:] * spacing) < 0.15 * spacing).mean() > 0.98

    # The curve winds once round a point just behind the normal, and not at all round one just before it.
    for side, turns in ((-1, 1), (1, 0)):
        probes = (points + side * spacing * normals)[7::40, None]
        angles = sum(np.angle((np.roll(loop, -1) - probes) / (loop - probes)).sum(1) for loop in loops)
        assert ((angles / (2 * np.pi)).round() == turns).mean() > 0.96


def test_an_outline_depends_on_its_seed_and_not_on_its_count():
    few, many = shapes.outline("fish", 1, 100), shapes.outline("fish", 1, 300)
    assert (few.points - many.points[1::3]).abs().max() < 1e-9
    assert (few.points - shapes.outline("fish", 2, 100).points).abs().max() > 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shapes.make("sofa"), "Choose one of: airplane"),
        (lambda: shapes.make("chair", 0.5), "whole number"),
        (lambda: shapes.outline("chair"), "Choose one of: circle"),
        (lambda: shapes.outline("key", count=0), "at least 1"),
        (lambda: oe.parts("sofa"), "no built-in shape"),
        (lambda: shapes.landmarks(trimesh.creation.box()), "no landmarks"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
