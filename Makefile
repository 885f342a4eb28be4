# Each target sets up what it needs, once, under $(SHARDLIFT_CACHE). See docs/contributing.md.
export SHARDLIFT_CACHE ?= $(HOME)/.cache/shardlift
SETUP := sandbox/setup/run.sh
PYTHON := $(CURDIR)/.venv/bin/python
RUN := PATH="$(CURDIR)/.venv/bin:$(SHARDLIFT_CACHE)/dev/bin:$(SHARDLIFT_CACHE)/tools/bin:$$PATH"
PYTEST := "$(PYTHON)" -m pytest -q --durations=8 -m "not matrix and not slow" $(ARGS)
SEALED := sandbox/sealed
# The command reads its version from the package's metadata, which only .venv holds.
METADATA = $(wildcard $(CURDIR)/.venv/lib/*/site-packages)
IMAGE_PYTHON = env PYTHONPATH="$(CURDIR)/loader:$(CURDIR)/operator:$(METADATA)" \
	"$(SHARDLIFT_CACHE)/image-python/bin/python"
# Without bytecode, every start of vLLM compiles it afresh.
unexport PYTHONDONTWRITEBYTECODE

CHECKS := lint types layers test-unit
# Every other folder of tests is a stage, so that none can be forgotten.
FOLDERS := $(sort $(shell find tests -name 'test_*.py' | cut -d/ -f2))
STAGES := $(addprefix test-,$(filter-out unit cluster upgrade image cuda_platform,$(FOLDERS)))
# Cluster tests wait a lot, so two clusters share them. Ray's own deadlines need an idle machine.
CLUSTER_vllm := $(patsubst %,tests/cluster/test_%.py,evaluation batch main_job autoscaling)
CLUSTER_ray := tests/cluster/test_multi_node.py
CLUSTER_rest := $(filter-out $(CLUSTER_vllm) $(CLUSTER_ray),$(wildcard tests/cluster/test_*.py))

.PHONY: help setup setup-python check lint types layers docs format generate test test-slow test-models \
	test-cuda-platform test-gpu lock image-test test-image-python demo soak \
	bench bench-preprocess bench-cold-start bench-speed-ups bench-autoscale bench-scale bench-batch \
	bench-proxy bench-slicing

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' Makefile

setup-python:
	@$(SETUP) dev checkout

setup: setup-python ## Install the tools, the engine and the models
	@$(SETUP) tools oldest-kubernetes emulators browser models engine engine-ray

demo: setup ## Serve a model in the embedded cluster; KEEP=1 leaves it up
	@$(RUN) "$(PYTHON)" -m sandbox.demo $(if $(filter-out 0,$(KEEP)),--keep)

check: setup-python ## Lint, types, import layers and unit tests
	@sandbox/stages "$(CHECKS)"

test: setup ## Everything but the slow tests, the matrices, the image and the benchmarks
	@sandbox/stages "$(CHECKS) $(STAGES)" "test-cluster-vllm test-upgrade docs" test-cluster-rest \
		then test-cluster-ray

lint: setup-python
	@$(RUN) ruff check . && $(RUN) ruff format --check .

types: setup-python
	@"$(PYTHON)" -m mypy

layers: setup-python
	@$(RUN) "$(PYTHON)" "$(SHARDLIFT_CACHE)/dev/bin/lint-imports"

docs: ## Build the manual into build/site; a broken link fails it
	@$(SETUP) docs
	@"$(SHARDLIFT_CACHE)/docs/bin/mkdocs" build

format: setup-python ## Format the code
	@$(RUN) ruff check --fix-only . && $(RUN) ruff format .

generate: setup-python ## Write the CRDs and the API reference from the models
	@"$(PYTHON)" -m shardlift_operator.api.generate

lock: setup-python ## Write requirements.lock from pyproject.toml
	@sandbox/lock $(ARGS)

test-unit: setup-python
	@$(RUN) $(SEALED) $(PYTEST) tests/unit

# These need the hub or a package index, or have the cluster's own sealed network.
test-hub test-package test-cluster test-upgrade: SEALED :=

test-cluster-%: setup
	@$(RUN) $(PYTEST) $(CLUSTER_$*)

test-%: setup ## One folder of tests, such as test-engine; ARGS goes to pytest
	@$(RUN) $(SEALED) $(PYTEST) tests/$*

test-slow: setup ## The tests that take minutes each; before a release
	@$(RUN) $(SEALED) $(PYTEST) -m slow tests/engine
	@$(RUN) $(PYTEST) -m slow tests/cluster
	@$(RUN) $(PYTEST) -m slow tests/upgrade/test_gateway_and_pool.py
	@$(RUN) $(PYTEST) -m slow tests/upgrade/test_shared_by_mistake.py
	@$(RUN) SANDBOX_KUBERNETES="$(SHARDLIFT_CACHE)/oldest-kubernetes" \
		$(PYTEST) tests/cluster/test_main_job.py

soak: setup ## Random faults under steady streams; MINUTES (10) and SEED may be given
	@$(RUN) exec "$(PYTHON)" -m tests.soak $(MINUTES:%=--minutes=%) $(SEED:%=--seed=%)

test-models: setup ## The long matrix of architectures and formats
	@$(SETUP) engine-newest
	@$(RUN) $(SEALED) $(PYTEST) -m matrix tests/engine

test-cuda-platform: setup ## vLLM's CUDA platform, with no GPU; after any change to engine-side code
	@$(SETUP) cuda-platform
	@$(RUN) $(SEALED) $(PYTEST) tests/cuda_platform

VLLM_PYTHON ?= python3
test-gpu: setup-python ## The device's own tests, on this machine's GPUs; VLLM_PYTHON has vLLM
	@sandbox/test-gpu "$(VLLM_PYTHON)" $(ARGS)

image-test: setup ## Build the Dockerfile, and run the operator and the loader from it
	@$(SETUP) base-image
	@$(RUN) $(PYTEST) tests/image

# The test of the lock file is left out, since this environment takes torch from conda-forge.
test-image-python: setup ## The unit and store tests on the image's Python and OpenSSL
	@$(SETUP) image-python
	@$(RUN) $(SEALED) $(IMAGE_PYTHON) -m pytest -q $(or $(ARGS),tests/unit tests/store) \
		--deselect tests/unit/packaging/test_dependencies.py::test_the_lock_holds_what_the_project_needs

bench: setup ## The loader against its peers
	@$(SETUP) image-python
	@$(RUN) $(IMAGE_PYTHON) -m benchmarks.loader $(ARGS)

bench-preprocess: setup ## Slicing from store to store, against a plain copy and vLLM's own way
	@$(RUN) $(SEALED) "$(PYTHON)" -m benchmarks.preprocess $(ARGS)

bench-cold-start: setup ## A replica's start against `vllm serve`
	@$(RUN) "$(PYTHON)" -m benchmarks.cold_start $(ARGS)

bench-speed-ups: setup ## What each of a start's speed-ups saves
	@$(RUN) $(SEALED) "$(PYTHON)" -m benchmarks.speed_ups $(ARGS)

bench-slicing: setup ## A start from shards against one from a copy, with several ranks
	@$(RUN) $(SEALED) "$(PYTHON)" -m benchmarks.slicing $(ARGS)

bench-autoscale: setup ## The autoscaler against its peers; TRACE names a trace of your own
	@$(RUN) "$(PYTHON)" -m benchmarks.autoscale $(TRACE) $(ARGS)

bench-scale: setup ## The operator with 100 and 1,000 deployments
	@$(RUN) "$(PYTHON)" -m benchmarks.scale $(ARGS)

bench-batch: setup ## Batch inference against a plain client
	@$(RUN) $(SEALED) "$(PYTHON)" -m benchmarks.batch $(ARGS)

bench-proxy: setup ## The proxy against a direct connection and vllm-router
	@$(RUN) $(SEALED) "$(PYTHON)" -m benchmarks.proxy $(ARGS)
