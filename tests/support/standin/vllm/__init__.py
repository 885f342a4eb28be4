"""A stand-in for vLLM's server, for faults and load that the real one cannot give on demand.

It runs in the engine's environment with this package's folder first on the path, computes nothing
and starts in a second. It reads its weights from the feed, and throws them away.
tests/engine/test_standin_contract.py checks that it behaves like the real server.

STANDIN_START_SECONDS  how long it takes to start (0)
STANDIN_TOKEN_SECONDS  how long each token takes (0.01)
STANDIN_WORD           the text of every token (word)
STANDIN_FAIL           crash, gpu-oom, no-kv-cache, host-oom (which needs a memory limit under
                       4 GiB), or core (the server outlives its engine)
STANDIN_MISMATCH       why shards do not fit its device (they do)
STANDIN_PLACE          the pod whose ranks it asks for, as Ray may choose (its own)
STANDIN_FAIL_AFTER     how many requests it answers before it fails (0: it fails while starting)
STANDIN_FAIL_MODEL     the only served name that fails (any)
STANDIN_WAKE_FAILS     if set, it does not wake
STANDIN_WAKE_GARBLES   if set, it generates different tokens after a wake

After SIGUSR1 or `POST /standin/hang`, its core hangs while /health goes on answering. SIGUSR2 lets
it go on.

An adapter that is added while it runs is refused if its config has the word "refused".
An answer's `system_fingerprint` is the host's name, which tells the pod that gave it.
"""

__version__ = "0.33.0.dev0"
