"""The variables and volumes of every container that runs the vLLM image."""

from shardlift.contract.layout import RUN_DIR, SCRATCH_DIR
from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.api.pool import PoolSpec
from shardlift_operator.api.settings import EngineDefaults
from shardlift_operator.controller.render.pod import Wiring, empty_dir, user_variables, variables

RUN_VOLUME = empty_dir("run", RUN_DIR)
SCRATCH_ON_NODE = empty_dir("scratch", SCRATCH_DIR)


def engine_environment(spec: DeploymentSpec | PoolSpec, defaults: EngineDefaults) -> Wiring:
    # NCCL needs more than the 64 MB of /dev/shm that a container gets by default.
    wiring = empty_dir("shm", "/dev/shm", medium="Memory")
    wiring += variables({"VLLM_NO_USAGE_STATS": "1"} | defaults.env)
    return wiring + user_variables([*spec.pod.env, *spec.engine.env])
