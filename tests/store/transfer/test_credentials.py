"""Whose keys go where, and what is said when they are refused."""

import contextlib
import json
import os
import re
from datetime import UTC, datetime, timedelta

import boto3
import pytest

import shardlift
from sandbox.paths import CHECKOUT
from sandbox.servers import free_port, running
from sandbox.store import (
    ACCESS_KEY,
    CREDENTIALS,
    MINIO_ENVIRONMENT,
    REGION,
    SECRET_KEY,
    Store,
    minio_command,
)
from shardlift.contract import store_variables
from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift.transfer.s3 import client
from shardlift_operator.api.settings import StoreSettings
from shardlift_operator.controller.clients.store import ShardStore
from shardlift_operator.controller.render.weight_folder import WeightFolder
from tests.support.artifacts import assert_holds, random_artifact, write_copy
from tests.support.checkpoints import tiny_llama
from tests.support.faulty_store import faulty_store
from tests.support.mounted_secrets import sync_secret

pytestmark = pytest.mark.timeout(300)
ALWAYS = {"when": lambda _: True, "times": 10**9}
NEW = {"AWS_ACCESS_KEY_ID": "new-user", "AWS_SECRET_ACCESS_KEY": "new-password"}
AWS_ISSUED = "AKIA" + "EXAMPLE2" * 2


@pytest.fixture
def pod(tmp_path, monkeypatch):
    """Call it with the Secret's keys at the container's start. It returns the mounted folder."""

    def start(endpoint, ca_file="", **keys):
        for name in [name for name in os.environ if re.match("AWS_(?!EC2_METADATA)", name)]:
            monkeypatch.delenv(name)
        folder = tmp_path / "secret"
        sync_secret(folder, **keys)
        chart = StoreSettings(uri="s3://any", endpoint=endpoint, region=REGION, ca=str(ca_file))
        variables = chart.variables(str(ca_file)) | {
            "HOME": str(tmp_path),
            store_variables.NAMESPACE: "team",
            store_variables.SECRET_NAME: "shardlift-store",
            store_variables.SECRET_FOLDER: str(folder),
            **keys,
            **{store_variables.SECRET_PREFIX + name: value for name, value in keys.items()},
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return folder

    return start


@pytest.fixture
def own_minio(tmp_path):
    """Each call starts it again on the same disk and port, with these variables."""
    address = f"127.0.0.1:{free_port()}"
    with contextlib.ExitStack() as stack:

        def restart(**variables):
            stack.close()
            server = running(
                minio_command(address, tmp_path / "minio"),
                tmp_path / "minio.log",
                ready_url=f"http://{address}/minio/health/cluster",
                environment=MINIO_ENVIRONMENT | variables,
            )
            stack.enter_context(server)
            return Store(f"http://{address}")

        yield restart


def failure(work):
    with pytest.raises(ShardliftError) as caught:
        work()
    return caught.value


def temporary_keys(store, **options):
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    tokens = boto3.client("sts", REGION, endpoint_url=store.endpoint, **keys)
    role = {"RoleArn": "arn:minio:iam:::role/unused", "RoleSessionName": "test"}
    given = tokens.assume_role(**role, **options)["Credentials"]
    return {
        "AWS_ACCESS_KEY_ID": given["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": given["SecretAccessKey"],
        "AWS_SESSION_TOKEN": given["SessionToken"],
    }


async def test_the_operator_and_a_location_outlive_the_key_that_they_began_with(
    own_minio, pod, tmp_path
):
    bucket = own_minio().make_bucket()
    write_copy(tiny_llama(tmp_path / "model"), tmp_path / "artifact")
    copy = WeightFolder(bucket.upload(tmp_path / "artifact", "team/model"))
    bucket.write("file", b"weights")
    secret = pod(bucket.store.endpoint, **CREDENTIALS)
    with contextlib.closing(ShardStore(StoreSettings(uri=bucket.uri))) as operator:
        location = open_location(bucket.uri)
        assert (await operator.look(copy)).present
        assert location.read("file") == b"weights"

        own_minio(MINIO_ROOT_USER="new-user", MINIO_ROOT_PASSWORD="new-password")
        refusal = (await operator.look(copy)).problem
        assert "in the Secret shardlift-store in the namespace team" in refusal.message

        sync_secret(secret, **NEW)
        assert (await operator.look(copy)).present
        assert location.read("file") == b"weights"


def test_a_load_goes_on_when_its_key_is_replaced_and_revoked_halfway(stored, store, bucket, pod):
    secret, new = pod(store.endpoint, **CREDENTIALS), temporary_keys(bucket.store)

    def revoked(seen):
        if len(store.requests) == 8:
            sync_secret(secret, **new)
        return len(store.requests) >= 8 and ACCESS_KEY in seen.authorization

    struck = store.inject(lambda e: e.refuse(403, "InvalidAccessKeyId"), revoked, times=10**9)
    stored.load_and_check()
    assert struck and new["AWS_ACCESS_KEY_ID"] in store.requests[-1].authorization


def test_a_missing_secret_is_named_and_taken_up_once_it_is_made(bucket, pod):
    secret, location = pod(bucket.store.endpoint), open_location(bucket.uri)
    assert "Create the Secret shardlift-store in the namespace team" in str(failure(location.list))
    sync_secret(secret, **{name: f"\ufeff{value}\r\n" for name, value in CREDENTIALS.items()})
    assert location.list() == []


def test_a_users_own_variables_outrank_the_secret(bucket, pod, monkeypatch):
    pod(bucket.store.endpoint, **NEW)
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    assert open_location(bucket.uri).list() == []


@pytest.mark.parametrize("transport", ["tls"])
def test_workload_identity_calls_sts_without_the_stores_endpoint_or_authority(
    stored, store, bucket, authority, pod, tmp_path, monkeypatch
):
    key_id, secret_key, token = temporary_keys(bucket.store).values()
    granted = f"""<R><AssumeRoleWithWebIdentityResult><Credentials>
        <AccessKeyId>{key_id}</AccessKeyId><SecretAccessKey>{secret_key}</SecretAccessKey>
        <SessionToken>{token}</SessionToken>
        <Expiration>{(datetime.now(UTC) + timedelta(hours=1)).isoformat()}</Expiration>
        </Credentials></AssumeRoleWithWebIdentityResult></R>"""
    denied = b"<R><Error><Code>AccessDenied</Code><Message>Not authorized</Message></Error></R>"
    pod(store.endpoint, authority)
    assert "AWS_CA_BUNDLE" not in os.environ
    with faulty_store(bucket.store.endpoint) as sts:
        # A variable would outrank this file, as it outranks the address that is built in.
        (tmp_path / "config").write_text(f"[default]\nendpoint_url = {sts.endpoint}\n")
        (tmp_path / "token").write_text("identity")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/team")
        sts.inject(lambda exchange: exchange.answer(403, denied), **ALWAYS)
        assert re.search("STS.*Not authorized.*trust policy", str(failure(stored.load_and_check)))
        sts.inject(lambda exchange: exchange.answer(200, granted.encode()), **ALWAYS)
        stored.load_and_check()
    assert all(key_id in seen.authorization for seen in store.requests)


@pytest.mark.parametrize("transport", ["tls"])
def test_a_companys_authority_serves_bulk_reads_too(stored, store, authority, monkeypatch):
    monkeypatch.delenv("AWS_CA_BUNDLE")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority))
    stored.load_and_check()


MINIO = "https://minio.test"
PRIVATE_LINK = "https://bucket.vpce-1.s3.eu-west-1.vpce.amazonaws.com"


@pytest.mark.parametrize(
    ("stores", "key_id", "own", "expected"),
    [
        (MINIO, AWS_ISSUED, {}, "https://s3.amazonaws.com"),
        (MINIO, f"{AWS_ISSUED}\n", {}, "https://s3.amazonaws.com"),
        (MINIO, AWS_ISSUED, {"AWS_REGION": "eu-west-1"}, "https://s3.eu-west-1."),
        (MINIO, AWS_ISSUED, {"AWS_ENDPOINT_URL": "https://r.test"}, "https://r.test"),
        (MINIO, "other-user", {}, MINIO),
        (PRIVATE_LINK, AWS_ISSUED, {}, PRIVATE_LINK),
    ],
)
def test_a_sources_keys_go_where_they_can_work(pod, monkeypatch, stores, key_id, own, expected):
    """No request is sent."""
    pod(stores, **CREDENTIALS)
    for name, value in (own | {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": "s"}).items():
        monkeypatch.setenv(f"SOURCE_{name}", value)
    assert client.S3Clients(source=True).client.meta.endpoint_url.startswith(expected)
    assert client.S3Clients(source=False).client.meta.endpoint_url == stores


@pytest.mark.parametrize(
    ("status", "code", "words", "advice"),
    [
        (403, "AccessDenied", "not authorized to perform: kms:Decrypt on resource: a", "policy"),
        (400, "KMS.DisabledException", "arn:aws:kms:eu-west-1:1:key/a is disabled", "enabled"),
        (400, "InvalidRequest", "Missing required header", "AWS_REGION"),
    ],
)
def test_the_stores_own_words_are_kept_without_the_keys(store, bucket, status, code, words, advice):
    def quote_all(exchange):
        quoted = f"{words}.\n{ACCESS_KEY} {SECRET_KEY} {AWS_ISSUED} {exchange.seen.authorization}"
        error = f"<Error><Code>{code}</Code><Message>{quoted}{' x' * 5000}</Message></Error>"
        exchange.answer(status, error.encode())

    store.inject(quote_all, **ALWAYS)
    message = str(failure(lambda: open_location(bucket.uri).read("file")))
    assert f"{code} for GetObject: {words}" in message
    assert advice in message
    assert not re.search(f"{ACCESS_KEY}|{SECRET_KEY}|{AWS_ISSUED}|[0-9a-f]{{64}}|\n", message)
    assert len(message) < 1000


def test_a_bucket_with_sse_kms_takes_a_multipart_upload_and_gives_it_back(own_minio, pod, tmp_path):
    bucket = own_minio(MINIO_KMS_SECRET_KEY=f"models:{'A' * 43}=").make_bucket()
    default = {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": "models"}
    rules = {"Rules": [{"ApplyServerSideEncryptionByDefault": default}]}
    s3, shard = bucket.store.client, "tp1/rank-00000.safetensors"
    s3.put_bucket_encryption(Bucket=bucket.name, ServerSideEncryptionConfiguration=rules)
    artifact = tmp_path / "artifact"
    random_artifact(artifact, tensors=[("large", "U8", (17, 1 << 20))], chunk_size=1 << 20)
    pod(bucket.store.endpoint, **CREDENTIALS)
    for file in artifact.glob("tp1/*"):
        open_location(bucket.uri).upload(file, f"tp1/{file.name}")
    assert s3.head_object(Bucket=bucket.name, Key=shard)["ServerSideEncryption"] == "aws:kms"
    assert_holds(shardlift.load(bucket.uri), artifact / shard)


def test_the_manuals_policy_for_gc_allows_each_of_its_calls(bucket, pod):
    page = (CHECKOUT / "docs/security.md").read_text().partition("`shardlift gc` needs")[2]
    policy = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1].replace("BUCKET", bucket.name)
    bucket.store.client.create_multipart_upload(Bucket=bucket.name, Key="team/rank")
    lacking = json.loads(policy)
    lacking["Statement"][0]["Action"].remove("s3:ListBucketMultipartUploads")
    too_few, enough = (
        temporary_keys(bucket.store, Policy=p) for p in (json.dumps(lacking), policy)
    )
    secret, location = pod(bucket.store.endpoint, **too_few), open_location(bucket.uri)
    assert "AccessDenied for ListMultipartUploads" in str(failure(location.unfinished_uploads))

    sync_secret(secret, **enough)
    (upload,) = location.unfinished_uploads()
    location.abort_upload(upload)
    location.write("team/manifest.json", b"{}")
    assert (location.folders(), location.read("team/manifest.json")) == (["team"], b"{}")
    location.delete("team/manifest.json")
    assert location.list() == location.unfinished_uploads() == []
