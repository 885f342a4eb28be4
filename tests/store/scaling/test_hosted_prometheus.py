"""From the chart's values to a query that is let in."""

import contextlib
import hashlib
import hmac
import json
import re
import subprocess

import aiohttp
import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sandbox.paths import CHART
from shardlift.errors import ShardliftError
from shardlift_operator.api.prometheus import PrometheusSettings
from shardlift_operator.controller.clients.load import PrometheusLoad
from tests.support.mounted_secrets import sync_secret

PODS = {("team", "chat-0"): ""}
PASSWORD, BCRYPT = "open:sesame", "$2b$04$abcdefghijklmnopqrstuu2GbQLdjwBFdH8CcOE866nGziodmvO8K"
SECRET_KEYS = {"first": "first-secret", "second": "second-secret"}


def helm(**prometheus):
    values = json.dumps({"image": "image", "store": {"uri": "s3://a"}, "prometheus": prometheus})
    command = ["helm", "template", "shardlift", CHART, "--values=-"]
    return subprocess.run(command, input=values, capture_output=True, text=True)


class Operator:
    """The chart's settings and volume, with a folder in the volume's place."""

    def __init__(self, folder, values):
        found = {each["kind"]: each for each in yaml.safe_load_all(helm(**values).stdout)}
        pod = found["Deployment"]["spec"]["template"]["spec"]
        volumes = {each["name"]: each.get("secret") for each in pod["volumes"]}
        mounts = {each["name"]: each["mountPath"] for each in pod["containers"][0]["volumeMounts"]}
        text = found["ConfigMap"]["data"]["settings.yaml"]
        self.folder, self.secret = folder, volumes.get("prometheus")
        if self.secret:
            text = text.replace(mounts["prometheus"], str(folder))
        settings = PrometheusSettings.model_validate(yaml.safe_load(text)["prometheus"])
        self.source = PrometheusLoad(settings)

    def set_secret(self, name, **data):
        assert self.secret["secretName"] == name
        paths = {item["key"]: item["path"] for item in self.secret.get("items", ())}
        sync_secret(self.folder, **{paths.get(key, key): text for key, text in data.items()})

    async def is_let_in(self):
        return await self.source.read(PODS) == {}

    async def refusal(self):
        with pytest.raises(ShardliftError) as caught:
            await self.source.read(PODS)
        return str(caught.value)


@pytest.fixture
async def stack():
    async with contextlib.AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def install(stack, tmp_path):
    def install(**values):
        operator = Operator(tmp_path / "secret", values)
        stack.push_async_callback(operator.source.close)
        return operator

    return install


@pytest.fixture
def gateway(prometheus, stack):
    """The real Prometheus, under a path, behind a check of the request and its body."""

    async def start(admits):
        url = await prometheus([])
        session = await stack.enter_async_context(aiohttp.ClientSession())

        async def guard(request):
            if not admits(request, body := await request.read()):
                return web.Response(status=403)
            path, form = request.path.removeprefix("/ws-1"), request.content_type
            answer = await session.post(url + path, data=body, headers={"Content-Type": form})
            return web.Response(status=answer.status, body=await answer.read())

        server = await stack.enter_async_context(RawTestServer(guard))
        return str(server.make_url("/ws-1"))

    return start


def signer_of(request, body):
    """Signature Version 4, worked out without botocore. Returns the key's ID if it is right."""
    pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    key_id, scope, names, given = re.fullmatch(pattern, request.headers["Authorization"]).groups()
    signed = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    parts = [request.method, request.path, "", signed, names, hashlib.sha256(body).hexdigest()]
    digest, moment = hashlib.sha256("\n".join(parts).encode()), request.headers["X-Amz-Date"]
    key = f"AWS4{SECRET_KEYS[key_id]}".encode()
    text = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{digest.hexdigest()}"
    for part in (moment[:8], "eu-west-1", "aps", "aws4_request", text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == given and key_id


async def test_basic_authentication_with_a_password_that_rotates(prometheus, install):
    url = await prometheus([], web={"basic_auth_users": {"12345": BCRYPT}})
    assert "Set prometheus.bearerTokenSecret, .basic" in await install(url=url).refusal()
    operator = install(url=url, basicAuthSecret={"name": "login", "passwordKey": "token"})
    operator.set_secret("login", username="12345", token="")
    assert "needs the password" in await operator.refusal()
    operator.set_secret("login", username="12345", token="hunter2")
    refusal = await operator.refusal()
    assert "(401). Check prometheus.basicAuthSecret" in refusal and "hunter2" not in refusal
    operator.set_secret("login", username="\ufeff12345\r\n", token=f"{PASSWORD}\n")
    assert await operator.is_let_in()


@pytest.mark.parametrize("tenant", ['a|b: "{{c}}" #d', 12345678])
async def test_a_tenants_header_goes_with_the_token(gateway, install, tenant):
    wanted = {"X-Scope-OrgID": str(tenant), "Authorization": "Bearer t"}
    url = await gateway(lambda request, _: all(request.headers[h] == wanted[h] for h in wanted))
    operator = install(url=url, headers={"X-Scope-OrgID": tenant}, bearerTokenSecret={"name": "s"})
    operator.set_secret("s", token="t\nu")
    assert "as one line" in await operator.refusal()
    operator.set_secret("s", token="t\n")
    assert await operator.is_let_in()


async def test_sigv4_with_keys_that_rotate(gateway, install):
    url = await gateway(lambda *asked: signer_of(*asked) == "second")
    sigv4 = {"region": "eu-west-1", "secretName": "amp"}
    operator = install(url=url, sigv4=sigv4, headers={"X-Team": "a"})
    assert "Add them to prometheus.sigv4.secretName" in await operator.refusal()
    operator.set_secret("amp", AWS_ACCESS_KEY_ID="first", AWS_SECRET_ACCESS_KEY="first-secret")
    assert "aps:QueryMetrics" in await operator.refusal()
    operator.set_secret("amp", AWS_ACCESS_KEY_ID="second", AWS_SECRET_ACCESS_KEY="second-secret\n")
    assert await operator.is_let_in()


async def test_sigv4_with_the_pods_identity_and_never_the_stores_keys(
    gateway, install, stack, tmp_path, monkeypatch
):
    async def exchange_token(request):
        assert (await request.post())["WebIdentityToken"] == "identity"
        return web.Response(
            text="""<R><AssumeRoleWithWebIdentityResult><Credentials>
            <AccessKeyId>second</AccessKeyId><SecretAccessKey>second-secret</SecretAccessKey>
            <SessionToken>session</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
            </Credentials></AssumeRoleWithWebIdentityResult></R>"""
        )

    def admits(request, body):
        return signer_of(request, body) and request.headers["X-Amz-Security-Token"] == "session"

    values = {"url": await gateway(admits), "sigv4": {"region": "eu-west-1"}}
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "first")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "first-secret")
    assert "operator.serviceAccountAnnotations" in await install(**values).refusal()

    sts = await stack.enter_async_context(RawTestServer(exchange_token))
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", str(sts.make_url("/")))
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/operator")
    operator = install(**values)
    assert "needs AWS credentials" in await operator.refusal()
    (tmp_path / "token").write_text("identity")
    assert await operator.is_let_in()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"basicAuthSecret": {"name": "a"}, "sigv4": {"region": "a"}}, "only one of"),
        ({"sigv4": {"secretName": "a"}}, "prometheus.sigv4.region is not set"),
        ({"headers": {"authorization": "Basic a"}}, "kept in a ConfigMap"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "X-A"),
        ({"headers": {"X A": "a"}}, "X A"),
    ],
)
def test_helm_refuses_what_cannot_work(values, words):
    assert words in helm(**values).stderr
