# %% [markdown]
# # Assignment 5 · The decoder's loss, Chamfer distance and F-score
#
# You will write the decoder's losses so that they say *which* shape or node is at fault, and scores that an
# empty answer cannot win. Then you will find out what each score rewards. You need lessons 04 and 11.
#
# The first two checks also try your gradient, so stay in torch there.

# %%
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.exercises.assignments import scores as checks

# %% [markdown]
# ## 1. The structure loss of each shape (15 points)
#
# Lesson 11 gives one loss for a whole batch, level by level. To find the shapes that a decoder is worst at,
# you need one for each shape. The nodes of all levels and all B shapes come mixed in one list, each with its
# depth and its shape. The true `states` are 0 for empty, 1 for keep and 2 for split.
#
# - The scores are raw. Nothing is kept at a depth under 4, and nothing is split at depth `last`, so there the
#   softmax is over the two other states only.
# - A shape's loss is the sum, over the depths, of the mean cross-entropy of **its own** nodes of that depth.
#   A flat shape has no nodes in the deepest levels, and pays nothing there.


# %%
def structure_losses(scores, states, depths, shapes, count, last):
    """Scores (N, 3), with states, depths and shapes, each (N,), to losses (B,), where B is count."""
    # BEGIN SOLUTION
    barred = torch.stack([depths < 0, depths < 4, depths == last], 1)
    costs = torch.nn.functional.cross_entropy(scores.masked_fill(barred, -1e9), states, reduction="none")
    group = shapes * (last + 1) + depths
    return scores.new_zeros(count).index_add(0, shapes, costs / group.bincount()[group])
    # END SOLUTION


checks.check_structure_losses(structure_losses)

# %% [markdown]
# ## 2. The patch loss of each node (15 points)
#
# This time you start from what a head puts out and from what a plane fit gives, in 3D:
#
# - `output` has four raw numbers for each node. As in lesson 11, the first three scaled to length 1 are the
#   predicted normal $n'$, and `tanh` of the last is $s'$.
# - `planes` has the true $(n, d)$, with $n \cdot x + d = 0$ in the shape's coordinates. Turn it into $(n, s)$
#   with the cell's centre and edge.
#
# A leaf costs $0.2\,|n - n'|^2 + (s - s')^2$. A thin leaf costs the less of that and the same for
# $(-n, -s)$. Any other node costs 0. It has no true plane, so **its row of `planes` is NaN**, and that must
# reach neither the result nor the gradient.


# %%
def patch_costs(output, planes, centers, edges, leaf, thin):
    """output and planes (N, 4), centers (N, 3), edges (N,), and the masks leaf and thin (N,), to (N,)."""
    # BEGIN SOLUTION
    n, d = planes.nan_to_num().split([3, 1], dim=1)
    s = (d + (n * centers).sum(1, keepdim=True)) / (edges[:, None] * 3**0.5 / 2)
    said_n, said_s = torch.nn.functional.normalize(output[:, :3], dim=1), output[:, 3:].tanh()

    def cost(n, s):
        return 0.2 * (n - said_n).square().sum(1) + (s - said_s).square().sum(1)

    return torch.where(thin, torch.minimum(cost(n, s), cost(-n, -s)), cost(n, s)) * leaf
    # END SOLUTION


checks.check_patch_costs(patch_costs)

# %% [markdown]
# ## 3. Chamfer distance for a batch (15 points)
#
# The answers to B shapes come mixed in one list of points, and their truths in another. Each shape has its
# own number of points on either side. Score each as our tables do:
#
# 1. Scale both its clouds so that the axis-aligned bounding box of the **truth** has a diagonal of 1.
# 2. Add the mean squared gap from answer to truth, and that from truth to answer.
# 3. Multiply by 1000.
#
# A decoder may call everything empty. A shape whose answer has no points scores infinity.


# %%
def chamfers(answers, answer_shapes, truths, truth_shapes, count):
    """Points (A, 3) with their shapes (A,), and points (P, 3) with theirs (P,), to a tensor (B,)."""
    # BEGIN SOLUTION
    scores = torch.full((count,), torch.inf, dtype=torch.float64)
    for shape in answer_shapes.unique():
        answer, truth = answers[answer_shapes == shape], truths[truth_shapes == shape]
        diagonal = (truth.amax(0) - truth.amin(0)).norm()
        squares = (torch.cdist(answer, truth) / diagonal) ** 2
        scores[shape] = 1000 * (squares.amin(1).mean() + squares.amin(0).mean())
    return scores
    # END SOLUTION


checks.check_chamfers(chamfers)

# %% [markdown]
# ## 4. The F-score at every threshold (15 points)
#
# A tree's answer can be given as one point for each patch, and patches differ in size. So here **precision**
# is the share of the answer's *area* whose points are near the truth. **Recall** is the share of the true
# points that are near the answer, with no weights. Near means a distance of at most the threshold.
#
# Return a row (precision, recall, F-score) for each threshold, in the given order. Where precision and recall
# are both 0, so is the F-score. An answer without points scores 0 on all three.


# %%
def f_curve(answer, areas, truth, thresholds):
    """Points (A, dim) with areas (A,), true points (P, dim) and thresholds (T,), to (T, 3)."""
    # BEGIN SOLUTION
    if len(answer) == 0:
        return torch.zeros(len(thresholds), 3)
    gaps = torch.cdist(answer, truth)
    precision = (gaps.amin(1) <= thresholds[:, None]).double() @ areas / areas.sum()
    recall = (gaps.amin(0) <= thresholds[:, None]).double().mean(1)
    return torch.stack([precision, recall, 2 * precision * recall / (precision + recall).clamp(min=1e-12)], 1)
    # END SOLUTION


checks.check_f_curve(f_curve)

# %% [markdown]
# ## 5. Experiment: what does a score reward?
#
# A blurred photograph could show any of six fish, all equally likely. A network must still give one answer,
# and training will push it to whatever scores best **on average**. Skip the network, and find that answer
# yourself. `checks.mean_scores` gives the two averages: the Chamfer distance, unscaled, and the plain F-score
# at a threshold of 0.02.
#
# The honest answer is one of the fish. You will beat the best of them, by either score.

# %%
six = checks.suspects(seed=1)
for number, fish in enumerate(six):
    print("fish {}: Chamfer distance {:.4f}, F-score {:.2f}".format(number, *checks.mean_scores(fish, six)))

oe.show(oe.Cloud(six.flatten(0, 1), labels=torch.arange(6).repeat_interleave(150)), size=4, height=300)

# %% [markdown]
# ### 5a. Please the Chamfer distance (12 points)
#
# Return 150 points whose mean Chamfer distance is at most 0.65 times that of the best single fish. You can
# treat the points themselves as weights, and train them.


# %%
def for_chamfer(truths):
    """Six clouds (6, 150, 2) to one (150, 2)."""
    # BEGIN SOLUTION
    points = truths.flatten(0, 1)[::6].clone().requires_grad_()
    optimizer = torch.optim.Adam([points], lr=0.01)
    for _ in range(60):
        squares = torch.cdist(points[None], truths) ** 2
        optimizer.zero_grad()
        (squares.amin(2).mean() + squares.amin(1).mean()).backward()
        optimizer.step()
    return points.detach()
    # END SOLUTION


checks.check_for_chamfer(for_chamfer)

# %% [markdown]
# ### 5b. Please the F-score (13 points)
#
# Now reach at least 1.1 times the F-score of the best single fish. Counting has no gradient, so you need a
# smooth stand-in for "near", or a search that needs no gradient.


# %%
def for_f_score(truths):
    """Six clouds (6, 150, 2) to one (150, 2)."""
    # BEGIN SOLUTION
    best = max(truths, key=lambda truth: checks.mean_scores(truth, truths)[1])
    points = best.clone().requires_grad_()
    optimizer = torch.optim.Adam([points], lr=0.003)
    for _ in range(150):
        gaps = torch.cdist(points[None], truths)
        # A sigmoid in place of the step at the threshold.
        precision, recall = (((0.02 - gaps.amin(axis)) / 0.004).sigmoid().mean(1) for axis in (2, 1))
        optimizer.zero_grad()
        (-2 * precision * recall / (precision + recall)).mean().backward()
        optimizer.step()
    return points.detach()
    # END SOLUTION


checks.check_for_f_score(for_f_score)

# %% [markdown]
# Compare the two pictures and their captions. Where does each answer put its points, and how does it do by
# the other score? Is either a fish? (This needs no written answer.)
#
# ## 6. Explain a failure (15 points)
#
# A classmate's decoder must complete a table whose leg is hidden. In the training shapes, the leg stands in
# one of four places, each equally often, and nothing in the input says which. This is the decoder cut down to
# one score for each cell. Its loss falls, settles, and no training gets it lower. Every table that it has
# seen had a leg.

# %%
tables = torch.zeros(4, 8, 8)  # [shape, x, y]
tables[:, 1:7, 6] = 1
for number in range(4):
    tables[number, 2 + number, 1:6] = 1

belief = torch.zeros(8, 8, requires_grad=True)
for _ in range(300):
    loss = torch.nn.functional.binary_cross_entropy_with_logits(belief.expand(4, 8, 8), tables)
    belief.data -= 200 * torch.autograd.grad(loss, belief)[0]

decoded = belief.sigmoid() > 0.5
titles = ["a training shape", "another", f"decoded: {(decoded == tables).float().mean():.0%} of cells right"]
oe.show(
    viz.voxels(tables[0] > 0),
    viz.voxels(tables[2] > 0),
    viz.voxels(decoded),
    titles=titles,
    bounds=(0, 1),
    height=240,
)

# %% [markdown]
# 1. **Cause** (5). Which probability minimises the cross-entropy in a cell where the leg may stand? Show it,
#    and say why the leg is lost although training has succeeded.
# 2. **Prediction** (5). Lower the threshold from 0.5 to 0.2. Work out the precision, recall and F-score
#    before and after, counting only the very cells of the true table as near. Would a larger network help?
# 3. **Remedy** (5). In a tree, the same doubt can arise at depth 3. Why is that worse? Propose a change that
#    lets the decoder give exactly one leg, and say what it needs.

# %% [markdown]
# *Write your answer here.*

# %% [markdown] tags=["solution"]
# **Model answer.** (1) Such a cell costs −¼ log p − ¾ log(1 − p), which is least at p = ¼. The decoder is
# right about each cell, but each is decided alone, and ¼ is under the threshold. That exactly one of four
# columns is filled is a fact about the cells together. (2) The top has 6 cells and a leg 5. At 0.5: precision
# 1, recall 6/11, F = 12/17 = 0.71. At 0.2 all four legs appear: precision 11/26, recall 1, F = 22/37 = 0.59.
# A larger network cannot help, since the input lacks the information and the loss is at its minimum.
# (3) "Empty" is final: a node dropped at depth 3 takes all its descendants with it. The decoder must be able
# to commit to one whole answer: through a random latent code that in training is inferred from the true
# shape, through several answers of which only the best is charged, or by sampling the cells one after
# another, each given the earlier ones. An input that shows the leg also earns the marks; a mere change of
# threshold or of class weights does not.
