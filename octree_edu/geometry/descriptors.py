"""Numbers that describe each point of a surface, however the shape is turned, mirrored, moved or scaled.

Fifteen shapes are too few for a network to learn that a raised arm is still an arm. These numbers say so
from the start. Each of the P points is compared with M landmarks, so the cost is linear in P.
Lengths are in units of the shape's radius, the root mean square distance from its centroid.
"""

import numpy as np
import torch
from torch import Tensor

from .cloud import Cloud, unit_radius
from .eigen import eigenvalues
from .nearest import farthest_points, knn

CHANNELS = 76
NEIGHBORS = 10  # each point's links in the graph that stands for the surface
LANDMARKS = 1024  # for distances through space
SOURCES = 96  # the first of them, for distances along the surface, which cost more
RADII = (0.08, 0.16, 0.32, 0.64)
QUANTILES = (0.03, 0.06, 0.12, 0.25, 0.5, 0.75, 0.9, 1.0)
TINY = 1e-6


def describe_points(cloud: Cloud) -> Tensor:
    """(P, 76) float32, for a 3D cloud with outward normals that covers its surface evenly.

    Columns 0-13: place along the principal axes. 14-29: distances along the surface.
    30, 31: thickness and clearance. 32-75: the neighborhood's form, 11 numbers at each of 4 radii.
    """
    if cloud.dim != 3 or cloud.normals is None or len(cloud) <= NEIGHBORS:
        raise ValueError(
            f"Descriptors need a 3D Cloud with normals and over {NEIGHBORS} points, not {cloud}."
        )
    points, normals = unit_radius(cloud.points.cpu()), cloud.normals.cpu()
    marks = farthest_points(points, min(LANDMARKS, len(points)))
    chunks = zip(points.split(512), normals.split(512), strict=True)
    nearby = torch.cat([_through_space(*chunk, points[marks], normals[marks]) for chunk in chunks])
    return torch.cat(
        [_placement(points, normals), _along_surface(points, normals, marks[:SOURCES]), nearby], 1
    )


def _placement(points: Tensor, normals: Tensor) -> Tensor:
    """(P, 14): where a point lies and which way it faces, along the principal axes and from the centroid."""
    spreads, axes = torch.linalg.eigh(points.T @ points / len(points))
    places, facings = points @ axes, normals @ axes
    # An axis has no sign of its own. Point it at the longer tail, and fade it out if there is none.
    lean = (3 * (places**3).mean(0) / spreads.clamp(min=TINY) ** 1.5).tanh()
    radius = points.norm(dim=1)
    outward = (points * normals).sum(1) / radius.clamp(min=TINY)
    return torch.column_stack([places.abs(), facings.abs(), places * lean, facings * lean, radius, outward])


def _along_surface(points: Tensor, normals: Tensor, sources: Tensor) -> Tensor:
    """(P, 16), from shortest paths to the sources (M,). Bending a limb hardly changes these."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    count, places = len(points), torch.cat([points, 0.05 * normals], 1)  # so that links do not jump gaps
    near = knn(places, places, NEIGHBORS + 1)[1]
    lengths = (points[near] - points[:, None]).norm(dim=2) + TINY
    starts = np.arange(count + 1) * near.shape[1]
    graph = csr_array((lengths.flatten().numpy(), near.flatten().numpy(), starts), (count, count))

    def paths(origins: Tensor) -> Tensor:
        """(P, len(origins)). A loose piece has no path, and gets a long way through the air."""
        found = torch.from_numpy(dijkstra(graph, directed=False, indices=origins.numpy())).float().T
        return torch.where(found.isfinite(), found, 2 * torch.cdist(points, points[origins]) + 0.5)

    far = paths(sources)
    straightness = torch.cdist(points, points[sources]).mean(1) / far.mean(1)
    unit = far.mean()
    far = far / unit
    remoteness = far.mean(1)  # least in a torso, most at a finger's tip
    from_core = paths(remoteness.argmin()[None])[:, 0] / unit
    # The sources whose way to the core leads past this point: the rest of the limb that it is on.
    outer = from_core[:, None] + far - from_core[sources] < 0.12
    to_tip = ((from_core[sources] - from_core[:, None]) * outer).amax(1).clamp(min=0)
    low, high = remoteness.aminmax()
    return torch.column_stack(
        [
            far.sort(1).values[:, [int(share * (len(sources) - 1)) for share in QUANTILES]],
            remoteness,
            (remoteness - low) / (high - low).clamp(min=TINY),
            remoteness.argsort().argsort() / count,
            from_core,
            to_tip,
            from_core + to_tip,
            outer.float().mean(1).sqrt(),
            straightness,
        ]
    )


def _through_space(points: Tensor, normals: Tensor, marks: Tensor, mark_normals: Tensor) -> Tensor:
    """(P, 46), from the landmarks (M, 3) around each point."""
    squared = torch.cdist(points, marks).square_()
    height = normals @ marks.T - (normals * points).sum(1, keepdim=True)  # over the tangent plane, (P, M)
    columns = []
    for side in (-1, 1):
        # A ball that touches the surface here and passes through a landmark has 1 / radius = 2 h / d^2.
        # The smallest of them is empty: inside it measures the thickness, outside the clearance.
        tightest = (2 * (side * height - 0.01).clamp_(min=0) / (squared + TINY)).amax(1)
        columns.append((tightest + 0.5).log())

    products = [(vectors[:, :, None] * vectors[:, None]).flatten(1) for vectors in (marks, mark_normals)]
    moments = torch.cat([torch.ones(len(marks), 1), marks, mark_normals, *products], dim=1)
    for radius in RADII:
        sums = (squared * (-0.5 / radius**2)).clamp_(min=-30).exp_() @ moments  # under a Gaussian
        mean, normal, second, normal_second = (sums[:, 1:] / sums[:, :1]).split([3, 3, 9, 9], dim=1)
        covariance = second.view(-1, 3, 3) - mean[:, :, None] * mean[:, None]
        shift = (mean - points) / radius
        columns += [
            (sums[:, 0] / len(marks) / radius**2).log(),  # how much surface there is
            (shift * normals).sum(1),  # convex or concave
            shift.norm(dim=1),
            (normal * normals).sum(1),
            normal.norm(dim=1),
            eigenvalues(covariance).clamp(min=0).sqrt() / radius,  # a rod, a plate or a lump
            eigenvalues(normal_second.view(-1, 3, 3))[:, ::2],
            torch.einsum("pi,pij,pj->p", normals, covariance, normals).clamp(min=0).sqrt() / radius,
        ]
    return torch.column_stack(columns)
