"""What loading a checkpoint leaves behind in a model, apart from its tensors' values.

vLLM's layers take notes while they load, such as which biases came, and act on them afterwards.
No list of such names would stay complete. So the slicer looks at every attribute that can be
reached from the model, before the load and after it. A change to a plain value on a layer, a
parameter or a quantization method is recorded, and made again when the shard is loaded. Any other
change cannot be, and makes the model unsliceable.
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
    """Something that has attributes or items."""

    path: str
    value: Any
    restorable: bool


@dataclass(frozen=True)
class StateChanges:
    recorded: dict[str, str]
    """Python literals, by the attribute's path from the model."""
    lost: list[str]


class StateWatch:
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
    """Returns what has no place in this model, if anything."""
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
    """Layers, parameters and buffers are kept apart from attributes, and cannot be set so."""
    members = [vars(owner).get(each, ()) for each in _MODULE_MEMBERS]
    taken = name in _MODULE_MEMBERS or any(name in each for each in members)
    return not taken and not name.startswith("__") and len(literal) <= _LONGEST_LITERAL


def _owners(model: torch.nn.Module) -> Iterator[_Owner]:
    """Each once. Those that can be restored come first, by paths that hold on any device."""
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
    """Such a value may depend on the device, and the serving one works it out for itself."""
    descriptor = getattr(type(owner), key, None) if isinstance(key, str) else None
    return isinstance(descriptor, functools.cached_property)


def _literal(value: Any, depth: int = 0) -> str | None:
    """The same text for equal values. None unless `ast.literal_eval` gives the value back."""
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
