import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu import viz
from octree_edu.viz import boxes
from octree_edu.viz.colors import MISSING
from octree_edu.viz.picture import PLOTLY_MIME, counted

HOSTILE = '</script><a href="x">a & b</a> $x$ %{x} {plot_id}'


@pytest.fixture
def brick():
    mesh = trimesh.creation.box(extents=(1, 2, 4))
    mesh.face_attributes["label"] = np.where(mesh.face_normals[:, 2] > 0.5, 2, 0)
    mesh.metadata["parts"] = ("side", "unused", "top")
    return mesh


@pytest.fixture(scope="module")
def quadtree():
    return oe.Octree.from_shape(oe.shapes.outline("fish", count=300), depth=4)


def points_of(trace):
    return np.stack([np.asarray(trace[axis], float) for axis in "xyz" if axis in trace], 1)


def meshes(picture):
    found = [trace for trace in picture.figure.data if trace.type == "mesh3d"]
    return [trimesh.Trimesh(points_of(t), np.stack([t.i, t.j, t.k], 1), process=False) for t in found]


def colors_of(trace):
    return [trace.colorscale[index][1] for index in trace.intensity]


def legend(picture):
    return {trace.name: trace.marker.color for trace in picture.figure.data if trace.showlegend}


def filled(picture):
    """The colour of each 2D cell, by its rounded centre. Cells in a row are drawn as one strip."""
    colors = {}
    for trace in (trace for trace in picture.figure.data if trace.fill):
        for ring in points_of(trace).reshape(-1, 6, 2):
            width, height = ring[2] - ring[0]
            for step in range(round(width / height)):
                colors[tuple((ring[0] + height * np.array([step + 0.5, 0.5])).round(6))] = trace.fillcolor
    return colors


def centres(tree, rows):
    level = tree.finest
    return [tuple(row) for row in tree.from_unit(level.centers, level.batch)[rows].numpy().round(6)]


def test_faces_have_the_colour_that_the_legend_gives_their_part(brick):
    picture = oe.show(brick)
    keys = legend(picture)
    assert list(keys) == ["side", "top"] and keys["side"] != keys["top"]
    expected = [keys["top" if normal[2] > 0.5 else "side"] for normal in brick.face_normals]
    assert colors_of(picture.figure.data[0]) == expected
    assert str(picture) == "mesh of size 1 x 2 x 4\ncolours: side, top"


def test_each_thing_gets_its_own_color_and_all_share_one_scale(brick):
    low, high = torch.linspace(1, 2, 12), torch.linspace(2, 3, 12)
    figure = oe.show(brick, brick, brick, color=[low, high, np.full(12, -1)]).figure
    first, second, third = map(colors_of, figure.data[:3])
    assert (figure.layout.coloraxis.cmin, figure.layout.coloraxis.cmax) == (1, 3)
    assert first[-1] == second[0] and first[0] != second[0]
    assert set(third) == {MISSING}


def test_vertex_values_follow_their_vertices_past_unused_ones(brick):
    vertices = np.concatenate([[[9, 9, 9]], brick.vertices])
    mesh = trimesh.Trimesh(vertices, brick.faces + 1, process=False)
    trace = oe.show(mesh, color=vertices[:, 2]).figure.data[0]
    assert trace.intensitymode == "vertex"
    assert np.array_equal(trace.intensity > 32, trace.z > 0)


@pytest.mark.parametrize("up, extents", [("z", [1, 2, 4]), ("y", [4, 1, 2]), ("x", [2, 4, 1])])
def test_survey_coordinates_keep_their_proportions_and_handedness(brick, up, extents):
    picture = oe.show(brick.apply_translation([5e8, -4e8, 1e8]), up=up)
    (drawn,), scene = meshes(picture), picture.figure.layout.scene
    assert np.allclose(drawn.extents * 4, extents) and drawn.volume > 0
    assert scene.aspectmode == "cube" and scene.xaxis.range == scene.yaxis.range == scene.zaxis.range


def test_all_cubes_are_one_mesh_in_the_right_places():
    grid = np.random.default_rng(0).random((5, 5, 5)) < 0.3
    (drawn,) = meshes(oe.show(viz.voxels(grid)))
    middles = drawn.triangles.reshape(-1, 36, 3)
    assert np.allclose((middles.min(1) + middles.max(1)) / 2, (np.argwhere(grid) + 0.5) / 5 - 0.5, atol=1e-6)
    assert drawn.volume == pytest.approx(grid.sum() * (0.9 / 5) ** 3, rel=1e-5)


def test_many_cubes_keep_only_their_outer_sides(monkeypatch):
    monkeypatch.setattr(boxes, "MAX_SPACED", 0)
    grid = np.random.default_rng(1).random((6, 6, 6)) < 0.6
    (drawn,) = meshes(oe.show(viz.voxels(grid)))
    assert len(drawn.faces) == 2 * sum(np.diff(np.pad(grid, 1), axis=axis).sum() for axis in range(3))
    assert drawn.volume == pytest.approx(grid.mean(), rel=1e-5)


def test_a_quadtree_is_colored_by_rows_or_by_occupied_cells(quadtree):
    level = quadtree.finest
    labels = torch.arange(len(level)) % 5
    colors = [viz.PALETTE[label] for label in labels[level.occupied]]
    expected = dict(zip(centres(quadtree, level.occupied), colors, strict=True))
    assert filled(oe.show(quadtree, color=labels)) == expected
    assert filled(oe.show(quadtree, color=labels[level.occupied])) == expected
    assert len(filled(oe.show(quadtree, color=labels.float()))) == len(level)


def test_highlights_light_their_rows_and_skip_missing_neighbors(quadtree):
    neighbors = quadtree.finest.neighbors[0]
    assert (neighbors < 0).any()
    picture = oe.show(quadtree, highlight={"cell": 0, "around": neighbors})
    keys, cells = legend(picture), filled(picture)
    lit = {name: {place for place, color in cells.items() if color == keys[name]} for name in keys}
    assert lit == {
        "cell": set(centres(quadtree, [0])),
        "around": set(centres(quadtree, neighbors[neighbors > 0])),
    }


def test_patches_are_drawn_whole():
    tree = oe.AdaptiveOctree.from_shape(oe.scan(trimesh.creation.icosphere(2), resolution=24), depth=4)
    picture = oe.show(tree)
    assert meshes(picture)[0].area * tree.cubes[0].size ** 2 == pytest.approx(tree.to_mesh().area, rel=1e-4)
    assert list(legend(picture)) == ["depth 4"]
    assert len(oe.show(tree, wire=True).figure.data) > len(picture.figure.data)


def test_segments_are_drawn_where_they_are():
    tree = oe.AdaptiveOctree.from_shape(oe.shapes.outline("star", count=400), depth=5)
    thick = [points_of(t).reshape(-1, 3, 2)[:, :2] for t in oe.show(tree).figure.data if t.line.width == 3]
    assert sorted(np.concatenate(thick).tolist()) == sorted(tree.to_segments().tolist())


def test_a_large_cloud_is_thinned_with_its_labels_and_says_so():
    points = np.random.default_rng(0).random((12_345, 2))
    picture = oe.show(oe.Cloud(points, labels=points[:, 0] > 0.5))
    trace = picture.figure.data[0]
    assert np.array_equal(trace.marker.color == 1, trace.x > 0.5) and len(trace.x) == 10_000
    assert "about 12,000 points (10,000 drawn)" in str(picture)


def test_empty_things_give_empty_panels():
    nothing = np.zeros((0, 3))
    things = trimesh.Trimesh(), viz.cells(nothing, 3), viz.segments(nothing, nothing), viz.path([[0, 1]])
    assert str(oe.show(*things)) == "empty mesh\n0 cells of 8^3\n0 lines\npath through 1 point"


def test_annotations_point_the_right_way():
    layer = viz.overlay(viz.arrows([[1, 1]], [[2, 0]]), viz.labels([[0, 5]], torch.tensor([7])))
    arrow, word = oe.show(layer).figure.data
    assert points_of(arrow)[:2].tolist() == [[1, 1], [3, 1]]
    assert (word.text, points_of(word).tolist()) == (("7",), [[0, 5]])


def test_the_users_text_stays_text(brick, tmp_path):
    charts = viz.bars([HOSTILE], {HOSTILE: [1], "b": [2]}, ylabel=HOSTILE), viz.labels([[0, 0]], [HOSTILE])
    picture = oe.show(brick, *charts, titles=[HOSTILE] * 3, parts=[HOSTILE] * 3, caption=HOSTILE)
    drawn = json.dumps(picture._repr_mimebundle_()[PLOTLY_MIME])
    assert "&lt;a href" in drawn and "<a" not in drawn and "$x" not in drawn
    picture.save(tmp_path / "page.html")
    assert '<a href="x"' not in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert HOSTILE in str(picture)


def test_words_in_3d_get_no_escapes_and_no_tags():
    (word,) = oe.show(viz.labels([[0, 0, 0]], ["<b>a & $b$"])).figure.data[0].text
    assert "<b>" not in word and word.replace("\u200b", "") == "<b>a & $b$"


def test_colab_gets_html(brick, monkeypatch):
    assert set(oe.show(brick)._repr_mimebundle_()) == {"text/plain", PLOTLY_MIME}
    monkeypatch.setitem(sys.modules, "google.colab", sys)
    assert "mesh3d" in oe.show(brick)._repr_mimebundle_()["text/html"]


def test_counts_drop_the_digits_that_depend_on_the_machine():
    assert [counted(n, "cell") for n in (1, 97, 1_234, 1_239)] == ["1 cell", "97 cells"] + [
        "about 1,200 cells"
    ] * 2


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda brick, tree: oe.show(), "nothing to show"),
        (lambda brick, tree: oe.show("chair.obj"), "oe.load"),
        (lambda brick, tree: oe.show(np.zeros((4, 3))), "oe.Cloud"),
        (lambda brick, tree: oe.show([brick, tree]), "one by one"),
        (lambda brick, tree: oe.show(brick, color=np.zeros(5)), "each of the 12 faces"),
        (lambda brick, tree: oe.show(brick, tree, titles=["one"]), "1 entries for 2"),
        (lambda brick, tree: oe.show(brick, depth=2), "no levels"),
        (lambda brick, tree: oe.show(brick, up="w"), "up must"),
        (lambda brick, tree: oe.show(brick, bounds=(1, 0)), "bounds must"),
        (lambda brick, tree: oe.show(brick, limits=(1, 1)), "limits must"),
        (lambda brick, tree: oe.show(brick).save("picture.png"), ".html"),
        (lambda brick, tree: oe.show(tree, depth=9), "levels 0 to 4"),
        (lambda brick, tree: oe.show(tree, highlight=[10**6]), "rows below"),
        (lambda brick, tree: oe.show(oe.Octree.batch([tree, tree])), "batch of 2"),
        (lambda brick, tree: oe.show(oe.Cloud([[0, 1]]), color="normal"), "needs normals"),
        (lambda brick, tree: viz.overlay(brick, tree), "all in 2D or all in 3D"),
    ],
)
def test_bad_input_names_its_cause(brick, quadtree, call, message):
    with pytest.raises(ValueError, match=message):
        call(brick, quadtree)


@pytest.mark.full
def test_importing_viz_loads_no_heavy_library():
    code = "import sys, octree_edu.viz; print({'plotly', 'ipywidgets', 'trimesh'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
