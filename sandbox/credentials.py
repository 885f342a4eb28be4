"""Writes a throwaway certificate authority, and a token for each component of the cluster."""

import secrets
from pathlib import Path

from sandbox.layout import ADDRESS, API_SERVICE_ADDRESS, API_URL, NODES, Layout
from sandbox.linux import call

_USERS = {
    "admin": ("admin", "system:masters"),
    "controllers": ("system:kube-controller-manager", "sandbox"),
    "scheduler": ("system:kube-scheduler", "sandbox"),
    "proxy": ("system:kube-proxy", "sandbox"),
} | {node: (f"system:node:{node}", "system:nodes") for node in NODES}


def write_credentials(layout: Layout) -> None:
    folder = layout.folder
    certify(folder / "ca", "/CN=sandbox", "-addext", "keyUsage=critical,keyCertSign")
    names = f"IP:{ADDRESS},IP:{API_SERVICE_ADDRESS},DNS:kubernetes.default.svc"
    certify(
        folder / "apiserver",
        "/O=system:masters/CN=apiserver",
        *("-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"),
        *("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"),
    )
    call(
        "openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", folder / "sa.key"
    )
    with (folder / "tokens.csv").open("w") as tokens:
        for part, (user, group) in _USERS.items():
            token = secrets.token_hex(16)
            tokens.write(f"{token},{user},{user},{group}\n")
            write_kubeconfig(layout, part, token)


def write_kubeconfig(layout: Layout, user: str, token: str) -> Path:
    cluster = {"server": API_URL, "certificate-authority": str(layout.folder / "ca.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": user, "user": {"token": token}}],
    }
    file = layout.write(layout.kubeconfig(user).name, config)
    file.chmod(0o600)
    return file


def certify(stem: Path, subject: str, *options: str | Path) -> None:
    """Writes a new key and certificate, as STEM.key and STEM.crt. `options` go to openssl."""
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    files = ("-keyout", stem.with_suffix(".key"), "-out", stem.with_suffix(".crt"))
    call("openssl", "req", "-x509", "-days", "365", "-subj", subject, *key, *files, *options)
