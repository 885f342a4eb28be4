#!/usr/bin/env bash
# Usage: oldest-kubernetes.sh DIR
# Installs the programs of the oldest Kubernetes that the chart allows, in DIR.
set -euo pipefail

conda=$(command -v micromamba mamba conda | head -1) || true
[ -n "$conda" ] || {
  echo "micromamba is missing. Install micromamba, mamba or conda, and run this again." >&2
  exit 1
}
rm -rf "$1"
"$conda" create --yes --quiet --prefix "$1/conda" --override-channels --channel conda-forge \
  kubernetes-{server,node}=1.30.3 >/dev/null
mv "$1"/conda/bin/{kube-{apiserver,controller-manager,scheduler,proxy},kubelet} "$1"
rm -r "$1/conda"
