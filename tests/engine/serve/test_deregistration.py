"""A terminating replica takes requests for as long as its pod's annotation says."""

import signal

from sandbox.waiting import wait_for
from shardlift.contract.layout import DEREGISTRATION_VARIABLE
from tests.engine.serve.replicas import serve_task


def test_the_time_is_read_when_the_replica_is_told_to_stop(start_standin, artifact, tmp_path):
    file = tmp_path / "seconds"
    file.write_text("0")
    replica = start_standin(serve_task(artifact), **{DEREGISTRATION_VARIABLE: str(file)})
    replica.wait_ready()
    file.write_text("600")
    replica.signal_engine(signal.SIGTERM)
    wait_for(lambda: "taking requests for 600 s" in replica.log(), "the replica to drain")
    assert replica.probe("/ready") == 503
    assert replica.client.models.list().data
