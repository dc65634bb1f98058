"""What makes a run this run. A checkpoint is resumed only if all of it is unchanged."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch

from ..data.cache import fingerprint
from ..geometry.shape import face_labels, mesh_arrays


def identity(value: Any, inside: tuple[int, ...] = ()) -> str:
    """A fingerprint of examples, settings or functions, by their content and not their place in memory."""
    if value is None or isinstance(value, torch.Tensor | np.ndarray | np.generic | str | bytes | int | float):
        return fingerprint(value)
    if id(value) in inside:  # an object that holds itself
        return "itself"
    return fingerprint([identity(part, (*inside, id(value))) for part in _parts(value)])


def _parts(value: Any) -> Any:
    if isinstance(value, torch.nn.Module):  # its layout only: training changes the weights
        return repr(value), [(name, tuple(tensor.shape)) for name, tensor in value.state_dict().items()]
    if hasattr(value, "face_attributes"):
        return *mesh_arrays(value), face_labels(value)
    if isinstance(value, FunctionType):
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, captured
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
