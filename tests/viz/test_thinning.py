"""Big things, with the limits lowered."""

import numpy as np
import pytest
import trimesh

import octree_edu as oe
from octree_edu import viz
from octree_edu.viz import boxes, things, thinning


def corners(trace):
    """(F, 3, 3): the corners of each triangle that is drawn."""
    return np.stack([trace.x, trace.y, trace.z], 1)[np.stack([trace.i, trace.j, trace.k], 1)].astype(float)


def written(picture):
    return " ".join(note.text for note in picture.figure.layout.annotations)


def test_touching_cubes_close_into_one_surface(monkeypatch):
    monkeypatch.setattr(boxes, "MAX_SPACED", 0)
    trace = oe.show(viz.cells([[0, 0, 0], [1, 0, 0], [1, 1, 0]], 2)).figure.data[0]
    assert len(trace.x) == 16 and np.linalg.det(corners(trace)).sum() / 6 == pytest.approx(3 / 64)


def test_squares_in_a_row_become_one_strip_and_their_edges_one_line():
    grid = np.random.default_rng(0).integers(3, size=(8, 8))
    coords = np.argwhere(grid)
    *fills, outline = oe.show(viz.cells(coords, 3, grid[grid > 0])).figure.data[:3]
    covered, edges = np.zeros_like(grid), []
    for label, fill in enumerate(fills, 1):
        for ring in 8 * np.stack([fill.x, fill.y], 1).reshape(-1, 6, 2):
            (left, low), (right, high) = ring[[0, 2]].astype(int)
            covered[left:right, low:high] += label
    assert np.array_equal(covered, grid) and sum(len(fill.x) for fill in fills) < 6 * len(coords)
    for start, end, _ in 8 * np.stack([outline.x, outline.y], 1).reshape(-1, 3, 2):
        edges += map(tuple, np.linspace(start, end, 2 * int((end - start).sum()) + 1)[1::2])  # their middles
    sides = [(0.5, 0), (0.5, 1), (0, 0.5), (1, 0.5)]
    assert sorted(edges) == sorted({tuple(cell + side) for cell in coords for side in sides})


def test_too_many_cells_are_merged_in_place_with_their_colours(monkeypatch):
    coords = np.argwhere(np.ones((8, 4, 4))) + [8, 0, 4]
    coarse = np.argwhere(np.ones((4, 2, 2))) + [4, 0, 2]
    expected = oe.show(viz.cells(coarse, 3, coarse[:, 0]))
    monkeypatch.setitem(thinning.MAX_CELLS, 3, 100)
    picture = oe.show(viz.cells(coords, 4, coords[:, 0] // 2))
    drawn, wanted = picture.figure.data[0], expected.figure.data[0]
    assert np.allclose(corners(drawn), corners(wanted)) and np.array_equal(drawn.intensity, wanted.intensity)
    assert "2 times as wide" in written(picture) and written(expected) == ""


def test_too_many_outlines_are_merged(monkeypatch):
    monkeypatch.setattr(boxes, "MAX_OUTLINES", 3)
    picture = oe.show(viz.cells(np.argwhere(np.ones((4, 4))), 3, wire=True))
    assert len(picture.figure.data[0].x) == 4 * 3 and np.nanmax(picture.figure.data[0].x) == 0.5
    assert "4 times as wide" in written(picture)


@pytest.mark.parametrize("items", ["triangles_center", "vertices"])
def test_a_simplified_mesh_keeps_its_shape_and_colours(items, monkeypatch):
    monkeypatch.setattr(thinning, "MAX_TRIANGLES", 2000)
    monkeypatch.setattr(things, "MAX_OUTLINES", 100)
    ball = trimesh.creation.icosphere(4)
    picture = oe.show(ball, color=getattr(ball, items)[:, 2], wire=True)
    (trace,) = (each for each in picture.figure.data if len(each.x) > 1)
    heights = trace.z if items == "vertices" else corners(trace)[..., 2].mean(1)
    assert 500 < len(trace.i) <= 2000 and np.corrcoef(trace.intensity, heights)[0, 1] > 0.99
    assert np.linalg.det(corners(trace)).sum() / 6 == pytest.approx(np.pi / 6, rel=0.05)
    assert "5,120 are simplified" in written(picture) and "edges" in written(picture)


def test_highlights_are_thinned_too(monkeypatch):
    monkeypatch.setitem(thinning.MAX_DOTS, 2, 10)
    points = np.random.default_rng(0).random((100, 2))
    lit = oe.show(oe.Cloud(points), highlight=points[:, 0] > 0.5).figure.data[1]
    assert len(lit.x) == 10 and (lit.x > 0.5).all()
