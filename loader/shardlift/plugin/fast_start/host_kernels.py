"""On a CPU, vLLM's stand-ins for Triton's kernels are put in place once, before any fork.

That visits every object of every module, so a fork that did it would copy most of its memory.

Private vLLM names, tried on 0.33.0: `Platform.register_triton_kernel_overrides`.
"""


def register_once() -> None:
    from vllm.platforms import current_platform

    if current_platform.is_cpu():
        current_platform.register_triton_kernel_overrides()
        current_platform.register_triton_kernel_overrides = lambda: None
