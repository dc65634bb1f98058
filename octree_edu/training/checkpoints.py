"""Weights and checkpoints on disk, as safetensors files with a format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..geometry.storage import FORMAT_VERSION, check_format, replacing


def _write(path: str | Path, kind: str, tensors: Mapping[str, Tensor], notes: Mapping[str, Any]) -> None:
    copies = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    metadata = {"kind": kind, "version": str(FORMAT_VERSION), "notes": json.dumps(notes)}
    with replacing(path) as scratch:
        scratch.write_bytes(save(copies, metadata))


def _read(path: str | Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(Path(path).expanduser(), "pt") as file:
            about = file.metadata() or {}
            check_format(path, kind, about.get("kind", ""), int(about.get("version", 0)))
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, json.loads(about["notes"])
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or holds no {kind}: {error}") from error


def save_weights(model: torch.nn.Module, path: str | Path, **notes: Any) -> None:
    """Store a model's weights, with any notes that JSON can hold."""
    _write(path, "weights", model.state_dict(), notes)


def load_weights(model: torch.nn.Module, path: str | Path) -> dict[str, Any]:
    """Put stored weights into a model of the same layout. Returns the notes."""
    tensors, notes = _read(path, "weights")
    ours, theirs = (
        {name: tuple(t.shape) for name, t in state.items()} for state in (model.state_dict(), tensors)
    )
    for name in sorted(ours | theirs):  # before anything is copied, so that a misfit leaves the model whole
        if ours.get(name) != theirs.get(name):
            raise ValueError(
                f"The weights in {path} do not fit this model: {name} is {theirs.get(name, 'absent')} in the "
                f"file and {ours.get(name, 'absent')} in the model. Build the model with the same arguments."
            )
    model.load_state_dict(tensors)
    return notes


def save_checkpoint(
    path: Path, model: torch.nn.Module, optimizer: torch.optim.Optimizer, run: dict, history: list[dict]
) -> None:
    """Store all that is needed to go on. ``run`` describes the settings and the data."""
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": t for name, t in state.items() if t is not None}
    # As a tensor of bytes, since a long history would overflow the file's header.
    tensors["history"] = torch.frombuffer(bytearray(json.dumps(history).encode()), dtype=torch.uint8)
    _write(path, "checkpoint", tensors, run)


def load_checkpoint(
    path: Path, model: torch.nn.Module, optimizer: torch.optim.Optimizer, run: dict
) -> list[dict]:
    """Restore the model and the optimiser, if the checkpoint is of this very run. Returns the history."""
    tensors, stored = _read(path, "checkpoint")
    changed = [name for name in run if stored.get(name) != run[name]]
    if changed:
        raise ValueError(
            f"The checkpoint {path} is from a run that differs in: {', '.join(changed)}. "
            "Choose another path, or delete the file to start again."
        )
    history = json.loads(tensors.pop("history").numpy().tobytes())
    weights: dict[str, Tensor] = {}
    states: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        owner, name = key.split("/", 1)
        if owner == "model":
            weights[name] = tensor
        else:
            index, name = name.split("/")
            states.setdefault(int(index), {})[name] = tensor
    model.load_state_dict(weights)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
    return history
