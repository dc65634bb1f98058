"""What makes a run this run. A checkpoint is resumed only if all of it is unchanged."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..data.fingerprints import OURS, YOURS, code_by_owner, file_digest, fingerprint
from ..data.instructions import captured
from ..geometry.shape import face_labels, mesh_arrays


@dataclass(frozen=True)
class Known(Sequence):
    """Examples whose content has a name already, so that a checkpoint need not read them all."""

    examples: Sequence[Any]
    name: str

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: Any) -> Any:
        return self.examples[index]


def describe_run(
    model: torch.nn.Module, data: Any, loss: Any, augment: Any, **settings: Any
) -> dict[str, str]:
    """A fingerprint for each thing that decides a run, under the name that a refusal gives it.

    Code compiles differently on each Python, and ours changes with each release. So those are in the names,
    and a checkpoint from before an upgrade is compared in all the rest.
    """
    files: list[bytes] = []
    code, python = code_by_owner(model, loss, augment), "Python {}.{}".format(*sys.version_info)
    given = settings | {"model": model, "loss": loss, "augment": augment}
    return {name: identity(value) for name, value in given.items()} | {
        "data": identity(data, files),
        "the data's files": fingerprint(files),
        "frozen weights": fingerprint([weight.requires_grad for weight in model.parameters()]),
        f"your code or its settings ({python})": code[YOURS],
        f"the package's code or its settings ({__version__}, {python})": code[OURS],
    }


def identity(value: Any, files: list[bytes] | None = None, inside: tuple[int, ...] = ()) -> str:
    """A fingerprint of examples, settings or functions, by their content and not their place in memory.

    files: collects a digest of each file that the value names. Stored checkpoints hold these fingerprints, so
    their rules must stay as they are. Give anything new a name of its own in ``describe_run``.
    """
    if files is not None and isinstance(value, str | Path) and os.path.isfile(value):
        files.append(file_digest(Path(value)))
    if value is None or isinstance(value, torch.Tensor | np.ndarray | np.generic | str | bytes | int | float):
        return fingerprint(value)
    if id(value) in inside:  # an object that holds itself
        return "itself"
    return fingerprint([identity(part, files, (*inside, id(value))) for part in _parts(value)])


def _parts(value: Any) -> Any:
    if isinstance(value, Known):
        return [value.name]
    if isinstance(value, torch.nn.Module):  # its layout only: training changes the weights
        return repr(value), [(name, tuple(tensor.shape)) for name, tensor in value.state_dict().items()]
    if hasattr(value, "face_attributes"):
        return *mesh_arrays(value), face_labels(value)
    if isinstance(value, FunctionType):
        return value.__code__, value.__defaults__, value.__kwdefaults__, list(captured(value).values())
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, BuiltinFunctionType):  # torch.relu's repr holds an address
        return [repr(value).partition(" at 0x")[0]]
    if isinstance(value, np.random.Generator):  # and so does this one's
        return [repr(value.bit_generator.seed_seq)]
    if hasattr(type(value), "columns") and hasattr(value, "to_csv"):  # a DataFrame: value[0] is no row
        return [value.to_csv()]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, type) or not (hasattr(value, "__dict__") or hasattr(value, "__getitem__")):
        return [repr(value)]
    if hasattr(value, "__len__") and hasattr(value, "__getitem__") and not hasattr(value, "points"):
        return (value[index] for index in range(len(value)))
    if is_dataclass(value):  # its fields only: a tree also holds the tables that it has derived so far
        return type(value).__name__, [getattr(value, field.name) for field in fields(value)]
    return type(value).__name__, vars(value)
