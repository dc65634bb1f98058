"""Weights and checkpoints on disk, as safetensors files with a format version."""

import json
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from ..geometry.storage import FORMAT_VERSION, check_format, replacing
from .progress import Stopwatch


def _checksum(tensors: Mapping[str, Tensor], notes: str) -> str:
    """safetensors has none, so one changed byte would load as another weight."""
    total = zlib.crc32(notes.encode())
    for name, tensor in sorted(tensors.items()):
        total = zlib.crc32(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode(), total)
        total = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, total)
    return str(total)


def _write(path: str | Path, kind: str, tensors: Mapping[str, Tensor], notes: Mapping[str, Any]) -> None:
    copies = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    text = json.dumps(notes)
    metadata = {"kind": kind, "version": str(FORMAT_VERSION), "notes": text, "crc32": _checksum(copies, text)}
    with replacing(path) as scratch:
        scratch.write_bytes(save(copies, metadata))


def _read(path: str | Path, *kinds: str) -> tuple[str, dict[str, Tensor], dict[str, Any]]:
    """The kind, tensors and notes of a file of one of these kinds."""
    content = Path(path).expanduser().read_bytes()  # in one go: another run may replace the file
    try:
        tensors = load(content)
        about = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")]).get("__metadata__") or {}
        kind, version = about.get("kind", ""), int(about.get("version", 0))
        if kind in kinds and version <= FORMAT_VERSION:
            notes = json.loads(about["notes"])
            if "crc32" in about and about["crc32"] != _checksum(tensors, about["notes"]):  # 0.2.0 wrote none
                raise ValueError("its checksum is wrong")
    except (SafetensorError, ValueError, KeyError) as error:
        raise ValueError(f"{path} is damaged or holds no {kinds[0]}: {error}") from error
    check_format(path, kind if kind in kinds else kinds[0], kind, version)
    return kind, tensors, notes


def _model_part(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix("model/"): t for name, t in tensors.items() if name.startswith("model/")}


def save_weights(model: torch.nn.Module, path: str | Path, **notes: Any) -> None:
    """Store a model's weights, with any notes that JSON can hold."""
    _write(path, "weights", model.state_dict(), notes)


def load_weights(model: torch.nn.Module, path: str | Path) -> dict[str, Any]:
    """Put stored weights, or a checkpoint's, into a model of the same layout. Returns the notes."""
    kind, tensors, notes = _read(path, "weights", "checkpoint")
    if kind == "checkpoint":
        tensors, notes = _model_part(tensors), {"steps": len(_history(tensors))}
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


def _history(tensors: Mapping[str, Tensor]) -> list[dict]:
    return json.loads(tensors["history"].numpy().tobytes())


def keep_weights(checkpoint: Path, path: Path, **notes: Any) -> None:
    """Store a finished run's weights alone. With AdamW they are a third of its checkpoint."""
    _write(path, "weights", _model_part(_read(checkpoint, "checkpoint")[1]), notes)


def time_spent(checkpoint: Path) -> dict[str, float]:
    """The "seconds" and "CPU seconds" of training that a checkpoint holds. Empty without such a file."""
    try:
        return _read(checkpoint, "checkpoint")[2].get("spent", {})
    except FileNotFoundError:
        return {}


class Checkpoint:
    """The file of one run. run: see ``describe_run``. validation: a fingerprint of how it is scored."""

    def __init__(
        self,
        path: str | Path,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        run: dict,
        validation: str,
    ) -> None:
        self.path, self.model, self.optimizer = Path(path).expanduser(), model, optimizer
        self.run, self.validation = run, validation
        self.earlier: dict[str, float] = {}
        self.watch = Stopwatch()

    def save(self, history: list[dict]) -> None:
        """Store all that is needed to go on."""
        tensors = {f"model/{name}": tensor for name, tensor in self.model.state_dict().items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": t for name, t in state.items() if t is not None}
        # As a tensor of bytes, since a long history would overflow the file's header.
        tensors["history"] = torch.frombuffer(bytearray(json.dumps(history).encode()), dtype=torch.uint8)
        spent = {name: seconds + self.earlier.get(name, 0) for name, seconds in self.watch.read().items()}
        _write(self.path, "checkpoint", tensors, self.run | {"validation": self.validation, "spent": spent})

    def resume(self) -> list[dict]:
        """Restore the model and the optimiser, if the file is of this very run. Returns the history."""
        _, tensors, stored = _read(self.path, "checkpoint")
        history = _history(tensors)
        if changed := [name for name, value in self.run.items() if stored.get(name, value) != value]:
            if not history:  # no step was trained, so there is nothing to lose
                return []
            raise ValueError(
                f"The checkpoint {self.path} is from a run that differs in: {', '.join(changed)}. "
                "Choose another path, or delete the file to start again. To go on from its weights, call "
                "oe.training.load_weights(model, path) first."
            )
        if not self.run.keys() <= stored.keys():
            warnings.warn(
                f"{self.path} was written by another release of octree_edu or Python. Its data and settings "
                "match, so it resumes, but its code could not be compared. If you have edited the model "
                "since, delete the file and start again.",
                stacklevel=5,
            )
        states: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            if key.startswith("optimizer/"):
                _, index, name = key.split("/")
                states.setdefault(int(index), {})[name] = tensor.clone()
        self.model.load_state_dict(_model_part(tensors))
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})
        self.earlier = stored.get("spent", {})
        if stored.get("validation", self.validation) != self.validation:  # scores of other examples
            history = [{name: row[name] for name in row if not name.startswith("val_")} for row in history]
        return history
