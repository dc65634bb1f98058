# %% [markdown]
# # 05 · Convolution and pooling
#
# **How do you slide a kernel over a grid that is mostly not there?**
#
# An image network is made of two moves: *convolution* mixes each pixel with its neighbors, and *pooling*
# shrinks the image. In this lesson you write both for a tree, in a few lines each, and then the moves that
# lead back. You check them against PyTorch's dense layers, and find the place where the two part ways.
#
# You need levels and the neighbor table from lesson 03. We work in 2D, where you can see every cell. The same
# code runs in 3D.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import torch
from torch.nn.functional import conv2d, conv3d

import octree_edu as oe
from octree_edu import viz

# %% [markdown]
# ## Convolution, on paper
#
# Here is a level with eight nodes. They form two *families*, each the four children of one parent. Every node
# holds one number, its *feature*. Five cells are occupied (blue), and their three empty siblings (grey) hold
# 0. The other cells of the 8 x 8 grid are *missing*: they have no row at all.
#
# A *kernel* is a 3 x 3 table of weights. Lay its centre on a node, multiply each weight by the feature under
# it, and add up. That is the node's new feature. A missing cell counts as 0.

# %%
occupied = torch.tensor([[2, 3], [3, 2], [3, 3], [4, 2], [5, 2]])
small = oe.Octree.from_shape(oe.Cloud(occupied + 0.5), depth=3, bounds=(0, 8)).level(3)
numbers = torch.tensor([[0.0], [1], [3], [2], [5], [0], [4], [0]])  # (N, 1): a row for each node
kernel = torch.tensor([[0.0, 2, 0], [-1, 0, 1], [0, 0, 0]])


def written(x, level):
    """A picture of a level's cells, with the features x (N, 1) written in."""
    return viz.overlay(
        viz.cells(level.coords[level.occupied], level.depth, "#b5d5ee"),
        viz.cells(level.coords[~level.occupied], level.depth, "#eeeeee"),
        viz.labels(level.centers, x[:, 0].int(), size=14),
    )


oe.show(
    viz.overlay(viz.draw(small, wire=True), written(numbers, small)),
    viz.heatmap(kernel, rows=["above", "", "below"], columns=["left", "", "right"]),
    titles=["features", "kernel"],
    height=240,
)

# %% [markdown]
# This kernel says: *right, minus left, plus twice above*. Finish the table before you go on.
#
# | the node that holds | right | left | above | new feature |
# |---|---|---|---|---|
# | 3 | 5 | 0 | 2 | 5 − 0 + 2 · 2 = 9 |
# | 5 | | | | |
# | 4 | | | | |
# | the 0 above the 5 | | | | |
#
# ## Convolution, in three lines
#
# In an image, the pixel to the right is at index + 1. In a level it can be in any row, so we look it up.
# `level.neighbors` has nine columns, one for each place in the kernel. Such a place is a *tap*. The taps go
# up the left column, then up the middle one, then up the right one, which is lesson 03's *x slowest*. We must
# list the weights in that order.


# %%
def taps_of(kernel):
    """A kernel (3, 3) as drawn, top row first, to its weights (9,) in the order of the neighbor table."""
    return kernel.flip(0).T.flatten()


rows = small.neighbors[2]  # row 2 holds the 3
found = torch.where(rows >= 0, numbers[rows, 0], 0)  # -1 means missing

print("rows around row 2:", rows.tolist())
print("their features:   ", found.int().tolist())
print("the weights:      ", taps_of(kernel).int().tolist())
print("multiply and add: ", int(found @ taps_of(kernel)))

# %% [markdown]
# Two more ideas make that a layer.
#
# - **A row of zeros.** As in lesson 03: index -1 is the last row. Append a row of zeros, and every missing
#   neighbor reads it, with no `if`.
# - **Channels.** A node really holds `Cin` numbers, and gets `Cout` new ones. So each tap's weight becomes a
#   matrix `(Cin, Cout)`. Put a node's nine neighbors side by side in one long row, stack the nine matrices,
#   and one matrix product does all the multiplying and adding. For the node in row $n$, it is a sum over the
#   taps $k$:
#
# $$y[n] = \sum_{k} x[\,\mathrm{neighbors}[n, k]\,] \; \mathrm{weight}[k]$$


# %%
def convolve(x, weight, level):
    """Features x (N, Cin) and weight (3**dim, Cin, Cout) to new features (N, Cout)."""
    padded = torch.cat([x, x.new_zeros(1, x.shape[1])])  # (N + 1, Cin)
    # Each row number in the table is replaced by that row's Cin features.
    gathered = padded[level.neighbors]  # (N, 3**dim, Cin)
    return gathered.flatten(1) @ weight.flatten(0, 1)


result = convolve(numbers, taps_of(kernel).view(9, 1, 1), small)
print("row by row:", result[:, 0].int().tolist())

oe.show(
    written(numbers, small),
    written(result, small),
    titles=["before", "after"],
    bounds=(0.25, 0.75),
    height=260,
)

# %% [markdown]
# Compare with your table. The empty siblings have rows, so they get results like any other node. The missing
# cells get none. The level has not grown, and it never will, however many layers follow.
#
# Is this the convolution that PyTorch does? Write the features into a dense grid of zeros, call `conv2d`, and
# read the same cells back. Test with random numbers: a symmetric kernel would hide swapped axes.


# %%
def to_grid(x, level):
    """Features (N, C) to a dense grid (C, R, R), indexed [channel, x, y]. In 3D, (C, R, R, R)."""
    grid = x.new_zeros(x.shape[1], *[2**level.depth] * level.dim)
    # The star unpacks the columns of coords: in 2D this is grid[:, all the xs, all the ys].
    grid[:, *level.coords.T] = x.T
    return grid


def to_rows(grid, level):
    """The level's cells (N, C) of a dense grid."""
    return grid[:, *level.coords.T].T


fish = oe.Octree.from_shape(oe.shapes.outline("fish"), depth=5)
level = fish.level(5)

torch.manual_seed(0)
x = torch.randn(len(level), 2)
layer = oe.nn.Conv(2, 5, dim=2)  # the library's layer: it owns a random weight (9, 2, 5), ready to be trained

ours = convolve(x, layer.weight, level)
# conv2d wants the same weights as (Cout, Cin, 3, 3).
dense = conv2d(to_grid(x, level), layer.weight.permute(2, 1, 0).view(5, 2, 3, 3), padding=1)

assert torch.allclose(ours, layer(x, level), atol=1e-5)
assert torch.allclose(ours, to_rows(dense, level), atol=1e-5)

# %% [markdown]
# ## Edit a kernel
#
# The input below is 1 on the outline of a fish, and 0 elsewhere. Nine sliders, named by the compass, are the
# kernel's weights. Red is positive and blue negative. *Sparse* is our convolution, which computes the tree's
# cells only, and *dense* is `conv2d` on the whole grid. The boxes in the last panel are the cells that the
# tree has.
#
# 1. As it starts, the kernel is *right minus left*. Which stretches of the outline does it ignore?
# 2. Make it ignore the upright stretches instead. Then make it move the fish one cell down.
# 3. With one layer, can you get any difference *inside* a box? And with two?

# %%
COMPASS = ["sw", "w", "nw", "s", "centre", "n", "se", "e", "ne"]  # in the order of the taps


def drawn(taps):
    """A picture of a kernel, with each weight under its slider's name."""
    nine = torch.ones(3, 3)
    places = (nine.nonzero() + 0.5) / 3
    return viz.overlay(
        viz.voxels(nine, "#eeeeee"),
        viz.labels(places + torch.tensor([0, 0.09]), COMPASS, "grey", size=11),
        viz.labels(places - torch.tensor([0, 0.04]), taps.int(), size=18),
    )


def compare(nw=0, n=0, ne=0, w=-1, centre=0, e=1, sw=0, s=0, se=0, layers=1):
    taps = taps_of(torch.tensor([[nw, n, ne], [w, centre, e], [sw, s, se]]).float())

    # Occupancy (N, 1) is 1 in the occupied nodes, and 0 in the empty ones.
    sparse = fish.features("occupancy")
    dense = to_grid(sparse, level)
    for _ in range(layers):
        sparse = convolve(sparse, taps.view(9, 1, 1), level)
        dense = conv2d(dense, taps.view(1, 1, 3, 3), padding=1)

    difference = dense - to_grid(sparse, level)
    inside = int(to_rows(difference, level).count_nonzero())
    largest = max(1, float(dense.abs().max()))
    return oe.show(
        drawn(taps),
        viz.cells(level.coords, 5, sparse),
        viz.cells(torch.ones(32, 32).nonzero(), 5, dense.flatten()),
        viz.overlay(viz.voxels(difference[0]), viz.cells(level.coords, 5, wire=True)),
        titles=["kernel", "sparse", "dense", "dense minus sparse"],
        caption=f"They differ in {inside} of the tree's cells, and in "
        f"{int(difference.count_nonzero()) - inside} missing cells.",
        limits=(-largest, largest),
    )


sliders = dict.fromkeys(["nw", "n", "ne", "w", "centre", "e", "sw", "s", "se"], range(-2, 3))
viz.explore(compare, **sliders, layers=range(1, 5), columns=3)

# %% [markdown]
# After one layer the two agree on every cell that the tree has. But the dense result has also spilled into
# cells that the tree lacks. A second dense layer reads that spill back in, where the sparse one reads zeros.
# So **a sparse network is not a faster way to compute a dense one**. It is a dense network that wipes the
# missing cells after every layer. That is what keeps it cheap: left alone, the spill would grow by a cell a
# layer until it filled the grid.
#
# ## In 3D
#
# There are 27 taps, and `convolve` does not change. Here is a layer with one channel in and three out. Each
# output channel counts the occupied cells in a flat 3 x 3 plate, and the three plates face along x, y and z.

# %%
chair = oe.Octree.from_shape(oe.shapes.make("chair", seed=0), depth=5)
cells, filled = chair.level(5), chair.features("occupancy")

offsets = torch.cartesian_prod(*[torch.arange(-1, 2)] * 3)  # (27, 3): where each tap looks
plates = (offsets == 0).float().view(27, 1, 3)
counts = convolve(filled, plates, cells)  # (N, 3)

dense = conv3d(to_grid(filled, cells), plates.permute(2, 1, 0).view(3, 1, 3, 3, 3), padding=1)
assert torch.allclose(counts, to_rows(dense, cells), atol=1e-4)

oe.show(chair, chair, chair, color=list(counts.T), titles=["facing x", "facing y", "facing z"])

# %% [markdown]
# Each channel is brightest where the chair lies flat along its plate: the last one finds the seat. We chose
# these weights. A network learns its own, and needs nothing new for that, since autograd can follow indexing
# and `@`.
#
# ## Pooling
#
# A layer sees one cell further than the layer before. To see a whole chair that way would take dozens. It is
# quicker to make the cells larger, and the tree already has larger cells: the level above.
#
# *Max-pooling* gives each parent the largest feature among its children, channel by channel. It also notes
# which child that was, from 0 to 3. That note is the *switch*. On paper first: the two families of our small
# level hold (0, 1, 3, 2) and (5, 0, 4, 0). What are their maxima, and their switches?
#
# Siblings are adjacent rows, so finding the families is only a `view`. One thing needs care. The level above,
# `level.parent`, also has nodes without children, so there are fewer families (F) than rows up there.
# `level.family_parents` says which row each family belongs to. (Lesson 03's `level.parents` says the same for
# each node.)


# %%
def max_pool(x, level):
    """Features (N, C) to those of the level above, and the switches (F, C)."""
    maxima, switches = x.view(-1, 2**level.dim, x.shape[1]).max(dim=1)  # each (F, C)
    pooled = x.new_zeros(len(level.parent), x.shape[1])
    pooled[level.family_parents] = maxima
    return pooled, switches


for mine, theirs in zip(max_pool(x, level), oe.nn.max_pool(x, level), strict=True):
    assert torch.equal(mine, theirs)

pooled, switches = max_pool(numbers, small)
print("parents' rows:", small.family_parents.tolist(), " switches:", switches[:, 0].tolist())

# %% [markdown]
# ## The way back
#
# To name a shape, pooling is enough. To label each of its cells, as lesson 08 will, a network must return to
# the fine level. There are two ways without weights. *Unpooling* hands each value back to the child that its
# switch names, and gives the others 0. *Upsampling* copies it to all the children.


# %%
def max_unpool(pooled, switches, level):
    """Features of the level above, and switches (F, C), to features (N, C)."""
    children = torch.arange(2**level.dim)[:, None]
    # True for the one child of each family that held the maximum, channel by channel.
    won = switches[:, None] == children  # (F, 2**dim, C)
    return (won * pooled[level.family_parents, None]).flatten(0, 1)


def upsample(pooled, level):
    """Features of the level above to features (N, C)."""
    return pooled[level.parents]


coarse, winners = max_pool(x, level)
assert torch.equal(max_unpool(coarse, winners, level), oe.nn.max_unpool(coarse, winners, level))
assert torch.equal(upsample(coarse, level), oe.nn.upsample(coarse, level))

oe.show(
    written(numbers, small),
    written(pooled, small.parent),
    written(max_unpool(pooled, switches, small), small),
    written(upsample(pooled, small), small),
    titles=["features", "pooled", "unpooled", "upsampled"],
    bounds=(0.25, 0.75),
)

# %% [markdown]
# Neither brings back the 1, the 2 or the 4. These "inverses" restore the *rows*. The values that pooling
# dropped are gone.
#
# Both directions can also be learned. A *strided convolution* moves a 2 x 2 kernel two cells at a time, so it
# lies once on each family: one matrix for each child, and the four products added up in the parent. A
# *deconvolution* runs the same wires backwards: the parent hands each child its own features times that
# child's matrix.

# %%
down = oe.nn.Conv(2, 5, dim=2, stride=2)  # weight (4, 2, 5)
up = oe.nn.Deconv(5, 2, dim=2, stride=2)  # weight (4, 5, 2)

parents = x.view(-1, 4 * 2) @ down.weight.flatten(0, 1)  # (F, 5)
children = torch.stack([parents @ matrix for matrix in up.weight], dim=1)  # (F, 4, 2)

assert torch.allclose(parents, down(x, level)[level.family_parents], atol=1e-5)
assert torch.allclose(children.flatten(0, 1), up(down(x, level), level), atol=1e-5)

# %% [markdown]
# Despite its name, a deconvolution undoes nothing. It is the convolution's *transpose* (PyTorch calls it
# `ConvTranspose2d`), and you have used it before without seeing it: it is how `backward()` sends a gradient
# from the parents to the children. In the same way, unpooling is the backward pass of pooling. If that is so,
# autograd must agree:

# %%
tracked = x.clone().requires_grad_()
up.weight.data = down.weight.data.mT  # the same four matrices, transposed

gradient = torch.randn(len(level.parent), 5)
# grad(output, input, g): if the output's gradient is g, what would backward() give the input?
(sent_back,) = torch.autograd.grad(down(tracked, level), tracked, gradient)
assert torch.allclose(sent_back, up(gradient, level), atol=1e-5)

gradient = torch.randn(len(level.parent), 2)
(sent_back,) = torch.autograd.grad(max_pool(tracked, level)[0], tracked, gradient)
assert torch.equal(sent_back, max_unpool(gradient, winners, level))

# %% [markdown]
# ## Break it
#
# Wiping the missing cells has a price. Take two rings, one inside the other. Put a 1 in one cell of the outer
# ring, and convolve again and again with a kernel of ones. The cells that turn nonzero are those that have
# heard of it.
#
# In a dense grid the news would reach the inner ring in about ten layers. How many does it take here? Try the
# `layers` slider first. Then pool before convolving, and upsample afterwards.

# %%
angles = torch.linspace(0, 2 * torch.pi, 1000, dtype=torch.float64) + 0.1
circle = torch.stack([angles.cos(), angles.sin()], dim=1)
rings = oe.Octree.from_shape(oe.Cloud(torch.cat([0.9 * circle, 0.3 * circle])), depth=5, bounds=(-1, 1))
# point_rows (P,) is the row of each point's cell in the finest level, rings.finest.
start = rings.point_rows[0]
inner = rings.point_rows[1000:]


def heard(layers, pools):
    """Which cells (N,) of the finest level a 1 at the start has reached."""
    news = torch.zeros(len(rings.finest), 1)
    news[start] = 1
    for depth in range(5, 5 - pools, -1):
        news, _ = max_pool(news, rings.level(depth))
    for _ in range(layers):
        news = convolve(news, torch.ones(9, 1, 1), rings.level(5 - pools)).clamp(max=1)
    for depth in range(6 - pools, 6):
        news = upsample(news, rings.level(depth))
    return news[:, 0] > 0


def reach(layers=16, pools=0):
    reached = heard(layers, pools)
    return oe.show(
        viz.draw(rings, "#d0d0d0", highlight={"start": start, "reached": reached & rings.finest.occupied}),
        caption=f"The inner ring has {'heard' if reached[inner].any() else 'heard nothing'}.",
        height=320,
    )


assert not heard(layers=200, pools=0)[inner].any()
assert heard(layers=2, pools=3)[inner].all()

viz.explore(reach, layers=[0, 1, 2, 4, 8, 16, 32, 64], pools=range(4))

# %% [markdown]
# Without pooling it never arrives. Features travel from node to node, so they follow the surface and cannot
# jump a gap: two fingertips talk only by way of the palm, however close they are. Higher up, the gaps close,
# and level 2 has none, because it holds every cell. So in a sparse network, pooling does more than save
# layers. It builds the bridges between separate pieces.
#
# ## Exercise
#
# Max-pooling has a flaw of its own. A family that holds (−3, 0, 0, −1), where the zeros are empty siblings,
# pools to 0: air beats the surface. Networks avoid that by pooling after a ReLU, a layer that sets negative
# numbers to 0.
#
# Write a pooling that ignores the air: the *mean over the occupied children*. For that family it is −2. A
# node with no occupied children gets 0. Remember that after a convolution, empty siblings are no longer 0.
# You need `level.occupied`, and no loop.


# %%
def mean_pool(x, level):
    """Features (N, C) to those of the level above, (len(level.parent), C), in 2D or 3D."""
    raise NotImplementedError


oe.exercises.convolution.check_mean_pool(mean_pool)

# %% [markdown]
# ## Recap
#
# - A **convolution** gathers each node's neighbors and multiplies them by one matrix. Missing cells read as
#   zero.
# - One layer equals the dense one on the tree's cells. Several do not, because the level never grows.
# - **Pooling** is a reshape, since a **family** is adjacent rows. It widens the view, and it bridges gaps.
# - **Unpooling**, **upsampling** and **deconvolution** lead back to the fine rows, but not to the lost
#   values.
#
# Next, lesson 06 stacks these layers into a network and trains it.
#
# If your instructor hands out the assignments, you are ready for number 2, on neighbors, convolution and
# pooling.
