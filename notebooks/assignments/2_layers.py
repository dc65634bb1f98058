# %% [markdown]
# # Assignment 2 · Neighbors, convolution and pooling
#
# You will write four layers that the lessons do not have, and then design the probes that catch a faulty one.
# You need lessons 03 and 05.
#
# As in the lessons, taps are listed with x slowest, and −1 in a table means that there is no node. Everything
# must work in 2D and in 3D.

# %%
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.exercises.assignments import layers as checks

# %% [markdown]
# ## 1. A dilated table, for a batch (15 points)
#
# You get the nodes of a batch **in no particular order**: each one's cell in the grid of `2**depth` cells a
# side, and its shape's number. Build their neighbor table. With a *dilation* of `d`, the steps along each
# axis are −d, 0 and d, which lets a kernel see further at no cost.
#
# An entry is the row, in the given order, of the node of the same shape at that step, or −1. The depth can be
# 15, so a dense grid will not fit.


# %%
def neighbors(coords, batch, depth, dilation):
    """Cells (N, dim) and their shapes (N,) to a table of rows (N, 3**dim)."""
    # BEGIN SOLUTION
    dim, side = coords.shape[1], 2**depth
    steps = torch.cartesian_prod(*[torch.tensor([-dilation, 0, dilation])] * dim)
    around = coords[:, None] + steps
    inside = ((around >= 0) & (around < side)).all(2)
    # Any numbering of the cells can be searched; this one is simpler than shuffled keys.
    numbers = batch[:, None] * side**dim + (around * side ** torch.arange(dim)).sum(2)
    own, order = numbers[:, 3**dim // 2].sort()
    places = torch.searchsorted(own, numbers).clamp(max=len(own) - 1)
    return torch.where(inside & (own[places] == numbers), order[places], -1)
    # END SOLUTION


checks.check_neighbors(neighbors)

# %% [markdown]
# ## 2. A convolution that ignores the air (15 points)
#
# Lesson 05's convolution reads empty siblings like any node, and gives smaller sums where neighbors are
# missing. A *partial convolution* does neither. Only the $m$ neighbors that exist **and** are occupied count,
# the node itself among them if it is occupied, and their sum is scaled up to a full kernel's worth:
#
# $$y[n] = \frac{3^{\text{dim}}}{m} \sum_{k \text{ that count}} W_k \; x[\,\text{table}[n, k]\,] +
# \text{bias}$$
#
# Every row gets a result, empty or not. Where $m = 0$, it is 0, without the bias.
#
# The weights come from a dense `torch.nn.Conv2d` or `Conv3d` whose grids are indexed `[channel, x, y, z]`. So
# `kernel[:, :, 0, 2]` is the matrix for the step (−1, +1).


# %%
def partial_conv(x, kernel, bias, table, occupied):
    """x (N, Cin), kernel (Cout, Cin, 3, ..., 3), bias (Cout,), table (N, 3**dim), mask (N,) to (N, Cout)."""
    # BEGIN SOLUTION
    counted = (table >= 0) & occupied[table]
    sums = torch.einsum("nki,oik->no", x[table] * counted[:, :, None], kernel.flatten(2))
    counts = counted.sum(1, keepdim=True)
    return (sums * table.shape[1] / counts.clamp(min=1) + bias) * (counts > 0)
    # END SOLUTION


checks.check_partial_conv(partial_conv)

# %% [markdown]
# ## 3. Pooling without the empty siblings (15 points)
#
# Some libraries save memory by storing the occupied nodes only. Then a family has from 1 to `2**dim` rows,
# and lesson 05's `view` no longer works. Max-pool such a level, given its sorted keys.
#
# Return a row for each of the F families, in the order of their keys: the maxima, and the switches. A switch
# says which **child** won, from 0 to `2**dim - 1`; on a tie, the lowest. Features may be negative.
#
# On paper, in 2D: the keys (5, 7, 12) with the features (−2, −1, −4) give the maxima (−1, −4) and the
# switches (3, 0).


# %%
def ragged_pool(x, keys, dim):
    """Features (N, C) and sorted keys (N,) to two tensors: maxima (F, C) and switches (F, C)."""
    # BEGIN SOLUTION
    parents, family = (keys >> dim).unique(return_inverse=True)
    padded = x.new_full((len(parents), 2**dim, x.shape[1]), -torch.inf)
    padded[family, keys % 2**dim] = x
    return padded.amax(1), padded.argmax(1)
    # END SOLUTION


checks.check_ragged_pool(ragged_pool)

# %% [markdown]
# ## 4. The way back, for any table (15 points)
#
# A table need not have a line for every node. With a stride of 2, say, it has M lines that read from N rows,
# and the convolution takes `x` (N, Cin) to (M, Cout):
#
# $$\text{conv}(x)[m] = \sum_k x[\,\text{table}[m, k]\,] \; \text{weight}[k]$$
#
# Write its *transpose*, which runs the same wires backwards. It is the function for which
# `(conv(x) * y).sum()` equals `(x * transposed(y)).sum()`, whatever `x` and `y` are. Assume nothing about the
# table: a row may appear in it many times, or never.


# %%
def transposed(y, weight, table, count):
    """y (M, Cout), weight (3**dim, Cin, Cout) and table (M, 3**dim) to (N, Cin), where N is count."""
    # BEGIN SOLUTION
    sent = torch.einsum("mo,kio->mki", y, weight)
    exists = table >= 0
    return y.new_zeros(count, weight.shape[1]).index_add(0, table[exists], sent[exists])
    # END SOLUTION


checks.check_transposed(transposed)

# %% [markdown]
# ## 5. Experiment: audit a layer (25 points)
#
# You are handed a convolution whose code you cannot read. `layer(x, weight, coords, batch)` takes features
# (N, Cin), weights (9, Cin, Cout), and N nodes of your choice on a 16 × 16 grid, given as in question 1. It
# should be lesson 05's convolution. But it may have any mix of four faults, or none:
#
# | name | the fault |
# |---|---|
# | `"flipped"` | A tap that should look at the step (i, j) looks at (−i, −j). |
# | `"swapped"` | It looks at (j, i). If the layer is flipped as well, at (−j, −i). |
# | `"wraps"` | Along one of the two axes, cells 0 and 15 are taken for neighbors. |
# | `"leaks"` | Nodes can read nodes of another shape. |
#
# You can make layers with known faults to practise on. Here is a poor test, which passes one with all four.

# %%
sound, broken = checks.faulty_layer(), checks.faulty_layer("flipped", "swapped", "wraps", "leaks", axis=1)

square = torch.tensor([[4, 4], [4, 5], [5, 4], [5, 5]])
probe = torch.randn(4, 1), torch.ones(9, 1, 1), square, torch.zeros(4, dtype=torch.int64)
print("They agree:", torch.allclose(sound(*probe), broken(*probe), atol=1e-5))

# %% [markdown]
# Design inputs that expose each fault, whichever others are there. Judge the layer by its outputs alone, and
# call it as often as you like. Your audit must be right about all 32 layers of the check.


# %%
def audit(layer):
    """The set of the layer's faults, such as {"flipped", "leaks"}, or set() if it has none."""

    # BEGIN SOLUTION
    def heard(source, listener, shapes=(0, 0)):
        """The tap through which one cell hears another, or -1: each tap's weight is its number, plus 1."""
        x, weight = torch.tensor([[1.0], [0]]), torch.arange(1.0, 10).view(9, 1, 1)
        return int(layer(x, weight, torch.tensor([source, listener]), torch.tensor(shapes))[1]) - 1

    # The step (1, 0) is tap 7. It lies on no diagonal, so all four turns of the kernel move it elsewhere.
    faults = {7: set(), 1: {"flipped"}, 5: {"swapped"}, 3: {"flipped", "swapped"}}[heard((6, 5), (5, 5))]
    if heard((15, 5), (0, 5)) >= 0 or heard((5, 15), (5, 0)) >= 0:
        faults.add("wraps")
    if heard((6, 5), (5, 5), shapes=(0, 1)) >= 0:
        faults.add("leaks")
    return faults
    # END SOLUTION


checks.check_audit(audit)

# %% [markdown]
# ## 6. Explain a failure (15 points)
#
# A dense convolution does not care where a pattern is: move the input, and the output moves with it. A
# classmate tests that on a tree. They move a small fish along x by whole cells, far from any border, and
# compare the results on its occupied cells. The library's layers have none of the faults above, and no bias.

# %%
fish_cells = (oe.shapes.outline("fish").points * 12 + 24).floor()
torch.manual_seed(0)
convs = [oe.nn.Conv(1, 1, dim=2).requires_grad_(False) for _ in range(2)]


def moved_fish(shift, layers):
    cloud = oe.Cloud(fish_cells + 0.5 + torch.tensor([shift, 0]))
    tree = oe.Octree.from_shape(cloud, depth=6, bounds=(0, 64))
    x = tree.features("occupancy")
    for conv in convs[:layers]:
        x = conv(x, tree.finest)
    return x[tree.point_rows]


changes = {
    name: [(moved_fish(shift, layers) - moved_fish(0, layers)).abs().max() for shift in range(9)]
    for name, layers in {"one layer": 1, "two layers": 2}.items()
}
viz.lines(range(9), changes, xlabel="shift, in cells", ylabel="largest change", height=240)

# %% [markdown]
# 1. **Cause** (5). What changes in the tree when the fish moves by one cell, but not when it moves by two?
#    Why does only the second layer notice?
# 2. **Prediction** (5). Add two poolings after the two layers, and a convolution after each. Which shifts
#    still give exactly the same results, and why?
# 3. **Remedy** (5). Change the two-layer network so that no shift matters. What does your change cost?

# %% [markdown]
# *Write your answer here.*

# %% [markdown] tags=["solution"]
# **Model answer.** (1) Families are aligned to even coordinates, so an odd shift groups the occupied cells
# differently, and other empty cells get rows. In the input an empty row and a missing cell both read 0, so
# the first layer agrees. But it writes results into the empty rows, and the second layer reads those.
# (2) Two poolings group the cells 4 by 4, and the last convolution runs on that level. Its input is 0 in the
# empty rows, since pooling gives 0 to a node without children, so it does not see how that level's families
# lie. Shifts by multiples of 4 are safe. The convolution between the poolings writes into empty rows too,
# but their families are those same blocks of 4. (3) Set the empty rows to 0 after each layer, or use question
# 2's convolution. Features can then no longer cross a gap of one empty cell. Training on shifted shapes only
# lessens the effect, and earns 2 of the 5 points.
