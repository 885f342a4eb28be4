"""Builds the environment variables that vLLM starts with, and registers our vLLM plugin."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from shardlift.container.api_keys import ApiKeys
from shardlift.container.placement import workers_per_node
from shardlift.contract import engine_channel, heartbeats
from shardlift.contract.layout import API_KEY_VARIABLE, POD_IP_VARIABLE
from shardlift.contract.tasks import ServeTask
from shardlift.launcher.ray_node import RAY_ENVIRONMENT, TOKEN_VARIABLE, ray_address

_PLUGIN = "shardlift"
_DEFAULTS = {
    # vLLM gives up on its engine after 10 minutes, which a large model on a slow link can take.
    "VLLM_ENGINE_READY_TIMEOUT_S": str(24 * 3600),
    # Use huge pages for large host tensors, since page faults are most of the cost of filling them.
    "THP_MEM_ALLOC_ENABLE": "1",
}


def own_address(task: ServeTask) -> str:
    """Returns this pod's IP address. It may be empty only in a replica of one pod."""
    return os.environ[POD_IP_VARIABLE] if task.group else os.environ.get(POD_IP_VARIABLE, "")


def api_keys(from_arguments: Sequence[str]) -> ApiKeys:
    """Returns the API keys given with --api-key, or else those from the pod's Secret."""
    if from_arguments:
        return ApiKeys("\n".join(from_arguments))
    return ApiKeys.from_environment(API_KEY_VARIABLE)


def engine_environment(task: ServeTask) -> dict[str, str]:
    """Returns the variables that vLLM gets in addition to the launcher's own.

    A default does not replace a value that the user has set.
    """
    defaults = dict(_DEFAULTS)
    if task.group or task.executor == "Ray":
        defaults["VLLM_HOST_IP"] = own_address(task) or "127.0.0.1"
    if task.executor == "Ray":
        defaults |= RAY_ENVIRONMENT
    environment = {name: value for name, value in defaults.items() if name not in os.environ}
    if task.executor == "Ray":
        environment["RAY_ADDRESS"] = ray_address(own_address(task) or "127.0.0.1")
        environment[TOKEN_VARIABLE] = os.environ.get(TOKEN_VARIABLE) or secrets.token_hex(32)
    # vLLM would read the key only once. Our middleware checks every route against the current keys
    # instead.
    environment[API_KEY_VARIABLE] = ""
    return environment


def pool_environment() -> dict[str, str]:
    """Returns the variables that every engine in a pool's pod needs before vLLM is imported."""
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in os.environ}
    # vLLM's development routes would let one model's clients wake that model while another model
    # has the GPU.
    return defaults | {API_KEY_VARIABLE: "", "VLLM_SERVER_DEV_MODE": "0"}


def plugin_environment(task: ServeTask, folder: Path, run: Path) -> dict[str, str]:
    """Installs the plugin in `folder`, and returns its variables, such as our sockets' paths."""
    return install_plugin(folder) | {
        engine_channel.CHANNEL_VARIABLE: str(folder / "channel"),
        heartbeats.SOCKET_VARIABLE: str(folder / heartbeats.SOCKET_NAME),
        engine_channel.RUN_VARIABLE: str(run),
        engine_channel.WORKERS_VARIABLE: str(workers_per_node(task)),
    }


def install_plugin(folder: Path) -> dict[str, str]:
    """Registers `shardlift.plugin` as a vLLM plugin, and returns the variables that enable it.

    vLLM loads a plugin in forked, spawned and Ray workers alike. No package is installed: an entry
    point only needs its metadata on the Python path, so that is written under `folder`.
    """
    metadata = folder / "plugin" / "shardlift_engine-0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: shardlift-engine\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(
        f"[vllm.general_plugins]\n{_PLUGIN} = shardlift.plugin.worker:register\n"
    )
    paths = [os.environ.get("PYTHONPATH"), str(metadata.parent)]
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    if "VLLM_PLUGINS" in os.environ:
        environment["VLLM_PLUGINS"] = f"{os.environ['VLLM_PLUGINS']},{_PLUGIN}"
    return environment
