import pytest

from shardlift.launcher.engine_log import EngineLog
from shardlift.launcher.phases import StartTimes, phases

WORKER = "\x1b[0;36m(Worker_TP0 pid=27)\x1b[0;0m ERROR 12-25 04:33:25 [multiproc_executor.py:9] "
AFTERMATH = """\
(EngineCore pid=21) Exception: WorkerProc initialization failed due to an exception in a \
background process. See stack trace for root cause.
(APIServer pid=4) RuntimeError: Engine core initialization failed. See root cause above.
"""


def read(text):
    log = EngineLog()
    for line in text.splitlines():
        log.add(line)
    return log


@pytest.mark.parametrize(
    ("text", "reason", "words"),
    [
        (f"{WORKER}KeyError: 'rope_theta'", "EngineCrashed", "KeyError: 'rope_theta'"),
        (f"{WORKER}torch.OutOfMemoryError: CUDA out of memory.", "GpuOutOfMemory", "tensor"),
        (
            "(EngineCore pid=21) ValueError: To serve at least one request, 16.0 GiB KV cache is "
            "needed, which is larger than the available KV cache memory (2.1 GiB).",
            "GpuOutOfMemory",
            "2.1 GiB",
        ),
        ("vllm: error: unrecognized arguments: --fast", "InvalidEngineArguments", "--fast"),
        (
            "(APIServer pid=4) pydantic_core._pydantic_core.ValidationError: 1 validation error "
            "for ModelConfig\n(APIServer pid=4)   Value error, max_model_len (9000) is too long. "
            "[type=value_error, input_value=ArgsKwargs]\n(APIServer pid=4)     For further",
            "EngineCrashed",
            "ModelConfig: Value error, max_model_len (9000) is too long.",
        ),
    ],
)
def test_the_cause_is_told_apart_from_the_errors_that_follow_it(text, reason, words):
    failure = read(f"{text}\n{AFTERMATH}").failure("exited with status 1")
    assert failure.reason == reason
    assert words in str(failure)
    assert "input_value" not in str(failure)


def test_an_error_that_the_start_survived_is_not_blamed_later():
    log = read("torch.OutOfMemoryError: CUDA out of memory, so trying a smaller graph")
    log.forget_errors()
    log.add("INFO 12-25 04:33:25 [loggers.py:1] Running: 9 reqs")
    assert str(log.failure("died of SIGSEGV")).endswith("Its last line was: Running: 9 reqs")


def test_a_fork_after_cuda_is_recognised():
    assert not read(AFTERMATH).forked_too_late
    assert read("RuntimeError: Cannot re-initialize CUDA in forked subprocess.").forked_too_late


def test_phases_add_up_to_the_start():
    log = read(
        "Loading weights took 7.00 seconds\n"
        "torch.compile took 4.00 s in total\ntorch.compile took 3.50 s in total\n"
        "Graph capturing finished in 2 secs, took 0.50 GiB"
    )
    fast = StartTimes(started=100, imported=110, loading=112, loaded=115, ready=122)
    assert phases(fast, None, log.compile_seconds) == {
        "imports": 10,
        "engineInit": 2,
        "weightLoad": 3,
        "compile": 6,
        "warmUp": 1,
    }
    ordinary = StartTimes(started=100, ready=150)
    assert phases(ordinary, log.weight_seconds, log.compile_seconds) == {
        "engineInit": 37,
        "weightLoad": 7,
        "compile": 6,
    }


def test_a_missing_module_is_named_where_vllm_says_only_to_check_the_logs():
    log = EngineLog()
    log.add("(APIServer pid=1) ModuleNotFoundError: No module named 'torchvision'\n")
    log.add("ValueError: Model architectures ['Qwen3VL'] failed to be inspected. Please check")
    assert log.failure("exited").reason == "EngineIncomplete"
    assert "torchvision" in str(log.failure("exited"))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([], None),
        (["Directly load AOT compilation from path /a"], "Hit"),
        (["Directly load the compiled graph(s) for compile range (1, 8192)"], "Hit"),
        (["[backbone] saved AOT compiled function to /a"], "Miss"),
        (["Compiling a graph for compile range (1, 8)", "Directly load AOT compilation"], "Miss"),
    ],
)
def test_the_compile_cache_is_hit_only_if_no_rank_compiled(lines, expected):
    log = EngineLog()
    for line in lines:
        log.add(WORKER + line)
    assert log.compile_cache == expected
