# %% [markdown]
# # 06 · A first network
#
# **Can a network tell a chair from a table? And how would you know that it has not just memorised yours?**
#
# In this lesson you stack the layers of lesson 05 into a classifier, write its training loop, and watch it
# learn. It will be perfect on eight shapes within seconds, and you will see how little that means. Then you
# make it work on shapes that it has never seen. Everything is trained here and now, so your numbers will
# differ a little from the stored ones.
#
# You need batches from lesson 03, and convolution and pooling from lesson 05.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import numpy as np
import torch
from torch.nn.functional import cross_entropy

import octree_edu as oe
from octree_edu import viz

# %% [markdown]
# ## The data
#
# An *example* is a scanned shape and its *label*, the number of its *class*, or *category*. We have four
# classes, and each seed gives another shape. Before anything else, set some shapes aside for *validation*:
# they are *held out*, so the network will be scored on them, but never trained on them.
#
# To be quick, we stop at depth 4, which is 16 cells a side. These are the first eight training shapes as the
# network gets them. Each cell's input is its mean normal, drawn as a colour. Can you still tell them apart?

# %%
CLASSES = ["chair", "table", "lamp", "vase"]


def examples(seeds):
    """A pair (cloud, label) of each class, for each seed."""
    return [
        (oe.scan(oe.shapes.make(name, seed), resolution=32), label)
        for seed in seeds
        for label, name in enumerate(CLASSES)
    ]


def batch_of(pairs):
    """B pairs as one batch of trees, and their labels (B,)."""
    trees = [oe.Octree.from_shape(cloud, depth=4) for cloud, _ in pairs]
    return oe.Octree.batch(trees), torch.tensor([label for _, label in pairs])


training, validation = examples(range(30)), examples(range(1000, 1015))
eight, unseen = batch_of(training[:8]), batch_of(validation)
print(len(training), "shapes for training and", len(validation), "for validation")

oe.show(
    *[oe.Octree.from_shape(cloud, depth=4) for cloud, _ in training[:8]],
    color="normal",
    titles=CLASSES * 2,
    text="the octrees of two shapes of each class",
    height=170,
)

# %% [markdown]
# ## The network, on paper
#
# Every shape has a different number of cells, yet we want exactly four numbers from each: a *score* for each
# class. Convolution does not mind, since it uses the same weights at every node. A `Linear` layer does: it
# needs inputs of one size, in one order.
#
# The tree solves this. Level 2 is always full: 4 x 4 x 4 = 64 cells for every shape, in the same order. So
# convolve and pool until you get there, then lay each shape's 64 rows end to end. As the cells get fewer and
# larger, we give each more channels to describe what is in it.
#
# Fill in the gaps, for a batch of 8 shapes with N₄ nodes in level 4 and N₃ in level 3.
#
# | step | rows | channels | weights |
# |---|---|---|---|
# | the normals | N₄ | 3 | |
# | convolve | N₄ | 32 | 27 · 3 · 32 = 2,592 |
# | pool | N₃ | 32 | none |
# | convolve | N₃ | 64 | ? |
# | pool | ? | 64 | none |
# | lay end to end | 8 | ? | none |
# | linear | 8 | 128 | ? |
# | linear | 8 | 4 | 128 · 4, and 4 biases |
#
# ## The network, in code
#
# Three standard parts go between those steps.
#
# - **ReLU** sets negative numbers to 0. Without such a bend, two linear layers could do no more than one.
# - **Batch norm** shifts and scales each channel to mean 0 and variance 1, over all rows of the batch. That
#   keeps the numbers at a size that trains well. Layer norm does the same within one row.
# - **Dropout** zeroes a random half of its inputs during training, so that no single one is relied on.
#
# Features are plain tensors `(N, C)`, so PyTorch's own versions work. Only convolution and pooling need to
# know about the tree. The last layers, which turn features into scores, are called the *head*.


# %%
class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv4, self.norm4 = oe.nn.Conv(3, 32), torch.nn.BatchNorm1d(32)
        self.conv3, self.norm3 = oe.nn.Conv(32, 64), torch.nn.BatchNorm1d(64)
        self.head = torch.nn.Sequential(
            torch.nn.Dropout(0.5),
            torch.nn.Linear(64 * 64, 128, bias=False),
            torch.nn.LayerNorm(128),
            torch.nn.ReLU(),
            torch.nn.Linear(128, len(CLASSES)),
        )

    def forward(self, trees):
        """A batch of B trees to scores (B, 4)."""
        level4, level3 = trees.level(4), trees.level(3)
        x = trees.features("normal")  # (N4, 3)
        x = self.norm4(self.conv4(x, level4)).relu()  # (N4, 32)
        x, _ = oe.nn.max_pool(x, level4)  # (N3, 32)
        x = self.norm3(self.conv3(x, level3)).relu()  # (N3, 64)
        x, _ = oe.nn.max_pool(x, level3)  # (B * 64, 64), shape after shape
        return self.head(x.view(trees.batch_size, -1))


torch.manual_seed(0)
network = Network()
for name, weight in network.named_parameters():
    if weight.ndim > 1:
        print(f"{name:14} {str(tuple(weight.shape)):13} {weight.numel():7,}")

# %% [markdown]
# This is a small version of the classifier of O-CNN, the *octree-based convolutional neural network* of Wang
# and others (2017). The library has it for any depth. Given our weights, it must give our scores.
#
# Note the `eval()`. It turns dropout off, and makes batch norm use averages remembered from training, so that
# a shape's scores no longer depend on chance or on its companions in the batch. `train()` switches back.

# %%
library = oe.models.Classifier(classes=4, depth=4)
# Copy our weights over. They come in the same order, under other names.
library.load_state_dict(dict(zip(library.state_dict(), network.state_dict().values(), strict=True)))

trees, labels = eight
scores = network.eval()(trees)
assert torch.allclose(scores, library.eval()(trees), atol=1e-5)

# %% [markdown]
# ## The loss
#
# *Accuracy*, the share of shapes whose own class scores highest, moves in jumps and so has no useful
# gradient. We need a smooth measure of being wrong. Turn the scores into probabilities with *softmax*: take
# `exp` of each, and divide by their sum. The *cross-entropy* loss is minus the logarithm of the probability
# that the right class got.
#
# | the right class gets | 1 | 1/2 | 1/4 | 1/100 |
# |---|---|---|---|---|
# | loss | 0 | 0.69 | 1.39 | 4.61 |
#
# An untrained network knows nothing. What should its loss be?

# %%
probabilities = scores.exp() / scores.exp().sum(1, keepdim=True)  # (8, 4)
# Two index tensors pick one entry from each row: the probability of that shape's own class.
loss = -probabilities[torch.arange(8), labels].log().mean()

assert torch.allclose(loss, cross_entropy(scores, labels))
assert torch.allclose(loss, library.loss(eight)["loss"])
assert abs(loss - 1.39) < 0.5  # about that of a blind guess among four

# %% [markdown]
# ## Overfit eight shapes
#
# The first test of any new network: give it one small batch, over and over. If the loss does not fall to
# nearly 0, there is a bug, and you have found out in seconds.
#
# A training *step* is the four numbered lines. The *optimizer*, here Adam, moves the weights, and its
# *learning rate* `lr` says how far. The rest keeps the record.


# %%
def measure(model, batch):
    """The loss and the accuracy on a batch."""
    trees, labels = batch
    scores = model(trees)
    return cross_entropy(scores, labels), (scores.argmax(1) == labels).float().mean()


@torch.no_grad()
def examine(model, batch):
    """The same as plain numbers, without dropout and without learning anything."""
    return [float(number) for number in measure(model.eval(), batch)]


def train(model, batch, steps=60):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001)
    curve, history = viz.LiveCurve(steps), []
    for step in range(1, steps + 1):
        loss, accuracy = measure(model.train(), batch)  # 1. How wrong are we?
        optimizer.zero_grad()  # 2. Forget the last step's gradients.
        loss.backward()  # 3. Find how the loss changes with each weight.
        optimizer.step()  # 4. Move each weight a little, the way that lowers it.

        history.append({"step": step, "loss": loss.item(), "accuracy": accuracy.item()})
        if step == 1 or step % 5 == 0:
            history[-1]["val_loss"], history[-1]["val_accuracy"] = examine(model, unseen)
        curve.update(history)
    return history[-1]


last = train(network, eight)
assert last["loss"] < 0.1 and last["accuracy"] == 1
assert last["val_loss"] > 5 * last["loss"]

# %% [markdown]
# The training curves say that the code works. The validation curves tell another story: better than the 25%
# of a blind guess, but far from perfect, and more steps do not help. Half a million weights have many ways to
# tell eight shapes apart, and most of those ways say little about chairs. That gap is *overfitting*.
#
# ## Generalise
#
# The first cure is more shapes. We keep eight in each step, but draw them afresh from all 120. `oe.fit` is
# the loop that you just wrote, plus that drawing. It also eases the learning rate in and out, and uses a GPU
# if you have one.


# %%
def fitted(pairs, **settings):
    torch.manual_seed(0)
    model = oe.models.Classifier(classes=4, depth=4)
    oe.fit(model, pairs, steps=120, batch_size=8, learning_rate=0.003, **settings)
    return model


model = fitted(training, validation=validation, validate_every=20)
assert examine(model, unseen)[1] > 0.8

# %% [markdown]
# The training curve is rougher now, since every step meets other shapes. But the validation curve follows it.
#
# Real shapes with labels are scarce, so the second cure is to make more from those you have. A chair that is
# turned a little, or stretched a little, is still a chair. This is *augmentation*. `oe.data.Jitter` changes a
# cloud at random each time it is drawn, and the tree is built afresh. Compare the two cures, with the same
# number of steps for each. Which do you expect to do more?

# %%
jitter = oe.data.Jitter(degrees=15, stretch=0.15)
models = {
    "8 shapes": fitted(training[:8], progress=False),
    "8 shapes with Jitter": fitted(training[:8], augment=jitter, progress=False),
    "120 shapes": model,
}
percent = {name: 100 * examine(each, unseen)[1] for name, each in models.items()}
assert percent["120 shapes"] > percent["8 shapes"]

viz.bars(list(percent), list(percent.values()), ylabel="validation accuracy, %", height=240)

# %% [markdown]
# Augmentation helps, but no stretching gives a chair the arms that it never had. New shapes do.
#
# Read such bars with care. One shape in 60 is nearly 2 points, so small differences are luck. These generated
# shapes are far easier than real ones. And once you have used the validation shapes to choose between
# networks, they flatter the winner: a result worth reporting needs a third set, the *test* set, looked at
# once.
#
# ## Look inside
#
# Here is the network trained on 120 shapes, at work on shapes that it has never seen. The middle panel is one
# of the 32 channels of its first layer. Nobody chose that kernel, as you did in lesson 05. Step through the
# channels: can you find one for surfaces that face up, and one for a side? Does it keep its job on another
# shape? Leave `tilt` for last.


# %%
def tilted(cloud, degrees):
    """The cloud, tipped about the x axis. Its normals turn with it."""
    turn = oe.data.augment.rotation(np.array([1, 0, 0]), np.radians(degrees))
    return oe.data.augment.transformed(cloud, turn)


@torch.no_grad()
def inside(shape=0, channel=0, tilt=0):
    cloud, label = validation[shape]
    tree = oe.Octree.from_shape(tilted(cloud, tilt), depth=4)
    # The library calls the layers before the head the encoder.
    first_layer = model.encoder[0](tree.features("normal"), tree.finest)  # (N4, 32)
    belief = model(tree).softmax(1)[0]
    return oe.show(
        viz.draw(tree, "normal"),
        viz.draw(tree, first_layer[:, channel]),
        viz.bars(CLASSES, (100 * belief).round(), ylabel="%"),
        titles=["input", f"first layer, channel {channel}", "probabilities"],
        caption=f"It is a {CLASSES[label]}. The network says {CLASSES[belief.argmax()]}.",
        text="a shape, one channel of the first layer, and the probability of each class",
        limits=(0, 3),
    )


viz.explore(inside, shape=range(len(validation)), channel=range(32), tilt=range(0, 181, 15))

# %% [markdown]
# ## Break it
#
# **Tip the shapes over.** You would know a chair lying on its back. Does the network?

# %%
tilts = list(range(0, 181, 30))
tipped = [batch_of([(tilted(cloud, tilt), label) for cloud, label in validation]) for tilt in tilts]
kept = [100 * examine(model, batch)[1] for batch in tipped]
assert min(kept) < kept[0] - 20

viz.lines(
    tilts,
    {"the network": kept, "a blind guess": [25] * len(tilts)},
    xlabel="tilt, degrees",
    ylabel="validation accuracy, %",
    height=240,
)

# %% [markdown]
# A convolution finds a pattern wherever it is *moved* to, but not however it is *turned*: a kernel for
# surfaces that face up is blind to the same surface facing sideways. And validation gave no warning, because
# those shapes all stood upright too. It vouches only for shapes like its own. If yours can lie any way up,
# train on them that way, with `Jitter(degrees=180)` and many more steps.
#
# **Teach it nonsense.** Take the eight shapes again, but give the second four the wrong labels, so that one
# chair is a chair and the other a lamp. There is no rule to find. Will the training loss still reach 0?

# %%
torch.manual_seed(0)
last = train(Network(), (trees, torch.tensor([0, 1, 2, 3, 2, 3, 0, 1])))
assert last["loss"] < 0.1 and last["val_accuracy"] < 0.6

# %% [markdown]
# Just as fast as before. A falling training loss shows that the gradients flow. It does not show that
# anything has been understood.
#
# ## Exercise
#
# Write the heart of `Jitter`. Stretching the points is easy: `points * factors`. But the network's input is
# the *normals*, and they must stay at right angles to the stretched surface, with length 1.
#
# Try it on paper. A slope runs from (0, 0) to (1, 1), and its normal points along (−1, 1). Stretch x by 2.
# Where does the slope run now? Is (−2, 1) at right angles to it? What is?


# %%
def stretch_normals(normals, factors):
    """Unit normals (P, dim) to those of the surface stretched by positive factors (dim,)."""
    raise NotImplementedError


oe.exercises.network.check_stretch_normals(stretch_normals)

# %% [markdown]
# ## Recap
#
# - A classifier convolves and pools up to **level 2**. That level is full, so every shape becomes a vector of
#   one size.
# - A **step** is loss, gradients, update. **Cross-entropy** starts near the logarithm of the number of
#   classes.
# - **Overfit** one batch first. That tests the code, and nothing else.
# - Only **validation** shapes show what was learned. More shapes and **augmentation** close the gap.
# - A network knows only the poses that it was trained on.
#
# Next, lesson 07 finds out where the time of a step goes. Lesson 08 then labels every cell of a shape.
