"""Fixtures and rules for all tests."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from sandbox import paths
from sandbox.cpu_engine import CPU_ENVIRONMENT, LOOPBACK_ENVIRONMENT
from sandbox.emulators import running_azurite, running_gcs_emulator
from sandbox.servers import running_minio

os.environ["PATH"] = f"{paths.TOOLS}{os.pathsep}{os.environ['PATH']}"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A background job starts with Ctrl-C ignored, and would hand that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

GPU_ENVIRONMENT = {"VLLM_NO_USAGE_STATS": "1", "NCCL_SOCKET_IFNAME": "lo"}
TESTS = Path(__file__).parent
SEALED_FOLDERS = [TESTS / name for name in ("store", "engine", "workloads", "cuda_platform")]


def pytest_addoption(parser):
    parser.addoption("--device", choices=("cpu", "cuda"), default="cpu", help="Where vLLM runs.")
    parser.addoption("--gpus", type=int, default=2, help="The most ranks in a device test.")
    parser.addoption("--engine-python", help="A Python that has vLLM. By default the sandbox's.")


def pytest_runtest_setup(item):
    if any(folder in item.path.parents for folder in SEALED_FOLDERS) and has_route_out():
        pytest.fail("vLLM, Ray and boto3 probe outside addresses. Run: sandbox/sealed pytest ...")


def has_route_out():
    routes = Path("/proc/thread-self/net/route").read_text().splitlines()[1:]
    return any(route.split()[1] == "00000000" for route in routes)


def fail_if_skipped(report):
    """Turns a skipped test's report into a failure, so that a missing tool hides no test."""
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"Only a test marked cuda may be skipped, on the CPU: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    may_skip = item.get_closest_marker("cuda") and item.config.getoption("device") == "cpu"
    return report if may_skip else fail_if_skipped(report)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with running_minio(folder) as store:
        yield store
    shutil.rmtree(folder / "minio")


@pytest.fixture
def bucket(minio, monkeypatch):
    """An empty bucket, with the AWS_* variables set to reach it."""
    set_variables(monkeypatch, minio.environment)
    return minio.make_bucket()


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with running_azurite(tmp_path_factory.mktemp("azurite")) as store:
        yield store


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    from tests.support.google_cloud import google_cloud

    folder = tmp_path_factory.mktemp("gcs")
    with running_gcs_emulator(folder) as emulator, google_cloud(emulator) as store:
        yield store


@pytest.fixture
def empty_bucket(request, monkeypatch):
    """A function that takes s3, gs or az, and returns the URI of a new, empty bucket.

    It also sets the variables that are needed to reach the bucket.
    """

    def make(scheme):
        if scheme == "s3":
            return request.getfixturevalue("bucket").uri
        store = request.getfixturevalue("gcs" if scheme == "gs" else "azurite")
        set_variables(monkeypatch, store.environment)
        return store.make_bucket()

    return make


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("device")


@pytest.fixture(scope="session")
def engine_python(request):
    """The Python interpreter of an environment that has stock vLLM and no Shardlift."""
    return request.config.getoption("engine_python") or paths.installed(paths.ENGINE_PYTHON)


@pytest.fixture(scope="session")
def engine_environment(engine_python, device):
    """The variables to add for a process that runs, or starts, vLLM on the device."""
    own = CPU_ENVIRONMENT if device == "cpu" else GPU_ENVIRONMENT
    return own | LOOPBACK_ENVIRONMENT | {"SHARDLIFT_ENGINE_PYTHON": str(engine_python)}


@pytest.fixture(scope="session")
def chat_model():
    return paths.model_folder(paths.CHAT_MODEL)


@pytest.fixture(scope="session")
def embedding_model():
    return paths.model_folder(paths.EMBEDDING_MODEL)


@pytest.fixture(scope="session")
def vision_model():
    return paths.model_folder(paths.VISION_MODEL)


@pytest.fixture(scope="session")
def tiny_artifact(tmp_path_factory):
    """An artifact of the tiny Llama, for TP 1 and 2. Tests share it, so copy it to change it."""
    from tests.support.tiny_artifact import write_tiny_artifact

    return write_tiny_artifact(tmp_path_factory.mktemp("tiny-artifact"))
