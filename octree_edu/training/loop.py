"""The one training loop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import isfinite
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ..data.fingerprints import same_code
from .batches import Augment, Batches, Examples, collate, move
from .checkpoints import Checkpoint
from .identity import describe_run, identity
from .progress import Callback, reporting
from .recipes import Recipe
from .repeatable import repeatable, seed_everything
from .team import Team

if TYPE_CHECKING:
    from pandas import DataFrame

REPORT_EVERY = 10  # reading a number makes a GPU wait, so numbers are read a few steps at a time

Loss = Callable[[Any, Any], Tensor | dict[str, Tensor]]
Measured = tuple[int, dict[str, float]]  # a number of examples, and their mean scores


@same_code()
def fit(
    model: torch.nn.Module,
    data: Sequence[Any],
    steps: int = 300,
    *,
    batch_size: int = 8,
    loss: Loss | None = None,
    augment: Augment | None = None,
    optimizer: str = "adamw",
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    validation: Sequence[Any] | None = None,
    validate_every: int = 50,
    checkpoint: str | Path | None = None,
    checkpoint_every: int = 100,
    seed: int = 0,
    device: torch.device | str | None = None,
    workers: int = 0,
    progress: bool | Callback = True,
) -> DataFrame:
    """Train a model in place, and leave it in eval mode on the device it came from.

    data: a list of examples. Each goes through ``model.read(example)``, ``augment(example, random)``
        and ``model.prepare(example)``, where these exist, and ``collate`` joins them into a batch.
    loss: ``loss(model, batch)`` gives a number, or a dict of numbers with one under "loss". By default it
        is ``model.loss(batch)``.
    batch_size: examples in a step, over all processes together when started by ``torchrun``.
    validation: examples to score every ``validate_every`` steps and at the end. They steer nothing.
    checkpoint: a file to write at the start, every ``checkpoint_every`` steps and at the end. If it exists,
        training resumes from it.
    seed: fixes the order of examples, the augmentation and dropout, but not the model's first weights.
    device: the GPU if there is one. workers: extra processes that prepare batches.
    progress: True for a bar with a live curve, False for silence, or a function to call with the history.

    Returns the history, a row per step: "step", "loss", the loss's other numbers, and "val_..." for each.
    """
    import pandas

    _check_counts(
        steps=steps, batch_size=batch_size, validate_every=validate_every, checkpoint_every=checkpoint_every
    )
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    _check_data(data=data, validation=validation)
    recipe, team = Recipe.named(optimizer, learning_rate, weight_decay), Team.join(device)
    if batch_size < team.size:
        raise ValueError(f"A batch_size of {batch_size} cannot be shared by {team.size} processes. Raise it.")
    objective = _Objective(model, loss)
    batches = Batches(Examples(data, model, augment), batch_size, team.share(batch_size), seed)
    held_out = None if validation is None else Examples(validation, model)

    with _on_device(model, team.device), reporting(progress if team.rank == 0 else False, steps) as report:
        stepper = recipe.optimizer(model.parameters())
        history: list[dict] = []
        file = None
        if checkpoint is not None:
            settings = {"steps": steps, "batch_size": batch_size, "seed": seed, "optimizer": recipe}
            seed_everything(seed, 4)  # a data set may draw random numbers as it is read
            run = describe_run(model, data, loss, augment, **settings)
            file = Checkpoint(checkpoint, model, stepper, run, identity(validation))
            history = _resumed(file, team)
        if held_out is not None and len(history) == steps and "val_loss" not in history[-1]:
            history[-1] |= _validate(objective, held_out, len(batches.slots), team)
        shared = team.wrap(objective)
        weight = len(batches.slots) * team.size / batch_size  # 1, unless the shares are unequal
        unread: list[dict[str, Tensor]] = []
        todo = range(len(history), steps)
        loader = torch.utils.data.DataLoader(
            batches, None, sampler=todo, num_workers=workers, collate_fn=_unchanged
        )

        # Once glibc has seen a large block freed, it stops returning each step's buffers to the system, only
        # to fault them in again in the next. That is worth 5 to 10% on a CPU.
        torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")
        model.train()
        for step, batch in enumerate(loader, len(history) + 1):
            seed_everything(seed, 2, step, team.rank, device=team.device)
            for group in stepper.param_groups:
                group["lr"] = recipe.rate(step - 1, steps)
            numbers = shared(move(batch, team.device))
            stepper.zero_grad()
            (numbers["loss"] * weight).backward()
            stepper.step()
            unread.append({name: torch.as_tensor(value).detach() for name, value in numbers.items()})

            validating = validation is not None and (step % validate_every == 0 or step == steps)
            saving = checkpoint is not None and (step % checkpoint_every == 0 or step == steps)
            if validating or saving or step % REPORT_EVERY == 0 or step == steps:
                history += _read_steps(unread, len(batches.slots), len(history), team)
                unread = []
                team.agree_on_buffers(model)
                if validating and held_out is not None:
                    history[-1] |= _validate(objective, held_out, len(batches.slots), team)
                if saving and file is not None and team.rank == 0:
                    file.save(history)
                report(history)
        stepper.zero_grad()
        team.gather(None)  # nobody goes on until the last checkpoint is written
    return pandas.DataFrame(history)


class _Objective(torch.nn.Module):
    """A module whose forward pass is the loss, because DDP only sees what goes through ``forward``."""

    def __init__(self, model: torch.nn.Module, loss: Loss | None) -> None:
        super().__init__()
        if next(model.parameters(), None) is None:
            raise ValueError(f"{type(model).__name__} has no parameters to train.")
        if loss is None and not hasattr(model, "loss"):
            raise ValueError(
                f"{type(model).__name__} has no loss(batch) method. "
                "Add one, or pass loss=lambda model, batch: ..."
            )
        self.model: Any = model
        self.loss = loss

    def forward(self, batch: Any) -> dict[str, Tensor]:
        numbers = self.model.loss(batch) if self.loss is None else self.loss(self.model, batch)
        numbers = numbers if isinstance(numbers, dict) else {"loss": numbers}
        if not isinstance(numbers.get("loss"), Tensor) or numbers["loss"].numel() != 1:
            raise ValueError('The loss must be a tensor of one number, or a dict with one under "loss".')
        return numbers


def _resumed(file: Checkpoint, team: Team) -> list[dict]:
    history = []
    if any(team.gather(file.path.exists())):
        try:
            history = file.resume()
        except FileNotFoundError:  # another run of the same row may just have finished and tidied up
            if team.size > 1:  # some would resume, and others start again
                raise
    if not history and team.rank == 0:
        file.save([])  # after Ctrl-C in a notebook, the model no longer has its first weights
    return history


def _unchanged(value: Any) -> Any:
    return value


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"{name} must be a whole number, 1 or more, not {count!r}.")


def _check_data(**sets: Any) -> None:
    for name, examples in sets.items():
        listed = (
            hasattr(examples, "__len__")
            and hasattr(examples, "__getitem__")
            and not hasattr(examples, "points")
        )
        if (examples is not None or name == "data") and not (listed and len(examples)):
            raise ValueError(f"{name} must be a list of at least 1 example, such as [shape], not {examples}.")


@contextmanager
def _on_device(model: torch.nn.Module, device: torch.device) -> Iterator[None]:
    """Lend the model to a device, to train there."""
    home = next(model.parameters()).device
    try:
        model.to(device)
        with repeatable(device), torch.enable_grad():
            yield
    finally:
        model.to(home).eval()


def _measured(count: int, numbers: dict[str, Tensor]) -> Measured:
    return count, {name: float(value) for name, value in numbers.items()}


def _mean(parts: Sequence[Measured]) -> dict[str, float]:
    """Each number's mean over the examples that have it."""
    pairs = defaultdict(list)
    for count, numbers in parts:
        for name, value in numbers.items():
            pairs[name].append((count, value))
    return {name: sum(n * value for n, value in p) / sum(n for n, _ in p) for name, p in pairs.items()}


def _read_steps(unread: list[dict[str, Tensor]], count: int, done: int, team: Team) -> list[dict]:
    """History rows for the latest steps, averaged over the team."""
    by_step = zip(*team.gather([_measured(count, numbers) for numbers in unread]), strict=True)
    rows = [{"step": step} | _mean(parts) for step, parts in enumerate(by_step, done + 1)]
    for row in rows:
        if not isfinite(row["loss"]):
            raise ValueError(
                f"The loss became {row['loss']} at step {row['step']}. "
                "Lower the learning_rate, or check the data."
            )
    return rows


@torch.no_grad()
def _validate(objective: _Objective, examples: Examples, batch_size: int, team: Team) -> dict[str, float]:
    objective.eval()
    own, parts = team.share(len(examples)), []
    for start in range(0, len(own), batch_size):
        chosen = own[start : start + batch_size]
        batch = move(collate([examples.get(index) for index in chosen]), team.device)
        parts.append(_measured(len(chosen), objective(batch)))
    objective.train()
    return {f"val_{name}": value for name, value in _mean(sum(team.gather(parts), [])).items()}
