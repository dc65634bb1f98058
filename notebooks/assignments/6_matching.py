# %% [markdown]
# # Assignment 6 · Registration and contrastive descriptors
#
# Lessons 14 and 15 trusted every pair of points. You will write the same steps for pairs that are doubtful or
# missing, and then teach a descriptor to ignore how its sensor was turned. You need lessons 06, 14 and 15.
#
# Points are rows, so a turn is applied as `points @ turn`. In questions 1 to 4 they come as float64.

# %%
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.exercises.assignments import matching as checks

# %% [markdown]
# ## 1. Turn, scale and shift (15 points)
#
# Lesson 14's exercise found a turn between centred points. Now the shapes also differ in place and size, and
# each pair has a weight, which is 0 for a pair that is known to be wrong. Find the rotation $R$, the number
# $c$ and the vector $t$ with the least
#
# $$\sum_i w_i \, |\,c \; a_i R + t - b_i\,|^2.$$
#
# $R$ is never a mirror image, even where one would fit better. Eliminate $t$ first. The best $R$ does not
# depend on $c$, and once you have it, the sum is a parabola in $c$.


# %%
def similarity(a, b, weights):
    """Partners a and b (P, 3), and weights (P,), to three things: turn (3, 3), scale, shift (3,)."""
    # BEGIN SOLUTION
    shares = weights / weights.sum()
    mean_a, mean_b = shares @ a, shares @ b
    a, b = a - mean_a, b - mean_b
    u, _, vh = torch.linalg.svd(a.T @ (shares[:, None] * b))
    u[:, -1] *= (u @ vh).det().sign()
    turn = u @ vh
    scale = shares @ (a @ turn * b).sum(1) / (shares @ a.square().sum(1))
    return turn, scale, mean_b - scale * mean_a @ turn
    # END SOLUTION


checks.check_similarity(similarity)

# %% [markdown]
# ## 2. Partners that choose each other (15 points)
#
# Many points of A may have the same closest point in B, and then most of them are wrong. Keep only the safe
# pairs. Point `i` of A and point `j` of B are partners if they have the same label and, among the points with
# that label, each is the other's closest.
#
# Return `j` for each `i`, or −1 if it has no partner. Either shape may have a part that the other lacks.


# %%
def mutual_partners(a, labels_a, b, labels_b):
    """Points (A, dim) with labels (A,), and points (B, dim) with labels (B,), to rows of b (A,)."""
    # BEGIN SOLUTION
    gaps = torch.cdist(a, b).masked_fill(labels_a[:, None] != labels_b, torch.inf)
    least, there = gaps.min(1)
    mutual = gaps.argmin(0)[there] == torch.arange(len(a))
    return torch.where(mutual & least.isfinite(), there, -1)
    # END SOLUTION


checks.check_mutual_partners(mutual_partners)

# %% [markdown]
# ## 3. Offsets, when some points have no partner (15 points)
#
# `pull[i]` is the step from point `i` to its partner, and `weights[i]` says how far we trust it. A point
# without a partner has the weight 0 and **a pull of NaN**: it just goes along with its neighbors. Each row of
# `links` names two points. Find the offsets $o$ with the least
#
# $$\sum_i w_i \, |o_i - \text{pull}_i|^2 \;+\; \text{stiffness} \sum_{(i, j) \in \text{links}} |o_i -
# o_j|^2.$$
#
# Every row of `links` is one term, even if the same two points come up again. The links join all the points,
# so there is one best answer. A dense matrix (A, A) is fine.


# %%
def offsets(pull, weights, links, stiffness):
    """Pulls (A, dim), weights (A,), links (E, 2) and a number, to offsets (A, dim)."""
    # BEGIN SOLUTION
    identity = torch.eye(len(pull), dtype=pull.dtype)
    differences = identity[links[:, 0]] - identity[links[:, 1]]
    matrix = weights.diag() + stiffness * differences.T @ differences
    return torch.linalg.solve(matrix, weights[:, None] * pull.nan_to_num())
    # END SOLUTION


checks.check_offsets(offsets)

# %% [markdown]
# ## 4. Push the hardest impostor (15 points)
#
# Lesson 15 pushes random pairs apart, and most of those are past the margin already. It is better to push the
# wrong point that looks most like the right one.
#
# `a[i]` and `b[i]` are two descriptors of the point at `places[i]`. The *impostors* of `i` are those `b[j]`
# whose place is **more than `radius` away** from its own. (Closer ones are nearly right, and pushing them
# would punish a smooth descriptor.) With $D_{ij}$ the distance from `a[i]` to `b[j]`, return the mean over
# $i$ of
#
# $$D_{ii}^2 \;+\; \max\big(\text{margin} - \min_{\text{impostors } j} D_{ij},\; 0\big)^2.$$
#
# A point with no impostors pays only the first term. The check also tries your gradient, so stay in torch.


# %%
def hardest_loss(a, b, places, radius, margin):
    """Descriptors a and b (P, C), places (P, dim) and two numbers, to one number, as a tensor."""
    # BEGIN SOLUTION
    impostor = torch.cdist(places, places) > radius
    hardest = torch.cdist(a, b).masked_fill(~impostor, margin).amin(1)
    return ((a - b).square().sum(1) + (margin - hardest).relu() ** 2).mean()
    # END SOLUTION


checks.check_hardest_loss(hardest_loss)

# %% [markdown]
# ## 5. Experiment: learn what to ignore (25 points)
#
# A sensor sits on a point of an outline, and reports 32 numbers: how much of the shape lies in each of 4
# rings and 8 directions around it. That is a *view*. But the sensor is turned at random each time, and nobody
# wrote down which number is which.
#
# Each of 80 points on a fish is seen twice. A point is *found* if, among the 80 second views, the one with
# the nearest descriptor lies within 0.15 of it. As descriptors, the views themselves are poor:

# %%
seen, seen_places, unseen, unseen_places = checks.sightings(seed=1)
print("[fish, first or second view, point, number]:", tuple(seen.shape))
print("[fish, point, axis]:", tuple(seen_places.shape))
print(f"The raw views find {checks.found_again(unseen, unseen_places).float().mean():.0%} of the points.")

# %% [markdown]
# Train a small network, such as two or three `Linear` layers, on the pairs of the 40 training fish. Compare
# at least these, by `checks.found_again` on the unseen fish: no training; pull only; pull, and push random
# pairs, as in lesson 15; and your loss of question 4. Does it matter whether the descriptors are scaled to
# length 1? (`found_again` takes descriptors laid out as the views are, with any length in place of 32.)
#
# Then put your best recipe in `describe`. The check brings another sensor, so train inside the function. It
# passes the views of six new fish in one shuffled list, and 85% of their points must be found. Aim well above
# that, since the hidden fish differ. A few hundred steps are enough.


# %%
def describe(views, places, new):
    """Training views (40, 2, 80, 32) and places (40, 80, 2), and new views (Q, 32), to descriptors (Q, C)."""
    # BEGIN SOLUTION
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(linear(32, 128), relu(), linear(128, 128), relu(), linear(128, 16))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.003)
    for step in range(400):
        a, b = torch.nn.functional.normalize(network(views[step % 40]), dim=2)
        optimizer.zero_grad()
        hardest_loss(a, b, places[step % 40], radius=0.15, margin=1).backward()
        optimizer.step()
    return torch.nn.functional.normalize(network(new), dim=1).detach()
    # END SOLUTION


checks.check_describe(describe)

# %% [markdown]
# ## 6. Explain a failure (15 points)
#
# A classmate registers a fish with a copy of itself that lies to one side. They take turns: give each point
# of A its closest point in B, then find the scale and shift of least error. The energy never rises, and ends
# at almost exactly 0, so they report a perfect fit.

# %%
target = oe.shapes.outline("fish", count=300).points
start = target + torch.tensor([0.8, 0.8])

moved, energies = start, []
for _ in range(15):
    gaps, closest = torch.cdist(moved, target).min(1)
    energies.append(gaps.square().mean())
    centred, goals = moved - moved.mean(0), target[closest]
    moved = (centred * goals).sum() / centred.square().sum().clamp(min=1e-12) * centred + goals.mean(0)

clouds = {"lightgrey": target, "lightblue": start, "red": moved}
oe.show(
    viz.overlay(*[viz.draw(oe.Cloud(points), color, size=6) for color, points in clouds.items()]),
    viz.lines(range(15), energies, xlabel="iteration", ylabel="energy"),
    titles=["B (grey); A before (blue) and after (red)", "mean squared gap from A to B"],
    height=280,
)

# %% [markdown]
# 1. **Cause** (5). Which points of B are chosen in the first round, and what does that do to the scale? Why
#    can the energy not tell this result from the right one?
# 2. **Prediction** (5). Would more iterations help? Would it help to add the gaps from B to A, as the paper
#    does? Argue from the energy of the red result.
# 3. **Remedy** (5). Give a fix that leaves the energy as it is. Then name the failure of lesson 15 that has
#    the same cause, and the term that prevents it there.

# %% [markdown]
# *Write your answer here.*

# %% [markdown] tags=["solution"]
# **Model answer.** (1) All of A chooses the few points of B that face it. These have little spread, so the
# best scale is far below 1, and a smaller A then chooses still fewer. The energy asks only that A be near B,
# not that B be covered: all of A on one point of B costs 0, just as the right answer does. (2) No: this is a
# global minimum, and no step raises the energy. With the gaps from B to A, the red result is very dear, since
# most of B is far from it, and those pairs pull A open again. Local minima remain. (3) Start nearer: match
# the centroids and the sizes, or the boxes, first. Or hold the scale fixed. In lesson 15, descriptors
# collapse to a constant when they are only pulled, and the push up to a margin prevents that.
