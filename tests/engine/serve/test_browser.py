"""Cross-origin requests from headless Chromium, through a gateway on real vLLM.

vLLM itself allows every origin, so only the gateway's policy keeps a page out.
"""

import json
import re

import pytest

from tests.engine.serve.gateways import ALIAS, KEY, running_gateway
from tests.support.browser import running_site

FETCH_EACH = """async (requests) => {
  const answers = {};
  for (const [name, { url, ...options }] of Object.entries(requests)) {
    try {
      const answer = await fetch(url, options);
      let text = "";
      for await (const piece of answer.body?.pipeThrough(new TextDecoderStream()) ?? []) {
        text += piece;
      }
      answers[name] = { status: answer.status, text };
    } catch (error) {
      answers[name] = { status: error.name };
    }
  }
  return answers;
}"""
BLOCKED, OPAQUE = "TypeError", 0
STATUSES = {
    "models": 200,
    "chat": 200,
    "stream": 200,
    "messages": 200,
    "no key": 401,
    "wrong key": 401,
    "unknown model": 404,
    "engine's error": 400,
}


def requests_to(gateway):
    def post(path="/v1/chat/completions", headers=None, **changes):
        body = {"model": ALIAS, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 8}
        return {
            "url": gateway.url + path,
            "method": "POST",
            "headers": {"Content-Type": "application/json"} | (headers or bearer),
            "body": json.dumps(body | {"temperature": 0} | changes),
        }

    bearer = {"Authorization": f"Bearer {KEY}"}
    return {
        "models": {"url": f"{gateway.url}/v1/models", "headers": bearer},
        "chat": post(),
        "stream": post(stream=True),
        "messages": post("/v1/messages", {"x-api-key": KEY, "anthropic-version": "2023-06-01"}),
        "no key": {"url": f"{gateway.url}/v1/models"},  # it needs no preflight
        "wrong key": post(headers={"Authorization": "Bearer wrong"}),
        "unknown model": post(model="unknown"),
        "engine's error": post(temperature=-1),
        # It shows that the browser reaches the gateway, whatever the page may read.
        "opaque": {"url": f"{gateway.url}/v1/models", "mode": "no-cors"},
    }


def statuses(answers):
    return {name: answer["status"] for name, answer in answers.items()}


@pytest.fixture(scope="module")
def site():
    with running_site() as site:
        yield site


@pytest.fixture(scope="module")
def gateway(shared_replica, site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with running_gateway(folder, shared_replica, cors_origins=[site.origin]) as gateway:
        yield gateway


def test_a_page_of_a_listed_origin_reads_answers_streams_and_errors(gateway, site):
    answers = site.evaluate(FETCH_EACH, requests_to(gateway))
    assert statuses(answers) == STATUSES | {"opaque": OPAQUE}

    *events, done = re.findall("^data: (.*)", answers["stream"]["text"], re.MULTILINE)
    streamed = "".join(json.loads(each)["choices"][0]["delta"]["content"] for each in events)
    whole = json.loads(answers["chat"]["text"])["choices"][0]["message"]["content"]
    assert (streamed, done) == (whole, "[DONE]")
    assert json.loads(answers["unknown model"]["text"])["error"]["code"] == "model_not_found"


def test_a_page_of_another_origin_reads_nothing(gateway):
    with running_site() as other:
        answers = other.evaluate(FETCH_EACH, requests_to(gateway))
    assert statuses(answers) == dict.fromkeys(STATUSES, BLOCKED) | {"opaque": OPAQUE}


def test_by_default_no_page_reads_anything(shared_replica, site, tmp_path):
    with running_gateway(tmp_path, shared_replica) as closed:
        answers = site.evaluate(FETCH_EACH, requests_to(closed))
    assert statuses(answers) == dict.fromkeys(STATUSES, BLOCKED) | {"opaque": OPAQUE}
