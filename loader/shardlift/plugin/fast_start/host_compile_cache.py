"""On a CPU, lets vLLM use the compiled model that an earlier start has saved.

vLLM loads that model and then calls its `finalize_loading`, which only the GPU's compiler back end
provides. Without that method it discards the model, and traces it again.

Private names, tried on vLLM 0.33.0 and torch 2.13: `_artifacts.compiled_fn` of what
`torch.compiler.load_compiled_function` returns.
"""

from typing import Any


def load_saved_model() -> None:
    from vllm.platforms import current_platform

    if not current_platform.is_cpu():
        return
    import torch

    original = torch.compiler.load_compiled_function

    def load(*arguments: Any, **options: Any) -> Any:
        loaded = original(*arguments, **options)
        function = loaded._artifacts.compiled_fn
        # Freezing builds the weights into the compiled model, where no checksum covers them.
        if not torch._inductor.config.freezing and not hasattr(function, "finalize_loading"):
            function.finalize_loading = lambda _config: None
        return loaded

    torch.compiler.load_compiled_function = load
