"""The stores that contenders read from, all on loopback."""

import contextlib
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sandbox.paths import tool
from sandbox.servers import free_port, running, running_minio
from sandbox.store import Store

BUCKET = "models"
STORES = {
    "minio": "MinIO",
    "shaped": "80 MB/s a connection",
    "stragglers": "The same, 2% stragglers",
    "tls": "TLS",
    "tls-shaped": "TLS, 80 MB/s a connection",
    "tls-link": "TLS, 250 MB/s in all",
    "plain": "nginx, unshaped",
}

# nginx sleeps for whole milliseconds after each chunk: 12 here, and 125 for a straggler.
_SHAPE = "sendfile_max_chunk 1000000; limit_rate"
_TLS = """
    ssl_certificate certificate.pem; ssl_certificate_key key.pem;
    ssl_protocols TLSv1.2 TLSv1.3; ssl_ciphers ECDHE-ECDSA-AES128-GCM-SHA256;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256; output_buffers 1 256k;
"""
_SERVERS = {
    "plain": "",
    "shaped": f"{_SHAPE} 80000000;",
    "stragglers": f"{_SHAPE} $rate;",
    "tls": _TLS,
    "tls-shaped": f"{_TLS} {_SHAPE} 80000000;",
    "tls-link": _TLS,
}
_LINK_BYTES_A_SECOND = 250_000_000
_NGINX = """
daemon off; user root; worker_processes auto; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
    access_log off; sendfile on; keepalive_requests 100000; root {root};
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    split_clients $request_id $rate {{ 2% 8000000; * 80000000; }}
    server {{ listen 127.0.0.1:{health}; return 200; }}
    server {{ listen 127.0.0.1:{port} reuseport {ssl}; {settings} }}
}}
"""


@dataclass(frozen=True)
class Endpoint:
    url: str
    certificate: Path | None = None

    @property
    def environment(self) -> dict[str, str]:
        trust = {"AWS_CA_BUNDLE": str(self.certificate)} if self.certificate else {}
        return Store(self.url).environment | trust


@contextlib.contextmanager
def serving(store: str, root: Path, work: Path) -> Iterator[Endpoint]:
    """Serve `root/BUCKET` as that bucket."""
    work.mkdir()
    if store == "minio":
        with running_minio(work) as minio:
            minio.make_bucket(BUCKET)
            command = [tool("s5cmd"), "--log=error", f"--endpoint-url={minio.endpoint}", "cp"]
            copy = [*command, f"{root / BUCKET}/", f"s3://{BUCKET}/"]
            subprocess.run(copy, env=minio.environment, check=True)
            for file in filter(Path.is_file, (work / "minio" / BUCKET).rglob("*")):
                file.read_bytes()  # MinIO writes past the page cache, and the first round would pay
            yield Endpoint(minio.endpoint)
        return
    port, health, secure = free_port(), free_port(), store.startswith("tls")
    (work / "nginx.conf").write_text(
        _NGINX.format(
            root=root, health=health, port=port, ssl="ssl" * secure, settings=_SERVERS[store]
        )
    )
    certificate = make_certificate(work) if secure else None
    nginx = [tool("nginx"), "-p", str(work), "-c", "nginx.conf"]
    link = _limited_loopback() if store == "tls-link" else contextlib.nullcontext()
    with running(nginx, work / "nginx.log", ready_url=f"http://127.0.0.1:{health}"), link:
        yield Endpoint(f"http{'s' * secure}://127.0.0.1:{port}", certificate)


@contextlib.contextmanager
def _limited_loopback() -> Iterator[None]:
    """Limits all traffic on loopback. The benchmark has a network namespace of its own."""
    rate = f"{_LINK_BYTES_A_SECOND * 8}bit"
    shaper = ("tbf", "rate", rate, "burst", "4mb", "latency", "20ms")
    subprocess.run([tool("tc"), "qdisc", "add", "dev", "lo", "root", *shaper], check=True)
    try:
        yield
    finally:
        subprocess.run([tool("tc"), "qdisc", "del", "dev", "lo", "root"], check=True)


def make_certificate(folder: Path) -> Path:
    """Write key.pem and certificate.pem for 127.0.0.1, and return their authority's file."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=authority -keyout authority.key -out authority.pem "
        "-addext keyUsage=critical,keyCertSign",
        "-subj /CN=store -keyout key.pem -out certificate.pem -CA authority.pem -CAkey "
        "authority.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{request} {options}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "authority.pem"
