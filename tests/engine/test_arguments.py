"""The reader of arguments, its table of flags and the length limit, against real vLLM.

When a release's flags differ from the table, see tests/support/flag_table.py.
"""

import json
import random

import pytest

from sandbox import paths
from shardlift.contract.argument_checks import argument_problems
from shardlift.contract.arguments import layout_arguments, read_arguments
from shardlift.contract.flag_table import RELEASES
from shardlift.contract.flags import flags_of
from shardlift.contract.model import ModelSettings
from shardlift.sources.facts import describe_model
from tests.support.flag_table import ask_vllm, row, rows_by_release
from tests.support.model_configs import QWEN3_8B, YARN

NEWEST_PYTHON = paths.CACHE / "engine-newest/venv/bin/python"
LINES = 3000
VALUES = {
    "int": ["1", "32", " 7", "1_0"],
    "float": ["0.5", "1", "5e-1"],
    "size": ["4096", "8K", "25.6k", "1g"],
    "length": ["auto", "-1", "32K"],
    "text": ["a", "a_b.c", "a b", "x=y", "-3", ""],
    "json": ['{"a": 1}', '{"a": {"b": [1]}, "c_d": "e"}', "{}"],
    "config": ["{}"],
}
DOTTED = [".a", ".a.b", ".c_d", ".list+"]
DOTTED_VALUES = ["1", "x,y", "true", "2k", '{"b": 2}', "[3]", "1.5", "--seed"]
NOISE = ["stray", "--nope", "-z", "--seed 1", " --seed=1", "-O", "-O2", "-O=1", "-0.5", "1.5K", "{"]
# Their actions do more than store a value, or their choices depend on the device.
LEFT_OUT = {"--help", "--config", "--model", "--lora-modules", "--device-ids", "--log-config-file"}
LEFT_OUT |= {"--middleware", "--mm-processor-device"}
FAVOURITES = ["--hf-overrides", "--quantization", "--enable-expert-parallel", "--api-key"]
FAVOURITES += ["--limit-mm-per-prompt", "--diffusion-config", "--max-num-batched-tokens"]
# vLLM's parser takes these, and vLLM then stops or drops what was meant.
DELIBERATE = ("only with", "several forms", "must be at least")

LONG_ROPE = {"rope_type": "longrope", "short_factor": 64 * [1.0], "long_factor": 64 * [2.0]}
LENGTHS = [
    ({}, {}),
    ({"rope_scaling": YARN}, {}),
    ({}, {"rope_parameters": YARN}),
    ({}, {"rope_parameters": YARN, "max_position_embeddings": 131072}),
    ({}, {"rope_scaling": {"rope_type": "linear", "factor": 2.0}}),
    ({"rope_scaling": {"type": "dynamic", "factor": 3.0}}, {}),
    ({"rope_scaling": {"type": "linear", "factor": 3.0}}, {"rope_parameters": YARN}),
    ({"rope_scaling": LONG_ROPE, "original_max_position_embeddings": 4096}, {}),
    ({"model_max_length": 50000}, {}),
    ({"seq_length": 1024}, {}),
]


def spelled(dice, name):
    if name.startswith("--") and dice.random() < 0.3:
        name = name[: dice.randint(max(len(name) - 6, 4), len(name))]
    return name[:2] + name[2:].replace("-", "_") if dice.random() < 0.2 else name


def argument(dice, flags):
    name = dice.choice(FAVOURITES if dice.random() < 0.4 else sorted(flags))
    flag = flags[name]
    spelling = spelled(dice, dice.choice([n for n, each in flags.items() if each is flag]))
    kind = "json" if flag.kind == "json-or-text" else flag.kind
    if kind == "switch":
        return [spelling]
    if kind == "json" and not flag.choices and dice.random() < 0.6:
        spelling, values = spelling + dice.choice(DOTTED), [dice.choice(DOTTED_VALUES)]
    else:
        options = ["{}"] if kind in ("json", "config") and flag.choices else flag.choices
        options = [*(options or VALUES.get(kind, ["a"])), *["None"] * flag.nullable]
        values = dice.choices(options, k=dice.randint(1, 3) if flag.takes_many else 1)
    if len(values) > 1 or dice.random() < 0.5:
        return [spelling, *values]
    return [spelling + ("" if spelling == "-q" else "=") + values[0]]


def command_lines():
    """Yields random command lines, each with whether it was left free of deliberate mistakes."""
    dice = random.Random(7)
    flags = {n: f for n, f in flags_of(RELEASES[0]).items() if f.name not in LEFT_OUT}
    for _ in range(LINES):
        words = [word for _ in range(dice.randint(1, 4)) for word in argument(dice, flags)]
        if not (clean := dice.random() < 0.7):
            at = dice.randrange(len(words))
            words[at : at + dice.randint(0, 1)] = dice.choices(NOISE, k=dice.randint(0, 1))
        read = {use.flag.name for use in read_arguments(words).given}
        if not read & LEFT_OUT:
            yield words, clean


def facts_of(changes, overrides):
    settings = ModelSettings(layout_args=(f"--hf-overrides={json.dumps(overrides)}",))
    return describe_model(QWEN3_8B | changes, {}, settings, identity="x", source_bytes=1)


@pytest.fixture(
    scope="module",
    params=[paths.ENGINE_PYTHON, pytest.param(NEWEST_PYTHON, marks=pytest.mark.matrix)],
    ids=["oldest", "newest"],
)
def answer(request, tmp_path_factory, engine_environment):
    lengths = []
    for changes, overrides in LENGTHS:
        folder = tmp_path_factory.mktemp("model")
        (folder / "config.json").write_text(json.dumps(QWEN3_8B | changes))
        words = [str(folder), "--skip-tokenizer-init", "--hf-overrides", json.dumps(overrides)]
        limit = facts_of(changes, overrides).length_limit
        lengths += [words, *([*words, f"--max-model-len={n}"] for n in (limit, limit + 1))]
    lines = [words for words, _ in command_lines()]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in engine_environment.items():
            patch.setenv(name, value)
        return ask_vllm(paths.installed(request.param), lines, lengths)


def test_the_table_holds_the_engines_flags(answer):
    assert rows_by_release()[answer["release"]] == {row(flag) for flag in answer["flags"]}


def as_read(arguments, name):
    last = arguments.uses(name)[-1]
    if last.flag.kind == "switch":
        return arguments.is_on(name)
    if last.flag.takes_many:
        return [last.flag.parse(value) for value in last.values]
    return arguments.parsed(name) if last.values else True


def test_a_command_line_that_vllm_takes_means_the_same_here(answer):
    taken = 0
    for (words, clean), theirs in zip(command_lines(), answer["parsed"], strict=True):
        if theirs is None:
            continue
        taken += 1
        arguments = read_arguments(words, answer["release"])
        if arguments.strays:  # vLLM takes -0.5 for a dotted key, and hands that on as a value
            assert "-0.5" in words
            continue
        assert {use.flag.name for use in arguments.given} == theirs.keys(), words
        for name, value in theirs.items():
            is_object = arguments.uses(name)[-1].flag.kind == "config"
            if not is_object and name != "--reasoning-parser":
                assert as_read(arguments, name) == value, words
        # The values are the oldest release's, and a later one may have dropped some.
        releases = (RELEASES[0], answer["release"])
        problems = argument_problems(tuple(words), releases) if clean else ()
        assert all(any(each in p.message for each in DELIBERATE) for p in problems), words

        replayed = read_arguments(layout_arguments(words), answer["release"])
        for name in ("--hf-overrides", "--limit-mm-per-prompt"):
            assert replayed.json(name) == arguments.json(name), words
    assert taken > LINES / 3


def test_a_command_line_that_vllm_refuses_is_refused_here(answer):
    pairs = zip(command_lines(), answer["parsed"], strict=True)
    refused = [words for (words, _), theirs in pairs if theirs is None]
    assert len(refused) > LINES / 10
    assert [w for w in refused if not argument_problems(tuple(w), (answer["release"],))] == []


def test_the_default_length_and_the_limit_are_vllms(answer):
    models = [facts_of(changes, overrides) for changes, overrides in LENGTHS]
    ours = [length for facts in models for length in (facts.max_length, facts.length_limit, None)]
    assert ours == answer["lengths"]
