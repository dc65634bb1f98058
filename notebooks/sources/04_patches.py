# %% [markdown]
# # 04 · Plane patches
#
# **Why spend a thousand cells on a flat seat?**
#
# The octree of lesson 03 is *uniform*: it splits every occupied cell down to the finest level, whether or not
# there is anything more to see. But a cell can hold more than "occupied". Let it hold a small piece of a
# plane, a *patch*, and a flat region needs just one large cell. In this lesson you fit those planes, measure
# how well they fit, and split only where they fit badly. The result is the *adaptive octree* of Yao and Ma
# (2022), who follow Wang and others (2018). In this lesson, "the paper" is Yao and Ma's.
#
# You need the levels and rows of lesson 03, and dot products. We start in 2D, where a plane is a line and a
# patch is a line segment. Here is the goal: on the right, small cells are left only where the outline bends
# sharply.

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

fish = oe.shapes.outline("fish", count=4000)
uniform = oe.Octree.from_shape(fish, depth=7, bounds=(-1, 1))
adaptive = oe.AdaptiveOctree.from_shape(fish, depth=7, bounds=(-1, 1))

titles = [f"uniform: {uniform.num_nodes:,} nodes", f"adaptive: {adaptive.num_nodes:,} nodes"]
oe.show(viz.draw(uniform, viz.PALETTE[0]), viz.draw(adaptive, size=5), titles=titles)

# %% [markdown]
# ## One cell, on paper
#
# A plane is all points $x$ with $n \cdot x + d = 0$. The unit normal $n$ says how it is tilted, and $d$ (a
# distance here, not a depth) where it lies. For any other point, $n \cdot x + d$ is its *signed distance*
# from the plane: positive on the side that $n$ points to, and negative behind.
#
# We want the plane with the least sum of squared distances to a cell's points. It passes through their mean
# $m$, so $d = -n \cdot m$. Its normal is the direction in which the points *spread least*.
#
# Take the cell from (10, 20) to (20, 30), with the points (11, 24), (12, 23), (16, 29) and (17, 28). Their
# mean is (14, 26). Subtract it, and finish the table. Which direction is the best normal?
#
# | candidate $n$ | $n$ · (-3, -2) | $n$ · (-2, -3) | $n$ · (2, 3) | $n$ · (3, 2) | sum of squares |
# |---|---|---|---|---|---|
# | (1, 0) | -3 | -2 | 2 | 3 | 26 |
# | (1, 1) / √2 | | | | | |
# | (-1, 1) / √2 | | | | | |
#
# There is no need to try every direction. With the offsets as the rows of a matrix $A$, the last column is
# $n^T A^T\!A \, n$. Here $A^T\!A$ has the rows (26, 24) and (24, 26). It stretches (1, 1) by 50 and (-1, 1)
# by 2, without turning them. Such directions are its *eigenvectors*, and the factors its *eigenvalues*: the
# sums in your table! The eigenvectors are at right angles to each other, and are called the points'
# *principal axes*.
#
# So the normal is the eigenvector with the smallest eigenvalue, which `torch.linalg.eigh` lists first. The
# fit cannot tell $n$ from $-n$, so we take the one that agrees with the scanner's normals, and points
# outward.


# %%
def fit_plane(cloud):
    """The least-squares plane n.x + d = 0 of a cloud in 2D or 3D: its normal n (dim,), and d."""
    mean = cloud.points.mean(0)
    offsets = cloud.points - mean
    n = torch.linalg.eigh(offsets.T @ offsets).eigenvectors[:, 0]
    if n @ cloud.normals.double().mean(0) < 0:
        n = -n
    return n, -n @ mean


def cut(n, d, center, edge):
    """The patch of a 2D cell, as points (Q, 2): those of the line that lie inside the cell."""
    foot = center - (n @ center + d) * n  # the line's nearest point to the centre
    # (-n[1], n[0]) runs along the line. No patch reaches further than half a diagonal, 0.71 edges.
    line = foot + edge * torch.linspace(-0.71, 0.71, 300)[:, None] * torch.stack([-n[1], n[0]])
    return line[(line - center).abs().amax(1) <= edge / 2]


four = oe.Cloud([[11, 24], [12, 23], [16, 29], [17, 28]], normals=[[-1, 1]] * 4)
center, edge = torch.tensor([15, 25], dtype=torch.float64), 10
n, d = fit_plane(four)
print(f"n = ({n[0]:.2f}, {n[1]:.2f}), d = {d:.2f}")

SQUARE = torch.tensor([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) / 2
BLUE, ORANGE = viz.PALETTE[0], viz.PALETTE[5]
lines = viz.overlay(viz.path(center + edge * SQUARE, "gray"), viz.path(cut(n, d, center, edge), ORANGE))
names = viz.labels([[15, 25], [15.7, 24.6], [12, 28.3]], ["+", "c", "n"], size=16)
cell = viz.overlay(lines, viz.arrows([[14, 26]], 2.5 * n[None], ORANGE), viz.draw(four, "black"), names)
oe.show(cell, height=260, text="four points in a cell, and their patch")

# %% [markdown]
# ## What the node stores
#
# $d$ is measured from the origin, so the same patch in another cell would have another $d$. A network should
# see the same numbers for the same patch. So measure from the cell's centre $c$:
#
# $$n \cdot x + d \;=\; n \cdot (x - c) + d^*, \qquad d^* = d + n \cdot c.$$
#
# $d^*$ is the signed distance of the centre from the plane. If the plane passes through the cell, that is at
# most half the cell's diagonal. Divide by it, and you get a number $s$ between -1 and 1 at every depth. The
# node's *signal*, what a network would read there, is $(n, s)$, and zero if the node is empty.
#
# The paper prints $d^* = d - n \cdot c$. Our four points show which sign is right.

# %%
half_diagonal = edge * 2**0.5 / 2
s = (d + n @ center) / half_diagonal
print(f"d + n.c gives s = {s:.1f}")
print(f"d - n.c gives s = {(d - n @ center) / half_diagonal:.1f}, a plane that misses its own cell")

tiny = oe.AdaptiveOctree.from_shape(four, depth=2, bounds=(0, 40))
assert torch.allclose(tiny.signal(2)[tiny.locate(center[None])], torch.tensor([*n, s]).float(), atol=1e-4)

# %% [markdown]
# Play with a signal. The paper keeps a predicted plane in its cell by asking for $|s| < 1$, which means that
# it cuts the circle through the cell's corners. Is that enough? Set the angle to 0 and raise $s$.

# %%
turn = torch.linspace(0, 2 * torch.pi, 100)
circle = viz.path(torch.stack([turn.cos(), turn.sin()], 1) * 2**0.5 / 2, "#cccccc")


def signal(angle=30, s=-0.4):
    radians = torch.tensor(angle).deg2rad()
    n, d = torch.stack([radians.cos(), radians.sin()]), s * 2**0.5 / 2  # the cell has edge 1 and centre 0
    patch, line = cut(n, d, torch.zeros(2), 1), cut(n, d, torch.zeros(2), 2)
    layers = [circle, viz.path(SQUARE, "gray"), viz.path(line, width=1), viz.path(patch, ORANGE, width=5)]
    caption = f"The signal is ({n[0]:.2f}, {n[1]:.2f}, {s:.1f}). "
    caption += "The line cuts the cell." if len(patch) else "The line misses the cell: there is no patch."
    picture = viz.overlay(*layers, viz.arrows(-d * n[None], 0.25 * n[None], ORANGE))
    return oe.show(picture, bounds=(-1, 1), height=280, caption=caption, text=caption)


viz.explore(signal, angle=range(0, 360, 15), s=[step / 10 for step in range(-9, 10)])

# %% [markdown]
# So $|s| < 1$ is needed, but it is not enough. You will find the exact bound in the exercise.
#
# ## How well does a patch fit?
#
# An average would hide a small, sharp feature, so we ask for the worst case. There are two ways to be wrong:
#
# - Some of the **surface is far from the patch**. The patch has *missed* something.
# - Some of the **patch is far from the surface**. The patch has *made something up*.
#
# The larger of the two is the *Hausdorff distance*. Guess which of the two is larger in each of these cells:
# a surface with a spike, one that ends, and one with a hole. The surface is blue, and the patch orange.


# %%
def farthest(a, b):
    """How far the points a (A, dim) stray from the points b (B, dim): the longest way to a nearest point."""
    # knn(b, a, k=1) gives the k nearest points of b to each point of a: (distances, indices), each (A, k).
    return float(oe.geometry.knn(b, a)[0].max())  # as torch.cdist(a, b).amin(1).max(), without the matrix


x = torch.linspace(-0.5, 0.5, 601, dtype=torch.float64)
slope, spike = torch.stack([x, 0.3 * x], 1), torch.stack([x, (0.3 - 8 * x.abs()).clamp(min=-0.15)], 1)
cases = {"spike": spike, "end": slope[x < -0.1], "hole": slope[x.abs() > 0.3]}

panels, titles = [], []
for name, points in cases.items():
    patch = cut(*fit_plane(oe.Cloud(points, [[0, 1]] * len(points))), torch.zeros(2).double(), 1)
    surface = viz.draw(oe.Cloud(points), BLUE, size=5)
    panels.append(viz.overlay(viz.path(SQUARE, "gray"), viz.path(patch, ORANGE), surface))
    titles.append(f"{name}: missed {farthest(points, patch):.1f}, made up {farthest(patch, points):.1f}")
oe.show(*panels, titles=titles, height=220, text="\n".join(titles))

# %% [markdown]
# ## The rule
#
# **Split a cell only while its Hausdorff distance is over a threshold.** An occupied cell that is not split
# is a *leaf*, and keeps its patch. Two limits frame the rule: occupied cells are always split down to depth
# 4, and never beyond the tree's depth.
#
# The threshold is half the diagonal of a *finest* cell, $\frac{\sqrt 2}{2} h$ in 2D and $\frac{\sqrt 3}{2} h$
# in 3D, where $h$ is that cell's edge. This is how far a point can be from its cell's centre in the uniform
# tree. So a large patch is accepted when it is as accurate as the small cells that it replaces.

# %%
DEPTH = 7
THRESHOLD = 2**0.5 / 2 * (2 / 2**DEPTH)  # the root's edge is 2


def grow(shape, threshold=THRESHOLD, two_sided=True, depth=0, x=0, y=0):
    """The leaves in cell (x, y) of this depth, as a dict from (depth, x, y) to the patch (Q, 2)."""
    edge = 2 / 2**depth
    center = (torch.tensor([x, y], dtype=torch.float64) + 0.5) * edge - 1
    inside = (shape.points - center).abs().amax(1) <= edge / 2
    if not inside.any():
        return {}
    if depth >= 4:
        patch = cut(*fit_plane(shape[inside]), center, edge)
        if depth == DEPTH:
            return {(depth, x, y): patch}
        if len(patch):  # a patch that only clips a corner can fall between our 300 points
            missed = farthest(shape.points[inside], patch)
            made_up = farthest(patch, shape.points)  # the nearest surface may be just outside the cell
            if max(missed, made_up if two_sided else 0) <= threshold:
                return {(depth, x, y): patch}
    leaves = {}
    for right, up in ((0, 0), (0, 1), (1, 0), (1, 1)):
        leaves |= grow(shape, threshold, two_sided, depth + 1, 2 * x + right, 2 * y + up)
    return leaves


leaves = grow(fish)
for depth in range(4, DEPTH + 1):
    ours = [[x, y] for at, x, y in leaves if at == depth]
    is_leaf = adaptive.states(depth) == 1  # a node is empty (0), a leaf (1) or split (2)
    assert ours == adaptive.level(depth).coords[is_leaf].tolist()
    print(f"depth {depth}: {len(ours)} leaves")

# %% [markdown]
# These are the library's leaves, and even in its order, since the recursion walks the Z-curve. The library
# tests a whole level at once, and stores it in the rows and tables of lesson 03. Only one thing is new there:
# an occupied node need not have children.
#
# ## Error against nodes
#
# `tolerance` multiplies the threshold; the paper's choice is 1. The chart shows what each choice costs, and
# the Hausdorff distance of the whole shape. For comparison it has uniform trees of depths 4 to 7, with one
# point in each occupied cell. Lower and further left is better.
#
# - Raise the tolerance. Which parts of the fish suffer first, and which never change?
# - Lower it. Why does the error stop falling?


# %%
def tolerance_explorer(shape, surface, tolerances, **cube):
    """A slider through a shape's adaptive trees. Errors are measured against the dense cloud `surface`."""
    patched = [oe.AdaptiveOctree.from_shape(shape, DEPTH, tolerance=each, **cube) for each in tolerances]
    plain = [oe.Octree.from_shape(surface, depth, **cube) for depth in range(4, DEPTH + 1)]
    threshold = surface.dim**0.5 / 2 * patched[0].cubes[0].size / 2**DEPTH

    def error(cloud):
        return max(farthest(surface.points, cloud.points), farthest(cloud.points, surface.points)) / threshold

    nodes = {"adaptive": [tree.num_nodes for tree in patched], "uniform": [tree.num_nodes for tree in plain]}
    samples = 50_000 if surface.dim == 2 else 250_000  # so that the gaps between them add little
    errors = {"adaptive": [error(tree.to_points(samples)) for tree in patched]}
    errors["uniform"] = [error(tree.to_points()) for tree in plain]

    def view(tolerance=1):
        index = tolerances.index(tolerance)
        count, worst = nodes["adaptive"][index], errors["adaptive"][index]
        chart = viz.lines(nodes, errors, xlabel="nodes", ylabel="error, in thresholds", mark=(count, worst))
        caption = f"{count:,} nodes, where the uniform tree has {plain[-1].num_nodes:,}. Error {worst:.1f}."
        tree = viz.draw(patched[index], size=5)
        return oe.show(tree, chart, caption=caption, height=380, text="patches, and error against nodes")

    return viz.explore(view, tolerance=tolerances)


tolerance_explorer(fish, fish, [0.125, 0.25, 0.5, 1, 1.5, 2, 3, 4, 8], bounds=(-1, 1))

# %% [markdown]
# At a sharp corner no line fits, however small the cell, and the tree runs out of depth. That error stays.
#
# ## In 3D
#
# Nothing in the fit or the rule changes. $A^T\!A$ is 3 × 3, the signal has four numbers, and a plane cut by a
# cube is a polygon with three to six corners. `fit_plane` gives the library's planes as it stands, except in
# *thin* cells. Those hold both sides of a thin part, so their normals cancel and "outward" means nothing. The
# library flags them in `tree.thin(depth)`, and picks the sign that makes the largest component of $n$
# positive.

# %%
chair = oe.shapes.make("chair", seed=0)
scan = oe.scan(chair, resolution=192)

tree = oe.AdaptiveOctree.from_shape(scan, depth=5, bounds=(-1, 1))
rows = tree.locate(scan.points, depth=4)
for row in rows.bincount().topk(20).indices:  # the fullest cells of depth 4, whose edge is 2 / 16
    n, d = fit_plane(scan[rows == row])
    s = (d + n @ (2 * tree.level(4).centers[row].double() - 1)) / (3**0.5 / 2 * 2 / 16)
    assert tree.thin(4)[row] or torch.allclose(torch.tensor([*n, s]).float(), tree.signal(4)[row], atol=0.02)

tolerance_explorer(chair, scan, [0.5, 1, 2, 4, 8])

# %% [markdown]
# Large, pale patches lie on the flat parts, and small, dark ones along the edges. An edge is a line, so its
# cells only double with each level, where those of a surface grow 4 times. The deeper the tree, the more it
# saves.
#
# The worst error levels off above 1 this time. Our ruler is partly to blame: it compares two clouds, so the
# gaps between their points count as error. The rule also has a loophole, which you will meet in a moment.
#
# Zoom in and you will see cracks: each patch is fitted alone, and nothing makes it meet its neighbors. Lesson
# 12 closes them.
#
# ## Break it
#
# Cut some holes in the fish, and try two shortcuts. The first skips the test for what a patch makes up. The
# second takes the paper at its word, which calls $h$ the *longest* grid length in the tree.

# %%
holed = fish[torch.arange(len(fish)) % 160 < 110]
trials = {
    "the rule": grow(holed),
    "one-sided": grow(holed, two_sided=False),
    "h is the longest edge": grow(holed, threshold=2**0.5 / 2 * 2),
}

panels = []
for name, found in trials.items():
    ends = torch.stack([patch[[0, -1]] for patch in found.values() if len(patch)])
    panels.append(viz.overlay(viz.draw(holed, "#b5cfe6", size=6), viz.segments(*ends.unbind(1), ORANGE)))
    made_up = farthest(torch.cat(list(found.values())), holed.points) / THRESHOLD
    print(f"{name}: {len(found)} leaves down to depth {max(found)[0]}, making up {made_up:.1f} thresholds")
oe.show(*panels, titles=list(trials), text="the fish with holes, three ways")

# %% [markdown]
# The one-sided test paves over the holes: all of the surface is near a patch, so it sees nothing wrong. And
# with the longest edge for $h$, every cell passes at once and the tree never adapts. $h$ must be the finest.
#
# Look at the first line again: even the true rule strays more than 1 threshold. The paper says that every
# patch is within it, but that holds only for leaves that stopped *early*. The finest ones are never tested.

# %%
early = torch.cat([patch for (depth, _, _), patch in trials["the rule"].items() if depth < DEPTH])
finest = torch.cat([patch for (depth, _, _), patch in trials["the rule"].items() if depth == DEPTH])
early, finest = farthest(early, holed.points) / THRESHOLD, farthest(finest, holed.points) / THRESHOLD
assert early <= 1 < finest
print(f"the worst leaf that stopped early: {early:.1f}; the worst of the finest: {finest:.1f}")

# %% [markdown]
# ## Exercise
#
# In the paper a network predicts signals, and some of its planes can miss their cells. Say which ones cut
# theirs, in 2D and in 3D. Think of a cell with edge 1 around the origin, where
# $d^* = s \sqrt{\text{dim}} / 2$. Which corner lies farthest along $n$, and how far is that?


# %%
def cuts_cell(signals):
    """Signals (N, dim + 1), each a unit normal and then s, to a mask (N,): does the plane cut its cell?"""
    raise NotImplementedError


oe.exercises.patches.check_cuts_cell(cuts_cell)

# %% [markdown]
# ## Recap
#
# - A cell's **patch** is the least-squares plane of its points, cut by the cell. The normal is the direction
#   of least spread, turned outward.
# - Its **signal** is $(n, s)$, where $s$ is $d^* = d + n \cdot c$ in half diagonals of the cell. The plane
#   cuts a cell of edge $e$ exactly if $|d^*| < \frac{e}{2} (|n_x| + |n_y| + |n_z|)$.
# - From depth 4 on, a cell is split only while the **Hausdorff distance**, measured both ways, is over half
#   the diagonal of a finest cell. So a node is **empty**, a **leaf**, or **split**.
# - Flat parts stop early and edges go deep. The finest leaves carry no guarantee.
#
# Next, lesson 05 runs a convolution over a tree. It returns to the uniform tree, as do lessons 06 to 09.
# The paper's networks, which read and write patches, come in lessons 10 to 13.
#
# If your instructor hands out the assignments, you are ready for number 4, on the plane fit and the split
# rule.
