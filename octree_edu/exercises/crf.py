"""The check of lesson 09."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .. import viz
from .checking import Wrong, check, expect_close, expect_tensor

STEPS = 5


@check
def check_energy(energy: Callable, random: np.random.Generator) -> viz.Picture:
    """``energy(labels, p, kernel, mu)``: the CRF's price of labels (P,), as one number."""
    count, parts = int(random.integers(60, 80)), int(random.integers(3, 6))
    places = np.sort(random.random(count))  # points on a line, whose parts follow each other
    scores = np.eye(parts)[(parts * places).astype(int)] + 0.8 * random.normal(size=(count, parts))
    p = torch.from_numpy(scores).softmax(1)
    kernel = torch.from_numpy(0.3 * np.exp(-(((places[:, None] - places) / 0.06) ** 2))).fill_diagonal_(0)
    mu = torch.from_numpy(random.uniform(0.3, 0.7, (parts, parts)))
    mu = (mu + mu.T).fill_diagonal_(0)

    _compare(energy, torch.from_numpy(random.integers(parts, size=count)), p, kernel, mu)
    belief, energies = p, []
    for _ in range(STEPS + 1):
        energies.append(_compare(energy, belief.argmax(1), p, kernel, mu))
        belief = (p.log() - kernel @ belief @ mu).softmax(1)
    title = f"your energy of the likeliest labels of {count} points"
    return viz.lines(range(STEPS + 1), energies, xlabel="step of mean field", title=title, height=220)


def _compare(energy: Callable, labels: Tensor, p: Tensor, kernel: Tensor, mu: Tensor) -> float:
    result = expect_tensor(energy(labels, p, kernel, mu), ()).double()
    own = -p.gather(1, labels[:, None]).log().sum()
    pairs = (kernel * mu[labels][:, labels]).triu().sum()
    differing = (kernel * (labels[:, None] != labels)).triu().sum()
    mistakes = [
        (own + 2 * pairs, "Each pair pays twice, as (i, j) and as (j, i). Count it once."),
        (pairs - own, "A likely label must be cheap: its price is minus the logarithm."),
        (own + differing, "You charge 1 for any two labels that differ. Look their price up in mu."),
        (own, "The pairs pay nothing. mu[labels, labels] is only a diagonal; you need a matrix (P, P)."),
        (own / len(labels) + pairs, "Add the points' own prices up; do not average them."),
    ]
    for value, message in mistakes:
        if torch.isclose(result, value) and not torch.isclose(result, own + pairs):
            raise Wrong(message)
    hint = f"Here the points' own prices add up to {own:.5g}, and the pairs' to {pairs:.5g}."
    return float(expect_close(result, own + pairs, hint))
