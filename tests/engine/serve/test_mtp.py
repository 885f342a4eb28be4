"""A checkpoint's own multi-token-prediction layer drafts from the shards."""

import numpy as np

from shardlift.artifact.manifest import parse_manifest
from shardlift.contract.model import Source
from shardlift.sources.inspection import open_model
from tests.engine.serve.replicas import (
    SMALL,
    accepted_share,
    draft_counts,
    greedy,
    preprocess,
    serve_task,
)
from tests.support.checkpoints import LLAMA, llama_shapes, write_checkpoint
from tests.support.slicing import tensors_in

MTP = '--speculative-config={"method":"mtp","num_speculative_tokens":1}'
GLM = LLAMA | {
    "architectures": ["Glm4MoeForCausalLM"], "model_type": "glm4_moe", "torch_dtype": "bfloat16",
    "num_hidden_layers": 1, "num_nextn_predict_layers": 1, "first_k_dense_replace": 0,
    "n_routed_experts": 2, "n_shared_experts": 1, "num_experts_per_tok": 1,
    "moe_intermediate_size": 128, "n_group": 1, "topk_group": 1,
}  # fmt: skip


def glm_whose_drafter_is_always_right(folder):
    """Writes a GLM checkpoint whose MTP layer always predicts the model's next token.

    No layer changes the hidden state, so each token alone decides the next.
    """
    shapes = {
        n: s for n, s in llama_shapes(GLM | {"num_hidden_layers": 2}).items() if "mlp" not in n
    }
    for layer in ("model.layers.0.mlp", "model.layers.1.mlp"):
        shapes |= {f"{layer}.gate.weight": (2, 128), f"{layer}.gate.e_score_correction_bias": (2,)}
        for expert in ("experts.0", "experts.1", "shared_experts"):
            shapes |= {
                f"{layer}.{expert}.{x}_proj.weight": (128, 128) for x in ("gate", "up", "down")
            }
    tensors = {name: np.full(shape, "norm" in name, np.float32) for name, shape in shapes.items()}
    words = np.random.default_rng(0).standard_normal((300, 128), np.float32)
    head = np.roll(words, 1, axis=0)
    drafter = dict.fromkeys(("enorm", "hnorm", "shared_head.norm"), np.ones(128, np.float32))
    drafter |= {"embed_tokens": words, "shared_head.head": head}
    drafter["eh_proj"] = np.eye(128, 256, dtype=np.float32)
    tensors |= {"model.embed_tokens.weight": words, "lm_head.weight": head}
    tensors |= {f"model.layers.1.{name}.weight": each for name, each in drafter.items()}
    return write_checkpoint(folder, GLM, tensors)


def test_the_drafter_is_sliced_served_and_merged(start, engine_environment, tmp_path):
    source = glm_whose_drafter_is_always_right(tmp_path / "source")
    artifact = preprocess(source, tmp_path / "a", engine_environment, "--tp-degree=1", "--", MTP)
    manifest = parse_manifest((artifact / "tp1/manifest.json").read_bytes())
    assert (manifest.format_version, manifest.shard(0, 0).mtp.path) == (2, "mtp-00000.safetensors")

    replica = start(serve_task(artifact, engine_args=(*SMALL, MTP))).wait_ready()
    before = draft_counts(replica.url)
    assert greedy(replica.client, tokens=8) == "tuvwxyz{"
    assert accepted_share(replica.url, since=before) == 1
    assert (replica.report().weights, replica.report().fallback) == ("Shards", None)

    open_model(Source(uri=str(artifact))).merge(tmp_path / "merged")
    assert "model.layers.1.eh_proj.weight" in tensors_in(tmp_path / "merged")
