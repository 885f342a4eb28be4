"""On a CPU, registers vLLM's replacements for Triton kernels once, before any fork.

Registering visits every object of every module, so a forked process that did it would copy most of
its memory.

Private vLLM names, tried on 0.33.0: `Platform.register_triton_kernel_overrides`.
"""


def register_once() -> None:
    from vllm.platforms import current_platform

    if current_platform.is_cpu():
        current_platform.register_triton_kernel_overrides()
        current_platform.register_triton_kernel_overrides = lambda: None
