#!/usr/bin/env bash
# Usage: cuda-platform.sh DIR
# Inputs: tests/cuda_platform/gpu/nvml.c tests/cuda_platform/gpu/cuda.c
# Makes DIR/VERSION for each release: what its stock image holds, with CUDA's torch, Triton and
# FlashInfer. And DIR/driver, a stand-in for NVIDIA's, with which vLLM takes its CUDA platform.
set -euo pipefail

releases=(0.33.0 0.36.0) # the oldest that Shardlift works with, and the newest
mkdir -p "$1/driver"
root=$(realpath "$1")
python=$root/python/bin/python
uv() { "$SHARDLIFT_CACHE/dev/bin/python" -m uv "$@"; }

conda=$(command -v micromamba mamba conda | head -1) || true
[ -x "$python" ] || "$conda" create --yes --quiet --prefix "$root/python" --override-channels \
  --channel conda-forge python=3.12 >/dev/null
for release in "${releases[@]}"; do
  uv venv --quiet --allow-existing --python "$python" "$root/$release"
  uv pip install --quiet --python "$root/$release/bin/python" "vllm==$release"
done

gpu=tests/cuda_platform/gpu
gcc -shared -fPIC -o "$root/driver/libnvidia-ml.so.1" "$gpu/nvml.c"
# vLLM's libraries load only if the driver has each function that they link to.
find "$root"/*/lib/*/site-packages/vllm -name '*.so' -exec nm --dynamic --undefined-only {} + |
  grep -oE '\bcu[A-Z]\w+' | sort -u |
  sed 's/.*/__attribute__((weak)) int &(void) { return 100; }/' >"$root/driver/absent.c"
gcc -shared -fPIC -Wl,-soname,libcuda.so.1 -o "$root/driver/libcuda.so.1" \
  "$gpu/cuda.c" "$root/driver/absent.c"
