"""Paths, ports and commands inside the pods."""

RUN_DIR = "/shardlift/run"
"""The volume that a pod's containers share, for Shardlift's code, sockets, small model files and
caches.
"""
CODE_NAME = "code"
CODE_DIR = f"{RUN_DIR}/{CODE_NAME}"
BUFFER_DIR = "/shardlift/buffer"
"""The memory-backed volume through which weights stream. Its size is the task's `buffer_bytes`."""
SCRATCH_DIR = "/shardlift/scratch"
"""The volume on disk, for small files, downloaded checkpoints, and what slicing cannot stream."""
NODE_CACHE_DIR = "/shardlift/node-cache"
"""The volume of `loader.cache`, which only the loader mounts."""
CLAIMS_DIR = "/shardlift/claims"
"""pvc://claim/path is mounted read-only at CLAIMS_DIR/claim/path."""
SECRETS_DIR = "/shardlift/secrets"

HTTP_PORT = 8000
REPORT_PORT, REPORT_PATH = 8001, "/report"
READY_PORT, READY_PATH = 8002, "/ready"
LIVE_PORT, LIVE_PATH = 8002, "/live"
GROUP_PORT = 8003
"""The port on which the leader of a replica that spans pods listens for the other pods."""
RAY_PORT = 6379
RAY_AGENT_PORTS = range(RAY_PORT + 1, RAY_PORT + 5)
RAY_CLIENT_PORT = 10001
"""The port on which Ray's head listens for Ray Client, if the engine's image has that."""
TORCH_MASTER_PORT = 29501
"""The default of vLLM's --master-port, where the ranks of several nodes meet without Ray."""

CA_VARIABLE = "SHARDLIFT_CA_FILE"
"""Names a file of certificate authorities that are trusted in addition to the public ones."""
NODE_INDEX_VARIABLE = "SHARDLIFT_NODE_INDEX"
POD_IP_VARIABLE = "SHARDLIFT_POD_IP"
API_KEY_VARIABLE = "VLLM_API_KEY"
GATEWAY_KEY_VARIABLE = "SHARDLIFT_GATEWAY_KEY_FILE"
"""Names a file with the key that the namespace's gateways send. The file may be absent, or appear
later.
"""

UNROUTE_SECONDS = 5
"""How long a terminating pod goes on taking requests, while proxies learn that it is gone."""
DEREGISTRATION_VARIABLE = "SHARDLIFT_DEREGISTRATION_FILE"
"""Names a file with the seconds that take the place of UNROUTE_SECONDS in this replica."""

# The engine's image lacks this package, so its command waits for the pod's other container to copy
# the package to CODE_DIR. That saves the second or two that the kubelet spends on one more init
# container. The command installs a SIGTERM handler, since process 1 ignores the signal without one.
_BOOTSTRAP = f"""\
import os, runpy, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
while not os.path.isdir("{CODE_DIR}"):
    time.sleep(0.02)
sys.path.insert(0, "{CODE_DIR}")
os.environ["PYTHONPATH"] = ":".join(filter(None, ["{CODE_DIR}", os.environ.get("PYTHONPATH")]))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""

INSPECT_COMMAND = ("python", "-m", "shardlift.preprocess.inspect_job")
PREPROCESS_COMMAND = ("python", "-m", "shardlift.preprocess")
LOADER_COMMAND = ("python", "-m", "shardlift.loader")
SLICER_COMMAND = ("python3", "-c", _BOOTSTRAP, "shardlift.slicer")
ENGINE_COMMAND = ("python3", "-c", _BOOTSTRAP, "shardlift.launcher")


def key_file_variable(key_variable: str) -> str:
    """Returns the variable that names the mounted file of the Secret behind `key_variable`."""
    return f"SHARDLIFT_{key_variable}_FILE"
