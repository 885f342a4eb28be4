#!/usr/bin/env bash
# Usage: tools.sh DIR
# Puts the cluster's programs and the tests' servers in DIR/bin. Debian's packages are unpacked,
# not installed, so the host gains no service and its package state stays as it is.
set -euo pipefail

conda_packages=(kubernetes-{server,node,client}=1.34.3 kubernetes-helm minio-server coredns
  prometheus s5cmd actionlint traefik)
conda_programs=(kube-{apiserver,controller-manager,scheduler,proxy} kubelet kubectl helm minio
  coredns prometheus s5cmd actionlint traefik)
debian_packages=(containerd runc containernetworking-plugins etcd-server nftables iproute2 tini
  nginx buildah debootstrap lua5.1)
debian_programs=(containerd containerd-shim-runc-v2 ctr runc etcd nft ip tc tini nginx buildah
  lua5.1 promtool)

mkdir -p "$1/bin"
root=$(realpath "$1")

install_conda() {
  local verb=create
  [ -d "$root/conda/conda-meta" ] && verb=install
  "$CONDA" "$verb" --yes --quiet --prefix "$root/conda" --override-channels --channel conda-forge \
    "${conda_packages[@]}" >/dev/null
  for name in "${conda_programs[@]}"; do
    ln -sf "$root/conda/bin/$name" "$root/bin/$name"
  done
}

unpack_debian() {
  local apt=$root/apt
  mkdir -p "$apt"/{lists,archives}/partial
  local options=(-qq -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State::lists="$apt/lists" -o Dir::Cache="$apt")
  apt-get "${options[@]}" update
  apt-get "${options[@]}" install --yes --download-only --reinstall --no-install-recommends \
    "${debian_packages[@]}"
  # Only for promtool: this build of the server cannot discover pods.
  (cd "$apt/archives" && apt-get "${options[@]}" download prometheus)
  for package in "$apt"/archives/*.deb; do
    dpkg-deb --extract "$package" "$root/debian"
  done
  rm -r "$apt"
}

link_debian() {
  local debian=$root/debian triplet program
  triplet=$(gcc -print-multiarch)
  for name in "${debian_programs[@]}"; do
    program=$(PATH=$debian/usr/bin:$debian/usr/sbin:$debian/bin:$debian/sbin command -v "$name")
    if [[ $(ldd "$program" 2>&1) == *"not found"* ]]; then
      printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
        "$debian/usr/lib/$triplet:$debian/lib/$triplet" "$program" >"$root/bin/.new"
      chmod +x "$root/bin/.new"
      mv "$root/bin/.new" "$root/bin/$name"
    else
      ln -sf "$program" "$root/bin/$name"
    fi
  done
}

CONDA=$(command -v micromamba mamba conda | head -1) || true
[ -n "$CONDA" ] || {
  echo "micromamba is missing: Kubernetes, MinIO and Prometheus come from conda-forge." \
    "Install micromamba, mamba or conda, and run this again." >&2
  exit 1
}
install_conda
unpack_debian
link_debian
