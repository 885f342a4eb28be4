import pytest

from shardlift.contract.model import Degree, ModelSettings
from shardlift.contract.reports import PinnedAdapter, PinnedDraft, TerminationMessage
from shardlift.errors import ShardliftError
from shardlift.sources.facts import check_degree, describe_model

LLAMA_70B = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 80,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
    "torch_dtype": "bfloat16",
}


def facts_of(config, **settings):
    return describe_model(config, {}, ModelSettings(**settings), identity="x", source_bytes=1000)


@pytest.mark.parametrize(
    "config", [LLAMA_70B, {"architectures": ["Llava"], "text_config": LLAMA_70B}]
)
def test_a_degree_that_does_not_divide_the_heads_is_refused_with_those_that_do(config):
    with pytest.raises(ShardliftError, match=r"TP degree 3\. Use one of 1, 2, 4, 8, 16, 32, 64\."):
        check_degree(facts_of(config), Degree(tensor=3))


def test_more_stages_than_layers_are_refused():
    check_degree(facts_of(LLAMA_70B), Degree(pipeline=80))
    with pytest.raises(ShardliftError, match="80 layers"):
        check_degree(facts_of(LLAMA_70B), Degree(pipeline=81))


@pytest.mark.parametrize(
    ("changes", "degrees"),
    [
        (
            {"num_attention_heads": 28, "num_key_value_heads": 4, "intermediate_size": 448},
            (1, 2, 4),
        ),
        ({"num_attention_heads": 9, "num_key_value_heads": 3, "intermediate_size": 1536}, (1, 3)),
        ({"moe_intermediate_size": 12}, (1, 2, 4)),
        (
            {
                "intermediate_size": 11008,
                "quantization_config": {"quant_method": "awq", "group_size": 128},
            },
            (1, 2),
        ),
    ],
)
def test_kv_heads_vocabulary_experts_and_groups_limit_the_degrees(changes, degrees):
    assert facts_of(LLAMA_70B | changes).tensor_degrees == degrees


def test_a_nested_config_falls_back_on_the_defaults_that_it_was_saved_without():
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "num_hidden_layers": 34}
    facts = facts_of({"model_type": "gemma3", "text_config": text | {"sliding_window": 1024}})
    assert (facts.attention_heads, facts.kv_heads, facts.head_size) == (8, 4, 256)
    assert (facts.full_attention_layers, facts.sliding_layers) == (5, 29)


WINDOW = {"sliding_window": 128}
FAMILIES = [
    ({"attention_chunk_size": 8192, "no_rope_layers": [1, 1, 1, 0] * 20}, (20, 60)),
    ({"attention_chunk_size": 8192, "layer_types": ["chunked_attention", "new"] * 40}, (40, 40)),
    (WINDOW, (0, 80)),
    (WINDOW | {"use_sliding_window": False}, (None, 0)),
    (WINDOW | {"use_sliding_window": True, "max_window_layers": 70}, (70, 10)),
    (WINDOW | {"sliding_window_pattern": "LLLG"}, (20, 60)),
    (WINDOW | {"hybrid_layer_pattern": [0, 1, 1, 1] * 20}, (20, 60)),
    (WINDOW | {"sliding_window_pattern": 5, "num_kv_shared_layers": 30}, (10, 40)),
    (WINDOW | {"compress_ratios": [0, 0, *[4, 128] * 39]}, (11, 80)),
    ({"attn_layer_period": 8, "attn_layer_offset": 4}, (10, 0)),
    ({"attn_layer_indices": [9, 18, 27]}, (3, 0)),
    ({"attn_type_list": [0, 0, 0, 1] * 20}, (20, 0)),
    ({"linear_attn_config": {"full_attn_layers": [4, 80]}}, (2, 0)),
    ({"layers_block_type": ["mamba", "hybrid"] * 40}, (40, 0)),
    ({"block_configs": [{"attention": {"no_op": True}}, {"attention": {}}] * 40}, (40, 0)),
]


@pytest.mark.parametrize(("changes", "layers"), FAMILIES)
def test_each_familys_way_to_name_full_and_windowed_layers_is_read(changes, layers):
    facts = facts_of(LLAMA_70B | changes)
    assert (facts.full_attention_layers, facts.sliding_layers) == layers


def test_recurrent_states_and_sparse_indexes_are_counted():
    linear = {
        "linear_num_value_heads": 32,
        "linear_key_head_dim": 128,
        "linear_value_head_dim": 128,
    }
    hybrid = facts_of(LLAMA_70B | linear | {"full_attention_interval": 4})
    assert hybrid.state_bytes == 60 * (2 << 20)
    assert (
        facts_of(LLAMA_70B | {"kv_lora_rank": 512, "index_head_dim": 128}).index_bytes == 80 * 132
    )


def test_whisper_caches_its_decoders_layers_and_the_encoders_output():
    sizes = {"d_model": 1280, "num_hidden_layers": 32, "decoder_layers": 4}
    lengths = {"max_source_positions": 1500, "max_target_positions": 448}
    facts = facts_of({"model_type": "whisper", "decoder_attention_heads": 20} | sizes | lengths)
    assert (facts.layers, facts.kv_heads, facts.head_size) == (4, 20, 64)
    assert (facts.length_limit, facts.encoder_tokens) == (448, 1500)


def test_the_largest_facts_leave_room_for_every_adapter_in_a_termination_message():
    keys = ["kv_lora_rank", "index_head_dim", "mamba_d_state", "mamba_d_ssm", "sliding_window"]
    keys += ["global_head_dim", "swa_head_dim", "max_source_positions", "decoder_layers"]
    config = LLAMA_70B | dict.fromkeys(keys, 10**12) | {"layer_types": ["hybrid", "mamba"] * 9999}
    facts = facts_of(config | {"architectures": [1000 * "A"]})
    pinned = PinnedAdapter(identity=64 * "0", revision=40 * "0", rank=512)
    outcome = TerminationMessage(
        model=facts.model_copy(update=pinned.model_dump()),
        adapter_sources={f"{n:040}": pinned for n in range(16)},
        draft=PinnedDraft(**pinned.model_dump(), weight_bytes=10**12),
    )
    assert len(outcome.model_dump_json(exclude_none=True)) < 4096


def test_overrides_reach_into_a_nested_config():
    nested = {"architectures": ["Llava"], "text_config": LLAMA_70B}
    facts = facts_of(nested, layout_args=("--hf-overrides.text_config.num_hidden_layers=2",))
    assert (facts.layers, facts.attention_heads) == (2, 64)


def test_gpt2_spells_its_sizes_differently():
    facts = facts_of({"model_type": "gpt2", "n_embd": 768, "n_head": 12, "n_layer": 6})
    assert (facts.layers, facts.kv_heads, facts.head_size) == (6, 12, 64)


def test_latent_attention_and_yarn():
    rope = {"type": "yarn", "factor": 40, "original_max_position_embeddings": 4096}
    latent = {"kv_lora_rank": 512, "qk_rope_head_dim": 64, "rope_scaling": rope}
    facts = facts_of(LLAMA_70B | latent | {"max_position_embeddings": 163840})
    assert (facts.latent_size, facts.max_length) == (576, 163840)


def test_weights_are_counted_in_the_dtype_that_is_served():
    assert facts_of(LLAMA_70B, dtype="float32").weight_bytes == 2000
    wide = LLAMA_70B | {"torch_dtype": "float32"}
    assert (facts_of(wide).dtype, facts_of(wide).weight_bytes) == ("bfloat16", 500)
    for task in ("Embed", "Rerank", "Classify"):
        assert facts_of(wide, task=task).dtype == "float16"
    assert facts_of(wide, task="Transcribe").dtype == "bfloat16"
    assert facts_of(wide | {"model_type": "gemma3_text"}, task="Embed").dtype == "bfloat16"
    with pytest.raises(ShardliftError, match="overflows in float16"):
        facts_of(wide | {"model_type": "gemma2"}, dtype="half")
    with pytest.raises(ShardliftError, match="int8 is not a dtype"):
        facts_of(wide, dtype="int8")


@pytest.mark.parametrize("value", [None, "x", -1, 1.5, [], {}, [None], True, 10**30])
def test_values_of_the_wrong_kind_never_crash(value):
    keys = [*LLAMA_70B, "text_config", "quantization_config", "rope_scaling", "layer_types"]
    keys += [key for changes, _ in FAMILIES for key in changes]
    for key in keys:
        config = LLAMA_70B | {"model_type": "x", "sliding_window": 8, key: value}
        assert facts_of(config).tensor_degrees[0] == 1
