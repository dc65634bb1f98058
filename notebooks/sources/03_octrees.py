# %% [markdown]
# # 03 · Octrees as tensors
#
# **A network multiplies matrices. How can it read a tree?**
#
# An image network keeps its features in a grid, and the grid tells it for free which pixels are next to each
# other, which merge when it pools, and which image of the batch they belong to. Our features will be a plain
# matrix `x` of shape (N, C): one *row* for each of a level's N nodes, and a column for each of C *channels*,
# the numbers that a node holds. A matrix knows none of those three things. In this lesson you build a small
# table of integers for each: children, neighbors and batch.
#
# You need normals from lesson 01, and the keys of lesson 02.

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
from octree_edu.tree import decode, encode  # as in lesson 02

# %% [markdown]
# ## Rows, on paper
#
# Which nodes get a row? Two rules decide, and both trade a little memory for simple code.
#
# 1. **A node that is split keeps all its children**, the empty ones too. So rows always come in families of
#    four *siblings* (eight in 3D).
# 2. **Levels 0 to 2 are full**: they keep every cell. So every shape has the same 4 × 4 cells at depth 2,
#    where a network can hand over to an ordinary linear layer.
#
# The rows of a level are sorted by key. Here is a quadtree of depth 3 with just four occupied cells. A place
# can be in one of three states: an occupied node (blue), an empty node (grey), or *missing*, with no node at
# all (white).

# %%
cells = torch.tensor([[2, 2], [3, 3], [4, 3], [5, 4]])
small = oe.Octree.from_shape(oe.Cloud(cells + 0.5), depth=3, bounds=(0, 8))
above, below = small.level(2), small.level(3)
ROLES = ["occupied", "neighbors", "parent", "picked"]


def numbered(coords, depth, roles, numbers, size=13):
    """Cells (N, 2), coloured by their ROLES (N,) or grey for -1, with one of the numbers in each."""
    boxes = viz.cells(coords, depth, roles, parts=ROLES, opacity=0.55)
    return viz.overlay(boxes, viz.labels((coords + 0.5) / 2**depth, numbers, size=size))


def plain(level):
    """The roles (N,) before anything is picked."""
    return torch.where(level.occupied, 0, -1)


frame = viz.cells(above.coords, 2, wire=True)
oe.show(
    numbered(above.coords, 2, plain(above), above.keys),
    viz.overlay(frame, numbered(below.coords, 3, plain(below), below.keys)),
    viz.overlay(frame, numbered(below.coords, 3, plain(below), range(len(below)))),
    titles=["depth 2: keys, which are also rows", "depth 3: keys", "depth 3: rows"],
)

# %% [markdown]
# Keep the two numbers apart. A **key** says where a node is in space. A **row** says where it is in memory.
# They agree only while a level is full.
#
# Three nodes of depth 2 are split, so depth 3 has 12 rows. Read the answers off the picture, and then look
# for a rule that needs no picture.
#
# | node of depth 2 | split nodes before it | rows of its children |
# |---|---|---|
# | row 3 | 0 | 0 to 3 |
# | row 9 | | |
# | row 12 | | |
#
# And which rows surround row 3 of depth 3? Write them as a 3 × 3 square, with -1 where there is no node.
#
# ## Children and parents
#
# Children are sorted as their parents are, and each family takes four rows. So a node's first child is at
# **4 times the number of split nodes before it**. A running sum counts those, and nothing has to be searched.

# %%
split = above.occupied  # (16,): from depth 2 on, the occupied nodes are the ones that get split

first_child = torch.where(split, 4 * (split.cumsum(0) - 1), -1)  # (16,): rows below; -1 for no children
# nonzero lists the split rows (3, 9, 12), and repeat_interleave says each of them 4 times.
parents = split.nonzero()[:, 0].repeat_interleave(4)  # (12,): rows above
keys = 4 * above.keys[parents] + torch.arange(12) % 4  # (12,): the parent's key, and one more step

assert torch.equal(first_child, small.children(2))
assert torch.equal(parents, below.parents)
assert torch.equal(keys, below.keys)
print("first child", first_child.tolist())
print("parents    ", parents.tolist())
print("keys       ", keys.tolist())

# %% [markdown]
# Here is what the empty rows buy. Since every family has the same size, a `view` puts each family on a line
# of its own. Going up the tree is then a sum or a maximum along that line, and going down is indexing.

# %%
families = below.occupied.long().view(-1, 4)  # (3, 4)

counts = torch.zeros(len(above), dtype=torch.int64)
counts[split] = families.sum(1)  # up: each parent counts its occupied children

print("families", families.tolist())
print("up      ", counts.tolist())
print("down    ", counts[parents].tolist())  # each child reads its parent's count

# %% [markdown]
# ## Neighbors
#
# A convolution reads the 3 × 3 cells around each cell, its *neighbors*. Their keys can be far apart, so we
# take the way that lesson 02 ended on: step in coordinates, encode, and search. `level.find` is that lesson's
# `find`. The result is a table with a line for each node and a column for each of the 9 steps.


# %%
def neighbor_table(level):
    """(N, 3**dim): the rows around each node; -1 where there is no node."""
    steps = torch.cartesian_prod(*[torch.tensor([-1, 0, 1])] * level.dim)  # (-1, -1), (-1, 0), ... (1, 1)
    # [:, None] adds an axis of length 1, so that broadcasting adds every step to every cell.
    around = decode(level.keys, level.depth, level.dim)[:, None] + steps  # (N, 3**dim, dim)
    inside = ((around >= 0) & (around < 2**level.depth)).all(2)  # a cell off the grid has no key
    table = torch.full(inside.shape, -1)
    table[inside] = level.find(encode(around[inside], level.depth))
    return table


table = neighbor_table(below)
assert table.tolist() == below.neighbors.tolist()

print("row 3 of the table:", table[3].tolist())
print("as in the picture:", *table[3].view(3, 3).T.flip(0).tolist(), sep="\n")  # x across and y up

# %% [markdown]
# The steps are listed *x slowest*, like nested loops with x outermost. The middle one is (0, 0): the node
# itself. Empty nodes count as neighbors, since they have rows.
#
# The table depends on the tree alone, so it is built once and serves every layer of that depth. (The library
# gets the same table without searching: a node's neighbors are all children of its parent's neighbors.)
#
# ## Pick a cell
#
# On the left is a level of a fish, with each node's row. On the right are the same rows as they lie in
# memory, wrapped like text, under the rows of the level above.
#
# - Click the four children of one parent in turn. Where are they in memory?
# - Find a cell whose neighbors lie close together in memory, and one whose neighbors are far apart.
# - Click a grey cell, and a white place. What is the difference?

# %%
fish = oe.Octree.from_shape(oe.shapes.outline("fish"), depth=4)
coarse, fine = fish.level(3), fish.level(4)
SQUARE = torch.tensor([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def in_memory(roles, top):
    rows = torch.arange(len(roles))
    return numbered(torch.stack([rows % 16, top - rows // 16], 1), 4, roles, rows, size=10)


def pick(cell):
    row = int(fine.find(encode((torch.tensor([cell]) * 16).long().clamp(0, 15), 4)))
    roles, roles_above, ring = plain(fine), plain(coarse), []
    caption = "There is no node here, and so no row: a larger square around it was empty, and stayed whole."
    if row >= 0:
        key, parent, around = int(fine.keys[row]), int(fine.parents[row]), fine.neighbors[row]
        roles[around[around >= 0]], roles[row], roles_above[parent] = 1, 3, 2
        ring = [viz.path((coarse.coords[parent] + SQUARE) / 8, viz.PALETTE[2], width=4)]
        caption = f"Row {row} is cell {fine.coords[row].tolist()}, with key {key:08b} = {key}. "
        caption += f"Its parent is row {parent} of depth 3.\nIts neighbors are rows {around.tolist()}."
    space = viz.overlay(numbered(fine.coords, 4, roles, range(len(fine)), size=10), *ring)
    memory = viz.overlay(in_memory(roles_above, top=14), in_memory(roles, top=9))
    memory = viz.overlay(memory, viz.labels([[0.5, 0.97], [0.5, 0.66]], ["depth 3", "depth 4"]))
    return oe.show(space, memory, titles=["in space", "in memory"], caption=caption, text=caption)


viz.explore(pick, cell=viz.Pick((0.47, 0.66), panel=0))

# %% [markdown]
# ## Into 3D
#
# An *octree* is the same thing with one more axis: 8 children, 3 bits a step, 27 neighbors. Your function
# works unchanged.
#
# Now we can also fill `x`. `tree.locate` gives each point the row of its cell. Then `index_add` sums the
# normals in every cell: it is `sums[rows[p]] += normals[p]` for all points `p` at once. Scaled to length 1,
# they are the network's input. Empty nodes keep their zeros.

# %%
chair = oe.scan(oe.shapes.make("chair", seed=0), resolution=128)
tree = oe.Octree.from_shape(chair, depth=5)
level = tree.level(5)
assert neighbor_table(level).tolist() == level.neighbors.tolist()

rows = tree.locate(chair.points)  # (P,): encode each point's cell, and find it
sums = torch.zeros(len(level), 3).index_add(0, rows, chair.normals)
x = torch.nn.functional.normalize(sums, dim=1)  # (N, 3)

# Where a cell holds both sides of a thin part, the normals cancel and the library picks one side.
# So compare only the other cells. tree.features("normal") is the library's x.
clear = sums.norm(dim=1) >= 0.3 * torch.bincount(rows, minlength=len(level))
assert torch.allclose(x[clear], tree.features("normal")[clear], atol=1e-4)

nodes = {
    "dense grid": [8**depth for depth in range(6)],
    "rows": [len(each) for each in tree.levels],
    "occupied rows": [int(each.occupied.sum()) for each in tree.levels],
}
chart = viz.lines(range(6), nodes, xlabel="depth", ylabel="nodes", log="y")
oe.show(viz.draw(tree, (x + 1) / 2), chart, titles=["x, as colours", "what each level costs"], height=340)

# %% [markdown]
# In the finer levels, the empty siblings about double the rows. That factor does not grow with depth, while
# the gap to the dense grid keeps growing.
#
# Click the chair to pick a node of depth 4. Its neighbors are outlined, and its parent is green. Scroll to
# zoom. How many of the 27 does a node in the seat have? And one at the foot of a leg?

# %%
coarser, cube = tree.level(4), tree.cubes[0]
middles = tree.from_unit(coarser.centers, coarser.batch)  # (N, 3), in the chair's own coordinates


def pick_in_3d(cell):
    distances = (middles - torch.tensor(cell)).norm(dim=1)
    row = int(torch.where(coarser.occupied, distances, torch.inf).argmin())
    key, parent, around = int(coarser.keys[row]), int(coarser.parents[row]), coarser.neighbors[row]
    picture = viz.overlay(
        viz.draw(tree, "plain", depth=4, opacity=0.12),
        viz.cells(tree.level(3).coords[[parent]], 3, viz.PALETTE[2], cube=cube, opacity=0.3),
        viz.cells(coarser.coords[around[around >= 0]], 4, viz.PALETTE[5], cube=cube, wire=True),
        viz.cells(coarser.coords[[row]], 4, viz.PALETTE[8], cube=cube),
    )
    caption = f"Row {row} has key {key}: from the root, take children {', '.join(f'{key:04o}')}.\n"
    caption += (
        f"Its parent is row {parent} of depth 3. Of its 27 neighbors, {int((around >= 0).sum())} exist."
    )
    return oe.show(picture, caption=caption, height=480, text="a node, its parent and its neighbors")


viz.explore(pick_in_3d, cell=viz.Pick((0.4, -0.6, -0.5)))

# %% [markdown]
# ## Batches
#
# Images of one size stack along a new axis. Trees have different numbers of rows, so we put them **end to
# end** in one longer matrix.
#
# Two shapes may both have a node with key 39. To tell them apart, write the shape's number in front of the
# key's bits, as if the batch were one more step above the root. The keys are then still sorted, and the
# parent's key is still `key >> dim`. The tables carry over too, once their rows are moved along.

# %%
shapes = [oe.Octree.from_shape(oe.shapes.outline(name), depth=5) for name in ("moon", "star")]
first, second = (shape.level(5) for shape in shapes)
both = oe.Octree.batch(shapes).level(5)

# The first shape has number 0, which changes no key. The second has number 1.
keys = torch.cat([first.keys, (1 << 10) | second.keys])  # 5 steps of 2 bits, and the shape above them
moved = torch.where(second.neighbors >= 0, second.neighbors + len(first), -1)  # -1 must stay -1

assert torch.equal(keys, both.keys)
assert torch.equal(keys >> 10, both.batch)  # (N,): the shape that each row belongs to
assert torch.equal(torch.cat([first.neighbors, moved]), both.neighbors)
print(f"{len(first)} rows + {len(second)} rows = {len(both)} rows")

# %% [markdown]
# So a layer never needs to know about batches. It sees one matrix and one table, and no line of that table
# leads from one shape into another.
#
# ## Break it
#
# Tables of rows fail silently: a wrong row is still a row. To see the failures, put a drop of ink on one
# shape, and let it spread to the neighbors a few times. `ink[table]` looks up all neighbors at once: it is
# the table, with each row number replaced by that row's ink. The ink should creep along the outline, and
# never reach the other shape.
#
# There are two easy mistakes. Our `neighbor_table` makes one on a batch: `decode` drops the shape's number,
# so every node looks for its neighbors in shape 0. The other is to index with -1, which PyTorch reads as *the
# last row*. The cure for that is neat: append a row of zeros, so that the last row is the right thing to
# read.


# %%
def spread(drop, table, steps, zero_row=True):
    """Which nodes (N,) have ink, some steps after it fell on the row `drop`."""
    ink = torch.zeros(len(table))
    ink[drop] = 1
    for _ in range(steps):
        readable = torch.cat([ink, torch.zeros(1)]) if zero_row else ink
        ink = readable[table].amax(1)  # (N, 9) to (N,)
    return ink > 0


shared = int((second.find(first.keys) >= 0).nonzero()[0])  # a row of the moon whose cell the star has too
trials = {
    "right": spread(shared, both.neighbors, 6),
    "keys without the shape's number": spread(shared, neighbor_table(both), 6),
    "ink on the last row, no zero row": spread(len(both) - 1, both.neighbors, 1, zero_row=False),
}

panels = []
stacked = both.coords + torch.tensor([[0, 32], [32, 0]])[both.batch]  # draw the shapes apart
for name, ink in trials.items():
    moon, star = torch.bincount(both.batch[ink], minlength=2).tolist()
    print(f"{name}: ink on {moon} rows of the moon and {star} of the star")
    panels.append(viz.cells(stacked, 6, torch.where(ink, 0, -1), parts=["ink"]))
oe.show(*panels, titles=list(trials))

# %% [markdown]
# In the middle, the star reads the moon's rows. On the right, a single step carries the ink to every node
# that lacks a neighbor. Neither mistake raises an error, and a network with either would still train. Both
# are caught by one test, which is worth running on any layer that you write: **a shape must give the same
# result alone as in a batch.** (One layer is meant to fail it while it trains: batch norm, which you will
# meet in lesson 06.)
#
# ## Exercise
#
# Blur the features: give each node the mean of the rows in its line of the table, itself included. Places
# with no node do not count, so a node with 6 neighbors divides by 6. Use no loop over the nodes.


# %%
def blur(x, neighbors):
    """Features (N, C) and a table (N, 3**dim) to the mean (N, C) over each node's existing neighbors."""
    raise NotImplementedError


oe.exercises.octrees.check_blur(blur)

# %% [markdown]
# ## Recap
#
# - Features are a matrix with one **row** for each node of a level, sorted by key. A split node keeps all its
#   children, so `x.view(-1, 2**dim, C)` lines up the families.
# - A running sum gives each node's **first child**. `level.parents` leads back up.
# - `level.neighbors` lists the `3**dim` rows around each node. **-1 means missing**, and must read as zero.
# - A **batch** is trees end to end, with the shape's number above the key's bits.
#
# Give each column of the table a weight, and your blur is a convolution: that is lesson 05. First, lesson 04
# asks whether a flat seat really needs all those cells.
#
# If your instructor hands out the assignments, you are ready for number 1, on keys and levels.
