"""vLLM's GPU worker and its allocator, with no model. Only their sleeping and waking are real.

The GPU's memory is host memory that is wiped when it is unmapped, and a lock that one engine holds
while it has any mapped. The weights repeat one byte, which is the only token that is ever said.
With GPU_CONTEXTS, an engine fits on the GPU only while at most that many are alive.
"""

import ctypes
import fcntl
import os
from pathlib import Path
from types import SimpleNamespace

import simulated_torch
import torch
from vllm.device_allocator import cumem, get_mem_allocator_instance
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker.gpu_worker import Worker
from vllm.v1.worker.worker_base import CompilationTimes

WEIGHT_BYTES = 65 << 20


class Sleeper(Worker):
    _mapped = False

    def _memory_info(self, *_):
        files = Path(os.environ["GPU_LOCK"]).parent.glob("context-*")
        alive = sum(Path("/proc", file.name.partition("-")[2], "exe").exists() for file in files)
        spare = (int(os.environ.get("GPU_CONTEXTS", 16)) - alive) << 20
        return spare + (0 if self._mapped else WEIGHT_BYTES), simulated_torch.MEMORY

    def init_device(self):
        assert simulated_torch.AT_BIRTH == {"forked": True, "cuda_started": False}
        self._gpu = os.open(os.environ["GPU_LOCK"], os.O_CREAT)
        cumem.python_create_and_map, cumem.python_unmap_and_release = self._map, self._unmap
        cumem.libcudart, cumem.PIN_MEMORY = SimpleNamespace(cudaMemcpy=ctypes.memmove), False
        torch.accelerator.synchronize = torch.accelerator.empty_cache = lambda *_: None
        torch.accelerator.get_memory_info = self._memory_info
        torch.cuda.host_memory_stats = dict
        Path(os.environ["GPU_LOCK"]).with_name(f"context-{os.getpid()}").touch()
        self.model_runner = SimpleNamespace(
            get_kv_cache_spec=dict,
            get_kv_cache_layer_configs=dict,
            reset_mm_cache=lambda: None,
            reset_encoder_cache=lambda: None,
            get_supported_tasks=lambda: ("generate",),
        )

    def _map(self, *_):
        fcntl.flock(self._gpu, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._mapped = True

    def _unmap(self, _device, size, address, _handle):
        ctypes.memset(address, 0, size)
        fcntl.flock(self._gpu, fcntl.LOCK_UN)
        self._mapped = False

    def load_model(self, **_):
        assert self.model_config.enable_cumem_allocator
        token = ord(self.model_config.served_model_name)
        self._weights = torch.full([WEIGHT_BYTES], token, dtype=torch.uint8)
        handle = (0, WEIGHT_BYTES, self._weights.data_ptr(), 0)
        allocator = get_mem_allocator_instance()
        self._map()
        allocator.current_tag = "weights"
        allocator.python_malloc_callback(handle)

    def initialize_from_config(self, *_):
        pass

    disable_extensible_kv_cache = initialize_from_config

    def compile_or_warm_up_model(self):
        return CompilationTimes(0, 0)

    def execute_model(self, scheduled):
        requests = list(scheduled.num_scheduled_tokens)
        fields = {"sampled_token_ids": [self._weights[-1:].tolist() for _ in requests]}
        if "req_id_to_index" in ModelRunnerOutput.__dataclass_fields__:  # before 0.35
            fields["req_id_to_index"] = {request: place for place, request in enumerate(requests)}
        return ModelRunnerOutput(requests, **fields)
