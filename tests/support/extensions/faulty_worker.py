"""A worker extension with which a test makes real vLLM's next step or wake slow, or hang.

Put this folder on the engine's path, and write the name of a function below into the file that
FAULT_FILE names. The first worker to see the file takes it.
"""

import contextlib
import ctypes
import itertools
import os
import time
from pathlib import Path

import torch

LONG_SECONDS = 40


def spin():
    """Hangs as a stuck GPU call does: at full CPU, in native code, and without the GIL."""
    libc, lock = ctypes.CDLL(None), ctypes.byref(ctypes.c_int())
    libc.pthread_spin_init(lock, 0)
    while True:
        libc.pthread_spin_lock(lock)


def compile_kernels():
    """Compiles new kernels with torch.compile and the C++ compiler, for LONG_SECONDS."""
    deadline = time.monotonic() + LONG_SECONDS
    for number in itertools.count(time.time_ns() % 1_000_000):  # so that no cache has them
        torch.compile(eval(f"lambda x: x.sin() * {number}"))(torch.ones(64))
        if time.monotonic() > deadline:
            return


def pause():
    time.sleep(LONG_SECONDS)


def after_fault(method):
    file = Path(os.environ["FAULT_FILE"])

    def call(*arguments, **options):
        with contextlib.suppress(FileNotFoundError):
            taken = file.rename(file.with_suffix(".taken"))
            globals()[taken.read_text()]()
        return method(*arguments, **options)

    return call


class Faults:
    def init_worker_extension(self):
        self.execute_model, self.wake_up = map(after_fault, (self.execute_model, self.wake_up))
