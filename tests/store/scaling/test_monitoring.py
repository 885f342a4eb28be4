"""The chart's alerts, evaluated by Prometheus's own engine. The dashboard is in tests/cluster."""

import json
import re
import subprocess

import prometheus_client
import yaml
from prometheus_client.parser import text_string_to_metric_families

from sandbox import paths
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.proxy.metrics import Metrics

CHAT = 'deployment_namespace="team",deployment="chat"'
QUEUE = 'vllm:request_queue_time_seconds_bucket{namespace="team",model_name="chat",le="%s"}'
HELD = 'shardlift_proxy_queue_seconds_bucket{namespace="team",backend="chat",le="%s"}'
HEALTHY = {
    'shardlift_leader{pod="a"}': "1x30",
    'shardlift_leader{pod="b"}': "0x30",
    "shardlift_standby_wanted": "1x30",
    'shardlift_reconcile_errors_total{kind="ModelBatch"}': "3x30",
    f"shardlift_ready_replicas{{{CHAT}}}": "0x30",
    f"shardlift_desired_replicas{{{CHAT}}}": "0x30",
    f"shardlift_stalled{{{CHAT}}}": "0x30",
    f"shardlift_metrics_missing{{{CHAT}}}": "0x30",
    f"shardlift_degraded{{{CHAT}}}": "0x30",
    f"shardlift_hung{{{CHAT}}}": "0x30",
    QUEUE % "0.3": "0+99x30",
    QUEUE % "5.0": "0+100x30",
    QUEUE % "+Inf": "0+100x30",
    HELD % "0.3": "0+99x30",
    HELD % "5.0": "0+100x30",
    HELD % "+Inf": "0+100x30",
}
TROUBLES = {
    "ShardliftOperatorDown": {'shardlift_leader{pod="a"}': "0x30"},
    "ShardliftStandbyMissing": {'shardlift_leader{pod="b"}': "0 stale"},
    "ShardliftReconcileErrors": {'shardlift_reconcile_errors_total{kind="ModelBatch"}': "0+1x30"},
    "ShardliftModelUnavailable": {f"shardlift_desired_replicas{{{CHAT}}}": "1x30"},
    "ShardliftModelStalled": {f"shardlift_stalled{{{CHAT}}}": "1x30"},
    "ShardliftReplicaHung": {f"shardlift_hung{{{CHAT}}}": "0x24 1"},  # at the first sample
    "ShardliftModelDegraded": {f"shardlift_degraded{{{CHAT}}}": "1x30"},
    "ShardliftAutoscalerBlind": {f"shardlift_metrics_missing{{{CHAT}}}": "1x30"},
    "ShardliftRequestsQueueing": {QUEUE % "0.3": "0+50x30"},
    "ShardliftRequestsHeld": {HELD % "0.3": "0+50x30"},
}


def rendered(kind, *settings):
    parts = [f"monitoring.{part}.enabled=true" for part in ("alerts", "dashboard", "podMonitor")]
    values = [f"--set={value}" for value in ("image=a", "store.uri=s3://b", *parts, *settings)]
    text = subprocess.check_output(["helm", "template", "shardlift", paths.CHART, *values])
    return [found for found in yaml.safe_load_all(text) if found and found["kind"] == kind]


def test_each_alert_fires_on_its_own_trouble_and_no_other(tmp_path):
    [rules] = rendered("PrometheusRule")
    assert {rule["alert"] for rule in rules["spec"]["groups"][0]["rules"]} == TROUBLES.keys()

    def case(changes, firing):
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [{"series": k, "values": v} for k, v in (HEALTHY | changes).items()],
            "promql_expr_test": [{"expr": query, "eval_time": "25m", "exp_samples": expected}],
        }

    cases = [case({}, [])] + [case(changes, [name]) for name, changes in TROUBLES.items()]
    (tmp_path / "rules.json").write_text(json.dumps(rules["spec"]))
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": cases}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.json"], check=True)


async def test_alerts_and_dashboard_use_only_metrics_that_the_operator_or_a_proxy_has():
    [dashboard] = [c["data"] for c in rendered("ConfigMap") if "shardlift.json" in c["data"]]
    assert json.loads(dashboard["shardlift.json"])["panels"]
    used = re.findall(r"shardlift_\w+", json.dumps([dashboard, rendered("PrometheusRule")]))
    of_proxies = text_string_to_metric_families("".join(Metrics().page({}, {})))
    # The gauges of an operator that an earlier test ran read the clock of the running loop.
    exported = {family.name for family in (*prometheus_client.REGISTRY.collect(), *of_proxies)}
    assert metrics.STARTUP.describe()[0].name in exported
    assert {re.sub("_(total|bucket|sum|count)$", "", name) for name in used} <= exported


def test_the_pod_monitor_keeps_to_the_operators_namespaces():
    assert rendered("PodMonitor")[0]["spec"]["namespaceSelector"] == {"any": True}
    confined = rendered("PodMonitor", "namespaces={a,b}")
    assert confined[0]["spec"]["namespaceSelector"] == {"matchNames": ["a", "b"]}
