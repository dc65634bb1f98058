# %% [markdown]
# # 02 · Quadtrees and shuffled keys
#
# **If you keep only the occupied cells, how do you find them again?**
#
# In a dense grid, finding a cell is free: it is `grid[x, y]`. Lesson 01 showed the price, a memory full of
# air. Throw the air away and you hold a bare list of cells, with no way to ask "is (5, 3) in it?" short of
# reading it all. In this lesson you give each cell one integer, its *key*. Sorted keys answer that question
# quickly, and they turn out to contain a whole tree.
#
# You need the cells of lesson 01, and binary numbers: `101` is 4 + 0 + 1 = 5, and each digit is a *bit*. We
# work in 2D, where you can see everything. The code is the same in 3D.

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
# ## Split only where there is something
#
# Start with one square around the shape, the *root*. *Split* it into four equal *children*, and it is their
# *parent*. Then split each child that is occupied, and so on. This is a *quadtree*. Its squares are called
# *nodes*, and all nodes of one size form a *level*. The nodes of the level at depth `d` are cells of the grid
# with `2**d` cells a side. Picture the root on top: the level *above* is coarser, and the deepest one is the
# *finest*.

# %%
fish = oe.shapes.outline("fish")  # 2,000 points in the square from -1 to 1
tree = oe.Octree.from_shape(fish, depth=6, bounds=(-1, 1))  # 2D points give a quadtree

stages = [viz.overlay(viz.draw(tree, "plain", depth=d), viz.draw(fish, "black", size=1)) for d in (2, 4, 6)]
oe.show(*stages, titles=["depth 2", "depth 4", "depth 6"])

# %% [markdown]
# Empty space stays in a few large squares, and the small ones follow the outline.
#
# A textbook would store this tree as objects that point to their children. PyTorch would have to visit them
# one at a time. We want a few flat tensors, so we need a way to *compute* who is whose child.
#
# ## A key, on paper
#
# Give directions from the root to the cell x = 5, y = 3 of an 8 × 8 grid. Each step is two choices: left or
# right (0 or 1), then lower or upper (0 or 1). Read the two as a binary number, and the children are numbered
# `00` = 0, `01` = 1, `10` = 2 and `11` = 3. In the pictures the cell is yellow, and the child chosen at each
# step is blue.

# %%
CHILDREN = torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
target = torch.tensor([[5, 3]])

steps = []
for depth in (1, 2, 3):
    chosen = target // 2 ** (3 - depth)  # the cell of this depth that holds the target
    family = chosen // 2 * 2 + CHILDREN
    steps.append(
        viz.overlay(
            viz.cells(torch.cartesian_prod(torch.arange(8), torch.arange(8)), 3, "#e4e4e4", wire=True),
            viz.cells(chosen, depth, "#cfe0ef"),
            viz.cells(target, 3, "#f0e442"),
            viz.cells(family, depth, "black", wire=True),
            viz.labels((family + 0.5) / 2**depth, ["00", "01", "10", "11"], size=22 - 3 * depth),
        )
    )
oe.show(*steps, titles=["right, lower: 10", "left, upper: 01", "right, upper: 11"])

# %% [markdown]
# Write the three steps in a row: `10 01 11`. As one binary number that is 39, and 39 is the cell's **key**.
#
# Now look at the left-or-right choices alone: 1, 0, 1. That is 5 in binary, the cell's x. The other choices
# are 0, 1, 1, which is 3, its y. This is no accident. The first bit of x says which half x lies in, the
# second which half of that half, and so on.
#
# So there is no need to walk down the tree. **Take the bits of x and y in turns**, as you would shuffle two
# halves of a deck of cards. Hence the name *shuffled key*; it is also called the *Morton code*. Fill in the
# table before you go on.
#
# | cell | x in binary | y in binary | in turns | key |
# |---|---|---|---|---|
# | (5, 3) | 101 | 011 | 10 01 11 | 39 |
# | (4, 3) | | | | |
# | (3, 3) | | | | |
# | (2, 6) | | | | |
#
# ## In code
#
# Four operators work on the bits of Python's integers, and of integer tensors. The examples are in binary.
#
# - `a >> n` drops the last n bits, as `a // 2**n` does: `101 >> 1` is `10`.
# - `a << n` appends n zeros, as `a * 2**n` does: `101 << 2` is `10100`.
# - `a & b` keeps the bits that both have, so `a & 1` is the last bit: `101 & 1` is `1`.
# - `a | b` keeps the bits that either has, so it fills in those zeros: `10100 | 11` is `10111`.
#
# The loops below run over bits, so they are short. All cells are handled at once.


# %%
def encode(coords, depth):
    """Cells (N, dim) of the grid with 2**depth cells a side to their keys (N,)."""
    keys = torch.zeros(len(coords), dtype=torch.int64)
    for bit in reversed(range(depth)):  # the highest bit is the first step from the root
        for column in coords.T:  # x, then y
            keys = (keys << 1) | ((column >> bit) & 1)  # append that bit to the key
    return keys


on_paper = torch.tensor([[5, 3], [4, 3], [3, 3], [2, 6]])
for cell, key in zip(on_paper.tolist(), encode(on_paper, 3).tolist(), strict=True):
    print(f"{cell}: {key:06b} = {key}")

for dim in (2, 3):  # nothing in it is special to 2D
    every_cell = torch.cartesian_prod(*[torch.arange(32)] * dim)
    assert torch.equal(encode(every_cell, 5), oe.tree.encode(every_cell, 5))

# %% [markdown]
# ## Walk through the keys
#
# Visit all 64 cells in the order of their keys. The path is called the *Z-curve*; with x first and y pointing
# up, each Z lies on its side, like an N. The shaded squares are the cell's parent and grandparent.
#
# - Go from 36 to 39. Which bits change? Does the curve leave the parent?
# - Go on to 40, and later from 47 to 48. When does the curve leave a square, and does it ever come back?
# - Where is the longest jump, and what happens to the bits there?

# %%
grid = torch.cartesian_prod(torch.arange(8), torch.arange(8))
grid = grid[encode(grid, 3).argsort()]  # row k is now the cell with key k
centers = (grid + 0.5) / 8
BLUE, RED = viz.PALETTE[0], viz.PALETTE[5]
places = torch.tensor([0.38, 0.46, 0.6, 0.68, 0.82, 0.9])  # of the six bits, across the right panel


def written(words, across, height, color="black"):
    return viz.labels([[float(x), height] for x in across], list(words), color, size=22)


def walk(key=39):
    cell, bits = grid[[key]], f"{key:06b}"
    x, y = cell[0].tolist()
    curve = viz.overlay(
        viz.cells(cell >> 2, 1, "#e3edf6"),
        viz.cells(cell >> 1, 2, "#b5cfe6"),
        viz.cells(cell, 3, "#f0e442"),
        viz.cells(grid, 3, wire=True),
        viz.path(centers[: key + 1], viz.PALETTE[2]),
        viz.labels(centers + torch.tensor([0.028, 0.034]), range(64), size=10),
    )
    shuffle = viz.overlay(
        written([f"x = {x}", *bits[0::2]], [0.15, *places[0::2]], 0.8, BLUE),
        written([f"y = {y}", *bits[1::2]], [0.15, *places[1::2]], 0.65, RED),
        written([f"key = {key}"], [0.15], 0.45),
        written(bits[0::2], places[0::2], 0.45, BLUE),
        written(bits[1::2], places[1::2], 0.45, RED),
        written(["child", key >> 4, (key >> 2) & 3, key & 3], [0.15, 0.42, 0.64, 0.86], 0.25, "gray"),
    )
    caption = f"Cell ({x}, {y}) has key {key}. Its parent has key {key >> 2}, and its grandparent {key >> 4}."
    return oe.show(curve, shuffle, bounds=(0, 1), caption=caption, text=caption)


viz.explore(walk, key=range(64))

# %% [markdown]
# The curve finishes each square before it starts the next, at every size. That is because a key is a list of
# directions, and cells in one square share the start of that list. Family matters become arithmetic:
#
# | of the node with this `key` | in 2D | for 39 = `10 01 11` |
# |---|---|---|
# | the parent: drop the last step | `key >> 2` | 9 = `10 01` |
# | which child it is: the last step | `key & 3` | 3 = `11` |
# | the children: add one more step | `4 * key` to `4 * key + 3` | 156 to 159 |
#
# A key means something only together with its depth: 9 is one cell at depth 2 and another at depth 3.
#
# ## A whole quadtree in four lines
#
# Turn the points into cells, as in lesson 01, and the cells into keys. `unique` removes the repeats and sorts
# what is left: those are the occupied cells of the finest level. A node is occupied exactly when one of its
# children is, so each coarser level follows from the one below.

# %%
cells = ((fish.points + 1) / 2 * 64).long().clamp(max=63)

occupied = {6: encode(cells, 6).unique()}  # from a depth to its sorted keys
for depth in range(5, -1, -1):
    occupied[depth] = (occupied[depth + 1] >> 2).unique()

for depth in range(7):
    level = tree.level(depth)
    assert torch.equal(occupied[depth], level.keys[level.occupied])
    print(f"depth {depth}: {len(occupied[depth]):3} of {4**depth:4} cells, {occupied[depth][:6].tolist()}")

# %% [markdown]
# There is no recursion here and no pointer, yet these seven tensors are the tree in the first picture.
#
# ## Finding a cell
#
# Back to the question. To look a cell up, compute its key and search the sorted list as you would a
# dictionary: open it in the middle, and keep the half that can hold the key. This is *binary search*. A
# million keys take 20 such steps. `torch.searchsorted` does this for many keys at once. It returns the place
# where a key *would* be, so we must check that it is really there.


# %%
def find(keys, wanted):
    """The places of the wanted keys (Q,) among the sorted keys (N,); -1 for those that are missing."""
    rows = torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)
    # where(test, a, b) takes a where the test holds, and b elsewhere.
    return torch.where(keys[rows] == wanted, rows, -1)


print(find(torch.tensor([15, 28, 37, 39]), torch.tensor([39, 30, 15, 63])).tolist())

finest, every_key = tree.level(6), torch.arange(4**6)
assert torch.equal(find(finest.keys, every_key), finest.find(every_key))

# %% [markdown]
# ## Break it
#
# Was the shuffling needed? Any numbering can be sorted and searched. The obvious one puts all the bits of x
# before those of y: `64 * x + y`. And the segmentation paper that lessons 08 and 09 follow (Yang and others)
# speaks of a "random key", which sounds as if any order would do.
#
# Try all three. Sort the fish's cells by each key, and join them in that order. Then look at the *families*,
# the children of one parent. Does each lie in one piece in the list?

# %%
import numpy as np

coords = finest.coords[finest.occupied]
numberings = {
    "shuffled": encode(coords, 6),
    "64 x + y": 64 * coords[:, 0] + coords[:, 1],
    "random": torch.from_numpy(np.random.default_rng(0).permutation(len(coords))),
}

panels = []
for name, keys in numberings.items():
    in_order = coords[keys.argsort()]
    parents = encode(in_order // 2, 5)
    # unique_consecutive merges only repeats that stand side by side, so it counts the pieces.
    print(f"{name}: {len(parents.unique())} families lie in {len(parents.unique_consecutive())} pieces")
    place = torch.linspace(0, 1, len(coords))
    panels.append(
        viz.overlay(viz.path((in_order + 0.5) / 64, "#bbbbbb", width=0.6), viz.cells(in_order, 6, place))
    )

oe.show(
    *panels, titles=list(numberings), caption="The colour is a cell's place in the list: 0 first, 1 last."
)

# %% [markdown]
# Only the shuffled key keeps every family together, and the next lesson builds on that: a network will merge
# four children into their parent by reading four adjacent rows. So read the paper's "random" as "shuffled".
# Its own formula, $x_1 y_1 z_1 \, x_2 y_2 z_2 \ldots$, is our key.
#
# One thing no numbering can do is keep *all* neighbors close. On paper, you gave the cells (3, 3) and (4, 3)
# the keys 15 and 37, although they touch. So `key + 1` is not "the cell to the right". To reach a neighbor,
# go back to coordinates, take the step there, and encode again.
#
# ## Exercise
#
# Write the way back: deal the bits of each key out to the axes. The check tries 2D and then 3D, where a step
# has three bits, `x y z`. It draws the curve through your cells.


# %%
def decode(keys, depth, dim):
    """Keys (N,) to their cells (N, dim), so that encode(decode(keys, depth, dim), depth) equals keys."""
    raise NotImplementedError


oe.exercises.quadtrees.check_decode(decode)

# %% [markdown]
# ## Recap
#
# - A **quadtree** splits occupied cells into four **children**, level by level, and leaves empty space whole.
# - A cell's **shuffled key** takes the bits of its coordinates in turns. It spells the way from the root.
# - The parent's key is `key >> 2`, so sorted keys keep every **family** together.
# - A level is one sorted tensor of keys, and a binary search finds a cell in it.
# - Cells that touch can have keys far apart.
#
# In 3D a node has eight children, the parent's key is `key >> 3`, and the tree is an *octree*. Next, lesson
# 03 turns it into the tables that a network reads.
