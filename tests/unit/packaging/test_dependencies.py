"""pyproject.toml, requirements.lock and the code's imports agree."""

import subprocess
import sys
import tomllib
from importlib import metadata

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sandbox.paths import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
LOCK_LINES = (CHECKOUT / "requirements.lock").read_text().splitlines()[1:]
# Only torch's CUDA build needs these, and it pins them itself.
CUDA_PACKAGES = ("cuda-", "nvidia-", "triton")
# Whoever calls load() has torch, pydantic brings its core, and the stubs are for mypy.
PROVIDED = {"torch", "pydantic-core", "types-boto3-s3"}
DISTRIBUTIONS = {
    "azure": ("azure-core", "azure-identity", "azure-storage-blob"),
    "faiss": ("faiss-cpu",),
    "google": ("google-api-core", "google-auth", "google-cloud-storage"),
    "yaml": ("pyyaml",),
}
READ_BY_THE_STANDARD_LIBRARY = {"tzdata"}


def requirements(*extras):
    texts = [*PROJECT["dependencies"], *(text for extra in extras for text in EXTRAS[extra])]
    return [Requirement(text) for text in texts]


def names(found):
    return {canonicalize_name(requirement.name) for requirement in found}


def test_the_lock_holds_names_and_versions_and_no_addresses():
    for requirement in map(Requirement, LOCK_LINES):
        [pin] = requirement.specifier
        assert (pin.operator, requirement.url) == ("==", None)


def test_the_lock_holds_what_the_project_needs_and_nothing_else():
    locked = dict(line.split("==") for line in LOCK_LINES)
    waiting, seen = requirements("azure", "dev", "gcs", "workloads"), set()
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if requirement in seen or name.startswith(CUDA_PACKAGES):
            continue
        seen.add(requirement)
        assert name in locked, "run: make lock"
        assert requirement.specifier.contains(locked[name]), f"{requirement}: run: make lock"
        assert metadata.version(name).partition("+")[0] == locked[name], "run: make setup"
        for needed in map(Requirement, metadata.requires(name) or ()):
            settings = [{"extra": x, "python_version": "3.11"} for x in ("", *requirement.extras)]
            if not needed.marker or any(map(needed.marker.evaluate, settings)):
                waiting.append(needed)
    assert names(seen) == locked.keys(), "run: make lock"


def test_every_dependency_is_a_range_with_a_lower_bound():
    for requirement in requirements(*EXTRAS):
        assert {pin.operator for pin in requirement.specifier} in ({">="}, {">=", "<"})


@pytest.mark.parametrize("release", ["0.33.0", "0.35.0", "1.0"])
def test_the_vllm_extra_takes_every_release_from_the_oldest_supported(release):
    [vllm] = map(Requirement, EXTRAS["vllm"])
    assert release in vllm.specifier


def test_the_code_imports_every_dependency_and_nothing_undeclared():
    ours = ("shardlift", "shardlift_operator")
    graph = grimp.build_graph(*ours, include_external_packages=True, cache_dir=None)
    packages = {
        imported.partition(".")[0]
        for module in graph.modules
        # vLLM's image, not this package, provides what the engine's code imports.
        if not module.startswith(("shardlift.plugin", "shardlift.slicer", "shardlift.vllm_model"))
        for imported in graph.find_modules_directly_imported_by(module)
    } - {*ours, *sys.stdlib_module_names}
    imported = {
        canonicalize_name(name) for each in packages for name in DISTRIBUTIONS.get(each, [each])
    }
    declared = names(requirements("azure", "gcs", "workloads"))
    assert imported - PROVIDED == declared - READ_BY_THE_STANDARD_LIBRARY


def test_the_command_prints_its_version():
    command = [sys.executable, "-m", "shardlift_operator", "--version"]
    assert subprocess.check_output(command, text=True) == f"shardlift {PROJECT['version']}\n"
