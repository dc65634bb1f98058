# %% [markdown]
# # 09 · The CRF and the IoU table
#
# **Can neighboring points correct each other's labels? And how would you know that it helped?**
#
# The network of lesson 08 picks each cell's label separately, and nothing in its loss asks neighbors to
# agree. So it can leave specks and ragged borders. That lesson's paper (Yang and others) ends with a
# clean-up, a *conditional random field* or CRF. In this lesson you write one in a few lines, and watch it
# work. Then you complete the paper's table, and put its claims to the test.
#
# You need lesson 08, and softmax from lesson 06.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import textwrap
from functools import cache
from itertools import product

import numpy as np
import pandas
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.experiments import segmentation

# %% [markdown]
# ## Three points, on paper
#
# Three points lie in a row, and each is seat (S) or leg (L). The network is sure of the outer two, and leans
# the other way in the middle. Let us put a price on every possible answer.
#
# - Each point pays $-\log p$ for its label: little if the network likes that label, much if not.
# - Each pair of neighbors pays 0.5 if their labels differ.
#
# | | left | middle | right |
# |---|---|---|---|
# | the network's $p$ of seat | 0.9 | 0.4 | 0.8 |
# | the price of S | 0.11 | 0.92 | 0.22 |
# | the price of L | 2.30 | 0.51 | 1.61 |
#
# The total is called the *energy*, and the best labelling is the one with the least. The network's own
# answer, SLS, costs 0.11 + 0.51 + 0.22 + 2 · 0.5 = 1.84. Can you find a cheaper one?

# %%
p = torch.tensor([[0.9, 0.1], [0.4, 0.6], [0.8, 0.2]])  # (3 points, 2 parts)

energies = {}
for a, b, c in product(range(2), repeat=3):
    own = -(p[0, a] * p[1, b] * p[2, c]).log()
    energies["SL"[a] + "SL"[b] + "SL"[c]] = float(own) + 0.5 * (a != b) + 0.5 * (b != c)

for labels in sorted(energies, key=energies.get)[:4]:
    print(f"{labels} {energies[labels]:.2f}")

# %% [markdown]
# The middle point gives in. That is all a CRF is: a price list. But we found the winner by trying all 2³
# labellings, and a chair with 4,000 points and four parts has 4⁴⁰⁰⁰.
#
# ## Mean field
#
# So nobody commits to a label. Each point keeps a *belief* $Q$, a probability for each part, which starts as
# the network's $p$. Then it asks of each label: *given what my neighbors believe, what do I expect to pay for
# disagreeing?* It multiplies its $p$ by $e^{-\text{that price}}$, and scales the results to add up to 1.
#
# The middle point's neighbors believe in leg with 0.1 and 0.2, and in seat with 0.9 and 0.8:
#
# | if it says | expected price | $p \cdot e^{-\text{price}}$ | new belief |
# |---|---|---|---|
# | seat | 0.5 · (0.1 + 0.2) = 0.15 | 0.4 · 0.861 = 0.344 | ? |
# | leg | 0.5 · (0.9 + 0.8) = 0.85 | 0.6 · 0.427 = 0.256 | ? |
#
# All points do this at once, and then again with the new beliefs. This is *mean field*. It need not find the
# very best labelling, but a step is just two matrix products:
#
# $$Q \leftarrow \mathrm{softmax}(\log p - K\,Q\,\mu)$$
#
# $K_{ij}$ says how much point $i$ listens to point $j$, so $KQ$ holds its neighbors' votes for each part. And
# $\mu_{ab}$ is the price of label $a$ beside label $b$: for now 1 if they differ, and 0 if not. Note that
# each step starts again from $p$. The neighbors can outvote the network, but never make a point forget it.


# %%
def mean_field(p, kernel, mu, steps=5):
    """Beliefs (P, parts) at the start and after each step, from p (P, parts) and a kernel (P, P)."""
    beliefs = [p]
    for _ in range(steps):
        votes = kernel @ beliefs[-1]  # (P, parts)
        beliefs.append((p.log() - votes @ mu).softmax(1))
    return beliefs


chain = torch.tensor([[0, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0]])
for step, belief in enumerate(mean_field(p, chain, 1 - torch.eye(2), steps=3)):
    print(f"step {step}: belief in seat", *(f"{value:.2f}" for value in belief[:, 0]))

# %% [markdown]
# ## Who listens to whom?
#
# A cloud has no neighbor table. In a *dense* CRF every point listens to every other, by a weight that fades
# with distance as a bell curve, the Gaussian $G(d) = e^{-d^2/2}$. Such a table of weights is called a
# *kernel* too, though nothing slides it. The paper adds two, for points at places $x$ with normals $n$. Each
# $w$ is a strength, and each $\theta$ a width, which says how far the bell reaches:
#
# $$K_{ij} = w_1 \, G\Big(\frac{|x_i - x_j|}{\theta_1}\Big) \;+\;
#   w_2 \, G\Big(\frac{|x_i - x_j|}{\theta_2}\Big) \, G\Big(\frac{|n_i - n_j|}{\theta_3}\Big)$$
#
# The first says *near me*, and removes specks. The second reaches further, but only to points that *face my
# way*, so it stops at a crease. Click the middle of the seat, then its edge, then a leg. The brighter a
# point, the more yours listens to it.

# %%
PARTS = oe.parts("chair")
WEIGHTS, WIDTHS = (2, 4), (0.1, 0.3, 0.3)  # the w and the θ


def gaussian(a, b, width):
    """The weights (A, B) between vectors a (A, 3) and b (B, 3)."""
    # cdist gives the distance from each a to each b.
    return torch.exp(-(torch.cdist(a, b) / width).square() / 2).float()


def two_kernels(cloud, rows=slice(None)):
    """How much the points in `rows` listen to each point of the cloud: two matrices (rows, P)."""
    x, n = cloud.points - cloud.points.mean(0), cloud.normals
    x = x / x.square().sum(1).mean().sqrt()  # in units of the shape's radius, whatever the file's units
    return gaussian(x[rows], x, WIDTHS[0]), gaussian(x[rows], x, WIDTHS[1]) * gaussian(n[rows], n, WIDTHS[2])


# Points scattered over the triangles, with no scanner: built-in meshes are tidy enough for that.
dense = oe.geometry.sample_surface(oe.shapes.make("chair", seed=0), 7000)


def listeners(point):
    row = (dense.points - torch.tensor(point)).norm(dim=1).argmin()[None]
    panels = [viz.draw(dense, kernel[0], highlight=row, size=3.2) for kernel in two_kernels(dense, row)]
    titles = ["near me", "further, but facing my way"]
    return oe.show(*panels, titles=titles, limits=(0, 1), height=340, text="both kernels around one point")


viz.explore(listeners, point=viz.Pick((0.1, -0.55, 0.2)))

# %% [markdown]
# One repair is needed. Scan twice as densely, and every point hears twice the votes, while the network's
# voice stays the same. So we divide each weight by how much its two points hear in all (the square root of
# the product of the two sums). And no point votes for itself.
#
# To test it, take the true labels of 1,000 points and drown them in noise. Our few lines must give the
# library's beliefs at every step.


# %%
def kernel_of(cloud):
    """The whole kernel K (P, P)."""
    total = 0
    for weight, kernel in zip(WEIGHTS, two_kernels(cloud), strict=True):
        heard = kernel.sum(1)
        total = total + weight * kernel / (heard[:, None] * heard).sqrt()
    return total.fill_diagonal_(0)


def shaken(scores, amount):
    """Probabilities (P, parts) from scores (P, parts) plus noise, always the same."""
    noise = np.random.default_rng(0).normal(size=scores.shape)
    return (scores + amount * torch.from_numpy(noise).float()).softmax(1)


few = dense[:1000]
# Row k of the identity matrix is 1 at k and 0 elsewhere, so this scores 1 for each true label.
noisy = shaken(torch.eye(len(PARTS))[few.labels], 0.7)
beliefs = mean_field(noisy, kernel_of(few), 1 - torch.eye(len(PARTS)))

crf = oe.nn.CRF(len(PARTS), WEIGHTS, WIDTHS)
assert torch.allclose(torch.stack(beliefs), torch.stack(crf.iterations(noisy, few)), atol=1e-3)

right = [oe.metrics.accuracy(belief.argmax(1), few.labels) for belief in beliefs]
assert right[0] < 0.8 and right[5] > 0.9
oe.show(
    *[viz.draw(few, beliefs[step].argmax(1), parts=PARTS) for step in (0, 1, 2, 5)],
    titles=[f"step {step}: {right[step]:.0%} right" for step in (0, 1, 2, 5)],
    text="noisy labels, and the same after 1, 2 and 5 steps",
)

# %% [markdown]
# Our kernel is a matrix `(P, P)`, which for 100,000 points would take 40 GB. The library never builds it. On
# larger clouds it lets points that are very close vote as one, and skips those too far away to matter.
#
# ## On a real network
#
# Random noise is the CRF's dream. For real mistakes, we train lesson 08's network now, on 18 chairs. Six more
# are held out, and scored at points spread evenly over their surface.

# %%
meshes = [oe.shapes.make("chair", seed) for seed in range(24)]
training = meshes[:18]
held_out = [oe.geometry.sample_surface(mesh, 4000) for mesh in meshes[18:]]

torch.manual_seed(0)
model = oe.models.SegNet(len(PARTS), depth=5, features=("normal", "variation"))
history = oe.fit(model, training, steps=100, batch_size=4, augment=oe.data.Jitter())
assert history["accuracy"].tail(20).mean() > 0.75

answers = [model.probabilities(mesh, cloud.points) for mesh, cloud in zip(meshes[18:], held_out, strict=True)]

# %% [markdown]
# Take the steps one by one. In the second panel a point's colour is the mix of its beliefs, so doubt looks
# muddy. The chairs are sorted by how much the CRF helps them, most first: do not expect the errors to fall on
# all of them.
#
# - Which step does the most? Would a sixth be worth it?
# - Go through the chairs. Which errors melt away, and which ones *grow*?
# - Add `noise` to the network's scores. How much can the CRF take?

# %%
COLORS = torch.tensor([list(bytes.fromhex(code[1:])) for code in viz.PALETTE[: len(PARTS)]]) / 255
RED, GREY = torch.tensor([[0.75, 0.05, 0.1], [0.85, 0.85, 0.85]])


@cache
def iterations(chair, noise):
    return crf.iterations(shaken(answers[chair].log(), noise), held_out[chair], steps=8)


def wrong_at_each_step(chair, noise=0):
    """(9, P): which points have the wrong label."""
    return torch.stack([belief.argmax(1) != held_out[chair].labels for belief in iterations(chair, noise)])


changes = [wrong_at_each_step(chair).float().mean(1).diff().sum() for chair in range(len(held_out))]
ranking = torch.stack(changes).argsort().tolist()


def watch(step=0, chair=0, noise=0):
    chair = ranking[chair]
    cloud, beliefs = held_out[chair], iterations(chair, noise)
    wrong = wrong_at_each_step(chair, noise)
    percent = 100 * wrong.float().mean(1)
    return oe.show(
        cloud,
        viz.draw(cloud, beliefs[step] @ COLORS),
        viz.draw(cloud, torch.where(wrong[step, :, None], RED, GREY)),
        viz.lines(range(9), percent, xlabel="step", mark=(step, percent[step])),
        titles=["truth", f"belief at step {step}", "errors", "errors, %"],
        text="the truth, the beliefs, the errors, and the errors at each step",
        parts=PARTS,
        columns=2,
        height=270,
    )


viz.explore(watch, step=range(9), chair=range(len(held_out)), noise=range(6))

# %% [markdown]
# ## Break it
#
# Three trials in 2D, on a fish. The first two have the *same number* of wrong points: scattered in one, and
# all in the tail in the other. The third has no errors at all, but a CRF that is too strong and too wide.
# What will each look like afterwards?

# %%
fish, fish_parts = oe.shapes.outline("fish", seed=0, count=600), oe.parts("fish")
tail = fish.labels == fish_parts.index("tail")
scattered = tail[np.random.default_rng(0).permutation(len(fish))]
mistaken = (fish.labels - 1) % len(fish_parts)

usual, bully = oe.nn.CRF(len(fish_parts)), oe.nn.CRF(len(fish_parts), (10, 0), (0.6, 0.3, 0.3))
trials = {
    "scattered errors": (torch.where(scattered, mistaken, fish.labels), usual),
    "a wrong tail": (torch.where(tail, mistaken, fish.labels), usual),
    "a bully": (fish.labels, bully),
}
before, after = [], []
for name, (given, field) in trials.items():
    refined = field(torch.eye(len(fish_parts))[given].softmax(1), fish).argmax(1)
    before.append(viz.draw(fish, given, parts=fish_parts))
    after.append(viz.draw(fish, refined, parts=fish_parts))
    was, now = (oe.metrics.accuracy(labels, fish.labels) for labels in (given, refined))
    print(f"{name}: from {was:.0%} right to {now:.0%}")

oe.show(*before, *after, titles=[*trials, *["after the CRF"] * 3], height=190, text="three fish, twice")

# %% [markdown]
# The CRF knows nothing about fish. It only makes neighbors agree. So it cannot mend a part whose points are
# all wrong together, and it can talk a small part out of existence. A network's mistakes are often of the
# second fish's kind, since neighboring cells see nearly the same input.
#
# ## A fairer score
#
# Losing a small part costs little accuracy. So segmentation is scored by **intersection over union**. For one
# part, count the points that *both* truth and prediction give to it, and divide by those that *either* does.
# A shape's IoU is the mean over parts, and so each part counts the same, whatever its size.
#
# On paper, for a chair of ten points, with seat, back and leg:
#
# ```
# truth        S S S S S S B B B L
# prediction   S S S S S S B B S S        accuracy 8/10
# ```
#
# | part | both | either | IoU |
# |---|---|---|---|
# | seat | 6 | 8 | 0.75 |
# | back | | | |
# | leg | | | |
# | arm | 0 | 0 | ? |
#
# The arm is 0/0: there is none, and none was predicted. Two rules are in use. That of PointNet, a well-known
# network for clouds, counts it as a perfect 1. The other averages only over the parts that are *present* in
# the truth.


# %%
def part_ious(guess, truth, parts):
    """Labels (P,) to each part's IoU (parts,); NaN for a part that is in neither."""
    said, true = (labels[:, None] == torch.arange(parts) for labels in (guess, truth))  # (P, parts)
    return (said & true).sum(0) / (said | true).sum(0)


truth = torch.tensor([0, 0, 0, 0, 0, 0, 1, 1, 1, 2])
guesses = {
    "as above": torch.tensor([0, 0, 0, 0, 0, 0, 1, 1, 0, 0]),
    "the last point called arm": torch.tensor([0, 0, 0, 0, 0, 0, 1, 1, 0, 3]),
}
for name, guess in guesses.items():
    ious = part_ious(guess, truth, 4)
    pointnet, present = ious.nan_to_num(1).mean(), ious[truth.unique()].mean()
    assert abs(pointnet - oe.metrics.iou(guess, truth, 4)) < 1e-6
    assert abs(present - oe.metrics.iou(guess, truth, 4, rule="present")) < 1e-6
    print(f"{name}: {pointnet:.2f} by PointNet's rule, {present:.2f} over the parts present")

# %% [markdown]
# One answer, two scores: a table must name its rule. Ours use PointNet's. It is jumpy, as the second line
# shows. A single stray point of a part that is not there turns that part's 1 into 0. Removing such specks is
# just what a CRF is good at, so it can raise this IoU while accuracy hardly moves.
#
# ## Your table
#
# So far we chose $w$, $\theta$ and $\mu$ by hand. But mean field is made of products and softmaxes, so
# autograd can fit them, like any weights. That must not use the held-out chairs. `fitted_crf` uses the
# training chairs, turned and stretched until the network makes mistakes on them again.

# %%
fitted = segmentation.fitted_crf(model, training[:8])
shares = sum(model.read(mesh).labels.bincount(minlength=len(PARTS)) for mesh in training)

methods = {
    "commonest label": lambda answer, cloud: shares.expand_as(answer),
    "network": lambda answer, cloud: answer,
    "+ CRF": crf,
    "+ fitted CRF": fitted,
}
table = {}
for name, method in methods.items():
    pairs = [(method(p, cloud).argmax(1), cloud.labels) for p, cloud in zip(answers, held_out, strict=True)]
    each = [[oe.metrics.accuracy(*pair), oe.metrics.iou(*pair, len(PARTS))] for pair in pairs]
    table[name] = 100 * np.mean(each, 0)

assert table["network"][1] > table["commonest label"][1] + 20
assert table["+ fitted CRF"][1] > table["network"][1] - 8

viz.bars(["accuracy", "IoU"], table, ylabel="%", height=240)

# %% [markdown]
# ## The whole table
#
# In our runs the CRF changed the accuracy little, and the IoU by anything from nothing to 5 points. But
# that is one class and one seed. **From here on the numbers are stored, not computed in this notebook.** They
# come from the same steps, with a network for each row and class. Within a table all rows get the same shapes
# and the same number of steps.
#
# | row | what it is |
# |---|---|
# | PointNet | No cells. Each point is encoded alone, and a maximum over all points describes the shape. |
# | O-CNN(5), O-CNN(6) | Lesson 08's network on normals only, at depths 5 and 6. |
# | + curvature | O-CNN(6) with the fourth channel. |
# | + CRF | That same network, then the fitted CRF. **This is the paper's method.** |
# | ours | `SurfaceUNet`: a U-Net that also reads measures of each point which no turn changes. |
#
# The scores are means over the held-out shapes. Mind the budget: a few hundred steps favour the networks that
# learn fastest, and these need not be the best after a day of training. That is the likely reason why depth
# 6, with more layers to train, is behind depth 5 here and ahead in the published table.
#
# ### Measured on built-in shapes
#
# `oe.reproduce("segmentation", preset="quick")` trains this table in a few minutes. (A *preset* names the
# shapes and the budget.) It shows that the code works, and is no benchmark.


# %%
def captioned(frame):
    """Say what a table is, before it is shown."""
    print(textwrap.fill(frame.attrs["about"], 105))
    return frame


COLUMNS = ["accuracy", "IoU", "IoU (present)", "CPU seconds"]
captioned(oe.results("segmentation", "quick"))[COLUMNS]

# %% [markdown]
# ### Measured on real shapes
#
# The Princeton set, a public collection of meshes with labelled parts, has 19 classes of 20 meshes, so each
# network learns from only 15. To measure it again, download the meshes (`docs/data.md` says where), and run
# `oe.reproduce("segmentation", preset="laptop", data=FOLDER)`.

# %%
rows = oe.results("segmentation", "laptop", detail=True)  # a row for each method, class and seed
classes = rows.groupby("method")["class"].nunique()  # means compare only if they cover the same classes

captioned(segmentation.summary(rows))[COLUMNS].assign(classes=classes)

# %% [markdown]
# ### Published, on other shapes
#
# These are on ShapeNetPart, a public set of some 17,000 labelled shapes, with far longer training. **Compare
# rows within a table, never across tables.** The paper's own table is missing from our copy of it, so these
# are its rivals' scores as the O-CNN paper gives them. SpecCNN and SGPN are two more networks without
# octrees. (The paper's "SPGN" and "SDG" are typos for SGPN and SGD.)

# %%
captioned(oe.results("segmentation", "published"))[["IoU", "airplane", "chair", "lamp", "table", "source"]]

# %% [markdown]
# ## Do curvature and the CRF help?
#
# The paper claims that both do. Each claim is a difference between two rows of the table on real shapes. A
# mean can hide a lot, so first take that difference class by class.

# %%
ious = segmentation.per_class(rows).reindex(columns=segmentation.METHODS)
gains = pandas.DataFrame(
    {"curvature": ious["+ curvature"] - ious["O-CNN(6)"], "CRF": ious["+ CRF"] - ious["+ curvature"]}
).round(1)
for name, gain in gains.items():
    print(f"{name}: better in {(gain > 0).sum()} of {gain.count()} classes; mean gain {gain.mean():+.1f}")

charts = [viz.bars(gain.index, gain, ylabel="IoU points gained", title=name) for name, gain in gains.items()]
oe.show(*charts, columns=1, height=170)

# %% [markdown]
# Some of that is luck. Another seed gives other starting weights and other batches, and so another score. To
# see how much, some classes were trained with three seeds. `mean` is a method's gain over the row before it
# in the table, and `std` is how far it typically moves from seed to seed. **Believe a gain only if it is well
# beyond its `std`.** With three seeds, that takes about two and a half times.
#
# The two claims are not equally easy to test. The curvature row is a new network, so its gain holds the luck
# of two trainings. The CRF refines the *same* network's answers, so most of the luck cancels.

# %%
segmentation.effects(rows)

# %% [markdown]
# **Curvature did not help here.** Its gain changes sign from class to class, and in each repeated class it is
# smaller than its spread. That does not refute the paper, which had far more shapes to learn
# from. It says that with 15 shapes and a short training, the extra channel buys nothing.
#
# **The CRF helps**, in nearly every class. But look back at the two IoU columns: it gains far more by
# PointNet's rule than by the other, and about one point of accuracy. Much of what it does is to wipe out a
# few stray points of a part that the shape does not have, and PointNet's rule scores such a part 0 or 1.
#
# **Our row gains more than either.** The likely cause is its input: the Princeton shapes are not turned or
# posed alike, and it is told what no turn changes. But it is also a U-Net, so this table cannot say. It still
# loses on vases. And PointNet, with no tree at all, is ahead of the paper's network at this budget. A
# baseline has to be allowed to win.

# %% [markdown]
# ## Exercise
#
# We priced three points by hand. Write the energy for any number, with any kernel and any $\mu$:
#
# $$E = \sum_i -\log p_i(\ell_i) \;+\; \sum_{i<j} K_{ij} \, \mu(\ell_i, \ell_j)$$
#
# where $\ell_i$ is the label of point $i$. Both matrices are symmetric, with zeros on the diagonal. You need
# no loop. Try it on the three points first: with `chain` as the kernel, SLS must cost 1.84. The check then
# uses your function to see whether mean field really lowers the energy.


# %%
def energy(labels, p, kernel, mu):
    """The price of labels (P,), given p (P, parts), a kernel (P, P) and mu (parts, parts): one number."""
    raise NotImplementedError


oe.exercises.crf.check_energy(energy)

# %% [markdown]
# ## Recap
#
# - A **CRF** prices a labelling: each point pays for doubting the network, and each pair for disagreeing.
# - **Mean field** keeps a belief at each point, and updates it from the neighbors' votes, about five times.
# - One **kernel** hears near points. The other hears those that face the same way, and stops at creases.
# - It removes specks and tidies borders. It cannot mend a wholly wrong part, and may erase a small one.
# - **IoU** counts each part the same. Name its rule, say what was measured and what is quoted, and hold each
#   gain against its **spread over seeds**.
#
# That completes the segmentation paper. Next, lesson 10 returns to the patches of lesson 04, and lets a
# network read them.
#
# If your instructor hands out the assignments, you are ready for number 3, on segmentation and IoU.
