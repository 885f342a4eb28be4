"""Makes the stand-in fail as vLLM does: it logs the cause first, and then a vaguer traceback."""

import os
import sys

CAUSES = {
    "crash": "RuntimeError: the stand-in engine was told to crash",
    "gpu-oom": (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.96 GiB. GPU 0 has a total "
        "capacity of 21.98 GiB of which 1.02 GiB is free."
    ),
    "no-kv-cache": (
        "ValueError: To serve at least one request with the model's max seq len (131072), 16.0 GiB "
        "KV cache is needed, which is larger than the available KV cache memory (3.2 GiB)."
    ),
}
AFTERMATH = "RuntimeError: Engine core initialization failed. See root cause above."


class EngineDeadError(Exception):
    pass


def fail_if_due(model, requests_answered):
    fault = os.environ.get("STANDIN_FAIL")
    if os.environ.get("STANDIN_FAIL_MODEL", model) != model:
        return
    if not fault or requests_answered < int(os.environ.get("STANDIN_FAIL_AFTER", 0)):
        return
    if fault == "core":
        raise EngineDeadError
    if fault == "host-oom":
        hoard = [b"x" * (64 << 20) for _ in range(64)]
        sys.exit(f"The stand-in took {len(hoard) * 64} MiB and lived. Set a lower memory limit.")
    for process, error in (("EngineCore pid=2", CAUSES[fault]), ("APIServer pid=1", AFTERMATH)):
        for line in (
            "Traceback (most recent call last):",
            '  File "core.py", line 1, in run',
            error,
        ):
            print(f"({process}) {line}", file=sys.stderr, flush=True)
    os._exit(1)
