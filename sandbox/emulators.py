"""Emulators of Azure's and Google's stores."""

import base64
import contextlib
import socket
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sandbox.paths import CACHE, installed
from sandbox.servers import free_port, running
from sandbox.waiting import wait_for

_FOLDER = CACHE / "emulators"
# These credentials are no secret: the store listens only in a network with no route out.
AZURE_ACCOUNT, AZURE_KEY = "sandbox", base64.b64encode(b"sandbox-password").decode()


@dataclass(frozen=True)
class Azurite:
    """A running Azurite, the emulator of Azure Blob Storage."""

    endpoint: str
    authority: Path | None = None

    @property
    def environment(self) -> dict[str, str]:
        return {"AZURE_STORAGE_ENDPOINT": self.endpoint, "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY}

    def make_bucket(self) -> str:
        """Creates an empty container, and returns its az:// URI."""
        from azure.storage.blob import BlobServiceClient

        name = f"container-{uuid.uuid4().hex[:12]}"
        key = {"account_name": AZURE_ACCOUNT, "account_key": AZURE_KEY}
        trusted = str(self.authority or "") or True
        BlobServiceClient(self.endpoint, key, connection_verify=trusted).create_container(name)
        return f"az://{name}"


@contextlib.contextmanager
def running_azurite(
    folder: Path, host: str = "127.0.0.1", authority: Path | None = None
) -> Iterator[Azurite]:
    """Runs Azurite for the length of the block.

    With `authority`, a CA file that has certificate.pem and key.pem beside it, Azurite serves HTTPS
    and accepts tokens as well as keys.
    """
    port = free_port()
    command: list[str | Path] = [
        installed(_FOLDER / "node/bin/node"),
        _FOLDER / "azurite/node_modules/.bin/azurite-blob",
        *(f"--blobHost={host}", f"--blobPort={port}", f"--location={folder}"),
        *("--silent", "--disableTelemetry", "--skipApiVersionCheck"),
    ]
    if authority:
        certificate, key = authority.with_name("certificate.pem"), authority.with_name("key.pem")
        command += ["--oauth=basic", f"--cert={certificate}", f"--key={key}"]
    accounts = {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    with running(command, folder / "azurite.log", environment=accounts):
        wait_for(lambda: socket.create_connection((host, port)), "Azurite", ignore=OSError).close()
        yield Azurite(f"http{'s' if authority else ''}://{host}:{port}/{AZURE_ACCOUNT}", authority)


@contextlib.contextmanager
def running_gcs_emulator(folder: Path) -> Iterator[str]:
    """Runs an emulator of Google Cloud Storage, and yields its endpoint."""
    port = free_port()
    program = installed(_FOLDER / "gcs/bin/gcp-storage-emulator")
    command = [str(program), "start", "--host=127.0.0.1", f"--port={port}", "--in-memory", "-q"]
    with running(command, folder / "gcs.log", ready_url=f"http://127.0.0.1:{port}/"):
        yield f"http://127.0.0.1:{port}"
