"""The package as users install it: outside the checkout, with only what it declares."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from sandbox import linux
from sandbox.paths import CHECKOUT
from sandbox.servers import running
from tests.support.checkpoints import tiny_llama

# One install takes the locked dependencies, and the other the oldest that the ranges allow.
VERSIONS = {
    "wheel": ("--constraint", CHECKOUT / "requirements.lock"),
    "git": ("--resolution=lowest-direct", "--requirement", CHECKOUT / "pyproject.toml"),
}
ORIGINS = tuple(VERSIONS)


def run(*command, folder, variables=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=folder, env=env | (variables or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(origin, folder):
    uv = (sys.executable, "-m", "uv", "--quiet")
    package = f"git+file://{CHECKOUT}"
    if origin == "wheel":
        run(*uv, "build", "--out-dir", folder, CHECKOUT, folder=folder)  # by way of the sdist
        [package] = folder.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "venv", folder=folder)
    python = folder / "venv/bin/python"
    run(*uv, "pip", "install", "--python", python, package, *VERSIONS[origin], folder=folder)
    home = run(python, "-c", "import shardlift; print(shardlift.__file__)", folder=folder)
    assert home.startswith(str(folder))
    return python.with_name("shardlift")


def preprocess_and_serve(origin, folder, engine_environment):
    shardlift = install(origin, folder)
    linux.unshare(linux.NETWORK)  # for this thread, which needs the package index no more
    linux.ip("link set lo up")
    variables = engine_environment | {"PYTHONPATH": ""}
    run(shardlift, "--help", folder=folder)  # imports every command, the operator included
    source, artifact = tiny_llama(folder / "checkpoint"), str(folder / "artifact")
    slicing = ("preprocess", source, artifact, "--tp-degree=1", "--dtype=float32")
    run(shardlift, *slicing, folder=folder, variables=variables)

    url = "http://127.0.0.1:8000"
    serve = ["env", f"--chdir={folder}", shardlift, "serve", artifact, "--", "--enforce-eager"]
    with running(serve, folder / "log", ready_url=f"{url}/health", environment=variables) as server:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
        completion = client.completions.create(
            model=artifact, prompt="Hello", max_tokens=8, temperature=0
        )
        server.terminate()
        server.wait(timeout=120)
    return completion


@pytest.fixture(scope="module")
def completions(tmp_path_factory, engine_environment):
    """A future for each install, which preprocesses and serves a model with it.

    They run in parallel, since each spends most of a minute importing vLLM on one core.
    """
    with ThreadPoolExecutor(len(ORIGINS)) as threads:
        return {
            origin: threads.submit(
                preprocess_and_serve, origin, tmp_path_factory.mktemp(origin), engine_environment
            )
            for origin in ORIGINS
        }


@pytest.mark.parametrize("origin", ORIGINS)
def test_an_installed_package_preprocesses_and_serves(completions, origin):
    completion = completions[origin].result()
    assert completion.choices[0].text
    assert completion.usage.completion_tokens == 8
