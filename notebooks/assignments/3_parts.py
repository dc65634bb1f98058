# %% [markdown]
# # Assignment 3 · Segmentation and IoU
#
# You will score a whole batch so that no answer can cheat, write a loss that cares about small parts, and
# train a network for shapes that do not stand as its training shapes did. You need lessons 06, 08 and 09.
#
# There are B shapes and K parts. The points or cells of all shapes come mixed in one list, and `shapes` says
# whose each one is.

# %%
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.exercises.assignments import parts as checks

# %% [markdown]
# ## 1. A confusion matrix for each shape (15 points)
#
# Entry `[b, t, g]` counts the points of shape `b` whose true part is `t`, and whose guess is `g`. Real data
# has two kinds of gap, and both are marked −1:
#
# - A point with no **true** label cannot be scored. Leave it out.
# - A point with no **guess**, say one outside every cell, is a mistake. Count it in an extra, last column.
#
# A shape may have no points at all. Return whole numbers.


# %%
def confusions(guess, truth, shapes, count, parts):
    """guess, truth and shapes, each (P,), to counts (B, K, K + 1), where B is count and K is parts."""
    # BEGIN SOLUTION
    column = torch.where(guess >= 0, guess, parts)
    entry = (shapes * parts + truth) * (parts + 1) + column
    return entry[truth >= 0].bincount(minlength=count * parts * (parts + 1)).view(count, parts, parts + 1)
    # END SOLUTION


checks.check_confusions(confusions)

# %% [markdown]
# ## 2. Three IoUs from those matrices (15 points)
#
# A part's IoU is the points that have it in both truth and guess, over those that have it in either. A point
# without a guess still has its true part. A part that is in neither scores 1. Papers then average in three
# ways:
#
# | rule | for the batch |
# |---|---|
# | all | The mean over shapes, of each shape's mean over all K parts. |
# | present | The mean over shapes, of each shape's mean over the parts in its truth. |
# | pooled | All points are taken for one large shape, and that is scored by the rule "all". |
#
# Here every shape has at least one labelled point. Before you start: what does each rule give to a network
# that never guesses at all?


# %%
def mean_ious(matrices):
    """Counts (B, K, K + 1) to three numbers from 0 to 1: all, present, pooled."""

    # BEGIN SOLUTION
    def by_part(counts):
        both = counts.diagonal(dim1=-2, dim2=-1)
        either = counts.sum(-1) + counts.sum(-2)[..., :-1] - both
        return (both / either).nan_to_num(1)

    ious, present = by_part(matrices), matrices.sum(2) > 0
    return ious.mean(), ((ious * present).sum(1) / present.sum(1)).mean(), by_part(matrices.sum(0)).mean()
    # END SOLUTION


checks.check_mean_ious(mean_ious)

# %% [markdown]
# ## 3. A loss that counts as IoU does (15 points)
#
# Lesson 08's loss is a mean over cells, so a wing outweighs an engine, and a large shape a small one. Write
# the cross-entropy as three means, one inside the other:
#
# 1. over the cells of one true part of one shape;
# 2. over the parts that this shape has;
# 3. over the shapes that have any labelled cell.
#
# Cells with the label −1 do not count. The check also tries your gradient, so stay in torch.


# %%
def balanced_loss(scores, labels, shapes):
    """Raw scores (N, K), true labels (N,) and shapes (N,) to one number, as a tensor."""
    # BEGIN SOLUTION
    known = labels >= 0
    scores, labels, shapes = scores[known], labels[known], shapes[known]
    costs = torch.nn.functional.cross_entropy(scores, labels, reduction="none")
    sizes = torch.zeros(int(shapes.max()) + 1, scores.shape[1])
    sizes.index_put_((shapes, labels), torch.tensor(1.0), accumulate=True)
    parts = (sizes > 0).sum(1)
    return (costs / sizes[shapes, labels] / parts[shapes]).sum() / (parts > 0).sum()
    # END SOLUTION


checks.check_balanced_loss(balanced_loss)

# %% [markdown]
# ## 4. Find the specks (15 points)
#
# Much of what lesson 09's CRF does is to remove specks. To find them directly, split the cells into
# *islands*. Two cells are in one island if a chain of neighbors joins them, all with the same label.
#
# You get a level's labels and its neighbor table, in 2D or 3D. Name each cell's island by the lowest row in
# it. A cell with the label −1 is in no island, and gets −1.
#
# On paper: in a chain of six cells, the labels (2, 2, 0, 2, −1, 2) give (0, 0, 2, 3, −1, 5).


# %%
def islands(labels, table):
    """Labels (N,) and a table (N, 3**dim) to rows (N,)."""
    # BEGIN SOLUTION
    joined = (table >= 0) & (labels[table] == labels[:, None])
    lowest = torch.arange(len(labels))
    while True:
        lower = torch.where(joined, lowest[table], len(labels)).amin(1)
        if torch.equal(lower, lowest):
            return torch.where(labels >= 0, lowest, -1)
        lowest = lower
    # END SOLUTION


checks.check_islands(islands)

# %% [markdown]
# ## 5. Experiment: mugs as they were found (25 points)
#
# You have 24 labelled outlines of mugs. You must label 12 others, which nobody has tidied up. Here are two of
# each, and the recipe of lesson 08 for a start.

# %%
tidy, untidy = checks.mugs(seed=1)
oe.show(
    *tidy[:2], *untidy[:2], titles=["training"] * 2 + ["found"] * 2, parts=oe.parts("mug"), size=3, height=220
)


# %%
def first_try(training, found):
    model = oe.models.SegNet(parts=3, depth=5, features=("normal",), dim=2)
    oe.fit(model, training, steps=40, batch_size=4, progress=False)
    return [model.probabilities(cloud, cloud.points).argmax(1) for cloud in found]


def mean_iou(guesses, clouds):
    each = [oe.metrics.iou(guess, cloud.labels, 3) for guess, cloud in zip(guesses, clouds, strict=True)]
    return sum(each) / len(each)


print(f"mean IoU: {mean_iou(first_try(tidy, untidy), untidy):.2f}")

# %% [markdown]
# Change one thing at a time, and keep a table: the augmentation (`oe.data.Jitter`), the network
# (`oe.models.UNet`), its features, the steps, the learning rate. Which change matters most? Repeat a row with
# another seed before you believe it.
#
# Then put your best recipe in `label_mugs`. The check gives it other mugs, the found ones without labels, and
# asks for a mean IoU of 0.8. Train inside the function, from scratch. Aim well above the goal, since the
# hidden mugs differ. One or two hundred steps are enough.


# %%
def label_mugs(training, found):
    """Two lists of 2D Clouds with normals, to a list of labels (P,): one tensor for each found cloud."""
    # BEGIN SOLUTION
    model = oe.models.UNet(parts=3, depth=5, dim=2)
    jitter = oe.data.Jitter(degrees=180, stretch=0.1, mirror=True)
    oe.fit(model, training, steps=100, batch_size=4, augment=jitter, progress=False)
    return [model.probabilities(cloud, cloud.points).argmax(1) for cloud in found]
    # END SOLUTION


checks.check_label_mugs(label_mugs)

# %% [markdown]
# ## 6. Explain a failure (15 points)
#
# A classmate needs no network. They give each point the label of the nearest training point. To be honest
# about it, they hold out a random fifth of all points for validation, and are delighted. Then the method
# meets new fish.


# %%
def pooled_fish(seeds, count):
    fish = [oe.shapes.outline("fish", seed, count) for seed in seeds]
    return torch.cat([each.points for each in fish]), torch.cat([each.labels for each in fish])


def nearest_label_ious(count):
    points, labels = pooled_fish(range(10), count)
    held = torch.rand(len(points), generator=torch.Generator().manual_seed(0)) < 0.2
    exams = {"held-out points": (points[held], labels[held]), "new fish": pooled_fish(range(10, 20), 500)}
    return {
        name: oe.metrics.iou(labels[~held][oe.geometry.knn(points[~held], places)[1][:, 0]], truth, 4)
        for name, (places, truth) in exams.items()
    }


densities = [300, 1000, 3000, 10_000]
measured = [nearest_label_ious(count) for count in densities]
curves = {name: [row[name] for row in measured] for name in measured[0]}
viz.lines(densities, curves, xlabel="points on each training fish", ylabel="IoU", log="x", height=240)

# %% [markdown]
# 1. **Cause** (5). No held-out point was trained on. Why is their score so high all the same, and why does
#    only that curve rise with the number of points?
# 2. **Prediction** (5). Keep 1,000 points a fish, but train on 1,000 fish. Which way does each of the two
#    scores move, and why?
# 3. **Remedy** (5). How should the data be split? Name one other way in which the same leak can get into a
#    data set of shapes, even after your fix.

# %% [markdown]
# *Write your answer here.*

# %% [markdown] tags=["solution"]
# **Model answer.** (1) The nearest training point of a held-out point is nearly always its neighbor on the
# same fish, which has the same label. The score measures memory of these ten fish. More points bring that
# neighbor closer, but tell nothing new about how fish vary. (2) With 1,000 outlines on top of each other, the
# nearest point usually belongs to another fish, so the held-out score falls to that on new fish. The
# score on new fish hardly moves, since position alone cannot tell parts apart
# where different fish overlap. (3) Split by shape, before anything else. The leak returns through duplicates
# or near copies of one model, several scans or poses of one object, or augmenting before the split.
