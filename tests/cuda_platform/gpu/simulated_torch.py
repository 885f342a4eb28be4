"""torch and Triton on a GPU that is not there. Whatever would start CUDA starts the stand-in."""

import contextlib
import ctypes
import os
import sys
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext

DRIVER = ctypes.CDLL("libcuda.so.1")
CAPABILITY = divmod(int(os.environ["GPU_CAPABILITY"]), 10)
MEMORY = int(os.environ["GPU_GIB"]) << 30
SHARED_MEMORY = {(8, 0): 166912, (8, 9): 101376}.get(CAPABILITY, 232448)
PROPERTIES = SimpleNamespace(
    name=os.environ["GPU_NAME"],
    major=CAPABILITY[0],
    minor=CAPABILITY[1],
    total_memory=MEMORY,
    multi_processor_count=108,
    L2_cache_size=40 << 20,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=SHARED_MEMORY,
    shared_memory_per_multiprocessor=SHARED_MEMORY + 1024,
    max_threads_per_multi_processor=2048,
    regs_per_multiprocessor=1 << 16,
    warp_size=32,
    is_integrated=0,
    gcnArchName="",
    uuid="0",
)


def cuda_started():
    return bool(ctypes.c_int.in_dll(DRIVER, "cuda_started").value)


AT_BIRTH = {"forked": False, "cuda_started": False}
"""How this process began."""
os.register_at_fork(
    after_in_child=lambda: AT_BIRTH.update(forked=True, cuda_started=cuda_started())
)


def answering(answer):
    def call(*_, **__):
        DRIVER.cuInit(0)
        return answer

    return call


class Queue(contextlib.nullcontext):
    """A fake CUDA stream or event, on which nothing is ever pending."""

    cuda_stream = 0
    record = wait = wait_stream = synchronize = answering(None)
    priority_range = staticmethod(lambda: (0, -1))

    def __init__(self, *_, **__):
        super().__init__()
        DRIVER.cuInit(0)


def answer_questions():
    """Patches torch's and Triton's device queries, enough to import vLLM and configure it."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    answers = {
        "get_device_properties": PROPERTIES,
        "get_device_capability": CAPABILITY,
        "get_device_name": PROPERTIES.name,
        "mem_get_info": (MEMORY, MEMORY),
        "current_device": 0,
        "current_stream": SimpleNamespace(cuda_stream=0),
        "is_bf16_supported": True,
        **dict.fromkeys(("_lazy_init", "init", "set_device", "synchronize")),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, answering(answer))
    torch.cuda.is_initialized = cuda_started
    limits = {"max_shared_mem": SHARED_MEMORY, "multiprocessor_count": 108}
    target = GPUTarget("cuda", int(os.environ["GPU_CAPABILITY"]), 32)
    driver.set_active(
        SimpleNamespace(
            get_current_target=answering(target),
            get_current_device=answering(0),
            get_benchmarker=lambda: None,
            utils=SimpleNamespace(get_device_properties=answering(limits)),
        )
    )


def to_host(place):
    named = isinstance(place, str | torch.device) and str(place).startswith("cuda")
    return torch.device("cpu") if named or type(place) is int else place


class InHostMemory(TorchFunctionMode):
    """Puts GPU tensors in host memory, which is enough to build a model and load it.

    `empty` is zeroed, so that two builds can be compared.
    """

    def __init__(self):
        super().__init__()
        torch.cuda.Stream = torch.cuda.Event = torch.Event = Queue
        torch.cuda.is_current_stream_capturing = answering(False)
        torch.cuda.manual_seed_all = answering(None)
        for name in ("current_device_index", "empty_cache", "max_memory_allocated", "synchronize"):
            setattr(torch.accelerator, name, answering(0))
        # Humming, a library of kernels, asks the driver through an extension of its own.
        device = SimpleNamespace(sm_version=int(os.environ["GPU_CAPABILITY"]))
        sys.modules["humming._device_info"] = SimpleNamespace(_DeviceInfo=answering(device))
        enter = DeviceContext.__init__
        DeviceContext.__init__ = lambda context, device: enter(context, to_host(device))

    def __torch_function__(self, function, types, args=(), kwargs=None):
        options = {key: value for key, value in (kwargs or {}).items() if key != "pin_memory"}
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function is torch.Tensor.to and len(args) > 1:
            args = (args[0], to_host(args[1]), *args[2:])
        if "device" in options:
            options["device"] = to_host(options["device"])
        return (torch.zeros if function is torch.empty else function)(*args, **options)
