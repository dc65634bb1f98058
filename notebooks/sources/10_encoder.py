# %% [markdown]
# # 10 · The adaptive encoder: accuracy, time and memory
#
# **Plane patches need a fraction of the nodes. Can a network read them, and what does that save?**
#
# Lesson 06's network reads the finest level, and pools upward. In an adaptive tree most of the surface never
# gets to the finest level. You will mend that with one extra line, as Yao and Ma do ("the paper", from here
# to lesson 13). They follow Wang et al. (2018), whose name for the method is *Adaptive O-CNN*. Then you put
# their two claims to the test: that nothing is lost in accuracy, and that much is gained in time and memory.
#
# You need the patches of lesson 04, pooling from lesson 05, training from lesson 06, the encoder of lesson 08
# and IoU from lesson 09.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import textwrap
import time

import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.data.packed import Packed
from octree_edu.experiments import classification, cost
from octree_edu.experiments.class_sets import ClassSet
from octree_edu.nn import Block, Conv, max_pool

# %% [markdown]
# ## What the finest level misses
#
# Here is a table as patches, and beside it the cells that reach the finest level. An encoder that read only
# those would see a few edges, and no table top.

# %%
table = oe.AdaptiveOctree.from_shape(oe.shapes.make("table", seed=1), depth=6)
finest = table.finest.coords[table.finest.occupied]

oe.show(
    table,
    viz.cells(finest, 6, cube=table.cubes[0]),
    titles=["all patches", "the finest level"],
    text="a table's patches, and its finest cells",
    height=280,
)

# %% [markdown]
# ## Two sources, on paper
#
# So every level needs an entrance of its own. A node then has two sources of features:
#
# - **own**: a convolution of the planes on its level. A split node has a plane too, though a poor one.
# - **pooled**: the maximum over its children. A node without children gets 0.
#
# The paper keeps **the larger of the two**, channel by channel. Try it on four nodes of a quadtree, with one
# channel:
#
# | node | own | its children | pooled | fused |
# |---|---|---|---|---|
# | a leaf | 5 | | 0 | 5 |
# | split | 2 | 1, 7, 0, 3 | | |
# | empty | 0 | | | |
# | split | 6 | 4, 0, 0, 2 | | |

# %%
# subdivide makes the next level, by splitting the nodes that are marked True.
four = oe.tree.Level.root(dim=2).subdivide(torch.tensor([True]))
children = four.subdivide(torch.tensor([False, True, False, True]))

own = torch.tensor([[5.0], [2], [0], [6]])
pooled, _ = max_pool(torch.tensor([[1.0], [7], [0], [3], [4], [0], [0], [2]]), children)
print("pooled:", pooled.flatten().tolist())
print("fused: ", torch.maximum(own, pooled).flatten().tolist())

# %% [markdown]
# Both sources come out of a ReLU, so neither is ever below 0. That makes 0 a true "nothing to say": a leaf's
# own features pass unchanged. And a channel means the same thing whichever way it came, so the layers above
# need not know at what depth the tree stopped.
#
# ## The encoder
#
# ```
# level 5    planes → convolve → pool ┐
# level 4    planes → convolve ─────→ max → convolve → pool ┐
# level 3                                                   convolve → pool ┐
# level 2                                                                   convolve → features
# ```
#
# The "planes" are lesson 04's signals $(n, s)$. No leaf stops before depth 4, so levels 3 and 2 need no
# entrance. The widths are lesson 08's, $2^{9-d}$ at depth $d$. A level's own planes are convolved to the
# width of the level *below*, to match what is pooled.


# %%
class PatchEncoder(torch.nn.Module):
    def __init__(self, depth):
        super().__init__()
        width = {d: 2 ** (9 - d) for d in range(2, depth + 1)}
        self.finest = Block(Conv(4, width[depth]))  # a plane is 4 numbers: (n, s)
        self.own = torch.nn.ModuleDict({str(d): Block(Conv(4, width[d + 1])) for d in range(4, depth)})
        self.main = torch.nn.ModuleDict(
            {str(d): Block(Conv(width[d + 1], width[d])) for d in range(2, depth)}
        )

    def forward(self, tree):
        """A batch of B trees to features (B * 64, 128) on level 2."""
        x = self.finest(tree.signal(tree.depth), tree.finest)
        for depth in range(tree.depth - 1, 1, -1):
            level = tree.level(depth)
            x, _ = max_pool(x, tree.level(depth + 1))
            if depth >= 4:
                x = torch.maximum(x, self.own[str(depth)](tree.signal(depth), level))  # the new line
            x = self.main[str(depth)](x, level)
        return x


torch.manual_seed(0)
library, ours = oe.models.Encoder(depth=6), PatchEncoder(depth=6)
ours.load_state_dict(library.state_dict())
assert torch.allclose(ours(table), library(table), atol=1e-5)
print(tuple(ours(table).shape))

# %% [markdown]
# ## What each level is given
#
# In 2D you can see all of it. On the left are one level's leaves, whose surface enters there and nowhere
# finer. On the right are its split nodes, which also hear from the level below.
#
# - At which depth do the long straight edges enter? And the corners?
# - Which outline gains least from stopping early?

# %%
outlines = {name: oe.shapes.outline(name, count=4000) for name in ("key", "box", "fish", "gear")}
quadtrees = {name: oe.AdaptiveOctree.from_shape(cloud, depth=7) for name, cloud in outlines.items()}


def entrances(outline="key", depth=5):
    tree = quadtrees[outline]
    coords, states = tree.level(depth).coords, tree.states(depth)  # 0 empty, 1 leaf, 2 split
    curve = viz.draw(oe.Cloud(outlines[outline].points[::6]), "black", size=2)
    panels = [
        viz.overlay(viz.cells(coords[states == state], depth, viz.PALETTE[state], cube=tree.cubes[0]), curve)
        for state in (1, 2)
    ]
    titles = [f"own plane only: {(states == 1).sum()} leaves", f"own and pooled: {(states == 2).sum()} split"]
    return oe.show(*panels, titles=titles, text="leaves and split nodes of one level", height=280)


viz.explore(entrances, outline=list(outlines), depth=range(4, 7))

# %% [markdown]
# ## The accuracy table, row by row
#
# The task is to name the category of a built-in shape. Each is turned at random about the upright axis, or it
# would be too easy. There are 10 of each of 7 categories to train on, and 5 to test.
#
# An adaptive tree takes far longer to build than to train on, so we cannot jitter the points and build anew
# at each step. Each shape is scanned once, and its two trees, uniform and adaptive, are kept in a compact
# form, `Packed`. Quarter turns and mirrors carry cells to cells, so those can be applied to a finished tree.
# They give 8 poses.

# %%
collection = ClassSet("quick")
train, test = classification.examples(collection, depth=5)  # pairs ((uniform, adaptive), class)
known, truth = (torch.tensor([label for _, label in part]) for part in (train, test))
print(len(train), "to train on and", len(test), "to test:", ", ".join(collection.classes))

uniform, adaptive = test[10][0]
oe.show(
    *[Packed.batch([tree]) for tree in (uniform, adaptive, adaptive.turned(quarters=1))],
    titles=["uniform", "adaptive", "after a quarter turn"],
    text="a chair as cells, as patches, and turned",
    height=260,
)

# %% [markdown]
# Two rows need no network. One always gives **the commonest class**. The other is **retrieval**: copy the
# label of the training shape that overlaps most, by the IoU of their cells at depth 4. A network that cannot
# beat that has learned nothing that a look-up would not know.


# %%
def grids(examples):
    """(shapes, 16**3): 1 in the cells of depth 4 that the surface passes through."""
    # In a batch, a key is the shape's number and then the cell's 12 bits: an index into one long row.
    level = Packed.batch([trees[0] for trees, _ in examples]).level(4)
    return (
        torch.zeros(len(examples) * 16**3).index_put_((level.keys,), level.occupied.float()).view(-1, 16**3)
    )


a, b = grids(test), grids(train)
both = a @ b.T  # (test, train): the cells that two shapes share
# Either = a's cells + b's cells - both.
nearest = (both / (a.sum(1)[:, None] + b.sum(1) - both)).argmax(1)
assert torch.equal(nearest, classification.most_alike(*([t[0] for t, _ in part] for part in (test, train))))


def accuracy(guess):
    return 100 * (guess == truth).float().mean().item()


scores = {"commonest class": accuracy(known.bincount().argmax()), "retrieval": accuracy(known[nearest])}

# %% [markdown]
# Now train your own encoder, for real. `EncoderClassifier` puts lesson 06's head on it: level 2 is full, so
# its features can be read as one vector.

# %%
torch.manual_seed(0)
# smoothing spreads 0.2 of each label over all classes, and weight_decay, below, pulls the weights towards 0.
# Both work against overfitting.
model = oe.models.EncoderClassifier(PatchEncoder(depth=5), classes=7, smoothing=0.2)


def posed(example, random):
    (_, adaptive), label = example
    return adaptive.turned(quarters=random.integers(4), mirror=random.random() < 0.5), label


history = oe.fit(model, train, steps=100, batch_size=8, augment=posed, learning_rate=0.003, weight_decay=0.05)

# %%
trees = Packed.batch([adaptive for (_, adaptive), _ in test])
with torch.no_grad():
    scores["your encoder"] = accuracy(model(trees).argmax(1))
assert scores["your encoder"] > 65

viz.bars(list(scores), list(scores.values()), ylabel="test accuracy, %", height=220)

# %% [markdown]
# ## Break it
#
# Shut one entrance of the trained network at a time, by giving it zeros in place of that level's planes.
# Guess first: which hurts more?


# %%
@torch.no_grad()
def without(*depths):
    signals = [planes * (depth not in depths) for depth, planes in enumerate(trees.signals)]
    return accuracy(model(oe.AdaptiveOctree(trees.finest, trees.cubes, signals)).argmax(1))


left = {"intact": without(), "no level 5": without(5), "no level 4": without(4), "neither": without(4, 5)}
assert left["neither"] < left["intact"] - 5

viz.bars(list(left), list(left.values()), ylabel="test accuracy, %", height=220)

# %% [markdown]
# In our runs level 5 was hardly missed: it holds only edges and thin parts, while level 4 has a rough plane
# for the whole surface. And with no planes at all, the network still did far better than a guess! Batch norm
# turns a zero into a constant wherever there is a node, so **the tree itself is an input**: which cells were
# split says where the surface is.
#
# ## The whole table
#
# The other rows change the encoder, and keep the widths, the head, the shapes and the steps. **Uniform
# octree** is yours without the new line, on a tree that splits every occupied cell. **Dense voxels** is that
# again with torch's `Conv3d` on the whole grid. **Ours** tries to go beyond the paper. It tells each cell
# more, has entrances on levels 3 and 2 as well, adds in place of the maximum, and is one layer deeper.
#
# From here on we **switch to stored results**. `oe.reproduce("classification")` measures this first table.
# "Class accuracy" is the mean of the classes' accuracies, and "voted" adds up the answers for several poses
# of a shape.


# %%
def captioned(frame):
    """Say what a table is, before it is shown."""
    print(textwrap.fill(frame.attrs["about"], 105))
    return frame


captioned(oe.results("classification", "quick"))

# %% [markdown]
# With 35 test shapes, each is worth 3 points, so that table cannot rank the networks. Real shapes can do
# better. To measure the next one again, download ModelNet10, a public set of furniture meshes in 10 classes
# (`docs/data.md` says where), and run `oe.reproduce("classification", preset="laptop", data=FOLDER)`.

# %%
captioned(oe.results("classification", "laptop"))

# %% [markdown]
# The published figures are on ModelNet40, with four times the classes and far longer training. **Compare rows
# within a table, never across tables.**

# %%
captioned(oe.results("classification", "published"))

# %% [markdown]
# How large a gap means something? A score $p$ on $n$ test shapes has a standard error of $\sqrt{p(1-p)/n}$:
# another draw of test shapes would typically move it that far. The heat map shows each class's accuracy: look
# for the dark columns.

# %%
rows = oe.results("classification", "laptop", detail=True)
mine = rows[rows["method"] == "adaptive octree"]
n = mine["shapes"].sum()
p = mine["right"].sum() / n
print(f"adaptive octree: {100 * p:.1f} ± {100 * (p * (1 - p) / n) ** 0.5:.1f} on {n} shapes")

by_class = classification.per_class(rows).drop(columns="commonest class").T.round()
viz.heatmap(by_class, rows=by_class.index, columns=by_class.columns, height=280)

# %% [markdown]
# ## The cost table, column by column
#
# First count. One level deeper, a volume has 8 times the cells and a surface 4 times. An adaptive tree splits
# only along edges and tight bends, which are curves: so about 2 times.

# %%
mesh = oe.shapes.make("table", seed=1)
depths = [5, 6, 7]
built = {
    "uniform octree": [oe.Octree.from_shape(mesh, depth) for depth in depths],
    "adaptive octree": [oe.AdaptiveOctree.from_shape(mesh, depth) for depth in depths],
}
nodes = {"dense voxels": [sum(8**d for d in range(depth + 1)) for depth in depths]}
nodes |= {name: [tree.num_nodes for tree in row] for name, row in built.items()}
growth = [counts[-1] / counts[-2] for counts in nodes.values()]
assert growth[0] > 7 and 3.5 < growth[1] < 5 and growth[2] < 3

viz.bars(list(nodes), growth, ylabel="nodes at depth 7, over depth 6", height=220)

# %% [markdown]
# Then time a step, and weigh what it keeps. Training needs memory mostly because each layer saves tensors for
# the backward pass. torch lets us watch it do so.
#
# The trees go in batches of 16, as in training. One small tree is so little work that you would mostly time
# Python calling torch, and the adaptive encoder makes more calls. One dense grid is work enough.


# %%
def step_cost(encoder, one, copies):
    """For each shape: the milliseconds of forward and backward, and the megabytes saved between them."""
    tree, saved, times = type(one).batch([one] * copies), {}, []

    def keep(tensor):
        saved[tensor.data_ptr()] = tensor.nbytes  # two layers may save the same tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        encoder(tree).sum().backward()  # a first step is slow, so this one is not timed
    for _ in range(2):
        start = time.perf_counter()
        encoder(tree).sum().backward()
        times.append(time.perf_counter() - start)
    return 1000 * min(times) / copies, sum(saved.values()) / 1e6 / copies


costs = {
    "dense voxels": step_cost(oe.models.DenseEncoder(7), built["uniform octree"][-1], 1),
    "uniform octree": step_cost(oe.models.Encoder(7, adaptive=False), built["uniform octree"][-1], 16),
    "adaptive octree": step_cost(oe.models.Encoder(7), built["adaptive octree"][-1], 16),
}
ms, megabytes = zip(*costs.values(), strict=True)
assert megabytes[0] > megabytes[1] > megabytes[2]

oe.show(
    viz.bars(list(costs), ms, ylabel="milliseconds a shape"),
    viz.bars(list(costs), megabytes, ylabel="megabytes saved a shape"),
    caption="A table at depth 7, on this machine.",
    text="time and memory of the three encoders at depth 7",
    height=240,
)

# %% [markdown]
# Both trees are far cheaper than the grid, and patches are the cheaper of the two. But that is one table, in
# a process that has done much else. The **stored** table takes a batch of 32 real shapes, gives each
# measurement a new process, and records the true peak. `oe.reproduce("cost")` does that on your machine, with
# built-in shapes. The dense line ends where a step may no longer fit in 10 GB.

# %%
rows = captioned(oe.results("cost", "laptop", detail=True))
tables = {measure: cost.by_depth(rows, measure) for measure in cost.MEASURES}
oe.show(
    *[
        viz.lines(t.index, t, xlabel="depth", title=cost.MEASURES[name], log="y")
        for name, t in tables.items()
    ],
    height=280,
)

# %%
gains = {name: t["uniform octree"] / t["adaptive octree"] for name, t in tables.items()}
print("uniform over adaptive")
for depth in tables["ms"].index:
    print(
        f"depth {depth}: " + ", ".join(f"{gain[depth]:4.1f} times the {name}" for name, gain in gains.items())
    )

# %% [markdown]
# ## Which claims held?
#
# **Patches lose no accuracy: it held.** On ModelNet10 the adaptive encoder scores 91.5%, the uniform one 91.8
# and dense voxels 91.3. Those gaps are well under the standard error of 0.9, and all three are far ahead of
# retrieval. Most errors are on tables, desks, dressers and night stands. **Our own additions bought
# nothing**: they were ahead on held-out training shapes, and are behind on the test shapes, both times by no
# more than chance would explain.
#
# **Patches save time and memory: it held, and the more the deeper.** At depth 7 a step is 5 times as fast as
# the uniform tree's, in 3.5 times less memory. At depth 5 little is gained, since levels 2 to 4 are the same
# in both trees and have the widest layers. A small batch gains less too: `oe.results("cost", "quick")` has
# 2.4 times at depth 7.
#
# Two cautions. The saving leaves out the building of the tree, which is slower for patches. And a finer tree
# need not classify better: the published scores *fall* a little from depth 5 to 7. Depth pays when the
# network must *make* a shape.

# %% [markdown]
# ## Exercise
#
# We leaned on `max_pool`. Write the pooling and the fusion yourself, for a quadtree. Each 4 adjacent rows of
# `below` are one family, and the families belong to the split nodes, in order. No feature is negative. Try it
# on the four nodes that you did on paper.


# %%
def fuse(own, below, split):
    """Own features (N, C), the children's (4 * F, C), and which F nodes are split (N,), to (N, C)."""
    raise NotImplementedError


oe.exercises.encoder.check_fuse(fuse)

# %% [markdown]
# ## Recap
#
# - In an adaptive tree the surface is spread over the levels, so **each level has its own entrance**.
# - Own and pooled features are **fused by their maximum**. After a ReLU, 0 means "nothing to say".
# - Each level deeper costs **8, 4 and about 2 times the nodes** for voxels, a uniform tree and patches.
# - Time falls less than the nodes do, because the wide, coarse layers stay the same.
# - Hold a gap in accuracy against its **standard error**, and a network against **retrieval**.
#
# Next, lesson 11 runs the encoder backward: a decoder that grows a tree of patches from a short list of
# numbers.
