# %% [markdown]
# # 08 · Normals, curvature and the segmentation network
#
# **A flat cell could be wing or tail. How can a network name the part that every cell belongs to?**
#
# This is *part segmentation*. In lesson 06 a whole shape got one label; now each cell gets its own. You will
# build the method of Yang, Li, Han, Han and Tao ("the paper", here and in lesson 09), which follows lesson
# 06's O-CNN: first what a cell knows about itself, then a network that tells it about the rest. On the way
# you fill in the first rows of a results table, and mend three slips in the paper.
#
# You need plane fitting from lesson 04, unpooling from lesson 05 and training from lesson 06.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import torch
from torch.nn.functional import cross_entropy, pad

import octree_edu as oe
from octree_edu import viz

# %% [markdown]
# ## Labels, from points to cells and back
#
# Each scanned point carries the label of the triangle that its ray hit. The network works on cells, so a cell
# takes the commonest label among its points. To score an answer we go back, and ask at each *point*. That way
# networks of any depth, and those with no cells at all, sit the same exam. (The paper's data has labels on
# only a few points, so it first carries them over to the mesh, and then scans.)
#
# The round trip loses a little: a cell on a border has one label for the points of two parts. The third panel
# shows the points that would be wrong even if every cell were right.

# %%
PARTS = oe.parts("airplane")
airplanes = [oe.scan(oe.shapes.make("airplane", seed), resolution=48) for seed in range(24)]
training, validation = airplanes[:18], airplanes[18:]

cloud = oe.scan(oe.shapes.make("airplane", seed=1003), resolution=128)
tree = oe.Octree.from_shape(cloud, depth=5)
round_trip = tree.cell_labels()[tree.point_rows]  # (N,) to (P,): each point knows the row of its cell
assert 0.9 < oe.metrics.accuracy(round_trip, cloud.labels) < 1

RED, GREY = torch.tensor([[0.75, 0.05, 0.1], [0.85, 0.85, 0.85]])
VIEW = {"eye": (0.55, -0.78, 0.8), "height": 260}  # from above, where the wings show


def errors(cloud, guess):
    """The cloud in grey, and in red where the labels guess (P,) are wrong."""
    return viz.draw(cloud, torch.where((guess != cloud.labels)[:, None], RED, GREY))


titles = ["points", "cells", "lost on the way back"]
oe.show(cloud, tree, errors(cloud, round_trip), titles=titles, parts=PARTS, text=", ".join(titles), **VIEW)

# %% [markdown]
# ## Curvature, on paper
#
# So far a cell's input has been its mean normal: which way the surface faces. The paper adds how much it
# *bends*, which should mark the creases where parts meet.
#
# In lesson 04 you fitted a plane by finding the direction in which the points spread least. Now ask *how
# much* they spread in that direction, as a share of their spread in all. Spread is the sum of squared
# distances from the mean. Try it in 2D. These points are centred on 0, and lie so that x and y are the
# directions of most and least spread.
#
# | the points | spread along x | along y | least / total |
# |---|---|---|---|
# | flat: (−2, 0) (−1, 0) (1, 0) (2, 0) | 10 | 0 | 0 |
# | bent: (−2, −½) (−1, ½) (1, ½) (2, −½) | | | |
# | folded: (−1, −1) (−1, 1) (1, 1) (1, −1) | | | |
#
# ## Curvature, in three lines
#
# For points in any pose, the spreads along their principal axes are, as in lesson 04, the eigenvalues
# $\lambda_0 \le \lambda_1 \le \lambda_2$ of the matrix $A^T\!A$, where $A$ holds the centred points. The
# share is called the **surface variation**:
#
# $$\sigma = \frac{\lambda_0}{\lambda_0 + \lambda_1 + \lambda_2}$$
#
# It is 0 on a plane. In 3D it is at most 1/3, when the points spread alike in all directions.


# %%
def variation(points):
    """The surface variation of points (P, dim)."""
    centred = points - points.mean(0)
    # eigvalsh is eigh without the eigenvectors.
    spreads = torch.linalg.eigvalsh(centred.T @ centred).clamp(min=0)  # (dim,), the least first
    return float(spreads[0] / spreads.sum())


paper = {
    "flat": [[-2, 0], [-1, 0], [1, 0], [2, 0]],
    "bent": [[-2, -0.5], [-1, 0.5], [1, 0.5], [2, -0.5]],
    "folded": [[-1, -1], [-1, 1], [1, 1], [1, -1]],
}
for name, points in paper.items():
    print(f"{name}: {variation(torch.tensor(points).double()):.2f}")

bends = tree.features("variation")[:, 0]  # (N,): the library's, for every cell at once
counts = tree.point_rows.bincount(minlength=len(tree.finest))
for row in (counts >= 8).nonzero()[:, 0]:
    assert abs(variation(cloud.points[tree.point_rows == row]) - bends[row]) < 1e-3

oe.show(tree, tree, color=["normal", bends], titles=["normal", "variation"], text="both inputs", **VIEW)

# %% [markdown]
# The smooth body reads nearly 0. But there are high values on the wings, which are almost flat! There one
# cell holds both sides of the wing. Variation cannot tell *bent* from *thin*.
#
# **First slip: the paper calls this the mean curvature.** It is not. *Mean curvature* is how much a surface
# bends, averaged over all directions along it. On the surface $z = ax^2 + by^2$, at the origin, it is
# $a + b$. So its sign tells a bowl from a dome. It is 0 on a *saddle*, which bends up along x and down along
# y. And it does not depend on how much of the surface you look at. Variation fails on all three counts:

# %%
x, y = torch.cartesian_prod(*[torch.linspace(-0.5, 0.5, 21).double()] * 2).T
surfaces = {"bowl": (1, 1, 1), "dome": (-1, -1, 1), "saddle": (1, -1, 1), "bowl, half the cell": (1, 1, 0.5)}

for name, (a, b, edge) in surfaces.items():
    points = edge * torch.stack([x, y, edge * (a * x**2 + b * y**2)], 1)
    print(f"{name:20} mean curvature {a + b:2}   variation {variation(points):.3f}")

assert variation(torch.randn(3, 3).double()) < 1e-9  # any three points at all

# %% [markdown]
# The `assert` at the end matters in practice. Three points always lie in a plane, so in a sparse cloud the
# sharpest corner would read as flat. That is why we checked only cells with at least 8 points: in the others,
# the library takes the value of the parent, or the parent's parent, until there are enough.
#
# **Second slip: the paper fuses** the normal $\alpha$ and the curvature $\beta$ into one complex vector,
# $\alpha + i\beta$. But a complex number is just a pair of real ones, and its network uses real weights. Even
# complex weights would add nothing: the code below checks that each half of the result is an ordinary layer
# on the two inputs laid side by side. (If you have not met complex numbers, skip it.) So the fused input is
# simply **four channels**.

# %%
alpha, beta = tree.features("normal"), tree.features("variation")  # (N, 3) and (N, 1)
side_by_side = torch.cat([alpha, beta], 1)
assert torch.equal(side_by_side, tree.features("normal", "variation"))

fused = torch.complex(alpha, pad(beta, (0, 2)))  # beta needs two zeros to be as long as alpha
w = torch.randn(3, 16, dtype=torch.complex64)
assert torch.allclose((fused @ w).real, side_by_side @ torch.cat([w.real, -w.imag[:1]]), atol=1e-5)
assert torch.allclose((fused @ w).imag, side_by_side @ torch.cat([w.imag, w.real[:1]]), atol=1e-5)

# %% [markdown]
# ## The network
#
# Four numbers cannot tell wing from tail. A cell must learn *where in the shape* it is, and for that the
# network must see the whole. Pooling gives that view, but throws away the fine cells that we want to label.
# So go there and back again:
#
# ```
#            encoder                              decoder
# level 5    convolve, pool  ···· switches ····>  unpool, deconvolve  →  scores
# level 4      convolve, pool  ·· switches ··>  unpool, deconvolve
# level 3        convolve, pool  · switches >  unpool, deconvolve
# level 2                 convolve  →  deconvolve
# ```
#
# The *encoder* finds out **what** is there. The *decoder* hands that back to ever finer cells, and the
# pooling's switches tell it **where**: each value returns to the child that it came from. The tree itself
# never changes, so the way back is already built.
#
# Here unpooling changes the level, so the deconvolution has no stride, unlike lesson 05's. It stays on its
# level, and spreads each node's features to its neighbors: a convolution with the kernel mirrored.
#
# **Third slip: the number of channels** at depth $d$ is printed as "2max(d, 9−d)". That must mean
# $2^{\max(d,\,9-d)}$, but O-CNN's rule is $2^{\max(1,\,9-d)}$. Compare how many numbers a layer would store
# under each:

# %%
deep = oe.Octree.from_shape(cloud, depth=6)
depths = [6, 5, 4, 3, 2]
rules = {
    "2^max(d, 9−d)": [2 ** max(d, 9 - d) for d in depths],
    "2^max(1, 9−d)": [2 ** max(1, 9 - d) for d in depths],
}
nodes = torch.tensor([len(deep.level(d)) for d in depths])
for name, channels in rules.items():
    print(f"{name} gives {channels} at depths {depths}")

stored = {name: nodes * torch.tensor(channels) / 1000 for name, channels in rules.items()}
viz.bars([f"depth {d}" for d in depths], stored, ylabel="nodes × channels, thousands", height=200)

# %% [markdown]
# The first reading spends most of its memory at depth 6, where the nodes are many and each has little to say.
# O-CNN's rule trades cells for channels: fewer cells at each coarser level, and twice the channels.
#
# Here is the whole network for depth 5. A `Block` is a layer, batch norm and ReLU. Note the decoder's
# *widths*, its numbers of channels: there is one switch for each channel, so it must unpool exactly as many
# channels as were pooled.

# %%
from octree_edu.nn import Block, Conv, Deconv, max_pool, max_unpool


class Hourglass(torch.nn.Module):
    def __init__(self):
        super().__init__()
        inward, outward = [(4, 16), (16, 32), (32, 64), (64, 128)], [(128, 64), (64, 32), (32, 16), (16, 16)]
        self.encoder = torch.nn.ModuleList(Block(Conv(a, b)) for a, b in inward)  # levels 5, 4, 3, 2
        self.decoder = torch.nn.ModuleList(Block(Deconv(a, b)) for a, b in outward)  # levels 2, 3, 4, 5
        self.head = torch.nn.Linear(16, len(PARTS))

    def forward(self, tree, tamper=lambda switches: switches):
        """A tree to scores (N, parts) at its finest level. `tamper` is for breaking it later."""
        x, switches = tree.features("normal", "variation"), {}
        for depth, block in zip((5, 4, 3, 2), self.encoder, strict=True):
            x = block(x, tree.level(depth))
            if depth > 2:
                x, switches[depth] = max_pool(x, tree.level(depth))
        for depth, block in zip((2, 3, 4, 5), self.decoder, strict=True):
            if depth > 2:
                x = max_unpool(x, tamper(switches[depth]), tree.level(depth))
            x = block(x, tree.level(depth))
        return self.head(x)


# %% [markdown]
# The loss is lesson 06's cross-entropy, with a row for each cell in place of each shape. Empty siblings have
# rows but no label, which `cell_labels` marks with −1, and they are left out. With the same weights, the
# library's `SegNet` must give the same scores and the same loss.

# %%
torch.manual_seed(0)
segnet = oe.models.SegNet(len(PARTS), depth=5, features=("normal", "variation"))
ours = Hourglass()
ours.load_state_dict(segnet.state_dict())

scores = ours(tree)
loss = cross_entropy(scores, tree.cell_labels(), ignore_index=-1)
assert torch.allclose(scores, segnet(tree), atol=1e-4)
assert torch.allclose(loss, segnet.loss(tree)["loss"], atol=1e-4)

# %% [markdown]
# ## Train it
#
# The paper trains one network for each category, with the optimizer SGD on up to thousands of shapes. We have
# 18 airplanes and a few seconds, so we use `fit`'s AdamW, a variant of Adam, and jitter the shapes.

# %%
BUDGET = {"steps": 100, "batch_size": 4, "augment": oe.data.Jitter()}

history = oe.fit(segnet, training, validation=validation, validate_every=20, **BUDGET)
assert history["val_accuracy"].iloc[-1] > 0.7

# %% [markdown]
# ## The table, row by row
#
# One score says little. To learn what an idea is worth, change that one thing and keep the shapes and the
# budget the same. Such a comparison is an *ablation*. We add three rows:
#
# - **Commonest label**, with no network at all: the floor.
# - **Normals only**, which is O-CNN. The gap to our network is what curvature is worth.
# - **U-Net**, which goes beyond the paper. Its *skip connections* hand the decoder the encoder's features at
#   each level, not just the switches. It is also told each cell's position, so this row changes more than one
#   thing.
#
# The two rows that we most want to compare are trained a second time, with nothing changed but the *seed*,
# which decides the first weights and the batches.
#
# `probabilities` carries the answer back to the points. It blends the occupied cells around each, which gives
# smoother borders than reading one cell.


# %%
def trained(network, seed, **settings):
    torch.manual_seed(seed)
    model = network(len(PARTS), depth=5, **settings)
    oe.fit(model, training, seed=seed, progress=False, **BUDGET)
    return model


models = {
    "normals only": trained(oe.models.SegNet, seed=0),
    "normals only, again": trained(oe.models.SegNet, seed=1),
    "+ curvature": segnet,
    "+ curvature, again": trained(oe.models.SegNet, seed=1, features=("normal", "variation")),
    "U-Net": trained(oe.models.UNet, seed=0),
}


def predict(model, cloud):
    """The most probable part (P,) at each point."""
    return model.probabilities(cloud, cloud.points).argmax(1)


def accuracy(guesses):
    """The mean over the validation shapes, in percent, of labels (P,) for each."""
    each = [oe.metrics.accuracy(guess, true.labels) for guess, true in zip(guesses, validation, strict=True)]
    return 100 * sum(each) / len(each)


commonest = torch.cat([each.labels for each in training]).bincount().argmax()
guesses = {"commonest label": [commonest.expand(len(each)) for each in validation]}
guesses |= {name: [predict(model, each) for each in validation] for name, model in models.items()}
table = {name: accuracy(row) for name, row in guesses.items()}
assert all(table[name] > table["commonest label"] + 20 for name in models)

viz.bars(list(table), list(table.values()), ylabel="validation accuracy, %", height=220)

# %% [markdown]
# Does curvature help? Compare each bar with its twin first: that difference is pure luck. A gap between two
# methods means something only if it is clearly larger. In our runs curvature gained nothing here, and even
# lost a little: a sensible idea is not yet a result. But two seeds on six airplanes settle nothing, so lesson
# 09 repeats the comparison on real shapes.
#
# ## Look at the errors
#
# A number says how much is wrong. A picture says what.
#
# - Which errors are a thin line along a border, and which are a whole part?
# - Find an airplane with engines. Does any network find them?
# - Compare a network with its twin. Do they make the same mistakes?


# %%
def inspect(method="+ curvature", airplane=0):
    true, guess = validation[airplane], guesses[method][airplane]
    return oe.show(
        true,
        viz.draw(true, guess, parts=PARTS),
        errors(true, guess),
        titles=["truth", "prediction", f"errors: {(guess != true.labels).float().mean():.1%}"],
        text="truth, prediction and errors",
        parts=PARTS,
        **VIEW,
    )


viz.explore(inspect, method=list(guesses), airplane=range(len(validation)))

# %% [markdown]
# A *confusion matrix* sums that up for all six. Each row takes the points of one true part, and shows what
# percentage of them got each label. A perfect network would have 100 all down the diagonal.

# %%
truth = torch.cat([each.labels for each in validation])
charts = []
for name in ("+ curvature", "U-Net"):
    pairs = truth * len(PARTS) + torch.cat(guesses[name])  # one number for each (true, predicted) pair
    confusion = pairs.bincount(minlength=len(PARTS) ** 2).view(len(PARTS), len(PARTS))
    shares = (100 * confusion / confusion.sum(1, keepdim=True)).round()
    charts.append(viz.heatmap(shares, rows=PARTS, columns=PARTS, xlabel="predicted", title=name))

oe.show(*charts, limits=(0, 100), height=240, text="two confusion matrices")

# %% [markdown]
# Accuracy is ruled by the big parts: a network can miss every engine and still look good. Lesson 09 brings a
# score that notices.
#
# ## Break it
#
# Take the trained network, and spoil one thing at a time. Guess first which will hurt most.
#
# - **Random switches.** The decoder still learns what is there, but each value goes to a random child.
# - **Inward normals**, as from a mesh whose triangles are wound the other way. No point moves.
# - **A quarter turn**, so that the airplane flies along x.

# %%
ours.load_state_dict(segnet.state_dict())
ours.eval()


@torch.no_grad()
def labels_of(cloud, **settings):
    """Our own network's label (P,) for the cell of each point."""
    tree = oe.Octree.from_shape(cloud, depth=5)
    return ours(tree, **settings).argmax(1)[tree.point_rows]


def turned(cloud):
    turn = torch.tensor([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    return oe.Cloud(cloud.points @ turn.double(), cloud.normals @ turn)


torch.manual_seed(0)
trials = {
    "intact": labels_of,
    "random switches": lambda each: labels_of(each, tamper=lambda switches: torch.randint_like(switches, 8)),
    "inward normals": lambda each: labels_of(oe.Cloud(each.points, -each.normals)),
    "a quarter turn": lambda each: labels_of(turned(each)),
}
left = {name: accuracy(map(trial, validation)) for name, trial in trials.items()}
assert max(left, key=left.get) == "intact" and left["a quarter turn"] < left["intact"] - 20

oe.show(
    *[viz.draw(cloud, trial(cloud), parts=PARTS) for trial in trials.values()],
    titles=[f"{name}: {percent:.0f}%" for name, percent in left.items()],
    caption="One airplane, always drawn in its first pose. The accuracies are over all validation shapes.",
    text="the network's answer: " + ", ".join(trials),
    eye=VIEW["eye"],
)

# %% [markdown]
# The switches are the only way by which fine detail reaches this decoder, and it leans on them. The normals
# are nearly all that it is given, which is why the scanner takes care to point them outward. And to this
# network, a wing is largely whatever sticks out along x.
#
# For shapes of your own, in any pose and with no normals, we **switch to shipped weights**. `oe.segment` is a
# U-Net, trained beforehand on many more built-in shapes. It reads bare points, after turning them to their
# directions of most and least spread. So it depends on neither the pose nor the normals.

# %%
found = oe.segment(turned(cloud), "airplane")
right = oe.metrics.accuracy(found, cloud.labels)
assert right > 0.8

oe.show(
    viz.draw(turned(cloud), found, parts=PARTS),
    caption=f"oe.segment, after a quarter turn: {right:.0%} right",
    text="the shipped network's answer for the turned airplane",
    **VIEW,
)

# %% [markdown]
# ## Exercise
#
# We took `cell_labels` on trust. Write it: each cell gets the commonest label among its points. On a tie take
# the lowest label, and give a cell without points −1.
#
# On paper: five points lie in rows (0, 0, 2, 0, 2) and have labels (3, 1, 2, 3, 0). What are the labels of
# the three cells? A table of votes `(count, parts)` will help. The confusion matrix above counted pairs
# without a loop, and so can you.


# %%
def cell_labels(labels, rows, count, parts):
    """Each point's label (P,) and its cell's row (P,), to a label for each of the cells (count,)."""
    raise NotImplementedError


oe.exercises.segmentation.check_cell_labels(cell_labels)

# %% [markdown]
# ## Recap
#
# - **Segmentation** is classification with a row for each cell. Train on cells, and score on points.
# - The paper's curvature is the **surface variation**, the least spread over the total. It has no sign, it
#   depends on the cell's size, and it needs enough points. It enters as a fourth channel.
# - The **encoder** pools up to level 2 to learn what is there. The **decoder** unpools, and the **switches**
#   say where. Level $d$ has $2^{\max(1,\,9-d)}$ channels.
# - An **ablation** changes one thing. Look at the errors as well as the score.
#
# Next, lesson 09 lets neighboring points correct each other, and completes the table.
