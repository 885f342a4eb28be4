"""Lists a vLLM model's tensors and quantization methods, to write a shard or to check one.

The slicer and the worker that loads the shard both call this between the model's construction and
`process_weights_after_loading`.
"""

from collections import defaultdict

import torch


def stored_tensors(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Returns the tensors that a shard stores, as views of the model's own.

    Tied tensors appear once, under the name that stock vLLM's sharded_state loader expects.
    """
    by_storage: dict[object, dict[str, torch.Tensor]] = defaultdict(dict)
    for name, tensor in model.state_dict().items():
        if tensor.numel():
            by_storage[tensor.device, tensor.untyped_storage().data_ptr()][name] = tensor
    return {name: views[name] for views in by_storage.values() for name in _outermost(views)}


def _outermost(views: dict[str, torch.Tensor]) -> list[str]:
    """Names the views that lie inside no other contiguous view. Of equals, the first wins."""
    kept, covered_to = [], 0
    spans = {name: _byte_range(view) for name, view in views.items()}
    for name in sorted(
        views, key=lambda n: (spans[n][0], -spans[n][1], not views[n].is_contiguous(), n)
    ):
        if (end := spans[name][1]) > covered_to:
            kept.append(name)
            covered_to = end if views[name].is_contiguous() else covered_to
    return kept


def _byte_range(view: torch.Tensor) -> tuple[int, int]:
    last = sum((size - 1) * step for size, step in zip(view.shape, view.stride(), strict=True))
    first, width = view.storage_offset(), view.element_size()
    return first * width, (first + last + 1) * width


def quantization_methods(model: torch.nn.Module) -> dict[str, str]:
    """Returns the method of each quantized layer, which decides what that layer's bytes mean."""
    methods = {}
    # The Transformers back end cuts some tensors differently from vLLM's own models, to the same
    # shapes.
    if any(".models.transformers" in kind.__module__ for kind in type(model).__mro__):
        methods["*"] = "vLLM's Transformers back end"
    for name, layer in model.named_modules():
        method = getattr(layer, "quant_method", None)
        if method is None or "Unquantized" in type(method).__name__:
            continue
        # compressed-tensors has one method for many formats, told apart by the scheme.
        parts = (method, getattr(layer, "scheme", None))
        methods[name] = "/".join(type(part).__name__ for part in parts if part is not None)
    return methods
