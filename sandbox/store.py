"""Runs MinIO as the object store, and reads and writes its buckets."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sandbox.paths import tool

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

# These credentials are no secret: the store listens only in a network with no route out.
ACCESS_KEY, SECRET_KEY = "sandbox-user", "sandbox-password"
REGION = "us-east-1"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
MINIO_ENVIRONMENT = {
    "MINIO_ROOT_USER": ACCESS_KEY,
    "MINIO_ROOT_PASSWORD": SECRET_KEY,
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
}


def minio_command(address: str, data: Path) -> list[str]:
    certificates = data.with_name(f"{data.name}-certificates")  # or MinIO makes ~/.minio
    options = ["--quiet", f"--address={address}", f"--certs-dir={certificates}"]
    return [tool("minio"), "server", *options, str(data)]


@dataclass(frozen=True)
class Store:
    endpoint: str

    @property
    def environment(self) -> dict[str, str]:
        return CREDENTIALS | {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @cached_property
    def client(self) -> "S3Client":
        import boto3  # half a second, which most of the sandbox's commands need not spend

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
        )

    def make_bucket(self, name: str = "") -> "Bucket":
        name = name or f"bucket-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return Bucket(self, name)


@dataclass(frozen=True)
class Bucket:
    store: Store
    name: str

    @property
    def uri(self) -> str:
        return f"s3://{self.name}"

    def keys(self, prefix: str = "") -> list[str]:
        paginator = self.store.client.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def read(self, key: str) -> bytes:
        return self.store.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def write(self, key: str, data: bytes) -> None:
        self.store.client.put_object(Bucket=self.name, Key=key, Body=data)

    def upload(self, folder: Path, prefix: str) -> str:
        """Copy a folder's files under a prefix, and return the prefix's URI."""
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                key = f"{prefix}/{file.relative_to(folder)}"
                self.store.client.upload_file(str(file), self.name, key)
        return f"{self.uri}/{prefix}"

    def delete(self, prefix: str = "") -> None:
        for key in self.keys(prefix):
            self.store.client.delete_object(Bucket=self.name, Key=key)
