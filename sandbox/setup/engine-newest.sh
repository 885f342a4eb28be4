#!/usr/bin/env bash
# Usage: engine-newest.sh DIR
# Makes DIR/venv: the newest vLLM release, which slices on this CPU but cannot serve on it.
# It borrows the stock engine's packages, which spares gigabytes of CUDA libraries.
set -euo pipefail

stock=$SHARDLIFT_CACHE/engine/venv/bin/python
site() { "$1" -c "import sysconfig; print(sysconfig.get_path('purelib'))"; }

"$stock" -m venv --without-pip "$1/venv"
python=$1/venv/bin/python
site "$stock" >"$(site "$python")/stock.pth"
"$stock" -m uv pip install --quiet --python "$python" --no-deps \
  vllm==0.36.0 compressed-tensors==0.20.1 xgrammar==0.2.9 meteorjson==3.13.0
