# %% [markdown]
# # Assignment 1 · Keys and levels
#
# You will build a batch of trees from raw points, answer questions about it by arithmetic alone, and use it
# to measure the dimension of a shape. You need lessons 01 to 03.
#
# Throughout, a key is an `int64`: the shape's number in its batch, and below it `depth` steps of `dim` bits,
# x first. Everything must work in 2D and in 3D, down to depth 16.

# %%
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.exercises.assignments import keys as checks

# %% [markdown]
# ## 1. From points to keys (15 points)
#
# Lesson 02 had one tidy shape between −1 and 1. Now the points of several shapes come mixed, and the cube is
# given by its lowest `corner` and its edge, `size`. Return the key of each point's cell.
#
# A point on a wall between two cells belongs to the upper cell. But the cube is closed, so a point on one of
# its own upper walls belongs to the last cell. A point outside the cube, however slightly, gets −1.
#
# On paper: the corner is (0, 0), the size 4 and the depth 2. In shape 1, the point (4, 1.5) has the key
# `1 10 11` = 27.


# %%
def point_keys(points, shapes, corner, size, depth):
    """Points (P, dim) and the shape (P,) of each, to keys (P,). corner is (dim,); size is a number."""
    # BEGIN SOLUTION
    unit = (points - corner) / size
    cells = (unit * 2**depth).long().clamp(0, 2**depth - 1)
    keys = shapes
    for bit in reversed(range(depth)):
        for column in cells.T:
            keys = keys << 1 | column >> bit & 1
    inside = ((unit >= 0) & (unit <= 1)).all(1)
    return torch.where(inside, keys, -1)
    # END SOLUTION


checks.check_point_keys(point_keys)

# %% [markdown]
# ## 2. Where two paths part (15 points)
#
# For each pair of cells `a[i]` and `b[i]`, return the depth of the deepest node that holds both. That is
# `depth` if they are the same cell, 0 if they share only the root, and −1 if they belong to different shapes.
#
# On paper, in 2D at depth 3: `10 01 11` and `10 00 11` give 1.


# %%
def common_depth(a, b, depth, dim):
    """Keys (N,) and (N,) of this depth, to whole numbers (N,)."""
    # BEGIN SOLUTION
    shared = [a >> dim * up == b >> dim * up for up in range(depth + 1)]
    return torch.stack(shared).sum(0) - 1
    # END SOLUTION


checks.check_common_depth(common_depth)

# %% [markdown]
# ## 3. The rows of a level (15 points)
#
# You get the keys of a batch's points at the finest `depth`, in any order and with repeats. The shapes are
# numbered from 0, and each has at least one point. Return level number `at` as the library stores it: the
# keys of **all** its rows, sorted, and a boolean mask of those that are occupied.
#
# Lesson 03 has the two rules that say which nodes get a row. `at` may be anything from 0 to `depth`, and deep
# levels are far too large for a dense grid.


# %%
def level_rows(keys, depth, dim, at):
    """Keys (P,) to two tensors: the keys (N,) of level `at`, and which of them are occupied (N,)."""
    # BEGIN SOLUTION
    held = keys >> dim * (depth - at)
    if at <= 2:
        shapes = int(keys.max() >> dim * depth) + 1
        rows = torch.arange(shapes << dim * at)
    else:
        rows = ((held >> dim).unique()[:, None] << dim | torch.arange(2**dim)).flatten()
    return rows, torch.isin(rows, held)
    # END SOLUTION


checks.check_level_rows(level_rows)

# %% [markdown]
# ## 4. Everything under a node (15 points)
#
# `keys` are the sorted keys of a batch's finest level. Each question names a node by its key `nodes[i]` at
# its own depth `depths[i]`, with the shape's number above the steps as always. How many of the `keys` lie in
# that node? It may be none.
#
# The Z-curve finishes each node before it starts the next, so two binary searches are enough.


# %%
def rows_under(keys, depth, dim, nodes, depths):
    """Sorted keys (N,) of this depth, and nodes (Q,) of depths (Q,), to counts (Q,)."""
    # BEGIN SOLUTION
    shift = dim * (depth - depths)
    return torch.searchsorted(keys, nodes + 1 << shift) - torch.searchsorted(keys, nodes << shift)
    # END SOLUTION


checks.check_rows_under(rows_under)

# %% [markdown]
# ## 5. Experiment: what dimension is this cloud? (25 points)
#
# With each level, the occupied cells of a curve grow 2 times, those of a surface 4 times, and those of a
# solid 8 times. Growth by $2^D$ defines the *dimension* $D$, which need not be a whole number. It decides
# what one more level will cost.
#
# But a cloud is only a finite sample, and not every level tells the truth. Here are five clouds in the unit
# cube, with the dimension of the thing that each was taken from.

# %%
samples = checks.clouds(seed=1)
oe.show(
    *[viz.draw(oe.Cloud(points[:8000]), size=1) for points, _ in samples.values()],
    titles=[f"{name}: {true}" for name, (_, true) in samples.items()],
    columns=3,
    height=220,
)

# %% [markdown]
# Count each cloud's occupied cells at depths 0 to 12, and plot the growth from level to level. Where does it
# agree with the true dimension? What spoils it in coarser levels, and what in finer ones?

# %%
# Your measurements. viz.lines(x, {"name": y, ...}) draws curves.

# %% [markdown]
# Now write a rule that picks the levels to trust from the counts alone, and returns its estimate. It gets new
# clouds of these five kinds, and must come within 0.3 for each.


# %%
def dimension(points):
    """Points (P, 3) in the unit cube to one number."""
    # BEGIN SOLUTION
    counts = [len(oe.tree.encode((points * 2**depth).long(), depth).unique()) for depth in range(1, 13)]
    # The deepest level whose cells still hold several points each: below it, the sample runs out.
    last = max(index for index, count in enumerate(counts) if len(points) / count >= 6)
    return torch.tensor(counts[last] / counts[last - 1]).log2()
    # END SOLUTION


checks.check_dimension(dimension)

# %% [markdown]
# ## 6. Explain a failure (15 points)
#
# A classmate collects the keys of a batch, shape by shape. The batch is the same chair 8 times, so each copy
# should get the same number of cells. The code passed all its tests at depth 6. It raises no error at any
# depth.

# %%
chair = oe.geometry.sample_surface(oe.shapes.make("chair"), 30_000)
finest = oe.Octree.from_shape(chair, depth=10).finest
chair_keys = finest.keys[finest.occupied]


def collected(depth):
    own = (chair_keys >> 3 * (10 - depth)).unique()
    batch = torch.tensor([])
    for shape in range(8):
        batch = torch.cat([batch, shape << 3 * depth | own])
    return (batch.unique().long() >> 3 * depth).bincount()[:8] / len(own)


shares = {f"depth {depth}": 100 * collected(depth) for depth in (7, 8, 9)}
viz.lines(range(8), shares, xlabel="shape", ylabel="cells found, %", height=260)

# %% [markdown]
# 1. **Cause** (5). Which line loses cells, and how?
# 2. **Prediction** (5). Work out from the number of bits why depth 7 is just safe, and why at depth 8 the
#    later shapes lose more. At what depth would a batch of 64 first fail?
# 3. **Remedy** (5). Give the fix, and a test that would have caught the fault.

# %% [markdown]
# *Write your answer here.*

# %% [markdown] tags=["solution"]
# **Model answer.** (1) `torch.tensor([])` is float32, so `cat` turns the keys into float32. That holds whole
# numbers exactly only up to 2²⁴; larger keys are rounded onto their neighbors, and `unique` merges them.
# (2) Eight shapes take 3 bits and depth 7 takes 21: exactly 24. At depth 8 the path alone takes 24, so shape
# 0 is whole, shape 1 loses the last bit, shapes 2 and 3 the last two, and shapes 4 to 7 all three, which
# merges whole families. 64 shapes take 6 bits, so depth 6 is safe and depth 7 fails. (3) Start from an int64
# tensor, or concatenate a list once. Test that a shape has the same cells alone as at the end of a batch, at
# the greatest depth that will be used; or assert the dtype.
