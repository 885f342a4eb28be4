"""Runs that overlap, lack disk or sockets, or have rows of very different sizes."""

import asyncio
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from shardlift.errors import ShardliftError
from shardlift_operator.contract.batch import BatchTask, RowCounts
from shardlift_operator.jobs.batch import parts, run
from tests.support.scripted_endpoint import MODEL, scripted_endpoint

pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with scripted_endpoint() as running:
        yield running


def batch(server, show=lambda _: None, **settings):
    task = BatchTask(
        endpoint=server.url, model=MODEL, input="in.txt", output="out.jsonl", **settings
    )
    return run.run_batch(task, show)


def write_prompts(count, first=()):
    Path("in.txt").write_text("\n".join([*first, *(f"q{n}" for n in range(count))]))


def overtaken(server, **settings):
    """Returns a progress callback that runs another batch to its end, once all rows are stored."""

    def show(tally):
        if tally.done == tally.total:
            batch(server, **settings)

    return show


async def answer_slowly(*_):
    await asyncio.sleep(0.5)


def command_with_limit(server, limit, most, *flags):
    program = Path(sys.executable).with_name("shardlift")
    arguments = ["batch", "in.txt", "out.jsonl", "--endpoint", server.url, "--model", MODEL]
    return subprocess.run(
        [program, *arguments, *flags],
        preexec_fn=lambda: resource.setrlimit(limit, (most, most)),
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_run_succeeds_if_an_equal_run_finishes_first(server):
    write_prompts(30)
    assert batch(server, overtaken(server)) == RowCounts(done=30, total=30)
    assert json.loads(Path("out.run.json").read_text())["finished"]["done"] == 30
    assert not Path("out.parts").exists()


def test_a_run_says_so_if_a_different_run_takes_its_output(server):
    write_prompts(30)
    with pytest.raises(ShardliftError, match=r"another run .*out\.jsonl"):
        batch(server, overtaken(server, temperature=1))


def test_the_concurrency_stays_within_the_limit_on_open_files(server):
    write_prompts(500)
    server.intercept = answer_slowly
    ended = command_with_limit(server, resource.RLIMIT_NOFILE, 256, "--concurrency", "1024")
    assert "500 done and 0 failed" in ended.stdout, ended.stderr
    assert "ulimit -n" in ended.stderr


def test_a_full_temporary_folder_is_named(server):
    write_prompts(5000)
    ended = command_with_limit(server, resource.RLIMIT_FSIZE, 100_000)
    assert "Traceback" not in ended.stderr
    assert "volume is full" in ended.stderr


def test_large_rows_after_small_ones_still_fill_the_concurrency(server, monkeypatch):
    monkeypatch.setattr(parts, "_PART_BYTES", 10_000)
    small, large = ["small"] * 20, ["x" * 10_000] * 300
    write_prompts(0, first=small + large)
    server.intercept = answer_slowly
    batch(server, concurrency=64)
    assert server.most_in_flight == 64
