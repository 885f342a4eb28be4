import pytest

from shardlift.contract.arguments import layout_arguments, wants_mtp


def test_arguments_that_leave_tensors_alone_are_dropped():
    assert layout_arguments(["--enforce-eager", "--max-num-seqs", "4", "--no-x"]) == ()
    assert layout_arguments([]) == ()


def test_spellings_of_one_layout_agree():
    short = ["-q", "fp8", "-ep", "--hf_overrides", '{"b": 1, "a": 2}', "--seed", "1"]
    long = ['--hf-overrides={"a":2,"b":1}', "--enable-expert-parallel", "--quantization=fp8"]
    assert layout_arguments(short) == layout_arguments(long) == tuple(sorted(long))


def test_the_last_use_of_a_flag_wins():
    arguments = ["-ep", "-q", "awq", "--no-enable-expert-parallel", "-q", "gptq"]
    assert layout_arguments(arguments) == ("--quantization=gptq",)


def test_dotted_keys_keep_their_underscores():
    picked = layout_arguments(["--hf_overrides.num_hidden_layers", "1"])
    assert picked == layout_arguments(picked) == ("--hf-overrides.num_hidden_layers=1",)


def test_prefixes_and_negations_mean_what_they_mean_to_vllm():
    typed = ["--hf-override", '{"a": 1}', "-qfp8", "-ep", "--disable-expert-par", "--language-m"]
    assert layout_arguments(typed) == (
        '--hf-overrides={"a":1}',
        "--language-model-only",
        "--quantization=fp8",
    )


def test_keys_whose_order_matters_are_merged():
    typed = ["--hf-overrides.names+", "a", "--hf-overrides.names+=b,c"]
    assert layout_arguments(typed) == ('--hf-overrides={"names":["a","b","c"]}',)


@pytest.mark.parametrize(
    "typed",
    [
        ["--speculative-config", '{"method": "mtp", "num_speculative_tokens": 2}'],
        ["-sc", '{"method": "deepseek_mtp", "quantization": null}'],
        ["--speculative_config.method=qwen3_next_mtp", "--speculative-config.max_model_len=9"],
        ["--spec-method", "mtp", "--spec-tokens", "1"],
    ],
)
def test_every_way_to_ask_for_mtp_layers_shares_shards(typed):
    picked = layout_arguments(typed)
    assert picked == layout_arguments(picked) == ('--speculative-config={"method":"mtp"}',)
    assert wants_mtp(picked)
    assert layout_arguments(typed, has_draft=True) == ()


def test_keys_that_change_mtp_tensors_are_kept():
    assert layout_arguments(["-sc.method=mtp", "-sc.draft-tensor-parallel-size=1"]) == (
        '--speculative-config={"draft_tensor_parallel_size":1,"method":"mtp"}',
    )


@pytest.mark.parametrize(
    "config", ['{"method": "ngram"}', '{"method": "mtp", "model": "a/b"}', "[]", "{", "None"]
)
def test_other_speculation_leaves_the_shards_alone(config):
    assert layout_arguments(["-sc", config]) == ()
    assert not wants_mtp(["-sc", config])
