"""`shardlift batch` in its own process and on a real Ray cluster, with MinIO."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from sandbox.servers import free_port, running
from sandbox.waiting import wait_for
from tests.support.examples import ROOT
from tests.support.scripted_endpoint import MODEL, error, scripted_endpoint

# As happens by chance on real Ray clusters, the first client's server dies as it starts.
CRASH_ONCE = """
import os, pathlib, sys
crashed = pathlib.Path(__file__).with_name("crashed")
if "--mode=specific-server" in sys.orig_argv and not crashed.exists():
    crashed.touch()
    os._exit(1)
"""


@pytest.fixture
def server():
    with scripted_endpoint() as started:
        yield started


@pytest.fixture(scope="module")
def ray_options(tmp_path_factory, minio):
    """Starts a Ray cluster that can reach the store, and yields the options that select it."""
    folder = tmp_path_factory.mktemp("ray")
    (folder / "sitecustomize.py").write_text(CRASH_ONCE)
    port, log = free_port(), folder / "ray.log"
    head = [
        *(sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--head", "--block"),
        *("--num-cpus=2", "--include-dashboard=false", "--disable-usage-stats"),
        *("--object-store-memory=100000000", f"--port={free_port()}"),
        f"--ray-client-server-port={port}",
    ]
    environment = minio.environment | {
        "PYTHONPATH": str(folder),
        "RAY_raylet_start_wait_time_s": "300",
        "RAY_worker_register_timeout_seconds": "300",
    }
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", "a-token-for-this-test")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # this keeps Ray on loopback
        with running([*head, f"--temp-dir={sockets}"], log, environment=environment):
            wait_for(lambda: "Ray runtime started" in log.read_text(), "Ray", timeout=400)
            yield [f"--ray-address=ray://127.0.0.1:{port}"]
    assert (folder / "crashed").exists()


@pytest.fixture(params=["in process", "on Ray"])
def where(request):
    """The options for each way of running a batch."""
    return request.getfixturevalue("ray_options") if request.param == "on Ray" else []


def batch(server, *arguments):
    options = ["--endpoint", f"{server.url}/v1", "--model", MODEL]
    return [sys.executable, "-m", "shardlift_operator", "batch", *map(str, arguments), *options]


def numbers(folder, rows):
    """Writes an input whose prompts count up from 0, and returns its path."""
    (folder / "in.txt").write_text("\n".join(map(str, range(rows))))
    return folder / "in.txt"


@pytest.mark.parametrize("first_on_ray", [False, True], ids=["then on Ray", "then in process"])
def test_a_killed_run_resumes_with_one_result_for_each_row_in_order(
    server, ray_options, bucket, monkeypatch, first_on_ray
):
    prompts = [f"question {number}" for number in range(400)]
    lines = [json.dumps({"id": number, "prompt": prompt}) for number, prompt in enumerate(prompts)]
    lines[7] = "{broken"
    bucket.write("in.jsonl", "\n".join(lines).encode())
    server.key, stalled, refused = "secret", True, set()
    monkeypatch.setenv("VLLM_API_KEY", server.key)

    async def misbehave(_, body):
        number = int(body["messages"][0]["content"].split()[1])
        # An early part hangs too, so that the finished ones are no simple prefix.
        while stalled and number in (30, 250, 399):
            await asyncio.sleep(0.1)
        if not stalled and number % 5 == 0 and number not in refused:
            refused.add(number)
            return error(429, "busy")
        return error(400, "rejected") if number == 300 else None

    def stored_parts():
        return [key for key in bucket.keys("out.parts/") if "/results-" in key]

    server.intercept = misbehave
    command = batch(server, f"{bucket.uri}/in.jsonl", f"{bucket.uri}/out.jsonl")
    # On Ray, this many requests take two workers.
    on_ray = [*command, *ray_options, "--concurrency=600"]
    first_command, second_command = (on_ray, command) if first_on_ray else (command, on_ray)
    with subprocess.Popen(first_command, start_new_session=True) as first:
        try:
            wait_for(
                lambda: first.poll() is not None or len(stored_parts()) >= 12, "parts", timeout=400
            )
            assert first.poll() is None
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    # Ray keeps a lost client's workers for a while, in case it connects again.
    wait_for(lambda: not server.in_flight, "the killed run's requests to end", timeout=400)
    assert not bucket.keys("out.jsonl")
    saved = {
        json.loads(line)["custom_id"]
        for key in stored_parts()
        for line in bucket.read(key).splitlines()
    }
    server.bodies.clear()
    stalled = False

    second = subprocess.run(second_command, capture_output=True, text=True)
    assert second.returncode == 0, second.stderr
    assert "398 done and 2 failed of 400 rows" in second.stdout
    assert not saved & {prompt.split()[1] for prompt in server.prompts}
    rows = [json.loads(line) for line in bucket.read("out.jsonl").splitlines()]
    assert [row["id"] for row in rows] == [f"batch_req_{number}" for number in range(1, 401)]
    assert rows[7]["error"]["message"].startswith("line 8: not valid JSON")
    assert rows[300]["error"] == {"code": "request_rejected", "message": "rejected"}
    for number in set(range(400)) - {7, 300}:
        assert rows[number]["custom_id"] == str(number)
        assert (
            rows[number]["response"]["body"]["choices"][0]["message"]["content"] == prompts[number]
        )
    assert bucket.keys() == ["in.jsonl", "out.html", "out.jsonl", "out.run.json"]


def test_questions_are_answered_from_an_index(server, where, tmp_path):
    index = shutil.copytree(ROOT / "tests/unit/batch/fixtures/index-v1", tmp_path / "index")
    (tmp_path / "in.txt").write_text("What pulls the tides?\nDo bees make honey?\n")
    command = batch(
        server,
        *(tmp_path / "in.txt", tmp_path / "out.jsonl", *where, "--index", index),
        *("--embed-endpoint", server.url, "--embed-model", MODEL, "--top-k", 1),
    )
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [row["sources"][0]["path"] for row in rows] == ["tides.md", "bees.md"]

    server.embedding_seed = 1
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 1
    assert refused.stderr.startswith(f"error: the index at {index} was made with another embedding")


def test_a_folder_is_indexed(server, where, tmp_path):
    (tmp_path / "docs").mkdir()
    for number in range(20):
        (tmp_path / f"docs/{number:02}.md").write_text(f"page {number}")
    command = batch(server, tmp_path / "docs", tmp_path / "index", "--mode=Index", *where)
    subprocess.run(command, check=True)
    [chunks] = tmp_path.glob("index/versions/*/chunks.jsonl")
    texts = [json.loads(line)["text"] for line in chunks.read_text().splitlines()]
    assert texts == [f"page {number}" for number in range(20)]


def test_an_error_that_no_retry_can_fix_stops_the_rows_in_flight(server, where, tmp_path):
    async def refuse_one_and_hang(*_):
        if server.in_flight == 20:
            return error(401, "Unauthorized")
        return await asyncio.Event().wait()

    server.intercept = refuse_one_and_hang
    command = batch(server, numbers(tmp_path, 400), tmp_path / "out.jsonl", *where)
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 1
    assert "answered 401: the API key is missing" in done.stderr
    assert "Traceback" not in done.stderr
    wait_for(lambda: not server.in_flight, "the requests to end")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_cancels_the_requests_and_keeps_the_finished_parts(server, where, tmp_path, stop):
    async def hang_after_two_parts(_, body):
        if int(body["messages"][0]["content"]) >= 40:
            await asyncio.Event().wait()

    def stored_parts():
        return len(list(tmp_path.glob("out.parts/*/results-*.part")))

    server.intercept = hang_after_two_parts
    command = batch(server, numbers(tmp_path, 400), tmp_path / "out.jsonl", "--concurrency=400")
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen([*command, *where], env=os.environ | {"TMPDIR": str(scratch)}) as run:
        try:
            wait_for(lambda: stored_parts() == 2 and server.in_flight, "parts", timeout=400)
            run.send_signal(stop)
            assert run.wait(20) > 0  # a pod has 30 s
        finally:
            run.kill()
    wait_for(lambda: not server.in_flight, "the requests to end")
    assert stored_parts() == 2
    assert not list(scratch.glob("shardlift-batch-*"))


def test_a_plain_batch_imports_no_large_library(server, tmp_path):
    command = batch(server, numbers(tmp_path, 1), tmp_path / "out.jsonl")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "aiohttp" in imported
    assert not imported & {"ray", "torch", "faiss", "pyarrow", "kopf", "kubernetes", "boto3"}


def test_more_requests_are_in_flight_than_the_soft_limit_on_open_files(server, tmp_path):
    all_arrived = asyncio.Event()

    async def wait_for_all(*_):
        if server.in_flight == 100:
            all_arrived.set()
        await all_arrived.wait()

    server.intercept = wait_for_all
    command = batch(server, numbers(tmp_path, 100), tmp_path / "out.jsonl", "--concurrency=100")
    limited = ["sh", "-c", 'ulimit -Sn 50 && exec "$@"', "sh", *command]
    subprocess.run(limited, check=True, timeout=120)
    assert server.most_in_flight == 100
