# %% [markdown]
# # 01 · Meshes, points and voxels
#
# **How do you hand a 3D shape to a neural network?**
#
# An image comes as a grid, and a convolution slides over it. A shape comes as a list of triangles, in any
# number and any order. In this lesson you turn triangles into points and points into a grid, and find out
# what that grid costs. The cost is the reason for the rest of the course.
#
# You need no earlier lesson, only basic PyTorch: indexing and broadcasting. Here and in all lessons, lines
# that call `viz` or `oe.show` only draw, and you can skip them.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import torch

import octree_edu as oe
from octree_edu import viz

# %% [markdown]
# ## A mesh
#
# A mesh is two tables: `vertices`, the coordinates of V corners, and `faces`, three vertex numbers for each
# of T triangles. (A *face* is a triangle.) The built-in shapes also know which part each triangle belongs to.
# Drag to turn the chair.

# %%
chair = oe.shapes.make("chair", seed=0)
assert chair.vertices.shape[1] == chair.faces.shape[1] == 3

oe.show(viz.draw(chair, "plain", wire=True), chair, titles=["triangles", "parts"])

# %% [markdown]
# The triangles are long and thin in one place, tiny in another. A different artist would cut the same
# chair differently, so a network that read this list would learn about artists. We want a form that depends
# on the surface alone.
#
# ## Points: the virtual scanner
#
# Do what a laser scanner does. Shoot parallel rays at the shape, and keep the *first* point that each one
# hits. With the point keep the *normal*, the unit vector at right angles to the surface. A triangle has two
# of those, pointing opposite ways. The ray came from outside, so we take the one that faces the ray. Points
# with their normals are a *cloud*, which the library calls `oe.Cloud`.

# %%
caster = oe.geometry.RayCaster(chair)
steps = torch.linspace(-1, 1, 50, dtype=torch.float64)


def scan_from(direction):
    """What a 50 x 50 grid of rays sees when it travels along a unit direction (3,)."""
    # The rays start on a square grid behind the chair. Take svd on trust; cartesian_prod lists every pair of
    # steps, as two nested loops would.
    sideways = torch.linalg.svd(direction[None]).Vh[1:]  # (2, 3): two axes at right angles to it
    origins = torch.cartesian_prod(steps, steps) @ sideways - 3 * direction
    hits = caster.cast(origins.numpy(), direction.numpy())  # which triangle each ray meets first, and where

    normals = torch.tensor(chair.face_normals[hits.faces])
    # A positive dot product: the normal points the way that the ray travels, so away from the scanner.
    away = normals @ direction > 0
    normals[away] *= -1

    assert torch.allclose(normals, torch.tensor(caster.normals(hits.faces, direction.numpy())), atol=1e-6)
    # hits.weights says where in its triangle each hit lies.
    return oe.Cloud(caster.points(hits.faces, hits.weights), normals)


down, back = torch.tensor([[0, 0, -1], [0, 1, 0]], dtype=torch.float64)

oe.show(
    scan_from(down),
    scan_from(back),
    oe.scan(chair, resolution=50),
    color="normal",
    titles=["from above", "from the front", "oe.scan: 14 views"],
    bounds=(-1, 1),
    eye=(0.75, -1.15, 0.6),
    size=2,
)

# %% [markdown]
# The colour is the normal: x as red, y as green, z as blue. One view leaves shadows, so `oe.scan` joins 14,
# towards the 6 sides and the 8 corners of a cube.
#
# ## Voxels, on paper
#
# Points still have no order. To give them one, lay a grid over them and mark each cell that holds a point.
# Such a cell is *occupied*. In 3D the cells are called *voxels*.
#
# Try it in 2D, with 4 cells a side over the unit square. A point's cell is its coordinates times 4, rounded
# down. Work out the three empty rows before you run the code. There, `(P, dim)` is a tensor's shape: a row
# for each of P points, and a column for each of `dim` axes, 2 or 3.
#
# | point | times 4 | cell |
# |---|---|---|
# | (0.10, 0.30) | (0.4, 1.2) | (0, 1) |
# | (0.60, 0.85) | | |
# | (0.70, 0.80) | | |
# | (1.00, 0.10) | | |


# %%
def cells_of(unit, resolution):
    """Points (P, dim) in [0, 1] to their cells (P, dim). A coordinate of 1 belongs to the last cell."""
    return (unit * resolution).long().clamp(max=resolution - 1)


four = torch.tensor([[0.10, 0.30], [0.60, 0.85], [0.70, 0.80], [1.00, 0.10]])
print(cells_of(four, 4).tolist())

every_cell = torch.cartesian_prod(torch.arange(4), torch.arange(4))
paper = viz.overlay(
    viz.cells(every_cell, depth=2, wire=True),
    viz.cells(cells_of(four, 4), depth=2),
    viz.draw(oe.Cloud(four), "black"),
)
oe.show(paper, height=240)

# %% [markdown]
# Two points share a cell, and the grid forgets that they were two. The last point would land in cell 4, which
# does not exist; the `clamp` brings it back.
#
# ## Voxels, for the chair
#
# The same in 3D, after moving and scaling the chair into the unit cube. Its points then have *unit
# coordinates*, from 0 to 1. All axes get the *same* scale, or the chair would be squashed. We halve the cube
# `depth` times, so the grid has `2**depth` cells a side.

# %%
cloud = oe.scan(chair)  # 256 rays along the chair's height, in each view

vertices = torch.tensor(chair.vertices)
low, high = vertices.amin(0), vertices.amax(0)
size = (high - low).max()
corner = (low + high - size) / 2
unit = (cloud.points - corner) / size


def voxelize(unit, depth):
    """The dense grid (R, R, R) of occupied cells, with R = 2**depth."""
    grid = torch.zeros((2**depth,) * 3, dtype=torch.bool)
    x, y, z = cells_of(unit, 2**depth).T
    # Three index tensors (P,) name P cells at once: (x[0], y[0], z[0]), (x[1], y[1], z[1]) and so on.
    grid[x, y, z] = True
    return grid


# The library's octree holds exactly these cells. How it stores them is the subject of the next two lessons.
level = oe.Octree.from_shape(oe.Cloud(unit.clamp(0, 1)), depth=5, bounds=(0, 1)).level(5)
assert voxelize(unit, 5).nonzero().tolist() == sorted(level.coords[level.occupied].tolist())

# %% [markdown]
# ## What a grid costs
#
# A network keeps a list of numbers in every cell, its *features*: say 32 numbers of 4 bytes, for one layer
# and one shape. Move the slider. At which depth can you count the slats? What does that depth cost? The
# chart's scale is logarithmic, so a straight line grows by the same factor at each step.

# %%
BYTES_PER_CELL = 32 * 4
depths = range(2, 8)
grids = {depth: voxelize(unit, depth) for depth in depths}
megabytes = {
    "all cells": [grids[depth].numel() * BYTES_PER_CELL / 1e6 for depth in depths],
    "occupied cells": [int(grids[depth].sum()) * BYTES_PER_CELL / 1e6 for depth in depths],
}


def cost(depth=5):
    dense, occupied = (column[depths.index(depth)] for column in megabytes.values())
    chart = viz.lines(depths, megabytes, xlabel="depth", ylabel="MB", log="y", mark=(depth, dense))
    caption = f"{2**depth} cells a side take {dense:.3g} MB. {occupied / dense:.0%} of them are occupied."
    return oe.show(viz.voxels(grids[depth]), chart, caption=caption)


viz.explore(cost, depth=depths)

# %% [markdown]
# Each step doubles the resolution. The grid fills a volume, so it grows 8 times. The chair is a surface, so
# its cells grow only about 4 times:

# %%
for name, column in megabytes.items():
    print(f"{name}: {column[-1] / column[-2]:.0f} times as many at depth 7 as at depth 6")

# %% [markdown]
# So the share of useful cells halves at every step, and a dense network spends nearly all its memory and time
# on air. The *octree* of the next two lessons grows as the lower line does.
#
# ## Break it
#
# Why bother with rays? We could scatter points over the triangles and take each normal from its triangle's
# *winding*: seen from outside, the corners should run anticlockwise. On this chair that works. But meshes
# from the wild are untidy: triangles are wound either way, and parts are pushed into each other, which leaves
# faces inside. Make one like that: a ball with a box lost in it. The pictures show the far half only, so that
# you can look in.

# %%
import trimesh

# trimesh is the library that holds our meshes. An icosphere is a ball of triangles.
ball = trimesh.creation.icosphere(subdivisions=3)
wild = trimesh.util.concatenate(ball, trimesh.creation.box(extents=(0.8, 0.8, 0.8)))
faces = wild.faces.copy()
faces[::3] = faces[::3, ::-1]  # wind every third triangle the other way
wild = trimesh.Trimesh(wild.vertices, faces)

points, on_face = trimesh.sample.sample_surface(wild, 12_000, seed=0)
clouds = {
    "scattered over the triangles": oe.Cloud(points, wild.face_normals[on_face]),
    "scanned": oe.scan(wild, resolution=32),
}

halves = []
for name, each in clouds.items():
    outward = (each.normals * each.points).sum(1) > 0  # the ball is centred on the origin
    hidden = each.points.norm(dim=1) < 0.9
    verdict = torch.where(hidden, 2, torch.where(outward, 0, 1))
    halves.append(oe.Cloud(each.points, each.normals, verdict)[each.points[:, 1] > 0])
    print(f"{name}: {(verdict == 0).float().mean():.1f} of the points are right")

kinds = ["right", "normal points inward", "hidden inside"]
oe.show(*halves, titles=list(clouds), parts=kinds, height=320, text="The far halves of both clouds")

# %% [markdown]
# Nobody looking at this ball could see the box or the windings, yet both would reach the network. The scanner
# sees what we see. It has a blind spot of its own: a surface that none of the 14 views reaches, such as the
# inside of a bent pipe, gets no points.
#
# ## Exercise
#
# `voxelize` forgets how many points fell in a cell. To average anything over a cell's points, we need that
# count. Write it for 2D, without a loop over the points. You may use `cells_of`. A hint: give each cell one
# number, `x * resolution + y`. `torch.bincount(numbers, minlength=n)` counts how often each of 0 to n − 1
# occurs.


# %%
def count_points(unit, resolution):
    """Points (P, 2) in [0, 1] to a grid (resolution, resolution), indexed [x, y], of points per cell."""
    raise NotImplementedError


oe.exercises.shapes.check_count_points(count_points)

# %% [markdown]
# ## Recap
#
# - A mesh's triangles say as much about its maker as about its shape. The **virtual scanner** turns them into
#   points on the visible surface, with outward normals.
# - A point's **cell** is its unit coordinates times `2**depth`, rounded down.
# - One more level of **depth** costs a dense grid 8 times the memory, but gives only about 4 times the
#   **occupied** cells.
#
# Next, lesson 02 keeps the occupied cells only, and gives each a key to find it by.
