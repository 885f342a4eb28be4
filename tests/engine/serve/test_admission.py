"""How a replica admits requests and reports readiness to a proxy, on the stand-in engine."""

import http.client
import signal
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from sandbox.waiting import wait_for
from shardlift.contract.admission import AWAY, DECLINED_HEADER, FULL, USAGE_MARK
from tests.engine.serve.offers import DEPLOYMENT, offer, watch
from tests.engine.serve.replicas import serve_task

SHORT = {"prompt": "a", "max_tokens": 2}
ENDLESS = {"prompt": "a", "max_tokens": 30_000, "stream": True}


def one_slot(artifact, *arguments):
    return serve_task(artifact, deployment=DEPLOYMENT, engine_args=("--max-num-seqs=1", *arguments))


def test_an_offer_is_admitted_only_by_its_own_engine_and_when_that_has_capacity(
    start_standin, artifact
):
    replica = start_standin(one_slot(artifact)).wait_ready()
    with replica.client.completions.create(model="model", **ENDLESS):
        for deployment, why in ((DEPLOYMENT, FULL), ("team/other", AWAY)):
            answer = offer(replica.url, SHORT, deployment)
            assert (answer.status, answer.invited, answer.will_close) == (503, False, True)
            assert answer.getheader(DECLINED_HEADER) == why
    wait_for(lambda: offer(replica.url, SHORT).status == 200, "a free slot")
    direct = replica.client.completions.with_streaming_response
    with direct.create(model="model", stream=True, **SHORT) as answer:
        assert USAGE_MARK not in answer.read()


def test_an_engine_that_orders_by_priority_gets_every_offer(start_standin, artifact):
    replica = start_standin(one_slot(artifact, "--scheduling-policy=priority")).wait_ready()
    answers = [offer(replica.url, ENDLESS) for _ in range(4)]
    assert [answer.status for answer in answers] == [200] * 4


@pytest.mark.parametrize("stream", [False, True])
def test_an_engine_that_dies_before_the_first_byte_says_nothing(start_standin, artifact, stream):
    replica = start_standin(one_slot(artifact), STANDIN_FAIL="core", STANDIN_FAIL_AFTER="1")
    answer = offer(replica.wait_ready().url, SHORT | {"stream": stream})
    if stream:
        with pytest.raises(http.client.IncompleteRead, match=r"\(0 bytes read"):
            answer.read()
    else:
        assert (answer.status, answer.getheader(DECLINED_HEADER)) == (503, None)


def test_whoever_knows_the_presence_is_held_until_it_changes(start_standin, artifact):
    replica = start_standin(one_slot(artifact), unroute_seconds=60).wait_ready()
    url = f"http://127.0.0.1:{replica.workspace.probe_port}/ready"
    status, presence, etag = watch(url)
    port = replica.workspace.http_port
    assert (status, presence) == (200, {"deployment": DEPLOYMENT, "port": port, "names": ["model"]})
    with ThreadPoolExecutor() as pool:
        held = pool.submit(watch, url, etag)
        assert not wait([held], timeout=0.3).done
        replica.signal_engine(signal.SIGTERM)
        assert held.result(timeout=8)[0] == 503
