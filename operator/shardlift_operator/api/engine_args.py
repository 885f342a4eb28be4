"""The vLLM flags that `engine.args` may not hold.

Each of them either has a field of its own in the spec, or would make a replica unreachable.
"""

import re

from shardlift_operator.api.base import Rule

# Each entry holds the flags, a pattern for their spellings, and what to do instead. The API server
# cannot run our argument parser, so its rules match only the usual spellings. The operator and
# `shardlift check` refuse all others.
_RESERVED = (
    (("--tensor-parallel-size",), r"-tp|--tensor[-_]p[-_a-z]*", "set parallelism.tensor"),
    (("--pipeline-parallel-size",), r"-pp|--pipeline[-_a-z]*", "set parallelism.pipeline"),
    (("--prefill-context-parallel-size",), r"-pcp|--prefill[-_]context[-_a-z]*",
     "set parallelism.context"),
    (("--data-parallel-size",), r"-dp|--data[-_]parallel[-_]size", "set scaling.minReplicas"),
    (("--nnodes", "--node-rank"), r"-n|--nnodes|--node[-_]rank", "set parallelism.nodes"),
    (("--distributed-executor-backend",), r"--distributed[-_]e[-_a-z]*", "set engine.executor"),
    (("--model", "--load-format"), r"--model|--load[-_]f[a-z]*", "set model.source"),
    (("--revision",), r"--revision", "set model.revision"),
    (("--served-model-name",), r"--served[-_a-z]*", "set model.servedName"),
    (("--dtype",), r"--dtype", "set model.dtype"),
    (("--max-model-len",), r"--max[-_]model[-_a-z]*", "set model.maxLength"),
    (("--trust-remote-code",), r"--trust[-_]rem[-_a-z]*", "set model.trustRemoteCode"),
    (("--lora-modules",), r"--lora[-_]modules", "set model.adapters"),
    (("--api-key",), r"--api[-_]key", "set engine.apiKeySecretRef"),
    (("--hf-token",), r"--hf[-_]token", "set model.secretRef"),
    (("--host", "--port", "--uds", "--headless", "--grpc"),
     r"--host|--port|--uds|--headless|--grpc", "reach the engine through its Service"),
    (("--config",), r"--config", "list the file's settings as arguments"),
)  # fmt: skip


def _refusal(flags: tuple[str, ...], spellings: str, fix: str) -> Rule:
    pattern = f"^({spellings})(=|$| )"
    return Rule(
        f"!has(self.args) || self.args.all(arg, !arg.matches(r'{pattern}'))",
        lambda engine: not any(re.match(pattern, arg) for arg in engine.args),
        f"engine.args must not hold {' or '.join(flags)}: {fix} instead",
    )


RESERVED_FLAGS = {flag: fix for flags, _, fix in _RESERVED for flag in flags}
"""Maps each reserved flag to what the user should do instead."""
RESERVED_ARGUMENT_RULES = tuple(_refusal(*reserved) for reserved in _RESERVED)
