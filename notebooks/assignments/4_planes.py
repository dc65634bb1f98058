# %% [markdown]
# # Assignment 4 · The plane fit and the split rule
#
# Lesson 04 handled one cell at a time, and cut its patches by trying 300 points. You will do each step for
# many cells at once, and exactly. Then you will tune the rule for a noisy scanner. You need lessons 03 and
# 04.
#
# A *plane* is $(n, d)$, with $n \cdot x + d = 0$ in the shape's own coordinates. A *signal* is $(n, s)$, the
# same plane as seen from its cell. All coordinates come as float64.

# %%
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.exercises.assignments import planes as checks

# %% [markdown]
# ## 1. A weighted plane for every cell (12 points)
#
# A scanner puts more points where it is close, and those would outvote the rest. So each point has a weight
# $w_i$, the area that it stands for. For each cell, find the plane with the least
#
# $$\sum_i w_i \, (n \cdot x_i + d)^2, \qquad |n| = 1.$$
#
# Work out first which point it must pass through, and what becomes of lesson 04's matrix. Of $n$ and $-n$,
# take the one that agrees with the weighted sum of the cell's normals. A cell without points gets a row of
# zeros; the others have enough points for a plane. It must work in 2D and in 3D.


# %%
def fit_planes(points, normals, weights, rows, count):
    """Points and normals (P, dim), with weights (P,) and their cells' rows (P,), to (count, dim + 1)."""

    # BEGIN SOLUTION
    def summed(values):
        weighted = (values.movedim(0, -1) * weights).movedim(-1, 0)
        return values.new_zeros(count, *values.shape[1:]).index_add(0, rows, weighted)

    total = summed(torch.ones_like(points[:, :1]))
    means = summed(points) / total.clamp(min=1e-30)
    offsets = points - means[rows]
    n = torch.linalg.eigh(summed(offsets[:, :, None] * offsets[:, None])).eigenvectors[:, :, 0]
    n = n * (n * summed(normals)).sum(1, keepdim=True).sign()  # 0 where there are no points
    return torch.cat([n, -(n * means).sum(1, keepdim=True)], 1)
    # END SOLUTION


checks.check_fit_planes(fit_planes)

# %% [markdown]
# ## 2. From planes to signals (12 points)
#
# The leaves of an adaptive tree have different depths. Row `i` is the cell `coords[i]` of the grid with
# `2**depths[i]` cells a side, in the cube that has its lowest corner at `corner` and the edge `size`.
#
# Return each plane's signal: the same $n$, and $s$, the signed distance of the cell's centre from the plane,
# in half diagonals of that cell. It must work in 2D and in 3D.


# %%
def to_signals(planes, coords, depths, corner, size):
    """Planes (N, dim + 1), cells (N, dim) and depths (N,) to signals (N, dim + 1). corner is (dim,)."""
    # BEGIN SOLUTION
    n, d, dim = planes[:, :-1], planes[:, -1:], coords.shape[1]
    edges = size / 2 ** depths[:, None].double()
    centers = corner + (coords + 0.5) * edges
    displacement = d + (n * centers).sum(1, keepdim=True)
    return torch.cat([n, displacement / (edges * dim**0.5 / 2)], 1)
    # END SOLUTION


checks.check_to_signals(to_signals)

# %% [markdown]
# ## 3. Cut the patch exactly (12 points)
#
# This question and the next are in 2D. Take the cell from −½ to ½ along both axes, so that its line is
# $n \cdot x + s \sqrt2 / 2 = 0$. Walk along the line in the direction $(-n_y, n_x)$. Return the point where
# you enter the cell, and then the point where you leave it. If the line misses the cell, both are (0, 0).
#
# On paper: the signal (1, 0, 0) gives (0, −½) and then (0, ½). Lines like that one, parallel to a wall, are
# in the check.


# %%
def patch_ends(signals):
    """Signals (N, 3) to points (N, 2, 2), indexed [cell, which end, axis]."""
    # BEGIN SOLUTION
    n = signals[:, :2]
    foot = -n * signals[:, 2:] * 2**0.5 / 2
    along = torch.stack([-n[:, 1], n[:, 0]], 1)
    # When the walk crosses each axis's two walls. Dividing by 0 gives the right infinities: always or never.
    times = torch.stack([(-0.5 - foot) / along, (0.5 - foot) / along])
    enter, leave = times.amin(0).amax(1), times.amax(0).amin(1)
    ends = foot[:, None] + torch.stack([enter, leave], 1)[:, :, None] * along[:, None]
    return torch.where((enter < leave)[:, None, None], ends, 0)
    # END SOLUTION


checks.check_patch_ends(patch_ends)

# %% [markdown]
# ## 4. Both sides of the Hausdorff distance (12 points)
#
# For one patch, given by its two ends, and the points of a surface, return two distances:
#
# - **missed**: how far a point of the surface can be from the nearest place on the patch;
# - **made up**: how far a place on the patch can be from the nearest point of the surface.
#
# The patch is at most 1 long, and each answer may be off by 0.005. If you sample the patch, work out how many
# samples that takes.


# %%
def two_errors(ends, points):
    """A patch's ends (2, 2), one in each row, and points (P, 2), to two numbers: missed, made up."""
    # BEGIN SOLUTION
    first, step = ends[0], ends[1] - ends[0]
    shares = ((points - first) @ step / (step @ step)).clamp(0, 1)
    missed = (points - first - shares[:, None] * step).norm(dim=1).max()
    # Moving by h changes a distance by at most h, so samples 0.005 apart are off by at most half of that.
    probes = first + torch.linspace(0, 1, 201)[:, None] * step
    return missed, torch.cdist(probes, points).amin(1).max()
    # END SOLUTION


checks.check_two_errors(two_errors)

# %% [markdown]
# ## 5. The rule (12 points)
#
# Decide for nodes of mixed depths, by the rule of lesson 04 with a tolerance of 1: is each **empty** (0), a
# **leaf** (1) or **split** (2)? The tree's cube has the edge `size`, and its depth is `last`, which is at
# least 4. `errors` holds each node's missed and made-up distance, in the same units as `size`. It has numbers
# even for nodes where the rule does not look at them.


# %%
def node_states(occupied, errors, depths, last, size, dim):
    """A mask (N,), errors (N, 2) and depths (N,) to whole numbers (N,)."""
    # BEGIN SOLUTION
    threshold = dim**0.5 / 2 * size / 2**last
    split = ((errors.amax(1) > threshold) | (depths < 4)) & (depths < last)
    return occupied * (1 + split.long())
    # END SOLUTION


checks.check_node_states(node_states)

# %% [markdown]
# ## 6. Experiment: a noisy scanner (25 points)
#
# The rule asks for the worst point, and noise always supplies one. Here the trees have depth 9 in the square
# from −1 to 1, so the threshold is `tolerance` times $\sqrt2 / 512$, about 0.0028. The scanner moves each
# point along its normal by a random amount with the standard deviation `noise`. The normals are exact.


# %%
def tree_of(cloud, tolerance):
    return oe.AdaptiveOctree.from_shape(cloud, depth=9, bounds=(-1, 1), tolerance=tolerance)


scanned = {noise: tree_of(checks.noisy_scan("fish", noise, seed=0), tolerance=1) for noise in (0, 0.003)}
titles = [f"noise {noise}: {tree.num_nodes:,} nodes" for noise, tree in scanned.items()]
oe.show(*scanned.values(), titles=titles, size=3, height=300)

# %% [markdown]
# Plot the nodes against the tolerance, for several amounts of noise and for none. At how many standard
# deviations does a noisy curve join the clean one? Why not at one?

# %%
# Your measurements. viz.lines(x, {"name": y, ...}, log="xy") draws curves.

# %% [markdown]
# Now choose the tolerance for a scan of a `"fish"`, a `"moon"` or a `"mug"`, whose noise you are **not
# told**. It lies between 0.0007 and 0.0055. Your choice must meet two demands:
#
# - The tree has at most 1.5 times the nodes that the clean shape would get at the same tolerance.
# - The threshold is at most 8 times the noise.


# %%
def choose_tolerance(cloud):
    """A 2D Cloud, with its points in order along the outline, to one number."""
    # BEGIN SOLUTION
    # Two points in a row lie on nearly one tangent, so across it they differ by the noise of both. The median
    # ignores the corners; for a bell curve it is 0.6745 standard deviations.
    across = (cloud.points.diff(dim=0) * cloud.normals[1:]).sum(1)
    noise = across.abs().median() / 0.6745 / 2**0.5
    return 5 * noise / (2**0.5 / 512)
    # END SOLUTION


checks.check_choose_tolerance(choose_tolerance)

# %% [markdown]
# ## 7. Explain a failure (15 points)
#
# A cell of edge 1 holds both sides of a level plate: two straight sheets, each right across the cell, with no
# noise. A classmate fits lesson 04's plane for plates of growing thickness. For a while the normal is
# perfect. Then, from one thickness to the next, it turns by a right angle.


# %%
def tilt_of_fit(thickness):
    across = torch.linspace(-0.5, 0.5, 200, dtype=torch.float64)
    sheets = torch.cartesian_prod(across, torch.tensor([-0.5, 0.5], dtype=torch.float64) * thickness)
    n = torch.linalg.eigh(torch.cov(sheets.T)).eigenvectors[:, 0]
    return n[0].abs().clamp(max=1).asin().rad2deg()


thicknesses = torch.linspace(0.02, 0.98, 49)
tilts = [tilt_of_fit(thickness) for thickness in thicknesses]
viz.lines(
    thicknesses, tilts, xlabel="thickness, in cell edges", ylabel="tilt of the fit, degrees", height=240
)

# %% [markdown]
# 1. **Cause** (5). Why does the fit turn, and why all at once? Derive the thickness at which it happens.
# 2. **Prediction** (5). Just below that thickness the normal is right. Does the split rule accept such a
#    cell, three levels above the finest? And what happens to a turned fit in a finest cell?
# 3. **Remedy** (5). The points also have normals, which point up on one sheet and down on the other. How
#    would you use them to notice the failure, and to get the right plane? Why will their mean not do?

# %% [markdown]
# *Write your answer here.*

# %% [markdown] tags=["solution"]
# **Model answer.** (1) The normal is the direction of least spread. Along the sheets the variance is 1/12,
# and across them t²/4. By symmetry the axes are the eigenvectors at every t, so nothing turns gradually: the
# two eigenvalues just change places, at t = 1/√3 = 0.577. (2) No. The patch lies midway, t/2 = 0.29 edges
# from both sheets, and the threshold is (√2/2)/8 = 0.09 edges, so the cell is split and its children part
# the sheets. A finest cell is never tested, so a patch that stands across the plate is kept. (3) The mean of
# the normals is 0, as the two sides cancel. Use something that ignores their sign: the mean of (n · nᵢ)² is
# near 0 for a turned fit, and the top eigenvector of the sum of nᵢnᵢᵀ is the right normal.
