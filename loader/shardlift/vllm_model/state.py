"""Records and restores what loading a checkpoint changes in a model, apart from tensor values.

vLLM's layers set attributes while they load, such as which biases they were given, and act on them
afterwards. No list of such attributes would stay complete. So the slicer compares every attribute
that can be reached from the model, before the load and after it. A change to a plain value on a
layer, a parameter or a quantization method is recorded, and repeated when the shard is loaded. Any
other change cannot be repeated, and makes the model unsliceable.
"""

import ast
import functools
import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch

_MODULE_MEMBERS = ("_modules", "_parameters", "_buffers")
_FOREIGN = ("builtins", "collections", "functools", "logging", "re", "threading", "torch", "typing")
_LONGEST_LITERAL = 1 << 14
_ABSENT = object()


@dataclass(frozen=True)
class _Owner:
    """An object that has attributes or items, and its path from the model."""

    path: str
    value: Any
    restorable: bool


@dataclass(frozen=True)
class StateChanges:
    recorded: dict[str, str]
    """The new values as Python literals, by the attribute's path from the model."""
    lost: list[str]
    """The paths of the changes that cannot be repeated."""


class StateWatch:
    """Takes a snapshot of a model's attributes, with which `changes` compares them later."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._before = [
            (owner, {key: _literal(v) or [v] for key, v in _members(owner.value).items()})
            for owner in _owners(model)
        ]

    def changes(self) -> StateChanges:
        changes = StateChanges({}, [])
        for owner, before in self._before:
            now = _members(owner.value)
            for key in {**before, **now}:
                value = now.get(key, _ABSENT)
                literal, was = _literal(value), before.get(key)
                same = _is_same(was[0], value) if isinstance(was, list) else literal == was
                if (same and key in before) or _is_rebuilt_on_use(owner.value, key):
                    continue
                path = f"{owner.path}.{key}".lstrip(".")
                if literal and owner.restorable and _can_hold(owner.value, key, literal):
                    changes.recorded[path] = literal
                else:
                    changes.lost.append(path)
        return changes


def restore_state(model: torch.nn.Module, recorded: Mapping[str, str]) -> str | None:
    """Sets the recorded attributes on a model. Returns a message if one of them cannot be set."""
    owners = (
        {each.path: each.value for each in _owners(model) if each.restorable} if recorded else {}
    )
    for path, literal in recorded.items():
        prefix, _, name = path.rpartition(".")
        if prefix not in owners or not _can_hold(owners[prefix], name, literal):
            return f"the model has no place for {path}, which loading the checkpoint sets"
        vars(owners[prefix])[name] = ast.literal_eval(literal)
    return None


def _can_hold(owner: Any, name: str, literal: str) -> bool:
    """Whether `name` can be restored as a plain attribute of `owner`.

    Layers, parameters and buffers cannot, since torch keeps them apart from attributes.
    """
    members = [vars(owner).get(each, ()) for each in _MODULE_MEMBERS]
    taken = name in _MODULE_MEMBERS or any(name in each for each in members)
    return not taken and not name.startswith("__") and len(literal) <= _LONGEST_LITERAL


def _owners(model: torch.nn.Module) -> Iterator[_Owner]:
    """Yields each object that can be reached from the model, once.

    The objects whose attributes can be restored come first, so that they get paths that are the
    same on any device.
    """
    queue = deque(_Owner(name, layer, True) for name, layer in model.named_modules())
    queue += (_Owner(name, tensor, True) for name, tensor in model.named_parameters())
    queue += (
        _Owner(f"{name}.{key}".lstrip("."), method, True)
        for name, layer in model.named_modules()
        for key in ("quant_method", "scheme")
        if hasattr(method := vars(layer).get(key), "__dict__")
    )
    seen = set()
    while queue:
        owner = queue.popleft()
        if id(owner.value) in seen:
            continue
        seen.add(id(owner.value))
        yield owner
        for key, value in (*_members(owner.value).items(), ("__class__", type(owner.value))):
            if id(value) not in seen and _has_members(value):
                queue.append(_Owner(f"{owner.path}.{key}".lstrip("."), value, False))


def _members(owner: Any) -> Mapping[Any, Any]:
    if isinstance(owner, dict):
        return owner
    if isinstance(owner, list | tuple | deque):
        return dict(enumerate(owner))
    if isinstance(owner, set | frozenset):
        return {id(each): each for each in owner}
    members = dict(vars(owner))
    if isinstance(owner, torch.nn.Module):
        for name in _MODULE_MEMBERS:
            members |= members.pop(name)
    return members


def _has_members(value: Any) -> bool:
    if isinstance(value, dict | list | tuple | deque | set | frozenset):
        return _literal(value) is None
    if isinstance(value, torch.nn.Module | torch.Tensor):
        return True
    if isinstance(value, FunctionType | MethodType | ModuleType) or not hasattr(value, "__dict__"):
        return False
    kind = value if isinstance(value, type) else type(value)
    return str(kind.__module__).partition(".")[0] not in _FOREIGN


def _is_same(before: Any, now: Any) -> bool:
    return before is now or (isinstance(before, MethodType) and before == now)


def _is_rebuilt_on_use(owner: Any, key: Any) -> bool:
    """Whether an attribute is a cached property.

    Such a value may depend on the device, and the serving worker computes it for itself.
    """
    descriptor = getattr(type(owner), key, None) if isinstance(key, str) else None
    return isinstance(descriptor, functools.cached_property)


def _literal(value: Any, depth: int = 0) -> str | None:
    """Returns a value as a Python literal, with the same text for equal values.

    Returns None unless `ast.literal_eval` would give the value back.
    """
    kind = type(value)
    if value is None or kind in (bool, int, str, bytes) or (kind is float and math.isfinite(value)):
        return repr(value)
    if kind not in (list, tuple, set, dict) or depth > 8:
        return None
    parts = []
    for item in value.items() if kind is dict else ((each,) for each in value):
        texts = [_literal(each, depth + 1) for each in item]
        if None in texts:
            return None
        parts.append(": ".join(filter(None, texts)))
    if kind is set:
        return "{" + ", ".join(sorted(parts)) + "}" if parts else "set()"
    opening, closing = repr(kind())[0], repr(kind())[1]
    return opening + "".join(f"{part}, " for part in parts).rstrip() + closing
